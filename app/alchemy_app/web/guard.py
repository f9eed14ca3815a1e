"""Keeps other people and other web sites away from the server, and oversized requests out of it."""

import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alchemy_app.web.shelf import MAX_UPLOAD_BYTES
from alchemy_env import InputError
from alchemy_env.errors import shown
from alchemy_env.formats.files import content_hash

# On any port, so that a forwarded one works. Another name for these addresses could be a site's own, rebound.
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def problem(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)


def host_name(address: str) -> str | None:
    """The host in "hub.example", "hub.example:8443" or a whole URL."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname
    except ValueError:
        return None


def proxy_names(typed: Iterable[str]) -> frozenset[str]:
    names = {each: host_name(each.strip()) or "" for each in typed}
    if wrong := [each for each, name in names.items() if not name or "*" in name]:
        raise InputError(f"--allow-host takes one host's name, such as hub.example.org, not {shown(wrong[0])}")
    return frozenset(names.values())


class Guard:
    """The pages' own files hold nothing private, so only the API asks for `token`. A cookie remembers it.

    It is plain ASGI, since behind FastAPI's middleware a route cannot tell that its caller has left.
    """

    def __init__(self, app: ASGIApp, token: str | None, proxies: frozenset[str]) -> None:
        self._app, self._token, self._proxies = app, token, proxies
        self._cookie = f"alchemy-{content_hash(token)[:8]}"  # servers on different ports share one jar

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if self._is_token(request.query_params.get("token", "")):
                    # With no Path, it holds for the folder of the address, whatever prefix a proxy gives that.
                    headers["Set-Cookie"] = f"{self._cookie}={self._token}; HttpOnly; SameSite=Lax"
            await send(message)

        await (self._refusal(request) or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        if host_name(host) not in (*_LOOPBACK, *self._proxies):
            return problem(403, "this server does not answer under that name; start it with --allow-host NAME")
        # A link from elsewhere may open the app, but nothing from elsewhere may call it.
        is_call, origin = request.scope["path"].startswith("/api/"), headers.get("origin", f"http://{host}")
        is_own = origin in (f"http://{host}", f"https://{host}") or host_name(origin) in self._proxies - {*_LOOPBACK}
        if not is_own or (is_call and headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            return problem(403, "this server answers only its own pages; behind a proxy, name that with --allow-host")
        offered = request.cookies.get(self._cookie, ""), request.query_params.get("token", "")
        if is_call and self._token is not None and not any(map(self._is_token, offered)):
            return problem(401, "open the address that alchemy serve has printed, with the token at its end")
        if "transfer-encoding" in headers:
            return problem(411, "a request must state its length")
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return problem(413, f"the file is over the limit of {MAX_UPLOAD_BYTES // 2**20} MiB")
        return None

    def _is_token(self, offered: str) -> bool:
        return self._token is not None and secrets.compare_digest(offered.encode(), self._token.encode())
