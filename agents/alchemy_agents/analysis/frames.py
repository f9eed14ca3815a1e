"""Records replayed side by side, into a pandas frame or into arrays for offline learning."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.records import Record, Records, as_records
from alchemy_env import InputError
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import NOBODY, Array

Columns: TypeAlias = dict[str, Any]


def replay_together(records: Sequence[Record]) -> Iterator[tuple[Positions, Array, Array]]:
    """Yield the positions, the rows (indices of records) that are about to move, and their actions."""
    games = list(dict.fromkeys(record.game for record in records))
    positions, rows = Positions(games, len(records)), np.arange(len(records))
    positions.deal(rows, [record.seed for record in records], [games.index(record.game) for record in records])
    lengths = np.array([len(record.actions) for record in records])
    moves = np.concatenate([np.array(record.actions, np.int64) for record in records])
    starts = lengths.cumsum() - lengths
    for step in range(lengths.max()):
        rows = rows[lengths[rows] > step]
        actions = moves[starts[rows] + step]
        yield positions, rows, actions
        positions.move(rows, actions)


def _collect(records: Sequence[Record], more: Callable[[Positions, Array, Array], Columns]) -> Columns:
    """Columns with an entry for each decision, in the order of the games and then of their moves."""
    if not any(record.actions for record in records):
        raise InputError("the records hold no moves")
    pieces = []
    for step, (positions, rows, actions) in enumerate(replay_together(records)):
        common = {"game": rows, "step": np.full(len(rows), step), "action": actions}
        common |= {name: positions.states[name][rows].astype(np.int64) for name in ("turn", "player")}
        pieces.append(common | more(positions, rows, actions))
    order = np.concatenate([piece["game"] for piece in pieces]).argsort(kind="stable")
    columns = {name: np.concatenate([piece.pop(name) for piece in pieces])[order] for name in list(pieces[0])}
    game, player = columns["game"], columns["player"]
    columns["seed"] = np.array([record.seed for record in records])[game]
    columns["agent"] = np.array([record.agents for record in records])[game, player]
    columns["final_return"] = np.array([record.returns for record in records])[game, player]
    columns["forfeited"] = np.array([record.forfeit is not None for record in records])[game]
    columns["truncated"] = (positions.states["over"] & (positions.states["winner"] == NOBODY))[game]
    return columns


def decisions_frame(records: Records, cards: Any = None) -> pd.DataFrame:
    """A row for each decision in record files or records. `game` numbers the records in order."""
    loaded, frames = as_records(records, cards), []
    layouts = np.array([record.game.layout_hash for record in loaded])
    for layout in dict.fromkeys(layouts):
        numbers = np.flatnonzero(layouts == layout)
        group = [loaded[number] for number in numbers]
        frame = pd.DataFrame(_collect(group, kit_for(group[0].game).columns))
        names, game = np.array(group[0].game.action_names, object), frame["game"].to_numpy()
        extra = {
            "action_name": names[frame["action"]],
            "kind": np.array([move.kind for move in group[0].game.moves], object)[frame["action"]],
        }
        frames.append(frame.assign(game=numbers[game], won=frame["final_return"] > 0, **extra))
    return pd.concat(frames).sort_values(["game", "step"], ignore_index=True)


def own_rows(frame: pd.DataFrame, seats: int) -> pd.DataFrame:
    """The rows of a match's first agent, in a frame of all its records. It moves on one seat with each game."""
    return frame[frame["player"] == frame["game"] % seats]


def offline_arrays(records: Records, cards: Any = None) -> dict[str, Array]:
    """Arrays with an entry for each decision, for imitation or offline reinforcement learning.

    `next_index` is the same seat's next decision, or -1 at its last; `reward` is its final return, there.
    `seed` is the deal, by which to split them, and `agent` the mover's name. A game that repeats an earlier one
    move for move is left out, and `game` numbers the records as they were given.
    """
    loaded = as_records(records, cards)
    if len({record.game.layout_hash for record in loaded}) > 1:
        raise InputError("these records differ in game or number of players, so their observations do not line up")
    firsts: dict[object, int] = {}
    for number, record in enumerate(loaded):
        firsts.setdefault((repr(record.game), record.seed, tuple(record.actions)), number)
    kept = [loaded[number] for number in firsts.values()]
    arrays = _collect(kept, lambda at, rows, _: {"observation": at.observe(rows), "action_mask": at.legal[rows]})
    arrays["game"] = np.array(list(firsts.values()))[arrays["game"]]
    indices = pd.Series(np.arange(len(arrays["game"])))
    arrays["next_index"] = indices.groupby([arrays["game"], arrays["player"]]).shift(-1, fill_value=-1).to_numpy()
    arrays["reward"] = np.where(arrays["next_index"] < 0, arrays["final_return"], 0).astype(np.float32)
    return arrays
