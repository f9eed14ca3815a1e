"""The games that a run trains on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.classes import find_function
from alchemy_agents.core.kit import kit_for
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import LEAGUE, Config
from alchemy_agents.training.learner_games import SELF
from alchemy_agents.training.memory import Memory
from alchemy_agents.training.rollouts import Rollouts, require_room
from alchemy_agents.training.schedule import Stage
from alchemy_env import Game, InputError
from alchemy_env.errors import whole_number
from alchemy_env.jit.fields import Array


class Table(NamedTuple):
    """The variants of the game that share one layout, and so one batch."""

    rollouts: Rollouts
    rungs: Array  # goals × variants, as indices of the batch's games; the real goal is last
    memory: Memory | None

    def prepare(self, stage: Stage) -> None:
        if self.memory is not None:
            self.memory.begin_rollout()
        # Imitation covers every rung, so that no goal is new to the network when PPO starts to climb.
        self.rollouts.games.variants = self.rungs.ravel() if stage.imitating else self.rungs[-1 - stage.rung]


def _changed(game: Game, changes: dict[str, Any]) -> Game:
    """`{ at_most = N }` lowers an option to N, and leaves a lower one as it is."""
    options = {"cards": game.cards, **game.options}
    for name, value in changes.items():
        is_cap = isinstance(value, dict) and list(value) == ["at_most"] and type(options.get(name)) is int
        options[name] = min(options[name], whole_number(name, value["at_most"], 0)) if is_cap else value
    return resolve_games(game.id, **options)[0] if changes else game


def lay_tables(
    config: Config, games: Sequence[Game], actor: Actor, make_agent: Callable[[str, Game], Agent]
) -> list[Table]:
    if sum(config.opponents.values()) <= 0:
        raise InputError(f'opponents: give at least one a weight above 0, such as "{SELF}"')
    by_layout: dict[str, list[Game]] = {}
    for changes in config.tables or [{}]:
        for game in games:
            variant = _changed(game, changes)
            if variant.action_names != games[0].action_names and not actor.traits.has_agent:
                raise InputError(f"tables: {changes} changes the game's actions, so one network cannot train on both")
            by_layout.setdefault(variant.layout_hash, []).append(variant)
    if len(by_layout) > 1 and not (actor.traits.plays_any_table or actor.traits.plays_any_layout):
        raise InputError(f"tables: {actor.title} reads one layout of observations, and these have several")
    ladder = kit_for(games[0]).ladder(games[0]) if config.curriculum.share else []
    if config.curriculum.share and not ladder:
        raise InputError("curriculum.share would have no effect, since this game has no shorter goals; leave it out")
    tables = []
    for variants in by_layout.values():
        require_room(variants[0], config.ppo.games * len(by_layout), config.ppo.rollout_steps)
        shorter = [each.replace(**options) for options in ladder for each in variants]
        rollouts = Rollouts(
            shorter + variants,
            config.ppo.games,
            {
                name if name == SELF else make_agent(name, variants[0]): weight
                for name, weight in config.opponents.items()
                if name != LEAGUE
            },
            skip_forced=config.ppo.skip_forced,
            potential=config.shaping.weight,
            progress=config.shaping.progress,
            full_state=actor.traits.has_critic,
            starts=config.starts,
            reward=find_function(config.reward, "reward", {}) if config.reward else None,
        )
        memory = Memory(actor, config.ppo.games, variants[0].num_players) if actor.traits.has_memory else None
        tables.append(Table(rollouts, np.arange(len(shorter + variants)).reshape(-1, len(variants)), memory))
    return tables
