"""The viewer as one file that needs no server and no network."""

import base64
import html
import json
import re
from pathlib import Path

from alchemy_agents.core.records import Record
from alchemy_agents.core.storage import replacing
from alchemy_app.web.frames import film
from alchemy_app.web.verdicts import verdicts
from alchemy_env import InputError

STATIC = Path(__file__).with_name("static")
_IMPORT = re.compile(r'from "(\.[^"]+)"')
_POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:"


def page(record: Record, viewer: int | None = None, review: bool = True) -> str:
    """The page starts at `viewer`'s view, but holds every hand. Without `review`, the moves are not evaluated."""
    data = {"film": film(record), "verdicts": verdicts(record) if review else None, "viewer": viewer}
    modules: dict[str, str] = {}
    entry = _bundle(STATIC / "offline.js", modules)
    styles = "".join(file.read_text(encoding="utf-8") for file in sorted(STATIC.glob("styles/*.css")))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Alchemy</title>
<link rel="icon" href="{_data_url("image/svg+xml", (STATIC / "icon.svg").read_text(encoding="utf-8"))}">
<style>{styles}</style>
<script type="importmap">{as_json({"imports": modules})}</script>
<script type="application/json" id="record">{as_json(data)}</script>
<script type="module">import "{entry}";</script>
<body></body>
</html>
"""


def export_page(record: Record, path: Path, viewer: int | None, review: bool) -> None:
    if path.exists():
        raise InputError(f"{path} exists; name a new file")
    with replacing(path) as scratch:
        scratch.write_text(page(record, viewer, review), encoding="utf-8")


def inline(record: Record) -> str:
    """The page in a frame, for a notebook."""
    style = "width: 100%; height: 900px; border: 0"
    source = html.escape(page(record))
    return f'<iframe title="A recorded game" sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def _bundle(file: Path, modules: dict[str, str]) -> str:
    """Add a module and all that it imports to an import map, and return its name there."""
    name = f"alchemy/{file.resolve().relative_to(STATIC.resolve()).as_posix()}"
    if name not in modules:
        modules[name] = ""
        source = file.read_text(encoding="utf-8")
        source = _IMPORT.sub(lambda match: f'from "{_bundle(file.parent / match[1], modules)}"', source)
        modules[name] = _data_url("text/javascript", source)
    return name


def _data_url(kind: str, text: str) -> str:
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"


def as_json(data: object) -> str:
    """JSON that no name in it can use to close its script element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
