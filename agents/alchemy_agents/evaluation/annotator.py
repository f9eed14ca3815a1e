"""What a review needs to know about one game, beyond its rules."""

from collections.abc import Callable, Hashable
from typing import Any

from alchemy_agents.core.kit import kit_for
from alchemy_env import AlchemyEnv, Game
from alchemy_env.jit.fields import Array


class Annotator:
    """The defaults suit any game. A kit may name a subclass as its `guide`."""

    def report(self, game: Any, snapshot: dict[str, Any], action: int, reader: int | None) -> str:
        """What a move does in this position, in words for the seat `reader`, or for a spectator."""
        return str(game.explain(snapshot, action))

    def wording_key(self, env: AlchemyEnv, action: int) -> Hashable:
        """Equal for two moves of one game that are reported to the mover in the same words."""
        return len(env.actions), action

    def chances(self, game: Any) -> Callable[[Array], Array] | None:
        """From states to each seat's probability of winning. None leaves that to the evaluating agent."""
        return None


def annotator_for(game: Game) -> Annotator:
    return (kit_for(game).guide or Annotator)()
