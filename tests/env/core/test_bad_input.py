"""Compiled code checks no bounds, so whatever gets past the checks must be a sound position."""

import contextlib
import copy
import json
import tomllib

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from alchemy_agents import make_agent, read_records
from alchemy_agents.core.records import record_line
from alchemy_env import AlchemyEnv, Batch, InputError, make_game, sample_legal
from support import SMALL, advance, both_games, random_steps, small_env, small_game

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
SCALARS = st.integers(-2, 9) | st.sampled_from([127, 300, 2**40, 1.5, True, "", "mage", "fire", "respond", "\x1b"])
JUNK = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.sampled_from(["fire", "x"]), SCALARS)


def damaged(data, value, junk=JUNK):
    """A copy of nested data with one entry replaced or removed."""
    value = place = copy.deepcopy(value)
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not (isinstance(place[key], dict | list) and place[key] and data.draw(st.integers(0, 4))):
            break
        place = place[key]
    if data.draw(st.integers(0, 4)):
        place[key] = data.draw(junk)
    else:
        del place[key]
    return value


def assert_plays_on(env):
    greedy = make_agent("greedy", env)
    for _ in random_steps(env, 12):
        env.game.check(env.positions.states, env.game.setup, "state")
        assert env.positions.legal[0, greedy.act(env)]
        env.reset(options={"snapshot": env.determinize(env.agent_selection, 0)})


@pytest.mark.parametrize("variant", ["duel", "opus3"])
@seeded
@given(data=st.data())
def test_malformed_snapshots(variant, data):
    env = advance(small_env(variant), data.draw(st.integers(0, 90)))
    before, refusal = env.snapshot(), None
    try:
        env.reset(options={"snapshot": damaged(data, before, JUNK | st.none())})
    except InputError as error:
        refusal = str(error)
    if refusal is None:
        assert_plays_on(env)
    else:
        assert (env.snapshot(), refusal.startswith("snapshot"), refusal.isprintable()) == (before, True, True)


@pytest.mark.parametrize("variant", ["duel", "opus3"])
def test_corrupted_states(variant):
    games, rng, refused = Batch(small_game(variant), 1), np.random.default_rng(0), 0
    step = games.reset(seed=0)
    for _ in range(3000):
        good = games.get_state()
        bad = games.get_state()
        offset = bad.dtype.fields[rng.choice(bad.dtype.names)][1]
        bad.view(np.uint8)[min(offset + rng.integers(3), bad.itemsize - 1)] = rng.choice([0, 1, 2, 9, 127, 128, 255])
        try:
            games.set_state([0], bad)
        except InputError:
            refused += 1
            assert games.get_state().tobytes() == good.tobytes()
        games.step(sample_legal(games.peek().action_mask, rng))
        games.game.check(games.get_state(), games.game.setup, "state")
        games.set_state([0], good)
        step = games.step(sample_legal(step.action_mask, rng))
    assert refused > 500


@both_games
@seeded
@given(data=st.data())
def test_malformed_card_files(variant, data, tmp_path_factory):
    name, path = SMALL[variant][0], tmp_path_factory.getbasetemp() / "cards.toml"
    path.write_text(tomli_w.dumps(damaged(data, tomllib.loads(small_game(variant).default_cards_file.read_text()))))
    try:
        env = AlchemyEnv(make_game(name, cards=path))
    except InputError as error:
        refusal = str(error)
    else:
        env.reset(seed=0)
        assert_plays_on(env)
        return
    assert refusal.isprintable()
    assert str(path) in refusal or "unknown goal" in refusal


@both_games
@seeded
@given(data=st.data())
def test_malformed_records(variant, data, tmp_path_factory):
    env, path = advance(small_env(variant), 30), tmp_path_factory.getbasetemp() / "games.jsonl"
    line = record_line(env.game, 0, ["a", "b"], env.actions, env.positions.states[0])
    path.write_text(line + json.dumps(damaged(data, json.loads(line), JUNK | st.none())))
    try:
        *_, replayed = read_records(path, env.game.cards)[1].replay()
    except InputError as error:
        refusal = str(error)
    else:
        assert_plays_on(replayed)
        return
    assert refusal.startswith(f"{path}, line 2: ")


@both_games
@seeded
@given(junk=JUNK | arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_dims=2, max_side=3)))
def test_malformed_arrays(variant, junk):
    games = Batch(small_game(variant), 3)
    actions, states = games.reset(seed=0).action_mask.argmax(axis=1), games.get_state([0])
    for call in (
        lambda: games.step(junk),
        lambda: games.step(actions, where=junk),
        lambda: games.observe(junk),
        lambda: games.get_state(junk),
        lambda: games.set_state(junk, states),
        lambda: games.set_state([0], junk),
        lambda: games.restart(junk),
        lambda: games.reset(seed=junk),
    ):
        before = games.get_state().tobytes()
        try:
            call()
        except InputError:
            assert games.get_state().tobytes() == before
        games.game.check(games.get_state(), games.game.setup, "state")
    with contextlib.suppress(InputError):
        sample_legal(junk, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("duel", {"max_turn": 5}, "did you mean 'max_turns'"),
        ("duel", {"max_turns": 0}, "max_turns must be a whole number from 1"),
        ("duel", {"cards": 3}, "cards must be a path"),
        ("opus", {"num_players": 9}, "from 2 to 8"),
        ("opus", {"goal": "latonna"}, "did you mean 'latona'"),
        ("dual", {}, "did you mean 'duel'"),
    ],
)
def test_wrong_options(name, options, message):
    with pytest.raises(InputError, match=message):
        make_game(name, **options)
