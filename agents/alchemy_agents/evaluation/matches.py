"""Matches between agents, with every deal played from every seat."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.arena import AgentError, Arena
from alchemy_agents.core.records import MoveLog, RecordWriter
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

_DEALS_AT_ONCE = 1024


@dataclass(frozen=True)
class Result:
    """A match. Tuples follow the order in which the agents were given."""

    agents: tuple[str, ...]  # versioned names
    # A row a game: deal, seed, card_set, turns, truncated, winner (an agent's index, -1 for none),
    # and seat_i and return_i for agent i.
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
        return pd.DataFrame(rates | rest)

    def __repr__(self) -> str:
        return self.summary().round(3).to_string(index=False)


def resolve_games(game: str | Game | Sequence[Game], seats: int | None = None, /, **options: Any) -> list[Game]:
    """The game that a name and options mean, once for each card set. `seats` is the default number of players."""
    if not isinstance(game, str):
        games = [game] if isinstance(game, Game) else game
        if not isinstance(games, list | tuple) or not games or not all(isinstance(each, Game) for each in games):
            raise InputError(f'game must be "duel" or "opus", not {shown(game)}')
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

    `record` names a new file for the games' records. `on_progress` is told the games done and their total.
    """
    if not isinstance(agents, list | tuple):
        raise InputError(f"agents must be a list with one agent for each seat, not {shown(agents)}")
    variants = resolve_games(game, len(agents), **options)
    players = variants[0].num_players
    if len(agents) != players:
        raise InputError(f"{variants[0].id} has {players} seats here, but {len(agents)} agents were given")
    deals, seed = -(-whole_number("games", games, 1) // players), checked_seed(seed)
    seated = [make_agent(spec, variants[0], derive_seed("agent", seed, i)) for i, spec in enumerate(agents)]

    frames = []
    with ExitStack() as stack:
        writer = None if record is None else stack.enter_context(RecordWriter(record))
        for start in range(0, deals, _DEALS_AT_ONCE):
            stop = min(start + _DEALS_AT_ONCE, deals)
            try:
                frames.append(_play_deals(variants, seated, np.arange(start, stop), seed, writer))
            except AgentError as error:
                again = f"evaluate(..., games={games}, seed={seed}) repeats it"
                raise AgentError(f"{error}; {again}") from error.__cause__
            if on_progress is not None:
                on_progress(stop * players, deals * players)
    return Result(tuple(agent.name for agent in seated), pd.concat(frames, ignore_index=True))


def _play_deals(
    variants: list[Game], agents: list[Agent], deals: Array, seed: int, writer: RecordWriter | None
) -> pd.DataFrame:
    players = len(agents)
    rows = np.arange(len(deals) * players)
    deal, rotation = deals.repeat(players), rows % players
    seeds = episode_seeds(derive_seed("evaluation", seed), deal, np.zeros_like(deal))
    positions = Positions(variants, len(rows))
    positions.deal(rows, seeds, deal % len(variants))
    arena = Arena(positions, agents)
    arena.seat(rows, (np.arange(players) - rotation[:, None]) % players)
    arena.game_ids[:] = deal * players + rotation
    log = MoveLog()
    arena.on_move = None if writer is None else log.add
    arena.play(rows)

    states, returns = positions.states, positions.returns(rows)
    if writer is not None:
        for row, actions in enumerate(log.by_row(len(rows))):
            names = [agents[index].name for index in arena.seating[row]]
            writer.write(variants[states["setup"][row]], int(seeds[row]), names, actions, states[row])
    truncated = states["winner"] == NOBODY
    columns = {
        "deal": deal,
        "seed": seeds,
        "card_set": states["setup"].astype(int),
        "turns": states["turn"].astype(int),
        "truncated": truncated,
        "winner": np.where(truncated, NOBODY, arena.seating[rows, states["winner"]]),
    }
    for index in range(players):
        seats = (index + rotation) % players
        columns |= {f"seat_{index}": seats, f"return_{index}": returns[rows, seats]}
    return pd.DataFrame(columns)
