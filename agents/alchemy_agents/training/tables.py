"""The games that a run trains on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.training.config import LEAGUE, Config
from alchemy_agents.training.learner_games import SELF
from alchemy_agents.training.rollouts import Rollouts, require_room
from alchemy_agents.training.schedule import Stage
from alchemy_env import Game, InputError
from alchemy_env.jit.fields import Array


class Table(NamedTuple):
    """The variants of the game that share one layout, and so one batch."""

    rollouts: Rollouts
    rungs: Array  # goals × variants, as indices of the batch's games; the real goal is last

    def set_goals(self, stage: Stage) -> None:
        # Imitation covers every rung, so that no goal is new to the network when PPO starts to climb.
        self.rollouts.games.variants = self.rungs.ravel() if stage.imitating else self.rungs[-1 - stage.rung]


def lay_tables(config: Config, games: Sequence[Game], make_agent: Callable[[str, Game], Agent]) -> list[Table]:
    if sum(config.opponents.values()) <= 0:
        raise InputError(f'opponents: give at least one a weight above 0, such as "{SELF}"')
    by_layout: dict[str, list[Game]] = {}
    for changes in config.tables or [{}]:
        for game in games:
            (variant,) = (
                resolve_games(config.game, **{"cards": game.cards, **game.options, **changes}) if changes else [game]
            )
            if variant.action_names != games[0].action_names:
                raise InputError(f"tables: {changes} changes the game's actions, so one network cannot train on both")
            by_layout.setdefault(variant.layout_hash, []).append(variant)
    ladder = kit_for(games[0]).ladder(games[0]) if config.curriculum.share else []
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
            potential=config.shaping.weight > 0,
            progress=config.shaping.progress > 0,
        )
        tables.append(Table(rollouts, np.arange(len(shorter + variants)).reshape(-1, len(variants))))
    return tables
