"""Keeps other web sites away from the server, and oversized requests out of it."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from alchemy_agents.web.library import MAX_UPLOAD_BYTES

# Any port, so that a forwarded one works. Another name for this address could be a site's own, rebound.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def problem(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)


async def guard(request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
    response = _refusal(request) or await serve(request)
    response.headers.update(_HEADERS)
    return response


def _refusal(request: Request) -> Response | None:
    headers, host = request.headers, request.headers.get("host", "")
    if not _OWN_HOST.fullmatch(host):
        return problem(403, "this server answers only at 127.0.0.1 and localhost")
    # A link from elsewhere may open the app, but nothing from elsewhere may call it.
    is_called = request.url.path.startswith("/api/") and headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_called or headers.get("origin", f"http://{host}") != f"http://{host}":
        return problem(403, "this server answers only its own pages")
    if "transfer-encoding" in headers:
        return problem(411, "a request must state its length")
    if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        return problem(413, f"the file is over the limit of {MAX_UPLOAD_BYTES // 2**20} MiB")
    return None
