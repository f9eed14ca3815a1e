"""The bookmarks beside a saved game of the app."""

from typing import Any

BOOKMARKS_FORMAT = 2


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not keep the targets and kept cards that moves had used up."""
    return stored | {"spent": []} if stored["format"] == 1 else stored
