"""The games in TextArena. Importing registers Alchemy-Duel-v0, Alchemy-Opus-v0 and Alchemy-Market-v0."""

from typing import Any

from alchemy_env.catalog import option_names
from alchemy_env.errors import InputError, import_extra, shown
from alchemy_env.interop.text import TextEnv
from alchemy_env.render.words import title

ta = import_extra("textarena", "textarena")


class ArenaEnv(ta.Env):  # type: ignore[name-defined,misc]
    """The keywords are the game's options. Players never see each other's replies, which may reason about hands."""

    def __init__(self, game: str, **options: Any) -> None:
        self.text = TextEnv(game, **options)
        self.game = self.text.game

    def reset(self, num_players: int | None = None, seed: int | None = None) -> None:
        if num_players not in (None, self.text.game.num_players):
            if "num_players" not in option_names(self.game.id):
                raise InputError(
                    f"{title(self.game.name)} has {self.game.num_players} players, not {shown(num_players)}"
                )
            self.text = TextEnv(self.game, list_moves=self.text.list_moves, num_players=num_players)
        self.text.reset(seed)
        players = self.text.game.num_players
        self.state = ta.State(players)  # given the seed, it would reseed the `random` module of the whole program
        self.state.standard_resets(
            game_state={},
            player_prompt_function=lambda player_id, game_state: self.text.rules(player_id),
            role_mapping={seat: f"player_{seat}" for seat in range(players)},
        )
        self._prompt()

    def step(self, action: str) -> tuple[bool, dict[str, Any]]:
        seat = self.text.player
        self.text.step(action)
        self.state.logs.append((seat, action))
        self.state.observations[seat].clear()
        if self.text.problem is None:
            self.state.turn += 1
            self.state.game_info[seat]["turn_count"] += 1
        if self.text.done:
            self._finish()
        else:
            self._prompt()
        return self.state.done, {} if self.text.problem is None else {"invalid_reply": self.text.problem}

    def get_board_str(self) -> str:
        """For TextArena's render wrapper. A spectator sees every hand."""
        return self.text.game.text(self.text.env.snapshot())

    def _prompt(self) -> None:
        self.state.current_player_id = seat = self.text.player
        self.state.add_observation(self.text.observation(), ta.ObservationType.GAME_BOARD, to_id=seat)

    def _finish(self) -> None:
        text, winner = self.text, self.text.env.snapshot()["winner"]
        reason = "The limit is reached: nobody wins." if winner is None else f"player_{winner} has won."
        if text.forfeited is not None:
            reason = f"player_{text.forfeited} forfeits after two invalid replies: {text.problem}."
        self.state.done, self.state.rewards = True, dict(enumerate(text.returns))
        for seat, info in self.state.game_info.items():
            info.update(reason=reason, invalid_move=seat == text.forfeited, invalid_replies=text.invalid_replies[seat])


# The messages come only once, and TextArena's wrappers keep theirs past a reset. So these two ask the game itself.
class NewTextWrapper(ta.ObservationWrapper):  # type: ignore[name-defined,misc]
    """An observation as one string, for an agent that keeps the conversation itself."""

    def observation(self, player_id: int, observation: list[Any]) -> str:
        return "" if self.text.done else str(self.text.observe())


class WholeTextWrapper(ta.ObservationWrapper):  # type: ignore[name-defined,misc]
    """The rules and the latest observation, for an agent without memory."""

    def observation(self, player_id: int, observation: list[Any]) -> str:
        return "" if self.text.done else f"{self.text.rules(player_id)}\n\n{self.text.observation()}"


_GAMES: dict[str, dict[str, Any]] = {
    "Duel": {"game": "duel_v0"},
    "Opus": {"game": "opus_v0"},
    "Market": {"game": "opus_v0", "cards": "market", "num_players": 4},
}
for _name, _settings in _GAMES.items():
    ta.envs.registration.register_with_versions(
        f"Alchemy-{_name}-v0",
        ArenaEnv,
        {"default": [NewTextWrapper], "-train": [WholeTextWrapper]},
        **_settings,
    )
