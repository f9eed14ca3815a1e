"""Opus in the terminal: recipes within reach, trades in one line, and skipping routine turns."""

import copy
import re
from collections import Counter
from typing import Any

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.guide import Guide
from alchemy_env import AlchemyEnv, InputError
from alchemy_env.formats.files import known_name, plain_name
from alchemy_env.opus.state import MAX_COPIES
from alchemy_env.opus.text import recipe
from alchemy_env.render.words import listed, title

_TRADE_EXAMPLE = "trade 2 fire, table azoth for mixing with player_1"
_TRADE = re.compile(r"trade\s+(.+?)\s+for\s+(.+?)(?:\s+(?:with|to)\s+(?:all|everyone|(?:player[_ ]?)?(\d)))?")
_CARDS = re.compile(r"(?:(\d{1,9})\s+)?(?:(table|hand)\s+)?(.+)")


class OpusGuide(Guide):
    hint_agent = "greedy"
    help = (
        "Draw, trade, produce, then discard down to 7. The first to produce the goal wins.",
        f"{_TRADE_EXAMPLE}: offer a trade. Either side may be 'nothing'; without 'with', everyone is asked.",
        "skip: discard spare cards until you can produce or accept something useful, or every card is needed.",
    )
    quiet_kinds = ("give", "ask")

    def notes(self, env: AlchemyEnv) -> list[str]:
        game: Any = env.game
        hand, table = _own_cards(env)
        planned, lines = {step.name for step in game.shortest_plan(table)}, []
        for production in sorted(game.productions, key=lambda each: each.name not in planned):
            lacking = Counter(production.from_hand) - hand
            if not Counter(production.from_table) - table and (production.name in planned or lacking.total() <= 1):
                need = f"you lack {listed(lacking)}" if lacking else "ready"
                lines.append(f"  {'*' if production.name in planned else ' '} {recipe(production)}: {need}")
        return ["Recipes within reach (* is on your shortest way to the goal):", *lines]

    def parse(self, env: AlchemyEnv, line: str) -> list[int] | None:
        if line.split()[0] != "trade":
            return None
        if not (match := _TRADE.fullmatch(line)):
            raise InputError(f"write a trade like this: {_TRADE_EXAMPLE}")
        snapshot, (given, asked, partner) = env.snapshot(), match.groups()
        if snapshot["phase"] != "trade" or snapshot["offers_made"] >= env.game.options["max_offers"]:
            limit = env.game.options["max_offers"]
            raise InputError(f"you can make {limit} offers a turn, and only before you produce or discard")
        rivals = [seat for seat in range(env.max_num_agents) if seat != snapshot["player"]]
        if partner is not None and int(partner) not in rivals:
            raise InputError(f"your rivals are {', '.join(f'player_{seat}' for seat in rivals)}")
        names = _additions(env, "give", given) + _additions(env, "ask", asked)
        if not names:
            raise InputError("a trade needs at least one card")
        names.append(
            "propose all" if partner is None else f"propose +{(int(partner) - snapshot['player']) % env.max_num_agents}"
        )
        trial, actions = copy.deepcopy(env), [env.action_names.index(name) for name in names]
        for action in actions:
            if not trial.observe(trial.agent_selection)["action_mask"][action]:
                _, side, (card,), (place,), *_ = env.game.moves[action]
                who = "you do not have" if side == "give" else "no rival can have"
                raise InputError(f"{who} that many {title(card)} {'in hand' if place == 'hand' else 'on the table'}")
            trial.step(action)
        return actions

    def hint(self, env: AlchemyEnv, adviser: Agent) -> str:
        trial = copy.deepcopy(env)
        while env.game.moves[action := adviser.act(trial)].kind in self.quiet_kinds:
            trial.step(action)
        return env.game.explain(trial.snapshot(), action)

    def routine_move(self, env: AlchemyEnv) -> int | None:
        game: Any = env.game
        (hand, table), offer = _own_cards(env), env.snapshot()["offer"]
        legal, needed = env.observe(env.agent_selection)["action_mask"], game.cards_needed(table)
        action_id = env.action_names.index
        if legal[action_id("decline")]:
            tempting = offer["give_table"] or (needed - hand) & Counter(offer["give_hand"])
            return None if tempting and legal[action_id("accept")] else action_id("decline")
        steps = [step.name for step in game.shortest_plan(table)]
        steps += [each.name for each in game.productions if game.options["goal"] in (each.output, each.byproduct)]
        if offer is not None or any(legal[action_id(name)] for name in steps):
            return None
        if legal[action_id("end_turn")]:
            return action_id("end_turn")
        spare = hand - needed
        return action_id(f"discard {max(spare, key=game.cards.copies.get)}") if spare else None


def _own_cards(env: AlchemyEnv) -> tuple[Counter[str], Counter[str]]:
    snapshot = env.snapshot()
    return Counter(snapshot["hands"][snapshot["player"]]), Counter(snapshot["tables"][snapshot["player"]])


def _additions(env: AlchemyEnv, side: str, words: str) -> list[str]:
    """The names of the actions that add "2 fire, table azoth" to one side of an offer."""
    names = []
    for part in re.split(r"\s*(?:,|\+|\band\b)\s*", words):
        if part != "nothing" and (match := _CARDS.fullmatch(part)):
            count, place, card = match.groups()
            choices = env.game.cards.substance_names if place == "table" else env.game.cards.names
            card = known_name("substance" if place == "table" else "card", plain_name(card), choices)
            names += [f"{side} {place or 'hand'} {card}"] * min(int(count or 1), MAX_COPIES + 1)
    return names
