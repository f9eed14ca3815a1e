"""Duel's vocabulary, and the two records that its rules work on."""

from typing import Annotated

import numpy as np

from alchemy_env.jit.fields import Array, CommonState, Flag, Int8, Int32, record_dtype

ITEMS = ("energy", "lead", "copper", "silver")
ENERGY, LEAD, COPPER, SILVER = range(4)
ITEM_COUNT = len(ITEMS)
CAPACITY = 6

# A card is known by the character on its back.
CHARACTERS = (
    "chemist",
    "craftsman",
    "guild_master",
    "mage",
    "miner",
    "silversmith",
    "smelter",
    "thief",
    "trader",
)
CHEMIST, CRAFTSMAN, GUILD_MASTER, MAGE, MINER, SILVERSMITH, SMELTER, THIEF, TRADER = range(9)
CARD_COUNT = len(CHARACTERS)
NO_CARD = -1

ACTION_TYPES = ("collect", "steal", "transmute", "trade")
COLLECT, STEAL, TRANSMUTE, TRADE = range(1, 5)
ACTIONS_PER_TURN = 3
MAX_TRANSMUTES = 3
MINER_LEAD, SMELTER_COPPER, SILVERSMITH_ENERGY, THIEF_ENERGY = 3, 4, 5, 1

# Slots, from one player's side. The first five are those that player may rotate and play.
SLOTS = ("own1", "own2", "center1", "center2", "center3", "rival1", "rival2")
SLOT_COUNT = len(SLOTS)
REACHABLE_SLOTS = 5
CENTER = 2
# Where each seat's slots lie in `State.table`, which is laid out from seat 0's side.
PLACES = np.array([[0, 1, 2, 3, 4, 5, 6], [5, 6, 2, 3, 4, 0, 1]], np.uint8)
# A set of slots or places has one bit for each. By seat and set of places: the same set as that seat's slots.
EVERY_SLOT = 2**SLOT_COUNT - 1
AS_SLOTS = np.array(
    [(np.arange(EVERY_SLOT + 1)[:, None] >> places & 1) @ 2 ** np.arange(SLOT_COUNT) for places in PLACES], np.uint8
)

# An effect is a card action or a transmute as a row of numbers. These are its columns.
PAY, GAIN, GOLD, RIVAL_CHANGE, TYPE, GAIN_REQUIRED, RIVAL_REQUIRED = 0, 4, 8, 9, 13, 14, 15
EFFECT_SIZE = 16
TRANSMUTE_SIZE = GOLD + 1
# Effects are numbered card by card (top 1, top 2, bottom 1, bottom 2); the character's transmutes follow.
EFFECTS_PER_CARD = 4
FIRST_TRANSMUTE = CARD_COUNT * EFFECTS_PER_CARD
EFFECT_COUNT = FIRST_TRANSMUTE + MAX_TRANSMUTES
FACE_SIZE = EFFECTS_PER_CARD * EFFECT_SIZE


class State(CommonState):
    rotated: Flag
    ability_used: Flag
    actions_left: Int8
    # Sets of places on the table. A swap takes their marks along with the cards.
    token: Int8  # one place at most
    top_faces_seat_1: Int8
    locked: Int8
    swapped: Int8
    played: Int8
    inventories: Annotated[Array, np.int8, 2, ITEM_COUNT]
    characters: Annotated[Array, np.int8, 2]
    table: Annotated[Array, np.int8, SLOT_COUNT]
    # Only with optional_energy="ask": `player` is deciding about Energy, and does so in the rival's turn.
    asked: Flag
    out_of_turn: Flag
    rng: Annotated[Array, np.uint64, 1]


class Setup:
    max_turns: Int32
    asks: Flag  # the Thief and the Silversmith decide about their Energy
    head_start: Int8  # the second seat's Lead at the deal, beyond the one that the rules give it
    # By character and effect: what it does.
    effects: Annotated[Array, np.int8, CARD_COUNT, EFFECT_COUNT, EFFECT_SIZE]
    # By the mover's character, inventory (the mover's, the rival's), item and count: the set of effects it allows.
    allowed: Annotated[Array, np.int64, CARD_COUNT, 2, ITEM_COUNT, CAPACITY + 1]
    # For observations: each card as printed, top end first and bottom end first; each character's transmutes.
    faces: Annotated[Array, np.int8, CARD_COUNT, 2, FACE_SIZE]
    transmutes: Annotated[Array, np.int8, CARD_COUNT, MAX_TRANSMUTES * TRANSMUTE_SIZE]


STATE_DTYPE = record_dtype(State)
SETUP_DTYPE = record_dtype(Setup)
