"""Running the server until Ctrl-C."""

import os
import re
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import uvicorn

from alchemy_app.web.app import create_app
from alchemy_app.web.library import Library
from alchemy_env import InputError

HOST = "127.0.0.1"
_GRACE_SECONDS = 0.7


def serve(library: Library, port: int, open_browser: bool, proxies: Sequence[str] = ()) -> None:
    """Port 0 is any free one. `proxies` are further host names to answer under."""
    token = os.environ.get("ALCHEMY_TOKEN") or secrets.token_hex(24)
    if not re.fullmatch(r"[\w-]+", token, re.ASCII):
        raise InputError("ALCHEMY_TOKEN may hold only letters, digits, - and _")
    # uvicorn's own logging config would close every log handler of the calling program.
    server = uvicorn.Server(uvicorn.Config(create_app(library, token, proxies), log_config=None, log_level="warning"))
    with ExitStack() as stack:
        try:
            listeners = [stack.enter_context(socket.create_server((HOST, port)))]
        except OSError as error:
            raise InputError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None
        port = listeners[0].getsockname()[1]
        with suppress(OSError):  # not every machine has IPv6
            listeners.append(stack.enter_context(socket.create_server(("::1", port), family=socket.AF_INET6)))
        for listener in listeners:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{HOST}:{port}/?token={token}"
        print(f"Alchemy is at {address}\nGames are saved in {library.shelf.saves}. Ctrl-C stops it.", flush=True)
        if open_browser:
            # A browser in the terminal would hold this thread until it is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        _run(server, listeners)


def _run(server: uvicorn.Server, listeners: list[socket.socket]) -> None:
    thread = threading.Thread(target=server.run, args=(listeners,), daemon=True)
    thread.start()
    try:
        while thread.is_alive():
            time.sleep(0.2)
    except KeyboardInterrupt:
        server.should_exit = True
        try:
            thread.join(_GRACE_SECONDS)
        finally:
            if thread.is_alive():
                # No thread can be made to stop thinking. Nothing is lost: a game's file is only ever replaced whole.
                os._exit(130)
        raise
