"""The `alchemy` command."""

import atexit
import gc
import importlib
import io
import pkgutil
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

import typer

from alchemy_agents.cli import cards
from alchemy_agents.core.command import one_command
from alchemy_agents.core.user_code import AgentError, current_folder_importable
from alchemy_agents.studies.workers import WorkerError
from alchemy_env import InputError
from alchemy_env.jit.compiled import announce_compiling

app = typer.Typer(
    help="Train, evaluate and play Duel and Opus.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# Each module of this package lists its commands in COMMANDS.
for _module in pkgutil.iter_modules(__path__):
    for _command in getattr(importlib.import_module(f"{__name__}.{_module.name}"), "COMMANDS", ()):
        app.command()(_command)
app.add_typer(cards.app, name="cards")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is one line on standard error."""
    announce_compiling()
    atexit.register(gc.freeze)  # or Python would spend its last half second looking for garbage in torch
    for stream in (sys.stdin, sys.stdout):
        # An arrow that the terminal's encoding lacks, or a stray byte typed into it, must not end a game.
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "replace":
            stream.reconfigure(errors="replace")
    arguments = sys.argv[1:] if arguments is None else arguments
    with warnings.catch_warnings(), current_folder_importable(), _stopping_as_on_ctrl_c(), one_command():
        warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
        try:
            return int(app(list(arguments) or ["--help"], "alchemy", standalone_mode=False) or 0)
        except (InputError, OSError) as error:
            _say(f"error: {error}")
            return 2
        except (AgentError, WorkerError) as error:
            _say(f"error: {error}")
            return 1
        except MemoryError as error:
            _say(f"error: out of memory{f' ({error})' if str(error) else ''}; ask for fewer games or a smaller size")
            return 1
        except (KeyboardInterrupt, typer.Abort):
            return 130
        except Exception as error:
            # Typer's usage errors have no public base class.
            if not hasattr(error, "format_message"):
                raise
            _say(f"error: {error.format_message()}")
            return 2


@contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """A scheduler's SIGTERM or a closed terminal saves the checkpoint or the game too, and then takes its course."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one is not put off
        on_ctrl_c = signal.getsignal(signal.SIGINT)
        (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(signal.SIGINT, frame)

    numbers = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            with suppress(OSError):
                sys.stdout.flush()
            signal.raise_signal(received[0])


def _say(message: str) -> None:
    print("".join(char if char.isprintable() else " " for char in message), file=sys.stderr)
