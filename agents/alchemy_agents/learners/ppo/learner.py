"""PPO, seat by seat: act, work out the advantages, and step down the loss."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.core.agent import Decisions
from alchemy_agents.learners.ppo.experience import Experience
from alchemy_agents.learners.ppo.habits import Habits
from alchemy_agents.learners.ppo.imitation import Teacher
from alchemy_agents.learners.ppo.loss import Minibatch, ppo_loss, value_loss
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.odds import sample_actions
from alchemy_agents.training.learner import Context, Learner
from alchemy_agents.training.rollouts import Rollouts
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.errors import shown
from alchemy_env.jit.fields import NOBODY, Array

_MAX_GRADIENT_NORM = 0.5


class PPO(Learner):
    """The default learner. Subclass it and write `extra_loss` to add a term of your own."""

    stage = "ppo"
    reads = (*Learner.reads, "imitation.", "exploration.")
    trains = ("memory", "critic")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._teacher = Teacher(self.config.imitation, context.make_agent) if self.config.imitation.share else None
        self._habits: dict[Rollouts, Habits] = {}

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        """Actions drawn from the policy, and what the update needs to know about them."""
        inputs, habits = self.encode(decisions), self._habits_here()
        copies = None if habits is None else habits.of(decisions.player, decisions.game, self.rng)
        prediction = self.predict(decisions, inputs, copies)
        actions = sample_actions(prediction.probabilities, self.rng)
        extras = {"inputs": inputs, "habits": copies, "value": prediction.value, "outlook": prediction.outlook}
        extras |= {
            "state": prediction.state,
            "log_prob": np.log(prediction.probabilities[np.arange(len(actions)), actions]),
        }
        if self._teacher is not None:
            # The learner takes over as it improves, so the teacher also corrects the states that it drifts into.
            obedience = 1 - self.progress if self.imitating else None
            advice, looked_at = self._teacher.advise(self.rollouts.games, actions, obedience, self.rng)
            extras, self.simulated = extras | advice, self.simulated + looked_at
        return actions, {name: each for name, each in extras.items() if each is not None}

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        """`ppo.epochs` passes over the rollout, and one over a teacher's advice."""
        settings, experience = self.config.ppo, Experience(self, rollout, self._habits_here())
        if (habits := self._habits_here()) is not None:
            habits.move(self.crew.gather(habits.pull(rollout)), 1 - progress)
        metrics = {}
        if not self.imitating:
            size = settings.minibatch // self.crew.size
            batches = (batch for _ in range(settings.epochs) for batch in experience.minibatches(size))
            metrics = self._descend(map(self._loss, batches)) | {"explained_variance": experience.explained_variance}
        if self._teacher is not None:
            advised = experience.minibatches(self.config.imitation.minibatch, rollout.extras["advice"] != NOBODY)
            metrics = self._descend(map(self._imitation_loss, advised)) | metrics
        return metrics

    def extra_loss(self, batch: Minibatch, output: Output) -> Tensor | Mapping[str, Tensor] | None:
        """A number to add to PPO's loss; or several by name, which are all added, and become columns of the metrics."""
        return None

    def _loss(self, batch: Minibatch) -> dict[str, Tensor]:
        pooled, output = self.crew.pooled(batch.advantage), batch.output_of(self.actor)
        terms = ppo_loss(batch, output, self.config.ppo, pooled, self._central(batch))
        extra = self.extra_loss(batch, output)
        named = extra if isinstance(extra, Mapping) else {} if extra is None else {"extra_loss": extra}
        for name, term in named.items():
            if not isinstance(term, Tensor | int | float) or torch.as_tensor(term).numel() != 1:
                raise InputError(
                    f"extra_loss must return one number, such as a mean, or a dict of them, not {shown(term)}"
                )
            if name in terms:
                raise InputError(f"extra_loss: PPO has a term called {name} already; give yours another name")
            terms[name] = torch.as_tensor(term, device=self.device).reshape(())
            terms["loss"] = terms["loss"] + terms[name]
        return terms

    def _imitation_loss(self, batch: Minibatch) -> dict[str, Tensor]:
        output, advice = batch.output_of(self.actor), batch.extras["advice"]
        if self.config.imitation.temperature:
            advice = batch.extras["advised_odds"]
        # A softened policy is fitted, so the one that plays makes fewer of the slips that a long game punishes.
        softened = output.log_probs(batch.action_mask) / self.config.imitation.sharpness
        copying = torch.nn.functional.cross_entropy(softened, advice, ignore_index=NOBODY)
        # At first the critic learns too, so that PPO starts with one.
        fit, weight = value_loss(batch, output, self._central(batch)), self.config.ppo.value_weight * self.imitating
        return {"loss": copying + weight * fit, "imitation_loss": copying, "value_loss": fit}

    def _central(self, batch: Minibatch) -> Tensor | None:
        return self.actor.critic(batch.inputs, batch.full_state) if self.actor.traits.has_critic else None

    def _descend(self, losses: Iterable[dict[str, Tensor]]) -> dict[str, float]:
        """A step of the optimiser for each "loss". Returns the mean of every other term."""
        seen = defaultdict(list)
        for terms in losses:
            self.optimizer.zero_grad()
            terms.pop("loss").backward()
            self.crew.step(self.network, self._optimise)
            for name, term in terms.items():
                seen[name].append(term.item())
        return {name: float(np.mean(values)) for name, values in seen.items()}

    def _optimise(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        self.optimizer.step()

    def _habits_here(self) -> Habits | None:
        if self.config.exploration.noise and self.rollouts not in self._habits:
            shape = len(self.rollouts.positions), self.rollouts.game.num_players
            self._habits[self.rollouts] = Habits(self.network.get_buffer("habits"), self.config.exploration, *shape)
        return self._habits.get(self.rollouts)

    def export(self, folder: Path) -> None:
        """Write `model.zip`, unless the network has memory, which `MaskablePPO` cannot carry."""
        from alchemy_agents.interop.model_zip import save_model  # only this needs Stable-Baselines3

        if not self.actor.traits.has_memory:
            save_model(self.actor, self.game, self.config.ppo, folder / "model.zip")
