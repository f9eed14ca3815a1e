"""The hand-made features of the per-card network, from one seat's observation and the recipes."""

from typing import Annotated

import numpy as np

from alchemy_agents.games.opus.assisted import layout as i
from alchemy_agents.games.opus.assisted.plans import (
    MAX_LISTED,
    SCARCE_COPIES,
    UNUSED,
    Memo,
    Places,
    Plan,
    cache_for,
    find_plan,
    make_room,
    size_at,
)
from alchemy_agents.games.opus.assisted.scripted import refuses, way_round
from alchemy_env import InputError
from alchemy_env.jit.compiled import inlined, jitable, kernel
from alchemy_env.jit.fields import Array, Int32, new_record, record_dtype
from alchemy_env.opus import state as s
from alchemy_env.opus.game import Opus
from alchemy_env.opus.rules import covers
from alchemy_env.opus.state import Setup

_NONE = -1
_LONG_PLAN = 16.0
_OUTCOMES, _DECLINED, _ACCEPTED = len(s.OUTCOMES), s.DECLINED - s.WITHDRAWN, s.ACCEPTED - s.WITHDRAWN
_SEAT_FLAGS = 4


class Notes:
    """What is worked out for one row. Seats are counted from the observer."""

    active: Int32
    opponent: Int32  # the one nearest to the goal
    unseen_cards: Int32
    opponents_hidden: Int32
    chosen: Int32
    plans: Annotated[Array, np.int32, s.MAX_PLAYERS]
    unseen: Annotated[Array, np.int32, s.MAX_KINDS]
    opponents_hold: Annotated[Array, np.int32, s.MAX_KINDS]
    claimed: Annotated[Array, np.int32, s.MAX_KINDS]
    is_chosen: Annotated[Array, np.int8, s.MAX_KINDS]
    cards: Annotated[Array, np.int32, i.CARDS]
    # By card: the rank of the step that gets the last copy held, and of the one that would get the next.
    last_copy: Annotated[Array, np.int32, s.MAX_KINDS]
    next_copy: Annotated[Array, np.int32, s.MAX_KINDS]
    # By rank: a step of the plan, and what it lacks once the steps before it have had their cards.
    order: Annotated[Array, np.int32, MAX_LISTED]
    lacking: Annotated[Array, np.int32, MAX_LISTED]
    stuck: Annotated[Array, np.int32, MAX_LISTED]  # lacking cards that cannot be drawn before a reshuffle
    wait: Annotated[Array, np.float64, MAX_LISTED]


@inlined
def _scaled(value: float) -> int:
    return int(max(-127.0, min(127.0, value * i.ONE + 0.5)))


@inlined
def _nearness(depth: int) -> float:
    return 0.0 if depth >= UNUSED else 1 / (1 + depth)


@jitable
def _count_cards(seen: Array, at: Places, setup: Setup, notes: Notes) -> None:
    notes.unseen_cards = 0
    for card in range(setup.kinds):
        known = on_tables = 0
        for seat in range(setup.players):
            known += seen[at.known + seat * setup.kinds + card] * (seat > 0)
            on_tables += seen[at.tables + seat * setup.substances + card] if card < setup.substances else 0
        notes.opponents_hold[card] = known
        notes.unseen[card] = (
            setup.copies[card] - seen[at.hand + card] - seen[at.discard_pile + card] - known - on_tables
        )
        notes.unseen_cards += notes.unseen[card]
    notes.opponents_hidden = notes.unseen_cards - size_at(seen, at.draw_pile_size)


@jitable
def _share_out(hand: Array, setup: Setup, plan: Plan, notes: Notes) -> None:
    """Rank the steps, the shallowest and most complete first, and give them the hand's cards in that order."""
    for step in range(plan.listed):
        production, urgency, rank = plan.steps[step], 100.0 * plan.depths[step], step
        for need in range(setup.hand_need_count[production]):
            card = setup.hand_needs[production, need, 0]
            urgency += max(0, setup.hand_needs[production, need, 1] - hand[card]) / setup.copies[card]
        while rank > 0 and notes.wait[rank - 1] > urgency:
            notes.order[rank], notes.wait[rank] = notes.order[rank - 1], notes.wait[rank - 1]
            rank -= 1
        notes.order[rank], notes.wait[rank] = step, urgency
    for card in range(setup.kinds):
        notes.claimed[card], notes.last_copy[card], notes.next_copy[card] = 0, _NONE, _NONE
    for rank in range(plan.listed):
        production = plan.steps[notes.order[rank]]
        notes.lacking[rank], notes.stuck[rank], notes.wait[rank] = 0, 0, 0.0
        for need in range(setup.hand_need_count[production]):
            card, count = setup.hand_needs[production, need, 0], setup.hand_needs[production, need, 1]
            spare = hand[card] - notes.claimed[card]
            notes.claimed[card] += count
            notes.last_copy[card] = rank if 0 < spare <= count else notes.last_copy[card]
            notes.next_copy[card] = rank if 0 <= spare < count else notes.next_copy[card]
            missing = count - max(0, min(count, spare))
            notes.lacking[rank] += missing
            notes.stuck[rank] += missing > notes.unseen[card]
            notes.wait[rank] += missing / setup.copies[card]


@inlined
def _choose(notes: Notes, card: int, limit: int) -> None:
    if notes.chosen < limit and not notes.is_chosen[card]:
        notes.cards[notes.chosen], notes.is_chosen[card] = card, True
        notes.chosen += 1


@jitable
def _choose_cards(seen: Array, at: Places, setup: Setup, plan: Plan, notes: Notes) -> None:
    notes.chosen = 0
    for card in range(setup.kinds):
        notes.is_chosen[card] = False
        if notes.active != 0 and seen[at.offer + card] + seen[at.offer + setup.ask_hand + card] > 0:
            _choose(notes, card, i.CARDS)
    for card in range(setup.kinds):
        if seen[at.hand + card] > 0:
            _choose(notes, card, i.CARDS)
    for rank in range(plan.listed):
        production = plan.steps[notes.order[rank]]
        for need in range(setup.hand_need_count[production]):
            _choose(notes, setup.hand_needs[production, need, 0], i.CARDS)


@jitable
def _write_step(plan: Plan, notes: Notes, rank: int, own_lack: int, own_wait: float, out: Array) -> None:
    """`own_lack` and `own_wait` take out the copy in question, so that both uses of a card read alike."""
    if rank != _NONE:
        step, others = notes.order[rank], notes.lacking[rank] - own_lack
        out[i.IS_USED], out[i.NEARNESS] = i.ONE, _scaled(_nearness(plan.depths[step]))
        out[i.RANK], out[i.OTHERS_HELD] = _scaled(1 / (1 + rank)), _scaled(1 / (1 + others))
        out[i.IS_READY] = i.ONE * (others == 0 and plan.depths[step] == 0)
        out[i.WAIT], out[i.IS_STUCK] = _scaled(2 * (notes.wait[rank] - own_wait)), i.ONE * (notes.stuck[rank] > 0)
        out[i.IS_DETOUR] = i.ONE * plan.is_detour[step]


@jitable
def _write_use(plan: Plan, card: int, out: Array) -> None:
    out[0], out[1] = i.ONE * plan.is_vital[card], _scaled(min(plan.uses[card], 6) / 4)
    out[2], out[3] = _scaled(_nearness(plan.first_depth[card])), _scaled(min(plan.last_depth[card], 12) / 8)


@jitable
def _write_card(seen: Array, at: Places, setup: Setup, plans: Array, notes: Notes, card: int, out: Array) -> None:
    own, opponent, copies = plans[notes.plans[0]], plans[notes.plans[notes.opponent]], setup.copies[card]
    held, unseen, opponents = seen[at.hand + card], notes.unseen[card], setup.players - 1
    out[i.CARD_ID], out[i.HELD], out[i.PRESENT] = card, _scaled(held), i.ONE
    if notes.active != 0:
        out[i.COMING], out[i.GOING] = _scaled(seen[at.offer + card]), _scaled(seen[at.offer + setup.ask_hand + card])
    out[i.RARITY] = _scaled(3 / copies)
    out[i.UNSEEN] = _scaled(unseen / copies)
    out[i.NONE_UNSEEN] = i.ONE * (unseen == 0)
    out[i.DRAW_CHANCE] = _scaled(16 * unseen / max(1, notes.unseen_cards))
    out[i.IS_SUBSTANCE], out[i.SHOWN] = i.ONE * (card < setup.substances), i.ONE * (seen[at.known + card] > 0)
    out[i.OPPONENTS_HOLD] = i.ONE * min(2, notes.opponents_hold[card])
    asked = offered = demand = 0.0
    for seat in range(1, setup.players):
        last = at.last_offers + seat * setup.offer_size + card
        declined = seen[at.last_outcomes + seat * _OUTCOMES + _DECLINED]
        asked, offered = asked + declined * (seen[last + setup.ask_hand] > 0), offered + declined * (seen[last] > 0)
        demand += _nearness(plans[notes.plans[seat]].first_depth[card]) / opponents
    out[i.OPPONENTS_ASKED] = _scaled(min(asked, 2.0))
    out[i.OPPONENTS_OFFERED] = _scaled(min(offered, 2.0))
    out[i.DEMAND] = _scaled(demand)
    if seen[at.last_outcomes + _DECLINED]:
        out[i.OFFERED_IN_VAIN] = i.ONE * (seen[at.last_offers + card] > 0)
        out[i.ASKED_IN_VAIN] = i.ONE * (seen[at.last_offers + setup.ask_hand + card] > 0)
    out[i.IS_SCARCE], out[i.HELD_SHARE] = i.ONE * (copies <= SCARCE_COPIES), _scaled(held / copies)
    out[i.DISCARDED_SHARE], out[i.CROWD] = _scaled(seen[at.discard_pile + card] / copies), i.ONE * (opponents > 1)
    likely_held = notes.opponents_hold[card] + unseen * notes.opponents_hidden / max(1, notes.unseen_cards)
    out[i.HIDDEN_SHARE] = _scaled(2 * likely_held / copies)
    out[i.LEAD] = _scaled(max(-1.5, min(1.5, (opponent.distance - own.distance) / 6)))
    _write_use(opponent, card, out[i.OPPONENT_VITAL :])
    _write_use(own, card, out[i.OWN_VITAL :])
    _write_step(own, notes, notes.last_copy[card], 0, 0.0, out[i.LAST_COPY :])
    _write_step(own, notes, notes.next_copy[card], 1, 1 / copies, out[i.NEXT_COPY :])


@jitable
def _write_productions(hand: Array, setup: Setup, plan: Plan, out: Array) -> None:
    """The possible productions; if there are too many, those that shorten the plan come first."""
    count = 0
    for shortening in (True, False):
        for production in range(setup.discard):
            gain = plan.gains[production]
            if count == i.PRODUCTIONS or (gain > 0) != shortening or hand[setup.output[production]] == 0:
                continue
            in_hand = covers(hand, setup.hand_needs[production], setup.hand_need_count[production])
            if in_hand and covers(plan.table, setup.table_needs[production], setup.table_need_count[production]):
                entry = out[count * i.PRODUCTION_SIZE :]
                entry[i.ACTION_ID], entry[i.WINS] = production, i.ONE * (gain == plan.distance)
                entry[i.CARDS_SPENT] = _scaled(setup.hand_need_count[production] / 4)
                entry[i.SHORTENS] = i.ONE * (gain > 0)
                entry[i.SHORTENS_MUCH] = i.ONE * (gain > 1)
                entry[i.LENGTHENS] = i.ONE * (gain < 0)
                for step in range(plan.listed):
                    entry[i.IS_PLANNED] |= i.ONE * (plan.steps[step] == production and not plan.is_detour[step])
                count += 1
    for empty in range(count, i.PRODUCTIONS):
        out[empty * i.PRODUCTION_SIZE + i.ACTION_ID] = _NONE


@jitable
def _write_table(seen: Array, at: Places, setup: Setup, plans: Array, notes: Notes, out: Array) -> None:
    own = plans[notes.plans[0]].distance
    opponent = plans[notes.plans[notes.opponent]].distance
    opponents = setup.players - 1
    out[i.HAND_SIZE] = _scaled((size_at(seen, at.hand_sizes) - s.HAND_LIMIT) / 2)
    out[i.IS_ANSWERING] = i.ONE * (notes.active != 0)
    out[i.MAY_OFFER] = _scaled(min(2, seen[at.offers_left]) / 2 * seen[at.phase + s.TRADE])
    out[i.HAS_TRADING], out[i.OPPONENT_SHARE] = i.ONE * (setup.max_offers > 0), _scaled(1 / opponents)
    out[i.PILE_SHARE] = _scaled(size_at(seen, at.draw_pile_size) / setup.deck_size)
    out[i.WAS_DECLINED] = i.ONE * seen[at.last_outcomes + _DECLINED]
    out[i.WAS_ACCEPTED] = i.ONE * seen[at.last_outcomes + _ACCEPTED]
    out[i.OWN_DISTANCE], out[i.OWN_NEARNESS] = _scaled(own / _LONG_PLAN), _scaled(2 / (1 + own))
    out[i.OPPONENT_DISTANCE], out[i.OPPONENT_NEARNESS] = _scaled(opponent / _LONG_PLAN), _scaled(2 / (1 + opponent))
    lead = 0.0
    for seat in range(1, setup.players):
        lead += (plans[notes.plans[seat]].distance - own) / opponents
    out[i.MEAN_LEAD] = _scaled(lead / 4)
    out[i.PROPOSER_NEARNESS] = _scaled(2 / (1 + plans[notes.plans[notes.active]].distance) * (notes.active != 0))


@jitable
def _evaluate_offer(offer: Array, setup: Setup, gain: int, answering: bool, out: Array) -> None:
    given = asked = from_hand = 0
    for entry in range(setup.offer_size):
        given, asked = given + offer[entry] * (entry < setup.ask_hand), asked + offer[entry] * (entry >= setup.ask_hand)
        from_hand += offer[entry] * (entry < setup.give_table)
    if answering:
        out[i.OFFER_GAIN], out[i.IS_REFUSED] = _scaled(gain), refuses(gain, given, asked)
    elif given + asked > 0:
        out[i.OFFER_STAGE] = i.GIVEN if given + asked == from_hand == 1 else i.COMPLETE


@kernel
def _encode(
    blanks: Array, memos: Array, plans: Array, setups: Array, places: Array, scratch: Array, views: Array, out: Array
) -> None:
    memo: Memo = memos[0]
    setup, at, notes = setups[0], places[0], scratch[0]
    for row in range(len(views)):
        seen, features = views[row], out[row]
        make_room(memo)
        notes.active, notes.opponent = 0, 1
        for seat in range(setup.players):
            table = seen[at.tables + seat * setup.substances :]
            notes.plans[seat] = find_plan(blanks, setup, memo, plans, table, s.NO_CARD)
            notes.active = seat if seen[at.seats + seat * _SEAT_FLAGS] else notes.active
            if seat > 1 and plans[notes.plans[seat]].distance < plans[notes.plans[notes.opponent]].distance:
                notes.opponent = seat
        notes.plans[0] = way_round(blanks, setup, memo, plans, notes.plans[0], seen, at)
        own, offer = plans[notes.plans[0]], seen[at.offer :]
        _count_cards(seen, at, setup, notes)
        _share_out(seen[at.hand :], setup, own, notes)
        _choose_cards(seen, at, setup, own, notes)
        for slot in range(i.CARDS):
            features[slot * i.CARD_SIZE + i.CARD_ID] = _NONE
            if slot < notes.chosen:
                _write_card(seen, at, setup, plans, notes, notes.cards[slot], features[slot * i.CARD_SIZE :])
        _write_productions(seen[at.hand :], setup, own, features[i.CARDS * i.CARD_SIZE :])
        _write_table(seen, at, setup, plans, notes, features[i.ROW_SIZE - i.TABLE_SIZE :])
        for card in range(setup.substances):
            moved = (offer[setup.give_table + card] - offer[setup.ask_table + card]) * (notes.active != 0)
            memo.trial[card] = max(0, own.table[card] + moved)
        gain = own.distance - plans[find_plan(blanks, setup, memo, plans, memo.trial, own.avoided)].distance
        _evaluate_offer(offer, setup, gain, notes.active != 0, features[i.ROW_SIZE - i.TABLE_SIZE :])


_PLACES_DTYPE, _NOTES_DTYPE = record_dtype(Places), record_dtype(Notes)


class Features:
    """Turns int8 observations of one game into rows as in `layout`."""

    def __init__(self, game: Opus) -> None:
        self._game, self._cache, self._notes = game, cache_for(game), np.zeros(1, _NOTES_DTYPE)
        self._places, places = new_record(_PLACES_DTYPE)
        for name in Places.__annotations__:
            places[name] = game.observation.slices[name].start
        self._bounds = game.observation.per_entry("low"), game.observation.per_entry("high")

    def __call__(self, observations: Array) -> Array:
        if observations.ndim != 2 or observations.shape[1] != self._game.observation.size:
            raise InputError(f"expected observations of shape (rows, {self._game.observation.size})")
        views, out = np.ascontiguousarray(observations, np.int8), np.zeros((len(observations), i.ROW_SIZE), np.int8)
        views = np.minimum(np.maximum(views, self._bounds[0]), self._bounds[1])  # several times as fast as clip
        with self._cache.lock:
            _encode(*self._cache.arrays, self._game.setup, self._places, self._notes, views, out)
        return out
