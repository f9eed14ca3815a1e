"""TD(λ) for a network that judges positions. It plays the move with the best resulting position, plus noise."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from alchemy_agents.core.agent import Decisions
from alchemy_agents.search.insight import inputs_of, move_scores
from alchemy_agents.search.sparse import Layers
from alchemy_agents.training.learner import Context, Learner
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.errors import shown
from alchemy_env.jit.fields import Array


def value_targets(rollout: Rollout, best: Array, played: Array, trace: float) -> Array:
    """Steps × games: the λ-return of each decision, had its mover played the best move.

    `best` and `played` are the mover's values after those two moves. Only the surprise that follows the played move is
    passed back, so exploring costs a target nothing. A rollout's end and a time limit bring no surprise.
    """
    seats, targets = rollout.moments.player, best.copy()
    for step in reversed(range(len(best))):
        last = step == len(best) - 1
        then = played[step].copy() if last else np.where(seats[step + 1] == seats[step], 1, -1) * targets[step + 1]
        if (ended := rollout.endings.get(step)) is not None:
            returns = ended.returns[np.arange(len(ended.rows)), seats[step, ended.rows]]
            then[ended.rows] = np.where(ended.truncated, played[step, ended.rows], returns)
        targets[step] += trace * (then - played[step])
    return targets.clip(-1, 1)


class ValueLearner(Learner):
    stage = "value"

    def __init__(self, context: Context, trace: float = 0.8, noise: float = 0.02) -> None:
        super().__init__(context)
        if not hasattr(self.network, "insight"):
            raise InputError('the value learner trains the network "value", which only Duel has')
        for name, value in (("trace", trace), ("noise", noise)):
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
                raise InputError(f"learner_settings.{name} must be from 0 to 1, not {shown(value)}")
        if isinstance(cards := self.config.options.get("cards"), list) and len(cards) > 1:
            raise InputError("the value learner knows cards by name, so it learns one card set at a time")
        self.trace, self.noise = trace, noise
        self.judge: Any = self.network
        self._layers: Layers | None = None
        self._seen: list[tuple[Array, Array, Array]] = []

    def act(self, decisions: Decisions) -> Array:
        insight, positions, rows = self.judge.insight, self.rollouts.positions, self.rollouts.games.rows
        self._layers = self._layers or self.judge.compiled()
        values = np.where(decisions.action_mask, np.tanh(move_scores(insight, self._layers, positions, rows)), -np.inf)
        gumbel = -np.log(self.rng.standard_exponential(values.shape, np.float32) + 1e-30)
        actions: Array = (values + self.noise * gumbel).argmax(axis=1)
        self._seen.append((inputs_of(insight, positions, rows), values.max(axis=1), values[rows, actions]))
        return actions

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        inputs, best, played = map(np.stack, zip(*self._seen, strict=True))
        self._seen, self._layers = [], None
        targets = value_targets(rollout, best, played, self.trace).ravel()
        inputs = inputs.reshape(len(targets), -1)
        described, losses, settings = np.flatnonzero(inputs.any(axis=1)), [], self.config.ppo
        for _ in range(settings.epochs):
            for rows in np.array_split(self.rng.permutation(described), -(-len(described) // settings.minibatch)):
                batch, wanted = (torch.from_numpy(each[rows]).to(self.actor.device) for each in (inputs, targets))
                # tanh(score) is the value, so twice the score is the logit of the winning chance.
                loss = binary_cross_entropy_with_logits(2 * self.judge.score(batch.float()), (1 + wanted) / 2)
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                losses.append(loss.item())
        return {
            "value_loss": float(np.mean(losses)),
            "td_error": float(np.abs(targets - best.ravel()).mean()),
            "exploration_cost": float((best - played).mean()),
        }
