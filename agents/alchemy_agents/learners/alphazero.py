"""Gumbel AlphaZero (Danihelka et al., 2022): the policy and the value learn from a small search.

The root's candidates are drawn without replacement, and narrowed by sequential halving. The policy's target is its own
logits plus the completed action values. Unlike visit counts, that improves it with only a handful of simulations.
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
        candidates = whole_number("learner_settings.candidates", candidates, 2)
        self.candidates = min(candidates, self.simulations, len(self.game.moves))
        self.sharpness = number("learner_settings.sharpness", sharpness, 0, 1000)
        self._survivors = np.array([sequential_halving(n, self.simulations) for n in range(self.candidates + 1)])

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        inputs = self.encode(decisions)
        prediction, legal = self.predict(decisions, inputs), decisions.action_mask
        logits = np.where(legal, np.log(prediction.probabilities + 1e-12), -np.inf)
        drawn = logits + self.rng.gumbel(size=logits.shape)
        survivors = self._survivors[legal.sum(axis=1).clip(max=self.candidates)]  # games × simulations
        first, alive = 0, np.zeros((0, 0), np.bool_)

        def select_root(tree: Tree, simulation: int) -> Array:
            nonlocal first, alive
            if simulation == 1:  # games come in groups, when their trees are large
                first, alive = first + len(alive), tree.root_legal
            group = slice(first, first + len(alive))
            scores = drawn[group] + self.sharpness * np.nan_to_num(tree.root_values())
            alive = _best(np.where(alive, scores, -np.inf), survivors[group, simulation - 1])
            return np.asarray(np.where(alive, scores - 1e6 * tree.root_visits(), -np.inf).argmax(axis=1))

        found = self.search(self.simulations, select_root=select_root)
        # An untried move is taken to be worth the mean of the tried ones, weighted by the policy.
        weights = np.where(found.visits > 0, prediction.probabilities + 1e-12, 0)
        mean = (weights * np.nan_to_num(found.action_values)).sum(axis=1) / weights.sum(axis=1)
        values = np.where(found.visits > 0, found.action_values, mean[:, None])
        target = torch.from_numpy(logits + self.sharpness * values).softmax(dim=1).float().numpy()
        most_visited = found.visits == found.visits.max(axis=1, keepdims=True)
        actions = np.where(most_visited, drawn + self.sharpness * values, -np.inf).argmax(axis=1)
        return actions, {"inputs": inputs, "target": target, "value": (target * values).sum(axis=1)}

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        settings, extras, moments = self.config.ppo, rollout.extras, rollout.moments
        last = self.actor.encode_variants(moments.observation[-1], self.rollouts.positions.games, moments.setup[-1])
        after = self.actor.predict(last, moments.action_mask[-1]).value
        _, returns = rollout.advantages(np.vstack([extras["value"], after]), settings.gamma, settings.gae_lambda)
        grids = extras["inputs"], moments.action_mask[:-1], extras["target"], returns
        data, losses = [torch.from_numpy(grid).flatten(0, 1).to(self.device) for grid in grids], []
        minibatches = -(-returns.size // settings.minibatch)  # of even sizes, since batch norm refuses a single row
        for _ in range(settings.epochs):
            for rows in torch.from_numpy(self.rng.permutation(returns.size)).tensor_split(minibatches):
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


def sequential_halving(candidates: int, simulations: int) -> list[int]:
    """How many candidates each simulation chooses among. Each round has an equal share, and at least one visit each."""
    count, schedule = max(2, candidates), list[int]()
    rounds = (count - 1).bit_length()
    while len(schedule) < simulations:
        schedule += [count] * (count * max(1, simulations // (rounds * count)))
        count = max(2, count // 2)
    return schedule[:simulations]


def _best(scores: Array, counts: Array) -> Array:
    """Marks the highest finite scores of each row, as many as its count."""
    least = np.sort(scores, axis=1)[np.arange(len(scores)), -counts, None]
    return np.asarray((scores >= least) & np.isfinite(scores))
