"""The app in Chromium, used as a person would."""

import os
import re
import shutil
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from alchemy_agents import evaluate, read_records
from alchemy_agents.play.session import HUMAN, Session
from alchemy_agents.web.app import create_app
from alchemy_agents.web.library import Library
from alchemy_env import make_game
from alchemy_env.render.words import title
from support import alchemy

PATIENCE = 300_000  # milliseconds; a first request may have to compile
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
]
MARKUP = "</script><img src=x onerror=alert(1)>"
MY_MOVE = ".board:not([aria-busy]) button.legal, .task .over"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if path is None and not os.environ.get("CI"):
        pytest.skip("install chromium, or name it in CHROMIUM")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=FLAGS) as browser:
        yield browser


@pytest.fixture
def page(browser):
    problems = []
    with browser.new_context(viewport={"width": 1000, "height": 900}, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE)
        context.on("console", lambda message: problems.append(message.text))
        context.on("weberror", lambda problem: problems.append(problem.error))
        yield context.new_page()
    assert problems == []


@contextmanager
def serving(runs, port=0):
    server = uvicorn.Server(uvicorn.Config(create_app(Library(runs)), log_config=None))
    with socket.create_server(("127.0.0.1", port)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def sit_down(page, address, runs, game, seed):
    """Go on with a game that has only been dealt, so that the test knows its cards."""
    Session(game, [HUMAN, *["greedy"] * (game.num_players - 1)], seed).save(runs / "games" / "mine.jsonl")
    page.goto(address)
    page.get_by_role("link", name="mine.jsonl").click()
    page.get_by_label("Speed").select_option("Instant")


def kinds_played(runs):
    (record,) = read_records(runs / "games" / "mine.jsonl")
    return [record.game.moves[action].kind for action in record.actions]


def click_to_the_end(page, *favourites):
    for _ in range(500):
        page.wait_for_selector(MY_MOVE)
        if page.locator(".task .over").count():
            return
        next(found for each in favourites if (found := page.locator(each)).count()).first.click()
    pytest.fail("the game did not end")


def fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= 380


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
        assert kinds_played(tmp_path) == ["rotate", "play"]

    with serving(tmp_path, int(address.rpartition(":")[2])):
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
        winner = read_records(tmp_path / "games" / "mine.jsonl")[0].winner
        assert ["You have won", "Player 1 has won"][winner] in task.text_content()
        assert fits_a_phone(page)

        page.get_by_role("link", name="Review this game").click()
        page.wait_for_selector(".graph .marker")
        page.keyboard.press("m")
        expect(message).to_contain_text("Better:")
        expect(page.locator(".board [data-tag=Better]").first).to_be_visible()
        assert fits_a_phone(page)
        page.get_by_role("slider").fill("2")
        press(page, "Play on from here")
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
        assert fits_a_phone(page)
        press(page, "Propose")
        expect(page.locator("dialog")).to_have_count(0)
        assert kinds_played(tmp_path)[:3] == ["give", "ask", "propose"] or kinds_played(tmp_path)[0] == "offer"
        click_to_the_end(page, "[data-key=Fast-forward]:not(.idle)", "button.legal[data-kind]")
        assert read_records(tmp_path / "games" / "mine.jsonl")[0].winner is not None


def test_watching(page, tmp_path):
    moves = page.locator(".story li")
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
    page.set_content(read_records(market_file)[0]._repr_html_())
    viewer = page.frame_locator("iframe")
    viewer.get_by_role("button", name="Last move").click()
    expect(viewer.locator(".task")).to_contain_text("has won")
