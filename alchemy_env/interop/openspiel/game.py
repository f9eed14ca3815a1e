"""OpenSpiel's game and state, for any `Play`."""

import base64
import inspect
import tomllib
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import numpy as np

from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.game import Game
from alchemy_env.core.positions import Positions
from alchemy_env.errors import IllegalActionError, InputError, whole_number
from alchemy_env.formats.files import MAX_FILE_BYTES, as_toml, parse
from alchemy_env.interop.openspiel.observer import Observer, pyspiel
from alchemy_env.interop.openspiel.play import CHANCE, TERMINAL, Play
from alchemy_env.jit.rng import SEED_BITS

_LONGEST = 2**30 - 1  # OpenSpiel adds two such lengths in 32 bits
_SPIEL_NAMES = {"num_players": "players"}
_names: dict[type[Game], str] = {}
# OpenSpiel stores a game as its string, also within states and solvers. So that holds the cards, and no file's name.
_PACKED = "packed:"


class SpielState(pyspiel.State):  # type: ignore[misc]
    def __init__(self, game: "SpielGame") -> None:
        super().__init__(game)
        self.play: Play = game.start

    def current_player(self) -> int:
        return self.play.player

    def is_terminal(self) -> bool:
        return self.play.player == TERMINAL

    def is_chance_node(self) -> bool:
        return self.play.player == CHANCE

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return self.play.outcomes() if self.play.player == CHANCE else []

    def returns(self) -> list[float]:
        return self.play.returns()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> Self:
        """A state, with its whole history, that `player` cannot tell from this one."""
        seat = whole_number("player", player, 0, self.play.game.num_players - 1)
        rng = np.random.default_rng(int(sampler() * 2**SEED_BITS))
        return _replayed(self.get_game(), self.play.resample(self.moves(), seat, rng))

    def moves(self) -> list[tuple[int, int]]:
        return [(move.player, move.action) for move in self.full_history()]

    def _legal_actions(self, player: int) -> list[int]:
        return self.play.legal[0].nonzero()[0].tolist()  # type: ignore[no-any-return]

    def _apply_action(self, action: int) -> None:
        if self.play.shared:
            self.play = self.play.copy()
        if self.play.player != CHANCE:
            self.play.decide(action)
        elif action in dict(self.play.outcomes()):
            self.play.resolve(action)
        else:
            raise IllegalActionError(f"chance cannot give {action} here; it can give {self.legal_actions()}")

    def _action_to_string(self, player: int, action: int) -> str:
        return self.play.outcome_name(action) if player == CHANCE else self.play.game.action_names[action]

    def __str__(self) -> str:
        if not self.play.has_position:
            return "\n".join(self.play.recall(self.moves(), ()))
        return self.play.game.text(self.play.game.snapshot(self.play.states))

    def __reduce__(self) -> tuple[Any, ...]:
        return _replayed, (self.get_game(), self.history())

    def __setstate__(self, stored: Any) -> None:
        # Earlier releases pickled a state in OpenSpiel's way, with the rules' arrays in their layout of that time.
        super().__setstate__(stored)
        self.play = _replayed(self.get_game(), self.history()).play


class SpielGame(pyspiel.Game):  # type: ignore[misc]
    """`game` is the same game as Alchemy knows it."""

    def __init__(self, kind: Any, play: Any, parameters: dict[str, Any]) -> None:
        options = {name: parameters[_SPIEL_NAMES.get(name, name)] for name in inspect.signature(play.rules).parameters}
        options["cards"] = _unpacked(play.rules, options["cards"])
        self.game: Game = play.rules(**{name: value for name, value in options.items() if value != ""})
        self.start: Play = play(self.game, **{name: parameters[name] for name in play.parameters})
        cards = parameters["cards"] if parameters["cards"].startswith(_PACKED) else _cards_parameter(self.game)
        info = pyspiel.GameInfo(
            num_distinct_actions=len(self.game.moves),
            max_chance_outcomes=self.start.outcome_count,
            num_players=self.game.num_players,
            min_utility=-1 / (self.game.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=min(self.start.most_decisions, _LONGEST),
        )
        super().__init__(kind, info, parameters | {"cards": cards})

    def new_initial_state(self) -> SpielState:
        return SpielState(self)

    def max_chance_nodes_in_history(self) -> int:
        return self.start.most_chance_nodes

    def make_py_observer(self, iig_obs_type: Any = None, params: dict[str, Any] | None = None) -> Observer:
        if isinstance(iig_obs_type, dict):  # OpenSpiel leaves the type out, where it means the default
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise InputError(f"observations of these games take no parameters, not {params}")
        return Observer(self.game, iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False))

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, (type(self.start), self.get_parameters())


def _loaded(play: type[Play], parameters: dict[str, Any]) -> Any:
    return pyspiel.load_game(_names[play.rules], parameters)


def _replayed(game: SpielGame, history: Iterable[int]) -> SpielState:
    state = game.new_initial_state()
    for action in history:
        state.apply_action(action)
    return state


def _cards_parameter(game: Game) -> str:
    known = {game.load_cards(name or None).hash: name for name in (*game.built_in_cards, "")}
    if game.cards_hash in known:
        return known[game.cards_hash]
    return _PACKED + base64.urlsafe_b64encode(zlib.compress(as_toml(game.cards).encode())).decode().rstrip("=")


def _unpacked(rules: type[Game], cards: str) -> Any:
    if not cards.startswith(_PACKED):
        return cards
    unpacker, table = zlib.decompressobj(), None
    with suppress(ValueError, zlib.error):
        data = unpacker.decompress(base64.urlsafe_b64decode(f"{cards.removeprefix(_PACKED)}=="), MAX_FILE_BYTES)
        table = tomllib.loads(data.decode())
    if table is None or not unpacker.eof:
        raise InputError("the cards in this game's string are damaged or cut off")
    return parse(type(rules.load_cards(None)), table, "the cards in this game's string")


class Mirror:
    """A seeded game, followed in OpenSpiel: `state` gets its actions, and its very deals and draws."""

    def __init__(self, game: Game | SpielGame, seed: int, actions: Iterable[int] = ()) -> None:
        spiel = game if isinstance(game, SpielGame) else spiel_game(game)
        self.positions = Positions([spiel.game], 1)
        self.positions.deal(ONLY_ROW, [seed])
        self.state = spiel.new_initial_state()
        self.moves_followed = 0
        self._copy_chance()
        for action in actions:
            self.follow(action)

    def follow(self, action: int) -> None:
        self.positions.move(ONLY_ROW, [action])
        self.state.apply_action(action)
        self.moves_followed += 1
        self._copy_chance()

    def _copy_chance(self) -> None:
        while self.state.is_chance_node():
            self.state.apply_action(self.state.play.outcome_in(self.positions.states[0]))


def spiel_game(game: Game, **parameters: Any) -> SpielGame:
    """One of Alchemy's games, with its cards and options, in OpenSpiel."""
    if type(game) not in _names:
        raise InputError(f"{game.id} is not registered with OpenSpiel")
    cards = _cards_parameter(game)
    options = {_SPIEL_NAMES.get(name, name): value for name, value in game.options.items()}
    loaded: SpielGame = pyspiel.load_game(_names[type(game)], options | {"cards": cards} | parameters)
    return loaded


def register(play: type[Play]) -> None:
    """Make a game known to `pyspiel.load_game`, with each of its options as a parameter."""
    # The empty string stands for a default that is no plain value, such as the cards and the goal that they name.
    defaults = {
        _SPIEL_NAMES.get(name, name): option.default if type(option.default) in (int, str) else ""
        for name, option in inspect.signature(play.rules).parameters.items()
    }
    name = _names[play.rules] = f"python_alchemy_{play.rules.name}"
    information = pyspiel.GameType.Information
    kind = pyspiel.GameType(
        short_name=name,
        long_name=f"Alchemy {play.rules.name.title()}",
        dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
        chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
        information=information.IMPERFECT_INFORMATION if play.hides_cards else information.PERFECT_INFORMATION,
        utility=pyspiel.GameType.Utility.ZERO_SUM,
        reward_model=pyspiel.GameType.RewardModel.TERMINAL,
        max_num_players=play.seats[-1],
        min_num_players=play.seats[0],
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=defaults | play.parameters,
    )

    # A class and not a function: OpenSpiel lets go of it after Python has shut down, which only a class survives.
    class Registered(SpielGame):
        def __init__(self, parameters: dict[str, Any]) -> None:
            super().__init__(kind, play, parameters)

    pyspiel.register_game(kind, Registered)
