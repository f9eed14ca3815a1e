"""The server's routes."""

import asyncio
import mimetypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from anyio import from_thread
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import ClientDisconnect

from alchemy_agents.core.records import Record
from alchemy_agents.core.user_code import AgentError
from alchemy_app.guides.base import Aim
from alchemy_app.play.session import HUMAN, Session
from alchemy_app.web.about import about
from alchemy_app.web.compiling import compile_progress
from alchemy_app.web.frames import film
from alchemy_app.web.guard import Guard, problem, proxy_names
from alchemy_app.web.library import DEFAULT_CARDS, Library
from alchemy_app.web.page import STATIC, as_json, page
from alchemy_app.web.shelf import MAX_UPLOAD_BYTES
from alchemy_app.web.tables import Tables, advance, hint, make_move, skip, undo
from alchemy_app.web.verdicts import verdicts
from alchemy_env import InputError
from alchemy_env.errors import shown, whole_number
from alchemy_env.jit.rng import checked_seed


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


class _Skip(_Change):
    goes_on: bool = False


class _Aim(_Change):
    target: str | None
    keep: Annotated[list[str], Field(max_length=1000)]


def create_app(library: Library, token: str | None = None, proxies: Sequence[str] = ()) -> FastAPI:
    """Callers must show `token`, if there is one. `proxies` are further host names to answer under."""
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, token, proxy_names(proxies))
    for error in (InputError, AgentError, OSError):
        app.add_exception_handler(error, lambda _request, error: problem(400, str(error)))
    app.add_exception_handler(ClientDisconnect, lambda _request, _error: Response(status_code=204))
    app.add_exception_handler(RequestValidationError, _malformed)
    tables = Tables(library)
    app.include_router(_playing(library, tables), prefix="/api")
    app.include_router(_reviewing(library, tables), prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, which stops modules
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def _malformed(_request: Request, error: Any) -> Response:
    first = error.errors()[0]
    return problem(400, f"the request's {shown(first['loc'][-1])} is wrong: {first['msg']}")


def _json(data: object) -> Response:
    """FastAPI's own encoder would take seconds over a long game."""
    return Response(as_json(data), media_type="application/json")


def _playing(library: Library, tables: Tables) -> APIRouter:
    router, progress = APIRouter(), compile_progress()

    def change(key: str, body: _Change, action: Callable[[Session], dict[str, Any] | None]) -> Response:
        with tables.using(key) as table:
            return _json(table.change(body.revision, action))

    @router.get("/status")
    async def status() -> Response:
        return _json({"compiling": progress.started > progress.finished, "compiled": progress.finished})

    @router.get("/lobby")
    def lobby(most: Annotated[int, Query(ge=1, le=10**6)] = 100) -> Response:
        return _json(library.lobby(most) | {"upload_limit": MAX_UPLOAD_BYTES})

    @router.post("/files/{key}/remove")
    def remove(key: str) -> Response:
        tables.remove(key)
        return _json({})

    @router.post("/caveats")
    def caveats(body: _NewGame) -> Response:
        return _json({"caveats": library.caveats(body.seats, library.new_game(body.game, body.cards, body.options))})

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
        return change(key, body, lambda session: make_move(session, body.actions))

    @router.post("/tables/{key}/consider")
    def consider(key: str, body: _Move) -> Response:
        return change(key, body, lambda session: session.consider(body.actions))

    @router.post("/tables/{key}/advance")
    def let_agents_move(key: str, body: _Advance) -> Response:
        return change(key, body, lambda session: advance(session, body.moves))

    @router.post("/tables/{key}/skip")
    def fast_forward(key: str, body: _Skip) -> Response:
        return change(key, body, lambda session: skip(session, body.goes_on))

    @router.post("/tables/{key}/aim")
    def aim(key: str, body: _Aim) -> Response:
        return change(key, body, lambda session: session.set_aim(Aim(body.target, tuple(body.keep))))

    @router.post("/tables/{key}/undo")
    def take_back(key: str, body: _Change) -> Response:
        return change(key, body, undo)

    @router.post("/tables/{key}/hint")
    def advise(key: str, body: _Change) -> Response:
        return change(key, body, hint)

    @router.get("/tables/{key}/thoughts")
    def thoughts(key: str) -> Response:
        with tables.using(key) as table:
            return _json(table.thoughts())

    return router


def _reviewing(library: Library, tables: Tables) -> APIRouter:
    router, reviewing = APIRouter(), asyncio.Lock()

    @router.post("/uploads")
    async def upload(request: Request, name: str = "") -> Response:
        return _json({"id": await run_in_threadpool(library.add_upload, await request.body(), name)})

    @router.get("/records/{key}/{number}")
    def frames(key: str, number: int) -> Response:
        record, games, is_cut_off = library.record_to_review(key, number)
        seats = {"opponents": library.offer(record.game), "seated": _seated(library, record)}
        return _json({"film": film(record), "games": games, "cut_off": is_cut_off} | seats)

    @router.get("/records/{key}/{number}/verdicts")
    async def review(key: str, number: int, request: Request) -> Response:
        def require_caller() -> None:
            if from_thread.run(request.is_disconnected):
                raise ClientDisconnect

        def evaluate() -> dict[str, Any]:
            require_caller()
            return verdicts(library.record_to_review(key, number).record, require_caller)

        # One at a time, so that leafing through a file does not pile up reviews which nobody waits for.
        async with reviewing:
            return _json(await run_in_threadpool(evaluate))

    @router.get("/records/{key}/{number}/page")
    def export(key: str, number: int, seat: int | None = None) -> Response:
        record, games, _ = library.record_to_review(key, number)
        viewer = None if seat is None else whole_number("seat", seat, 0, record.game.num_players - 1)
        name = quote(library.shelf.path_of(key).stem + f"-{number}" * (games > 1), errors="replace")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}.html"}
        return HTMLResponse(page(record, viewer), headers=headers)

    @router.post("/records/{key}/{number}/play")
    def play_on(key: str, number: int, body: _PlayOn) -> Response:
        record = library.record_to_review(key, number).record
        kept = record.actions[: whole_number("moves", body.moves, 0, len(record.actions))]
        return _json({"id": tables.start(record.game, body.seats, record.seed, kept)})

    return router


def _seated(library: Library, record: Record) -> list[str | None]:
    """Each seat's agent as this server names it; None for a person, or for an agent that is not on its list."""
    known: dict[str, str] = {}
    for name in {*record.agents} - {HUMAN}:
        with suppress(InputError):
            known[name] = library.saved_agent(name, record.game)
    return [known.get(name) for name in record.agents]
