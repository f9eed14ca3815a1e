"""Questions about Duel games, answered from a `decisions_frame`."""

from typing import Any

import pandas as pd

from alchemy_agents.analysis.tables import means, shares
from alchemy_agents.evaluation.review import MARKS
from alchemy_env.duel import state as s
from alchemy_env.duel.actions import ANSWER
from alchemy_env.duel.cards import CardSet
from alchemy_env.duel.game import Duel
from alchemy_env.duel.text import effect
from alchemy_env.render.words import title

_NOUNS = {"rotate": "rotation", "play": "card action", "end_turn": "passing"}


def seats(decisions: pd.DataFrame) -> pd.DataFrame:
    """A row for each seat of each game."""
    return decisions.drop_duplicates(["game", "player"])


def first_player(decisions: pd.DataFrame) -> pd.DataFrame:
    """The shares of games that the first player wins, that the second wins, and that are truncated."""
    first = seats(decisions).query("player == 0")
    outcomes = {
        "first player wins": first["won"],
        "second player wins": first["final_return"] < 0,
        "truncated": first["truncated"],
    }
    return shares(pd.concat(first.assign(outcome=name, hit=hit) for name, hit in outcomes.items()), "outcome", "hit")


def character_rates(decisions: pd.DataFrame) -> pd.DataFrame:
    """Each character's win rate."""
    return shares(seats(decisions), "character", "won")


def matchups(decisions: pd.DataFrame) -> pd.DataFrame:
    """The row's win rate against the column."""
    return seats(decisions).pivot_table("won", "character", "rival_character", "mean")


def uses_a_game(decisions: pd.DataFrame, by: str, query: str | None = None) -> pd.DataFrame:
    """How often in a game each value of `by` occurs, among the decisions that match `query`."""
    chosen = decisions if query is None else decisions.query(query)
    seeds = decisions.groupby("game")["seed"].first()
    counts = pd.crosstab(chosen["game"], chosen[by]).reindex(seeds.index, fill_value=0)
    return means(counts.assign(seed=seeds).melt("seed", var_name=by, value_name="uses"), by, "uses").drop(
        columns="count"
    )


def action_use(decisions: pd.DataFrame, cards: CardSet) -> pd.DataFrame:
    """Uses a game of every card action and transmute, the unused ones too."""
    number = decisions["action_name"].str[-1]
    played = decisions["card"].fillna("") + " " + decisions["end"].fillna("") + " " + number
    own = decisions["character"].where(
        decisions["character"].map(lambda name: bool(cards.card(name).transmutes)), "default"
    )
    labels = played.where(decisions["kind"] == "play", own + " transmute " + number)
    used = uses_a_game(decisions.assign(use=labels), "use", "kind in ('play', 'transmute')")
    lists: dict[str, Any] = {"default transmute": cards.transmutes}
    for card in cards.cards:
        name = card.character
        lists |= {
            f"{name} top": card.top,
            f"{name} bottom": card.bottom,
            f"{name} transmute": card.transmutes or (),
        }
    every = [
        (f"{label} {n}", effect(action)) for label, actions in lists.items() for n, action in enumerate(actions, 1)
    ]
    return pd.DataFrame(every, columns=["use", "effect"]).merge(used, how="left").fillna({"value": 0})


def energy_declined(decisions: pd.DataFrame) -> pd.DataFrame:
    """With optional_energy="ask": how often each character takes none of the Energy on offer, or not all of it."""
    asked = decisions[decisions["kind"].isin(["take_energy", "decline_energy"])]
    taken = asked["action"] - ANSWER
    room = (s.CAPACITY - asked["energy"]).clip(upper=s.SILVERSMITH_ENERGY)
    on_offer = room.where(asked["character"] == "silversmith", s.THIEF_ENERGY)
    cases = {" takes none": taken == 0, " takes less than all": taken < on_offer}
    answers = pd.concat(
        asked.assign(answer=asked["character"].astype(str) + case, hit=hit) for case, hit in cases.items()
    )
    return shares(answers, "answer", "hit")


def balance_tables(decisions: pd.DataFrame, cards: CardSet) -> dict[str, pd.DataFrame]:
    """The tables of `alchemy balance`."""
    tables = {
        "first_player": first_player(decisions),
        "characters": character_rates(decisions),
        "matchups": matchups(decisions).reset_index(),
        "action_kinds": uses_a_game(decisions, "kind"),
        "actions": action_use(decisions, cards),
    }
    answers = energy_declined(decisions)
    return tables | ({"energy_declined": answers} if len(answers) else {})


def pace(decisions: pd.DataFrame) -> pd.DataFrame:
    """The turn in which the winner first holds each metal, and makes gold. The starting Lead counts as turn 0."""
    won = decisions[(decisions["final_return"] != 0) & ~decisions["forfeited"]]
    # A row shows the items before its move, so they came with the row before.
    dated = won.assign(turn=won.groupby("game")["turn"].shift(fill_value=-1))
    firsts = {
        metal: dated[won[metal].where(won["won"], won[f"rival_{metal}"]) > 0].drop_duplicates("game")
        for metal in s.ITEMS[1:]
    }
    firsts["gold"] = won.drop_duplicates("game", keep="last")
    reached = pd.concat(rows.assign(metal=metal, turn=rows["turn"] + 1) for metal, rows in firsts.items())
    return means(reached, "metal", "turn").sort_values("value", ignore_index=True)


def metals_made(decisions: pd.DataFrame) -> pd.DataFrame:
    """The decisions, with the `source` of each move and the Copper, Silver and Gold that it brought the mover."""
    after = decisions.groupby("game")[["player", "copper", "silver", "rival_copper", "rival_silver"]].shift(-1)
    made = {
        title(metal): after[metal].where(after["player"] == decisions["player"], after[f"rival_{metal}"])
        - decisions[metal]
        for metal in ("copper", "silver")
    }
    gains = pd.DataFrame(made).clip(lower=0).fillna(0)
    gains["Gold"] = after["player"].isna() & decisions["won"] & ~decisions["forfeited"]
    card = "the " + decisions["card"].fillna("").map(title) + " card"
    return decisions.assign(source=card.where(decisions["kind"] == "play", "its own " + decisions["kind"]), **gains)


def mistakes(reviewed: pd.DataFrame, game: Duel) -> pd.DataFrame:
    """The mistakes in a `review`, each with its `kind`: the kind of move played, and the kind that was best."""

    def kind(row: dict[Any, Any]) -> str:
        kinds = (game.moves[row[key]].kind for key in ("action", "best_action"))
        played, best = (_NOUNS.get(each, each.replace("_", " ")) for each in kinds)
        if row["missed_win"]:
            return "missing a forced win"
        return f"the wrong {played}" if played == best else f"{played} instead of {best}"

    marked = reviewed[reviewed["mark"].isin(MARKS)]
    return marked.assign(kind=[kind(row) for row in marked.to_dict("records")])
