"""What each move of a recorded game gave away."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import Record, read_records
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.search.engine import DEFAULT_BUDGET, Engine
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.errors import shown
from alchemy_env.formats.files import FilePath

# The least loss of winning chance that earns each mark.
MARKS = {"blunder": 0.3, "mistake": 0.2, "inaccuracy": 0.1}
COLUMNS = [
    *("game", "seed", "decision", "turn", "player", "agent", "action", "move", "chance", "best_action", "best_move"),
    *("loss", "mark", "forced_win", "missed_win", "won"),
]


class _Verdict(NamedTuple):
    chance: float
    best_action: int
    loss: float
    sure_winner: int | None = None  # the seat that is proven to win with best play
    keeps_win: bool = False  # the played move is proven to win


def review(
    games: Record | FilePath | Sequence[Record],
    judge: AgentSpec | None = None,
    *,
    budget: int = DEFAULT_BUDGET,
    cards: Any = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """A row for each decision of a record, of several, or of a record file that was played with `cards`.

    `chance` is the mover's before the move, and `loss` is how much of it the move gave away. `judge` is an engine
    or an agent with a network: by default `engine:budget` where the game has one, and otherwise `ppo`.
    `attrs["judge"]` is its name, and `attrs["rough"]` says that the values are a network's own, without search.
    """
    records = _records(games, cards)
    judges: dict[str, Agent] = {}
    rows = []
    for number, record in enumerate(records):
        if repr(record.game) not in judges:
            judges[repr(record.game)] = _judge_for(record.game, judge, budget)
        rows += [{"game": number} | row for row in _review_game(record, judges[repr(record.game)])]
        if on_progress is not None:
            on_progress(number + 1, len(records))
    frame = pd.DataFrame(rows, columns=COLUMNS)
    frame.attrs["judge"] = ", ".join(dict.fromkeys(each.name for each in judges.values()))
    frame.attrs["rough"] = not all(isinstance(each, Engine) for each in judges.values())
    return frame


def _records(games: Any, cards: Any) -> Sequence[Record]:
    if isinstance(games, Record):
        return [games]
    if isinstance(games, list | tuple) and all(isinstance(each, Record) for each in games):
        return games
    return read_records(games, cards)


def _judge_for(game: Game, judge: AgentSpec | None, budget: int) -> Agent:
    if judge is None and "engine" in kit_for(game).agents:
        judge = f"engine:{budget}"
    try:
        agent = make_agent("ppo" if judge is None else judge, game)
    except InputError as error:
        raise InputError(f"nothing can judge this game: {error} (--judge takes a run folder)") from None
    if agent.weights() is None or agent.judge is None:
        raise InputError(f"{shown(agent.name)} has no values to judge by; give an engine, ppo or a run folder")
    return agent


def _review_game(record: Record, judge: Agent) -> list[dict[str, Any]]:
    game, snapshots, verdicts = record.game, [], []
    for action, env in zip(record.actions, record.replay(), strict=False):
        snapshots.append(env.snapshot())
        verdicts.append(
            _by_search(judge, env, action) if isinstance(judge, Engine) else _by_network(judge, env, action)
        )
    rows = []
    for decision, (action, now, verdict) in enumerate(zip(record.actions, snapshots, verdicts, strict=True)):
        seat = now["player"]
        # The next position gets a search of its own, which may prove what this one could not.
        still_won = verdict.keeps_win or any(each.sure_winner == seat for each in verdicts[decision + 1 : decision + 2])
        loss = 0.0 if still_won else verdict.loss
        rows.append(
            {
                **{"seed": record.seed, "decision": decision, "turn": now["turn"], "player": seat},
                **{"agent": record.agents[seat], "action": action, "move": game.explain(now, action)},
                **{"chance": verdict.chance, "loss": loss, "won": record.winner == seat},
                **{"best_action": verdict.best_action, "best_move": game.explain(now, verdict.best_action)},
                "mark": next((mark for mark, least in MARKS.items() if loss >= least), ""),
                "forced_win": verdict.sure_winner == seat,
                "missed_win": verdict.sure_winner == seat and not still_won,
            }
        )
    return rows


def _by_search(engine: Engine, env: AlchemyEnv, action: int) -> _Verdict:
    analysis, seat = engine.analyse(env), env.seat(env.agent_selection)
    loss = (analysis.value - float(analysis.values[action])) / 2
    sure_winner = seat if analysis.forced_win else 1 - seat if analysis.forced_loss else None
    return _Verdict(analysis.winning_chance, analysis.action, loss, sure_winner, bool(analysis.proven[action] > 0))


def _by_network(agent: Any, env: AlchemyEnv, action: int) -> _Verdict:
    """Both moves are judged by the mover's next view, in one guess at the hidden cards, so luck counts for neither."""
    probabilities, value = agent.assess(env)
    best, players = int(np.argmax(probabilities)), env.game.num_players

    def chance_of(expected_return: float) -> float:
        return float(np.clip((1 + expected_return * (players - 1)) / players, 0, 1))

    if best == action:
        return _Verdict(chance_of(value), best, 0.0)
    guess = env.determinize(env.agent_selection, len(env.actions))
    better, played = (chance_of(_value_after(agent, env.game, guess, move)) for move in (best, action))
    return _Verdict(chance_of(value), best, max(0.0, better - played))


def _value_after(agent: Any, game: Game, snapshot: dict[str, Any], action: int) -> float:
    """The mover's value at its next decision, while the judge plays the other seats' likeliest moves."""
    trial = AlchemyEnv(game)
    trial.reset(seed=0, options={"snapshot": snapshot})
    mover = trial.agent_selection
    trial.step(action)
    while trial.in_progress:
        probabilities, value = agent.assess(trial)
        if trial.agent_selection == mover:
            return float(value)
        trial.step(int(np.argmax(probabilities)))
    return float(trial.rewards[mover])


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
