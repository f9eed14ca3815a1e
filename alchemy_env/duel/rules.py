"""The rules of Duel. What each card action needs, and the Trader's and Thief's changes, are in `effects`.

The rules work on whole sets, each held in one number, since random play makes a branch on any one member
unpredictable. There are three kinds of set:

    bit      0     1     2        3        4        5       6
    slots    own1  own2  center1  center2  center3  rival1  rival2     ("places" are seat 0's slots)

    bit      0      1      2         3         4 … 35           36 … 38
    effects  top 1  top 2  bottom 1  bottom 2  the other cards  the character's transmutes
             └──────── the first card ──────┘

    bit      0 … 4   5 … 16  17 … 28    29 … 38  39 … 41    42       43
    actions  rotate  swap    free swap  play     transmute  ability  end turn

tests/env/duel/plain_rules.py states the same rules with lists and loops, and a test holds the two equal.
"""

import numpy as np

from alchemy_env.duel import actions as a
from alchemy_env.duel import state as s
from alchemy_env.duel.state import Setup, State
from alchemy_env.jit.bits import exchange, has, unsigned
from alchemy_env.jit.compiled import inlined, jitable
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.jit.memory import write_flags
from alchemy_env.jit.rng import below, shuffle, start_stream

_REACHABLE = 2**s.REACHABLE_SLOTS - 1
_BOTH_ACTIONS = 0b11
# By the byte that holds a count. The compiler would turn min and max into branches, which are mispredicted.
_WITHIN_CAPACITY = np.arange(256).astype(np.int8).clip(0, s.CAPACITY)


@inlined
def mover(state: State) -> int:
    return unsigned(state.player)


@inlined
def character_of(state: State, seat: int) -> int:
    return unsigned(state.characters[seat])


@inlined
def place_of(seat: int, slot: int) -> int:
    return unsigned(s.PLACES[seat, slot])


@inlined
def card_in(state: State, seat: int, slot: int) -> int:
    return unsigned(state.table[place_of(seat, slot)])


@inlined
def as_slots(places: int, seat: int) -> int:
    return unsigned(s.AS_SLOTS[seat, unsigned(places)])


@inlined
def bottoms_facing(state: State, seat: int) -> int:
    """The set of `seat`'s slots whose card has its bottom end toward it."""
    return as_slots(state.top_faces_seat_1, seat) ^ (s.EVERY_SLOT if seat == 1 else 0)


@inlined
def first_effect(state: State, slot: int) -> int:
    """The first of the two effects that face the mover in a slot."""
    seat = mover(state)
    return card_in(state, seat, slot) * s.EFFECTS_PER_CARD + 2 * has(bottoms_facing(state, seat), slot)


@inlined
def add(state: State, seat: int, item: int, amount: int) -> None:
    """Gains stop at 6 and losses at 0."""
    state.inventories[seat, item] = _WITHIN_CAPACITY[unsigned(state.inventories[seat, item] + amount)]


@jitable
def deal(state: State, setup: Setup, seed: int) -> None:
    """Set up a game in a zeroed state."""
    start_stream(state.rng, seed)
    first = below(state.rng, s.CARD_COUNT)
    second = (first + 1 + below(state.rng, s.CARD_COUNT - 1)) % s.CARD_COUNT
    state.characters[0], state.characters[1] = first, second
    place = toward_seat_1 = 0
    for card in range(s.CARD_COUNT):
        if card != first and card != second:
            state.table[place] = card
            toward_seat_1 |= below(state.rng, 2) << card
            place += 1
    shuffle(state.rng, state.table, s.SLOT_COUNT)
    for place in range(s.SLOT_COUNT):
        state.top_faces_seat_1 |= has(toward_seat_1, card_in(state, 0, place)) << place
    state.inventories[1, s.LEAD] = 1 + setup.head_start
    state.winner = NOBODY
    start_turn(state)


@inlined
def start_turn(state: State) -> None:
    state.rotated = state.ability_used = False
    state.actions_left = s.ACTIONS_PER_TURN
    add(state, mover(state), s.ENERGY, 1 if character_of(state, mover(state)) == s.MAGE else 0)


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
    return (character_of(state, mover(state)) == s.GUILD_MASTER) & (not state.ability_used)


@inlined
def turn_is_spent(state: State) -> bool:
    return state.actions_left == 0 and state.rotated and not has_free_swap(state)


@inlined
def playable_effects(state: State, setup: Setup) -> int:
    """The set of effects that every count in both inventories allows."""
    seat, effects = mover(state), -1
    for side in range(2):
        for item in range(s.ITEM_COUNT):
            count = unsigned(state.inventories[seat ^ side, item])
            effects &= setup.allowed[character_of(state, seat), side, item, count]
    return effects


@inlined
def can_use_ability(state: State, may_act: bool) -> bool:
    seat = mover(state)
    character, inventory = state.characters[seat], state.inventories[seat]
    chemist = (character == s.CHEMIST) & (not state.rotated) & (inventory[s.ENERGY] >= 1)
    miner = (character == s.MINER) & may_act
    can_smelt = (inventory[s.SILVER] >= 1) & (inventory[s.COPPER] + s.SMELTER_COPPER <= s.CAPACITY)
    smelter = (character == s.SMELTER) & may_act & can_smelt
    return bool(chemist | miner | smelter) & (not state.ability_used)


@inlined
def only_if(condition: bool, members: int) -> int:
    """The set, or else the empty one, without a branch."""
    return condition * members


@inlined
def rotations_off_the_token(state: State) -> int:
    return int(_REACHABLE & ~as_slots(state.token, mover(state)))


@inlined
def swaps_of_unlocked_cards(state: State) -> int:
    return int(a.SWAPS_WITHOUT[as_slots(state.locked, mover(state))])


@inlined
def plays_of_unplayed_cards(state: State) -> int:
    return int(a.PLAYS_WITHOUT[as_slots(state.played, mover(state))])


@inlined
def plays_facing_the_mover(state: State, effects: int) -> int:
    """The plays, two for each reachable slot, whose effect is among `effects`."""
    plays = 0
    for slot in range(s.REACHABLE_SLOTS):
        plays |= (effects >> first_effect(state, slot) & _BOTH_ACTIONS) << 2 * slot
    return plays


@inlined
def legal_actions(state: State, setup: Setup) -> int:
    affordable, swaps = playable_effects(state, setup), swaps_of_unlocked_cards(state)
    plays = plays_facing_the_mover(state, affordable) & plays_of_unplayed_cards(state)
    transmutes = affordable >> s.FIRST_TRANSMUTE
    may_act = state.rotated & (state.actions_left > 0)

    actions = only_if(may_act, swaps << a.SWAP | plays << a.PLAY | transmutes << a.OWN_TRANSMUTE)
    actions |= can_use_ability(state, may_act) << a.ABILITY
    # The three actions are compulsory.
    ending = (state.rotated & (actions == 0)) << a.END_TURN
    rotations = only_if(not state.rotated, rotations_off_the_token(state) << a.ROTATE)
    free_swaps = only_if(has_free_swap(state), swaps << a.FREE_SWAP)
    return int(rotations | actions | free_swaps | ending)


@inlined
def energy_on_offer(state: State, seat: int) -> int:
    """The most that a Thief can steal besides, or that a Silversmith has room for."""
    if state.characters[seat] == s.THIEF:
        return min(s.THIEF_ENERGY, int(state.inventories[1 - seat, s.ENERGY]))
    return min(s.SILVERSMITH_ENERGY, s.CAPACITY - int(state.inventories[seat, s.ENERGY]))


@inlined
def list_legal(state: State, setup: Setup, mask: Array) -> None:
    write_flags(mask, 0, 0 if state.over | state.asked else legal_actions(state, setup), a.ACTION_COUNT)
    if setup.asks:
        for amount in range(a.ANSWER_COUNT):
            mask[a.ANSWER + amount] = state.asked and amount <= energy_on_offer(state, mover(state))


@inlined
def ask(state: State, seat: int) -> None:
    if energy_on_offer(state, seat) > 0 and not state.over:
        state.asked, state.out_of_turn, state.player = True, seat != state.player, seat


@inlined
def answer(state: State, amount: int) -> None:
    seat = mover(state)
    add(state, seat, s.ENERGY, amount)
    if state.characters[seat] == s.THIEF:
        add(state, seat ^ 1, s.ENERGY, -amount)
    state.player = seat ^ state.out_of_turn
    state.asked = state.out_of_turn = False


@inlined
def reward_silversmith(state: State, setup: Setup, seat: int) -> None:
    if setup.asks:
        ask(state, seat)
    else:
        add(state, seat, s.ENERGY, s.SILVERSMITH_ENERGY)


@inlined
def rotate(state: State, slot: int) -> None:
    state.token = 1 << place_of(mover(state), slot)
    state.top_faces_seat_1 ^= state.token
    state.rotated = True


@inlined
def swap(state: State, pair: int) -> None:
    home, center = place_of(mover(state), a.SWAPS[pair, 0]), place_of(mover(state), a.SWAPS[pair, 1])
    state.table[home], state.table[center] = state.table[center], state.table[home]
    state.top_faces_seat_1 = exchange(state.top_faces_seat_1, home, center)
    state.token = exchange(state.token, home, center)
    state.played = exchange(state.played, home, center)
    state.swapped |= 1 << home | 1 << center


@inlined
def resolve(state: State, setup: Setup, effect_id: int) -> None:
    seat, rival = mover(state), mover(state) ^ 1
    effect = setup.effects[character_of(state, seat), unsigned(effect_id)]
    kind = effect[s.TYPE]
    for item in range(s.ITEM_COUNT):
        rival_had = state.inventories[rival, item]
        add(state, rival, item, effect[s.RIVAL_CHANGE + item])
        gain = rival_had - state.inventories[rival, item] if kind == s.STEAL else effect[s.GAIN + item]
        add(state, seat, item, gain - effect[s.PAY + item])

    if kind in (s.TRANSMUTE, s.TRADE):
        if effect[s.GOLD]:
            state.winner = seat
            state.over = True
        if state.characters[seat] == s.SILVERSMITH and effect[s.GAIN + s.SILVER] > 0:
            reward_silversmith(state, setup, seat)
        if state.characters[rival] == s.SILVERSMITH and effect[s.RIVAL_CHANGE + s.SILVER] > 0:
            reward_silversmith(state, setup, rival)
        if state.characters[rival] == s.CRAFTSMAN and kind == s.TRANSMUTE and effect[s.PAY + s.ENERGY] > 0:
            add(state, rival, s.ENERGY, 1)
    if setup.asks and kind == s.STEAL and state.characters[seat] == s.THIEF:
        ask(state, seat)


@inlined
def use_ability(state: State) -> None:
    seat = mover(state)
    state.ability_used = True
    if state.characters[seat] == s.CHEMIST:
        add(state, seat, s.ENERGY, -1)
        add(state, seat, s.LEAD, 1)
        return
    state.actions_left -= 1
    if state.characters[seat] == s.MINER:
        add(state, seat, s.LEAD, s.MINER_LEAD)
    else:
        add(state, seat, s.SILVER, -1)
        add(state, seat, s.COPPER, s.SMELTER_COPPER)


@inlined
def apply(state: State, setup: Setup, action: int) -> None:
    if action < a.SWAP:
        rotate(state, action - a.ROTATE)
    elif action < a.FREE_SWAP:
        swap(state, action - a.SWAP)
        state.actions_left -= 1
    elif action < a.PLAY:
        swap(state, action - a.FREE_SWAP)
        state.ability_used = True
    elif action < a.OWN_TRANSMUTE:
        slot, number = (action - a.PLAY) >> 1, (action - a.PLAY) & 1
        state.played |= 1 << place_of(mover(state), slot)
        resolve(state, setup, first_effect(state, slot) + number)
        state.actions_left -= 1
    elif action < a.ABILITY:
        resolve(state, setup, s.FIRST_TRANSMUTE + action - a.OWN_TRANSMUTE)
        state.actions_left -= 1
    elif action == a.ABILITY:
        use_ability(state)
    elif action >= a.ANSWER:
        answer(state, action - a.ANSWER)
    if action == a.END_TURN or (turn_is_spent(state) and not (state.over | state.asked)):
        end_turn(state, setup)


@jitable
def determinize(state: State, setup: Setup, seat: int, seed: int) -> None:
    """Nothing is hidden in Duel, and nothing is left to chance after the deal."""
