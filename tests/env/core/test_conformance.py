"""What holds for any game. test_processes.py runs this file again with Numba's bounds checks on."""

import copy
import json
import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, seed_test

from alchemy_env import AlchemyEnv, Batch, IllegalActionError, InputError, duel_v0, opus_v0, sample_legal
from support import SMALL, advance, mask_of, random_steps, restored
from support import small_game as built_in_game
from third_games import THIRD_GAMES

OTHERS = [name for name, rules in THIRD_GAMES.items() if name != rules.name]
every_game = pytest.mark.parametrize("variant", [*SMALL, *OTHERS])
one_of_each = pytest.mark.parametrize("variant", ["duel", "opus-no-trade", *OTHERS])


def small_game(variant):
    return THIRD_GAMES[variant]() if variant in OTHERS else built_in_game(variant)


def small_env(variant, seed=0, **settings):
    env = AlchemyEnv(small_game(variant), **settings)
    env.reset(seed=seed)
    return env


def views(env):
    return [{key: array.tolist() for key, array in env.observe(agent).items()} for agent in env.possible_agents]


@every_game
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoo_conformance(variant):
    api_test(small_env(variant), num_cycles=300)
    seed_test(lambda: small_env(variant), num_cycles=100)


def test_registered_ids():
    assert pettingzoo.make("aec", "alchemy/duel-v0", max_cycles=5).game.options == {"max_turns": 10}
    assert pettingzoo.make("aec", "alchemy/opus-v0", num_players=3, max_cycles=5).game.options["max_rounds"] == 5


@every_game
def test_random_play_in_a_batch_equals_the_environment(variant):
    game, rng = small_game(variant), np.random.default_rng(0)
    games, envs = Batch(game, 3), [AlchemyEnv(game) for _ in range(3)]
    step, finished = games.reset(seed=5), 0
    assert len(set(game.action_names)) == len(game.action_names)
    for env, seed in zip(envs, games.seeds, strict=True):
        env.reset(seed=int(seed))
    for count in range(1500):
        game.check(games.get_state(), game.setup, "state")
        for index, env in enumerate(envs):
            seen = env.last()[0]
            assert np.array_equal(seen["observation"], step.observation[index])
            assert np.array_equal(seen["action_mask"], step.action_mask[index])
            assert seen["action_mask"].dtype == np.int8
            assert env.agent_selection == f"player_{step.player[index]}"
            if count % 50 == 0:
                assert env.observation_space(env.agent_selection).contains(seen)
                assert env.state_space.contains(env.state())
                assert np.array_equal(env.state(), games.state()[index])
                assert np.array_equal(env.observe("player_1")["observation"], games.observe(1)[index])
                assert sum(any(view["action_mask"]) for view in views(env)) == 1
                twin = restored(env, json.loads(json.dumps(env.snapshot())))
                assert (twin.snapshot(), views(twin)) == (env.snapshot(), views(env))
        actions = sample_legal(step.action_mask, rng)
        step = games.step(actions)
        last_views = iter(step.final_observation)
        for index, env in enumerate(envs):
            env.step(actions[index])
            assert list(env.rewards.values()) == pytest.approx(step.rewards[index])
            assert env.terminations["player_0"] == step.terminated[index]
            assert env.truncations["player_0"] == step.truncated[index]
            if not env.in_progress:
                finished += 1
                assert next(last_views).tolist() == [view["observation"] for view in views(env)]
                assert views(restored(env, env.snapshot())) == views(env)
                env.reset(seed=int(games.seeds[index]))
    assert finished


@one_of_each
def test_rewards_and_last_agree_and_each_agent_ends_once(variant):
    env, outcomes = small_env(variant), set()
    for seed in range(12):
        env.reset(seed=seed)
        from_last, from_rewards, ended = dict.fromkeys(env.agents, 0), dict.fromkeys(env.agents, 0), []
        for agent in env.agent_iter():
            seen, reward, won, cut, _ = env.last()
            from_last[agent] += reward
            if won or cut:
                ended.append(agent)
                outcomes.add((won, cut))
                assert not seen["action_mask"].any()
            env.action_space(agent).seed(len(env.actions))
            env.step(None if won or cut else env.action_space(agent).sample(seen["action_mask"]))
            for name, each in env.rewards.items():
                from_rewards[name] += each
        assert (from_last, sorted(ended), sum(from_last.values())) == (from_rewards, env.possible_agents, 0)
    assert outcomes - {(False, True)} == {(True, False)}
    assert variant in OTHERS or (False, True) in outcomes


@one_of_each
def test_action_types(variant):
    env = small_env(variant)
    for convert in (int, np.int64, np.int8, np.array):
        env.step(convert(mask_of(env).argmax()))
    before, action = env.snapshot(), int(mask_of(env).argmax())
    for wrong in (float(action), True, np.bool_(True), "0", None, -1, 10**30, np.array([action]), np.array(0.0)):
        with pytest.raises(IllegalActionError):
            env.step(wrong)
    with pytest.raises(IllegalActionError, match=f"illegal for.*legal: {action} "):
        env.step(mask_of(env).argmin())
    assert env.snapshot() == before


def test_forfeit():
    env = small_env("opus3", illegal="forfeit")
    with pytest.warns(UserWarning, match="forfeited") as warned:
        env.step(mask_of(env).argmin())
    assert (len(warned), list(env.rewards.values()), all(env.terminations.values())) == (1, [-1, 0.5, 0.5], True)
    assert not mask_of(env).any()


@every_game
def test_determinize_keeps_the_view_and_ignores_the_hidden_cards(variant):
    env = small_env(variant)
    for step in random_steps(env, 400):
        if step > 3 and step % 25 and env.snapshot().get("phase") != "respond":
            continue
        seat = step % env.max_num_agents
        agent = env.possible_agents[seat]
        twin = restored(env, env.determinize(agent, 1))
        assert views(twin)[seat] == views(env)[seat]
        assert twin.determinize(agent, 2) == env.determinize(agent, 2)
        assert twin.seat_view(agent) == env.seat_view(agent)
        hides_cards = env.seat_view(agent) | {"viewer": None} != env.seat_view(None)
        assert any(env.determinize(agent, seed) != twin.snapshot() for seed in range(2, 22)) == hides_cards
        assert variant in OTHERS or hides_cards == (variant != "duel")


@pytest.mark.parametrize("variant", ["duel", "opus2"])
def test_exchanging_the_seats_gives_the_same_observation(variant):
    def flipped(key, value):
        if value is not None and key in ("player", "active", "winner", "to", "taker", "offer_to"):
            return 1 - value
        if key == "top_faces":
            return {card: 1 - seat for card, seat in value.items()}
        if key == "waiting":
            return [1 - seat for seat in value]
        if isinstance(value, dict):
            return {name: flipped(name, entry) for name, entry in value.items()}
        by_seat = ("characters", "inventories", "homes", "hands", "tables", "known", "last_offers")
        return [flipped("", entry) for entry in value[::-1]] if key in by_seat else value

    env = small_env(variant)
    twin = copy.deepcopy(env)
    for _ in random_steps(env, 200):
        twin.reset(options={"snapshot": flipped("", env.snapshot())})
        assert views(twin) == views(env)[::-1]


@one_of_each
def test_returned_arrays_belong_to_the_caller(variant):
    env, games, rng = advance(small_env(variant), 3), Batch(small_game(variant), 4), np.random.default_rng(0)
    kept, expected = env.last()[0], views(env)
    for array in env.observe(env.agent_selection).values():
        array[:] = 1
    assert views(env) == expected
    first = games.reset(seed=0)
    arrays = [*kept.values(), *first]
    copies = [array.copy() for array in arrays]
    advance(env, 5)
    second = games.step(sample_legal(first.action_mask, rng))
    assert all(map(np.array_equal, arrays, copies))
    second.action_mask[:] = True
    assert not games.peek().action_mask.all()


@one_of_each
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_copies_go_on_identically_and_independently(variant, clone):
    env = advance(small_env(variant), 20)
    twin, before = clone(env), env.snapshot()
    advance(twin)
    assert env.snapshot() == before
    assert (advance(env).snapshot(), env.history()) == (twin.snapshot(), twin.history())
    games = Batch(env.game, 3)
    actions = games.reset(seed=1).action_mask.argmax(axis=1)
    assert np.array_equal(clone(games).step(actions).observation, games.step(actions).observation)


@one_of_each
def test_reset_without_a_seed_goes_on_reproducibly(variant):
    def deals():
        env = small_env(variant, seed=3)
        return [json.dumps(env.reset() or [env.deal_seed, env.snapshot()]) for _ in range(3)]

    assert deals() == deals()
    assert len(set(deals())) == 3
    games = Batch(small_game(variant), 64)
    seeds = [set(games.reset(seed) and games.seeds) for seed in (0, None, 1)]
    assert len(set.union(*seeds)) == 3 * 64


@one_of_each
def test_batch_moves_only_where_asked_and_rejects_a_call_whole(variant):
    games = Batch(small_game(variant), 3)
    step, before = games.reset(seed=0), games.state()
    actions = step.action_mask.argmax(axis=1)
    actions[2] = step.action_mask[2].argmin()
    with pytest.raises(IllegalActionError, match="in game 2"):
        games.step(actions)
    assert np.array_equal(games.state(), before)
    saved = games.get_state([0])
    games.step(actions, where=np.array([True, False, False]))
    assert (games.state() != before).any(axis=1).tolist() == [True, False, False]
    games.set_state([0, 2], saved)
    assert np.array_equal(games.peek().observation, step.observation[[0, 1, 0]])


@one_of_each
def test_without_autoreset_games_end_once_and_stay(variant):
    games, rng = Batch(small_game(variant), 8, autoreset=False), np.random.default_rng(0)
    step, endings = games.reset(seed=0), np.zeros(8)
    while not games.done.all():
        step = games.step(sample_legal(step.action_mask, rng))
        endings += step.terminated | step.truncated
    assert (endings.tolist(), step.action_mask.any()) == ([1] * 8, False)


def test_a_batch_can_hold_different_card_sets():
    sets = [duel_v0.random_cards(seed) for seed in range(3)]
    games = duel_v0.batch(4, cards=sets)
    for _ in range(2):
        step = games.reset()
        for index, (seed, which) in enumerate(zip(games.seeds, games.card_sets, strict=True)):
            env = duel_v0.env(cards=sets[which])
            env.reset(seed=int(seed))
            assert np.array_equal(env.last()[0]["observation"], step.observation[index])
    assert games.card_sets.tolist() == [1, 2, 0, 1]


@one_of_each
def test_snapshots_of_other_options_or_cards_are_refused(variant):
    env = small_env(variant)
    for key, value in (("cards_hash", "0" * 16), ("options", {"max_turns": 7}), ("format", 2), ("game", "chess")):
        with pytest.raises(InputError, match=key.removesuffix("s")):
            env.reset(options={"snapshot": env.snapshot() | {key: value}})


@pytest.mark.parametrize("width", [0, 1, 7, 8, 9, 44, 62, 63, 64, 126, 127, 700])
def test_sample_legal_takes_the_legal_action_at_its_draw(width):
    rng = np.random.default_rng(1)
    masks = rng.random((500, width)) < np.linspace(0, 1, 500)[:, None]
    draws = np.random.default_rng(0).random(500)
    legal = [mask.nonzero()[0] for mask in masks]
    expected = [ids[int(draw * len(ids))] if len(ids) else -1 for ids, draw in zip(legal, draws, strict=True)]
    assert sample_legal(masks, np.random.default_rng(0)).tolist() == expected


@pytest.mark.parametrize("width", [1, 7, 8, 44, 231])
def test_sample_legal_is_uniform(width):
    mask = np.arange(width) % 3 == (width - 1) % 3
    counts = np.bincount(sample_legal(np.tile(mask, (60_000, 1)), np.random.default_rng(0)), minlength=width)
    assert not counts[~mask].any()
    assert counts[mask] == pytest.approx(60_000 / mask.sum(), rel=0.16)


def test_opus_states_are_copied_without_their_unused_seats_and_fit_only_such_a_table():
    games, twin = opus_v0.batch(8, num_players=3), opus_v0.batch(8, num_players=3)
    step, rng = games.reset(seed=0), np.random.default_rng(0)
    twin.reset(seed=1)
    for _ in range(300):
        step = games.step(sample_legal(step.action_mask, rng))
    states = games.get_state()
    twin.set_state(None, states)
    assert twin.positions.states.tobytes() == games.positions.states.tobytes()
    assert states["hands"].shape[1] == 3
    larger = opus_v0.batch(8, num_players=4)
    larger.reset(seed=0)
    with pytest.raises(InputError, match="with these seats and cards"):
        larger.set_state(None, states)
