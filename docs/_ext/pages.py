"""Makes a site of pages that are written to be read in the repository.

The README becomes the front page, and the changelog and the notebooks are copied in. Each link is led to the place
that its target has on the site. A page that `SECTIONS` does not name is listed under "More".
"""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1]
ROOT, GENERATED = DOCS.parent, DOCS / "generated"
SECTIONS = {
    "Start": ["environments", "agents", "training", "report", "browser"],
    "Tutorials": ["tutorial*", "recipe*"],
    "The games": ["duel", "opus", "negotiation", "card-files", "adding-a-game"],
    "Your own method": ["own-*", "populations", "engine", "opus-learning"],
    "Other libraries": ["other-trainers", "openspiel", "language-models"],
    "Measuring": ["benchmark", "scoreboard", "evaluation", "results", "speed"],
    "Notebooks": ["generated/notebooks/*"],
    "Looking up": ["reference", "glossary", "failures", "architecture", "generated/changelog"],
}
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
COPIES = {ROOT / "CHANGELOG.md": GENERATED / "changelog.md"} | {
    each: GENERATED / "notebooks" / each.name for each in NOTEBOOKS
}
PLACES = COPIES | {ROOT / "README.md": DOCS / "index.md", ROOT / "notebooks": COPIES[NOTEBOOKS[0]]}
_LINK = re.compile(r"\[((?:[^\[\]\n]|\n(?!\n))*)\]\((?![a-z]+:)([^)#\s]+)(#[^)\s]*)?\)")
_IMAGE = re.compile(r'(?<=<img src=")[\w./-]+(?=")')


def write(path, text):
    """Only if it has changed, so that Sphinx need not read it again."""
    if not path.exists() or path.read_text("utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def relinked(text, source, page):
    """`text` is the file `source`, and is to be shown at `page`."""

    def way_to(target):
        return Path(os.path.relpath(PLACES.get(target, target), page.parent)).as_posix()

    def link(match):
        target = (source.parent / match[2]).resolve()
        if target.is_dir() and target not in PLACES:  # a file becomes a download, and a folder cannot
            return match[1]
        return f"[{match[1]}]({way_to(target)}{match[3] or ''})" if target.exists() else match[0]

    return _IMAGE.sub(lambda match: way_to((source.parent / match[0]).resolve()), _LINK.sub(link, text))


def toctree(names, caption=None):
    return "\n".join(
        ["", "```{toctree}", ":hidden:", *([f":caption: {caption}"] if caption else []), "", *names, "```\n"]
    )


def contents(names):
    left = sorted(name for name in names if name != "index" and not name.startswith("generated/api/"))
    for caption, patterns in (SECTIONS | {"More": ["*"]}).items():
        listed = list(dict.fromkeys(name for pattern in patterns for name in left if fnmatch(name, pattern)))
        left = [name for name in left if name not in listed]
        if listed:
            yield toctree(listed, caption)


def copy_in(_app):
    for stale in set((GENERATED / "notebooks").glob("*")) - set(COPIES.values()):
        stale.unlink()
    for source, page in COPIES.items():
        write(page, relinked(source.read_text("utf-8"), source, page))


def adapt(app, name, text):
    page = Path(app.env.doc2path(name))
    if name == "index":
        readme = ROOT / "README.md"
        text[0] = relinked(readme.read_text("utf-8"), readme, page) + "".join(contents(app.env.found_docs))
    elif not name.startswith("generated/"):
        text[0] = relinked(text[0], page, page)


def setup(app):
    app.connect("builder-inited", copy_in)
    app.connect("source-read", adapt)
    app.connect("env-get-outdated", lambda *_: ["index", "reference"])  # they list the other pages
