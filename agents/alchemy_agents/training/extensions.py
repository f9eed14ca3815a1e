"""Fitting a learner to a run: the extensions that it gets, and the settings that then take effect."""

from typing import ClassVar

from alchemy_agents.core.user_code import find_class
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import Config, flatten
from alchemy_agents.training.learner import Learner, learner_class
from alchemy_agents.training.presets import general_settings, preset_settings
from alchemy_agents.training.settings import as_config
from alchemy_env import InputError

# The subclasses of PPO that a run may call for. Each wraps those after it.
EXTENSIONS = (
    "alchemy_agents.learners.extensions.imitation:Imitation",
    "alchemy_agents.learners.extensions.parameter_noise:ParameterNoise",
    "alchemy_agents.learners.extensions.withholding:Withholding",
    "alchemy_agents.learners.extensions.training_mode:ConsistentRatios",
    "alchemy_agents.games.opus.policy.log_value:RelativeValues",
    "alchemy_agents.learners.extensions.critics:OutcomeHead",
    "alchemy_agents.learners.extensions.step_cost:StepCost",
    "alchemy_agents.learners.extensions.critics:CentralCritic",
)
# The settings that the loop reads itself, whatever the learner.
_OF_THE_LOOP = (
    *("ppo.games", "ppo.rollout_steps", "ppo.skip_forced", "ppo.hidden", "ppo.slot_width", "ppo.action_bias"),
    *("ppo.learning_rate", "ppo.final_learning_rate", "ppo.hold_learning_rate", "ppo.weight_decay"),
)
_OF_LEARNERS = ("ppo.", "imitation.", "shaping.", "exploration.", "withholding.", "reward")


class Extension(Learner):
    """An optional part of PPO. It is mixed into whichever subclass of PPO a run names, so users' own get it too."""

    own_settings: ClassVar[tuple[str, ...]] = ()  # the starts of the names of those that have no effect without it

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        """None if this run calls for it. Otherwise who would not read its settings, in words."""
        raise NotImplementedError


def _extensions_of(kind: type[Learner]) -> list[type[Extension]]:
    if not issubclass(kind, learner_class("ppo")):
        return []
    return [find_class(name, "extension", Extension, {}) for name in EXTENSIONS]  # type: ignore[type-abstract]


def extended(kind: type[Learner], config: Config, actor: Actor) -> type[Learner]:
    """`kind`, with the extensions that this run calls for between it and PPO."""
    wanted = [each for each in _extensions_of(kind) if each.why_unused(config, actor) is None]
    added = [each for each in wanted if not issubclass(kind, each)]
    if not added:
        return kind
    bases = added if kind is learner_class("ppo") else [kind, *added]
    return type(kind.__name__, tuple(bases), {"assisted": any(each.assisted for each in bases)})


def _ignorer(key: str, config: Config, kind: type[Learner], actor: Actor) -> str | None:
    """Who would not read this setting, in words; None if it takes effect."""
    extensions = _extensions_of(kind)
    for extension in extensions:
        if key.startswith(extension.own_settings):
            return extension.why_unused(config, actor)
    is_read = key in _OF_THE_LOOP or key.startswith(kind.reads) or (extensions and key.startswith("imitation."))
    if key.startswith(_OF_LEARNERS) and not is_read:
        return f"the learner {config.learner}"
    if key == "ppo.action_bias" and config.start_from:
        return "a run with start_from"
    if key in ("ppo.hidden", "ppo.slot_width"):
        name = key.removeprefix("ppo.")
        is_read = ":" not in config.network and name in actor.blueprint.settings.keys() - config.network_settings.keys()
        return None if is_read else actor.title
    return None


def without_ignored(config: Config, kind: type[Learner], actor: Actor, is_new: bool) -> Config:
    """The settings that take effect. In a new run, it is an error to have changed one of the others."""
    settings = flatten(config.model_dump(mode="json"))
    general, preset = general_settings(), preset_settings(config.game, settings)
    general["ppo.final_entropy"] = general["ppo.entropy"]  # what "same" comes to
    for key in sorted(general.keys() & settings.keys()):
        if (ignorer := _ignorer(key, config, kind, actor)) is not None:
            follows_entropy = key == "ppo.final_entropy" and settings[key] == config.ppo.entropy
            if is_new and settings[key] not in (general[key], preset[key]) and not follows_entropy:
                raise InputError(f"{key} would have no effect, since {ignorer} does not read it; leave it out")
            settings[key] = general[key]
    return as_config(settings, "settings")
