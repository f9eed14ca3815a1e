"""The shapes that both games' pictures are made of."""

import math
import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from typing import TypeAlias

from alchemy_env.errors import needing_extra

with needing_extra("render"):
    from anyascii import anyascii
    from fontTools.ttLib import TTFont
    from PIL import Image, ImageDraw, ImageFont

    # Matplotlib ships DejaVu, so pictures are the same on every machine. Importing it would take a second.
    _FONTS = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")

Picture: TypeAlias = Image.Image
Box: TypeAlias = tuple[float, float, float, float]  # left, top, width, height

FELT, PAPER, SHADE, INK, FAINT, ACCENT = "#23403a", "#fbf7ec", "#ddd8c8", "#1d1d1b", "#63615a", "#ffd25e"
_SMALLEST_FONT = 8
_CAPTION_HEIGHT = 48
_KEPT_TEXTS = 4096  # setting type is most of a picture's cost, and the next picture has much the same words


def _font_file(bold: bool) -> str:
    return f"{_FONTS}/DejaVuSans{'-Bold' * bold}.ttf"


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_font_file(bold), size)


@cache
def _letters() -> frozenset[str]:
    """All that both weights of the font can draw."""
    with TTFont(_font_file(False)) as regular, TTFont(_font_file(True)) as bold:
        return frozenset(map(chr, regular.getBestCmap().keys() & bold.getBestCmap().keys()))


@lru_cache(maxsize=_KEPT_TEXTS)
def _length(text: str, size: int, bold: bool) -> float:
    return font(size, bold).getlength(text)


def drawable(text: str) -> str:
    """`text`, with each word that the font would draw as boxes spelt in Latin letters."""
    return " ".join(word if _letters().issuperset(word) else anyascii(word) or "?" for word in text.split(" "))


@lru_cache(maxsize=_KEPT_TEXTS)
def wrapped(text: str, width: float, size: int) -> list[str]:
    if _length(whole := drawable(text).strip(), size, False) <= width and "  " not in whole:
        return [whole]
    lines = [""]
    for word in re.split(r"(?<!\b\d) ", drawable(text)):  # a count stays with its noun
        if lines[-1] and _length(f"{lines[-1]} {word}", size, False) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return lines


@lru_cache(maxsize=_KEPT_TEXTS)
def _typeset(
    text: str, size: int, width: float, bold: bool, anchor: str, x: float, y: float
) -> tuple[Picture, int, int]:
    """A line's shape, for an anchor at `x`, `y` within its pixel, and where its corner lies from that pixel."""
    text = drawable(text)
    while size > _SMALLEST_FONT and _length(text, size, bold) > width:
        size -= 1
    while len(text) > 1 and _length(text, size, bold) > width:
        text = text[:-2] + "…"
    left, top, right, bottom = map(int, font(size, bold).getbbox(text, anchor=anchor))
    left, top = min(left, 0) - 1, min(top, 0) - 1
    shape = Image.new("L", (max(right, 0) - left + 2, max(bottom, 0) - top + 2))
    ImageDraw.Draw(shape).text((x - left, y - top), text, 255, font(size, bold), anchor)
    return shape, left, top


class Canvas:
    def __init__(self, width: int, height: int, background: str = FELT) -> None:
        self.image = Image.new("RGB", (width, height), background)
        self.pen = ImageDraw.Draw(self.image)

    def panel(
        self, box: Box, fill: str | None = PAPER, outline: str | None = None, line: int = 2, radius: int = 6
    ) -> None:
        left, top, width, height = box
        self.pen.rounded_rectangle((left, top, left + width, top + height), radius, fill, outline, line)

    def label(
        self,
        x: float,
        y: float,
        text: str,
        size: int = 13,
        *,
        width: float = 1e9,
        colour: str = INK,
        bold: bool = False,
        anchor: str = "lm",
    ) -> None:
        """One line, shrunk and then cut to fit `width`."""
        shape, left, top = _typeset(text, size, width, bold, anchor, x % 1, y % 1)
        self.pen.bitmap((math.floor(x) + left, math.floor(y) + top), shape, colour)

    def paragraphs(self, box: Box, texts: list[str], size: int = 13, colour: str = INK) -> None:
        """Wrapped texts, centred in the box's height, at the largest size up to `size` that fits."""
        left, top, width, height = box
        for fitted in range(size, _SMALLEST_FONT - 1, -1):
            blocks = [wrapped(text, width, fitted) for text in texts]
            needed = sum(len(block) * (fitted + 2) + 4 for block in blocks) - 4
            if needed <= height:
                break
        y = top + max(0, height - needed) / 2
        for block in blocks:
            for line in block:
                if y + fitted <= top + height:
                    self.label(left, y + fitted / 2 + 1, line, fitted, width=width, colour=colour)
                y += fitted + 2
            y += 4


def captioned(picture: Picture, caption: str) -> Picture:
    """The picture with a strip of text above it."""
    canvas = Canvas(picture.width, picture.height + _CAPTION_HEIGHT)
    canvas.image.paste(picture, (0, _CAPTION_HEIGHT))
    canvas.panel((0, 0, picture.width, _CAPTION_HEIGHT - 1), radius=0)
    canvas.paragraphs((14, 2, picture.width - 28, _CAPTION_HEIGHT - 4), [caption], 17)
    return canvas.image
