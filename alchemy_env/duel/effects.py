"""Turns a card set into the tables that the compiled rules read: what each action needs and does."""

import numpy as np

from alchemy_env.duel import state as s
from alchemy_env.duel.cards import Action, CardSet
from alchemy_env.jit.fields import Array, new_record


def build_setup(cards: CardSet, max_turns: int, asks: bool = False, head_start: int = 0) -> Array:
    array, setup = new_record(s.SETUP_DTYPE)
    setup.max_turns, setup.asks, setup.head_start = max_turns, asks, head_start
    printed = np.zeros((s.CARD_COUNT, s.EFFECT_COUNT, s.EFFECT_SIZE), np.int8)
    for card, name in enumerate(s.CHARACTERS):
        for end, actions in enumerate((cards.card(name).top, cards.card(name).bottom)):
            for number, action in enumerate(actions):
                printed[:, card * s.EFFECTS_PER_CARD + 2 * end + number] = _as_row(action)
        for number, transmute in enumerate(cards.transmutes_of(name)):
            printed[card, s.FIRST_TRANSMUTE + number] = _as_row(transmute)

    ends = printed[0, : s.FIRST_TRANSMUTE].reshape(s.CARD_COUNT, 2, -1)
    setup.faces[:, 0] = ends.reshape(s.CARD_COUNT, -1)
    setup.faces[:, 1] = ends[:, ::-1].reshape(s.CARD_COUNT, -1)
    setup.transmutes[:] = printed[:, s.FIRST_TRANSMUTE :, : s.TRANSMUTE_SIZE].reshape(s.CARD_COUNT, -1)

    effects = setup.effects
    effects[:] = printed
    # The Trader gives no Energy in a trade, and so needs none.
    trades = effects[s.TRADER, :, s.TYPE] == s.TRADE
    effects[s.TRADER, trades, s.PAY + s.ENERGY] = 0
    rival_energy = effects[s.TRADER, :, s.RIVAL_CHANGE + s.ENERGY]
    rival_energy[trades & (rival_energy > 0)] = 0
    setup.allowed[:] = _allowed_effects(effects)
    # The Thief's extra Energy is a bonus, so it is added after the requirements are set.
    if not asks:
        effects[s.THIEF, effects[s.THIEF, :, s.TYPE] == s.STEAL, s.RIVAL_CHANGE + s.ENERGY] -= s.THIEF_ENERGY
    return array


def _as_row(action: Action) -> Array:
    def counts(*tables: dict[str, int]) -> Array:
        return np.array([sum(table.get(item, 0) for table in tables) for item in s.ITEMS])

    def required(*keys: str) -> bool:
        return action.type in ("transmute", "trade") or any(key in action.required for key in keys)

    handed, taken = (
        counts(action.rival_gains, action.give),
        counts(action.rival_loses, action.take, action.get),
    )
    row = np.zeros(s.EFFECT_SIZE, np.int8)
    row[s.PAY : s.GAIN] = counts(action.pay, action.give)
    row[s.GAIN : s.GOLD] = counts(action.gain, action.take, action.get)
    row[s.GOLD] = "gold" in action.gain
    row[s.RIVAL_CHANGE : s.TYPE] = handed - taken
    row[s.TYPE] = s.ACTION_TYPES.index(action.type) + 1
    row[s.GAIN_REQUIRED] = required("gain", "take")
    row[s.RIVAL_REQUIRED] = (handed.any() and required("rival_gains")) + 2 * (
        taken.any() and required("rival_loses", "take")
    )
    return row


def _allowed_effects(effects: Array) -> Array:
    """`Setup.allowed`, from the least and the most that both players may hold for each effect."""
    pay, gain = effects[..., s.PAY : s.GAIN], effects[..., s.GAIN : s.GOLD]
    rival_change, rival_required = effects[..., s.RIVAL_CHANGE : s.TYPE], effects[..., s.RIVAL_REQUIRED, None]
    own_room = np.maximum(gain - pay, 0) * effects[..., s.GAIN_REQUIRED, None]
    rival_room = np.maximum(rival_change, 0) * (rival_required & 1)
    rival_stock = np.maximum(-rival_change, 0) * (rival_required >> 1)
    at_least = np.stack([pay, rival_stock], axis=-2)
    at_most = s.CAPACITY - np.stack([own_room, rival_room], axis=-2)
    counts = np.arange(s.CAPACITY + 1)
    fits = (at_least[..., None] <= counts) & (counts <= at_most[..., None])
    fits[effects[..., s.TYPE] == 0] = False  # nothing is printed there
    return np.asarray(np.moveaxis(fits, 1, -1) @ 2 ** np.arange(s.EFFECT_COUNT))
