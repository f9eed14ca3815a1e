"""The shape of the training settings. `defaults.toml` explains each."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field, JsonValue, StrictBool, StrictInt, StrictStr

from alchemy_agents.evaluation.matches import MAX_GAMES
from alchemy_agents.training.learner_games import SELF
from alchemy_env import InputError
from alchemy_env.formats.files import Table, format_version, known_name, plain_keys

CONFIG_FORMAT = 3
LEAGUE = "league"
PRECISIONS = "auto", "float32", "bfloat16"

Count: TypeAlias = Annotated[StrictInt, Field(ge=1)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1, strict=True)]
Amount: TypeAlias = Annotated[float, Field(ge=0, strict=True)]


def _as_opponent(name: object) -> object:
    # Other names may be paths, whose case matters.
    return word if (word := str(name).strip().lower()) in (SELF, LEAGUE) else name


def _as_mix(opponents: object) -> object:
    mix = {opponents: 1.0} if isinstance(opponents, str) else opponents
    return {_as_opponent(name): mix[name] for name in mix} if isinstance(mix, dict) else mix


def as_choice(name: object) -> object:
    """A built-in name matches in any case; "module:Class" does not."""
    return name if not isinstance(name, str) else name.strip() if ":" in name else name.strip().lower()


Choice: TypeAlias = Annotated[StrictStr, BeforeValidator(as_choice)]


class Section(Table):
    key_noun = "setting"


class Ppo(Section):
    games: Annotated[Count, Field(le=65_536)]
    rollout_steps: Annotated[StrictInt, Field(ge=2, le=65_536)]
    skip_forced: StrictBool
    minibatch: Annotated[StrictInt, Field(ge=2)]
    epochs: Count
    learning_rate: Amount
    final_learning_rate: Amount
    gamma: Share
    gae_lambda: Share
    by_round: StrictBool
    step_cost: Amount
    clip_range: Share
    entropy: Amount
    value_weight: Amount
    outlook_weight: Amount
    hidden: Annotated[tuple[Annotated[Count, Field(le=16_384)], ...], Field(min_length=1, max_length=64)]
    action_bias: Annotated[dict[str, float], BeforeValidator(plain_keys)]
    slot_width: Annotated[StrictInt, Field(ge=0, le=16_384)]


class Imitation(Section):
    share: Share
    teacher: str
    keep_against: tuple[Annotated[str, BeforeValidator(_as_opponent)], ...]
    temperature: Annotated[float, Field(ge=0, le=100, strict=True)]
    sharpness: Annotated[float, Field(ge=1, le=100, strict=True)]
    learning_rate: Amount
    minibatch: Count


class Shaping(Section):
    weight: Amount
    progress: Amount


class Exploration(Section):
    noise: Amount
    rate: Amount


class Curriculum(Section):
    share: Share


class LeagueSettings(Section):
    size: Count
    every: Count


class Evaluation(Section):
    opponents: tuple[str, ...]
    games: Annotated[Count, Field(le=MAX_GAMES)]
    curve_opponents: tuple[str, ...]
    curve_games: Annotated[Count, Field(le=MAX_GAMES)]
    curve_points: Annotated[StrictInt, Field(ge=0)]


class Config(Section):
    format: Annotated[StrictInt, format_version(CONFIG_FORMAT)]
    game: str
    preset: Choice
    seed: Annotated[StrictInt, Field(ge=0, lt=2**32)]
    steps: Count
    network: Choice
    learner: Choice
    optimizer: Annotated[str, BeforeValidator(partial(known_name, "optimizer", choices=("adam", "muon")))]
    opponents: Annotated[dict[str, Amount], BeforeValidator(_as_mix)]
    tables: Annotated[tuple[Annotated[dict[str, Any], BeforeValidator(plain_keys)], ...], Field(max_length=64)]
    starts: Choice
    reward: Choice
    start_from: str
    keep_every: Annotated[StrictInt, Field(ge=0)]
    threads: Annotated[Count, Field(le=256)]
    device: str
    precision: Annotated[str, BeforeValidator(partial(known_name, "precision", choices=PRECISIONS))]
    checkpoint_seconds: Amount
    options: dict[str, Any]
    network_settings: dict[str, JsonValue]
    learner_settings: dict[str, JsonValue]
    ppo: Ppo
    imitation: Imitation
    shaping: Shaping
    exploration: Exploration
    curriculum: Curriculum
    league: LeagueSettings
    evaluation: Evaluation

    @property
    def card_files(self) -> list[str]:
        cards = self.options.get("cards", [])
        return cards if isinstance(cards, list) else [cards]

    @property
    def code(self) -> list[str]:
        """The names of the user's own classes and functions."""
        return [name for name in (self.network, self.learner, self.starts, self.reward) if ":" in name]

    @property
    def agent_names(self) -> list[str]:
        """Every agent that the run may meet or copy."""
        evaluation, imitation = self.evaluation, self.imitation
        names = {*self.opponents, *evaluation.opponents, *evaluation.curve_opponents, self.start_from}
        return sorted((names | {imitation.teacher, *imitation.keep_against}) - {SELF, LEAGUE, ""})


def flatten(settings: Mapping[str, Any], source: object = "settings") -> dict[str, Any]:
    """Settings by dotted name. `opponents` stays whole: a new mix replaces the old, and its keys may be paths."""
    flat: dict[str, Any] = {}
    try:
        for key, value in plain_keys(dict(settings), "setting").items():
            if isinstance(value, dict) and key != "opponents" and "." not in key:
                entries = value if key.endswith("_settings") else plain_keys(value, "setting")
                flat |= {f"{key}.{name}": entry for name, entry in entries.items()}
            else:
                flat[key] = value
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    return flat
