"""A batch inside `lax.scan`, through `io_callback`:  python examples/with_jax.py [GAME] [GAMES] [STEPS]"""

import sys
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from alchemy_env import Batch, make_game


def as_arrays(step):
    """The parts of a step that have a fixed shape, in types that JAX holds by default."""
    return step.observation, step.action_mask, step.player.astype(np.int32), step.rewards, step.terminated


def make_rollout(games, policy):
    """A compiled function that plays `steps` decisions in every game, and returns what each led to."""
    shapes = tuple(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in as_arrays(games.peek()))

    def step_games(actions):
        return as_arrays(games.step(np.asarray(actions)))

    @partial(jax.jit, static_argnames="steps")
    def rollout(parameters, now, key, steps):
        def decide(now, key):
            observation, mask, player, *_ = now
            actions = jax.random.categorical(key, jnp.where(mask, policy(parameters, observation), -jnp.inf))
            # The games live outside JAX, so the calls must be made once each, and in order.
            then = io_callback(step_games, shapes, actions, ordered=True)
            return then, {"player": player, "action": actions, "rewards": then[3], "terminated": then[4]}

        return jax.lax.scan(decide, now, jax.random.split(key, steps))

    return rollout


def main(game="duel", count=4096, steps=200):
    games = Batch(make_game(game), int(count))
    now = as_arrays(games.reset(seed=0))
    rollout = make_rollout(games, lambda weights, observation: observation[:, :32].astype(jnp.float32) @ weights)
    weights = jnp.zeros((32, len(games.action_names)))
    for key in jax.random.split(jax.random.key(0), 2):  # the first call compiles
        start = time.perf_counter()
        now, played = jax.block_until_ready(rollout(weights, now, key, int(steps)))
    rate = played["action"].size / (time.perf_counter() - start)
    print(f"{rate:,.0f} steps a second; {int(played['terminated'].sum())} games were won")
    return played


if __name__ == "__main__":
    main(*sys.argv[1:])
