"""The start page: its advice works, it keeps what was chosen, and it says what becomes of a file."""

import json
import re

import numpy as np
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from alchemy_agents import evaluate
from alchemy_app.web.app import create_app
from alchemy_app.web.library import Library
from alchemy_env import make_game
from alchemy_env.render.words import title
from browsing import MY_MOVE, deal, first_move_model, is_in_view, press, running, serving
from support import TEA

_CHANGE = re.compile(r"“([^”]+)” to (.+?)(?= and “|, or)")


def follow(advice, game, cards, picks):
    """The cards and the picks after the changes that a refusal names."""
    changes = dict(_CHANGE.findall(advice))
    if wanted := changes.pop("Cards", None):
        cards = next(each for each in game["card_sets"] if wanted in (title(each["name"]), each["name"]))
    for setting in cards["settings"]:
        if wanted := changes.pop(setting["label"], None):
            picks = picks | {setting["name"]: next(each for each in setting["values"] if title(str(each)) == wanted)}
    assert not changes
    return cards, picks


@pytest.mark.filterwarnings("ignore:.*was trained")
def test_following_any_refusals_advice_starts_a_game(tmp_path):
    client = TestClient(create_app(Library(tmp_path, ["ppo-v0"], [str(TEA)])), base_url="http://127.0.0.1")
    games, rng, followed = client.get("/api/lobby").json()["games"], np.random.default_rng(0), 0

    def any_of(choices):
        return choices[rng.integers(len(choices))]

    def start(cards, picks, agents):
        """As the page does: a pick holds for all cards that allow it, and a seat without one has the usual agent."""
        options = {each["name"]: each["default"] for each in cards["settings"]}
        options |= {s["name"]: picks[s["name"]] for s in cards["settings"] if picks.get(s["name"]) in s["values"]}
        seats = [*agents, *[cards["usual"]] * 8][: options.get("num_players", 2)]
        assert {*seats} <= {*cards["agents"], "human"}
        body = {"game": game["id"], "cards": cards["name"], "options": options, "seats": seats}
        return client.post("/api/tables", json=body).json().get("error"), seats

    for _ in range(60):
        cards = any_of((game := any_of(games))["card_sets"])
        picks = {each["name"]: any_of(each["values"][:3]) for each in cards["settings"] if rng.random() < 0.6}
        trained = [each for each in cards["agents"] if re.search("ppo|engine", each)]
        advice, seats = start(cards, picks, [any_of(["human", any_of(trained)]), any_of(trained)])
        if advice:
            unfit, _, other = advice.partition(" cannot play with these settings")
            labels = {agent: agent for agent in seats} | dict(game["levels"])
            assert f"such as “{labels.get(cards['usual'], cards['usual'])}”" in other
            others = [cards["usual"] if f"“{labels[each]}”" in unfit else each for each in seats]
            assert start(cards, picks, others)[0] is None, advice
            if ": set “" in advice:
                assert start(*follow(advice, game, cards, picks), seats)[0] is None, advice
                followed += 1
    assert followed >= 15


def test_the_advice_for_the_engine_with_another_goal_works(page, address):
    page.goto(address)
    page.get_by_role("button", name="Opus").click()
    page.get_by_label("Goal").select_option("Azoth: 2 steps")
    page.get_by_label("Opponent").select_option("engine")
    press(page, "Start")
    expect(problem := page.locator(".new-game .problem")).to_contain_text("set “Goal” to Resurrected Lapis, or pick")
    assert is_in_view(problem)
    page.get_by_label("Goal").focus()
    page.keyboard.type("Resurrected")
    press(page, "Start")
    page.wait_for_selector(MY_MOVE)


@pytest.mark.filterwarnings("ignore:.*was trained")
def test_settings_are_kept_for_each_game_and_each_choice_is_explained(page, address):
    chosen = {"Opponent": "Level 4: Journeyman", "Cards": "Balanced", "Your seat": "Player 1"}
    form = page.locator(".new-game")
    page.goto(address)
    opponents = page.get_by_label("Opponent").locator("option")
    expect(opponents).to_contain_text(["random", "greedy", *(f"Level {number}: " for number in range(1, 8))])
    expect(page.get_by_label("Opponent")).to_have_value("Level 1: Beginner")
    for label, value in chosen.items():
        page.get_by_label(label).select_option(value)
    expect(form).to_contain_text(re.compile("learnt by playing itself.*trained on other cards.*every character"))
    page.get_by_role("button", name="Opus").click()
    page.get_by_label("Players").select_option("3")
    page.get_by_role("button", name="Duel Two").click()
    press(page, "Start")
    expect(page.locator("aside .caveat")).to_contain_text("Level 4: Journeyman It was trained on other cards")
    page.go_back()
    for label, value in chosen.items():
        expect(page.get_by_label(label)).to_have_value(value)
    expect(page.locator(".files")).to_contain_text("Level 4: Journeyman · you")
    page.get_by_label("Cards").select_option("Default")
    page.reload()
    expect(page.get_by_label("Cards")).to_have_value("Default")
    expect(form).not_to_contain_text("other cards")
    page.get_by_role("button", name="Opus Gather").click()
    expect(page.get_by_label("Players")).to_have_value("3")


def test_an_upload_that_is_cut_off_counts_its_whole_games(page, address, tmp_path_factory):
    evaluate("duel", ["greedy"] * 2, 4, record=(file := tmp_path_factory.mktemp("own") / "a.jsonl"), max_turns=1)
    upload, whole = page.locator("input[type=file]"), file.read_bytes()
    page.goto(address)
    upload.set_input_files({"name": "part.jsonl", "mimeType": "text/plain", "buffer": whole[:60]})
    expect(page.locator(".lists .problem")).to_have_text("Cannot open part.jsonl: its only game is cut off.")
    upload.set_input_files({"name": "cut.jsonl", "mimeType": "text/plain", "buffer": whole[:-20]})
    expect(page.locator(".extras")).to_contain_text("last game is cut off. It has 3 whole games.")
    expect(page.get_by_label("Game, of 3")).to_have_attribute("max", "3")
    page.goto(page.url + "/4")
    expect(page.get_by_role("alert")).to_contain_text("from 1 to 3")
    page.goto(address)
    expect(page.locator(".files")).to_contain_text("3 games and one more that is cut off")


def test_remove_acts_once_and_says_why_it_failed(page, address, tmp_path):
    for number in range(6):
        deal(tmp_path, make_game("duel"), number)
        (tmp_path / "games" / "mine.jsonl").rename(tmp_path / "games" / f"{number}.jsonl")
    page.goto(address)
    press(page, "Remove games/0.jsonl")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator(".files li")).to_have_count(5)
    beneath = page.locator(".files a").first.bounding_box()
    page.mouse.move(beneath["x"] + 9, beneath["y"] + 9)
    page.mouse.down(click_count=2)  # the second half of a double click, after the dialog has gone
    page.mouse.up(click_count=2)
    assert "#" not in page.url

    press(page, "Remove games/1.jsonl")
    (tmp_path / "games" / "1.jsonl").unlink()
    press(page, "Remove")
    expect(problem := page.locator("dialog .problem")).to_contain_text("could not be removed: there is no such game")
    assert is_in_view(problem)


def test_watching_a_language_model_across_a_restart_and_removing_its_transcript(page, tmp_path, monkeypatch):
    def step_to(moves):
        while (made := page.locator(".story li", has_not_text="Start with").count()) < moves:
            press(page, "Step")
            expect(page.locator(".story li", has_not_text="Start with")).to_have_count(made + 1)
        (transcript,) = tmp_path.glob("games/*.transcript.jsonl")
        return [each["move"] for each in json.loads(transcript.read_text())["exchanges"]]

    with running(first_move_model()) as port:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
        with serving(tmp_path, agents=["llm:stub"]) as address:
            page.goto(address)
            press(page, "Watch")
            page.get_by_label("Player 0").select_option("llm:stub")
            page.clock.install()
            page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
            press(page, "Start")
            press(page, "Pause")
            assert step_to(2) == [0, 1]
        with serving(tmp_path, int(re.search(r":(\d+)/", address)[1]), agents=["llm:stub"]):
            page.reload()
            expect(page.locator(".task")).to_contain_text("Paused")
            assert step_to(3) == [0, 1, 2]
            page.goto(address)
            page.get_by_role("button", name="Remove").click()
            expect(page.get_by_role("dialog")).to_contain_text("1 game, and the language model's transcript")
            press(page, "Remove")
            expect(page.locator(".files li")).to_have_count(0)
    assert not list(tmp_path.glob("games/*"))
