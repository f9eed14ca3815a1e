"""The two ways to evaluate a record's decisions: by an engine's search, and by rollouts."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.records import Record
from alchemy_env import AlchemyEnv, Game
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array

_BATCH = 512
# Every move is tried briefly in a few determinizations. One that seems to have this much regret is tried in full.
_FIRST_WORLDS, _SUSPECT_REGRET, _MORE_WORLDS = 4, 0.04, 32
_LONGEST_TURN = 200  # decisions; an agent could go on making and withdrawing offers


class Verdict(NamedTuple):
    seat: int  # that decided
    chances: Array  # by seat, before the move
    best_action: int
    regret: float  # how much more winning chance the best move promises than the played one
    sure_winner: int | None = None  # the seat that is proven to win with best play
    keeps_win: bool = False  # the played move wins too


class Evaluator(ABC):
    caveat = ""  # how it is rough, if it does not search

    def __init__(self, agent: Any) -> None:
        self.agent = agent  # names the best moves

    @abstractmethod
    def chances(self, env: AlchemyEnv) -> Array:
        """Each seat's probability of winning a game that is in progress."""

    @abstractmethod
    def verdicts(self, record: Record) -> Iterator[Verdict]:
        """One for each decision."""


class SearchEvaluator(Evaluator):
    """For an `Engine`."""

    def chances(self, env: AlchemyEnv) -> Array:
        return _by_seat(self.agent.analyse(env).winning_chance, env.seat(env.agent_selection))

    def verdicts(self, record: Record) -> Iterator[Verdict]:
        for action, env in _decisions(record):
            analysis, seat = self.agent.analyse(env), env.seat(env.agent_selection)
            regret = (analysis.value - float(analysis.values[action])) / 2
            sure_winner = seat if analysis.forced_win else 1 - seat if analysis.forced_loss else None
            chances = _by_seat(analysis.winning_chance, seat)
            yield Verdict(seat, chances, analysis.action, regret, sure_winner, bool(analysis.proven[action] > 0))


def _by_seat(chance: float, seat: int) -> Array:
    return np.array([1 - chance, chance] if seat else [chance, 1 - chance])


class _Outcomes(NamedTuple):
    """For each move that was rolled out."""

    chance: Array  # its maker's mean at the end of the turn
    always_wins: Array
    wins_alone: Array  # always, and before any other seat decides


class RolloutEvaluator(Evaluator):
    """The best move and the played one are rolled out to the end of the turn, and then scored by `formula`.

    Both get the same determinizations of the hidden cards, so luck counts for neither.
    """

    def __init__(self, agent: Agent, formula: Callable[[Array], Array], source: str) -> None:
        super().__init__(copy.copy(agent))
        self.caveat = f"The chances are {source}. The marks are rough: they look one turn ahead."
        self.agent.samples, self.agent.rng = False, np.random.default_rng(0)  # a network gives its likeliest move
        self._formula = formula
        self._chosen: dict[bytes, int] = {}  # by observation, within one batch

    def chances(self, env: AlchemyEnv) -> Array:
        return np.asarray(self._formula(env.positions.states)[0])

    def verdicts(self, record: Record) -> Iterator[Verdict]:
        decisions = _decisions(record)
        while batch := [(action, env.positions.states.tobytes()) for action, env in islice(decisions, _BATCH)]:
            positions = Positions([record.game], len(batch))
            states = np.frombuffer(b"".join(state for _, state in batch), record.game.state_dtype)
            positions.put(np.arange(len(batch)), states)
            yield from self._verdicts_on(positions, np.array([action for action, _ in batch]))

    def _verdicts_on(self, positions: Positions, played: Array) -> Iterator[Verdict]:
        self._chosen.clear()
        rows = np.arange(len(played))
        best, regrets = self._choose(positions, rows), np.zeros(len(rows))
        has_win, keeps_win = np.zeros((2, len(rows)), bool)
        suspects = rows[best != played]
        for count, is_brief in ((_FIRST_WORLDS, True), (_MORE_WORLDS, False)):
            if len(suspects):
                worlds = self._determinized(positions, suspects.repeat(count))
                better, worse = (self._roll_out(worlds, actions[suspects], is_brief) for actions in (best, played))
                regrets[suspects] = (better.chance - worse.chance).clip(0)
                has_win[suspects], keeps_win[suspects] = better.wins_alone, worse.always_wins
                suspects = np.flatnonzero((regrets >= _SUSPECT_REGRET) | (has_win & ~keeps_win))
        chances = self._formula(positions.states)
        for row, seat in enumerate(positions.states["player"].tolist()):
            sure_winner = seat if has_win[row] else None
            yield Verdict(seat, chances[row], int(best[row]), float(regrets[row]), sure_winner, bool(keeps_win[row]))

    def _choose(self, positions: Positions, rows: Array) -> Array:
        """The agent is asked only where there is a choice, and only once about each observation."""
        legal = positions.legal[rows]
        actions, has_choice = legal.argmax(axis=1), legal.sum(axis=1) > 1
        views = list(map(bytes, positions.observe(rows[has_choice])))
        if new := {view: row for view, row in zip(views, rows[has_choice], strict=True) if view not in self._chosen}:
            asked = np.array(list(new.values()))
            answers = self.agent.choose(Request(positions, asked, asked, np.ones(len(asked), bool)))
            self._chosen.update(zip(new, answers.tolist(), strict=True))
        actions[has_choice] = [self._chosen[view] for view in views]
        return np.asarray(actions)

    def _determinized(self, positions: Positions, rows: Array) -> Positions:
        """These rows, each with what its mover cannot know dealt afresh."""
        worlds, states, seeds = positions.blank(len(rows)), positions.get(rows), self.agent.draw_seeds(len(rows))
        for index, (seat, seed) in enumerate(zip(states["player"].tolist(), seeds.tolist(), strict=True)):
            positions.game.kernels.determinize_one(states[index : index + 1], positions.setups, seat, seed)
        worlds.put(np.arange(len(worlds)), states)
        return worlds

    def _roll_out(self, worlds: Positions, actions: Array, is_brief: bool) -> _Outcomes:
        """Each action is made in its share of `worlds`, and the agent plays out the turn for every seat.

        A brief rollout ends as soon as other seats have answered, and the mover is to decide again.
        """
        trials, rows, seats = copy.deepcopy(worlds), np.arange(len(worlds)), worlds.states["player"]
        trials.move(rows, actions.repeat(len(worlds) // len(actions)))
        states, is_alone = trials.states, np.ones(len(rows), bool)
        for _ in range(_LONGEST_TURN):
            is_movers = states["player"] == seats
            is_going = (states["turn"] == worlds.states["turn"]) & ~states["over"] & ~(is_brief & is_movers & ~is_alone)
            if not len(going := np.flatnonzero(is_going)):
                break
            is_alone[going] &= is_movers[going]
            trials.move(going, self._choose(trials, going))
        found = self._formula(states)[rows, seats], states["winner"] == seats, is_alone
        chance, has_won, was_alone = (np.reshape(each, (len(actions), -1)) for each in found)
        return _Outcomes(chance.mean(axis=1), np.all(has_won, axis=1), np.all(has_won & was_alone, axis=1))


def chances_by_network(agent: Agent, game: Game, states: Array) -> Array:
    """States × seats, from the mover's expected return. It stands in for the formula of a game that has none."""
    positions, rows = Positions([game], len(states)), np.arange(len(states))
    positions.put(rows, states)
    _, returns = agent.evaluator(positions, np.zeros((len(states), 1), np.uint64))
    returns[states["over"]] = positions.returns(rows[states["over"]])
    shares = (1 + returns.astype(float) * (game.num_players - 1)).clip(0)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _decisions(record: Record) -> Iterator[tuple[int, AlchemyEnv]]:
    return zip(record.actions, record.replay(), strict=False)
