"""A Duel position as numbers, from one seat. Pairs list that seat first; slots are named from its side."""

from alchemy_env.core.layout import CLOCK, Layout, Part, write_clock
from alchemy_env.duel import state as s
from alchemy_env.duel.rules import as_slots, bottoms_facing, card_in, character_of, energy_on_offer
from alchemy_env.duel.state import Setup, State
from alchemy_env.jit.bits import has, unsigned
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import Array
from alchemy_env.jit.memory import copy_bytes, write_flags

_PER_SLOT = (s.SLOT_COUNT,)
LAYOUT = Layout(
    [
        Part("characters", (2, s.CARD_COUNT), "Each player's character, one-hot"),
        Part("cards", (s.SLOT_COUNT, s.CARD_COUNT), "The card in each slot, one-hot"),
        Part("top_faces_me", _PER_SLOT, "The slot's card has its top end toward you"),
        Part("token", _PER_SLOT, "The rotation token is on it"),
        Part("locked", _PER_SLOT, "It was swapped last turn, so the mover may not swap it"),
        Part("swapped", _PER_SLOT, "It was swapped this turn"),
        Part("played", _PER_SLOT, "It was played this turn"),
        Part("inventories", (2, s.ITEM_COUNT), "Energy, Lead, Copper and Silver", high=s.CAPACITY, unit=2),
        Part("my_turn", (1,), "It is your turn"),
        Part("rotated", (1,), "The mover has rotated"),
        Part("actions_left", (1,), "The mover's paid actions left", high=s.ACTIONS_PER_TURN),
        Part("ability_used", (1,), "The mover has used this turn's ability or free swap"),
        Part("winner", (2,), "Who has made gold"),
        CLOCK,
        Part(
            "transmutes",
            (2, s.MAX_TRANSMUTES, s.TRANSMUTE_SIZE),
            "Each character's transmutes: pay (4 items), gain (4), gold",
            high=s.CAPACITY,
            unit=6,
        ),
        Part(
            "card_actions",
            (s.SLOT_COUNT, 2, 2, s.EFFECT_SIZE),
            "By slot, end (yours, the rival's) and action, as printed and for whoever plays it: pay (4 items), "
            "gain (4), gold, the other player's signed change (4), type (0 none, 1 collect, 2 steal, "
            "3 transmute, 4 trade), gain is required, the other's change is required (1 gains + 2 losses)",
            high=s.CAPACITY,
            low=-s.CAPACITY,
            unit=4,
        ),
    ]
)
(
    _CHARACTERS,
    _CARDS,
    _TOP_FACES_ME,
    _TOKEN,
    _LOCKED,
    _SWAPPED,
    _PLAYED,
    _INVENTORIES,
    _MY_TURN,
    _ROTATED,
    _ACTIONS_LEFT,
    _ABILITY_USED,
    _WINNER,
    _CLOCK,
    _TRANSMUTES,
    _CARD_ACTIONS,
) = (part.start for part in LAYOUT.slices.values())
ASKING_LAYOUT = Layout(
    [
        *LAYOUT.parts,
        Part("energy_on_offer", (1,), "The Energy that the mover may now take, or 0", high=s.SILVERSMITH_ENERGY),
        Part("out_of_turn", (1,), "That choice interrupts the other player's turn"),
    ]
)
_ENERGY_ON_OFFER, _OUT_OF_TURN = LAYOUT.size, LAYOUT.size + 1
_TRANSMUTES_SIZE = s.MAX_TRANSMUTES * s.TRANSMUTE_SIZE


@inlined
def observe(state: State, setup: Setup, seat: int, out: Array) -> None:
    seat = unsigned(seat)
    bottoms = bottoms_facing(state, seat)
    marks = (
        (bottoms ^ s.EVERY_SLOT)
        | as_slots(state.token, seat) << (_TOKEN - _TOP_FACES_ME)
        | as_slots(state.locked, seat) << (_LOCKED - _TOP_FACES_ME)
        | as_slots(state.swapped, seat) << (_SWAPPED - _TOP_FACES_ME)
        | as_slots(state.played, seat) << (_PLAYED - _TOP_FACES_ME)
    )
    write_flags(out, _TOP_FACES_ME, marks, _INVENTORIES - _TOP_FACES_ME)
    for index in range(_CHARACTERS, _TOP_FACES_ME):
        out[index] = 0
    for side in range(2):
        owner = seat ^ side
        character = character_of(state, owner)
        out[_CHARACTERS + side * s.CARD_COUNT + character] = 1
        out[_WINNER + side] = state.winner == owner
        copy_bytes(out, _INVENTORIES + side * s.ITEM_COUNT, state.inventories[owner], s.ITEM_COUNT)
        copy_bytes(out, _TRANSMUTES + side * _TRANSMUTES_SIZE, setup.transmutes[character], _TRANSMUTES_SIZE)
    for slot in range(s.SLOT_COUNT):
        card = card_in(state, seat, slot)
        out[_CARDS + slot * s.CARD_COUNT + card] = 1
        copy_bytes(out, _CARD_ACTIONS + slot * s.FACE_SIZE, setup.faces[card, has(bottoms, slot)], s.FACE_SIZE)
    out[_MY_TURN] = state.player == seat
    out[_ROTATED] = state.rotated
    out[_ACTIONS_LEFT] = state.actions_left
    out[_ABILITY_USED] = state.ability_used
    write_clock(out, _CLOCK, state.turn, setup.max_turns)
    if setup.asks:
        out[_ENERGY_ON_OFFER] = energy_on_offer(state, state.player) if state.asked else 0
        out[_OUT_OF_TURN] = state.out_of_turn


@jitable
def reveal(state: State, setup: Setup, out: Array) -> None:
    observe(state, setup, 0, out)
