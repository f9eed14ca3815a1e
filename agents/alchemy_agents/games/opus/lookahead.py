"""Monte Carlo search over one move of Opus, with a policy that stands in for the opponents.

The policy decides what to do, such as to offer or to discard, and lists its likeliest ways of doing that. Each is
tried on the same guesses at the hidden cards, until any offer is answered, and evaluated by `Chances`.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.provenance import ASSISTED
from alchemy_agents.games.opus.chances import Chances
from alchemy_agents.networks.probabilities import sample_actions
from alchemy_agents.search.puct import SearchAgent
from alchemy_env import AlchemyEnv
from alchemy_env.core.positions import Positions
from alchemy_env.jit.compiled import kernel
from alchemy_env.jit.fields import Array
from alchemy_env.opus.counting import determinize, forget
from alchemy_env.opus.game import Opus
from alchemy_env.opus.rules import apply, list_legal

if TYPE_CHECKING:
    from alchemy_agents.networks.agent import NetworkAgent

_CANDIDATES = 8
# Of the likeliest move's probability. Below it lie the moves that the policy has ruled out, such as ending a block.
_LEAST_SHARE = 1e-4
# The winning chance that a move must gain to outweigh being e times less likely. It also tempers lucky guesses.
_PRIOR_WEIGHT = 0.003
_TRIALS_AT_ONCE = 4096


@kernel
def _start_trials(
    roots: Array, rows: Array, seeds: Array, actions: Array, setups: Array, trials: Array, legal: Array
) -> None:
    for trial, row in enumerate(rows):
        trials[trial] = roots[row]
        state, setup = trials[trial], setups[roots[row].setup]
        determinize(state, setup, state.player, seeds[trial])
        apply(state, setup, actions[trial])
        list_legal(state, setup, legal[trial])


class TrialAgent(Agent):
    """`simulations` is the most trials for one decision."""

    def __init__(self, name: str, game: Opus, seed: int, simulations: int, guide: "NetworkAgent") -> None:
        super().__init__(name, game, seed)
        self.simulations, self.guide = simulations, guide
        self.wrapped, self.trained_for = [guide], {"track": ASSISTED, "uses_simulator": True}  # `Chances` is scripted
        # To accept and to decline are two ways of answering.
        purposes = [move.kind.replace("decline", "accept") for move in game.moves]
        self._purposes = np.unique(purposes, return_inverse=True)[1]
        self._chances: dict[str, Chances] = {}

    def positions_searched(self, request: Request) -> int:
        return self.simulations * len(request.rows)

    def choose(self, request: Request) -> Array:
        positions, rows = request.positions, request.rows
        probabilities = self._probabilities(positions, rows)
        probabilities *= self._purposes == self._purposes[self._draw(probabilities), None]
        candidates = np.argsort(-probabilities, axis=1, kind="stable")[:, : min(_CANDIDATES, self.simulations)]
        priors = np.take_along_axis(probabilities, candidates, axis=1)
        is_tried = priors > _LEAST_SHARE * priors[:, :1]
        scores = np.where(is_tried, _PRIOR_WEIGHT * np.log(priors + 1e-30), -np.inf)
        which, place = np.nonzero(is_tried & (is_tried.sum(axis=1, keepdims=True) > 1))
        guesses, seeds = self.simulations // candidates.shape[1], self.draw_seeds(len(rows))
        for start in range(0, len(which) * guesses, _TRIALS_AT_ONCE):
            move, guess = np.divmod(np.arange(start, min(start + _TRIALS_AT_ONCE, len(which) * guesses)), guesses)
            at = which[move], place[move]
            chances = self._try(positions, rows[at[0]], seeds[at[0]] + guess, candidates[at])
            np.add.at(scores, at, chances / guesses)
        return np.asarray(candidates[np.arange(len(rows)), scores.argmax(axis=1)])

    def _try(self, positions: Positions, rows: Array, seeds: Array, actions: Array) -> Array:
        """The mover's chance after each action, in the guess at that row's hidden cards that its seed makes."""
        trials = positions.blank(len(rows))
        _start_trials(positions.states, rows, seeds, actions, positions.setups, trials.states, trials.legal)
        while len(pending := np.flatnonzero(trials.states["offer_cards"] > 0)):
            trials.move(pending, self._draw(self._probabilities(trials, pending)))
        chances, movers = np.empty(len(rows)), positions.states["player"][rows]
        for setup in np.unique(trials.states["setup"]):
            game: Any = positions.games[setup]
            if repr(game) not in self._chances:
                self._chances[repr(game)] = Chances(game)
            (own,) = np.nonzero(trials.states["setup"] == setup)
            chances[own] = self._chances[repr(game)](trials.get(own))[np.arange(len(own)), movers[own]]
        return chances

    def _probabilities(self, positions: Positions, rows: Array) -> Array:
        probabilities = positions.legal[rows].astype(np.float32)
        if len(free := np.flatnonzero(probabilities.sum(axis=1) > 1)):
            probabilities[free] = self.guide.predict_rows(positions, rows[free]).probabilities
        return probabilities

    def _draw(self, probabilities: Array) -> Array:
        return sample_actions(probabilities, self.rng)


class _Uncounted(Agent):
    """A search that takes any unseen card to be anywhere, even after a reshuffle."""

    def choose(self, request: Request) -> Array:
        return super().choose(_without_count(request))  # type: ignore[safe-super]

    def request_for(self, env: AlchemyEnv) -> Request:
        return _without_count(super().request_for(env))


def _without_count(request: Request) -> Request:
    copy = request.positions.blank(0)
    copy.states, copy.legal = request.positions.get(request.rows), request.positions.legal[request.rows]
    forget(copy.states)
    return replace(request, positions=copy, rows=np.arange(len(copy)))


class UncountedSearch(_Uncounted, SearchAgent):
    """`mcts-v0`."""


class UncountedTrials(_Uncounted, TrialAgent):
    """`mcts-v1`."""
