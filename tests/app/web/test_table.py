"""At the table, in Chromium: each click is answered, and whatever is asked for is in view."""

import json
import re
import threading
from urllib.parse import urlsplit

from playwright.sync_api import expect

from alchemy_app.guides.base import Aim
from alchemy_app.guides.routine import cards_of
from alchemy_env import make_game
from alchemy_env.formats.files import as_toml
from browsing import (
    LAPTOP,
    MY_MOVE,
    PHONE,
    click_to_the_end,
    first_move_model,
    go_on,
    is_in_view,
    kinds_played,
    press,
    running,
    save_when,
    saved_game,
    serving,
    silver_trades,
    sit_down,
)


def test_clicks_while_a_language_model_thinks(page, tmp_path, monkeypatch):
    message, may_answer, is_down = page.locator(".message"), threading.Event(), threading.Event()
    model = first_move_model(may_answer.wait, is_down.is_set)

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
            page.get_by_role("button", name="Undo").click()
            expect(message).to_contain_text("The undo follows")
            press(page, "Undo")
            press(page, "Undo")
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
            page.keyboard.press("T")
            assert is_in_view(page.locator(".thought li").first)
            page.keyboard.press("T")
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
        expect(message).to_contain_text(re.compile("This offer|You can produce|from winning"))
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
    expect(page.locator(".message")).to_have_text("Undo took back the fast-forward.")


def test_while_a_swap_is_half_made_a_click_anywhere_on_a_card_completes_it(page, address, tmp_path):
    sit_down(page, address, tmp_path, make_game("duel"), 3)
    page.locator("button.legal[data-kind=rotate]").first.click()
    expect(page.locator(".message")).to_contain_text("so that it offers you “")
    spot = page.get_by_role("article", name="Mage").locator("button.legal[data-kind=play]").bounding_box()
    press(page, "Swap Trader" if page.locator(".center").get_by_label("Mage").count() else "Swap Miner")
    expect(page.locator(".task")).to_contain_text("with which card?")
    page.mouse.click(spot["x"] + spot["width"] / 2, spot["y"] + spot["height"] / 2)
    expect(page.locator(".task")).to_contain_text("2 actions left")
    assert kinds_played(tmp_path) == ["rotate", "swap"]

    page.get_by_role("button", name="Undo").dblclick()
    expect(page.locator(".message")).to_contain_text("Undo took back your move (swap")
    page.wait_for_selector(MY_MOVE)
    assert kinds_played(tmp_path) == ["rotate"]


def test_the_log_of_a_mage_adds_up_on_the_page(page, address, tmp_path):
    def is_a_mages_third_turn(session):
        return (now := session.env.snapshot())["characters"][0] == "mage" and now["turn"] == 4

    save_when(tmp_path, make_game("duel"), is_a_mages_third_turn)
    go_on(page, address)
    expect(page.locator(".story li", has_text="1 Energy as the Mage").last).to_have_text(re.compile("^YouStart with"))
    expect(page.locator(".story li", has_text="then you gain 1 Energy as the Mage")).to_have_count(2)


def test_letters_typed_into_a_list_choose_from_it(page, address, tmp_path):
    sit_down(page, address, tmp_path, make_game("opus"), 2, "passive")
    press(page, "End turn")
    expect(page.locator(".task")).to_contain_text("Round 2You can")
    moves, target = saved_game(tmp_path).actions, page.get_by_label("Work toward")
    target.focus()
    page.keyboard.type("Fix", delay=150)
    expect(page.locator(".recipes h2")).to_contain_text("Your shortest way to Fix")
    page.keyboard.type("u")
    page.wait_for_selector(MY_MOVE)
    assert saved_game(tmp_path).actions == moves
    expect(target).to_be_focused()


def test_a_second_offer_is_told_its_own_answer(page, address, tmp_path):
    sit_down(page, address, tmp_path, make_game("opus", cards="market", num_players=4), 2)
    for rival in ("Player 1", "Player 3"):
        page.get_by_role("button", name="Make an offer").click()
        page.get_by_label("You ask for").get_by_role("button", name="Fire", exact=True).click()
        page.get_by_label("To", exact=True).select_option(rival)
        press(page, "Propose")
        expect(page.locator("dialog")).to_have_count(0)
        page.wait_for_selector(MY_MOVE)
        expect(page.locator(".message")).to_have_text(f"Your offer: {rival} declined.")
    # With both offers made, ending the turn was the only move.
    assert kinds_played(tmp_path)[:7] == ["ask", "propose", "decline"] * 2 + ["end_turn"]
    expect(page.locator(".story li", has_text="YouEnd the turn")).to_have_count(1)
    press(page, "Undo")
    expect(page.get_by_role("button", name="Make an offer (1 left)")).to_be_visible()


def test_the_race_is_in_view_and_fast_forward_stops_before_a_rival_wins(page, address, tmp_path):
    sit_down(page, address, tmp_path, make_game("opus", cards="market", num_players=8), 2)
    for size in (PHONE, LAPTOP):
        page.set_viewport_size(size)
        page.evaluate("scrollTo(0, 300)")
        expect(seats := page.get_by_label("The race").locator("li")).to_have_count(8)
        assert all(map(is_in_view, seats.all()))
    sit_down(page, address, tmp_path, make_game("opus", cards="market"), 2)
    favourites = "[data-key=Fast-forward]:not(.idle)", "[data-kind=decline]", "button.legal[data-kind]"
    page.wait_for_selector(MY_MOVE)
    while "from winning" not in page.locator(".message").inner_text():
        assert page.locator(".task .over").count() == 0
        next(found for each in favourites if (found := page.locator(each)).count()).first.click()
        page.wait_for_selector(MY_MOVE)
    expect(page.locator(".message")).to_contain_text("Player 1 is two productions from winning")
    expect(page.locator(".strip .near")).to_contain_text("2 to go")


def test_a_silversmith_is_asked_in_the_rivals_turn(page, tmp_path):
    (cards := tmp_path / "cards.toml").write_text(as_toml(silver_trades()))
    game = make_game("duel", cards=cards, optional_energy="ask", max_turns=8)
    before = save_when(tmp_path, game, lambda session: session.env.positions.states["out_of_turn"][0], "random")
    with serving(tmp_path, cards=[str(cards)]) as address:
        go_on(page, address)
        expect(page.locator(".task")).to_contain_text("Do you want your character's extra Energy?")
        expect(page.locator(".message")).to_contain_text(re.compile("Player 1: play .* you gain 1 Silver"))
        page.get_by_role("button", name="gain 2 Energy").click()
        expect(page.locator(".story")).to_contain_text("YouUse the Silversmith's ability: gain 2 Energy")
        page.wait_for_selector(MY_MOVE)
        press(page, "Undo")
        expect(page.locator(".task")).to_contain_text("extra Energy?")
    assert list(saved_game(tmp_path, cards).actions) == before.env.actions


def test_fast_forward_does_not_decline_the_goals_own_card(page, address, tmp_path):
    def is_offered_the_goal_for_a_spare_card(session):
        now, (hand, _) = session.env.snapshot(), cards_of(session.env, 0)
        if now["phase"] != "respond" or hand["elixir"] or now["offer"]["give_hand"] != {"elixir": 1}:
            return False
        plan = [session.game.productions[step] for step in session.guide.course(session.env, 0, Aim())["plan"]]
        return not any(now["offer"]["ask_hand"].keys() & step.from_hand.keys() for step in plan)

    before = save_when(tmp_path, make_game("opus", cards="market", num_players=4), is_offered_the_goal_for_a_spare_card)
    go_on(page, address)
    press(page, "Fast-forward")
    expect(page.locator(".message")).to_have_text("This offer brings a card that you will need.")
    assert list(saved_game(tmp_path).actions) == before.env.actions


def test_undo_gives_back_the_target_and_the_keep_mark(page, address, tmp_path):
    sit_down(page, address, tmp_path, make_game("opus"), 1, "passive")
    (target := page.get_by_label("Work toward")).select_option("Azoth")
    press(page, "Fast-forward")
    expect(page.locator(".message")).to_have_text("You can produce Azoth.")
    (keep := page.get_by_role("button", name="Keep Azoth").first).click()
    expect(keep).to_have_text("✓ Kept")
    press(page, "Produce Azoth")
    expect(target).to_have_value("Each next step to the goal")
    page.wait_for_selector(MY_MOVE)
    press(page, "Undo")
    expect(page.locator(".message")).to_contain_text("Undo took back your move (produce Azoth")
    expect(target).to_have_value("Azoth")
    expect(keep).to_have_text("✓ Kept")
