"""The turns that fast-forward takes for a person. It reads their own cards and the open offer, and nothing else."""

from collections import Counter
from functools import reduce
from typing import Any, cast

from alchemy_app.guides.base import Aim
from alchemy_app.guides.ways import Cards, table_after, ways_to
from alchemy_env import AlchemyEnv
from alchemy_env.opus.game import Opus
from alchemy_env.opus.tables import Production
from alchemy_env.render.words import title

# A card is worth this share as much for each step that comes before its own.
_PATIENCE = 0.7
# Cards are held for this many steps ahead. Scarce ones held for longer starve the rivals, and in the end everyone.
_STEPS_AHEAD = 4


def cards_of(env: AlchemyEnv, seat: int) -> tuple[Cards, Cards]:
    """A seat's hand and table."""
    state, names = env.positions.states[0], env.game.cards.names
    hand, table = (Counter(dict(zip(names, state[part][seat].tolist(), strict=False))) for part in ("hands", "tables"))
    return +hand, +table


def course(game: Opus, hand: Cards, table: Cards, aim: Aim) -> list[Production]:
    """The productions that lead to the aim's target, by default the goal. A win that is in hand comes before all."""
    return ways_to(game).at_once(hand, table) or ways_to(game, aim.target).plan(hand, table)


def routine_move(env: AlchemyEnv, aim: Aim) -> int | str:
    game = cast(Opus, env.game)
    hand, table = cards_of(env, env.seat(env.agent_selection))
    legal, action_id, kept = env.positions.legal[0], game.action_names.index, Counter(aim.keep)
    if env.positions.states["offer_cards"][0]:
        if not legal[action_id("decline")]:
            return "propose or withdraw your offer first"
        gain = legal[action_id("accept")] and _gain(game, hand, table, env.snapshot()["offer"], aim)
        return gain or action_id("decline")
    if (win := ways_to(game).at_once(hand, table)) and legal[action_id(win[0].name)]:
        return f"you can win now: produce {', then '.join(title(step.output) for step in win)}"
    ways = ways_to(game, aim.target)
    for step in (*filter(ways.ends_with, game.productions), *ways.due(table)):
        if legal[action := action_id(step.name)]:
            is_on_the_way = aim.target is not None and not ways.ends_with(step)
            may_make = is_on_the_way and Counter(step.from_hand) <= hand - kept
            return action if may_make else f"you can produce {title(step.output)}"
    if legal[action_id("end_turn")]:
        return action_id("end_turn")
    card = _spare_card(game, hand, table, aim)
    return action_id(f"discard {card}") if card else "every card is kept or needed next, so choose what to discard"


def _next_steps(game: Opus, hand: Cards, table: Cards, aim: Aim) -> list[Production]:
    """Those for which cards are held: to the target, and on from there to the goal."""
    plan = course(game, hand, table, aim)
    if aim.target is not None:
        rest = hand - sum((Counter(step.from_hand) for step in plan), Counter())
        plan = plan + ways_to(game).plan(rest, reduce(table_after, plan, table))
    return plan[:_STEPS_AHEAD]


def _whole_wait(game: Opus, hand: Cards, table: Cards, aim: Aim) -> float:
    """For all the cards that the next steps lack. A later step counts for less."""
    wait = 0.0
    for place, step in enumerate(_next_steps(game, hand, table, aim)):
        wait += _PATIENCE**place * ways_to(game).wait(step, hand)
        hand = hand - Counter(step.from_hand)
    return wait


def _spare_card(game: Opus, hand: Cards, table: Cards, aim: Aim) -> str | None:
    plan, copies = _next_steps(game, hand, table, aim), game.cards.copies
    unused, worth = hand.copy(), dict[str, float]()
    for place, step in enumerate(plan):
        worth |= {card: _PATIENCE**place / copies[card] for card in step.from_hand if unused[card]}
        unused -= Counter(step.from_hand)
    worth |= dict.fromkeys(unused, 0.0)
    spare = hand - (Counter(aim.keep) | Counter(plan[0].from_hand))
    return min(spare, key=lambda card: (worth[card], copies[card]), default=None)


def _gain(game: Opus, hand: Cards, table: Cards, offer: dict[str, Any], aim: Aim) -> str | None:
    """How accepting would help, if it would."""
    left = hand - Counter(offer["ask_hand"])
    new_hand = left + Counter(offer["give_hand"])
    new_table = table - Counter(offer["ask_table"]) + Counter(offer["give_table"])
    to_goal, ways = ways_to(game), ways_to(game, aim.target)
    if to_goal.at_once(new_hand, new_table) and not to_goal.at_once(hand, table):
        return "this offer brings all that you need to win"
    if any(each.length(new_table) < each.length(table) for each in (ways, to_goal)):
        return "this offer shortens your way"
    if ways.length(new_table) > ways.length(table) or not Counter(aim.keep) & hand <= new_hand:
        return None
    now, then = ways.plan(hand, table)[0], ways.plan(new_hand, new_table)[0]
    if ways.wait(then, new_hand) < ways.wait(now, hand):
        return f"this offer brings {title(then.output)} nearer"
    if _whole_wait(game, new_hand, new_table, aim) < _whole_wait(game, hand, table, aim):
        return "this offer brings a card that you will need"
    return None
