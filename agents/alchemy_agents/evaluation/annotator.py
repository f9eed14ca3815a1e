"""What a review needs to know about one game, beyond its rules."""

from collections.abc import Callable
from typing import Any

from alchemy_agents.core.kit import kit_for
from alchemy_env import AlchemyEnv, Game
from alchemy_env.jit.fields import Array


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
