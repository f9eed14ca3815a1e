"""Where training games start. Scrambled starts are a reverse curriculum (Florensa et al., 2017, arXiv 1707.05300)."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from alchemy_agents.core.user_code import find_function, guarding
from alchemy_agents.training.learner_games import Starter
from alchemy_env import Game, InputError
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown, unknown
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import SEED_BITS

DEAL, SCRAMBLED = "deal", "scrambled"
# From the game, a count and a generator to that many snapshots, or records of `get_state`.
Starts: TypeAlias = Callable[[Game, int, np.random.Generator], Any]


def starter(starts: str | Starts, game: Game) -> Starter | None:
    """What moves freshly dealt games to their starts; None leaves them as dealt."""
    if starts == DEAL:
        return None
    if starts == SCRAMBLED:
        if game.rules.scramble is None:
            raise InputError(f"starts: {game.id} has no scrambled starts")
        return _scramble
    if not callable(starts) and not (isinstance(starts, str) and ":" in starts):
        raise InputError(f"{unknown('starts', starts, (DEAL, SCRAMBLED))} (a function works too)")
    place = partial(_place, starts if callable(starts) else find_function(starts, "starts", {}))
    place(Positions([game], 2), np.arange(2), np.random.default_rng(0))  # so that a mistake shows before any work
    return place


def _scramble(positions: Positions, rows: Array, _rng: np.random.Generator) -> None:
    positions.scramble(rows)


def _place(starts: Starts, positions: Positions, rows: Array, rng: np.random.Generator) -> None:
    setups = positions.states["setup"][rows]
    for setup in np.unique(setups):
        game, own = positions.games[setup], rows[setups == setup]
        with guarding("the function that gives the starts"):
            given = starts(game, len(own), rng)
        if isinstance(given, list | tuple) and given and all(isinstance(each, Mapping) for each in given):
            states = np.zeros(len(given), game.state_dtype)
            for index, snapshot in enumerate(given):
                states[index] = game.restore(snapshot, int(rng.integers(2**SEED_BITS)))[0]
            given = states
        if not isinstance(given, np.ndarray) or given.shape != own.shape or "setup" not in (given.dtype.names or ()):
            raise InputError(f"starts must give {len(own)} snapshots or records of get_state here, not {shown(given)}")
        records: Any = np.frombuffer(bytearray(given.tobytes()), given.dtype)
        records["setup"] = setup
        positions.put(own, records, allow_finished=False)
