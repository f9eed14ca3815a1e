"""What the per-card network's scores mean, for both of its forward passes. Shipped weights depend on every entry."""

# The logits of an action that it does not consider, and of one that it takes only if there is no other.
NEVER, LAST_RESORT = -2000.0, -1000.0
DISCARD, GIVE, ASK, GET, LOSE = CARD_ROLES = tuple(range(5))
END_TURN, OFFER, ACCEPT, PRODUCE = TABLE_ROLES = tuple(range(4))

SUM_SCALES = (0.25, 1.0, 1.0, 0.125)  # keep the sums over the hand and over all cards near the size of one card
CARD_GAIN, PRODUCTION_GAIN = 2, 4
