"""Questions about Opus games, answered from a `decisions_frame` or from records."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents.analysis.tables import means, shares
from alchemy_agents.core.records import Record
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus


def winners_productions(decisions: pd.DataFrame) -> pd.DataFrame:
    """The productions of the seats that went on to lay the goal."""
    return decisions[decisions["won"] & ~decisions["forfeited"] & (decisions["kind"] == "produce")]


def routes(decisions: pd.DataFrame, winners_only: bool = True) -> pd.DataFrame:
    """For each recipe, the share of winners who used it, or the share of all seats."""
    seats = decisions[decisions["won"] & ~decisions["forfeited"]] if winners_only else decisions
    made, keys = seats[seats["kind"] == "produce"], ["game", "player", "seed"]
    counts = pd.crosstab([made[key] for key in keys], made["action_name"])
    every_seat = pd.MultiIndex.from_frame(seats[keys].drop_duplicates())
    used = counts.reindex(every_seat, fill_value=0).gt(0).reset_index("seed")
    return shares(used.melt("seed", var_name="recipe", value_name="used"), "recipe", "used")


def bottlenecks(decisions: pd.DataFrame) -> pd.DataFrame:
    """The rounds of a winner's game that are spent waiting for each substance, since the production before."""
    made = winners_productions(decisions)
    waits = made.assign(wait=made["round"] - made.groupby("game")["round"].shift(fill_value=0))
    by_game = waits.pivot_table("wait", ["game", "seed"], "card", "sum", fill_value=0).reset_index("seed")
    return means(by_game.melt("seed", var_name="substance", value_name="rounds"), "substance", "rounds")


def discard_rates(decisions: pd.DataFrame, arrays: dict[str, Array], game: Opus) -> pd.DataFrame:
    """How often each card is the one discarded, among the discards at which it was in the hand.

    `arrays` are the `offline_arrays` of the same records.
    """
    places = pd.DataFrame({"game": arrays["game"], "step": arrays["step"]}).reset_index(names="place")
    discards = decisions[decisions["kind"] == "discard"].merge(places)
    hands = arrays["observation"][discards["place"], game.observation.slices["hand"]]
    rows, cards = hands.nonzero()
    held = pd.DataFrame({"seed": discards["seed"].to_numpy()[rows], "card": np.array(game.cards.names)[cards]})
    return means(held.assign(discarded=held["card"] == discards["card"].to_numpy()[rows]), "card", "discarded")


def offered_cards(decisions: pd.DataFrame, game: Opus) -> pd.DataFrame:
    """A row for each card that a decision puts into an offer: its deal, and whether it is to "give" or to "ask"."""
    sides = {"offer": ("give", "ask"), "give": ("give",), "ask": ("ask",)}
    named = [
        (action, side, card)
        for action, move in enumerate(game.moves)
        for side, card in zip(sides.get(move.kind, ()), move.cards, strict=False)
    ]
    return decisions[["seed", "action"]].merge(pd.DataFrame(named, columns=["action", "side", "card"]))


def card_worths(engine: Any) -> pd.DataFrame:
    """A value player's `score` before each step of a shortest plan, with an empty hand, and what one card adds."""
    game, table, rows = engine.game, Counter[str](), []
    for stage, step in enumerate(game.shortest_plan()):
        score = engine.score({}, table)
        rows += [(stage, step.output, score, card, engine.score({card: 1}, table) - score) for card in game.cards.names]
        table = table - Counter(step.from_table) + Counter(filter(None, (step.output, step.byproduct)))
    return pd.DataFrame(rows, columns=["stage", "next", "score", "card", "worth"])


def trade_gains(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each side of each trade. `gain` is the rounds of drawing that it saves on its shortest plan.

    A card that the plan still needs counts as the mean wait to draw one: the deck's size over its copies.
    """
    rows = []
    for record in records:
        game: Any = record.game
        accept, before = game.action_names.index("accept"), None
        for env, action in zip(record.replay(), [*record.actions, None], strict=True):
            if before is not None:
                after = env.snapshot()
                for role, seat in (("proposer", before["active"]), ("accepter", before["player"])):
                    gain = _rounds_to_draw(game, before, seat) - _rounds_to_draw(game, after, seat)
                    rows.append((record.seed, record.agents[seat], role, gain, seat in record.winners))
            before = env.snapshot() if action == accept else None
    return pd.DataFrame(rows, columns=["seed", "agent", "role", "gain", "won"])


def _rounds_to_draw(game: Opus, snapshot: dict[str, Any], seat: int) -> float:
    copies, lacking = game.cards.copies, game.cards_needed(snapshot["tables"][seat])
    lacking.subtract(snapshot["hands"][seat])
    return sum(copies.values()) * sum(count / copies[name] for name, count in (+lacking).items())
