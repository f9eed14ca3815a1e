import numpy as np
import pytest

from alchemy_env import InputError, make_game, opus_v0
from support import legal, opus_at, play, random_steps, restored

PAIRS = {"offers": "pairs"}


def test_the_default_is_left_out_of_the_options_and_only_the_actions_differ():
    bundles, pairs = make_game("opus", offers="bundles"), make_game("opus", offers="Pairs")
    assert "offers" not in bundles.options
    assert pairs.replace(num_players=2).options == bundles.options | PAIRS
    assert list(pairs.action_layout) == ["produce", "discard", "end_turn", "offer", "accept", "decline"]
    assert pairs.observation.slices == bundles.observation.slices
    names = pairs.cards.names
    move = pairs.moves[pairs.action_layout["offer"].start + names.index("fire") * len(names) + names.index("water")]
    assert (move.name, move.kind, move.cards, move.target) == ("offer fire for water", "offer", ("fire", "water"), 0)
    with pytest.raises(InputError, match="pairs"):
        make_game("opus", offers="pair")


def test_any_card_in_hand_can_be_offered_for_any_other():
    env = opus_at(["fire", "water"], ["azoth", ""], PAIRS)
    assert legal(env, "offer") == {f"offer fire for {name}" for name in env.game.cards.names if name != "fire"}
    play(env, "offer fire for gold", "decline", "offer fire for soul", "decline")
    assert legal(env) == {"end_turn"}
    assert legal(opus_at(["fire", ""], options=PAIRS)) == {"end_turn"}


def test_a_pair_plays_as_the_same_bundle_put_to_everyone():
    pairs, bundles = opus_v0.env(cards="market", num_players=4, **PAIRS), opus_v0.env(cards="market", num_players=4)
    for env in (pairs, bundles):
        env.reset(seed=5)
    step = pairs.step

    def step_both(action):
        move = pairs.game.moves[action]
        if move.kind == "offer":
            play(bundles, f"give hand {move.cards[0]}", f"ask hand {move.cards[1]}", "propose all")
        else:
            play(bundles, move.name)
        step(action)

    pairs.step = step_both
    for _ in random_steps(pairs, 400):
        assert np.array_equal(pairs.state(), bundles.state())
    assert "accept" in {event["type"] for event in pairs.history()}


def test_an_offer_is_told_and_survives_a_snapshot():
    env = opus_at(["fire", "gold", "water"], options=PAIRS)
    action = env.action_names.index("offer fire for water")
    assert env.game.explain(env.snapshot(), action) == "offer everyone Fire for Water"
    snapshot = play(env, "offer fire for water")
    assert env.history()[-1]["offer"]["ask_hand"] == {"water": 1}
    assert play(restored(env, snapshot), "decline", "accept")["hands"] == [{"water": 1}, {"gold": 1}, {"fire": 1}]
    half_made = snapshot | {"phase": "trade", "player": 0, "offer": snapshot["offer"] | {"waiting": []}}
    with pytest.raises(InputError, match="phase and offer"):
        restored(env, half_made)
