"""What each move of a recorded game gave away."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import Record, read_records
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.evaluation.judging import Verdict, by_chances, by_network, by_search
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.search.engine import DEFAULT_BUDGET, Engine
from alchemy_app.guides import guide_for
from alchemy_env import Game, InputError
from alchemy_env.errors import shown
from alchemy_env.formats.files import FilePath

# The least loss of winning chance that earns each mark.
MARKS = {"blunder": 0.3, "mistake": 0.2, "inaccuracy": 0.1}
COLUMNS = [
    *("game", "seed", "decision", "turn", "player", "agent", "action", "move", "chance", "best_action", "best_move"),
    *("loss", "mark", "forced_win", "missed_win", "won"),
]


_BY_CHANCES = "The chances are fitted to results, and see every hand. The losses are rough: they look one turn ahead."
_BY_NETWORK = "These values are rough: they are a network's own, from the mover's view and without search."


class Judge(NamedTuple):
    agent: Agent
    caveat: str  # empty for an engine
    verdicts: Callable[[Record], Iterator[Verdict]]


def review(
    games: Record | FilePath | Sequence[Record],
    judge: AgentSpec | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
    cards: Any = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """A row for each decision of a record, of several, or of a record file that was played with `cards`.

    `chance` is the mover's before the move, and `loss` is how much of it the move gave away. `chance_0`, `chance_1`
    and so on are every seat's, and add up to 1. `judge` is an engine or an agent with a network: by default
    `engine:budget` where the game has one, and otherwise `ppo`. `attrs["judge"]` is its name. `attrs["rough"]` says
    that the losses are found without search, and `attrs["caveat"]` says how.
    """
    records = _records(games, cards)
    judges: dict[str, Judge] = {}
    rows = []
    for number, record in enumerate(records):
        if repr(record.game) not in judges:
            judges[repr(record.game)] = judge_for(record.game, judge, budget)
        rows += [{"game": number} | row for row in _review_game(record, judges[repr(record.game)])]
        if on_progress is not None:
            on_progress(number + 1, len(records))
    seats = max((record.game.num_players for record in records), default=0)
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *(f"chance_{seat}" for seat in range(seats))])
    frame.attrs["judge"] = ", ".join(dict.fromkeys(each.agent.name for each in judges.values()))
    frame.attrs["caveat"] = " ".join(dict.fromkeys(each.caveat for each in judges.values() if each.caveat))
    frame.attrs["rough"] = bool(frame.attrs["caveat"])
    return frame


def _records(games: Any, cards: Any) -> Sequence[Record]:
    if isinstance(games, Record):
        return [games]
    if isinstance(games, list | tuple) and all(isinstance(each, Record) for each in games):
        return games
    return read_records(games, cards)


def judge_for(game: Game, judge: AgentSpec | None = None, budget: int = DEFAULT_BUDGET) -> Judge:
    kit = kit_for(game)
    if (chances := guide_for(game).chances(game)) is not None:
        # The chances are the game's own, so the judge only has to choose moves.
        mover = (
            make_agent(judge, game)
            if judge is not None
            else _first_fit(game, "engine", "ppo", guide_for(game).stand_in)
        )
        if mover.reads_journal:
            raise InputError(f"{shown(mover.name)} cannot judge; give an engine, ppo or a run folder")
        mover = copy.copy(mover)
        vars(mover).update(samples=False, rng=np.random.default_rng(0))  # a network gives its likeliest move
        return Judge(mover, _BY_CHANCES, lambda record: by_chances(mover, record, chances))
    try:
        agent = make_agent(judge or (f"engine:{budget}" if "engine" in kit.agents else "ppo"), game)
    except InputError as error:
        raise InputError(f"nothing can judge this game: {error} (--judge takes a run folder)") from None
    if isinstance(agent, Engine):
        return Judge(agent, "", partial(by_search, agent))
    if agent.weights() is None or agent.judge is None:
        raise InputError(f"{shown(agent.name)} has no values to judge by; give an engine, ppo or a run folder")
    return Judge(agent, _BY_NETWORK, partial(by_network, agent))


def _first_fit(game: Game, *names: str) -> Agent:
    for name in names[:-1]:
        with suppress(InputError):  # shipped weights may not fit a variant of their game
            return make_agent(name, game)
    return make_agent(names[-1], game)


def graded(verdicts: Sequence[Verdict]) -> Iterator[dict[str, Any]]:
    """Each decision's loss and mark, from the verdicts on a whole game."""
    for decision, verdict in enumerate(verdicts):
        seat = verdict.seat
        # The next position gets a search of its own, which may prove what this one could not.
        still_won = verdict.keeps_win or any(each.sure_winner == seat for each in verdicts[decision + 1 : decision + 2])
        loss = 0.0 if still_won else verdict.loss
        yield {
            "loss": loss,
            "mark": next((mark for mark, least in MARKS.items() if loss >= least), ""),
            "forced_win": verdict.sure_winner == seat,
            "missed_win": verdict.sure_winner == seat and not still_won,
        }


def _review_game(record: Record, judge: Judge) -> Iterator[dict[str, Any]]:
    game, guide, verdicts = record.game, guide_for(record.game), list(judge.verdicts(record))
    wordings: dict[Hashable, dict[int, str]] = {}  # a snapshot takes longer than a verdict on it
    for action, verdict, grade, env in zip(record.actions, verdicts, graded(verdicts), record.replay(), strict=False):
        seat, best, words = verdict.seat, verdict.best_action, wordings.setdefault(guide.wording_key(env), {})
        if unsaid := {action, best} - words.keys():
            now = env.snapshot()
            words |= {each: guide.report(game, now, each, seat) for each in unsaid}
        turn = env.positions.states["turn"].item()
        yield {
            **{"seed": record.seed, "decision": len(env.actions), "turn": turn, "player": seat},
            **{"agent": record.agents[seat], "action": action, "move": words[action], "won": seat in record.winners},
            **{"chance": verdict.chances[seat], "best_action": best, "best_move": words[best], **grade},
            **{f"chance_{each}": chance for each, chance in enumerate(verdict.chances)},
        }


def by_player(decisions: pd.DataFrame) -> pd.DataFrame:
    """A review summed up for each seat and agent."""
    counts = pd.DataFrame({mark: decisions["mark"] == mark for mark in reversed(MARKS)})
    counts = counts.assign(missed_win=decisions["missed_win"])
    seats = [decisions["player"], decisions["agent"]]
    losses = decisions.groupby(seats)["loss"].agg(decisions="size", mean_loss="mean")
    return pd.concat([losses, counts.groupby(seats).sum()], axis=1).reset_index()


def calibration(decisions: pd.DataFrame, bands: int = 5) -> pd.DataFrame:
    """For each band of a review's winning chances, how often the mover went on to win."""
    rows = []
    for band, group in decisions.groupby((decisions["chance"] * bands).astype(int).clip(upper=bands - 1)):
        low, high = share_interval(group["won"], group["seed"])
        label = f"{int(band) / bands:.0%} to {(int(band) + 1) / bands:.0%}"
        rows.append((label, len(group), group["chance"].mean(), group["won"].mean(), low, high))
    return pd.DataFrame(rows, columns=["band", "decisions", "chance", "win_rate", "low", "high"])
