"""The agents that a report studies: their game, their names, and their matches."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.analysis.frames import decisions_frame, own_rows
from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.core.identity import numbered
from alchemy_agents.core.names import split_sampling
from alchemy_agents.core.records import Record
from alchemy_agents.evaluation.matches import play_against
from alchemy_agents.networks.history import WEIGHTS_FILE, weights_file
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.registry import AgentSpec, make_agent, that_fit
from alchemy_env import Game, InputError, make_game
from alchemy_env.catalog import game_class


def _weights_of(agent: object) -> Path | None:
    if not isinstance(agent, str | os.PathLike):
        return None
    file = weights_file(split_sampling(str(agent))[0])
    members = sorted(file.parent.glob(f"response-*/{WEIGHTS_FILE}")) if file.name == WEIGHTS_FILE else []  # of PSRO
    return next(filter(os.path.isfile, [file, *members]), None)


def has_weights(agent: object) -> bool:
    """Whether it names a run folder, a population's folder or a weights file."""
    return _weights_of(agent) is not None


def home_game(agents: Sequence[AgentSpec | None], game: str | None = None, **options: Any) -> Game:
    """The game that the first stored agent was trained on, with these options changed. Other agents need `game`."""
    if (file := next(filter(None, map(_weights_of, agents)), None)) is None:
        if game is None:
            raise InputError(f"found no run at {agents[0]}; for another kind of agent, add --game duel or --game opus")
        return make_game(game, **options)
    agent, (about, _) = next(filter(has_weights, agents)), read_weights(file)
    rules = game_class(about["game"])
    if game is not None and game_class(game).name != rules.name:
        raise InputError(f"{agent} was trained on {about['game']}, and cannot play {game}")
    if "cards" not in options and rules.load_cards(None).hash not in about["cards_hashes"]:
        # A run folder has copies of its card files, and its kept weights lie one folder further in.
        folders = file.absolute().parents[:2]
        known = [*rules.built_in_cards, *(path for each in folders for path in sorted(each.glob("cards/*.toml")))]
        options["cards"] = next((each for each in known if rules.load_cards(each).hash in about["cards_hashes"]), None)
        if options["cards"] is None:
            raise InputError(f"{agent} was trained on other cards; give that card file (--cards)")
    return make_game(about["game"], **about["options"] | options)


def by_name(agents: Sequence[AgentSpec], game: Game) -> dict[str, AgentSpec]:
    """The agents under short names that differ: as much of their paths as that takes, or their versioned names."""
    paths = []
    for source in agents:
        if (agent := make_agent(source, game)).talks:
            raise InputError(f"{agent.name} replies in text, and a report would ask it for thousands of games")
        parts = Path(os.path.abspath(str(source))).parts if has_weights(source) else (agent.name,)
        paths.append([part.removesuffix(".safetensors") for part in parts if part != WEIGHTS_FILE])
    for length in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["/".join(parts[-length:]) for parts in paths])) == len(names):
            return dict(zip(names, agents, strict=True))
    return dict(zip(numbered([parts[-1] for parts in paths]), agents, strict=True))


def fitting(opponents: Sequence[AgentSpec], game: Game) -> list[AgentSpec]:
    """Those that can play this game, as they were given."""
    return [each for each in opponents if any(that_fit([each], game))]


def outcomes(agent: AgentSpec, opponents: Mapping[AgentSpec, Game], games: int, seed: int) -> pd.DataFrame:
    """A row for each game against each opponent, in its variant: the deal, and whether it was `won` or `truncated`."""
    matches = []
    for opponent, game in opponents.items():
        rows = play_against(agent, opponent, [game], games, seed).games
        matches.append(rows[["seed", "truncated"]].assign(opponent=str(opponent), won=rows["winner"] == 0))
    return pd.concat(matches).astype({"opponent": pd.CategoricalDtype(list(map(str, opponents)))})


@dataclass(frozen=True)
class Sample:
    """Recorded games of one agent against a table of one opponent."""

    records: list[Record]
    everyone: pd.DataFrame  # the `decisions_frame`
    own: pd.DataFrame  # the agent's rows of it

    @classmethod
    def play(cls, game: Game, name: str, agent: AgentSpec, opponent: str, games: int, seed: int = 0) -> "Sample":
        seats, records = game.num_players, []
        for number, record in enumerate(play_games(game, [agent, *[opponent] * (seats - 1)], games, seed)):
            names = tuple(name if seat == number % seats else each for seat, each in enumerate(record.agents))
            records.append(replace(record, agents=names))
        everyone = decisions_frame(records)
        return cls(records, everyone, own_rows(everyone, seats))

    def typical(self, won: bool) -> Record | None:
        """The game of median length among those that it won, or among the others."""
        numbers = self.own.loc[self.own["won"] == won, "game"].unique()
        ranked = sorted((self.records[number] for number in numbers), key=lambda record: len(record.actions))
        return ranked[len(ranked) // 2] if ranked else None
