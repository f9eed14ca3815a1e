"""The server's routes."""

import asyncio
import mimetypes
import socket
import threading
import webbrowser
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field

from alchemy_agents.core.user_code import AgentError
from alchemy_agents.play.session import Session
from alchemy_agents.web.about import about
from alchemy_agents.web.compiling import compile_progress
from alchemy_agents.web.frames import film
from alchemy_agents.web.guard import guard, problem
from alchemy_agents.web.library import DEFAULT_CARDS, MAX_UPLOAD_BYTES, Library
from alchemy_agents.web.page import STATIC, as_json, page
from alchemy_agents.web.tables import Tables
from alchemy_agents.web.verdicts import verdicts
from alchemy_env import InputError
from alchemy_env.errors import shown, whole_number
from alchemy_env.jit.rng import checked_seed

HOST = "127.0.0.1"


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Seats(_Body):
    seats: Annotated[list[str], Field(max_length=64)]


class _NewGame(_Seats):
    game: str
    cards: str = DEFAULT_CARDS
    options: dict[str, int | str] = {}


class _PlayOn(_Seats):
    moves: int  # how many of the record's to keep


class _Change(_Body):
    revision: str


class _Move(_Change):
    actions: Annotated[list[int], Field(max_length=1000)]


class _Advance(_Change):
    moves: Annotated[int, Field(ge=1, le=1000)]


def create_app(library: Library) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(openapi_url=None)
    app.middleware("http")(guard)
    for error in (InputError, AgentError, OSError):
        app.add_exception_handler(error, lambda _request, error: problem(400, str(error)))
    app.add_exception_handler(RequestValidationError, _malformed)
    tables = Tables(library)
    app.include_router(_playing(library, tables), prefix="/api")
    app.include_router(_reviewing(library, tables), prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, which stops modules
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def serve(library: Library, port: int, open_browser: bool) -> None:
    """Serve until Ctrl-C. Port 0 is any free one."""
    # uvicorn's own logging config would close every log handler of the calling program.
    config = uvicorn.Config(create_app(library), log_config=None, log_level="warning", timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        print(f"Alchemy is at {address}. Games are saved in {library.saves}. Ctrl-C stops it.", flush=True)
        if open_browser:
            # A browser in the terminal would hold this thread until it is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.run([listener])


def _malformed(_request: Request, error: Any) -> Response:
    first = error.errors()[0]
    return problem(400, f"the request's {shown(first['loc'][-1])} is wrong: {first['msg']}")


def _json(data: object) -> Response:
    """FastAPI's own encoder would take seconds over a long game."""
    return Response(as_json(data), media_type="application/json")


def _playing(library: Library, tables: Tables) -> APIRouter:
    router, progress = APIRouter(), compile_progress()

    @router.get("/status")
    async def status() -> Response:
        return _json({"compiling": progress.started > progress.finished, "compiled": progress.finished})

    @router.get("/lobby")
    def lobby() -> Response:
        return _json({"games": library.games(), "files": library.files(), "upload_limit": MAX_UPLOAD_BYTES})

    @router.post("/tables")
    def start(body: _NewGame) -> Response:
        game = library.new_game(body.game, body.cards, body.options)
        return _json({"id": tables.start(game, body.seats, checked_seed(None))})

    @router.get("/tables/{key}")
    def table(key: str) -> Response:
        with tables.using(key) as table:
            return _json({"about": about(table.session.game), "state": table.state()})

    @router.post("/tables/{key}/move")
    def move(key: str, body: _Move) -> Response:
        with tables.using(key) as table:
            return _json(table.change(body.revision, lambda session: session.play(body.actions)))

    @router.post("/tables/{key}/advance")
    def advance(key: str, body: _Advance) -> Response:
        with tables.using(key) as table:
            return _json(table.advance(body.revision, body.moves))

    @router.post("/tables/{key}/skip")
    def skip(key: str, body: _Change) -> Response:
        with tables.using(key) as table:
            return _json(table.change(body.revision, lambda session: list(session.skip())))

    @router.post("/tables/{key}/undo")
    def undo(key: str, body: _Change) -> Response:
        with tables.using(key) as table:
            return _json(table.change(body.revision, Session.undo))

    @router.post("/tables/{key}/hint")
    def hint(key: str, body: _Change) -> Response:
        with tables.using(key) as table:
            if body.revision != table.revision or not table.session.awaits_person:
                return _json(table.state() | {"stale": True})
            actions, words = table.session.hint()
            advice = {"actions": actions, "text": words, "agent": table.session.adviser.name}
            return _json(table.state() | {"hint": advice})

    @router.get("/tables/{key}/thoughts")
    def thoughts(key: str) -> Response:
        with tables.using(key) as table:
            return _json(table.thoughts())

    return router


def _reviewing(library: Library, tables: Tables) -> APIRouter:
    router, judging = APIRouter(), asyncio.Lock()

    @router.post("/uploads")
    async def upload(request: Request) -> Response:
        return _json({"id": await run_in_threadpool(library.add_upload, await request.body())})

    @router.get("/records/{key}/{number}")
    def frames(key: str, number: int) -> Response:
        record, games = library.record_to_review(key, number)
        return _json({"film": film(record), "games": games, "opponents": library.agents(record.game)})

    @router.get("/records/{key}/{number}/verdicts")
    async def review(key: str, number: int, request: Request) -> Response:
        # One at a time, so that leafing through a file does not pile up reviews which nobody waits for.
        async with judging:
            if await request.is_disconnected():
                return Response(status_code=204)
            return _json(await run_in_threadpool(lambda: verdicts(library.record_to_review(key, number)[0])))

    @router.get("/records/{key}/{number}/page")
    def export(key: str, number: int) -> Response:
        record, _ = library.record_to_review(key, number)
        return HTMLResponse(page(record), headers={"Content-Disposition": 'attachment; filename="game.html"'})

    @router.post("/records/{key}/{number}/play")
    def play_on(key: str, number: int, body: _PlayOn) -> Response:
        record, _ = library.record_to_review(key, number)
        kept = record.actions[: whole_number("moves", body.moves, 0, len(record.actions))]
        return _json({"id": tables.start(record.game, body.seats, record.seed, kept)})

    return router
