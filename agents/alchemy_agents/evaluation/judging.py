"""Three ways to judge a record's decisions: by an engine, by a game's fitted chances, and by a network alone."""

import copy
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.records import Record
from alchemy_agents.search.engine import Engine
from alchemy_env import AlchemyEnv, Game
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array

_BATCH = 512
# Every move is tried in a few guesses at the hidden cards. One that seems to lose this much is tried in more.
_FIRST_GUESSES, _SUSPECT_LOSS, _MORE_GUESSES = 2, 0.02, 32
_LONGEST_TURN = 200  # decisions; a judge could go on making and withdrawing offers


class Verdict(NamedTuple):
    seat: int  # that decided
    chances: Array  # by seat, before the move
    best_action: int
    loss: float
    sure_winner: int | None = None  # the seat that is proven to win with best play
    keeps_win: bool = False  # the played move is proven to win


def _decisions(record: Record) -> Iterator[tuple[int, AlchemyEnv]]:
    return zip(record.actions, record.replay(), strict=False)


def _shared(chance: float, env: AlchemyEnv) -> Array:
    """The mover's chance, with the rest divided among the rivals."""
    chances = np.full(players := env.game.num_players, (1 - chance) / (players - 1))
    chances[env.seat(env.agent_selection)] = chance
    return chances


def by_search(engine: Engine, record: Record) -> Iterator[Verdict]:
    for action, env in _decisions(record):
        analysis, seat = engine.analyse(env), env.seat(env.agent_selection)
        loss = (analysis.value - float(analysis.values[action])) / 2
        sure_winner = seat if analysis.forced_win else 1 - seat if analysis.forced_loss else None
        chances = _shared(analysis.winning_chance, env)
        yield Verdict(seat, chances, analysis.action, loss, sure_winner, bool(analysis.proven[action] > 0))


def by_chances(judge: Agent, record: Record, chances: Callable[[Array], Array]) -> Iterator[Verdict]:
    """The judge names the best move. The loss is how much better the mover stands after it than after the played one.

    Both are followed to the end of the turn, in the same guesses at the hidden cards, so luck counts for neither.
    """
    decisions = _decisions(record)
    while batch := [(action, env.positions.states.tobytes()) for action, env in islice(decisions, _BATCH)]:
        played, rows = np.array([action for action, _ in batch]), np.arange(len(batch))
        positions = Positions([record.game], len(batch))
        positions.put(rows, np.frombuffer(b"".join(state for _, state in batch), record.game.state_dtype))
        best, losses, suspects = _choose(judge, positions, rows), np.zeros(len(rows)), rows
        for guesses, least in ((_FIRST_GUESSES, 0.0), (_MORE_GUESSES, _SUSPECT_LOSS)):
            if len(suspects := suspects[(best[suspects] != played[suspects]) & (losses[suspects] >= least)]):
                worlds = _guessed(positions, suspects.repeat(guesses), judge.draw_seeds(len(suspects) * guesses))
                better, worse = (_after(judge, worlds, each[suspects], chances) for each in (best, played))
                losses[suspects] = better - worse
        before, seats = chances(positions.states), positions.states["player"]
        losses = losses.clip(0, before[rows, seats])
        yield from map(Verdict, seats.tolist(), before, best.tolist(), losses.tolist())


def _choose(judge: Agent, positions: Positions, rows: Array) -> Array:
    return judge.choose(Request(positions, rows, rows, np.ones(len(rows), bool)))


def _guessed(positions: Positions, rows: Array, seeds: Array) -> Positions:
    """These rows, each with what its mover cannot know dealt afresh."""
    worlds, states = positions.blank(len(rows)), positions.get(rows)
    for index, (seat, seed) in enumerate(zip(states["player"].tolist(), seeds.tolist(), strict=True)):
        positions.game.kernels.determinize_one(states[index : index + 1], positions.setups, seat, seed)
    worlds.put(np.arange(len(worlds)), states)
    return worlds


def _after(judge: Agent, worlds: Positions, actions: Array, chances: Callable[[Array], Array]) -> Array:
    """For each action, its maker's mean chance in its worlds once the judge has played out the turn for everyone."""
    trials, rows = copy.deepcopy(worlds), np.arange(len(worlds))
    trials.move(rows, actions.repeat(len(worlds) // len(actions)))
    for _ in range(_LONGEST_TURN):
        if not len(going := np.flatnonzero((trials.states["turn"] == worlds.states["turn"]) & ~trials.states["over"])):
            break
        trials.move(going, _choose(judge, trials, going))
    return np.asarray(chances(trials.states)[rows, worlds.states["player"]].reshape(len(actions), -1).mean(axis=1))


def by_network(agent: Any, record: Record) -> Iterator[Verdict]:
    """Both moves are judged by the mover's next view, in one guess at the hidden cards, so luck counts for neither."""
    game = record.game

    def chance_of(expected_return: float) -> float:
        return float(np.clip((1 + expected_return * (game.num_players - 1)) / game.num_players, 0, 1))

    for action, env in _decisions(record):
        probabilities, value = agent.assess(env)
        best, loss = int(np.argmax(probabilities)), 0.0
        if best != action:
            guess = env.determinize(env.agent_selection, len(env.actions))
            better, played = (chance_of(_value_after(agent, game, guess, move)) for move in (best, action))
            loss = float(np.clip(better - played, 0, chance_of(value)))
        yield Verdict(env.seat(env.agent_selection), _shared(chance_of(value), env), best, loss)


def _value_after(agent: Any, game: Game, snapshot: dict[str, Any], action: int) -> float:
    """The mover's value at its next decision, while the judge plays the other seats' likeliest moves."""
    trial = AlchemyEnv(game)
    trial.reset(seed=0, options={"snapshot": snapshot})
    mover = trial.agent_selection
    trial.step(action)
    while trial.in_progress:
        probabilities, value = agent.assess(trial)
        if trial.agent_selection == mover:
            return float(value)
        trial.step(int(np.argmax(probabilities)))
    return float(trial.rewards[mover])
