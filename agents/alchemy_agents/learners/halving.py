"""The search for an action that is best withheld for a whole game, by successive halving (Karnin et al., 2013).

Some plans pay only if they are kept up for hundreds of turns, as keeping a card from the opponents does. Noise on
single steps never finds them.
"""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn

from alchemy_agents.core.arena import CALLER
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


class WithholdingSearch(Halving):
    """Each seat draws a candidate at the deal, and the end of its game counts for that candidate."""

    def __init__(self, context: Context) -> None:
        super().__init__(len(context.game.moves))
        self._settings, self._group = context.config.withholding, context.group
        if self._settings.after + self._settings.share > _LATEST_END:
            raise InputError(
                f"withholding.after and withholding.share may add up to {_LATEST_END} at most, since the policy needs "
                "the rest of the run to learn what was found"
            )
        self._has_begun = False
        self._drawn: dict[Rollouts, dict[int, Array]] = defaultdict(dict)

    @property
    def is_screening(self) -> bool:
        """Nothing should be learnt in the first round, since most of its candidates ruin the game."""
        return self._has_begun and not self.round

    @property
    def candidates(self) -> Array:
        """What a seat may now draw."""
        return self.ranking if self._has_begun or self.is_over else np.array([NOTHING])

    def withheld_by_seat(self, rollouts: Rollouts, game_ids: Array, rng: np.random.Generator) -> Array:
        """Games × seats, for the rollout's extra of this name. A seat keeps its draw for as long as its game lasts."""
        drawn, seats, candidates = self._drawn[rollouts], rollouts.game.num_players, self.candidates
        if self.is_over or not self._has_begun:
            return np.full((len(game_ids), seats), candidates[0])
        ids = game_ids.tolist()
        for game in drawn.keys() - ids:
            del drawn[game]
        for game in sorted(ids - drawn.keys()):
            drawn[game] = rng.choice(candidates, seats)
        return np.array([drawn[game] for game in ids])

    def advance(self, rollout: Rollout, taken: Array, progress: float) -> dict[str, float]:
        """Count the rollout's games, and return metrics. Until the first round ends, actions `taken` are candidates."""
        if not self.round:
            counts = self._group.sum(np.bincount(taken, minlength=len(self.is_candidate)))
            self.is_candidate |= torch.from_numpy(counts > 0)
        if self._has_begun:
            self.results += torch.from_numpy(self._group.sum(self._results_of(rollout)))
        self._has_begun = progress >= self._settings.after
        while self.round < min(1, (progress - self._settings.after) / self._settings.share) * len(_SURVIVORS) // 1:
            self.end_round()
        return {"withheld": self.ranking[0], "candidates": len(self.ranking)}

    def _results_of(self, rollout: Rollout) -> Array:
        results = np.zeros(self.results.shape)
        for step, ended in rollout.endings.items():
            games, seats = np.nonzero(ended.seating == CALLER)
            withheld = rollout.extras["withheld_by_seat"][step, ended.rows[games], seats]
            counts = ended.returns[games, seats] > 0, ended.truncated[games], np.ones(len(games))
            np.add.at(results.T, withheld, np.column_stack(counts))
        return results
