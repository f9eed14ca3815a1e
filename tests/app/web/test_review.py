"""A review agrees with itself, in the data that the viewer is sent and on its page."""

import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from alchemy_agents import evaluate
from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.evaluation.review import MARKS, review
from alchemy_app.web.frames import film
from alchemy_app.web.verdicts import verdicts
from browsing import PHONE, is_in_view, press

MARKET = {"cards": "market", "max_rounds": 30}
TABLES = {
    "market, 2 seats": ("opus", ["ppo-v1", "greedy"], 8, MARKET),
    "market, 4 seats, pairs": ("opus", ["ppo-v1", "greedy", "random", "passive"], 8, MARKET | {"offers": "pairs"}),
    "another goal": ("opus", ["random", "greedy"], 4, {"goal": "latona", "max_rounds": 30}),
    "duel": ("duel", ["mcts-v0:12", "greedy"], 2, {"optional_energy": "ask", "max_turns": 16}),
}


@pytest.mark.parametrize(("game", "agents", "games", "options"), TABLES.values(), ids=TABLES)
def test_a_marks_loss_is_the_fall_in_the_chance_that_is_shown(game, agents, games, options):
    kinds = Counter()
    for record in play_games(game, agents, games, **options):
        shown, moves = verdicts(record), film(record)["moves"]
        assert len(shown["chances"]) == len(moves) + (record.winner is not None)
        for mark in shown["marks"]:
            kinds[mark["mark"]] += 1
            assert moves[mark["index"]]["seat"] == mark["seat"]
            if mark["mark"] in MARKS:
                before, after = (frame[mark["seat"]] for frame in shown["chances"][mark["index"] :][:2])
                assert mark["size"] == before - after
                assert mark["mark"] == [None, "inaccuracy", "mistake", "blunder"][min(mark["size"] // 10, 3)]
        gains = Counter((each["seat"], each["better"]) for each in shown["marks"] if each["mark"] == "missed gain")
        assert max(gains.values(), default=1) == 1
    assert kinds.keys() & MARKS.keys()
    assert kinds.keys() <= {*MARKS, "missed win", *["missed gain"] * (game == "opus")}


@pytest.mark.parametrize("evaluator", ["engine:20", "ppo-v1"])
def test_the_frames_loss_is_the_fall_to_the_next_row(evaluator):
    for _, rows in review(play_games("duel", ["greedy", "random"], 6, max_turns=30), evaluator).groupby("game"):
        chances = rows[["chance_0", "chance_1"]].to_numpy()
        for place, row in enumerate(rows.iloc[:-1].itertuples()):
            assert row.loss in (0, pytest.approx(row.chance - chances[place + 1, row.player]))
        assert rows["loss"].any()


def open_review(page, address, name):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(address)
    page.get_by_role("link", name=name).click()
    page.wait_for_selector(".graph")


def test_random_players_missed_wins_are_listed_and_drawn(page, address, tmp_path):
    evaluate("duel", ["random"] * 2, 2, record=tmp_path / "games.jsonl")
    open_review(page, address, "games.jsonl")
    marks = page.request.get(page.url.replace("#review", "api/records") + "/1/verdicts").json()["marks"]
    wins = [each for each in marks if each["mark"] == "missed win"]
    assert wins
    expect(page.locator(".graph [data-mark='missed win']")).to_have_count(len(wins))
    for each in wins:
        expect(page.locator(".mistakes").get_by_label(f"Move {each['index'] + 1}. Missed win").first).to_be_attached()
    press(page, "Worst mistake")
    expect(page.locator(".message")).to_contain_text(f"by {max(each['size'] for each in marks)} points")

    loss = next(each for each in marks if each["mark"] in MARKS)
    page.get_by_label("View").select_option(index=1 + loss["seat"])
    (link := page.locator(".mistakes").get_by_label(f"Move {loss['index'] + 1}. ").last).click()
    expect(link).to_contain_text(f"−{loss['size']}")
    stated = re.search(r"by (\d+) points, from (\d+)% to (\d+)%", page.locator(".message").inner_text())
    assert int(stated[1]) == int(stated[2]) - int(stated[3])
    heading = page.get_by_role("heading", name="Winning chance")
    expect(heading).to_contain_text(f": {stated[2]}%")
    page.keyboard.press("ArrowRight")
    expect(heading).to_contain_text(f": {stated[3]}%")

    page.reload()
    expect(page.locator(".task")).to_contain_text(f"move {loss['index'] + 2} of")
    expect(heading).to_contain_text(f"Player {loss['seat']}: {stated[3]}%")


@pytest.mark.parametrize(
    ("game", "limit", "clock", "words"),
    [("duel", {"max_turns": 2}, "Turn 2", "2 turns"), ("opus", {"max_rounds": 3}, "Round 3", "3 rounds")],
)
def test_a_game_at_its_limit_has_no_further_turn_and_no_chance(page, address, tmp_path, game, limit, clock, words):
    evaluate(game, ["greedy"] * 2, 2, record=tmp_path / "games.jsonl", **limit)
    open_review(page, address, "games.jsonl")
    heading = page.get_by_role("heading", name="Winning chance")
    expect(heading).to_contain_text("%")
    page.keyboard.press("End")
    expect(page.locator(".task")).to_have_text(f"{clock}The limit of {words} is reached: nobody wins")
    expect(heading).to_have_text("Winning chance")
    press(page, "Rules")
    expect(page.get_by_role("dialog")).to_contain_text(f"after {words}")
    if game == "opus":
        expect(page.get_by_label("Mistakes of Player 0")).to_contain_text("No move is to blame for a loss of 10 points")


def test_the_controls_are_in_view_and_the_page_is_saved_in_its_view(page, address, tmp_path):
    evaluate("opus", ["greedy"] * 4, 4, record=(file := tmp_path / "games.jsonl"), cards="market")
    open_review(page, address, "games.jsonl")
    controls = page.locator(".transport, .extras, .panel:has(.jump) .controls").locator("button, select, input").all()
    assert len(controls) == 16
    assert all(map(is_in_view, controls))
    page.set_viewport_size(PHONE)
    assert all(min(box["width"], box["height"]) >= 44 for box in (each.bounding_box() for each in controls))

    page.get_by_label("View").select_option(index=3)
    with page.expect_download() as download:
        press(page, "Save as a page")
    download.value.save_as(tmp_path / "saved.html")
    file.unlink()
    press(page, "Save as a page")
    expect(problem := page.locator(".extras .problem")).to_contain_text("could not be saved: there is no such game")
    assert is_in_view(problem)
    page.goto((tmp_path / "saved.html").as_uri())
    expect(page.get_by_label("View")).to_have_value("Player 2: greedy-v0")


def test_playing_on_says_that_the_records_opponent_is_not_offered(page, address, tmp_path):
    evaluate("duel", ["mcts-v0:12", "greedy"], 2, record=(file := tmp_path / "games.jsonl"), max_turns=2)
    file.write_text(file.read_text().replace("greedy-v0", "elsewhere/my_run"))
    open_review(page, address, "Level 1: Beginner")
    expect(page.get_by_label("Mistakes of Player 0")).to_contain_text("Level 1: Beginner")
    assert "mcts" not in page.locator("main").inner_text()
    press(page, "Play on from here")
    expect(page.get_by_role("dialog")).to_contain_text("elsewhere/my_run is not on this server's list")
    page.get_by_label("Your seat").select_option("Player 1")
    expect(page.get_by_role("dialog")).not_to_contain_text("not on this server's list")
    expect(page.get_by_label("Opponent")).to_have_value("Level 1: Beginner")
