import pickle
import shutil
import subprocess
import sys
import unittest
from collections import Counter

import numpy as np
import pyspiel
import pytest
from absl import flags
from open_spiel.integration_tests import api_test
from open_spiel.python.algorithms import cfr, generate_playthrough
from open_spiel.python.observation import make_observation
from open_spiel.python.tests import games_sim_test

from alchemy_agents import evaluate, read_records
from alchemy_env import IllegalActionError, InputError, make_game, opus_v0
from alchemy_env.interop.openspiel import Mirror, spiel_game
from support import ROOT, TEA

TINY = ROOT / "examples" / "tiny_opus.toml"


def after(game, history):
    state = game.new_initial_state()
    for action in history:
        state.apply_action_with_legality_check(action)
    return state


def seen_by(state, seat):
    strings = state.information_state_string(seat), state.observation_string(seat)
    return *strings, state.information_state_tensor(seat), state.observation_tensor(seat)


def recorded(folder, game, agent="greedy", games=1):
    evaluate(game, [agent] * game.num_players, games, record=folder / "games.jsonl")
    return read_records(folder / "games.jsonl", game.cards)


@pytest.mark.parametrize(
    "name",
    [
        "duel(max_turns=12)",
        "duel(max_turns=12,optional_energy=ask)",
        "opus(players=3,max_rounds=2,max_offers=1)",
        "opus(cards=market,players=4,offers=pairs,max_rounds=2,sorted_deal=true)",
        f"opus(cards={TINY},max_rounds=8,max_offers=0)",
    ],
    ids=lambda name: name[:16],
)
def test_openspiels_own_test_passes(name):
    game = pyspiel.load_game(f"python_alchemy_{name}")
    pyspiel.random_sim_test(game, num_sims=2, serialize=True, verbose=False)
    np.random.seed(0)  # noqa: NPY002  (OpenSpiel's checks draw from it)
    games_sim_test.GamesSimTest().sim_game(game)


@pytest.mark.parametrize("name", ["duel(max_turns=3)", "opus(cards=market,players=3,max_rounds=1,max_offers=1)"])
def test_openspiels_api_test_passes_and_its_playthrough_replays(name, tmp_path):
    name = f"python_alchemy_{name}"
    held = {"game_name": name, "game": pyspiel.load_game(name)}
    checks = type("Checks", (api_test.EnforceAPIOnPartialTreeBase,), held)
    result = unittest.defaultTestLoader.loadTestsFromTestCase(checks).run(unittest.TestResult())
    assert (result.errors, result.failures) == ([], [])
    assert result.testsRun >= 5
    (tmp_path / "playthrough").write_text(generate_playthrough.playthrough(name, None, seed=0), "utf-8")
    flags.FLAGS.mark_as_parsed()
    written, replayed = generate_playthrough.replay(str(tmp_path / "playthrough"))
    assert written == replayed


def test_pickles_of_a_game_with_a_card_file_open_where_that_file_is_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TINY, "mine.toml")
    game = pyspiel.load_game("python_alchemy_opus(cards=mine.toml,max_rounds=1,max_offers=0,sorted_deal=true)")
    solver, state = cfr.CFRSolver(game), Mirror(game, seed=0).state
    solver.evaluate_and_update_policy()
    kept = game, state, solver.average_policy(), pyspiel.serialize_game_and_state(game, state)
    (tmp_path / "mine.toml").unlink()
    report = "[str(kept[0]), kept[1].history(), kept[2].action_probabilities(kept[1]), str(load(kept[3])[1])]"
    program = "import pickle, sys; kept = pickle.load(sys.stdin.buffer)\n"
    program += f"from pyspiel import deserialize_game_and_state as load; print(ascii({report}))"
    elsewhere = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(kept), stdout=subprocess.PIPE)
    expected = [str(game), state.history(), kept[2].action_probabilities(state), str(state)]
    assert elsewhere.stdout.decode().strip() == ascii(expected)
    with pytest.raises(InputError, match="cut off"):
        pyspiel.load_game("python_alchemy_opus", {"cards": game.get_parameters()["cards"][:-8]})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("duel", {}),
        ("duel", {"optional_energy": "ask"}),
        ("opus", {"cards": "market", "num_players": 4}),
        ("opus", {"cards": TEA, "goal": "tea", "offers": "pairs"}),
    ],
)
def test_records_replay_to_the_same_result(name, options, tmp_path):
    for record in recorded(tmp_path, make_game(name, **options), games=4):
        mirror = Mirror(record.game, record.seed)
        for env, action in zip(record.replay(), (*record.actions, None), strict=True):
            if action is not None:
                seen, state = env.observe(env.agent_selection), mirror.state
                assert state.current_player() == env.seat(env.agent_selection)
                assert state.legal_actions_mask() == seen["action_mask"].tolist()
                assert state.observation_tensor() == seen["observation"].tolist()
                mirror.follow(action)
        assert after(mirror.state.get_game(), mirror.state.history()).returns() == list(env.rewards.values())
        assert mirror.state.returns()[record.winner] == 1


def deals(state, key, chance=1.0):
    if not state.is_chance_node():
        return Counter({key(state): chance})
    return sum((deals(state.child(each), key, chance * odds) for each, odds in state.chance_outcomes()), Counter())


def test_chance_has_the_true_probabilities():
    cards = opus_v0.load_cards(TINY).model_dump() | {"elements": {"water": 9}, "procedures": {"boiling": 1}}
    game = make_game("opus", cards=opus_v0.CardSet.model_validate(cards))
    assert spiel_game(game).new_initial_state().chance_outcomes() == [(0, 2 / 12), (1, 9 / 12), (2, 1 / 12)]
    plain, by_hand = (
        deals(spiel_game(game, sorted_deal=sorted_deal).new_initial_state(), lambda state: seen_by(state, 1)[0])
        for sorted_deal in (False, True)
    )
    assert by_hand == pytest.approx(plain)
    assert plain["player_1\n1: is dealt water water water water water"] == pytest.approx(126 / 792)  # C(9,5) / C(12,5)

    state, sizes = pyspiel.load_game("python_alchemy_duel").new_initial_state(), []
    while state.is_chance_node():
        outcomes, odds = zip(*state.chance_outcomes(), strict=True)
        assert set(odds) == {1 / len(outcomes)}
        sizes.append(len(outcomes))
        state.apply_action(outcomes[0])
    assert sizes == [9, 8, 14, 12, 10, 8, 6, 4, 2]


@pytest.mark.parametrize("sorted_deal", [False, True])
def test_resampled_worlds_are_legal_and_look_the_same_through_reshuffles(sorted_deal, tmp_path):
    game = make_game("opus", cards="market", num_players=4, offers="pairs", max_offers=1, max_rounds=70)
    record, rng = recorded(tmp_path, game, "random")[0], np.random.default_rng(0)
    mirror, recalled, differed = Mirror(spiel_game(game, sorted_deal=sorted_deal), record.seed), [""] * 4, 0
    for step, action in enumerate(record.actions):
        if step % 75 == 0:
            state, seat = mirror.state, step % 4
            world = state.resample_from_infostate(seat, rng.random)
            assert seen_by(after(state.get_game(), world.history()), seat) == seen_by(state, seat)
            assert state.information_state_string(seat).startswith(recalled[seat])
            recalled[seat] = state.information_state_string(seat)
            differed += world.observation_string((seat + 1) % 4) != state.observation_string((seat + 1) % 4)
        mirror.follow(action)
    assert differed > 10
    assert mirror.positions.states["reshuffles"][0] >= 2


def test_resampling_reads_only_what_the_seat_knows_through_reshuffles():
    cards = opus_v0.load_cards(TINY).model_dump() | {"elements": {"water": 4, "salt": 8, "ash": 8, "oil": 8}}
    game = spiel_game(make_game("opus", cards=opus_v0.CardSet.model_validate(cards), num_players=3, max_offers=0))
    rng = np.random.default_rng(0)
    state = game.new_initial_state()
    while state.play.states["reshuffles"][0] < 3 or state.is_chance_node():
        state.apply_action(rng.choice(state.legal_actions()))
    worlds = [state.resample_from_infostate(0, rng.random) for _ in range(8)]
    assert len({world.observation_string(1) for world in worlds}) > 1
    assert len({tuple(world.resample_from_infostate(0, lambda: 0.5).history()) for world in (state, *worlds)}) == 1


def test_a_seat_learns_nothing_of_hidden_cards():
    game = pyspiel.load_game("python_alchemy_opus(cards=market)")
    end_turn, own = game.game.action_names.index("end_turn"), [5, 5, 6, 6, 7, 7]
    one, other = (after(game, [*own, *[card] * 5, end_turn, card]) for card in (0, 8))
    assert seen_by(one, 0) == seen_by(other, 0)
    assert all(mine != theirs for mine, theirs in zip(seen_by(one, 1), seen_by(other, 1), strict=True))
    worlds = [state.resample_from_infostate(0, lambda: 0.5).history() for state in (one, other)]
    assert worlds[0] == worlds[1]
    for recalls in False, True:
        private = make_observation(game, pyspiel.IIGObservationType(public_info=False, perfect_recall=recalls))
        assert private.string_from(one, 0) == private.string_from(other, 0) != ""
        assert private.string_from(one, 1).count("sulfur") == 6


def test_copies_go_their_own_way_and_bad_actions_change_nothing():
    state = Mirror(make_game("opus", cards=TEA, goal="tea"), seed=0).state
    before = str(state), state.history()
    for copy in (state.clone(), pickle.loads(pickle.dumps(state))):
        copy.apply_action(copy.legal_actions()[0])
        assert str(copy) != before[0]
    for action in (-5, 10**6, state.get_game().num_distinct_actions() - 1):
        with pytest.raises(IllegalActionError):
            state.apply_action(action)
    assert (str(state), state.history()) == before
    assert pickle.loads(pickle.dumps(state.get_game())).game.cards_hash == state.get_game().game.cards_hash
    with pytest.raises(IllegalActionError, match="chance"):
        state.get_game().new_initial_state().apply_action(60)
    with pytest.raises(InputError, match="num_players"):
        pyspiel.load_game("python_alchemy_opus(players=9)")


def test_a_state_that_an_earlier_release_pickled_plays_on():
    game, state, text = pickle.loads((ROOT / "tests" / "data" / "format2" / "openspiel.pickle").read_bytes())
    assert str(state) == text
    action = state.legal_actions()[0]
    assert str(state.child(action)) == str(after(game, [*state.history(), action]))
