"""Training settings: a game's defaults, then a user's TOML file, then flags."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, StrictInt

from alchemy_agents.training.learner_games import SELF
from alchemy_env import InputError
from alchemy_env.catalog import game_class
from alchemy_env.errors import shown
from alchemy_env.formats.files import (
    FilePath,
    Format1,
    Table,
    known_name,
    parse,
    plain_keys,
    plain_name,
    read_toml,
    user_path,
)

DEFAULTS = Path(__file__).with_name("defaults")
LEAGUE = "league"
_LEAST_EVALUATION_GAMES = 20

Count: TypeAlias = Annotated[StrictInt, Field(ge=1)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1, strict=True)]
Amount: TypeAlias = Annotated[float, Field(ge=0, strict=True)]


def _as_opponent(name: object) -> object:
    # Other names may be paths, whose case matters.
    return word if (word := str(name).strip().lower()) in (SELF, LEAGUE) else name


def _as_mix(opponents: object) -> object:
    mix = {opponents: 1.0} if isinstance(opponents, str) else opponents
    return {_as_opponent(name): mix[name] for name in mix} if isinstance(mix, dict) else mix


class Section(Table):
    key_noun = "setting"


class Ppo(Section):
    games: Annotated[Count, Field(le=65_536)]
    rollout_steps: Annotated[StrictInt, Field(ge=2, le=65_536)]
    minibatch: Annotated[StrictInt, Field(ge=2)]
    epochs: Count
    learning_rate: Amount
    final_learning_rate: Amount
    gamma: Share
    gae_lambda: Share
    step_cost: Amount
    clip_range: Share
    entropy: Amount
    value_weight: Amount
    hidden: Annotated[tuple[Annotated[Count, Field(le=16_384)], ...], Field(min_length=1)]
    action_bias: Annotated[dict[str, float], BeforeValidator(plain_keys)]
    slot_width: Annotated[StrictInt, Field(ge=0, le=16_384)]


class Imitation(Section):
    share: Share
    teacher: str
    keep_against: tuple[Annotated[str, BeforeValidator(_as_opponent)], ...]
    sharpness: Annotated[float, Field(ge=1, le=100, strict=True)]
    learning_rate: Amount
    minibatch: Count


class Shaping(Section):
    weight: Amount


class Curriculum(Section):
    share: Share


class LeagueSettings(Section):
    size: Count
    every: Count


class Evaluation(Section):
    opponents: tuple[str, ...]
    games: Count
    curve_opponents: tuple[str, ...]
    curve_games: Count
    curve_points: Annotated[StrictInt, Field(ge=0)]


class Config(Section):
    """The files in `defaults/` explain each setting."""

    format: Format1
    game: str
    seed: Annotated[StrictInt, Field(ge=0, lt=2**32)]
    steps: Count
    opponents: Annotated[dict[str, Amount], BeforeValidator(_as_mix)]
    start_from: str
    threads: Annotated[Count, Field(le=256)]
    device: str
    precision: Annotated[str, BeforeValidator(partial(known_name, "precision", choices=("auto", "float32")))]
    checkpoint_seconds: Amount
    options: dict[str, Any]
    ppo: Ppo
    imitation: Imitation
    shaping: Shaping
    curriculum: Curriculum
    league: LeagueSettings
    evaluation: Evaluation

    @property
    def card_files(self) -> list[str]:
        cards = self.options.get("cards", [])
        return cards if isinstance(cards, list) else [cards]


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn flags such as "ppo.entropy=0.02" into settings. A value that is not TOML is taken as text."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"expected NAME=VALUE, not {shown(assignment)}")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = text.strip()
    return settings


def flatten(settings: Mapping[str, Any], source: object = "settings") -> dict[str, Any]:
    """Settings by dotted name. `opponents` stays whole: a new mix replaces the old, and its keys may be paths."""
    flat: dict[str, Any] = {}
    try:
        for key, value in plain_keys(dict(settings), "setting").items():
            if isinstance(value, dict) and key != "opponents" and "." not in key:
                flat |= {f"{key}.{name}": entry for name, entry in plain_keys(value, "setting").items()}
            else:
                flat[key] = value
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    return flat


def _with_cards_from(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    def resolve(cards: object) -> object:
        if isinstance(cards, list | tuple):
            return [resolve(entry) for entry in cards]
        if not isinstance(cards, str | Path):
            raise InputError(f"options.cards must be a path or a list of paths, not {shown(cards)}")
        return str((folder / user_path(cards)).resolve())

    return {key: resolve(value) if key == "options.cards" else value for key, value in settings.items()}


def _checked(flat: dict[str, Any], source: object) -> Config:
    nested: dict[str, Any] = {"options": {}}
    for key, value in flat.items():
        section, dot, name = key.partition(".")
        if not dot:
            nested[key] = value
        elif isinstance(nested.setdefault(section, {}), dict) and section != "opponents":
            nested[section][name] = value
        else:
            raise InputError(f"{source}: unknown setting {shown(key)}; {section} takes one value")
    return parse(Config, nested, source)


def given_settings(file: FilePath | None, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """What a user's file and flags set. A card file is found from the config's folder, or the current one."""
    from_file = {} if file is None else _with_cards_from(Path(file).parent, flatten(read_toml(file), file))
    return from_file | _with_cards_from(Path(), flatten(overrides or {}))


def load_config(game: str, file: FilePath | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """The full settings for a run. `overrides` go by dotted name, such as `{"ppo.entropy": 0.02}`."""
    name = game_class(game).name
    defaults, given = flatten(read_toml(DEFAULTS / f"{name}.toml")), given_settings(file, overrides)
    if game_class(given.pop("game", game)) is not game_class(game):
        raise InputError(f"{file or 'settings'}: it is for another game, not for {plain_name(game)}")
    if file is not None:
        _checked(defaults | given_settings(file), file)
    config = _checked(defaults | given, "settings")
    # A trial run of under a tenth of the usual length should not spend most of its time on evaluation.
    share = min(1.0, 10 * config.steps / defaults["steps"])
    for key in ("evaluation.games", "evaluation.curve_games"):
        defaults[key] = max(_LEAST_EVALUATION_GAMES, round(share * defaults[key]))
    return _checked(defaults | given, "settings")
