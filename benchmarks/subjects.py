"""What is measured. Each function sets a subject up and returns `work()`, which says how many units it did."""

import random
import statistics
import time
import timeit
from contextlib import ExitStack

import numpy as np

from alchemy_env import sample_legal

_UNTIL_EXIT = ExitStack()
# When a default run is timed. Opus's games change over a run, and those with trading are slower.
MOMENTS = {"duel": [None], "opus": [1 / 8, 3 / 8, 5 / 8, 7 / 8]}


def rate(work, seconds):
    units, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        units += work()
    return units / elapsed


def aec(env):
    env.reset(seed=0)

    def work():
        steps = 0
        for _ in env.agent_iter(200):
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(random.choice(seen["action_mask"].nonzero()[0]))
                steps += 1
        if not env.agents:
            env.reset()
        return steps

    return work


def aec_turns(env):
    """Like `aec`, but the units are turns."""
    step = aec(env)

    def work():
        before = env.positions.states["turn"][0]
        step()
        return max(0, int(env.positions.states["turn"][0] - before))

    return work


def batch(games, count_turns=False):
    rng, step = np.random.default_rng(0), games.reset(seed=0)

    def work():
        nonlocal step
        before = step.turn
        step = games.step(sample_legal(step.action_mask, rng, games.threads))
        return np.count_nonzero(step.turn != before) if count_turns else len(games)

    # Past the opening, so that Duels are restarting while the clock runs. Random Opus games hardly ever end.
    for _ in range(400 if games.game.name == "duel" else 30):
        work()
    return work


def pgx_batch(name, size):
    import jax
    import jax.numpy as jnp
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    key = jax.random.PRNGKey(0)
    state, start = jax.jit(jax.vmap(env.init))(jax.random.split(key, size)), env.init(key)

    def step_or_restore(state, action):
        moved = env.step(state, action)
        return jax.tree.map(lambda first, latest: jnp.where(moved.terminated, first, latest), start, moved)

    def step(state, actions, key):
        if name == "connect_four":  # it deals nothing, so a stored start does, and is faster than Pgx's wrapper
            return jax.vmap(step_or_restore)(state, actions)
        return jax.vmap(auto_reset(env.step, env.init))(state, actions, jax.random.split(key, size))

    @jax.jit
    def advance(state, key):
        key, choosing, dealing = jax.random.split(key, 3)
        # One draw a game, as in `sample_legal`; `jax.random.categorical` would draw one for each action.
        totals = jnp.cumsum(state.legal_action_mask, axis=1)
        actions = (totals > jax.random.uniform(choosing, (size, 1)) * totals[:, -1:]).argmax(axis=1)
        return step(state, actions, dealing), key

    def work():
        nonlocal state, key
        state, key = advance(state, key)
        np.asarray(state.observation), np.asarray(state.legal_action_mask)
        return size

    work()
    return work, int(np.prod(env.observation_shape))


def open_spiel(name):
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game(name)
    observer, state = make_observation(game), game.new_initial_state()

    def work():
        nonlocal state
        for _ in range(200):
            while state.is_terminal() or state.is_chance_node():
                if state.is_terminal():
                    state = game.new_initial_state()
                else:
                    state.apply_action(random.choices(*zip(*state.chance_outcomes(), strict=True))[0])
            observer.set_from(state, state.current_player())
            observer.tensor.copy()
            mask = np.array(state.legal_actions_mask(), np.int8)
            state.apply_action(random.choice(mask.nonzero()[0]))
        return 200

    return work, observer.tensor.size


def bare_arrays(game, size):
    """The limit: only filling new observation and mask arrays."""

    def work():
        np.full((size, game.observation.size), 1, np.int8)
        np.full((size, len(game.action_names)), True)
        return size

    return work


def search(games, simulations):
    from alchemy_agents import run_search

    games.reset(seed=0)
    return lambda: int(run_search(games, simulations).visits.sum())


def copies(games):
    games.reset(seed=0)
    return lambda: games.set_state(None, games.get_state()) or len(games)


def trainer_for(game, settings):
    from alchemy_agents.training.processes import started
    from alchemy_agents.training.settings import load_config

    config = load_config(game, None, {"evaluation.curve_points": 0, "threads": 1} | settings)
    return _UNTIL_EXIT.enter_context(started(config))


def training(game, settings, moments=(None,)):
    """An update at each of these shares of the run, or the next one. The units include the value learner's practice."""
    trainer = trainer_for(game, settings)
    practice = trainer.config.learner_settings.get("practice_games", 0)

    def update(moment):
        before = trainer.steps = trainer.steps if moment is None else int(moment * trainer.config.steps)
        return trainer.advance()["steps"] - before + 16 * practice

    return lambda: sum(map(update, moments))


def update_beside_its_limit(game):
    """The GFLOPS of the products in PPO's update, and those of one large product in the same precision."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    trainer = trainer_for(game, {"exploration.noise": 0})  # habits learn from a rollout only once
    trainer.advance()
    learner = trainer.learner
    rollout = learner.rollouts.play(learner.act, trainer.config.ppo.rollout_steps)
    with FlopCounterMode(display=False) as counter:
        learner.learn(rollout, 0)
    square = torch.randn(1024, 1024, dtype=torch.bfloat16 if trainer.actor.uses_bfloat16 else torch.float32)
    update, product = (
        statistics.median(timeit.repeat(work, number=1, repeat=9))
        for work in (lambda: learner.learn(rollout, 0), lambda: square @ square)
    )
    return counter.get_total_flops() / update / 1e9, 2 * len(square) ** 3 / product / 1e9


def tutorial_training(env):
    """MaskablePPO with its defaults on one AEC environment whose seats all pass as one agent."""
    import gymnasium
    from sb3_contrib import MaskablePPO

    class EverySeat(gymnasium.Env):
        observation_space = env.observation_space("player_0")["observation"]
        action_space = env.action_space("player_0")

        def reset(self, seed=None, options=None):
            env.reset(seed)
            return env.last()[0]["observation"], {}

        def step(self, action):
            mover = env.agent_selection
            env.step(action)
            seen, _, terminated, truncated, info = env.last()
            return seen["observation"], env.rewards[mover], terminated, truncated, info

        def action_masks(self):
            return env.observe(env.agent_selection)["action_mask"]

    model = MaskablePPO("MlpPolicy", EverySeat(), device="cpu")
    return lambda: model.learn(model.n_steps).num_timesteps
