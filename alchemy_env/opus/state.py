"""Opus's limits, and the two records that its rules work on.

Cards are numbered with the substances first, so one id indexes a hand and a table alike.
"""

from typing import Annotated

import numpy as np

from alchemy_env.jit.fields import Array, CommonState, Int8, Int16, Int32, Int64, record_dtype

MAX_PLAYERS = 8
MAX_KINDS = 64
MAX_SUBSTANCES = 32
MAX_COPIES = 100
MAX_CARDS = 512
MAX_RECIPES = 64
MAX_INPUTS = 8  # different cards among one recipe's inputs
MAX_OFFERS_LIMIT = 100
MAX_PLAN_LENGTH = 1024  # productions from an empty table to the goal

STARTING_HAND = 5
HAND_LIMIT = 7
NO_CARD = -1

PHASES = ("trade", "respond", "procedure", "discard")
TRADE, RESPOND, PROCEDURE, DISCARD = range(4)
OUTCOMES = ("withdrawn", "declined", "accepted")
NO_OFFER, WITHDRAWN, DECLINED, ACCEPTED = range(4)
OFFER_MODES = ("bundles", "pairs")
EVERYONE = 0  # in place of a number of seats on

# An offer is these four lists of counts end to end, in the order of the actions that add to them.
OFFER_PARTS = ("give_hand", "give_table", "ask_hand", "ask_table")
OFFER_SIZE = 2 * (MAX_KINDS + MAX_SUBSTANCES)

# A production is a recipe, with or without its byproduct; its number is its action id.
MAX_PRODUCTIONS = 2 * MAX_RECIPES
MAX_HAND_NEEDS = MAX_INPUTS + 3

# A showing is a hidden card that became public: by which seat, the card, and how many that hand still hid.
BY, CARD, LEFT = range(3)
MOST_LEFT = 127  # stands for any more, which only a made-up snapshot can hold


class State(CommonState):
    active: Int8  # whose turn it is
    phase: Int8
    offers_made: Int8
    offer_to: Int8  # seats on from the proposer, or EVERYONE
    waiting_count: Int8
    offer_cards: Int16  # 0 when no offer is open
    pile_size: Int16
    reshuffles: Int32
    rng: Annotated[Array, np.uint64, 1]
    waiting: Annotated[Array, np.int8, MAX_PLAYERS]  # the seats still to answer, the next one last
    hand_sizes: Annotated[Array, np.int16, MAX_PLAYERS]
    last_outcome: Annotated[Array, np.int8, MAX_PLAYERS]
    last_to: Annotated[Array, np.int8, MAX_PLAYERS]
    last_taker: Annotated[Array, np.int8, MAX_PLAYERS]  # seats on from the proposer; 0 if nobody accepted
    discards: Annotated[Array, np.int8, MAX_KINDS]
    offer: Annotated[Array, np.int8, OFFER_SIZE]
    hands: Annotated[Array, np.int8, MAX_PLAYERS, MAX_KINDS]
    known: Annotated[Array, np.int8, MAX_PLAYERS, MAX_KINDS]  # what everyone knows each hand to hold
    tables: Annotated[Array, np.int8, MAX_PLAYERS, MAX_SUBSTANCES]
    last_offers: Annotated[Array, np.int8, MAX_PLAYERS, OFFER_SIZE]
    pile: Annotated[Array, np.int8, MAX_CARDS]  # the top card last
    # What counting cards needs: the cards that each hand hid at the latest reshuffle, and the showings since.
    shown_count: Int16
    held: Annotated[Array, np.int8, MAX_PLAYERS, MAX_KINDS]
    shown: Annotated[Array, np.int8, MAX_CARDS, 3]


class Setup:
    recipes_key: Int64  # equal for setups with the same cards and goal
    players: Int32
    max_offers: Int32
    pairs: Int32  # 1 if an offer is one card for one card, made in one decision
    max_turns: Int32
    goal: Int32
    kinds: Int32
    substances: Int32
    deck_size: Int32
    # Where each part of an offer starts; give_hand starts at 0.
    give_table: Int32
    ask_hand: Int32
    ask_table: Int32
    offer_size: Int32
    # The first id of each kind of action; the productions start at 0.
    discard: Int32
    end_turn: Int32
    add_to_offer: Int32  # with pairs, the offers start here, and there is no propose or withdraw
    propose: Int32
    withdraw: Int32
    accept: Int32
    decline: Int32
    copies: Annotated[Array, np.int8, MAX_KINDS]
    most_needed: Annotated[Array, np.int8, MAX_KINDS]  # the most copies that one production takes
    procedures: Int64  # the cards that are some recipe's procedure, a bit each
    # Each substance, after those it is made from.
    order: Annotated[Array, np.int8, MAX_SUBSTANCES]
    rank: Annotated[Array, np.int8, MAX_SUBSTANCES]  # each substance's place in that order
    # Substance s is made by the productions from first_production[s] up to first_production[s + 1].
    first_production: Annotated[Array, np.int16, MAX_SUBSTANCES + 1]
    output: Annotated[Array, np.int8, MAX_PRODUCTIONS]
    procedure: Annotated[Array, np.int8, MAX_PRODUCTIONS]
    byproduct: Annotated[Array, np.int8, MAX_PRODUCTIONS]  # or NO_CARD
    # What a production takes from the hand (the output's card too) and from the table, as (card, count).
    hand_need_count: Annotated[Array, np.int8, MAX_PRODUCTIONS]
    table_need_count: Annotated[Array, np.int8, MAX_PRODUCTIONS]
    hand_kinds: Annotated[Array, np.int64, MAX_PRODUCTIONS]  # the cards of `hand_needs`, a bit each
    hand_needs: Annotated[Array, np.int8, MAX_PRODUCTIONS, MAX_HAND_NEEDS, 2]
    table_needs: Annotated[Array, np.int8, MAX_PRODUCTIONS, MAX_INPUTS, 2]


STATE_DTYPE = record_dtype(State)
SETUP_DTYPE = record_dtype(Setup)
