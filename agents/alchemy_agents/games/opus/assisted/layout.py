"""The layout of the per-card network's inputs and scores. Shipped weights depend on every entry.

Inputs are int8 numbers, in which `ONE` stands for 1. A row has `CARDS` cards (those offered, those in the hand, then
those most wanted), `PRODUCTIONS` possible productions, and some numbers about the whole table.
"""

ONE = 32
CARDS = 14
PRODUCTIONS = 3

# A card. Its id, or -1 for none, and then the weights of the network's sums over cards.
CARD_ID, HELD, COMING, GOING, PRESENT = range(5)
SUMS = 4
# Where it is: copies in the deck, unseen, discarded, shown by me, known to opponents, and named in recent offers.
RARITY, UNSEEN, NONE_UNSEEN, DRAW_CHANCE, IS_SUBSTANCE, SHOWN, OPPONENTS_HOLD = range(5, 12)
OPPONENTS_ASKED, OPPONENTS_OFFERED, ASKED_IN_VAIN, OFFERED_IN_VAIN = range(12, 16)
IS_SCARCE, HELD_SHARE, DISCARDED_SHARE, HIDDEN_SHARE, CROWD = range(16, 21)
# From here on, it comes from the plans: the nearest opponent's, and mine.
LEAD, OPPONENT_VITAL, OPPONENT_USES, OPPONENT_SOON, OPPONENT_LATE, OWN_VITAL, OWN_USES, OWN_SOON, OWN_LATE = range(
    21, 30
)
DEMAND = 30  # how soon the opponents need it, on average
# The step that would use my last copy, and the one that would use one more. Each has these entries.
IS_USED, NEARNESS, RANK, OTHERS_HELD, IS_READY, WAIT, IS_STUCK, IS_DETOUR = range(8)
STEP_SIZE = 8
LAST_COPY, NEXT_COPY = 31, 31 + STEP_SIZE
CARD_SIZE = NEXT_COPY + STEP_SIZE

# A production. Its action id, or -1 for none; and from SHORTENS on, what comes from the plan.
ACTION_ID, WINS, CARDS_SPENT, SHORTENS, SHORTENS_MUCH, LENGTHENS, IS_PLANNED = range(7)
PRODUCTION_SIZE = 7

# The table. The first two are no inputs: how far my own offer is built, and whether `scripted.py` refuses one.
OFFER_STAGE, IS_REFUSED = range(2)
NO_OFFER, GIVEN, COMPLETE = range(3)
HAND_SIZE, IS_ANSWERING, MAY_OFFER, HAS_TRADING, PILE_SHARE, OPPONENT_SHARE, WAS_DECLINED, WAS_ACCEPTED = range(2, 10)
# From here on, it comes from the plans.
OWN_DISTANCE, OWN_NEARNESS, OPPONENT_DISTANCE, OPPONENT_NEARNESS, MEAN_LEAD, PROPOSER_NEARNESS, OFFER_GAIN = range(
    10, 17
)
TABLE_SIZE = 17

ROW_SIZE = CARDS * CARD_SIZE + PRODUCTIONS * PRODUCTION_SIZE + TABLE_SIZE

# The logits of an action that it does not consider, and of one that it takes only if there is no other.
NEVER, LAST_RESORT = -2000.0, -1000.0
DISCARD, GIVE, ASK, GET, LOSE = CARD_ROLES = tuple(range(5))
END_TURN, OFFER, ACCEPT, PRODUCE = TABLE_ROLES = tuple(range(4))

SUM_SCALES = (0.25, 1.0, 1.0, 0.125)  # keep the sums over the hand and over all cards near the size of one card
CARD_GAIN, PRODUCTION_GAIN = 2, 4

# The two habits, which per-episode parameter noise explores: which scarce card it blocks, and of which it keeps a copy
# in reserve. Each is a choice among the scarce cards of the shortest plan from an empty table, ranked from the goal
# backwards, or of none. A choice by rank stays the same for a whole game, as blocking must, and fits other card sets.
RANKS = 8
# A habit has a score for each rank, one for holding nothing, and what is added to that with more than one opponent.
NOTHING, NOTHING_IN_A_CROWD = RANKS, RANKS + 1
HABITS = 2 * (RANKS + 2)
