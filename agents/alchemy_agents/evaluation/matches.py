"""Matches between agents, with every deal played from every seat."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.arena import AgentError, Arena
from alchemy_agents.core.journal import OutageError, transcript_path
from alchemy_agents.core.recording import LineWriter, MoveLog
from alchemy_agents.core.records import record_line
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import Game, InputError, make_game
from alchemy_env.catalog import option_names
from alchemy_env.core.batch import games_for
from alchemy_env.core.positions import Positions
from alchemy_env.errors import shown, whole_number
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.rng import checked_seed, derive_seed, episode_seeds

MAX_GAMES = 100_000_000
_DEALS_AT_ONCE = 1024
# Agents that read journals are slow or paid for, so few games are left unfinished when they are stopped.
_SLOW_GAMES_AT_ONCE = 16


@dataclass(frozen=True)
class Result:
    """A match. Tuples follow the order in which the agents were given."""

    agents: tuple[str, ...]  # versioned names
    # A row a game: deal, seed, card_set, turns, truncated, winner (an agent's index, -1 for none),
    # and seat_i and return_i for agent i. With an agent that replies in text: forfeit (like winner) and invalid_i.
    games: pd.DataFrame

    @property
    def win_rates(self) -> tuple[float, ...]:
        """Shares of all games, truncated ones included."""
        return tuple(float((self.games["winner"] == index).mean()) for index in range(len(self.agents)))

    @property
    def intervals(self) -> tuple[tuple[float, float], ...]:
        """95% intervals for the win rates, with the games of one deal counted together."""
        wins = [self.games["winner"] == index for index in range(len(self.agents))]
        return tuple(share_interval(won, self.games["deal"]) for won in wins)

    @property
    def mean_returns(self) -> tuple[float, ...]:
        return tuple(float(self.games[f"return_{index}"].mean()) for index in range(len(self.agents)))

    @property
    def truncated(self) -> float:
        return float(self.games["truncated"].mean())

    def summary(self) -> pd.DataFrame:
        low, high = zip(*self.intervals, strict=True)
        rates = {"agent": self.agents, "win_rate": self.win_rates, "low": low, "high": high}
        rest = {"mean_return": self.mean_returns, "truncated": self.truncated, "games": len(self.games)}
        table = pd.DataFrame(rates | rest)
        if "forfeit" in self.games:
            table["forfeits"] = [(self.games["forfeit"] == index).sum() for index in table.index]
            table["invalid_replies"] = [self.games[f"invalid_{index}"].sum() for index in table.index]
        return table

    def __repr__(self) -> str:
        return self.summary().round(3).to_string(index=False)


def resolve_games(game: str | Game | Sequence[Game], seats: int | None = None, /, **options: Any) -> list[Game]:
    """The game that a name and options mean, once for each card set. `seats` is the default number of players."""
    if not isinstance(game, str):
        games = [game] if isinstance(game, Game) else game
        if not isinstance(games, list | tuple) or not games or not all(isinstance(each, Game) for each in games):
            raise InputError(f'game must be a name such as "duel" or "opus", or a Game, not {shown(game)}')
        return [each.replace(**options) if options else each for each in games]
    if seats is not None and "num_players" in option_names(game):
        options.setdefault("num_players", seats)
    cards = options.pop("cards", None)
    return games_for(lambda card_set: make_game(game, cards=card_set, **options), cards)


def evaluate(
    game: str | Game | Sequence[Game],
    agents: Sequence[AgentSpec],
    games: int = 1000,
    seed: int = 0,
    *,
    record: FilePath | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Result:
    """Play `games` games, rounded up to whole deals, with one agent a seat. Other keywords go to the game.

    `record` names a new file, which gets each game as it finishes. `on_progress` is told the games done and
    their total.
    """
    if not isinstance(agents, list | tuple):
        raise InputError(f"agents must be a list with one agent for each seat, not {shown(agents)}")
    variants = resolve_games(game, len(agents), **options)
    players = variants[0].num_players
    if len(agents) != players:
        raise InputError(f"{variants[0].id} has {players} seats here, but {len(agents)} agents were given")
    deals, seed = -(-whole_number("games", games, 1, MAX_GAMES) // players), checked_seed(seed)
    seated = [make_agent(spec, variants[0], derive_seed("agent", seed, i)) for i, spec in enumerate(agents)]

    slow = any(agent.reads_journal for agent in seated)
    at_once = max(1, _SLOW_GAMES_AT_ONCE // players) if slow else _DEALS_AT_ONCE
    names, done = tuple(agent.name for agent in seated), 0
    frames: list[pd.DataFrame] = []
    with ExitStack() as stack:
        records = transcripts = None
        if record is not None:
            records = stack.enter_context(LineWriter(record))
            if any(agent.talks for agent in seated):
                transcripts = stack.enter_context(LineWriter(transcript_path(records.path)))

        def keep(rows: Array) -> None:
            nonlocal done
            if records is not None:
                block.write(rows, records, transcripts)
            done += len(rows)
            if on_progress is not None:
                on_progress(done, deals * players)

        for start in range(0, deals, at_once):
            block = _Deals(variants, seated, np.arange(start, min(start + at_once, deals)), seed)
            try:
                block.play(keep, logged=records is not None)
            except AgentError as error:
                notes = [] if isinstance(error, OutageError) else [f"evaluate(..., {games=}, {seed=}) repeats it"]
                notes += [f"{len(records)} finished games are in {record}"] if records else []
                stop = type(error)("; ".join([str(error), *notes]))
                if len(finished := pd.concat([*frames, block.frame()], ignore_index=True)):
                    stop.result = Result(names, finished)
                raise stop from error.__cause__
            frames.append(block.frame())
    return Result(names, pd.concat(frames, ignore_index=True))


class _Deals:
    """Some of a match's deals, each from every seat, played side by side."""

    def __init__(self, variants: list[Game], agents: list[Agent], deals: Array, seed: int) -> None:
        self.players = players = len(agents)
        self.rows = rows = np.arange(len(deals) * players)
        self.deal, self.rotation = deals.repeat(players), rows % players
        self.seeds = episode_seeds(derive_seed("evaluation", seed), self.deal, np.zeros_like(self.deal))
        self.positions = Positions(variants, len(rows))
        self.positions.deal(rows, self.seeds, self.deal % len(variants))
        self.arena = Arena(self.positions, agents)
        self.arena.seat(rows, (np.arange(players) - self.rotation[:, None]) % players)
        self.arena.game_ids[:] = self.deal * players + self.rotation
        self.log = MoveLog(len(rows))

    def play(self, on_end: Callable[[Array], None], logged: bool) -> None:
        self.arena.on_move, self.arena.on_end = self.log.add if logged else None, on_end
        self.arena.play(self.rows)

    def write(self, rows: Array, records: LineWriter, transcripts: LineWriter | None) -> None:
        arena = self.arena
        for row in rows.tolist():
            state, seed, place = self.positions.states[row], int(self.seeds[row]), int(arena.game_ids[row])
            names = [arena.agents[index].name for index in arena.seating[row]]
            forfeit = None if arena.forfeited[row] == NOBODY else arena.forfeited[row]
            game = self.positions.games[state["setup"]]
            records.add(record_line(game, seed, names, self.log.of(row), state, forfeit), place)
            if transcripts is not None:
                transcripts.add(arena.journals[row].transcript_line(seed, names), place)

    def frame(self) -> pd.DataFrame:
        """The rows of `Result.games`, for the deals that have been played to the end from every seat."""
        arena, rows, players, states = self.arena, self.rows, self.players, self.positions.states
        returns, winners, given_up = self.positions.returns(rows), states["winner"], arena.forfeited != NOBODY
        returns[given_up] = 1 / (players - 1)
        returns[given_up, arena.forfeited[given_up]] = -1
        if players == 2:
            winners = np.where(given_up, 1 - arena.forfeited, winners)
        columns = {
            "deal": self.deal,
            "seed": self.seeds,
            "card_set": states["setup"].astype(int),
            "turns": states["turn"].astype(int),
            "truncated": (winners == NOBODY) & ~given_up,
            "winner": np.where(winners == NOBODY, NOBODY, arena.seating[rows, winners]),
        }
        seats = [(index + self.rotation) % players for index in range(players)]
        for index in range(players):
            columns |= {f"seat_{index}": seats[index], f"return_{index}": returns[rows, seats[index]]}
        if any(agent.talks for agent in arena.agents):
            columns["forfeit"] = np.where(given_up, arena.seating[rows, arena.forfeited], NOBODY)
            for index in range(players):
                counts = [arena.journals[row].invalid_replies(seat) for row, seat in enumerate(seats[index].tolist())]
                columns[f"invalid_{index}"] = np.array(counts)
        whole = (states["over"] | given_up).reshape(-1, players).all(axis=1)
        return pd.DataFrame({name: column[whole.repeat(players)] for name, column in columns.items()})
