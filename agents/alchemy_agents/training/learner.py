"""What a learner is: the part of training that owns a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from alchemy_agents.core.agent import Agent, Decisions
from alchemy_agents.core.classes import find_class
from alchemy_agents.networks.actor import Actor, sample_actions
from alchemy_agents.training.config import Config
from alchemy_agents.training.optimizers import make_optimizer
from alchemy_agents.training.rollouts import Rollouts
from alchemy_agents.training.transitions import Rollout
from alchemy_env import Game
from alchemy_env.jit.fields import Array

BUILT_IN_LEARNERS = {
    "ppo": "alchemy_agents.ppo.learner:PpoLearner",
    "value": "alchemy_agents.value.learner:ValueLearner",
}


class Context(NamedTuple):
    """What the loop gives a new learner."""

    config: Config
    game: Game
    actor: Actor
    make_agent: Callable[[str], Agent]


class Learner(ABC):
    """Write `learn`. The loop saves `network` and `optimizer`, and moves the learning rate along its schedule.

    The keywords of `__init__` come from the setting `learner_settings`.
    """

    stage: ClassVar[str] = "learning"  # its name in the metrics
    can_imitate: ClassVar[bool] = False

    # Set by the loop before each rollout.
    rollouts: Rollouts
    rng: np.random.Generator
    imitating: bool
    progress: float  # the share of the present stage that is done

    def __init__(self, context: Context) -> None:
        self.config, self.game, self.actor = context.config, context.game, context.actor
        self.network = self.actor.network
        self.optimizer = make_optimizer(
            self.config.optimizer, self.network, len(self.game.moves), self.config.ppo.learning_rate
        )

    def encode(self, decisions: Decisions) -> Tensor:
        """The network's inputs for the decisions that `act` is given."""
        return self.actor.encode_rows(decisions.observation, self.rollouts.positions, self.rollouts.games.rows)

    def act(self, decisions: Decisions) -> Array:
        """An action for each game; by default, drawn from the network's logits."""
        return sample_actions(self.actor.predict(self.encode(decisions), decisions.action_mask)[0], self.rng)

    @abstractmethod
    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        """Update the network, and return numbers for this update's row of metrics."""

    def state_dict(self) -> dict[str, Any]:
        """Whatever else a resumed run needs, as tensors and plain data."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027  (optional)
        """Take back what `state_dict` gave."""

    def export(self, folder: Path) -> None:  # noqa: B027  (optional)
        """Write further files into the run folder when training ends."""


def learner_class(name: str) -> type[Learner]:
    return find_class(name, "learner", Learner, BUILT_IN_LEARNERS)  # type: ignore[type-abstract]
