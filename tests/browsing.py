"""What the tests of the browser app share."""

import re
import socket
import threading
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Response

from alchemy_agents import make_agent, read_records
from alchemy_app.play.session import HUMAN, Session
from alchemy_app.web.app import create_app
from alchemy_app.web.library import Library
from alchemy_env import duel_v0
from alchemy_env.duel.state import CHARACTERS
from support import TRANSMUTES

TOKEN = "of-the-tests"
MY_MOVE = ".board:not([aria-busy]) button.legal, .task .over"
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 380, "height": 667}


def silver_trades():
    """Duel cards on which the mover can hand over Silver, as on none of the built-in ones."""
    end = [{"type": "collect", "gain": {"silver": 1, "lead": 1}}]
    end.append({"type": "trade", "give": {"silver": 1}, "get": {"lead": 1}})
    cards = [{"character": name, "top": end, "bottom": end} for name in CHARACTERS]
    return duel_v0.CardSet.model_validate({"transmutes": TRANSMUTES, "cards": cards})


@contextmanager
def running(app, port=0):
    """The port on which a thread serves `app`."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving(runs, port=0, **lists):
    """The address that the server would print."""
    with running(create_app(Library(runs, **lists), TOKEN), port) as port:
        yield f"http://127.0.0.1:{port}/?token={TOKEN}"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def deal(runs, game, seed, rival="greedy"):
    """Save a game that has only been dealt, so that the test knows its cards."""
    Session(game, [HUMAN, *[rival] * (game.num_players - 1)], seed).save(runs / "games" / "mine.jsonl")


def save_when(runs, game, is_wanted, rival="greedy"):
    """Save the first position that `is_wanted`, in games where greedy plays for the person too."""
    for seed in range(200):
        session = Session(game, [HUMAN, *[rival] * (game.num_players - 1)], seed)
        stand_in = make_agent("greedy", game)
        while session.awaits_person and len(session.env.actions) < 120:
            if is_wanted(session):
                session.save(runs / "games" / "mine.jsonl")
                return session
            session.play(session.guide.advice(session.env, stand_in, 0)[0])
            list(session.advance())
    raise AssertionError("no such position came up")


def first_move_model(wait=lambda: None, is_down=lambda: False):
    """A language model's server, which answers with the first legal move."""
    model = FastAPI()

    @model.post("/v1/chat/completions")
    def complete(request: dict):
        wait()
        if is_down():
            return Response(status_code=404)
        move = re.search(r"\[.*?\]", request["messages"][-1]["content"].split("Legal moves")[1])[0]
        return {"choices": [{"message": {"role": "assistant", "content": move}, "finish_reason": "stop"}]}

    return model


def go_on(page, address, speed="Instant"):
    page.goto(address)
    page.get_by_role("link", name="mine.jsonl").click()
    page.get_by_label("Speed").select_option(speed)


def sit_down(page, address, runs, game, seed, rival="greedy"):
    deal(runs, game, seed, rival)
    go_on(page, address)


def saved_game(runs, cards=None):
    return read_records(runs / "games" / "mine.jsonl", cards)[0]


def kinds_played(runs):
    record = saved_game(runs)
    return [record.game.moves[action].kind for action in record.actions]


def click_to_the_end(page, *favourites):
    """Click the first of these that is there, each time. Returns the number of clicks."""
    for clicks in range(500):
        page.wait_for_selector(MY_MOVE)
        if page.locator(".task .over").count():
            return clicks
        next(found for each in favourites if (found := page.locator(each)).count()).first.click()
    raise AssertionError("the game did not end")


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def is_in_view(locator):
    """Whether its top and its bottom are on the screen, with nothing over them."""
    return locator.evaluate(
        """(element) => {
            const { x, y, width, height } = element.getBoundingClientRect();
            const isOnTop = (top) => element.contains(document.elementFromPoint(x + width / 2, top));
            return isOnTop(y + 3) && isOnTop(y + height - 3);
        }"""
    )
