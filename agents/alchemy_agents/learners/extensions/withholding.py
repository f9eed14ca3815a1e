"""Exploration by withholding one action for a whole game.

Some plans pay only if they are kept up for hundreds of turns, as keeping a card from the opponents does. Noise on
single steps never finds them. Successive halving (Karnin et al., 2013) finds the action that is best never taken, if
there is one.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.core.agent import Decisions
from alchemy_agents.core.arena import CALLER
from alchemy_agents.learners.experience import Minibatch
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import Config
from alchemy_agents.training.extensions import Extension
from alchemy_agents.training.learner import Context
from alchemy_agents.training.rollouts import Rollouts
from alchemy_agents.training.transitions import Rollout
from alchemy_env import InputError
from alchemy_env.jit.fields import Array

NOTHING = -1  # in place of an action. It indexes the last entry of the arrays by candidate
_SURVIVORS = (8, 4, 3, 2, 1)  # after each round
_KEPT_SHARE = 0.3  # of a round's results in the next, since the policy has changed
_PRIOR_GAMES = 5  # lost by every candidate, so that a few lucky games decide nothing
_LATEST_END = 0.9
_LEAST_WIN_RATE = 0.05
_MARGIN = 12.0  # in log odds. One slip in a thousand turns would spoil a plan
_AVOIDANCE_WEIGHT = 0.05


class Halving(nn.Module):
    """The state of the search. It is a module so that checkpoints hold it."""

    is_candidate: Tensor
    results: Tensor  # for each candidate: its wins, truncations and games
    round: Tensor

    def __init__(self, actions: int) -> None:
        super().__init__()
        self.register_buffer("is_candidate", torch.arange(actions + 1) == actions)
        self.register_buffer("results", torch.zeros(3, actions + 1, dtype=torch.float64))
        self.register_buffer("round", torch.tensor(0))

    @property
    def is_over(self) -> bool:
        return int(self.round) == len(_SURVIVORS)

    @property
    def ranking(self) -> Array:
        """The candidates, the best first.

        A policy that has just lost an action often cannot finish. If it sometimes does, it may yet learn to. So its
        truncated games count as wins in the first round, for less in each later one, and in the last as losses.
        """
        wins, truncations, games = self.results.numpy()
        optimism = max(0, 1 - int(self.round) / (len(_SURVIVORS) - 1))
        candidates = np.flatnonzero(self.is_candidate)
        candidates[candidates == len(games) - 1] = NOTHING
        scores = (wins + optimism * truncations * (wins > _LEAST_WIN_RATE * games)) / (games + _PRIOR_GAMES)
        return candidates[np.argsort(-scores[candidates], kind="stable")]

    def end_round(self) -> None:
        """Withholding nothing stays in the running until the end. So does the action that has really won most."""
        (wins, _, games), ranking = self.results.numpy(), self.ranking
        survivors = ranking[: _SURVIVORS[int(self.round)]].tolist()
        if (leader := ranking[(wins / (games + _PRIOR_GAMES))[ranking].argmax()]) not in (*survivors, NOTHING):
            survivors[-1] = leader
        self.round += 1
        self.results *= _KEPT_SHARE
        self.is_candidate[:] = False
        self.is_candidate[survivors if self.is_over else [*survivors, NOTHING]] = True


class Withholding(PPO, Extension):
    """Each seat draws a candidate at the deal, and takes that action only where no other is legal.

    In the first round every action that the policy takes is a candidate, and nothing is learnt, since most of them
    ruin the game. After the last, a loss teaches the policy to avoid the winner, so that it plays with no mask.
    A network whose logits span too wide a range for that can lower that one itself, in a method `avoid(action)`.
    """

    own_settings = ("withholding.",)

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if config.withholding.share else "a run with withholding.share = 0"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if (settings := self.config.withholding).after + settings.share > _LATEST_END:
            raise InputError(
                f"withholding.after and withholding.share may add up to {_LATEST_END} at most, since the policy needs "
                "the rest of the run to learn what was found"
            )
        self.halving = Halving(len(self.game.moves))
        self._is_searching = False
        self._drawn: dict[Rollouts, dict[int, Array]] = defaultdict(dict)

    def act(self, decisions: Decisions) -> tuple[Array, dict[str, Any]]:
        by_seat, rows = self._withheld_by_seat(decisions.game), np.arange(len(decisions.game))
        withheld, mask = by_seat[rows, decisions.player], decisions.action_mask.copy()
        is_masked = (withheld != NOTHING) & mask[rows, withheld] & (np.count_nonzero(mask, axis=1) > 1)
        mask[is_masked, withheld[is_masked]] = False
        actions, extras = super().act(replace(decisions, action_mask=mask))
        return actions, extras | {"withheld_by_seat": by_seat, "masked": np.where(is_masked, withheld, NOTHING)}

    def _withheld_by_seat(self, game_ids: Array) -> Array:
        """Games × seats. A seat keeps its draw for as long as its game lasts."""
        drawn, seats = self._drawn[self.rollouts], self.rollouts.game.num_players
        candidates = self.halving.ranking
        if self.halving.is_over or not self._is_searching:
            return np.full((len(game_ids), seats), candidates[0] if self.halving.is_over else NOTHING)
        ids = game_ids.tolist()
        for game in drawn.keys() - ids:
            del drawn[game]
        for game in sorted(ids - drawn.keys()):
            drawn[game] = self.rng.choice(candidates, seats)
        return np.array([drawn[game] for game in ids])

    def learn(self, rollout: Rollout, progress: float) -> dict[str, float]:
        halving, settings, masked = self.halving, self.config.withholding, rollout.extras["masked"]
        steps, games = np.nonzero(masked != NOTHING)
        rollout.moments.action_mask[steps, games, masked[steps, games]] = False
        is_screening = self._is_searching and not halving.round
        metrics = {} if is_screening else super().learn(rollout, progress)
        if not halving.round:
            taken = self.group.sum(np.bincount(rollout.actions.ravel(), minlength=len(halving.is_candidate)))
            halving.is_candidate |= torch.from_numpy(taken > 0)
        if self._is_searching:
            halving.results += torch.from_numpy(self.group.sum(self._results_of(rollout)))
        self._is_searching = progress >= settings.after
        while halving.round < min(1, (progress - settings.after) / settings.share) * len(_SURVIVORS) // 1:
            halving.end_round()
            if halving.is_over and halving.ranking[0] != NOTHING and hasattr(self.network, "avoid"):
                self.network.avoid(int(halving.ranking[0]))  # type: ignore[operator]
        return metrics | {"withheld": halving.ranking[0], "candidates": len(halving.ranking)}

    def _results_of(self, rollout: Rollout) -> Array:
        results = np.zeros(self.halving.results.shape)
        for step, ended in rollout.endings.items():
            games, seats = np.nonzero(ended.seating == CALLER)
            withheld = rollout.extras["withheld_by_seat"][step, ended.rows[games], seats]
            counts = ended.returns[games, seats] > 0, ended.truncated[games], np.ones(len(games))
            np.add.at(results.T, withheld, np.column_stack(counts))
        return results

    def minibatch_loss(self, batch: Minibatch, entropy_weight: float) -> dict[str, Tensor]:
        if not self.halving.is_over:
            return super().minibatch_loss(batch, entropy_weight)
        output, masked, run = batch.output_of(self.actor), batch.extras["masked"], batch.output_of
        known = batch._replace(output_of=lambda actor: output if actor is self.actor else run(actor))
        terms = super().minibatch_loss(known, entropy_weight)
        others = output.logits.masked_fill(~batch.action_mask, -torch.inf).logsumexp(dim=1)
        log_odds = output.logits.gather(1, masked.clamp(min=0)[:, None])[:, 0] - others
        avoidance = ((log_odds + _MARGIN).relu() * (masked != NOTHING)).mean()
        return terms | {"loss": terms["loss"] + _AVOIDANCE_WEIGHT * avoidance, "avoidance_loss": avoidance}
