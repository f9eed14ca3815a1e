"""Ratings from matches: Bradley–Terry on the Elo scale, the Nash average and alpha-rank."""

import math
from collections.abc import Mapping
from graphlib import TopologicalSorter
from itertools import product

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array, diags_array, vstack
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.sparse.linalg import spsolve
from scipy.special import expit, log_expit, logit, logsumexp, softmax

from alchemy_agents.core.statistics import TAIL, logit_margin
from alchemy_env.jit.fields import Array

ELO_PER_LOGIT = 400 / math.log(10)
_DRIFT = 0.01  # the chance that a worse mutant takes over, which gives alpha-rank a single answer
_TIE = 1e-12


def rate(pairs: Array, points: Array, anchor: int | None = None) -> tuple[Array, Array, Array]:
    """Elo ratings and the ends of their 95% intervals. `pairs` is matches × 2 agents, `points` matches × deals × 2.

    Only agents who took points from each other, at least by way of others, are a known distance apart. The scale
    is that of the `anchor`, at 0, or else of the largest such component, at a mean of 0. An agent above that
    component is rated +inf and has a finite low end, one below it −inf, and one with no tie to it NaN.
    """
    count, totals = int(pairs.max()) + 1, points.sum(axis=1)
    scorers, conceders = pairs[totals > 0], pairs[:, ::-1][totals > 0]
    _, component = connected_components(_graph(scorers, conceders, count), connection="strong")
    is_close = component[pairs[:, 0]] == component[pairs[:, 1]]
    components = [
        _Component(np.flatnonzero(component == index), pairs[own], points[own])
        for index in range(component.max() + 1)
        for own in [is_close & (component[pairs[:, 0]] == index)]
    ]

    # A clean sweep bounds the gap between two components. All the games of a deal may go the same way.
    swept = ~is_close & totals.any(axis=1)
    sweeps = np.where(totals[swept, :1] > 0, pairs[swept], pairs[swept, ::-1])  # the winner first
    gaps = logit(TAIL ** (1 / points[swept].any(axis=2).sum(axis=1)))
    beaten: dict[int, set[int]] = {index: set() for index in range(len(components))}
    for winner, loser in component[sweeps].tolist():
        beaten[winner].add(loser)
    upward = [components[index] for index in TopologicalSorter(beaten).static_order()]

    home = max(upward, key=lambda each: len(each.members)) if anchor is None else components[component[anchor]]
    origin = np.full(len(home.members), 1 / len(home.members)) if anchor is None else 1.0 * (home.members == anchor)
    ratings, low, high = np.full(count, np.nan), np.full(count, -np.inf), np.full(count, np.inf)
    ratings[home.members], margins = home.measured_from(origin)
    low[home.members], high[home.members] = ratings[home.members] - margins, ratings[home.members] + margins
    for sign, end, order in ((1, low, upward), (-1, high, upward[::-1])):
        inner, outer = sweeps.T[::sign]
        for each in order:
            ties = np.flatnonzero(np.isin(inner, each.members) & (sign * ratings[outer] > -np.inf))
            for tie in ties if each is not home else ():
                distances, margins = each.measured_from(1.0 * (each.members == inner[tie]))
                bounds = sign * (end[outer[tie]] + distances) + gaps[tie] - margins
                end[each.members] = sign * np.maximum(sign * end[each.members], bounds)
                ratings[each.members] = sign * np.inf
    return ELO_PER_LOGIT * ratings, ELO_PER_LOGIT * low, ELO_PER_LOGIT * high


class _Component:
    """The likeliest strengths, in log-odds, of agents who are a known distance apart."""

    def __init__(self, members: Array, pairs: Array, points: Array) -> None:
        self.members, self.deals = members, points.shape[1]
        one, other = np.searchsorted(members, pairs).T
        rows, shape = np.arange(len(pairs)), (len(pairs), len(members))
        gap = csr_array((np.ones(len(rows)), (rows, one)), shape) - csr_array(
            (np.ones(len(rows)), (rows, other)), shape
        )
        won, lost = points.sum(axis=1).T

        def loss(strengths: Array) -> tuple[float, Array]:
            gaps = gap @ strengths
            return -(won @ log_expit(gaps) + lost @ log_expit(-gaps)), gap.T @ ((won + lost) * expit(gaps) - won)

        def curvature(strengths: Array) -> Array:
            """Adding 1 throughout holds the mean at 0, which the matches leave open."""
            chances = expit(gap @ strengths)
            return np.asarray((gap.T @ (gap * ((won + lost) * chances * (1 - chances))[:, None])).toarray() + 1)

        self.strengths = np.zeros(len(members))
        if len(pairs):
            self.strengths = minimize(loss, self.strengths, jac=True, hess=curvature, method="trust-ncg").x
        self.covariance = np.linalg.inv(curvature(self.strengths))
        # How far each deal pulls each strength. All matches share their deals, so their luck need not cancel.
        surprises = points[..., 0] - points.sum(axis=2) * expit(np.asarray(gap @ self.strengths))[:, None]
        self.pulls = self.covariance @ (gap.T @ surprises)

    def measured_from(self, origin: Array) -> tuple[Array, Array]:
        """The strengths less their mean under the weights `origin`, and how far each may be off."""
        shared = self.covariance @ origin
        if_independent = self.covariance.diagonal() - 2 * shared + origin @ shared
        by_deal = np.square(self.pulls - origin @ self.pulls).sum(axis=1)
        errors = np.sqrt(np.maximum(if_independent, by_deal)) * (origin < 1)
        return self.strengths - origin @ self.strengths, logit_margin(errors, self.deals)


def nash_average(shares: Array) -> tuple[Array, Array]:
    """The most even mix of agents that none of them beats, and each one's share of the points against it.

    `shares[i, j]` is i's share against j. Entering an agent twice changes nobody's figure (Balduzzi et al., 2018).
    """
    # Entropy would reward copies wherever several mixes are unbeaten, so copies count as one and share its weight.
    _, first, kind, copies = np.unique(
        shares - shares.T, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    edges = (shares - shares.T)[np.ix_(first, first)]

    def dual(prices: Array) -> tuple[float, Array]:
        return float(logsumexp(edges @ prices)), edges.T @ softmax(edges @ prices)

    start, bounds = np.zeros(len(edges)), Bounds(0, np.inf)
    mix = softmax(edges @ minimize(dual, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x)
    return (mix / copies)[kind].round(4), (0.5 + edges @ mix / 2)[kind].round(4)


def alpha_rank(payoffs: Mapping[tuple[int, ...], Mapping[int, float]]) -> Array:
    """The share of the seats that each agent holds in the long run of evolution (Omidshafiei et al., 2019).

    `payoffs[mix][agent]` is the agent's return at the table `mix`, which is sorted. Every mix must be there.
    Selection is infinitely strong: a mutant that does better nearly always takes over. Two seats have one population,
    and more seats one each, where mixes that differ only in their order are one state.
    """
    count, seats = max(map(max, payoffs)) + 1, len(next(iter(payoffs)))
    states = [(agent,) for agent in range(count)] if seats == 2 else list(payoffs)
    numbers, moves = {state: number for number, state in enumerate(states)}, []
    for state, mutant in product(states, range(count)):
        for seat, resident in enumerate(state):
            after = tuple(sorted([*state[:seat], mutant, *state[seat + 1 :]]))
            if mutant == resident:
                continue
            # In one population the mutant meets the resident. In several, each is judged at its own table.
            theirs, ours = [tuple(sorted(state + after))] * 2 if seats == 2 else (after, state)
            moves.append((_takeover(payoffs[theirs][mutant] - payoffs[ours][resident]), numbers[after], numbers[state]))
    rates, targets, sources = zip(*moves, strict=True)
    flows = csr_array((rates, (targets, sources)), (len(states), len(states)))
    # In the stationary distribution, what flows into each state flows out of it. The last equation is the sum, 1.
    net_flows = csr_array(flows - diags_array(flows.sum(axis=0)))
    balance = vstack([net_flows[:-1], csr_array(np.ones((1, len(states))))], "csc")
    mass = spsolve(balance, 1.0 * (np.arange(len(states)) == len(states) - 1))
    return np.asarray(mass @ [np.bincount(state, minlength=count) / len(state) for state in states])


def _takeover(gain: float) -> float:
    return 0.5 if abs(gain) < _TIE else 1 - _DRIFT if gain > 0 else _DRIFT


def cycles(winners: Array, losers: Array, count: int) -> list[list[int]]:
    """The shortest intransitive cycle in each strong component: each beats the next, and the last the first."""
    graph = _graph(winners, losers, count)
    component, found = connected_components(graph, connection="strong")[1], []
    steps, before = shortest_path(graph, unweighted=True, return_predecessors=True)
    for index in np.flatnonzero(np.bincount(component) > 1):
        closing = np.where(component[winners] == index, steps[losers, winners], np.inf).argmin()
        cycle = [int(winners[closing])]
        while cycle[0] != losers[closing]:
            cycle.insert(0, int(before[losers[closing], cycle[0]]))
        found.append(cycle)
    return found


def _graph(tails: Array, heads: Array, count: int) -> csr_array:
    return csr_array((np.ones(len(tails)), (tails.astype(np.int32), heads.astype(np.int32))), (count, count))
