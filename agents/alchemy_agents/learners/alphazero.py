"""AlphaZero with Gumbel root selection: the policy and the value learn from a small search.

Some moves are drawn without replacement, and halved in rounds. The policy's target is its own logits, moved by what
the search found each move to be worth. Unlike visit counts, that improves it with as few as a handful of simulations.
"""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import mse_loss

from alchemy_agents.core.agent import Decisions
from alchemy_agents.search.tree import Tree
from alchemy_agents.training.learner import Context, Learner
from alchemy_agents.training.transitions import Rollout
from alchemy_env.errors import number, whole_number
from alchemy_env.jit.fields import Array


class AlphaZero(Learner):
    stage = "alphazero"
    reads = ("ppo.minibatch", "ppo.epochs", "ppo.gamma", "ppo.gae_lambda", "ppo.value_weight", "reward")
    trains = ()
    uses_simulator = True

    def __init__(self, context: Context, simulations: int = 8, candidates: int = 8, sharpness: float = 8.0) -> None:
        """`candidates` is the most moves tried at the root. `sharpness` is the logit that a unit of value is worth."""
        super().__init__(context)
        self.simulations = whole_number("learner_settings.simulations", simulations, 2, 10_000)
        self.candidates = min(whole_number("learner_settings.candidates", candidates, 2), self.simulations)
        self.sharpness = number("learner_settings.sharpness", sharpness, 0, 1000)

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        inputs = self.encode(decisions)
        prediction, legal = self.predict(decisions, inputs), decisions.action_mask
        logits = np.where(legal, np.log(prediction.probabilities + 1e-12), -np.inf)
        drawn = logits + self.rng.gumbel(size=logits.shape)
        first, alive = 0, np.zeros((0, 0), np.bool_)

        def select_root(tree: Tree, simulation: int) -> Array:
            nonlocal first, alive
            if simulation == 1:  # games come in groups, when their trees are large
                first, alive = first + len(alive), tree.root_legal
            scores = drawn[first : first + len(alive)] + self.sharpness * np.nan_to_num(tree.root_values())
            alive = _best(np.where(alive, scores, -np.inf), self._still_in(simulation))
            return np.asarray(np.where(alive, scores - 1e6 * tree.root_visits(), -np.inf).argmax(axis=1))

        found = self.search(self.simulations, select_root=select_root)
        # An untried move is taken to be worth what the tried ones are, by the policy's own odds.
        odds = np.where(found.visits > 0, prediction.probabilities + 1e-12, 0)
        usual = (odds * np.nan_to_num(found.action_values)).sum(axis=1) / odds.sum(axis=1)
        values = np.where(found.visits > 0, found.action_values, usual[:, None])
        target = torch.from_numpy(logits + self.sharpness * values).softmax(dim=1).float().numpy()
        actions = np.where(found.visits > 0, drawn + self.sharpness * values, -np.inf).argmax(axis=1)
        return actions, {"inputs": inputs, "target": target, "value": (target * values).sum(axis=1)}

    def _still_in(self, simulation: int) -> int:
        """How many candidates this simulation may choose among. Each round takes an equal share, and one visit each."""
        count, rounds = self.candidates, (self.candidates - 1).bit_length()
        while count > 2 and simulation > (length := count * max(1, self.simulations // (rounds * count))):
            simulation, count = simulation - length, max(2, count // 2)
        return count

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        settings, extras, moments = self.config.ppo, rollout.extras, rollout.moments
        last = self.actor.encode_variants(moments.observation[-1], self.rollouts.positions.games, moments.setup[-1])
        after = self.actor.predict(last, moments.action_mask[-1]).value
        _, returns = rollout.advantages(np.vstack([extras["value"], after]), settings.gamma, settings.gae_lambda)
        grids = extras["inputs"], moments.action_mask[:-1], extras["target"], returns
        data, losses = [torch.from_numpy(grid).flatten(0, 1).to(self.device) for grid in grids], []
        for _ in range(settings.epochs):
            for rows in torch.randperm(returns.size).split(settings.minibatch):
                inputs, mask, target, value = (each[rows] for each in data)
                output = self.actor.run(inputs)
                policy_loss = -(target * output.log_probs(mask)).sum(dim=1).mean()
                estimates = [each for each in (output.value, output.outlook) if each is not None]
                value_loss = torch.stack([mse_loss(each, value) for each in estimates]).mean()
                self.optimizer.zero_grad()
                (policy_loss + settings.value_weight * value_loss).backward()
                self.optimizer.step()
                losses.append((policy_loss.item(), value_loss.item()))
        return dict(zip(("policy_loss", "value_loss"), np.mean(losses, axis=0), strict=True))


def _best(scores: Array, count: int) -> Array:
    """Marks the `count` highest finite scores of each row."""
    least = np.sort(scores, axis=1)[:, -min(count, scores.shape[1]), None]
    return np.asarray((scores >= least) & np.isfinite(scores))
