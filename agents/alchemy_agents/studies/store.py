"""The one store of matches: it hands back those that are provably the same, and plays the rest on every core."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from alchemy_agents.analysis.sampling import recorded_match
from alchemy_agents.core.records import Record
from alchemy_agents.core.storage import write_json
from alchemy_agents.evaluation.matches import Result, evaluate
from alchemy_agents.formats.studies import MATCH_FORMAT, upgrade_match
from alchemy_agents.interop.journal import keeping_answers
from alchemy_agents.registry import AgentSpec, Provided, providing
from alchemy_agents.studies.folder import stored
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.workers import run_tasks, worker_count
from alchemy_env import Game
from alchemy_env.formats.files import content_hash

Seating: TypeAlias = tuple[int, ...]  # indices of players; the last takes any seats that are left


class Match(NamedTuple):
    """The arguments of an `evaluate`."""

    variants: Sequence[Game]
    players: Sequence[Player]  # one a seat
    games: int
    seed: int
    measure: Callable[[list[Record]], Mapping[str, Any]] | None = None  # further columns, from the games' records

    def stamp(self) -> str:
        """A checksum of all that decides its games."""
        rules = [[each.id, each.options, each.cards_hash] for each in self.variants]
        players = [[each.name, each.identity] for each in self.players]
        return content_hash([rules, players, self.games, self.seed, self.measure and self.measure.__qualname__])


@dataclass(frozen=True)
class Field:
    """Players who meet in several seatings, all on the same deals."""

    variants: Sequence[Game]
    players: Sequence[Player]
    labels: Sequence[str]
    games: int
    seed: int
    measure: Callable[[list[Record]], Mapping[str, Any]] | None = None

    def play(
        self, folder: Path, seatings: Iterable[Seating], failures: dict[str, Exception], **where: Any
    ) -> Iterator[tuple[Seating, Result]]:
        """As by `play_matches`, which gets `where`. `failures` go by the players' labels."""
        by_key = {"-".join(map(str, seating)): seating for seating in seatings}
        errors: dict[str, Exception] = {}
        matches = {key: self._match(seating) for key, seating in by_key.items()}
        for key, result in play_matches(folder, matches, failures=errors, **where):
            yield by_key[key], result
        failures |= {self.title(by_key[key]): error for key, error in errors.items()}

    def title(self, seating: Seating) -> str:
        return " vs ".join(self.labels[index] for index in seating)

    def _match(self, seating: Seating) -> Match:
        seats = seating + seating[-1:] * (self.variants[0].num_players - len(seating))
        return Match(self.variants, [self.players[index] for index in seats], self.games, self.seed, self.measure)


def play_matches(
    folder: Path,
    matches: Mapping[str, Match],
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    failures: dict[str, Exception] | None = None,
) -> Iterator[tuple[str, Result]]:
    """Yield each key with its result, in no fixed order, and keep it as `folder`/matches/KEY.json.

    The errors of failed matches go into `failures` by key; without that, the first is raised after the others.
    """
    home = folder.absolute() / "matches"
    home.mkdir(exist_ok=True)
    missing: dict[str, str | None] = {}  # with the checksum of another match that has its place
    for key, match in matches.items():
        data = stored(home / f"{key}.json", MATCH_FORMAT, partial(_checked, key))
        if data is not None and _is_same(match, data):
            yield key, _result(match, data)
        else:
            missing[key] = None if data is None else content_hash(data)
    again = {each.name for key in missing if missing[key] for each in matches[key].players if not each.is_provable}
    if again:
        names = ", ".join(sorted(again))
        warnings.warn(
            f"the matches of {names} are played again; to keep them, give the very object a `version` of its own",
            stacklevel=3,
        )

    # A model's answers are kept in the folder as they come, which a node of a cluster may not see.
    bound = {key for key in missing for each in matches[key].players if each.is_live or (each.talks and ray)}
    here = bound if ray is not None or worker_count(workers) else set(missing)
    away = ((key, _task(key, matches[key], home, False)) for key in missing if key not in here)
    own = ((key, _task(key, matches[key], home, True)) for key in missing if key in here)
    finished = chain(run_tasks(away, workers, ray, failures=failures), run_tasks(own, 0, failures=failures))
    for done, (key, games) in enumerate(finished, len(matches) - len(missing) + 1):
        match, file = matches[key], home / f"{key}.json"
        about = {"agents": [{"name": each.name, "terms": each.terms} for each in match.players], "stamp": match.stamp()}
        data = {"format": MATCH_FORMAT, **about, "games": games, "checksum": content_hash([key, games])}
        if missing[key] not in (None, content_hash(data)):
            (home / "earlier").mkdir(exist_ok=True)
            file.replace(home / "earlier" / f"{key}-{missing[key]}.json")
        write_json(file, data)
        if on_progress is not None:
            on_progress(done + len(failures or ()), len(matches))
        yield key, _result(match, data)


def _checked(key: str, stored: dict[str, Any]) -> dict[str, Any]:
    data = upgrade_match(key, stored)
    if data["checksum"] != content_hash([key, data["games"]]) or len(set(map(len, data["games"].values()))) != 1:
        raise ValueError("it is not whole")
    return data


def _is_same(match: Match, data: dict[str, Any]) -> bool:
    if data["stamp"] is None:  # its study's settings vouch for names and weights alone
        return all(each.is_plain for each in match.players)
    return all(each.is_provable for each in match.players) and data["stamp"] == match.stamp()


def _result(match: Match, data: dict[str, Any]) -> Result:
    names, terms = zip(*((each.name, each.terms) for each in match.players), strict=True)
    return Result(names, pd.DataFrame(data["games"]), terms)


def _task(key: str, match: Match, home: Path, stays: bool) -> Callable[[], Any]:
    names = {player: f"player {index}" for index, player in enumerate(match.players) if not player.is_live}
    packed = {(name, match.variants[0].layout_hash): player.packed(stays) for player, name in names.items()}
    seats = [names.get(player, player.spec) for player in match.players]
    return partial(_play, match._replace(players=()), seats, packed, home, [key, match.stamp()])


def _play(match: Match, seats: list[AgentSpec], packed: Provided, home: Path, identity: object) -> Any:
    with providing(packed), keeping_answers(identity, home):
        if match.measure is None:
            return evaluate(list(match.variants), seats, match.games, match.seed).games.to_dict("list")
        result, records = recorded_match(list(match.variants), seats, match.games, match.seed)
        return result.games.assign(**match.measure(records)).to_dict("list")
