"""What each move of a recorded game gave away."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import Record, as_records
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.evaluation.evaluators import (
    Evaluator,
    RolloutEvaluator,
    SearchEvaluator,
    Verdict,
    chances_by_network,
)
from alchemy_agents.registry import AgentSpec, make_agent, that_fit
from alchemy_agents.search.engine import DEFAULT_BUDGET, Engine
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.errors import shown
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.fields import Array

# The least loss of winning chance that earns each mark.
MARKS = {"blunder": 0.3, "mistake": 0.2, "inaccuracy": 0.1}
MISSED_GAIN, LEAST_MARKED = "missed gain", min(MARKS.values())
COLUMNS = [
    *("game", "seed", "decision", "turn", "player", "agent", "action", "move", "chance", "best_action", "best_move"),
    *("loss", "mark", "forced_win", "missed_win", "won", "missed_gain"),
]


class Annotator:
    """The defaults suit any game. A kit may name a subclass as its `guide`."""

    def report(self, game: Any, snapshot: dict[str, Any], action: int, reader: int | None) -> str:
        """What a move does in this position, in words for the seat `reader`, or for a spectator."""
        return str(game.explain(snapshot, action))

    def glance(self, env: AlchemyEnv) -> dict[str, Any]:
        """As much of a snapshot as `report` reads. A whole one can take longer than the evaluation of a move."""
        return env.snapshot()

    def chances(self, game: Any) -> Callable[[Array], Array] | None:
        """From states to each seat's probability of winning. None leaves that to the evaluating agent."""
        return None


def annotator_for(game: Game) -> Annotator:
    return (kit_for(game).guide or Annotator)()


def review(
    games: Record | FilePath | Sequence[Record],
    judge: AgentSpec | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
    cards: Any = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """A row for each decision of a record, of several, or of a record file that was played with `cards`.

    `chance` is the mover's probability of winning before the move. `chance_0`, `chance_1` and so on are every seat's,
    and add up to 1. `loss` is how far the mover's chance fell with the move, if the move is to blame. `missed_gain` is
    how much a better move would have added beyond that.

    `judge` is the evaluator, an engine or an agent with a network: by default `engine:budget` where the game has one,
    and otherwise `ppo`. `attrs["judge"]` is its name. `attrs["rough"]` says that the marks are found without search,
    and `attrs["caveat"]` says how.
    """
    records = as_records(games, cards)
    evaluators: dict[str, Evaluator] = {}
    rows = []
    for number, record in enumerate(records):
        if repr(record.game) not in evaluators:
            evaluators[repr(record.game)] = evaluator_for(record.game, judge, budget)
        evaluator = evaluators[repr(record.game)]
        graded = decision_rows(record, list(evaluator.verdicts(record)), final_chances(record, evaluator), evaluator)
        rows += [{"game": number} | row for row in graded]
        if on_progress is not None:
            on_progress(number + 1, len(records))
    seats = max((record.game.num_players for record in records), default=0)
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *(f"chance_{seat}" for seat in range(seats))])
    frame.attrs["judge"] = ", ".join(dict.fromkeys(each.agent.name for each in evaluators.values()))
    frame.attrs["caveat"] = " ".join(dict.fromkeys(each.caveat for each in evaluators.values() if each.caveat))
    frame.attrs["rough"] = bool(frame.attrs["caveat"])
    return frame


def evaluator_for(game: Game, spec: AgentSpec | None = None, budget: int = DEFAULT_BUDGET) -> Evaluator:
    kit = kit_for(game)
    if (formula := annotator_for(game).chances(game)) is not None:
        # The chances are the game's own, so the agent only has to choose moves.
        usual = (each for each in that_fit(["engine", "ppo", kit.knowledge.styles[0]], game) if not each.reads_history)
        agent = next(usual) if spec is None else make_agent(spec, game)
        if agent.reads_history:
            raise InputError(f"{shown(agent.name)} cannot evaluate moves; give an engine, ppo or a run folder")
        return RolloutEvaluator(agent, formula, "fitted to results, and see every hand")
    try:
        agent = make_agent(spec or (f"engine:{budget}" if "engine" in kit.agents else "ppo"), game)
    except InputError as error:
        raise InputError(f"nothing can evaluate this game: {error} (--judge takes a run folder)") from None
    if isinstance(agent, Engine):
        return SearchEvaluator(agent)
    if agent.weights() is None or agent.evaluator is None:
        raise InputError(f"{shown(agent.name)} has no values to evaluate moves by; give an engine, ppo or a run folder")
    return RolloutEvaluator(agent, partial(chances_by_network, agent, game), "a network's own, from the mover's view")


def final_chances(record: Record, evaluator: Evaluator) -> Array | None:
    """Each seat's chance after the last move; None if the game was truncated or given up."""
    if record.winner is not None:
        return np.asarray(np.eye(record.game.num_players)[record.winner])
    if record.finished or record.forfeit is not None:
        return None
    *_, env = record.replay()
    return evaluator.chances(env)


def decision_rows(
    record: Record, verdicts: Sequence[Verdict], final: Array | None, evaluator: Evaluator
) -> list[dict[str, Any]]:
    """The rows of one game's review, without the game's number."""
    game, annotator, winners = record.game, annotator_for(record.game), record.winners
    rows: list[dict[str, Any]] = []
    grades = _grades(verdicts, final, is_rough=bool(evaluator.caveat))
    for action, verdict, grade, env in zip(record.actions, verdicts, grades, record.replay(), strict=False):
        seat, best, chances, now = verdict.seat, verdict.best_action, verdict.chances.tolist(), annotator.glance(env)
        words = {each: annotator.report(game, now, each, seat) for each in {action, best}}
        row = {"seed": record.seed, "decision": len(rows), "turn": env.positions.states["turn"].item(), "player": seat}
        row |= {"agent": record.agents[seat], "action": action, "move": words[action], "won": seat in winners}
        row |= {"chance": chances[seat], "best_action": best, "best_move": words[best], **grade}
        rows.append(row | {f"chance_{each}": chance for each, chance in enumerate(chances)})
    _unmark_repeated_gains(rows)
    return rows


def _grades(verdicts: Sequence[Verdict], final: Array | None, is_rough: bool) -> Iterator[dict[str, Any]]:
    """Each decision's loss and mark. The loss is the fall in the very chances that the review states."""
    for verdict, following in zip(verdicts, [*verdicts[1:], None], strict=False):
        seat, after = verdict.seat, final if following is None else following.chances
        # The next position gets a search of its own, which may prove what this one could not.
        still_won = verdict.keeps_win or (following is not None and following.sure_winner == seat)
        regret = 0.0 if still_won or after is None else verdict.regret
        fall = 0.0 if after is None else max(0.0, float(verdict.chances[seat] - after[seat]))
        # The rest of a fall is an opponent's lucky draw, or a threat that the best move would not have met either.
        is_to_blame = regret >= fall / 2 or (not is_rough and regret >= LEAST_MARKED)
        loss, missed_win = fall * is_to_blame, verdict.sure_winner == seat and not still_won
        mark = next((mark for mark, least in MARKS.items() if loss >= least), "")
        # A search's chance already counts on the best move, so only a rough one can leave a gain to be missed.
        missed_gain = max(0.0, regret - loss) * is_rough
        if missed_gain >= LEAST_MARKED and not (mark or missed_win):
            mark = MISSED_GAIN
        grade = {"loss": loss, "mark": mark, "missed_gain": missed_gain}
        yield grade | {"forced_win": verdict.sure_winner == seat, "missed_win": missed_win}


def _unmark_repeated_gains(rows: list[dict[str, Any]]) -> None:
    """A better move that a seat passes over turn after turn stays marked only where it was worth most."""
    marked = set()
    for row in sorted((row for row in rows if row["mark"] == MISSED_GAIN), key=lambda row: -row["missed_gain"]):
        if (better := (row["player"], row["best_move"])) in marked:
            row["mark"] = ""
        marked.add(better)


def by_player(decisions: pd.DataFrame) -> pd.DataFrame:
    """A review summed up for each seat and agent."""
    counts = pd.DataFrame({mark: decisions["mark"] == mark for mark in reversed(MARKS)})
    counts = counts.assign(missed_win=decisions["missed_win"], missed_gain=decisions["mark"] == MISSED_GAIN)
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
