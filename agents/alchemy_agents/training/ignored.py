"""Settings that a run's learner or network would not read."""

from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import Config, flatten
from alchemy_agents.training.learner import Learner
from alchemy_agents.training.presets import general_settings, preset_settings
from alchemy_agents.training.settings import as_config
from alchemy_env import InputError

# The loop reads all others itself.
_OF_LEARNERS = (
    *("ppo.minibatch", "ppo.epochs", "ppo.gamma", "ppo.gae_lambda", "ppo.by_round", "ppo.step_cost", "ppo.clip_range"),
    *("ppo.entropy", "ppo.value_weight", "ppo.outlook_weight", "imitation.", "shaping.", "exploration.", "reward"),
)


def _ignorer(key: str, config: Config, learner: type[Learner], actor: Actor) -> str | None:
    if key.startswith(_OF_LEARNERS) and not key.startswith(learner.reads):
        return f"the learner {config.learner}"
    if key == "imitation.teacher" and not config.imitation.share:
        return "a run whose imitation.share is 0"
    if key == "ppo.action_bias" and config.start_from:
        return "a run with start_from"
    if key in ("ppo.hidden", "ppo.slot_width"):
        name = key.removeprefix("ppo.")
        is_read = ":" not in config.network and name in actor.blueprint.settings.keys() - config.network_settings.keys()
        return None if is_read else actor.title
    if key.startswith("exploration.") and not hasattr(actor.network, "habits"):
        return f"{actor.title}, which has no habits,"
    if key == "ppo.outlook_weight" and not actor.traits.has_outlook:
        return f"{actor.title}, which has no outlook,"
    return None


def without_ignored(config: Config, learner: type[Learner], actor: Actor, is_new: bool) -> Config:
    """The settings that take effect. In a new run, it is an error to have changed one of the others."""
    settings = flatten(config.model_dump(mode="json"))
    general, preset = general_settings(), preset_settings(config.game, settings)
    for key in sorted(general.keys() & settings.keys()):
        if (ignorer := _ignorer(key, config, learner, actor)) is not None:
            if is_new and settings[key] not in (general[key], preset[key]):
                raise InputError(f"{key} would have no effect, since {ignorer} does not read it; leave it out")
            settings[key] = general[key]
    return as_config(settings, "settings")
