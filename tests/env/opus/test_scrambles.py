"""Scrambled starts, and the positions that moves lead to."""

import copy

import numpy as np
import pytest

from alchemy_env import InputError, duel_v0, opus_v0, sample_legal

TINY = opus_v0.CardSet.model_validate(
    {
        "goal": "top",
        "elements": {"fire": 8},
        "procedures": {"burning": 1},
        "substances": [
            {
                "name": "base",
                "copies": 3,
                "recipes": [{"procedure": "burning", "inputs": {each: 1}} for each in ("fire", "top")],
            },
            {"name": "top", "copies": 1, "recipes": [{"procedure": "burning", "inputs": {"base": 3}}]},
        ],
    }
)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_players": 8},
        {"goal": "latona"},
        {"cards": "market", "num_players": 6},
        {"cards": TINY},
        {"cards": opus_v0.random_cards(3)},
    ],
)
def test_a_scramble_puts_every_card_in_one_place(options):
    games = opus_v0.batch(300, **options)
    for scramble in (np.arange(300) % 40, "any", 10**6):
        games.reset(seed=1, scramble=scramble)
        states = games.positions.states
        games.game.check(states, games.positions.setups, "scrambled")
        assert (states["hand_sizes"][:, : games.num_players] == [6, *[5] * (games.num_players - 1)]).all()
        assert not states["tables"][:, :, games.game.setup["goal"][0]].any()


def test_each_seat_is_at_most_that_many_productions_from_the_goal():
    env, means = opus_v0.env(), []
    for depth in (1, 3, 6):
        lengths = []
        for seed in range(20):
            env.reset(seed=seed, options={"scramble": depth})
            lengths += [len(env.game.shortest_plan(table)) for table in env.snapshot()["tables"]]
        assert min(lengths) >= 1
        assert max(lengths) == depth
        means.append(np.mean(lengths))
    assert means == sorted(set(means))


def test_a_batch_scrambles_every_episode_as_the_environment_would():
    options = {"cards": "market", "max_rounds": 2, "max_offers": 0}
    games, env, depths = opus_v0.batch(3, **options), opus_v0.env(**options), [0, 1, 2]
    step, rng = games.reset(seed=0, scramble=depths), np.random.default_rng(0)
    while not (step := games.step(sample_legal(step.action_mask, rng))).truncated[1]:
        pass
    env.reset(seed=int(games.seeds[1]), options={"scramble": 1})
    assert games.snapshot(1) == env.snapshot()
    assert env.snapshot()["tables"][0]
    assert (step.observation[1] == env.last()[0]["observation"]).all()
    assert (step.action_mask[1] == env.last()[0]["action_mask"]).all()
    games.reset(seed=0, scramble=depths)
    env.reset(seed=int(games.seeds[0]))
    assert games.snapshot(0) == env.snapshot()
    games.reset()
    assert not games.positions.states["tables"].any()


@pytest.mark.parametrize("depth", [-1, 1.5, True, "6", [1, 2], 10**30, {}])
def test_a_bad_depth_is_refused_and_the_game_goes_on(depth):
    env = opus_v0.env()
    env.reset(seed=0)
    before = env.snapshot()
    with pytest.raises(InputError, match="scramble"):
        env.reset(seed=1, options={"scramble": depth})
    assert env.snapshot() == before


def test_a_game_without_scrambles_says_so():
    with pytest.raises(InputError, match="no scrambled starts"):
        duel_v0.batch(2).reset(scramble=3)


@pytest.mark.parametrize(
    "make",
    [duel_v0.env, lambda: opus_v0.env(cards="market", num_players=3), lambda: opus_v0.env(cards=TINY, offers="pairs")],
)
def test_successors_are_what_the_mover_sees_next_whatever_is_hidden(make):
    env, other, rng = make(), make(), np.random.default_rng(0)
    env.reset(seed=0)
    for _ in range(60):
        if not env.in_progress:
            assert len(env.successors().action) == 0
            env.reset()
        mover, before, outcomes = env.agent_selection, env.snapshot(), env.successors()
        assert env.snapshot() == before
        assert outcomes.action.tolist() == np.flatnonzero(env.last()[0]["action_mask"]).tolist()
        other.reset(options={"snapshot": env.determinize(mover, 5)})
        assert (other.successors().observation == outcomes.observation).all()
        chosen = rng.integers(len(outcomes.action))
        env.step(outcomes.action[chosen])
        assert (env.observe(mover)["observation"] == outcomes.observation[chosen]).all()
        assert (env.rewards[mover], env.terminations[mover]) == (outcomes.reward[chosen], outcomes.terminated[chosen])


def test_a_batchs_successors_name_their_games_and_the_winning_moves():
    games = opus_v0.batch(200, max_offers=0)
    step = games.reset(seed=0, scramble=1)
    outcomes = games.successors()
    assert np.array_equal(np.nonzero(step.action_mask), (outcomes.row, outcomes.action))
    assert outcomes.terminated.any()
    assert (outcomes.reward == outcomes.terminated).all()
    actions = step.action_mask.argmax(axis=1)
    actions[outcomes.row[outcomes.terminated]] = outcomes.action[outcomes.terminated]
    assert set(np.flatnonzero(copy.deepcopy(games).step(actions).terminated)) == set(outcomes.row[outcomes.terminated])
    assert set(games.successors([7]).row) == {7}
