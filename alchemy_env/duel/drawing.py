"""The Duel table as a picture: three rows of cards between the two players."""

from alchemy_env.core.game import View
from alchemy_env.duel import text
from alchemy_env.duel.game import Duel
from alchemy_env.duel.snapshot import slots
from alchemy_env.duel.state import ITEMS, SLOTS
from alchemy_env.render.canvas import ACCENT, FAINT, INK, PAPER, SHADE, Canvas, Picture
from alchemy_env.render.words import seat_name, title

_WIDTH, _MARGIN, _GAP = 900, 14, 10
_HEADER, _PLAYER_HEIGHT = 40, 92
_CARD_WIDTH, _END_HEIGHT, _BAND_HEIGHT = 284, 64, 26
_CARD_HEIGHT = 2 * _END_HEIGHT + _BAND_HEIGHT
_DIE = 42
_DIE_COLOURS = {
    "energy": ("#b8322a", PAPER),
    "lead": (INK, PAPER),
    "copper": ("#8a5426", PAPER),
    "silver": ("white", INK),
}
_SEAT_TINTS = ("#dcebf7", "#fbe6cf")
# Which cells of a 3 × 3 grid hold a pip.
_PIPS = ("", "4", "26", "246", "0268", "02468", "023568")


def draw(game: Duel, view: View) -> Picture:
    near = view["viewer"] or 0
    canvas = Canvas(_WIDTH, _HEADER + 2 * _PLAYER_HEIGHT + 3 * _CARD_HEIGHT + 4 * _GAP + _MARGIN)
    canvas.label(_MARGIN, _HEADER / 2, text.status(game, view), 17, colour=PAPER, bold=True)
    _draw_player(canvas, game, view, 1 - near, _HEADER)
    cards, top = slots(view, near), _HEADER + _PLAYER_HEIGHT + _GAP
    for row in (SLOTS[5:], SLOTS[2:5], SLOTS[:2]):
        left = (_WIDTH - len(row) * (_CARD_WIDTH + _GAP) + _GAP) / 2
        for place, slot in enumerate(row):
            _draw_card(canvas, game, view, cards[slot], near, left + place * (_CARD_WIDTH + _GAP), top)
        if len(row) == 2:
            owner = near if row[0] == SLOTS[0] else 1 - near
            canvas.paragraphs((_MARGIN, top, 100, _CARD_HEIGHT), [f"home row of player_{owner}"], 13, SHADE)
        top += _CARD_HEIGHT + _GAP
    _draw_player(canvas, game, view, near, top)
    return canvas.image


def _draw_card(canvas: Canvas, game: Duel, view: View, card: str, near: int, left: float, top: float) -> None:
    band = top + _END_HEIGHT
    for seat, arrow, y in ((1 - near, "▲", top), (near, "▼", band + _BAND_HEIGHT)):
        canvas.panel((left, y, _CARD_WIDTH, _END_HEIGHT), _SEAT_TINTS[seat])
        canvas.label(left + 16, y + _END_HEIGHT / 2 - 8, arrow, 14, anchor="mm")
        canvas.label(left + 16, y + _END_HEIGHT / 2 + 9, f"P{seat}", 11, anchor="mm", colour=FAINT)
        actions = text.facing(game, view, card, seat)
        lines = [f"{number}. " * (len(actions) > 1) + text.effect(action) for number, action in enumerate(actions, 1)]
        canvas.paragraphs((left + 34, y + 2, _CARD_WIDTH - 40, _END_HEIGHT - 4), lines)
    canvas.panel((left, band - 2, _CARD_WIDTH, _BAND_HEIGHT + 4), PAPER, radius=0)
    middle, right = band + _BAND_HEIGHT / 2, left + _CARD_WIDTH - 5
    for mark in text.marks(view, card):
        if mark == "token":
            canvas.pen.ellipse((right - 24, middle - 12, right, middle + 12), ACCENT, INK, 2)
            canvas.label(right - 12, middle, "↻", 16, anchor="mm", bold=True)
            right -= 28
        else:
            canvas.panel((right - 54, middle - 9, 54, 18), INK if mark == "locked" else SHADE, radius=4)
            canvas.label(right - 27, middle, mark, 11, width=50, anchor="mm", colour=PAPER if mark == "locked" else INK)
            right -= 57
    canvas.label(left + 8, middle, title(card), 14, width=right - left - 10, bold=True)


def _draw_player(canvas: Canvas, game: Duel, view: View, seat: int, top: float) -> None:
    character, moving = view["characters"][seat], view["player"] == seat
    canvas.panel((_MARGIN, top, _WIDTH - 2 * _MARGIN, _PLAYER_HEIGHT), _SEAT_TINTS[seat], ACCENT if moving else None, 4)
    name = f"{'▶ ' * moving}{seat_name(seat, view['viewer'])}: {title(character)}"
    canvas.label(_MARGIN + 12, top + 20, name, 16, width=290, bold=True)
    ability = text.ABILITIES[character] + " (used)" * (
        view.get("active", view["player"]) == seat and view["ability_used"]
    )
    canvas.paragraphs((_MARGIN + 12, top + 34, 280, 50), [ability], 13, FAINT)
    transmutes = [text.effect(each).removeprefix("transmute ") for each in game.cards.transmutes_of(character)]
    canvas.paragraphs((330, top + 6, 270, _PLAYER_HEIGHT - 12), transmutes)
    for place, item in enumerate(ITEMS):
        left, count = 620 + place * 66, view["inventories"][seat][item]
        face, pip = _DIE_COLOURS[item]
        canvas.panel((left, top + 14, _DIE, _DIE), face if count else None, INK if count else "#b5b2a8", 1, 7)
        for cell in map(int, _PIPS[count]):
            x, y = left + 10 + 11 * (cell % 3), top + 24 + 11 * (cell // 3)
            canvas.pen.ellipse((x - 3.5, y - 3.5, x + 3.5, y + 3.5), pip)
        canvas.label(left + _DIE / 2, top + 72, f"{count} {title(item)}", 12, anchor="mm")
