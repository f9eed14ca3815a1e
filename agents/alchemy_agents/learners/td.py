"""TD(λ) (Sutton, 1988) for a network that scores positions, and plays the move with the best resulting one.

The learner `value` is two algorithms that share this update. Duel's, in `games/duel/treestrap.py`, learns from
self-play and search. Opus's, in `games/opus/engine/learning.py`, learns afterstate values from a reverse curriculum.
"""

import inspect
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from alchemy_agents.core.agent import Decisions
from alchemy_agents.learners.halving import WithholdingSearch
from alchemy_agents.learners.trajectories import Played, ValueAlgorithm
from alchemy_agents.networks.nnue import ValueNetwork
from alchemy_agents.training.learner import Context, Learner
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.errors import number, unknown
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import SEED_BITS


class ValueLearner(Learner):
    """`trace` is TD's λ. Further keywords go to the algorithm of the game's value network."""

    stage = "value"
    reads = ("ppo.minibatch", "ppo.epochs", "withholding.")
    uses_simulator = True

    def __init__(self, context: Context, trace: float = 0.8, **settings: Any) -> None:
        super().__init__(context)
        if not isinstance(self.network, ValueNetwork):
            raise InputError('the value learner trains the network "value", which only Duel and Opus have')
        if isinstance(cards := self.config.options.get("cards"), list) and len(cards) > 1:
            raise InputError("the value learner knows cards by name, so it learns one card set at a time")
        if self.config.curriculum.share or any({"cards", "goal"} & table.keys() for table in self.config.tables):
            raise InputError("the value learner knows one goal and card set; no curriculum or table may change them")
        self.nnue, self.td_lambda = self.network, number("learner_settings.trace", trace, 0, 1)
        _network, _game, *known = inspect.signature(type(self.nnue).algorithm).parameters
        for name in settings.keys() - known:
            raise InputError(unknown("setting in learner_settings:", name, ["trace", *known]))
        self.algorithm: ValueAlgorithm = type(self.nnue).algorithm(self.nnue, self.game, **settings)
        self.halving = WithholdingSearch(context) if self.config.withholding.share else None
        if self.halving is not None and not self.algorithm.can_withhold:
            raise InputError(f"withholding.share: the value learner of {self.game.id} cannot withhold an action")
        self._losses: dict[str, list[float]] = defaultdict(list)

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Array]]:
        games = self.rollouts.games
        request = games.arena.request(games.rows)
        if self.halving is None:
            return self.algorithm.act(request, self.rng, None)
        by_seat = self.halving.withheld_by_seat(self.rollouts, decisions.game, self.rng)
        actions, notes = self.algorithm.act(request, self.rng, by_seat[np.arange(len(by_seat)), decisions.player])
        return actions, notes | {"withheld_by_seat": by_seat}

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        halving = self.halving
        metrics = {} if halving is not None and halving.is_screening else self._fit(rollout)
        self.simulated, self.algorithm.simulated = self.algorithm.simulated, 0
        if halving is not None:
            taken = rollout.actions[np.isin(rollout.actions, self.algorithm.can_withhold)]
            metrics |= halving.advance(rollout, taken, progress)
            if halving.is_over:
                self.nnue.avoid(int(halving.ranking[0]))  # type: ignore[operator]
        return metrics

    def _fit(self, rollout: Rollout) -> dict[str, float]:
        played, settings = self._played(rollout), self.config.ppo
        trajectories = self.algorithm.trajectories(played, self.rng)
        targets = trajectories.lambda_returns(self.td_lambda).ravel()
        inputs = trajectories.inputs.reshape(len(targets), -1)
        described = np.flatnonzero(inputs.any(axis=1))
        self._losses.clear()
        for _ in range(settings.epochs):
            for rows in np.array_split(self.rng.permutation(described), -(-len(described) // settings.minibatch)):
                batch, wanted = (torch.from_numpy(each[rows]).to(self.device) for each in (inputs, targets))
                self._step("value_loss", self.algorithm.loss(self.nnue.score_listed(batch), wanted))
        for name, loss in self.algorithm.other_losses(played, self.rng):
            self._step(name, loss)
        losses = {name: float(np.mean(each)) for name, each in self._losses.items()}
        return losses | {"td_error": float(np.abs(targets - trajectories.best.ravel()).mean())} | self.algorithm.metrics

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | self.algorithm.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.algorithm.load_state_dict(state)

    def _step(self, name: str, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self._losses[name].append(loss.item())

    def _played(self, rollout: Rollout) -> Played:
        over, returns = np.zeros(rollout.actions.shape, np.bool_), np.zeros((*rollout.actions.shape, rollout.players))
        for step, ended in rollout.endings.items():
            over[step, ended.rows], returns[step, ended.rows] = True, ended.returns
        return Played(
            rollout.extras,
            rollout.moments.player,
            rollout.moments.game,
            over,
            returns,
            lambda count: self.rollouts.starts(count, int(self.rng.integers(2**SEED_BITS))),
            None if self.halving is None else self.halving.candidates,
        )
