import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alchemy_env import InputError, duel_v0
from env.duel.plain_rules import Table
from support import CHARACTERS, ITEMS, PLAIN, TRANSMUTES, counts_of, duel_at, legal, play

STEAL = {"type": "steal", "take": {"energy": 2}}
SELL = {"type": "trade", "give": {"silver": 1}, "get": {"energy": 1}}
KEYS = {
    "collect": ("gain", "pay", "rival_gains", "rival_loses"),
    "steal": ("take", "pay"),
    "transmute": ("pay", "gain"),
    "trade": ("give", "get"),
}


def any_action(rng):
    kind, items = str(rng.choice(list(KEYS))), rng.permutation(ITEMS).tolist()
    action = {}
    for index, key in enumerate(KEYS[kind]):
        # Keys that may not share an item take theirs from different halves.
        pool = rng.permutation(ITEMS).tolist() if key == "pay" else items[index % 2 :: 2]
        if index == 0 or kind in ("transmute", "trade") or rng.random() < 0.5:
            action[key] = {item: int(rng.integers(1, 4)) for item in pool[: rng.integers(1, 3)]}
    if kind in ("collect", "steal"):
        action["required"] = [key for key in action if rng.random() < 0.3]
    return action | {"type": kind}


def any_cards(rng):
    cards = [
        {"character": name, "top": [any_action(rng), any_action(rng)], "bottom": [any_action(rng)]}
        for name in CHARACTERS
    ]
    return duel_v0.CardSet.model_validate({"transmutes": TRANSMUTES, "cards": cards})


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.sampled_from(["take", "ask"]), st.booleans())
def test_the_compiled_rules_equal_the_plain_ones(seed, optional_energy, default_cards):
    rng = np.random.default_rng(seed)
    env = duel_v0.env(cards=None if default_cards else any_cards(rng), max_turns=10, optional_energy=optional_energy)
    env.reset(seed=seed)
    inventories = [dict(zip(ITEMS, counts, strict=True)) for counts in rng.integers([7, 7, 7, 4], size=(2, 4)).tolist()]
    env.reset(options={"snapshot": env.snapshot() | {"inventories": inventories}})
    while env.in_progress:
        table = Table(env.game, env.snapshot())
        names = table.legal()
        assert legal(env) == names
        moves = [move for move in env.game.moves if move.name in names]
        weights = np.array([1 if move.kind == "swap" else 4 for move in moves])
        move = moves[rng.choice(len(moves), p=weights / weights.sum())]
        assert play(env, move.name) == table.play(move)
    assert not Table(env.game, env.snapshot()).legal()


def asking(*arguments, **changes):
    taking = duel_at(*arguments, **changes)
    env = duel_v0.env(cards=taking.game.cards, optional_energy="ask")
    env.reset(options={"snapshot": taking.snapshot()})
    return env


def energies(snapshot):
    return [inventory["energy"] for inventory in snapshot["inventories"]]


@pytest.mark.parametrize(("answer", "after"), [("decline_energy", [2, 2]), ("take_energy 1", [3, 1])])
def test_the_turn_waits_for_the_thiefs_answer(answer, after):
    env = asking(counts_of("0000"), counts_of("4000"), STEAL, ("thief", "miner"), actions_left=1)
    asked = play(env, "play own1 1")
    assert (legal(env), asked["turn"]) == ({"decline_energy", "take_energy 1"}, 0)
    env.reset(options={"snapshot": asked})
    answered = play(env, answer)
    assert (energies(answered), answered["turn"], answered["player"]) == (after, 1, 1)


def test_the_silversmith_answers_in_the_rivals_turn():
    env = asking(counts_of("0001"), counts_of("4000"), SELL, ("miner", "silversmith"))
    asked = play(env, "play own1 1")
    assert (env.agent_selection, asked["active"], len(legal(env))) == ("player_1", 0, 4)
    assert env.observe("player_1")["observation"][-2:].tolist() == [3, 1]
    env.reset(options={"snapshot": asked})
    answered = play(env, "take_energy 2")
    assert (energies(answered), env.agent_selection, answered["actions_left"]) == ([1, 5], "player_0", 2)


def test_asking_only_appends_and_is_off_by_default():
    taking, asks = duel_v0.env(optional_energy="take").game, duel_v0.env(optional_energy="ask").game
    assert (taking.options, asks.options) == ({"max_turns": 200}, {"max_turns": 200, "optional_energy": "ask"})
    assert (asks.moves[:44], asks.observation.parts[:-2]) == (taking.moves, taking.observation.parts)
    with pytest.raises(InputError, match="did you mean 'ask'"):
        duel_v0.env(optional_energy="asks")


@pytest.mark.parametrize(
    ("start", "who", "changes"),
    [(duel_at, "thief", {"asked": True}), (asking, "mage", {"asked": True}), (asking, "thief", {"active": 1})],
)
def test_a_question_that_cannot_arise_is_refused(start, who, changes):
    env = start(counts_of("0000"), counts_of("4000"), PLAIN, (who, "miner"), actions_left=2)
    with pytest.raises(InputError, match="asked"):
        env.reset(options={"snapshot": env.snapshot() | changes})


def test_the_balanced_cards_keep_every_printed_action():
    default, balanced = duel_v0.load_cards(), duel_v0.load_cards("Balanced")
    assert (default.transmutes, default.hash != balanced.hash) == (balanced.transmutes, True)
    for name in CHARACTERS:
        assert (default.card(name).top, default.card(name).bottom) == (
            balanced.card(name).top,
            balanced.card(name).bottom,
        )
        assert {each for each in map(str, default.transmutes_of(name)) if "printed=True" in each} <= set(
            map(str, balanced.transmutes_of(name))
        )


def test_a_head_start_is_lead_for_the_second_seat_and_nothing_else():
    printed, even = duel_v0.env(head_start=0), duel_v0.env(head_start=3)
    for env in (printed, even):
        env.reset(seed=5)
    expected = printed.snapshot()
    assert expected["options"] == {"max_turns": 200}
    expected["inventories"][1]["lead"], expected["options"]["head_start"] = 4, 3
    assert even.snapshot() == expected
    assert even.game.layout_hash == printed.game.layout_hash
    games = duel_v0.batch(2, head_start=3)
    games.reset(seed=0)
    assert games.snapshot(1)["inventories"][1]["lead"] == 4
    with pytest.raises(InputError, match="head_start"):
        duel_v0.env(head_start=6)
