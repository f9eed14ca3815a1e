"""How a game is stored and shown when it brings no way of its own: field by field."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, Field, StrictBool, StrictInt, create_model

from alchemy_env.jit.fields import NOBODY
from alchemy_env.jit.rng import start_stream

if TYPE_CHECKING:
    from PIL.Image import Image

Model = TypeVar("Model", bound=BaseModel)

# They would give away the deal and all later shuffles, or belong to a batch.
_UNSTORED = ("seed", "setup", "rng")
_UNSHOWN = ("game", "format", "version", "options", "cards_hash", "viewer")
_MARGIN, _PICTURE_SIZE = 16, (640, 400)


def describe(state: Any) -> dict[str, Any]:
    fields = {name: state[name].tolist() for name in state.dtype.names if name not in _UNSTORED}
    return fields | {"winner": None if state.winner == NOBODY else int(state.winner)}


def fill(state: Any, parsed: BaseModel, seed: int) -> None:
    for name in state.dtype.names:
        if name not in _UNSTORED:
            state[name] = NOBODY if (value := getattr(parsed, name)) is None else value
    if "rng" in state.dtype.names:
        with np.errstate(over="ignore"):  # the stream's arithmetic wraps around
            start_stream(state.rng, seed)


@cache
def snapshot_model(header: type[Model], state: np.dtype[Any]) -> type[Model]:
    """What `describe` writes, with the shapes and the ranges that the state's fields can hold."""
    fields: dict[str, Any] = {}
    for name in state.names or ():
        if name not in _UNSTORED:
            kind: Any = {"b": StrictBool, "f": float}.get(state[name].base.kind)
            if kind is None:
                limits = np.iinfo(state[name].base)
                kind = Annotated[StrictInt, Field(ge=limits.min, le=limits.max)]
            for length in reversed(state[name].shape):
                kind = Annotated[list[kind], Field(min_length=length, max_length=length)]
            fields[name] = (kind | None if name == "winner" else kind, ...)
    return create_model("Snapshot", __base__=header, **fields)


def position(_game: Any, view: dict[str, Any]) -> str:
    return "\n".join(f"{key}: {value}" for key, value in view.items() if key not in _UNSHOWN)


def move(game: Any, view: dict[str, Any], action: int) -> str:
    return str(game.move(view, action).name)


def card_set(_cards: Any) -> str:
    return "This game has no card file."


def draw(game: Any, view: dict[str, Any]) -> "Image":
    """The game's text, on a sheet of one size so that frames make a film."""
    from alchemy_env.render.canvas import Canvas

    (width, height), canvas = _PICTURE_SIZE, Canvas(*_PICTURE_SIZE)
    canvas.panel((_MARGIN, _MARGIN, width - 2 * _MARGIN, height - 2 * _MARGIN))
    box = 2 * _MARGIN, 2 * _MARGIN, width - 4 * _MARGIN, height - 4 * _MARGIN
    canvas.paragraphs(box, game.view_text(view).splitlines(), 18)
    return canvas.image
