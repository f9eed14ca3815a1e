"""Observations and information states, as OpenSpiel asks a Python game for them."""

import json
from typing import Any

import numpy as np

from alchemy_env.core.game import Game
from alchemy_env.errors import InputError, import_extra
from alchemy_env.jit.fields import NOBODY

pyspiel = import_extra("pyspiel", "openspiel")


class Observer:
    """The tensor is the environment's observation, and for an information state the seat as well.

    Other kinds of observation have only a string.
    """

    def __init__(self, game: Game, kind: Any) -> None:
        self._game, self._recalls, self._private = game, kind.perfect_recall, kind.private_info
        self._public = kind.public_info
        self.tensor: Any = None
        self.dict: dict[str, Any] = {}
        if self._public and self._private == pyspiel.PrivateInfoType.SINGLE_PLAYER:
            size = game.observation.size
            self.tensor = np.zeros(size + game.num_players * self._recalls, np.float32)
            self.dict = game.observation.split(self.tensor[:size])
            if self._recalls:
                self.dict["seat"] = self.tensor[size:]

    def set_from(self, state: Any, player: int) -> None:
        if self.tensor is not None:
            self.tensor[: self._game.observation.size] = state.play.observe(self._checked(player))
            if self._recalls:
                self.dict["seat"][:] = np.arange(self._game.num_players) == player

    def string_from(self, state: Any, player: int) -> str:
        viewer: int | None = self._checked(player)
        seats, heading = [player], [f"player_{player}"]
        if self._private == pyspiel.PrivateInfoType.NONE:
            viewer, seats, heading = NOBODY, [], []
        elif self._private == pyspiel.PrivateInfoType.ALL_PLAYERS:
            viewer, seats, heading = None, list(range(self._game.num_players)), []
        if not self._public:
            return "\n".join(state.play.secrets(seats, self._recalls))
        if self._recalls or not state.play.has_position:
            return "\n".join([*heading, *state.play.recall(state.moves(), seats)])
        view = self._game.view(self._game.snapshot(state.play.states), viewer)
        return json.dumps({key: view[key] for key in view if key not in ("format", "options", "cards_hash")})

    def _checked(self, player: int) -> int:
        if not 0 <= player < self._game.num_players:
            raise InputError(f"the player must be from 0 to {self._game.num_players - 1}, not {player}")
        return player
