"""The offers of recorded Opus games: a table, its summary by agent, and a picture."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alchemy_agents.analysis.charts import new_chart, plot_grid
from alchemy_agents.analysis.frames import replay_together
from alchemy_agents.core.records import Record, Records, as_records
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.games.opus.distance import Distances
from alchemy_env import InputError
from alchemy_env.formats.files import known_name
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus
from alchemy_env.opus.snapshot import counts_by_name, describe_bundle
from alchemy_env.render.words import title

_SIDES = ("proposer", "partner")
_ANSWERS = {"accept": "accepted", "decline": "declined", "withdraw": "withdrawn"}
_MEASURES = [f"{unit}_{when}" for unit in ("distance", "steps") for when in ("before", "after")]
_COLUMNS = {
    **dict.fromkeys(["game", "seed", "step", "round", "proposer"], "int64"),
    **dict.fromkeys(["proposer_agent", "to", "gives", "asks", "answer"], "object"),
    **{"partner": "Int64", "partner_agent": "object"},
    **{f"proposer_{measure}": "int64" for measure in _MEASURES},
    **{f"partner_{measure}": "Int64" for measure in _MEASURES},
    **{"proposer_won": "bool", "partner_won": "boolean"},
}
_AND = " + "


def trades_frame(records: Records, cards: Any = None) -> pd.DataFrame:
    """A row for each offer that was accepted, declined or withdrawn. `game` numbers the records in order.

    The partner is whoever accepted, or the one opponent who was asked. A side's `distance` is the number of cards
    that it lacks for a shortest plan, and `steps` is that plan's length.
    """
    loaded, rows, distances = as_records(records, cards), [], cache(Distances)
    if not all(isinstance(record.game, Opus) for record in loaded):
        raise InputError("only Opus has offers, and these records hold another game")
    for layout in dict.fromkeys(record.game.layout_hash for record in loaded):
        numbers = [number for number, record in enumerate(loaded) if record.game.layout_hash == layout]
        group = [loaded[number] for number in numbers]
        for index, step, state, answer in _closing_moves(group):
            record = group[index]
            row = _describe(record, distances(record.game), state, answer)
            rows.append({"game": numbers[index], "seed": record.seed, "step": step} | row)
    frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return frame.sort_values(["game", "step"], ignore_index=True)


def own_trades(records: list[Record]) -> pd.DataFrame:
    """A row for each trade of a match's first agent. It `gains` if it then lacks fewer cards."""
    game: Any = records[0].game
    distance, rows = Distances(game), []
    for index, _, state, answer in _closing_moves(records):
        seat = index % game.num_players
        if answer == "accepted" and seat in (state["active"], state["player"]):
            row, side = _describe(records[index], distance, state, answer), _SIDES[int(seat != state["active"])]
            rows.append((index, records[index].seed, row[f"{side}_distance_after"] < row[f"{side}_distance_before"]))
    return pd.DataFrame(rows, columns=["game", "seed", "gains"])


def _closing_moves(records: list[Record]) -> Iterator[tuple[int, int, Any, str]]:
    """For each move that closes an offer: its record's index, its step, the state before it, and the answer."""
    kinds: Array = np.array([move.kind for move in records[0].game.moves])
    for step, (positions, rows, actions) in enumerate(replay_together(records)):
        kind, last_asked = kinds[actions], positions.states["waiting_count"][rows] == 1
        for index in np.flatnonzero((kind == "accept") | (kind == "withdraw") | (kind == "decline") & last_asked):
            yield rows[index], step, positions.states[rows[index]], _ANSWERS[kind[index]]


def _describe(record: Record, distance: Distances, state: Any, answer: str) -> dict[str, Any]:
    cards, players = distance.game.cards, distance.game.num_players
    offer, proposer, decider = describe_bundle(state["offer"], cards), int(state["active"]), int(state["player"])
    to = "" if answer == "withdrawn" else f"player_{decider}" if state["offer_to"] else "all"
    row = {"round": state["turn"] // players + 1, "to": to, "answer": answer}
    row |= {"gives": _listed(offer, "give"), "asks": _listed(offer, "ask")}
    seats = {"proposer": (proposer, "give", "ask")}
    if answer == "accepted" or state["offer_to"] or (answer == "declined" and players == 2):
        seats["partner"] = decider, "ask", "give"
    for side, (seat, loses, gets) in seats.items():
        held = {place: Counter(counts_by_name(state[f"{place}s"][seat], cards.names)) for place in ("hand", "table")}
        before = after = distance(**held)
        if answer == "accepted":
            for place in held:
                held[place] += offer[f"{gets}_{place}"]
                held[place] -= offer[f"{loses}_{place}"]
            after = distance(**held)
        figures = before.cards, after.cards, before.steps, after.steps
        row |= {side: seat, f"{side}_agent": record.agents[seat], f"{side}_won": seat in record.winners}
        row |= {f"{side}_{measure}": figure for measure, figure in zip(_MEASURES, figures, strict=True)}
    return row


def _listed(offer: dict[str, Any], side: str) -> str:
    from_table = (f"table {name}" for name in Counter(offer[f"{side}_table"]).elements())
    return _AND.join([*Counter(offer[f"{side}_hand"]).elements(), *from_table])


def trade_summary(trades: pd.DataFrame) -> pd.DataFrame:
    """For each agent of a `trades_frame`: its offers, the share accepted, and the offers that it took.

    Over all the trades that it was part of, `gain` and `their_gain` are the mean fall in its own distance and in
    the other side's, and `both_gain` is the share in which both fell.
    """
    made = trades[trades["answer"] == "accepted"]
    gains = {side: (made[f"{side}_distance_before"] - made[f"{side}_distance_after"]).astype(float) for side in _SIDES}
    sides = pd.concat(
        pd.DataFrame({"agent": made[f"{side}_agent"], "gain": gains[side], "their_gain": gains[other]})
        for side, other in (_SIDES, _SIDES[::-1])
    )
    sides["both_gain"] = (sides["gain"] > 0) & (sides["their_gain"] > 0)
    rows = []
    for agent in sorted({*trades["proposer_agent"], *trades["partner_agent"].dropna()}):
        offers = trades[trades["proposer_agent"] == agent]
        accepted = offers["answer"] == "accepted"
        interval = share_interval(accepted, offers["seed"]) if len(offers) else (np.nan, np.nan)
        means = sides[sides["agent"] == agent].drop(columns="agent").astype(float).mean()
        rows.append((agent, len(offers), accepted.mean(), *interval, (made["partner_agent"] == agent).sum(), *means))
    names = ["agent", "offers", "accepted", "low", "high", "taken", "gain", "their_gain", "both_gain"]
    return pd.DataFrame(rows, columns=names)


def plot_trades(trades: pd.DataFrame, by: str = "agent") -> Figure:
    """How many of each card went from whom to whom, by "agent" or by "seat"."""
    made = trades[trades["answer"] == "accepted"]
    if known_name("grouping", by, ("agent", "seat")) == "agent":
        proposers, partners = (made[f"{side}_agent"] for side in _SIDES)
    else:
        proposers, partners = (made[side].map("player_{:.0f}".format) for side in _SIDES)
    flows = Counter(
        (f"{giver} → {receiver}", card)
        for handed in (
            zip(proposers, partners, made["gives"], strict=True),
            zip(partners, proposers, made["asks"], strict=True),
        )
        for giver, receiver, cards in handed
        for card in filter(None, cards.split(_AND))
    )
    if not flows:
        figure, axes = new_chart(4, 1)
        axes.text(0.5, 0.5, "No offer was accepted", ha="center", va="center")
        axes.axis("off")
        return figure
    counts = pd.Series(flows).unstack(fill_value=0).sort_index()
    counts = counts[counts.sum().sort_values(ascending=False, kind="stable").index]
    (pair, card), most = flows.most_common(1)[0]
    heading = f"Cards handed over in trades. The commonest is {title(card)}, {pair}: {most:,} times."
    return plot_grid(counts.rename(columns=title).rename_axis(index="from → to"), heading)
