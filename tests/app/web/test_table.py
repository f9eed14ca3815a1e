"""At the table, in Chromium: each click is answered, and whatever is asked for is in view."""

import json
import re
import threading
from urllib.parse import urlsplit

import pytest
from fastapi import FastAPI, Response
from playwright.sync_api import expect

from alchemy_agents import make_agent
from alchemy_app.play.session import HUMAN, Session
from alchemy_env import make_game
from browsing import (
    LAPTOP,
    MY_MOVE,
    PHONE,
    click_to_the_end,
    go_on,
    is_in_view,
    kinds_played,
    press,
    running,
    saved_game,
    serving,
    sit_down,
)


def save_when(runs, game, is_wanted):
    """Save the first position that `is_wanted`, in games where greedy plays for the person too."""
    for seed in range(200):
        session = Session(game, [HUMAN, *["greedy"] * (game.num_players - 1)], seed)
        stand_in = make_agent("greedy", game)
        while session.awaits_person and len(session.env.actions) < 60:
            if is_wanted(session):
                return session.save(runs / "games" / "mine.jsonl")
            session.play(session.guide.advice(session.env, stand_in, 0)[0])
            list(session.advance())
    pytest.fail("no such position came up")


def test_clicks_while_a_language_model_thinks(page, tmp_path, monkeypatch):
    message, model, may_answer, is_down = page.locator(".message"), FastAPI(), threading.Event(), threading.Event()

    @model.post("/v1/chat/completions")
    def complete(request: dict):
        may_answer.wait()
        if is_down.is_set():
            return Response(status_code=404)
        move = re.search(r"\[.*?\]", request["messages"][-1]["content"].split("Legal moves")[1])[0]
        return {"choices": [{"message": {"role": "assistant", "content": move}, "finish_reason": "stop"}]}

    def finish_turn():
        while not re.search("to move|Paused", page.locator(".task").inner_text()):
            page.locator("button.legal:not([data-kind=swap])").first.click()
            page.wait_for_selector(f"{MY_MOVE}, .task:has-text('to move'), .task:has-text('Paused')")

    with running(model) as port, serving(tmp_path, agents=["llm:stub"]) as address:
        try:
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
            sit_down(page, address, tmp_path, make_game("duel"), 3, "llm:stub")
            page.get_by_label("Player 1: home row").locator(".transmutes .move").first.click()
            expect(message).to_have_text("That is your rival's move to make.")
            finish_turn()
            for target in ("[data-key=Hint]", ".center .end.near", ".near .transmutes .move"):
                page.keyboard.press("Escape")
                expect(message).not_to_contain_text("not your move")
                page.locator(target).first.click()
                expect(message).to_have_text("It is not your move.")
            page.get_by_role("button", name="Undo").click(click_count=3)
            expect(message).to_contain_text("The undo follows")
            may_answer.set()
            expect(page.locator(".task")).to_contain_text("Turn 1Play a card, transmute or swap: 3 actions left")
            assert kinds_played(tmp_path) == ["rotate"]

            is_down.set()
            finish_turn()
            expect(message).to_contain_text("got no answer")
            is_down.clear()
            press(page, "Go on")
            expect(page.locator(".task")).to_contain_text("Turn 3")
            press(page, "Thoughts")
            expect(page.locator(".thought").first).to_contain_text("does not show what it thinks")
        finally:
            may_answer.set()
    assert len(json.loads((tmp_path / "games" / "mine.transcript.jsonl").read_text())["exchanges"]) >= 4


def test_the_tagged_cards_make_the_hinted_swap(page, address, tmp_path):
    def may_swap_for_free(session):
        kinds = {session.game.moves[action].kind for action in session.moves()}
        return kinds >= {"swap", "free_swap"} and session.hint()[1].startswith("free swap")

    save_when(tmp_path, make_game("duel"), may_swap_for_free)
    go_on(page, address)
    page.get_by_label("Use the free swap first").uncheck()
    page.keyboard.press("H")
    expect(page.locator(".message")).to_contain_text("free swap")
    expect(page.get_by_label("Use the free swap first")).to_be_focused()
    for place in (0, 1):
        page.locator("button.marked").nth(place).click()
    expect(page.locator(".message")).to_contain_text("You: free swap")


def test_offers_are_checked_as_they_are_built_and_each_is_answered(page, address, tmp_path):
    sit_down(page, address, tmp_path, make_game("opus", cards="market", num_players=3), 2, "passive")
    for left in (2, 1):
        page.get_by_role("button", name=f"Make an offer ({left} left)").press("Enter")
        card = page.get_by_label("You give").get_by_role("button", name="Sulfur", exact=True)
        card.click()
        card.click()
        expect(page.locator("dialog .problem")).to_have_text("You have only 1 Sulfur in hand.")
        expect(page.locator(".tray button")).to_have_count(1)
        press(page, "Propose")
        expect(page.locator("dialog")).to_have_count(0)
        expect(page.locator(".task")).to_contain_text(f"Round {3 - left}You can")
        expect(page.locator(".message")).to_contain_text("Your offer: Player 1 declined, Player 2 declined.")
        expect(page.get_by_role("button", name="Make an offer")).to_be_focused()


def test_what_is_asked_for_is_in_view_at_a_table_of_eight(page, address, tmp_path):
    game = make_game("opus", cards="market", num_players=8)
    for answer in ("Accept", "End turn"):
        action = game.action_names.index(answer.lower().replace(" ", "_"))
        save_when(tmp_path, game, lambda session, action=action: action in session.moves())
        for size in (LAPTOP, PHONE):
            page.set_viewport_size(size)
            go_on(page, address)
            assert page.evaluate("scrollY") == 0
            assert is_in_view(page.locator(".seat.own .who"))
            for depth in (0, 400):
                page.evaluate(f"scrollTo(0, {depth})")
                assert is_in_view(page.get_by_role("button", name=answer))
            page.get_by_label("Speed").focus()
            page.keyboard.press("T")
            assert is_in_view(page.locator(".thought li").first)
        if answer == "Accept":
            expect(page.locator(".rivals .known").first).to_have_text("known to all:")


def test_a_duel_fits_a_laptop(page, address, tmp_path):
    sit_down(page, address, tmp_path, make_game("duel"), 3)
    assert all(is_in_view(row) for row in page.locator(".zone").all())


def test_a_whole_default_game_of_opus_takes_few_clicks(page, tmp_path):
    task, message = page.locator(".task"), page.locator(".message")
    with serving(tmp_path) as address:
        sit_down(page, address, tmp_path, make_game("opus"), 2)
        page.get_by_label("Work toward").select_option("Azoth")
        expect(page.locator(".recipes h2")).to_have_text("Your shortest way to Azoth")
        expect(page.locator(".lacks")).to_contain_text(re.compile("First .*: you lack"))
        (keep := page.locator(".keep").first).click()
        expect(keep).to_have_text("✓ Kept")
        kept = keep.get_attribute("aria-label")
        page.keyboard.press("f")
        expect(message).to_contain_text(re.compile("This offer|You can produce"))
        expect(page.get_by_role("button", name=kept, exact=True, pressed=True)).to_have_count(1)

    with serving(tmp_path, urlsplit(address).port):
        page.reload()
        press(page, "Undo")
        expect(task).to_contain_text("Round 1You can")
        page.get_by_label("Work toward").select_option(index=0)
        page.get_by_role("button", pressed=True).click()
        expect(page.get_by_role("button", pressed=True)).to_have_count(0)
        favourites = "[data-key=Fast-forward]:not(.idle)", "button.legal[data-kind=accept]", ".tree button.legal"
        assert click_to_the_end(page, *favourites, "button.legal[data-kind]") < 100
        assert saved_game(tmp_path).winner is not None
        press(page, "Undo")
        expect(page.locator(".task .over")).to_have_count(0)


def test_a_fast_forward_can_be_stopped_and_is_undone_at_once(page, address, tmp_path, monkeypatch):
    monkeypatch.setattr("alchemy_app.web.tables._SKIP_SECONDS", -1)  # a move at a time
    sit_down(page, address, tmp_path, make_game("opus"), 2, "passive")
    press(page, "Fast-forward")
    expect(page.locator(".task")).not_to_contain_text(re.compile(r"Round [12]\D"))
    press(page, "Stop")
    page.wait_for_selector(MY_MOVE)
    expect(page.get_by_role("button", name="Fast-forward")).not_to_have_class(re.compile("idle"))
    press(page, "Undo")
    expect(page.locator(".story li")).to_have_count(0)
