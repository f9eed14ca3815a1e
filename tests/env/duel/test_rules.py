import pytest

from alchemy_env import InputError, duel_v0
from support import ITEMS, PLAIN, advance, counts_of, duel_at, legal, play

COLLECT = {"type": "collect", "pay": {"energy": 1}, "gain": {"lead": 3}, "rival_gains": {"energy": 1}}
STEAL = {"type": "steal", "take": {"energy": 2}}
TRANSMUTE = {"type": "transmute", "pay": {"energy": 2, "lead": 2}, "gain": {"copper": 1}}
TRADE = {"type": "trade", "give": {"energy": 1, "copper": 3}, "get": {"silver": 1}}
SELL = {"type": "trade", "give": {"silver": 2}, "get": {"energy": 1}}
DRAIN = {"type": "collect", "gain": {"lead": 2}, "rival_loses": {"energy": 2}}
REFINE = {"type": "transmute", "pay": {"energy": 5}, "gain": {"silver": 2}}
NEITHER = ("miner", "chemist")


def held(snapshot):
    return " ".join("".join(str(inventory[item]) for item in ITEMS) for inventory in snapshot["inventories"])


# Inventories are the digits of Energy, Lead, Copper and Silver: the mover's, then the rival's. None is illegal.
@pytest.mark.parametrize(
    ("who", "action", "before", "after"),
    [
        (NEITHER, COLLECT, "1000 0000", "0300 1000"),
        (NEITHER, COLLECT, "1500 6000", "0600 6000"),
        (NEITHER, COLLECT, "0000 0000", None),
        (NEITHER, STEAL, "0000 3000", "2000 1000"),
        (NEITHER, STEAL, "0000 1000", "1000 0000"),
        (NEITHER, STEAL, "5000 3000", "6000 1000"),
        (NEITHER, STEAL, "0000 0000", "0000 0000"),
        (NEITHER, PLAIN, "0600 0000", "0600 0000"),
        (NEITHER, TRANSMUTE, "2200 0000", "0010 0000"),
        (NEITHER, TRANSMUTE, "1200 0000", None),
        (NEITHER, TRANSMUTE, "2260 0000", None),
        (NEITHER, {"type": "transmute", "pay": {"lead": 2}, "gain": {"lead": 3}}, "0500 0000", "0600 0000"),
        (NEITHER, TRADE, "1030 0001", "0001 1030"),
        (NEITHER, TRADE, "0030 0001", None),
        (NEITHER, TRADE, "1030 0000", None),
        (NEITHER, TRADE, "1036 0001", None),
        (NEITHER, TRADE, "1030 6001", None),
        (NEITHER, TRADE, "1030 0041", None),
        (NEITHER, DRAIN, "0000 1000", "0200 0000"),
        (NEITHER, DRAIN | {"required": ["rival_loses"]}, "0000 1000", None),
        (NEITHER, DRAIN | {"required": ["rival_loses"]}, "0500 2000", "0600 0000"),
        (NEITHER, DRAIN | {"required": ["gain"]}, "0500 2000", None),
        (NEITHER, COLLECT | {"required": ["rival_gains"]}, "1000 6000", None),
        (NEITHER, STEAL | {"required": ["take"]}, "0000 1000", None),
        (NEITHER, STEAL | {"required": ["take"]}, "5000 2000", None),
        (("miner", "craftsman"), TRANSMUTE, "2200 0000", "0010 1000"),
        (("miner", "craftsman"), TRANSMUTE | {"pay": {"lead": 2}}, "2200 0000", "2010 0000"),
        (("miner", "craftsman"), TRADE, "1030 0001", "0001 1030"),
        (("craftsman", "miner"), TRANSMUTE, "2200 0000", "0010 0000"),
        (("silversmith", "miner"), REFINE, "5000 0000", "5002 0000"),
        (("silversmith", "miner"), TRADE, "3030 0001", "6001 1030"),
        (("silversmith", "miner"), {"type": "steal", "take": {"silver": 1}}, "0000 0001", "0001 0000"),
        (("miner", "silversmith"), SELL, "0002 1000", "1000 5002"),
        (("thief", "miner"), STEAL, "0000 6000", "3000 3000"),
        (("thief", "miner"), {"type": "steal", "take": {"lead": 1}}, "6000 2200", "6100 1100"),
        (("thief", "miner"), STEAL | {"required": ["take"]}, "4000 2000", "6000 0000"),
        (("trader", "miner"), TRADE, "0030 6001", "0001 6030"),
        (("trader", "miner"), SELL, "0002 1000", "1000 0002"),
        (("trader", "miner"), COLLECT, "1000 0000", "0300 1000"),
        (("miner", "trader"), TRADE, "1030 0001", "0001 1030"),
    ],
)
def test_card_actions(who, action, before, after):
    env = duel_at(*map(counts_of, before.split()), action, who)
    assert ("play own1 1" in legal(env)) == (after is not None)
    if after:
        assert held(play(env, "play own1 1")) == after


def test_the_default_cards_keep_what_the_rulebook_prints():
    cards = duel_v0.load_cards()
    actions = [*cards.transmutes, *(action for card in cards.cards for action in (*card.top, *card.bottom))]
    printed = [{"type": action.type, **action.amounts} for action in actions if action.printed]
    own = {"type": "transmute", "pay": {"energy": 4, "lead": 3}, "gain": {"copper": 1}}
    assert printed == [own, STEAL, TRANSMUTE, TRADE, COLLECT]


def test_the_deal():
    env, facings, characters = duel_v0.env(), set(), set()
    for seed in range(100):
        env.reset(seed=seed)
        deal = env.snapshot()
        assert (deal["player"], held(deal)) == (0, f"{int(deal['characters'][0] == 'mage')}000 0100")
        facings |= set(deal["top_faces"].items())
        characters |= set(enumerate(deal["characters"]))
    assert len(facings) == len(characters) == 18


def test_rotation_comes_first_turns_the_card_and_moves_the_token():
    env = duel_at(rotated=False, token="mage")
    assert legal(env) == {"rotate own1", "rotate own2", "rotate center2", "rotate center3"}
    after = play(env, "rotate own1")
    assert (after["token"], after["top_faces"]["craftsman"], after["actions_left"]) == ("craftsman", 1, 3)
    assert legal(env, "play own") == {"play own1 1", "play own1 2", "play own2 1"}
    assert not legal(env, "rotate")


def test_token_lock_facing_and_played_follow_the_card():
    env = duel_at(rotated=False)
    play(env, "rotate own1", "play own1 2", "swap own1 center1")
    assert legal(env, "play center1") == set()
    assert {"play own1 1", "swap own2 center1"} <= legal(env)
    after = play(env, "play own1 1")
    assert (after["player"], after["turn"], after["top_faces"]["craftsman"]) == (1, 1, 1)
    assert (after["locked"], after["swapped"], after["played"]) == (["craftsman", "mage"], [], [])
    assert "rotate center1" not in legal(env)
    play(env, "rotate own1")
    assert legal(env, "swap") == {f"swap {h} {c}" for h in ("own1", "own2", "rival2") for c in ("center2", "center3")}
    assert play(env, "play own1 1", "play own2 1", "play center2 1")["locked"] == []


@pytest.mark.parametrize("mark", ["token", "locked", "swapped", "played"])
def test_a_character_cannot_be_marked(mark):
    with pytest.raises(InputError, match=r"snapshot.*only cards on the table, not 'miner'"):
        duel_at(**{mark: "miner" if mark == "token" else ["mage", "miner"]})


def test_actions_are_compulsory_unless_none_is_legal():
    assert "end_turn" not in legal(duel_at())
    stuck = duel_at(action=TRANSMUTE, who=("chemist", "miner"), locked=["mage", "silversmith", "smelter"])
    assert legal(stuck) == {"end_turn"}
    assert play(stuck, "end_turn")["player"] == 1


def test_guild_master_swaps_once_for_free_at_any_time():
    who = ("guild_master", "miner")
    env = duel_at(who=who, rotated=False)
    after = play(env, "free_swap rival1 center1")
    assert (after["actions_left"], after["swapped"], legal(env, "free")) == (3, ["mage", "thief"], set())
    for last in ("end_turn", "free_swap own1 center1"):
        env = duel_at(who=who, actions_left=1)
        play(env, "play own1 1")
        assert legal(env) - legal(env, "free_swap") == {"end_turn"}
        assert play(env, last)["player"] == 1
    env = duel_at(who=who, actions_left=1, locked=["mage", "silversmith", "smelter"])
    assert (play(env, "play own1 1")["player"], legal(env)) == (0, {"end_turn"})
    assert not legal(duel_at(), "free_swap")


@pytest.mark.parametrize(
    ("character", "rotated", "before", "after", "actions_left"),
    [
        ("chemist", False, "2000", "1100", 3),
        ("chemist", False, "2600", "1600", 3),
        ("chemist", False, "0000", None, 3),
        ("chemist", True, "2000", None, 3),
        ("miner", True, "0000", "0300", 2),
        ("miner", True, "0600", "0600", 2),
        ("miner", False, "0000", None, 3),
        ("smelter", True, "0022", "0061", 2),
        ("smelter", True, "0002", "0041", 2),
        ("smelter", True, "0032", None, 3),
        ("smelter", True, "0000", None, 3),
        ("thief", True, "3333", None, 3),
    ],
)
def test_abilities(character, rotated, before, after, actions_left):
    env = duel_at(counts_of(before), who=(character, "craftsman"), rotated=rotated)
    assert ("ability" in legal(env)) == (after is not None)
    if after:
        snapshot = play(env, "ability")
        assert (held(snapshot), snapshot["actions_left"]) == (f"{after} 0000", actions_left)
        assert "ability" not in legal(env)


def test_mage_gains_energy_each_turn():
    assert held(play(duel_at(who=("miner", "mage"), actions_left=1), "play own1 1")) == "0100 1000"


def test_character_transmutes_repeat_and_gold_wins_at_once():
    env = duel_at(counts_of("4351"), who=("miner", "craftsman"))
    assert held(play(env, "transmute 1")) == "0061 1000"
    env = duel_at(counts_of("0061"))
    assert play(env, "transmute 2", "transmute 2", "transmute 3")["winner"] == 0
    assert (env.rewards, set(env.terminations.values())) == ({"player_0": 1, "player_1": -1}, {True})
    assert "transmute 1" not in legal(duel_at(counts_of("4360")))


def test_own_transmutes_replace_the_default_ones():
    cards = duel_v0.load_cards()
    assert "transmute 1" in legal(duel_at(counts_of("3300"), who=("chemist", "miner"), cards=cards))
    assert "transmute 1" not in legal(duel_at(counts_of("3300"), who=("miner", "chemist"), cards=cards))


def test_the_turn_limit_truncates():
    env = duel_v0.env(max_turns=3)
    env.reset(seed=0)
    assert advance(env).snapshot()["turn"] == 3
    assert (set(env.truncations.values()), set(env.terminations.values())) == ({True}, {False})
    assert set(env.rewards.values()) == {0}


def test_observation_says_what_each_end_does():
    env = duel_at(action=TRADE)
    trade = [1, 0, 3, 0, 0, 0, 0, 1, 0, 1, 0, 3, -1, 4, 1, 3]
    for agent, end in (("player_0", 0), ("player_1", 1)):
        parts = env.game.observation.split(env.observe(agent)["observation"])
        assert parts["card_actions"][0, end].tolist() == [trade, [0] * 16]
        assert parts["transmutes"][0, 2].tolist() == [0, 0, 0, 3, 0, 0, 0, 0, 1]
