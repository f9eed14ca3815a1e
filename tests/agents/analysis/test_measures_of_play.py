"""The report's measures, against slow counts from snapshots and against cases whose answer is known."""

from collections import Counter
from itertools import pairwise

import pandas as pd
import pytest

from alchemy_agents import forbid
from alchemy_agents.analysis import duel, opus, tables
from alchemy_agents.analysis.behaviours import emergence
from alchemy_agents.analysis.frames import decisions_frame, own_rows
from alchemy_agents.analysis.hands import NOTHING, Hands
from alchemy_agents.analysis.recipe_graph import layered_layout
from alchemy_agents.analysis.sampling import play_games
from alchemy_env import make_game

MARKET = make_game("opus", cards="market", max_offers=0, max_rounds=60)


def test_an_agent_that_never_produces_is_stuck_for_lack_of_nothing():
    records = play_games(MARKET, [forbid("greedy", MARKET, "produce"), "passive"], 10)
    waits = Hands(records).waits()
    assert waits.sum().sum() == pytest.approx(60)
    assert waits.sum().idxmax() == NOTHING
    assert opus.routes(own_rows(decisions_frame(records), 2), winners_only=False).empty


def test_a_blocked_agent_is_stuck_for_lack_of_the_hoarded_card():
    game = make_game("opus", max_offers=0, max_rounds=1500)
    waits = Hands(play_games(game, ["greedy", "hoarder:distillation"], 10)).waits()
    assert waits.stack().idxmax() == ("fixed_lapis", "distillation")
    for agent, cards in (("hoarder:distillation", ["distillation"]), ("greedy", [])):
        blocks = Hands(play_games(game, [agent, "greedy"], 10)).blocks()
        assert list(blocks.query("value >= 0.05")["card"]) == cards


def test_metals_are_credited_as_the_snapshots_show():
    records, counted = play_games("duel", ["greedy", "greedy"], 4), Counter()
    for record in records:
        states = [env.snapshot() for env in record.replay()]
        for before, after in pairwise(states[:-1]):
            for metal in ("copper", "silver"):
                old, new = (each["inventories"][before["player"]][metal] for each in (before, after))
                counted[metal.title()] += max(0, new - old)
        counted["Gold"] += len(record.winners)
    made = duel.metals_made(decisions_frame(records))
    assert made[["Copper", "Silver", "Gold"]].sum().to_dict() == counted
    assert min(counted.values()) > 0


def test_changes_are_ordered_by_their_halfway_point_and_noise_is_left_out():
    curves = {"late": [0, 0.1, 0.8], "flat": [0.5, 0.6, 0.55], "early fall": [0.9, 0.2, 0.1]}
    rows = [(name, 10 * at, x, x - 0.1, x + 0.1) for name, curve in curves.items() for at, x in enumerate(curve)]
    found = emergence(pd.DataFrame(rows, columns=["behaviour", "steps", "value", "low", "high"]))
    assert found[["behaviour", "steps"]].to_numpy().tolist() == [["early fall", 10], ["late", 20]]


def test_differences_lead_with_the_largest_gap():
    columns = ["card", "value", "low", "high"]
    first = pd.DataFrame([("a", 5, 2, 8), ("b", 1, 1, 1), ("c", 0, 0, 0)], columns=columns)
    second = pd.DataFrame([("b", 9, 9, 9), ("a", 4, 0, 8)], columns=columns)
    assert tables.differences(first, second).to_numpy().tolist() == [["b", -8, -8, -8], ["a", 1, -4, 6]]


def test_no_arrow_of_the_recipe_graph_runs_through_a_box():
    game = make_game("opus")
    arrows = {(card, step.output) for step in game.productions for card in step.from_table}
    places, paths = layered_layout(dict.fromkeys(game.cards.build_order(), 60), sorted(arrows))
    assert set(paths) == arrows
    for corners in paths.values():
        for (x0, y0), (x1, y1) in pairwise(corners):
            for x, y in ((x0 + (x1 - x0) * part / 20, y0 + (y1 - y0) * part / 20) for part in range(21)):
                assert not [name for name, box in places.items() if abs(x - box[0]) < 30 and abs(y - box[1]) < 10.9]
