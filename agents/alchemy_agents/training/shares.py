"""When and how a run's games are shared among processes."""

import loky

from alchemy_agents.core.kit import kit_for
from alchemy_agents.training.config import Config
from alchemy_agents.training.learner_games import SELF
from alchemy_env.catalog import game_class

# With less than this, a further process saves less than it costs to start and to keep in step.
_LEAST_STEPS, _LEAST_GAMES_EACH = 1_500_000, 256


def _scripted(config: Config) -> set[str]:
    return {"random", *kit_for(config.game).knowledge.styles}


def can_share(config: Config, count: int) -> bool:
    """Users' code stays in one process, since it may keep anything between calls. So do leagues and teachers."""
    is_ours = game_class(config.game).__module__.startswith("alchemy_env.") and not config.code
    is_simple = config.learner == "ppo" and not config.imitation.share
    is_even = config.ppo.games % count == config.ppo.minibatch % count == 0 and config.ppo.minibatch >= 2 * count
    return is_ours and is_simple and is_even and config.opponents.keys() <= {SELF, *_scripted(config)}


def cores_that_pay(config: Config) -> int:
    most = min(loky.cpu_count(), config.ppo.games // _LEAST_GAMES_EACH) if config.steps >= _LEAST_STEPS else 1
    return next((count for count in range(most, 1, -1) if can_share(config, count)), 1)


def for_helpers(config: Config) -> Config:
    """Without the agents that only the leader needs."""
    rivals = tuple(name for name in config.evaluation.curve_opponents if name in _scripted(config))
    evaluation = config.evaluation.model_copy(update={"curve_opponents": rivals, "opponents": ()})
    return config.model_copy(update={"evaluation": evaluation, "device": "cpu"})


def share_of(config: Config, place: int, count: int) -> Config:
    """What one of `count` processes plays. They deal out the curve's scripted rivals, and the first has the others."""
    rivals = config.evaluation.curve_opponents
    scripted = [name for name in rivals if name in _scripted(config)]
    own = tuple(name for name in rivals if place == (scripted.index(name) % count if name in scripted else 0))
    evaluation = config.evaluation.model_copy(update={"curve_opponents": own})
    ppo = config.ppo.model_copy(update={"games": config.ppo.games // count})
    return config.model_copy(update={"ppo": ppo, "evaluation": evaluation})
