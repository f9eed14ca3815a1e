"""The shape of the training settings. `defaults.toml` explains each."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    JsonValue,
    StrictBool,
    StrictInt,
    StrictStr,
    Tag,
)

from alchemy_agents.evaluation.matches import MAX_GAMES
from alchemy_agents.formats.configs import CONFIG_FORMAT
from alchemy_env import InputError
from alchemy_env.formats.files import Table, format_version, known_name, parse, plain_keys

SELF, LEAGUE = "self", "league"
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
Mix: TypeAlias = Annotated[dict[str, Amount], BeforeValidator(_as_mix)]
# One mix for all the other seats, or a list with one for each.
Opponents: TypeAlias = Annotated[
    Annotated[Mix, Tag("mix")] | Annotated[tuple[Mix, ...], Tag("seat")],
    Discriminator(lambda given: "seat" if isinstance(given, list | tuple) else "mix"),
]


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
    hold_learning_rate: Annotated[Share, Field(lt=1)]
    weight_decay: Share
    gamma: Share
    gae_lambda: Share
    policy_lambda: Share
    opponent_weight: Amount
    by_round: StrictBool
    step_cost: Amount
    clip_range: Share
    target_kl: Amount
    entropy: Amount
    final_entropy: Amount
    value_weight: Amount
    outlook_weight: Amount
    hidden: Annotated[tuple[Annotated[Count, Field(le=16_384)], ...], Field(min_length=1, max_length=64)]
    action_bias: Annotated[dict[str, float], BeforeValidator(plain_keys)]
    slot_width: Annotated[StrictInt, Field(ge=0, le=16_384)]

    def learning_rate_at(self, progress: float) -> float:
        fallen = max(0.0, (progress - self.hold_learning_rate) / (1 - self.hold_learning_rate))
        return self.learning_rate + fallen * (self.final_learning_rate - self.learning_rate)

    def entropy_at(self, progress: float) -> float:
        return self.entropy + progress * (self.final_entropy - self.entropy)


class TableSettings(Section):
    """One entry of `tables`."""

    options: dict[str, Any]  # its changes to the game's
    opponents: Opponents
    weight: Annotated[Count, Field(le=1000)] = 1
    after: Share = 0.0
    until: Share = 1.0

    @property
    def opponent_names(self) -> list[str]:
        mixes = [self.opponents] if isinstance(self.opponents, dict) else self.opponents
        return [name for mix in mixes for name in mix]

    def is_due(self, progress: float) -> bool:
        return self.after <= progress and (progress < self.until or self.until == 1)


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


class Withholding(Section):
    share: Share
    after: Share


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
    opponents: Opponents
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
    withholding: Withholding
    curriculum: Curriculum
    league: LeagueSettings
    evaluation: Evaluation

    def changed(self, section: str, **changes: Any) -> Self:
        return self.model_copy(update={section: getattr(self, section).model_copy(update=changes)})

    @property
    def table_settings(self) -> list[TableSettings]:
        found = []
        for table in self.tables or [{}]:
            own = {key: value for key, value in table.items() if key in TableSettings.model_fields.keys() - {"options"}}
            options = {key: value for key, value in table.items() if key not in own}
            found.append(parse(TableSettings, {"options": options, "opponents": self.opponents} | own, "tables"))
        return found

    @property
    def opponent_names(self) -> list[str]:
        """Of all seats at all tables, with SELF and LEAGUE."""
        return list(dict.fromkeys(name for table in self.table_settings for name in table.opponent_names))

    @property
    def card_files(self) -> list[str]:
        cards = self.options.get("cards", [])
        return cards if isinstance(cards, list) else [cards]

    @property
    def has_extra_reward(self) -> bool:
        return any((self.reward, self.shaping.weight, self.shaping.progress, self.ppo.step_cost))

    @property
    def code(self) -> list[str]:
        """The names of the user's own classes and functions."""
        return [name for name in (self.network, self.learner, self.starts, self.reward) if ":" in name]

    @property
    def agent_names(self) -> list[str]:
        """Every agent that the run may meet or copy."""
        evaluation, imitation = self.evaluation, self.imitation
        names = {*self.opponent_names, *evaluation.opponents, *evaluation.curve_opponents, self.start_from}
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
