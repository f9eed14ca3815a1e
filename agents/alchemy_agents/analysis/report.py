"""Running the report's notebook for some agents, and turning it into a page."""

import html
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from string import Template
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from markdown_it import MarkdownIt
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from alchemy_agents.core.user_code import AgentError
from alchemy_env import InputError

NOTEBOOK, PAGE = Path(__file__).with_name("report.ipynb"), Path(__file__).with_name("report.html")
_LONGEST_SOCKET_FOLDER = 80  # a socket's whole path may have about 100 characters


def notebook_for(game: str, **parameters: Any) -> NotebookNode:
    """The report on a game, such as "duel". A cell tagged "only:duel" or "only:pair" is left out of other reports."""
    notebook: NotebookNode = nbformat.read(NOTEBOOK, as_version=4)
    wanted = {f"only:{game}", "only:pair" if parameters.get("CONTRAST") else ""}
    notebook.cells = [
        cell
        for cell in notebook.cells
        if all(tag in wanted for tag in cell.metadata.get("tags", ()) if tag.startswith("only:"))
    ]
    set_parameters(notebook, {"GAME": game} | parameters)
    return notebook


def set_parameters(notebook: NotebookNode, values: Mapping[str, Any]) -> None:
    """Change the cell tagged "parameters" in place, so that a reader who edits it and runs again is obeyed."""

    def assignment(line: re.Match[str]) -> str:
        text = f"{line[1]} = {values[line[1]]!r}" if line[1] in values else line[0]
        return text if '"' in text else text.replace("'", '"')  # as a formatter writes it

    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", ()):
            cell.source = re.sub(r"^(\w+) = .*$", assignment, cell.source, flags=re.MULTILINE)


def execute(notebook: NotebookNode, folder: Path, on_progress: Callable[[int, int, str], None] | None = None) -> None:
    """Run it in `folder`, and store its outputs in it. `on_progress` is told the cells done, all, and the section."""
    section = "Playing the first matches"
    try:
        with tempfile.TemporaryDirectory() as private:
            client = NotebookClient(notebook, _kernel(private), record_timing=False, coalesce_streams=True)
            client.shutdown_kernel = "immediate"  # a busy kernel that is asked to stop prints tracebacks
            # Cell by cell, since `client.execute` takes over Ctrl-C and ends it with a traceback.
            with client.setup_kernel(cwd=folder, cleanup_kc=True):
                for index, cell in enumerate(notebook.cells):
                    if cell.source.startswith("## "):
                        section = cell.source.splitlines()[0].removeprefix("## ")
                    if on_progress is not None:
                        on_progress(index, len(notebook.cells), section)
                    client.execute_cell(cell, index, client.code_cells_executed + 1)
    except CellExecutionError as error:
        if error.ename not in ("InputError", "AgentError"):
            raise
        raise (InputError if error.ename == "InputError" else AgentError)(error.evalue) from None
    except DeadKernelError:
        raise AgentError(f"the notebook's kernel died in the section “{section}”") from None


def _kernel(private: str) -> AsyncKernelManager:
    """This very Python, whatever kernels are installed. It listens in the folder `private`, or else on 127.0.0.1."""
    transport = "ipc" if os.name == "posix" and len(private) <= _LONGEST_SOCKET_FOLDER else "tcp"
    specs, file = KernelSpecManager(kernel_dirs=[]), os.path.join(private, "kernel.json")
    return AsyncKernelManager(kernel_spec_manager=specs, connection_file=file, transport=transport)


def as_page(notebook: NotebookNode, title: str) -> str:
    """The text and the outputs, without the code, as one file that loads nothing."""
    parts: list[str] = []
    for cell in notebook.cells:
        parts += [MarkdownIt().render(cell.source)] if cell.cell_type == "markdown" else map(_as_html, cell.outputs)
    return Template(PAGE.read_text(encoding="utf-8")).substitute(title=html.escape(title), body="\n".join(parts))


def _as_html(output: NotebookNode) -> str:
    data = output.get("data", {})
    text = html.escape(data.get("text/plain", output.get("text", "")))
    if "image/png" in data:
        return f'<img src="data:image/png;base64,{data["image/png"]}" alt="{text}">'
    return str(data.get("text/html", f"<pre>{text}</pre>"))
