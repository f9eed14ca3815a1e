"""The app in Chromium, used as a person would."""

import re
from urllib.parse import urlsplit

import httpx
import nbformat
import pytest
from fastapi import FastAPI, Request, Response
from nbclient import NotebookClient
from playwright.sync_api import expect

from alchemy_agents import evaluate, read_records
from alchemy_app.web.app import create_app
from alchemy_app.web.library import Library
from alchemy_env import make_game
from alchemy_env.render.words import title
from browsing import (
    TOKEN,
    click_to_the_end,
    fits_a_phone,
    kinds_played,
    press,
    running,
    saved_game,
    serving,
    sit_down,
)
from support import TEA, alchemy

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_a_whole_duel_with_a_restart(page, tmp_path):
    message, task = page.locator(".message"), page.locator(".task")
    with serving(tmp_path) as address:
        sit_down(page, address, tmp_path, make_game("duel"), 3)
        page.get_by_role("article", name="Mage").locator("[data-kind=play]").click()
        expect(message).to_have_text("Rotate a card first.")
        page.get_by_role("article", name="Thief").locator(".end.near").click()
        expect(message).to_contain_text("in your rival's row")
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        expect(task).to_contain_text("3 actions left")
        expect(page.get_by_role("article", name="Trader")).to_contain_text("token")
        press(page, "Swap Thief")
        press(page, "Swap Miner")
        expect(page.get_by_label("Center row")).to_contain_text("Thief")
        press(page, "Undo")
        expect(page.get_by_label("Center row")).to_contain_text("Miner")
        page.get_by_role("article", name="Mage").locator("[data-kind=play]").dblclick()
        expect(task).to_contain_text("2 actions left")
        expect(message).to_have_text("A double click counts as one.")
        assert kinds_played(tmp_path) == ["rotate", "play"]

    with serving(tmp_path, urlsplit(address).port):
        other = page.context.new_page()
        other.goto(page.url)
        expect(other.locator(".task")).to_contain_text("2 actions left")
        page.locator("button.legal[data-kind=play]").first.click()
        expect(task).to_contain_text("1 action left")
        other.locator("button.legal[data-kind=play]").last.click()
        expect(other.locator(".message")).to_contain_text("another tab")
        other.close()
        assert kinds_played(tmp_path) == ["rotate", "play", "play"]

        press(page, "Thoughts")
        expect(page.locator(".thought").first).to_contain_text("greedy-v0, in your place")
        press(page, "Thoughts")
        press(page, "Hint")
        expect(page.locator(".board .tag").first).to_have_text("Hint")
        press(page, "Do so")
        expect(task).to_contain_text("Turn 3")
        click_to_the_end(page, "button.marked:not([data-kind=swap])", "[data-key='Do so']", "[data-key=Hint]")
        winner = saved_game(tmp_path).winner
        assert ["You have won", "Player 1 has won"][winner] in task.text_content()
        assert fits_a_phone(page)
        page.keyboard.press("h")
        expect(message).to_have_text("The game is over.")

        page.get_by_role("link", name="Review this game").click()
        page.wait_for_selector(".graph .marker")
        page.keyboard.press("m")
        expect(message).to_contain_text("Better:")
        expect(page.locator(".board [data-tag=Better]").first).to_be_visible()
        assert fits_a_phone(page)
        for seat in (0, 1):
            page.get_by_label("View").select_option(index=1 + seat)
            marks = page.get_by_label(f"Mistakes of Player {seat}").get_by_role("button").all()
            for mark in marks:
                mark.click()
                expect(task).to_contain_text(f"Player {seat}: ")
                assert not re.search(r"\b(you|your|rival's)\b", message.text_content().split("Better:")[1])
        assert marks
        page.get_by_label("View").select_option(index=1)
        page.get_by_role("slider").fill("2")
        press(page, "Play on from here")
        expect(page.get_by_label("Opponent")).to_have_value("greedy-v0")
        press(page, "Start")
        expect(task).to_contain_text("transmute or swap: 2 actions left")


@pytest.mark.parametrize("offers", ["bundles", "pairs"])
def test_a_whole_game_of_market(page, tmp_path, offers):
    game = make_game("opus", cards="market", num_players=3, offers=offers, goal="salt")
    with serving(tmp_path) as address:
        sit_down(page, address, tmp_path, game, 2)
        expect(page.get_by_label("Player 1")).to_contain_text("5 hidden")
        page.locator(".hand button").first.click()
        expect(page.locator(".message")).to_contain_text("only when you hold more than 7")
        page.get_by_role("button", name="Make an offer").click()
        press(page, "Propose")
        expect(page.locator("dialog .problem")).to_contain_text("Pick")
        for side in ("You give", "You ask for"):
            page.get_by_label(side).get_by_role("button").last.click()
        expect(page.locator(".tray button")).to_have_count(2)
        assert fits_a_phone(page)
        press(page, "Propose")
        expect(page.locator("dialog")).to_have_count(0)
        assert kinds_played(tmp_path)[:3] == ["give", "ask", "propose"] or kinds_played(tmp_path)[0] == "offer"
        click_to_the_end(page, "[data-key=Fast-forward]:not(.idle)", "button.legal[data-kind]")
        assert saved_game(tmp_path).winner is not None


def test_watching(page, tmp_path):
    moves = page.locator(".story li", has_not_text="Start with")
    with serving(tmp_path) as address:
        page.clock.install()
        page.goto(address)
        press(page, "Rules")
        expect(page.get_by_role("dialog")).to_contain_text("The token")
        page.keyboard.press("Escape")
        press(page, "Watch")
        page.get_by_label("Player 1").select_option("random")
        assert fits_a_phone(page)
        page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))
        press(page, "Start")
        press(page, "Pause")
        page.reload()
        expect(page.locator(".task")).to_contain_text("Paused")
        page.clock.run_for(10_000)
        press(page, "Step")
        expect(moves).to_have_count(1)
        page.clock.run_for(10_000)
        expect(page.locator(".task")).to_contain_text("Paused")
        expect(moves).to_have_count(1)
        page.clock.resume()
        page.get_by_label("Speed").select_option("Instant")
        press(page, "Go on")
        expect(page.locator(".task")).to_contain_text("has won")


@pytest.fixture(scope="module")
def market_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("records") / "market.jsonl"
    evaluate("opus", ["greedy"] * 3, 3, record=file, cards="market")
    file.write_text(file.read_text().replace("greedy-v0", MARKUP))
    return file


def test_the_exported_page(page, tmp_path, market_file):
    assert alchemy("replay", market_file, "--html", tmp_path / "game.html") == 0
    assert alchemy("replay", market_file, "--html", tmp_path / "game.html") == 2
    requests, task = [], page.locator(".task")
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "game.html").as_uri())
    expect(page.locator(".agent").first).to_have_text(MARKUP)
    page.keyboard.press("ArrowRight")
    expect(task).to_contain_text("move 2 of")
    page.keyboard.press("t")
    expect(task).to_contain_text("accept")
    press(page, "Next production")
    expect(task).to_contain_text("produce")

    chances = []
    for seat in range(3):
        page.get_by_label("View").select_option(index=1 + seat)
        chances.append(int(re.search(r"(\d+)%", page.get_by_role("heading", name="Winning chance").inner_text())[1]))
    assert 99 <= sum(chances) <= 101
    page.get_by_label("View").select_option(index=0)
    page.keyboard.press("End")
    *_, last = read_records(market_file)[0].replay()
    for seat, hand in enumerate(last.snapshot()["hands"]):
        shown = page.get_by_label(f"Player {seat}", exact=True).locator(".row").last.locator(".chip")
        expected = [f"{count} × {title(name)}".removeprefix("1 × ") for name, count in hand.items()]
        assert sorted(shown.all_text_contents()) == sorted(expected)
    page.keyboard.press("Home")
    page.get_by_label("View").select_option(index=2)
    expect(page.locator(".chip.hidden")).to_have_text(["6 hidden", "5 hidden"])
    assert page.locator("img").count() == 0
    assert [url for url in requests if not re.match("file:.*game.html|data:", url)] == []


def test_a_record_shows_itself_in_a_notebook(page, market_file):
    cell = nbformat.v4.new_code_cell(f"from alchemy_agents import read_records\nread_records({str(market_file)!r})[0]")
    (output,) = NotebookClient(nbformat.v4.new_notebook(cells=[cell]), timeout=600).execute().cells[0].outputs
    page.set_content(2 * output.data["text/html"])
    first, second = (page.frame_locator("iframe").nth(place) for place in (0, 1))
    first.get_by_role("button", name="Last move").click()
    expect(first.locator(".task")).to_contain_text("has won")
    first.get_by_role("button", name="Theme").click()
    expect(second.locator(".task")).to_contain_text("move 1 of")


def test_the_start_page_keeps_choices_and_names_the_setting_to_change(page, tmp_path):
    problem, energy = page.locator(".new-game .problem"), page.get_by_label("Thief's and Silversmith's Energy")
    with serving(tmp_path, cards=[str(TEA)]) as address:
        page.goto(address)
        page.get_by_label("Opponent").select_option("ppo")
        energy.select_option(index=1)
        page.get_by_label("Cards").select_option("Balanced")
        expect(page.get_by_label("Opponent")).to_have_value("ppo")
        expect(energy).to_have_value("Ask: you decide")
        page.get_by_label("Cards").select_option("Default")
        press(page, "Start")
        expect(problem).to_contain_text("Energy” to Take, or pick another opponent")
        page.get_by_label("Opponent").select_option("greedy")
        expect(problem).to_be_empty()

        page.get_by_role("button", name="Opus").click()
        page.get_by_label("Players").select_option("3")
        page.get_by_label("Goal").select_option("Latona: 2 steps")
        page.get_by_label("Cards").select_option("Market")
        expect(page.get_by_label("Players")).to_have_value("3")
        expect(problem).to_contain_text("do not allow Latona")


def test_keeping_house(page, address, tmp_path, market_file):
    upload = page.locator("input[type=file]")
    page.goto(address)
    upload.set_input_files({"name": "notes.json", "mimeType": "text/plain", "buffer": b"{milk, eggs}"})
    expect(page.locator(".lists .problem")).to_contain_text("notes.json: it is not a record of a game")
    upload.set_input_files({"name": "Café final.jsonl", "mimeType": "text/plain", "buffer": market_file.read_bytes()})
    page.get_by_label("Game, of 3").fill("2")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("/2$"))
    page.wait_for_selector(".graph")
    expect(page.get_by_label("Game, of 3")).to_be_focused()
    with page.expect_download() as download:
        press(page, "Save as a page")
    assert download.value.suggested_filename == "Café final-2.html"

    for number in range(8):
        (tmp_path / f"{number}.jsonl").write_bytes(market_file.read_bytes())
    page.get_by_role("link", name="Alchemy").click()
    press(page, "Show more")
    expect(page.locator(".files li")).to_have_count(9)
    page.get_by_role("button", name="Remove").click()  # the only one: a run's records are not the app's to remove
    expect(page.get_by_role("dialog")).to_contain_text("Remove these 3 games?")
    press(page, "Remove")
    expect(page.locator(".files li")).to_have_count(8)
    assert not list(tmp_path.glob("uploads/*"))


def test_only_the_token_opens_the_app_behind_a_proxy(page, tmp_path):
    proxy = FastAPI()

    @proxy.api_route("/user/me/{path:path}", methods=["GET", "POST"])
    async def forward(path: str, request: Request):
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        url = f"http://127.0.0.1:{port}/{path}?{request.url.query}"
        headers |= {"origin": "https://hub.invalid"} if "origin" in headers else {}
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=None) as client:
            answer = await client.request(request.method, url, headers=headers, content=await request.body())
        return Response(answer.content, answer.status_code, answer.headers)

    with running(create_app(Library(tmp_path), TOKEN, ["hub.invalid"])) as port, running(proxy) as outer:
        page.goto(f"http://127.0.0.1:{outer}/user/me/?token=another")
        expect(page.get_by_role("alert")).to_contain_text("with the token")
        page.goto(f"http://127.0.0.1:{outer}/user/me/?token={TOKEN}")
        press(page, "Start")
        expect(page.locator(".task")).to_contain_text("Rotate a card")
        assert TOKEN not in page.url
        assert [cookie["path"] for cookie in page.context.cookies()] == ["/user/me"]
