"""The rules of Duel. What each card action needs, and the Trader's and Thief's changes, are in `effects`."""

import numpy as np

from alchemy_env.compiled import copy_bytes, inlined, jitable
from alchemy_env.duel import actions as a
from alchemy_env.duel import state as s
from alchemy_env.duel.state import Setup, State
from alchemy_env.fields import NOBODY, Array
from alchemy_env.rng import below, shuffle, start_stream

MINER_LEAD = 3
SMELTER_COPPER = 4
SILVERSMITH_ENERGY = 5

_GUARD_BITS = 0x4040404040404040


@inlined
def has(cards: int, card: int) -> int:
    return (cards >> card) & 1


@inlined
def card_in(state: State, seat: int, slot: int) -> int:
    # Unsigned, so that the tables it indexes need no test for a negative index.
    return int(np.uint8(state.table[s.PLACES[seat, slot]]))


@inlined
def end_facing(state: State, seat: int, card: int) -> int:
    """0 if the card's top faces `seat`, 1 if its bottom does."""
    return has(state.top_faces_seat_1, card) ^ (seat & 1)


@inlined
def first_effect(state: State, card: int) -> int:
    """The first of the card's two effects that face the mover."""
    return card * s.EFFECTS_PER_CARD + 2 * end_facing(state, state.player, card)


@inlined
def add(state: State, seat: int, item: int, amount: int) -> None:
    """Gains stop at 6 and losses at 0."""
    state.inventories[seat, item] = max(0, min(s.CAPACITY, state.inventories[seat, item] + amount))


@jitable
def deal(state: State, setup: Setup, seed: int) -> None:
    """Set up a game in a zeroed state."""
    start_stream(state.rng, seed)
    first = below(state.rng, s.CARD_COUNT)
    second = (first + 1 + below(state.rng, s.CARD_COUNT - 1)) % s.CARD_COUNT
    state.characters[0], state.characters[1] = first, second
    place = 0
    for card in range(s.CARD_COUNT):
        if card != first and card != second:
            state.table[place] = card
            state.top_faces_seat_1 |= below(state.rng, 2) << card
            place += 1
    shuffle(state.rng, state.table, s.SLOT_COUNT)
    state.inventories[1, s.LEAD] = 1
    state.token = s.NO_CARD
    state.winner = NOBODY
    start_turn(state)


@inlined
def start_turn(state: State) -> None:
    state.rotated = state.ability_used = False
    state.actions_left = s.ACTIONS_PER_TURN
    if state.characters[state.player] == s.MAGE:
        add(state, state.player, s.ENERGY, 1)


@inlined
def end_turn(state: State, setup: Setup) -> None:
    state.locked = state.swapped
    state.swapped = state.played = 0
    state.turn += 1
    state.over = state.turn >= setup.max_turns
    state.player = 1 - state.player
    start_turn(state)


@inlined
def has_free_swap(state: State) -> bool:
    return bool(state.characters[state.player] == s.GUILD_MASTER) & (not state.ability_used)


@inlined
def turn_is_spent(state: State) -> bool:
    return state.rotated and state.actions_left == 0 and not has_free_swap(state)


@inlined
def packed_inventories(state: State) -> int:
    """The mover's four items and then the rival's, one byte each."""
    packed = 0
    for item in range(s.ITEM_COUNT):
        packed |= state.inventories[state.player, item] << (8 * item)
        packed |= state.inventories[1 - state.player, item] << (8 * (s.ITEM_COUNT + item))
    return packed


@inlined
def can_play(setup: Setup, character: int, effect: int, inventories: int) -> bool:
    """Whether all eight counts are within the effect's bounds. A byte that falls short borrows its guard bit."""
    enough = (inventories | _GUARD_BITS) - setup.at_least[character, effect]
    room = (setup.at_most[character, effect] | _GUARD_BITS) - inventories
    return bool(enough & room & _GUARD_BITS == _GUARD_BITS)


@inlined
def can_use_ability(state: State, may_act: bool) -> bool:
    seat = state.player
    character, inventory = state.characters[seat], state.inventories[seat]
    chemist = (character == s.CHEMIST) & (not state.rotated) & (inventory[s.ENERGY] >= 1)
    miner = (character == s.MINER) & may_act
    can_smelt = (inventory[s.SILVER] >= 1) & (inventory[s.COPPER] + SMELTER_COPPER <= s.CAPACITY)
    smelter = (character == s.SMELTER) & may_act & can_smelt
    return bool(chemist | miner | smelter) & (not state.ability_used)


@jitable
def list_legal(state: State, setup: Setup, mask: Array) -> None:
    # Conditions are joined with & and |, since random play makes every branch unpredictable.
    if state.over:
        for action in range(a.ACTION_COUNT):
            mask[action] = False
        return
    seat, character = state.player, state.characters[state.player]
    may_rotate, may_swap_free = not state.rotated, has_free_swap(state)
    may_act = state.rotated & (state.actions_left > 0)
    inventories, token, played = packed_inventories(state), state.token, state.played

    locked_slots = 0
    for slot in range(s.SLOT_COUNT):
        locked_slots |= has(state.locked, card_in(state, seat, slot)) << slot
    copy_bytes(mask, a.SWAP, a.OPEN_SWAPS[locked_slots if may_act else a.ALL_LOCKED], a.SWAP_COUNT)
    copy_bytes(mask, a.FREE_SWAP, a.OPEN_SWAPS[locked_slots if may_swap_free else a.ALL_LOCKED], a.SWAP_COUNT)
    can_act = may_act & a.ANY_OPEN_SWAP[locked_slots]

    for slot in range(s.REACHABLE_SLOTS):
        card = card_in(state, seat, slot)
        mask[a.ROTATE + slot] = may_rotate & (card != token)
        fresh, effect = may_act & (has(played, card) == 0), first_effect(state, card)
        for number in range(2):
            playable = fresh & can_play(setup, character, effect + number, inventories)
            mask[a.PLAY + 2 * slot + number] = playable
            can_act |= playable

    for number in range(s.MAX_TRANSMUTES):
        playable = may_act & can_play(setup, character, s.FIRST_TRANSMUTE + number, inventories)
        mask[a.OWN_TRANSMUTE + number] = playable
        can_act |= playable

    ability = can_use_ability(state, may_act)
    mask[a.ABILITY] = ability
    # The three actions are compulsory.
    mask[a.END_TURN] = state.rotated & (not (can_act | ability))


@inlined
def rotate(state: State, card: int) -> None:
    state.top_faces_seat_1 ^= 1 << card
    state.token = card
    state.rotated = True


@inlined
def swap(state: State, pair: int) -> None:
    home, center = s.PLACES[state.player, a.SWAPS[pair, 0]], s.PLACES[state.player, a.SWAPS[pair, 1]]
    state.table[home], state.table[center] = state.table[center], state.table[home]
    state.swapped |= (1 << state.table[home]) | (1 << state.table[center])


@inlined
def resolve(state: State, setup: Setup, effect_id: int) -> None:
    seat, rival = state.player, 1 - state.player
    effect = setup.effects[state.characters[seat], effect_id]
    kind = effect[s.TYPE]
    for item in range(s.ITEM_COUNT):
        rival_had = state.inventories[rival, item]
        add(state, rival, item, effect[s.RIVAL_CHANGE + item])
        gain = rival_had - state.inventories[rival, item] if kind == s.STEAL else effect[s.GAIN + item]
        add(state, seat, item, gain - effect[s.PAY + item])

    if kind in (s.TRANSMUTE, s.TRADE):
        if state.characters[seat] == s.SILVERSMITH and effect[s.GAIN + s.SILVER] > 0:
            add(state, seat, s.ENERGY, SILVERSMITH_ENERGY)
        if state.characters[rival] == s.SILVERSMITH and effect[s.RIVAL_CHANGE + s.SILVER] > 0:
            add(state, rival, s.ENERGY, SILVERSMITH_ENERGY)
        if state.characters[rival] == s.CRAFTSMAN and kind == s.TRANSMUTE and effect[s.PAY + s.ENERGY] > 0:
            add(state, rival, s.ENERGY, 1)
        if effect[s.GOLD]:
            state.winner = seat
            state.over = True


@inlined
def use_ability(state: State) -> None:
    seat = state.player
    state.ability_used = True
    if state.characters[seat] == s.CHEMIST:
        add(state, seat, s.ENERGY, -1)
        add(state, seat, s.LEAD, 1)
        return
    state.actions_left -= 1
    if state.characters[seat] == s.MINER:
        add(state, seat, s.LEAD, MINER_LEAD)
    else:
        add(state, seat, s.SILVER, -1)
        add(state, seat, s.COPPER, SMELTER_COPPER)


@jitable
def apply(state: State, setup: Setup, action: int) -> None:
    if action < a.SWAP:
        rotate(state, card_in(state, state.player, action - a.ROTATE))
    elif action < a.FREE_SWAP:
        swap(state, action - a.SWAP)
        state.actions_left -= 1
    elif action < a.PLAY:
        swap(state, action - a.FREE_SWAP)
        state.ability_used = True
    elif action < a.OWN_TRANSMUTE:
        slot, number = (action - a.PLAY) >> 1, (action - a.PLAY) & 1
        card = card_in(state, state.player, slot)
        resolve(state, setup, first_effect(state, card) + number)
        state.played |= 1 << card
        state.actions_left -= 1
    elif action < a.ABILITY:
        resolve(state, setup, s.FIRST_TRANSMUTE + action - a.OWN_TRANSMUTE)
        state.actions_left -= 1
    elif action == a.ABILITY:
        use_ability(state)
    if action == a.END_TURN or (turn_is_spent(state) and not state.over):
        end_turn(state, setup)


@jitable
def determinize(state: State, setup: Setup, seat: int, seed: int) -> None:
    """Nothing is hidden in Duel, and nothing is left to chance after the deal."""
