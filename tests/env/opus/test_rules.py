from collections import Counter

import pytest

from alchemy_env import opus_v0
from support import advance, cards_in, legal, opus_at, play, random_steps

PM, UPM = "philosophical_mercury", "unified_philosophical_mercury"
# Typed from the rulebook, apart from the card file: recipe, cards from the hand, substances from the table.
RECIPES = [
    (f"{PM} 1", "unification spirit soul", ""),
    ("fertile_mercury 1", "mixing", f"{PM} mercury sulfur"),
    ("mercury 1", "burning earth fire", ""),
    ("sulfur 1", "burning earth fire", ""),
    ("clean_mercury 1", "sublimation", "fertile_mercury"),
    ("azoth 1", "unification", "clean_mercury sulfur"),
    ("azoth 2", "unification fire", "noble_materia"),
    ("clean_gold 1", "mixing gold gold antimony", ""),
    ("latona 1", "decomposition", "clean_gold"),
    (f"{UPM} 1", "unification spirit fire", "latona azoth"),
    (f"{UPM} 2", "putrefaction", "noble_materia noble_materia"),
    ("black_substance 1", "putrefaction", f"{UPM} {UPM}"),
    ("black_united_substance 1", "distillation", f"black_substance black_substance {PM}"),
    ("clean_united_substance 1", "mixing", "black_united_substance azoth"),
    ("clean_united_substance 2", "mixing water", "black_united_substance"),
    ("white_materia 1", "burning fire", "clean_united_substance azoth"),
    ("white_materia 2", "burning fire", "black_united_substance latona"),
    ("well_arranged_stone 1", "burning spirit fire", "white_materia"),
    ("burning_stone 1", "distillation", "well_arranged_stone"),
    ("burning_stone 2", "boiling sal_tartari fire water", f"azoth latona {UPM}"),
    ("separated_stone 1", "distillation water", "burning_stone"),
    ("separated_stone 2", "boiling fire water alcohol", "golden_salt white_materia"),
    ("bloody_stone_of_life 1", "sublimation", "separated_stone"),
    ("bloody_stone_of_life 2", "burning alcohol fire", "burning_stone"),
    ("lapis 1", "consolidation fire", "bloody_stone_of_life"),
    ("lapis 2", "unification", "separated_stone separated_stone"),
    ("lapis 3", "putrefaction", "bloody_stone_of_life bloody_stone_of_life"),
    ("diluted_lapis 1", "sublimation", f"lapis {PM}"),
    ("diluted_lapis 2", "putrefaction", f"lapis {PM}"),
    ("fixed_lapis 1", "distillation water", "lapis"),
    ("transpiring_lapis 1", "burning fire fire", "fixed_lapis azoth"),
    ("resurrected_lapis 1", "burning fire fire fire", "transpiring_lapis"),
    ("resurrected_lapis 2", "sublimation soul", "transpiring_lapis"),
    ("diluted_gold 1", "decomposition gold", "azoth"),
    ("golden_salt 1", "putrefaction fire water", "diluted_gold diluted_gold"),
    ("noble_materia 1", "mixing earth silver gold", ""),
]
FULL = "fire fire fire earth earth water water gold"


@pytest.mark.parametrize(("recipe", "hand", "table"), RECIPES)
def test_recipe(recipe, hand, table):
    """The rulebook's two examples are the first recipe and "white_materia 1"."""
    output, action = recipe.split()[0], f"produce {recipe}"
    after = play(opus_at([f"{hand} {output}", ""], [table, ""]), action)
    assert (after["hands"][0], after["tables"][0]) == ({}, {output: 1})
    assert after["discard_pile"] == cards_in(f"{hand} {table}")
    for card in {*hand.split(), output}:
        short = " ".join((Counter([*hand.split(), output]) - Counter([card])).elements())
        assert action not in legal(opus_at([short, ""], [table, ""]))
    if table:
        first, _, others = table.partition(" ")
        assert action not in legal(opus_at([f"{hand} {output} {first}", ""], [others, ""]))


def test_there_are_no_other_recipes_or_cards():
    env = opus_v0.env()
    expected = {f"produce {recipe}" for recipe, _, _ in RECIPES} | {"produce black_substance 1 with_byproduct"}
    assert set(env.action_names[env.action_layout["produce"]]) == expected
    assert Counter(env.game.cards.copies.values()) == {9: 10, 3: 9, 6: 25}
    assert env.action_names == opus_v0.env(num_players=8).action_names


@pytest.mark.parametrize("players", [2, 3, 8])
def test_all_267_cards_are_there_after_every_step(players):
    env = opus_v0.env(num_players=players)
    env.reset(seed=1)
    assert [sum(hand.values()) for hand in env.snapshot()["hands"]] == [6] + [5] * (players - 1)
    for _ in random_steps(env, 1500):
        now = env.snapshot()
        found = sum(map(Counter, [*now["hands"], *now["tables"], now["draw_pile"], now["discard_pile"]]), Counter())
        assert found == env.game.cards.copies


def test_productions_chain_and_close_the_trade_phase():
    env = opus_at(["mixing gold gold antimony clean_gold decomposition latona fire", ""], ["latona", ""])
    assert play(env, "produce clean_gold 1")["phase"] == "procedure"
    assert legal(env) == {"produce latona 1", "end_turn"}
    after = play(env, "produce latona 1")
    assert (after["tables"][0], after["player"]) == ({"latona": 2}, 0)


def test_the_byproduct_needs_its_card_and_is_a_choice():
    table, both = [f"{UPM} {UPM}", ""], "produce black_substance 1 with_byproduct"
    assert both not in legal(opus_at(["putrefaction black_substance", ""], table))
    hands = [f"putrefaction black_substance {PM}", ""]
    assert play(opus_at(hands, table), both)["tables"][0] == {PM: 1, "black_substance": 1}
    assert play(opus_at(hands, table), "produce black_substance 1")["hands"][0] == {PM: 1}
    assert play(opus_at(hands, table, {"goal": PM}), both)["winner"] == 0


def test_discarding_goes_down_to_seven_and_ends_the_turn():
    env = opus_at([f"{FULL} burning mercury", ""], pile=["lapis", "soul"])
    assert "end_turn" not in legal(env)
    assert play(env, "discard gold")["phase"] == "discard"
    assert legal(env) == legal(env, "discard")
    after = play(env, "discard water", "discard water")
    assert (after["player"], after["turn"], after["hands"][1], after["phase"]) == (1, 1, {"lapis": 1}, "trade")
    assert not legal(env, "discard")


def test_the_discards_are_reshuffled_only_when_a_card_must_be_drawn():
    env = opus_at(["fire", "earth"], pile=["lapis"])
    assert play(env, "end_turn")["draw_pile"] == []
    after = play(env, "end_turn")
    assert (len(after["draw_pile"]), after["discard_pile"]) == (263, {})
    assert [event["type"] for event in env.history()] == ["end_turn", "end_turn", "reshuffle"]


def test_with_both_piles_empty_nothing_is_drawn():
    everything = " ".join(Counter(opus_v0.load_cards().copies).elements())
    env = opus_at(["", everything], pile=[])
    assert sum(play(env, "end_turn")["hands"][1].values()) == 267
    sizes = env.game.observation.split(env.observe("player_0")["observation"])["hand_sizes"]
    assert sizes[1] @ [16, 1] == 267


def test_a_trade_moves_hand_and_table_cards_which_can_be_used_at_once():
    env = opus_at(["fire fire latona", "decomposition"], ["azoth", "clean_gold"])
    bundle = ["give hand fire", "give hand fire", "give table azoth", "ask hand decomposition", "ask table clean_gold"]
    assert play(env, *bundle)["hands"][0] == {"fire": 2, "latona": 1}
    assert not {"give hand fire", "end_turn", "propose +2", "ask hand gold"} & legal(env)
    assert play(env, "propose +1")["offers_made"] == 1
    assert (env.agent_selection, legal(env)) == ("player_1", {"accept", "decline"})
    after = play(env, "accept")
    assert (after["hands"][1], after["tables"]) == ({"fire": 2}, [{"clean_gold": 1}, {"azoth": 1}])
    assert (after["known"], after["phase"]) == ([{"decomposition": 1}, {"fire": 2}], "trade")
    assert after["last_offers"][0]["outcome"] == "accepted"
    assert play(env, "produce latona 1")["known"][0] == {}


def test_rivals_are_asked_in_turn_whatever_they_hold():
    env = opus_at(["gold", "gold", "fire", "water"], active=2, player=2)
    assert play(env, "ask hand gold", "propose all")["offer"]["waiting"] == [3, 0, 1]
    assert (env.agent_selection, legal(env)) == ("player_3", {"decline"})
    after = play(env, "decline", "accept")
    assert (after["hands"][:3], after["player"]) == ([{}, {"gold": 1}, {"fire": 1, "gold": 1}], 2)
    assert play(env, "give hand fire", "propose +3")["offer"]["waiting"] == [1]


def test_offers_are_limited_whether_proposed_or_withdrawn():
    env = opus_at(["fire", FULL])
    assert not legal(env, "propose") | legal(env, "withdraw")
    after = play(env, "give hand fire", "withdraw", "give hand fire", "propose all", "accept")
    assert (legal(env), sum(after["hands"][1].values())) == ({"end_turn"}, 9)
    assert legal(opus_at(["fire", "gold"], options={"max_offers": 0})) == {"end_turn"}


def test_what_can_be_asked_for():
    env = opus_at(["", FULL, ""], ["lapis", "azoth latona", "mercury"])
    assert legal(env, "ask table") == {"ask table azoth", "ask table latona", "ask table mercury"}
    play(env, "ask table azoth", *["ask hand mixing"] * 3)
    assert legal(env, "ask table") == {"ask table latona"}
    assert "ask hand mixing" not in legal(env)
    play(env, *["ask hand fire"] * 5)
    assert not legal(env, "ask hand")


def test_the_goal_wins_and_the_round_limit_truncates():
    env = opus_at(["burning earth fire sulfur", "", ""], options={"goal": "sulfur"})
    play(env, "produce sulfur 1")
    assert list(env.rewards.values()) == [1, -0.5, -0.5]
    env = opus_v0.env(num_players=3, max_rounds=2)
    env.reset(seed=0)
    assert (advance(env).snapshot()["turn"], set(env.truncations.values())) == (6, {True})


@pytest.mark.parametrize("goal", opus_v0.load_cards().substance_names)
def test_shortest_plans_work(goal):
    table, plan = Counter(), opus_v0.env(goal=goal).game.shortest_plan()
    for step in plan:
        assert not Counter(step.from_table) - table
        table = table - Counter(step.from_table) + Counter([step.output, step.byproduct])
    assert table[goal] == 1
    worked_out = {"resurrected_lapis": 15, "latona": 2, "burning_stone": 8, "black_united_substance": 15}
    assert len(plan) == worked_out.get(goal, len(plan))


def test_determinizing_with_the_deals_own_seed_reveals_nothing():
    env = opus_v0.env()
    env.reset(seed=0)
    true, guess = env.snapshot()["draw_pile"], env.determinize("player_0", 0)["draw_pile"]
    for shift in range(12):
        assert sum(a == b for a, b in zip(true[:30], guess[shift:], strict=False)) < 8
