"""Duel's vocabulary, and the two records that its rules work on."""

from typing import Annotated

import numpy as np

from alchemy_env.fields import Array, CommonState, Flag, Int8, Int16, Int32, record_dtype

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

# Slots, from one player's side. The first five are those that player may rotate and play.
SLOTS = ("own1", "own2", "center1", "center2", "center3", "rival1", "rival2")
SLOT_COUNT = len(SLOTS)
REACHABLE_SLOTS = 5
CENTER = 2
# Where each seat's slots lie in `State.table`, which is laid out from seat 0's side.
PLACES = np.array([[0, 1, 2, 3, 4, 5, 6], [5, 6, 2, 3, 4, 0, 1]], np.uint8)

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
    token: Int8  # a card, or NO_CARD
    # Sets of cards, one bit a card, so that they follow the card through a swap.
    top_faces_seat_1: Int16
    locked: Int16
    swapped: Int16
    played: Int16
    inventories: Annotated[Array, np.int8, 2, ITEM_COUNT]
    characters: Annotated[Array, np.int8, 2]
    table: Annotated[Array, np.int8, SLOT_COUNT]
    rng: Annotated[Array, np.uint64, 1]


class Setup:
    max_turns: Int32
    # By character and effect: what it does, and the bounds on both inventories, one byte an item.
    effects: Annotated[Array, np.int8, CARD_COUNT, EFFECT_COUNT, EFFECT_SIZE]
    at_least: Annotated[Array, np.int64, CARD_COUNT, EFFECT_COUNT]
    at_most: Annotated[Array, np.int64, CARD_COUNT, EFFECT_COUNT]
    # For observations: each card as printed, top end first and bottom end first; each character's transmutes.
    faces: Annotated[Array, np.int8, CARD_COUNT, 2, FACE_SIZE]
    transmutes: Annotated[Array, np.int8, CARD_COUNT, MAX_TRANSMUTES * TRANSMUTE_SIZE]


STATE_DTYPE = record_dtype(State)
SETUP_DTYPE = record_dtype(Setup)
