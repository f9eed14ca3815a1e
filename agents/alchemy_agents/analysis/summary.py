"""Showing findings in a notebook, and gathering them into a summary above."""

import warnings
from functools import cache
from html import escape
from io import BytesIO
from pathlib import Path

from IPython.display import DisplayHandle, display
from matplotlib import rc_context
from matplotlib.figure import Figure

from alchemy_agents.core.records import Record
from alchemy_env import AlchemyEnv
from alchemy_env.formats.files import FilePath


def say(text: str) -> None:
    """Show each line as a paragraph. The text may hold any name, and is never read as markup."""
    paragraphs = "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
    display({"text/plain": text, "text/html": paragraphs}, raw=True)


def say_warnings() -> None:
    """From now on, show each warning once, as a sentence without its place in the code."""
    say_once = cache(say)
    warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")


def show(figure: Figure) -> None:
    """Show a figure at its full resolution, whatever Matplotlib's backend."""
    figure.savefig(picture := BytesIO(), format="png")
    size = {"image/png": {"width": round(100 * figure.get_figwidth())}}
    display({"text/plain": figure.get_label(), "image/png": picture.getvalue()}, raw=True, metadata=size)


def show_table(env: AlchemyEnv) -> None:
    """Show a position as a picture."""
    display({"text/plain": "The table", "image/png": env._repr_png_()}, raw=True)


def show_viewer(record: Record) -> None:
    """Show a game in the viewer, without the list of its moves that would be stored as its text."""
    display({"text/plain": "A recorded game", "text/html": record._repr_html_()}, raw=True)


class Summary:
    """A list that stands where it is placed, and grows with each finding of later cells.

    With a `folder`, each figure is also saved there as a PDF.
    """

    def __init__(self, folder: FilePath | None = None) -> None:
        self._folder, self._figures = folder, 0
        self._lines: list[str] = []
        self._place: DisplayHandle | None = None

    def place(self) -> None:
        """Start the list here."""
        self._lines, self._place = [], DisplayHandle()
        self._place.display(self._as_output(), raw=True)

    def say(self, text: str) -> None:
        """Show a sentence, and list it."""
        say(text)
        self._add(text)

    def show(self, figure: Figure, name: str = "figure") -> None:
        """Show a figure, and list its title. `name` goes into the name of its file."""
        show(figure)
        self._add(str(figure.get_label()))
        self._figures += 1
        if self._folder is not None:
            Path(self._folder).mkdir(parents=True, exist_ok=True)
            with rc_context({"pdf.fonttype": 42}):  # publishers refuse Matplotlib's default, Type 3
                figure.savefig(Path(self._folder, f"{self._figures:02}-{name}.pdf"))

    def _add(self, text: str) -> None:
        self._lines += text.splitlines()
        if self._place is not None:
            self._place.update(self._as_output(), raw=True)

    def _as_output(self) -> dict[str, str]:
        items = "".join(f"<li>{escape(line)}</li>" for line in self._lines)
        return {"text/plain": "\n".join(self._lines), "text/html": f"<ul>{items}</ul>"}
