"""What a learner is: the part of training that owns a loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from alchemy_agents.core.agent import Agent, Decisions
from alchemy_agents.core.user_code import find_class
from alchemy_agents.networks.actor import Actor, Prediction
from alchemy_agents.networks.agent import NetworkAgent, agent_for
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.probabilities import sample_actions
from alchemy_agents.search.puct import RootSelection, SearchResult, search_rows
from alchemy_agents.training.config import Config
from alchemy_agents.training.distributed import Group
from alchemy_agents.training.memory import Memory
from alchemy_agents.training.optimizers import make_optimizer, set_learning_rate
from alchemy_agents.training.rollouts import Rollouts
from alchemy_agents.training.transitions import Rollout
from alchemy_env import Game, InputError
from alchemy_env.errors import shown
from alchemy_env.jit.fields import Array

BUILT_IN_LEARNERS = {
    "ppo": "alchemy_agents.learners.ppo:PPO",
    "value": "alchemy_agents.learners.td:ValueLearner",
    "mmd": "alchemy_agents.learners.mmd:MirrorDescent",
    "alphazero": "alchemy_agents.learners.alphazero:AlphaZero",
}


class Context(NamedTuple):
    """What the loop gives a new learner."""

    config: Config
    game: Game
    actor: Actor
    make_agent: Callable[[str], Agent]  # the run inherits the cost and the track of each, as of a teacher
    lasting_name: Callable[[str], str] = str  # what a name in the config meant when the run started
    group: Group = Group()


class Stage(NamedTuple):
    """Where an update stands in its run. Most runs have one stage, named after the learner."""

    name: str
    progress: float  # the share of this stage that is done
    learning_rate: float


class Learner(ABC):
    """Write `learn`. The loop saves `network` and `optimizer`, and moves the learning rate along its schedule.

    The keywords of `__init__` come from the setting `learner_settings`.
    """

    stage: ClassVar[str] = "learning"  # its name in the metrics
    # The starts of the names of the settings that it reads. A run that changes another learner's setting is refused.
    reads: ClassVar[tuple[str, ...]] = ("ppo.", "shaping.", "reward")
    # Which of a network's "memory", "critic" and own "agent" it trains. A network with any other is refused.
    trains: ClassVar[tuple[str, ...]] = ("agent",)
    assisted: ClassVar[bool] = False  # it holds a planner or scripted play, which puts its runs on the assisted track
    uses_simulator: ClassVar[bool] = False  # it looks at positions that are not played
    full_state: ClassVar[bool] = False  # its rollouts hold the hidden cards too, which the weights then record
    data_parallel: ClassVar[bool] = False  # several processes may each play a share, and step by their mean gradient
    simulated = 0  # how many positions it has looked at since the last update, unplayed. `search` adds its own

    def __init__(self, context: Context) -> None:
        self.config, self.game, self.actor, self.group = context.config, context.game, context.actor, context.group
        self.network, self.device = self.actor.network, self.actor.device
        self.optimizer = make_optimizer(self.config, self.actor, len(self.game.moves))

    def stage_at(self, steps: int, total: int) -> Stage:
        """The stage of the update that starts after `steps` of `total`."""
        return Stage(self.stage, steps / total, self.config.ppo.learning_rate_at(steps / total))

    def begin_rollout(self, rollouts: Rollouts, memory: Memory | None, stage: Stage, rng: np.random.Generator) -> None:
        """The loop hands over the games of the next rollout, and what goes with them."""
        self.rollouts, self.seat_memory, self.current_stage, self.rng = rollouts, memory, stage, rng
        self.simulated = 0
        if not any(isinstance(each, LRScheduler) and each.optimizer is self.optimizer for each in vars(self).values()):
            set_learning_rate(self.optimizer, stage.learning_rate, self.config.ppo.learning_rate)
        if memory is not None:
            memory.begin_rollout()

    def conditioning(self, game_ids: Array, seats: Array) -> Array | None:
        """A further argument for the network's `forward`, with a row for each of these seats; by default none."""
        return None

    def act(self, decisions: Decisions) -> Array | tuple[Array, Mapping[str, Any]]:
        """An action for each game, by default drawn from the logits. Named arrays beside it are `rollout.extras`."""
        return sample_actions(Learner.predict(self, decisions).probabilities, self.rng)  # a subclass may have its own

    @abstractmethod
    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        """Update the network, and return numbers for this update's row of metrics."""

    def encode(self, decisions: Decisions) -> Tensor:
        """The network's inputs for the decisions that `act` is given."""
        return self.actor.encode_rows(decisions.observation, self.rollouts.positions, self.rollouts.games.rows)

    def predict(self, decisions: Decisions, inputs: Tensor | None = None, habits: Array | None = None) -> Prediction:
        """The network's probabilities and values for `act`, as arrays. It moves the memory on: call it once a step."""
        state = self.seat_memory and self.seat_memory.recall(decisions.player, decisions.game)
        inputs = self.encode(decisions) if inputs is None else inputs
        conditioning = self.conditioning(decisions.game, decisions.player) if habits is None else habits
        prediction = self.actor.predict(inputs, decisions.action_mask, conditioning, state)
        if self.seat_memory is not None:
            self.seat_memory.keep(decisions.player, decisions.game, prediction.state)
        return prediction

    def replay(self, rollout: Rollout) -> Output:
        """The network's output with gradients, and through time, for each of `rollout.moments`, step by step."""
        observations, setups = np.concatenate(rollout.moments.observation), rollout.moments.setup.ravel()
        inputs = self.actor.encode_variants(observations, self.rollouts.positions.games, setups).to(self.device)
        if self.seat_memory is None:
            return self.actor.run(inputs)
        return self.seat_memory.unroll(self.actor, inputs, None, rollout.moments, self.rollouts.games.rows)

    def search(self, simulations: int, noise: float = 0.0, select_root: RootSelection | None = None) -> SearchResult:
        """For `act`: tree search in all the rollout's games at once, with the live network. See `run_search`."""
        if self.actor.traits.has_memory:
            raise InputError(f"{self.actor.title} has memory, which search cannot carry")
        player = "learner", self.rollouts.game, 0, self.actor, self.config.shaping.weight
        evaluator = agent_for(*player).evaluator or NetworkAgent(*player).evaluator
        rows = self.rollouts.games.rows
        result = search_rows(self.rollouts.positions, rows, simulations, evaluator, self.rng, noise, select_root)
        self.simulated += simulations * len(rows)
        return result

    def state_dict(self) -> dict[str, Any]:
        """Whatever else a resumed run needs, as tensors and plain data.

        By default, that is the modules, optimisers, schedulers and trainable tensors among the learner's attributes.
        """
        parts = _torch_parts(self)
        return {name: each.detach() if isinstance(each, Tensor) else each.state_dict() for name, each in parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take back what `state_dict` gave."""
        parts = _torch_parts(self)
        for name in parts.keys() & state.keys():
            if isinstance(parts[name], Tensor):
                parts[name].detach().copy_(state[name])
            else:
                parts[name].load_state_dict(state[name])

    def export(self, folder: Path) -> None:  # noqa: B027  (optional)
        """Write further files into the run folder when training ends."""


def _torch_parts(learner: Learner) -> dict[str, Any]:
    """Those that the loop does not save itself."""
    saved = learner.actor, learner.network, learner.optimizer
    return {
        name: each
        for name, each in vars(learner).items()
        if (isinstance(each, nn.Module | Optimizer | LRScheduler) and each not in saved)
        or (isinstance(each, Tensor) and each.is_leaf and each.requires_grad)
    }


def learner_class(name: str) -> type[Learner]:
    return find_class(name, "learner", Learner, BUILT_IN_LEARNERS)  # type: ignore[type-abstract]


def check_fit(kind: type[Learner], title: str, actor: Actor) -> None:
    """Refuse a learner that would leave a part of the network, or of itself, unused."""
    for name in ("reads", "trains", "assisted", "uses_simulator", "full_state", "data_parallel"):
        if not isinstance(value := getattr(kind, name), wanted := type(getattr(Learner, name))):
            raise InputError(f"{title}: {name} must be a {wanted.__name__}, not {shown(value)}")
    has_built_in_update = str(kind.learn.__module__).startswith("alchemy_agents.")
    if hasattr(kind, "extra_loss") and has_built_in_update and not issubclass(kind, learner_class("ppo")):
        raise InputError(f"{title} has extra_loss, which only a subclass of PPO gets to use")
    traits = actor.traits
    parts = {"memory": traits.has_memory, "critic": traits.has_critic, "agent": traits.has_agent}
    for part in (part for part, is_there in parts.items() if is_there and part not in kind.trains):
        advice = "use --preset value" if part == "agent" else f'use PPO, or train it and add "{part}" to `trains`'
        raise InputError(f"{actor.title} has its own {part}, which {title} does not train; {advice}")
