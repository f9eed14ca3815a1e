"""Proximal policy optimisation (Schulman et al., 2017, arXiv 1707.06347), with each seat on its own trajectory.

A test holds its gradients equal to those of sb3-contrib's `MaskablePPO`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from alchemy_agents.core.agent import Decisions
from alchemy_agents.learners.experience import Experience, Minibatch, predict_last_views, predict_next
from alchemy_agents.learners.log_probs import log_prob_and_entropy
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.probabilities import sample_actions
from alchemy_agents.training.learner import Learner
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.errors import shown
from alchemy_env.jit.fields import Array

_MAX_GRADIENT_NORM = 0.5


class PPO(Learner):
    """The default learner. Subclass it and write `extra_loss` to add a term of your own."""

    stage = "ppo"
    trains = ("memory", "critic")
    data_parallel = True

    # Acting.

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        """Actions drawn from the policy, and what the update needs to know about them."""
        inputs = self.encode(decisions)
        prediction = self.predict(decisions, inputs)
        actions = sample_actions(prediction.probabilities, self.rng)
        log_prob = np.log(prediction.probabilities[np.arange(len(actions)), actions])
        extras = {"inputs": inputs, "log_prob": log_prob, "value": prediction.value}
        if prediction.state is not None:
            extras["state"] = prediction.state
        return actions, extras

    # Advantages.

    def estimate_advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        """Steps × games: the advantages, and the targets for the value."""
        values, final_values = self.critic_values(rollout)
        gamma, gae_lambda = self.discounts(rollout)
        return rollout.advantages(values, gamma, gae_lambda, final_values=final_values)

    def critic_values(self, rollout: Rollout) -> tuple[Array, dict[int, Array]]:
        """The values of `rollout.moments`, and those of the last views of truncated games, by step."""
        values = np.vstack([rollout.extras["value"], predict_next(self, rollout).value])
        return values, predict_last_views(self, rollout)

    def discounts(self, rollout: Rollout) -> tuple[float, float]:
        """The discount and GAE's λ, for one turn."""
        settings = self.config.ppo
        turns = rollout.players if settings.by_round else 1
        return settings.gamma ** (1 / turns), settings.gae_lambda ** (1 / turns)

    # The update.

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        """Update the network from one rollout. `progress` is the share of the training that is done."""
        if "log_prob" not in rollout.extras:
            raise InputError("PPO's update needs what its act returns: return (actions, extras), as super().act does")
        advantages, returns = self.estimate_advantages(rollout)
        return self.train_epochs(Experience(self, rollout, advantages, returns), progress)

    def train_epochs(self, experience: Experience, progress: float) -> dict[str, float]:
        """A step of the optimiser for each minibatch, until the policy has moved by `ppo.target_kl`."""
        settings, history = self.config.ppo, defaultdict(list)
        entropy_weight = settings.entropy_at(progress)
        for batch in self.epoch_minibatches(experience):
            terms = self.minibatch_loss(batch, entropy_weight)
            loss = terms.pop("loss")
            for name, term in terms.items():
                history[name].append(term.item())
            if settings.target_kl and self.group.mean(history["approx_kl"][-1]) > settings.target_kl:
                break
            self.descend_gradient(loss)
        means = {name: float(np.mean(values)) for name, values in history.items()}
        return means | {"entropy_weight": entropy_weight, "explained_variance": experience.explained_variance}

    def epoch_minibatches(self, experience: Experience) -> Iterator[Minibatch]:
        """The rollout `ppo.epochs` times over, shuffled anew each time."""
        for _ in range(self.config.ppo.epochs):
            yield from experience.minibatches(self.config.ppo.minibatch)

    def descend_gradient(self, loss: Tensor) -> None:
        """One step of the optimiser, on the clipped mean of all processes' gradients."""
        self.optimizer.zero_grad()
        loss.backward()
        self.group.average_gradients(self.optimizer)
        # The gradients of layers that the optimiser leaves out are never cleared, so they must not count.
        stepped = {each for group in self.optimizer.param_groups for each in group["params"]}
        clip_grad_norm_([each for each in self.network.parameters() if each in stepped], _MAX_GRADIENT_NORM)
        self.optimizer.step()

    # The loss.

    def minibatch_loss(self, batch: Minibatch, entropy_weight: float) -> dict[str, Tensor]:
        """The "loss", and its parts for the metrics."""
        settings, output = self.config.ppo, batch.output_of(self.actor)
        log_prob, entropies = log_prob_and_entropy(output, batch.action_mask, batch.action)
        log_ratio = log_prob - batch.log_prob
        ratio = log_ratio.exp()

        advantage = batch.standardised_advantage
        clipped_ratio = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
        policy_loss = -torch.min(advantage * ratio, advantage * clipped_ratio).mean()
        value_loss = self.value_heads_loss(batch, output)
        entropy = entropies.mean()

        terms = {
            "loss": policy_loss - entropy_weight * entropy + settings.value_weight * value_loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": ((ratio - 1).abs() > settings.clip_range).float().mean(),
        }
        return _with_extra_terms(terms, self.extra_loss(batch, output))

    def value_heads_loss(self, batch: Minibatch, output: Output) -> Tensor:
        """The critic's part of the loss."""
        return self.value_error(output.value, batch.returns)

    def value_error(self, predicted: Tensor, returns: Tensor) -> Tensor:
        """How far one head's values are from their targets."""
        return torch.nn.functional.mse_loss(predicted, returns)

    def extra_loss(self, batch: Minibatch, output: Output) -> Tensor | Mapping[str, Tensor] | None:
        """A number to add to PPO's loss; or several by name, which are all added, and become columns of the metrics."""
        return None

    def export(self, folder: Path) -> None:
        """Write `model.zip`, unless the network has memory, which `MaskablePPO` cannot carry."""
        from alchemy_agents.interop.model_zip import save_model  # only this needs Stable-Baselines3

        if not self.actor.traits.has_memory:
            save_model(self.actor, self.game, self.config.ppo, folder / "model.zip")


def _with_extra_terms(terms: dict[str, Tensor], extra: Tensor | Mapping[str, Tensor] | None) -> dict[str, Tensor]:
    if extra is None:
        return terms
    for name, term in (extra if isinstance(extra, Mapping) else {"extra_loss": extra}).items():
        if not isinstance(term, Tensor | int | float) or torch.as_tensor(term).numel() != 1:
            raise InputError(f"extra_loss must return one number, such as a mean, or a dict of them, not {shown(term)}")
        if name in terms:
            raise InputError(f"extra_loss: PPO has a term called {name} already; give yours another name")
        terms[name] = torch.as_tensor(term, device=terms["loss"].device).reshape(())
        terms["loss"] = terms["loss"] + terms[name]
    return terms
