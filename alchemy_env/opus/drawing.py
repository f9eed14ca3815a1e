"""The Opus table as a picture: the piles and the open offer, then a strip for each player."""

import math
from functools import lru_cache

from alchemy_env.core.game import View
from alchemy_env.opus import text
from alchemy_env.opus.game import Opus
from alchemy_env.render.canvas import ACCENT, FAINT, INK, PAPER, SHADE, Canvas, Picture
from alchemy_env.render.words import seat_name, title

_WIDTH, _MARGIN, _GAP = 1060, 14, 8
_HEADER, _PILES_HEIGHT, _STRIP_HEIGHT = 40, 76, 112
_CARD_WIDTH, _CARD_HEIGHT, _CARDS_IN_A_ROW = 100, 46, 8
# Each kind of card has a sign as well as a colour.
_KINDS = {"element": ("●", "#dcebf7"), "procedure": ("▲", "#fbe0c3"), "substance": ("◆", "#e2f0d5")}
_BACK = "#55607a"


def draw(game: Opus, view: View) -> Picture:
    top = _HEADER + _PILES_HEIGHT + _GAP
    canvas = Canvas(_WIDTH, top + game.num_players * (_STRIP_HEIGHT + _GAP) + 24)
    canvas.label(_MARGIN, _HEADER / 2, text.status(game, view), 17, width=600, colour=PAPER, bold=True)
    goal = f"Goal: {title(game.options['goal'])}"
    canvas.label(_WIDTH - _MARGIN, _HEADER / 2, goal, 17, width=410, colour=ACCENT, bold=True, anchor="rm")
    piles = (
        ("draw pile", view["draw_pile_size"]),
        ("discard pile", sum(view["discard_pile"].values())),
    )
    for place, (name, size) in enumerate(piles):
        left, (fill, ink) = _MARGIN + place * 104, ((_BACK, PAPER), (SHADE, INK))[place]
        canvas.panel((left, _HEADER, 96, _PILES_HEIGHT), fill, PAPER, 1)
        canvas.label(left + 48, _HEADER + 30, str(size), 24, colour=ink, bold=True, anchor="mm")
        canvas.label(left + 48, _HEADER + 58, name, 12, colour=ink, anchor="mm")
    offer, left = text.open_offer(view), _MARGIN + 208
    canvas.panel((left, _HEADER, _WIDTH - _MARGIN - left, _PILES_HEIGHT), PAPER if offer else None, FAINT, 1)
    inside = left + 12, _HEADER + 3, _WIDTH - _MARGIN - left - 24, _PILES_HEIGHT - 6
    canvas.paragraphs(inside, [offer or "No offer is open"], 15, INK if offer else SHADE)
    for seat in range(game.num_players):
        _draw_player(canvas, game, view, seat, top)
        top += _STRIP_HEIGHT + _GAP
    legend = "      ".join(f"{sign} {kind}" for kind, (sign, _) in _KINDS.items())
    canvas.label(_WIDTH - _MARGIN, top + 8, legend, 12, colour=SHADE, anchor="rm")
    return canvas.image


def _draw_player(canvas: Canvas, game: Opus, view: View, seat: int, top: int) -> None:
    deciding, left = view["player"] == seat, _MARGIN + 12
    canvas.panel((_MARGIN, top, _WIDTH - 2 * _MARGIN, _STRIP_HEIGHT), PAPER, ACCENT if deciding else None, 4)
    canvas.label(left, top + 24, "▶ " * deciding + seat_name(seat, view["viewer"]), 15, width=130, bold=True)
    to_go, whole = text.progress(game, view, seat)
    canvas.panel((left, top + 48, 124, 14), SHADE, radius=3)
    if to_go < whole:
        canvas.panel((left, top + 48, 124 * (whole - to_go) / whole, 14), "#3c7d4a", radius=3)
    canvas.label(left, top + 78, f"{to_go} of {whole} to go", 13)
    seen, hidden = view["hands"][seat], view["hidden"][seat]
    for name, cards, unseen, y in (
        ("table", view["tables"][seat], 0, top + 7),
        ("hand", seen, hidden, top + 59),
    ):
        canvas.label(196, y + _CARD_HEIGHT / 2, name, 12, colour=FAINT, anchor="rm")
        _draw_row(canvas, game, cards, unseen, y)


def _draw_row(canvas: Canvas, game: Opus, cards: dict[str, int], hidden: int, top: int) -> None:
    faces = []
    for name, count in cards.items():
        kind = (
            "element" if name in game.cards.elements else "procedure" if name in game.cards.procedures else "substance"
        )
        sign, fill = _KINDS[kind]
        faces.append((f"{sign} {f'{count} × ' * (count > 1)}{title(name)}", fill, INK))
    faces += [(f"{hidden} hidden", _BACK, PAPER)] * bool(hidden)
    # A long row is drawn as two of half the height; what still does not fit is counted on the last card.
    lines = min(2, max(1, math.ceil(len(faces) / _CARDS_IN_A_ROW)))
    if len(faces) > (room := lines * _CARDS_IN_A_ROW):
        faces[room - 1 :] = [(f"+{len(faces) - room + 1} more kinds", SHADE, INK)]
    height = (_CARD_HEIGHT + 2) // lines - 2
    for place, face in enumerate(faces):
        line, column = divmod(place, _CARDS_IN_A_ROW)
        canvas.image.paste(_card(*face, height), (204 + column * (_CARD_WIDTH + 4), top + line * (height + 2)))


@lru_cache(maxsize=1024)
def _card(words: str, fill: str, ink: str, height: int) -> Picture:
    canvas = Canvas(_CARD_WIDTH + 1, height + 1, PAPER)
    canvas.panel((0, 0, _CARD_WIDTH, height), fill, FAINT, 1, 5)
    canvas.paragraphs((4, 1, _CARD_WIDTH - 7, height - 2), [words], 12, ink)
    return canvas.image
