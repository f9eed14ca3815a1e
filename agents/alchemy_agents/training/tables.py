"""The batches of games that a run trains on, and whose turn it is."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.user_code import find_function
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.networks.actor import Actor
from alchemy_agents.training.config import LEAGUE, SELF, Config, Mix, TableSettings
from alchemy_agents.training.learner_games import PAST_SELF
from alchemy_agents.training.memory import Memory
from alchemy_agents.training.rollouts import Rollouts, require_room
from alchemy_env import Game, InputError
from alchemy_env.errors import whole_number
from alchemy_env.jit.fields import Array


class TrainingBatch(NamedTuple):
    """The variants of the game that have the same layout, opponents and turns, and so are played side by side."""

    rollouts: Rollouts
    goals: Array  # goals × variants, as indices of the batch's games; the real goal is last
    memory: Memory | None
    settings: TableSettings

    def deal_goals(self, climbed: float | None) -> int:
        """Deal the goal that is due when this share of the curriculum is done, or all for None. Returns its rung."""
        shorter = len(self.goals) - 1
        rung = 0 if climbed is None else shorter - int(shorter * min(climbed, 1))
        self.rollouts.games.variants = self.goals.ravel() if climbed is None else self.goals[-1 - rung]
        return rung


def whose_turn(batches: Sequence[TrainingBatch], update: int, progress: float) -> TrainingBatch:
    """Those that are due at this share of the run take turns, each for as many updates as its weight."""
    due = [each for each in batches if each.settings.is_due(progress)]
    turns = [each for each in due for _ in range(each.settings.weight)]
    return turns[update % len(turns)]


def variant_of(game: Game, changes: dict[str, Any]) -> Game:
    """`{ at_most = N }` lowers an option to N, and leaves a lower one as it is."""
    options = {"cards": game.cards, **game.options}
    for name, value in changes.items():
        is_cap = isinstance(value, dict) and list(value) == ["at_most"] and type(options.get(name)) is int
        options[name] = min(options[name], whole_number(name, value["at_most"], 0)) if is_cap else value
    return resolve_games(game.id, **options)[0] if changes else game


def _grouped(config: Config, games: Sequence[Game], actor: Actor) -> list[tuple[TableSettings, list[Game]]]:
    groups: dict[tuple[str, str], tuple[TableSettings, list[Game]]] = {}
    for table in config.table_settings:
        for game in games:
            variant = variant_of(game, table.options)
            if variant.action_names != games[0].action_names and not actor.traits.has_agent:
                raise InputError(
                    f"tables: {table.options} changes the game's actions, so one network cannot train on both"
                )
            key = variant.layout_hash, table.model_dump_json(exclude={"options"})
            groups.setdefault(key, (table, []))[1].append(variant)
    if len({layout for layout, _ in groups}) > 1 and not (
        actor.traits.plays_any_table or actor.traits.plays_any_layout
    ):
        raise InputError(f"tables: {actor.title} reads one layout of observations, and these have several")
    for share in {0.0, *(table.until for table in config.table_settings)} - {1.0}:
        if not any(table.is_due(share) for table in config.table_settings):
            raise InputError(f"tables: none is played after {share:g} of the run; change an after or an until")
    return list(groups.values())


def _seated(mix: Mix, make_agent: Callable[[str], Agent]) -> dict[Any, float]:
    if sum(mix.values()) <= 0:
        raise InputError(f'opponents: give at least one a weight above 0, such as "{SELF}"')
    return {{SELF: SELF, LEAGUE: PAST_SELF}.get(name) or make_agent(name): weight for name, weight in mix.items()}


def make_batches(
    config: Config, games: Sequence[Game], actor: Actor, make_agent: Callable[..., Agent], full_state: bool
) -> list[TrainingBatch]:
    ladder = kit_for(games[0]).ladder(games[0]) if config.curriculum.share else []
    if config.curriculum.share and not ladder:
        raise InputError("curriculum.share would have no effect, since this game has no shorter goals; leave it out")
    groups, batches = _grouped(config, games, actor), []
    for table, variants in groups:
        require_room(variants[0], config.ppo.games * len(groups), config.ppo.rollout_steps)
        shorter = [each.replace(**options) for options in ladder for each in variants]
        # One agent for a name, so that its decisions in all seats go into one batch.
        seat = partial(_seated, make_agent=cache(partial(make_agent, game=variants[0])))
        rollouts = Rollouts(
            shorter + variants,
            config.ppo.games,
            seat(table.opponents) if isinstance(table.opponents, dict) else list(map(seat, table.opponents)),
            skip_forced=config.ppo.skip_forced,
            potential=config.shaping.weight,
            progress=config.shaping.progress,
            full_state=full_state,
            starts=config.starts,
            reward=find_function(config.reward, "reward", {}) if config.reward else None,
        )
        memory = Memory(actor, config.ppo.games, variants[0].num_players) if actor.traits.has_memory else None
        goals = np.arange(len(shorter + variants)).reshape(-1, len(variants))
        batches.append(TrainingBatch(rollouts, goals, memory, table))
    return batches
