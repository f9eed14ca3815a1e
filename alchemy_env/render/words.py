"""Small helpers for saying cards and counts in plain words."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=1024)
def title(name: str) -> str:
    return name.replace("_", " ").title().replace(" Of ", " of ")


def amounts(counts: Mapping[str, int]) -> str:
    """ "2 Energy, 1 Lead"."""
    return ", ".join(f"{count} {title(name)}" for name, count in counts.items() if count) or "nothing"


def listed(counts: Mapping[str, int]) -> str:
    """ "2 Fire, Mixing": a single card needs no number."""
    return ", ".join([title(name) if n == 1 else f"{n} {title(name)}" for name, n in counts.items()]) or "nothing"


def seat_name(seat: int, viewer: int | None) -> str:
    return f"player_{seat}" + (" (you)" if seat == viewer else "")


def ending(view: dict[str, Any], limit: int) -> str | None:
    """How the game ended, if it has."""
    if view["winner"] is not None:
        return f"{seat_name(view['winner'], view['viewer'])} has won"
    return "the limit is reached: nobody wins" if view["turn"] >= limit else None
