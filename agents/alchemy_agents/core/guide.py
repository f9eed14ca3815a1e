"""What the terminal game needs to know about one game."""

from alchemy_agents.core.agent import Agent
from alchemy_env import AlchemyEnv


class Guide:
    """The defaults suit a game whose moves are all picked from a list."""

    hint_agent = "mcts:2000"
    help: tuple[str, ...] = ()
    quiet_kinds: tuple[str, ...] = ()  # moves that are only steps toward another, and are not listed or narrated

    def notes(self, env: AlchemyEnv) -> list[str]:
        """Lines to show under the position."""
        return []

    def outcome(self, env: AlchemyEnv, action: int) -> str:
        """What a listed move would lead to, if that is public."""
        return ""

    def parse(self, env: AlchemyEnv, line: str) -> list[int] | None:
        """The actions that a typed command stands for; None if it is no command of this game."""
        return None

    def hint(self, env: AlchemyEnv, adviser: Agent) -> str:
        return env.game.explain(env.snapshot(), adviser.act(env))

    def routine_move(self, env: AlchemyEnv) -> int | None:
        """The move that `skip` makes for the person; None where there is a real choice."""
        return None
