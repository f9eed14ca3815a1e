"""Matches between agents, with every deal played from every seat."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.core.agent import Agent, OutageError, Transcriber
from alchemy_agents.core.arena import AgentError, Arena
from alchemy_agents.core.command import one_command
from alchemy_agents.core.identity import seat_names
from alchemy_agents.core.records import LineWriter, MoveLog, record_line, transcript_path
from alchemy_agents.core.storage import superseding
from alchemy_agents.core.threads import threads_for
from alchemy_agents.evaluation.results import Result as Result
from alchemy_agents.evaluation.results import next_look, verdict_on
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import Game, InputError, make_game
from alchemy_env.catalog import option_names
from alchemy_env.core.batch import games_for
from alchemy_env.core.positions import Positions
from alchemy_env.errors import is_list, shown, whole_number
from alchemy_env.formats.files import FilePath, user_path
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.rng import checked_seed, derive_seed, episode_seeds

MAX_GAMES, MAX_ELO = 100_000_000, 2000
_DEALS_AT_ONCE = 1024
# Agents that read histories are slow or paid for, so few games are left unfinished when they are stopped.
_SLOW_GAMES_AT_ONCE = 16


def resolve_games(game: str | Game | Sequence[Game], seats: int | None = None, /, **options: Any) -> list[Game]:
    """The game that a name and options mean, once for each card set. `seats` is the default number of players."""
    if not isinstance(game, str):
        games = [game] if isinstance(game, Game) else game
        if not is_list(games) or not games or not all(isinstance(each, Game) for each in games):
            raise InputError(f'game must be a name such as "duel" or "opus", or a Game, not {shown(game)}')
        return [each.replace(**options) if options else each for each in games]
    if seats is not None and "num_players" in option_names(game):
        options.setdefault("num_players", seats)
    cards = options.pop("cards", None)
    return games_for(lambda card_set: make_game(game, cards=card_set, **options), cards)


@one_command()
def evaluate(
    game: str | Game | Sequence[Game],
    agents: Sequence[AgentSpec],
    games: int = 1000,
    seed: int = 0,
    *,
    record: FilePath | None = None,
    sprt: float | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    on_played: Callable[[Positions, Array], None] | None = None,
    **options: Any,
) -> Result:
    """Play `games` games, rounded up to whole deals, with one agent a seat. Other keywords go to the game.

    `record` names a new file, which gets each game as it finishes. `on_progress` is told the games done and
    their total. With `sprt`, the match ends as soon as the first agent is shown to be stronger or weaker than the
    rest, or a difference of that many Elo is ruled out. If a language model's match stops, the same call goes on.
    `on_played` is shown each batch of final positions, with the first agent's seats.
    """
    if not is_list(agents):
        raise InputError(f"agents must be a list with one agent for each seat, not {shown(agents)}")
    variants = resolve_games(game, len(agents), **options)
    players = variants[0].num_players
    if len(agents) != players:
        raise InputError(f"{variants[0].id} has {players} seats here, but {len(agents)} agents were given")
    deals, seed = -(-whole_number("games", games, 1, MAX_GAMES) // players), checked_seed(seed)
    if sprt is not None and not (isinstance(sprt, Real) and 0 < sprt <= MAX_ELO):
        raise InputError(f"sprt must be a difference in Elo, above 0 and at most {MAX_ELO}, not {shown(sprt)}")
    seated = [make_agent(spec, variants[0], derive_seed("agent", seed, i)) for i, spec in enumerate(agents)]

    slow = any(agent.reads_history for agent in seated)
    at_once = max(1, _SLOW_GAMES_AT_ONCE // players) if slow else _DEALS_AT_ONCE
    names = seat_names(seated, [isinstance(each, str) for each in agents])
    terms = tuple(each.terms() for each in seated)
    done, start, verdict = 0, 0, ""
    frames: list[pd.DataFrame] = []
    with ExitStack() as stack:
        stack.enter_context(threads_for(seated))
        path = None if record is None else user_path(record).absolute()
        settings, talker = repr([variants, names, terms, seed, sprt, path]), _talker_among(seated)
        resumes = talker is not None and stack.enter_context(talker.keeping_answers(settings)).resumes
        records = transcripts = None
        if record is not None and path is not None:
            if resumes:  # the kept answers bring the stopped match's games back
                if path.is_file() and (finished_before := path.read_bytes().count(b"\n")) > deals * players:
                    raise InputError(f"{record} holds {finished_before} games; ask for that many, or name a new file")
                stack.enter_context(superseding(path))
                stack.enter_context(superseding(transcript_path(path)))
            records = stack.enter_context(LineWriter(record))
            if talker is not None:
                transcripts = stack.enter_context(LineWriter(transcript_path(records.path)))

        def keep(rows: Array) -> None:
            nonlocal done
            if records is not None:
                block.write(rows, names, records, transcripts)
            done += len(rows)
            if on_progress is not None:
                on_progress(done, deals * players)

        while start < deals and not verdict:
            end = min(deals, start + at_once, deals if sprt is None else start + next_look(start))
            block, start = _Deals(variants, seated, np.arange(start, end), seed), end
            try:
                block.play(keep, logged=records is not None)
            except AgentError as error:
                call = f"evaluate(..., {games=}, {seed=}{f', {sprt=}' if sprt else ''})"
                notes = ["run it again to go on" if isinstance(error, OutageError) else f"{call} repeats it"]
                notes += [f"{len(records)} finished games are in {record}"] if records else []
                stop = type(error)("; ".join([str(error), *notes]))
                if len(finished := pd.concat([*frames, block.frame()], ignore_index=True)):
                    stop.result = Result(names, finished, terms)
                raise stop from error.__cause__
            frames.append(block.frame())
            if on_played is not None:
                on_played(block.positions, block.rotation)
            if sprt is not None:
                frames = [pd.concat(frames, ignore_index=True)]
                verdict = verdict_on(Result(names, frames[0]), sprt, is_last=start == deals)
    return Result(names, pd.concat(frames, ignore_index=True), terms, verdict)


def play_against(agent: AgentSpec, opponent: AgentSpec, games: Sequence[Game], count: int, seed: int) -> Result:
    """A match with the opponent in every other seat."""
    return evaluate(games, [agent, *[opponent] * (games[0].num_players - 1)], count, seed)


def _talker_among(agents: Sequence[Agent]) -> Transcriber | None:
    return next(filter(None, (agent.transcriber() for agent in agents)), None)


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
        self.log, self.talker = MoveLog(len(rows)), _talker_among(agents)

    def play(self, on_end: Callable[[Array], None], logged: bool) -> None:
        self.arena.on_move, self.arena.on_end = self.log.add if logged else None, on_end
        self.arena.play(self.rows)

    def write(self, rows: Array, agents: Sequence[str], records: LineWriter, transcripts: LineWriter | None) -> None:
        arena = self.arena
        for row in rows.tolist():
            state, seed, place = self.positions.states[row], int(self.seeds[row]), int(arena.game_ids[row])
            names = [agents[index] for index in arena.seating[row]]
            forfeit = None if arena.forfeited[row] == NOBODY else arena.forfeited[row]
            game = self.positions.games[state["setup"]]
            records.add(record_line(game, seed, names, self.log.of(row), state, forfeit), place)
            if transcripts is not None and self.talker is not None:
                transcripts.add(self.talker.transcript_line(arena.histories[row], seed, names), place)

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
        if (talker := self.talker) is not None:
            columns["forfeit"] = np.where(given_up, arena.seating[rows, arena.forfeited], NOBODY)
            for index in range(players):
                tallies = [talker.tally(arena.histories[row], seat) for row, seat in enumerate(seats[index].tolist())]
                columns |= {f"{key}_{index}": np.array([each[key] for each in tallies]) for key in tallies[0]}
        whole = (states["over"] | given_up).reshape(-1, players).all(axis=1)
        return pd.DataFrame({name: column[whole.repeat(players)] for name, column in columns.items()})
