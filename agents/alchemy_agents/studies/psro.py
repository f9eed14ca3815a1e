"""Policy-space response oracles (Lanctot et al., 2017), with one population for all seats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.core.command import one_command
from alchemy_agents.core.identity import numbered
from alchemy_agents.core.mixture import MIXTURE_FILE, MIXTURE_FORMAT
from alchemy_agents.core.records import Record
from alchemy_agents.core.storage import write_json
from alchemy_agents.evaluation.matches import MAX_GAMES, Result, resolve_games
from alchemy_agents.registry import lasting_name, member_of
from alchemy_agents.studies.folder import conclude, stored_studies, study_folder, write_tables
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.runs import Plan, plan, require_same_code, train_missing
from alchemy_agents.studies.store import Field, Seating
from alchemy_agents.studies.tournament import all_seatings, summarise
from alchemy_agents.training.run_folder import RESULTS_FILE
from alchemy_agents.training.settings import given_settings, load_config
from alchemy_env import InputError
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath
from alchemy_env.jit.rng import derive_seed

_KIND, _RESPONSE, _GAMES = "psro", "response", 1000


@dataclass(frozen=True)
class Population:
    """What `psro` found."""

    folder: Path  # it plays as an agent, and holds each response as a run folder
    mixture: pd.DataFrame  # each member's weight
    payoffs: pd.DataFrame  # each member's mean return at each table
    iterations: pd.DataFrame  # the weights after each iteration


@one_command()
def psro(
    game: str,
    iterations: int = 5,
    out: FilePath | None = None,
    config: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    games: int | None = None,
    resume: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Population:
    """Grow a population by training a best response to its mixture in each iteration.

    `config` and `settings` are as for `train`, but `opponents` names the first members, by default "random". The
    mixture comes from `games` games a matchup, by default 1,000. It is the Nash equilibrium at two seats, and
    alpha-rank at more (Muller et al., 2020). The same call goes on; with `resume`, its settings may be left out.
    """
    given = given_settings(config, settings)
    if resume:
        if not (begun := dict(stored_studies(out, _KIND))):
            raise InputError(f"{out or 'runs/'} holds no population to resume; start one without --resume")
        out = max(begun, key=lambda folder: folder.stat().st_mtime)
        given, games = begun[out]["given"][_RESPONSE] | given, begun[out]["games"] if games is None else games
    named = given.get("opponents", "random")
    first = list(dict.fromkeys(map(str, named) if isinstance(named, list | dict) else [str(named)]))
    given["opponents"] = dict.fromkeys(first, 1.0)
    planned, out, notes = plan(_KIND, game, None, {_RESPONSE: given}, out)
    chosen, games = planned.configs[_RESPONSE], whole_number("games", _GAMES if games is None else games, 1, MAX_GAMES)
    if chosen.tables and all("opponents" in table for table in chosen.tables):
        raise InputError("tables: each names its own opponents, so a response would never meet the population")
    variants = resolve_games(game, **chosen.options)
    seats, players = variants[0].num_players, _first_members(planned, first)
    members = [lasting_name(str(each.spec), variants[0]) for each in players]
    deals = derive_seed("payoffs", chosen.seed)  # not those on which a user would evaluate the mixture
    all_seatings(len(first) + whole_number("iterations", iterations, 1), seats, games, repeats=True)

    with study_folder(out, _KIND, {"games": games}, notes=notes) as folder:
        require_same_code(folder, planned.configs)
        trained = len(list(folder.glob(f"{_RESPONSE}-*/{RESULTS_FILE}")))
        failures: dict[str, Exception] = {}
        played: dict[Seating, Result] = {}
        tables: dict[str, pd.DataFrame] = {}
        mixtures, last = list[pd.DataFrame](), max(iterations, trained)
        for iteration in range(last + 1):
            if iteration:
                run, seed = f"{_RESPONSE}-{iteration}", derive_seed(_RESPONSE, chosen.seed, iteration) % 2**32
                names = [*first, *(str(folder / each) for each in members[len(first) :])]
                mix = {name: weight for name, weight in zip(names, mixtures[-1]["weight"], strict=True) if weight}
                own = _against(mix, chosen.tables, seats) | {"seed": seed}
                response = load_config(game, None, notes["settings"][_RESPONSE] | own)
                step = Plan({run: response}, {run: planned.contents[_RESPONSE]})
                train_missing(folder / f"{_KIND}.json", step, 0, ray, None, failures)
                if failures:
                    break
                players.append(Player(folder / run, variants[0]))
                players[-1].name = run  # so that its matches are kept when the folder moves
                members.append(run)
            field = Field(variants, players, numbered([each.name for each in players]), games, deals, _decisions)
            seatings = all_seatings(len(players), seats, games, repeats=True) if len(players) > 1 else []
            new = [each for each in seatings if each not in played]
            played |= field.play(folder, new, failures, workers=workers, ray=ray)
            if failures:
                break
            found = summarise(field, played.items())
            mixtures.append(_solved(field, found).assign(iteration=iteration))
            tables = found | {"mixture": mixtures[-1][["agent", "weight"]], "iterations": pd.concat(mixtures)}
            if iteration >= max(1, trained):  # a later iteration's files are never replaced by an earlier one's
                _write(folder, tables, members, played)
            if on_progress is not None:
                on_progress(iteration, last)
        found = {name: tables[name] for name in ("mixture", "payoffs", "iterations") if name in tables}
        result = Population(folder, **found) if "payoffs" in found else None
        return conclude(folder, tables, failures, result)


def _first_members(planned: Plan, names: list[str]) -> list[Player]:
    try:
        players = [planned.players[_RESPONSE][name] for name in names]
        for each in players:
            member_of(".", str(each.spec), each.game)
    except (KeyError, InputError):
        raise InputError(f"opponents: a population starts from built-in agents or run folders, not {names}") from None
    if not players:
        raise InputError("opponents: a population starts from at least one agent")
    return players


def _against(mix: dict[str, float], tables: Sequence[dict[str, Any]], seats: int) -> dict[str, Any]:
    """Settings under which each opposing seat draws its own member, also at training tables of other sizes."""
    tables = [{"opponents": [mix] * (table.get("num_players", seats) - 1)} | table for table in tables]
    return {"opponents": [mix] * (seats - 1), "tables": tables}


def _decisions(records: list[Record]) -> dict[str, list[int]]:
    return {"decisions": [len(each.actions) for each in records]}


def _solved(field: Field, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The meta-strategy. A population of one has no ratings."""
    column = "nash_weight" if field.variants[0].num_players == 2 else "alpha_rank"
    weights = tables["ratings"].set_index("agent")[column][list(field.labels)] if tables else pd.Series([1.0])
    return pd.DataFrame({"agent": field.labels, "weight": (weights.abs() / weights.sum()).to_numpy()})


def _write(folder: Path, tables: dict[str, pd.DataFrame], members: list[str], played: dict[Seating, Result]) -> None:
    """The games of the payoff table are part of the method, so their decisions count toward its cost."""
    shares = tables["mixture"].groupby(pd.Series(members), sort=False)["weight"].sum().clip(upper=1).to_dict()
    positions = sum(int(each.games["decisions"].sum()) for each in played.values())
    write_tables(folder, tables)
    write_json(folder / MIXTURE_FILE, {"format": MIXTURE_FORMAT, "shares": shares, "positions": positions})
