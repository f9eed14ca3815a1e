"""Opus's tasks of the benchmark, and its wider suite of opponents."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from alchemy_agents.core.records import Record
from alchemy_agents.core.tasks import ITSELF, Matchup, Task
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions
from alchemy_env.opus.cards import load_cards
from alchemy_env.opus.random_cards import random_cards

_QUIET = {"max_offers": 0}  # several times quicker to play
_DUO = {"max_rounds": 1500}  # a block takes long to pay
_FOUR = {"max_rounds": 1000, "max_offers": 1}  # without any trade, four seats mostly deadlock
_PAIRS = {"offers": "pairs"}
MARKET_OPTIONS = {"cards": "market", "max_rounds": 200, **_PAIRS}
SHORT_OPTIONS = {"cards": "short", "max_rounds": 100, **_QUIET}
TRADING = ("offer", "give", "ask", "accept")  # the kinds of move without which no trade is made
FLEECER = "lopsided-v0"
_RANDOM_SETS = range(1000, 1040)


def solo_progress(records: list[Record]) -> dict[str, Sequence[Any]]:
    """For each game: the mean over all rounds of the best share of a shortest plan so far, and what was made."""
    game: Any = records[0].game
    names, rounds, positions = game.cards.substance_names, game.options["max_rounds"], Positions([game], 1)
    steps_to_go = cache(lambda table: len(game.shortest_plan(dict(zip(names, table, strict=False)))))
    scores, made = [], []
    for number, record in enumerate(records):
        seat, actions = number % game.num_players, np.array(record.actions, np.int64)
        positions.deal(ONLY_ROW, [record.seed])
        done, outputs, played = np.zeros(rounds), Counter[str](), 0
        for step in np.flatnonzero(actions < len(game.productions)).tolist():
            positions.follow(0, actions[played : step + 1])
            state, production, played = positions.states[0], game.productions[actions[step]], step + 1
            if state["active"] == seat:
                to_go = 0 if state["winner"] == seat else steps_to_go(tuple(state["tables"][seat].tolist()))
                later = done[state["turn"] // game.num_players :]
                np.maximum(later, 1 - to_go / steps_to_go(()), out=later)
                outputs.update([production.output, production.byproduct])
        scores.append(float(done.mean()))
        made.append(outputs)
    return {"score": scores} | {name: [name in outputs for outputs in made] for name in names}


SOLO = Task(
    "opus-solo",
    0,
    "opus_v0",
    (Matchup(("passive-v0",), 400, {"max_rounds": 1000} | _QUIET),),
    alternative=_PAIRS,
    measure=solo_progress,
)
RACE = Task(
    "opus-race",
    0,
    "opus_v0",
    (
        Matchup(("greedy-v0",), 200, _DUO),
        Matchup(("hoarder-v0",), 200, _DUO | _QUIET),
        Matchup(("greedy-v0",) * 3, 200, _FOUR),
        Matchup(("hoarder-v0:unification",), 200, _DUO | _QUIET, held_out=True),
        Matchup(("ppo-v1",), 200, _DUO | _QUIET, held_out=True),
        Matchup(("greedy-v0", "hoarder-v0:boiling", "greedy-v0"), 200, _FOUR, held_out=True),
    ),
    alternative=_PAIRS,
)
THREE_GREEDY = Matchup(("greedy-v0",) * 3, 400, MARKET_OPTIONS)
MARKET = Task(
    "market",
    0,
    "opus_v0",
    (
        Matchup(("random-v0",) * 3, 400, MARKET_OPTIONS),
        Matchup(("random-v0", "greedy-v0", "random-v0"), 400, MARKET_OPTIONS),
        THREE_GREEDY,
        Matchup(("lopsided-v0",) * 3, 400, MARKET_OPTIONS, held_out=True),
        Matchup(("ppo-v1",) * 3, 400, MARKET_OPTIONS, held_out=True),
        Matchup(("lopsided-v0", "mcts-v1:64+ppo-v1", "ppo-v1"), 200, MARKET_OPTIONS, held_out=True),
    ),
)


def _against(names: Iterable[str], seats: int, games: int, options: Mapping[str, Any]) -> tuple[Matchup, ...]:
    return tuple(Matchup((name,) * (seats - 1), games, options) for name in names)


def _held_out(task: str) -> list[str]:
    return [f"heldout-v1:{name}" for name in TEST_OPPONENTS if name.startswith(task)]


# The fingerprint of each one's weights.
TEST_OPPONENTS = {
    "market_mmd": "8509afe4492352cb",
    "market_ppo": "3a9ab7d7c0ec3674",
    "market_value": "b9373bb102a9c039",
    "race_mmd": "5b4b036122b91dfa",
    "race_ppo": "bbf214f2d3270f06",
    "race_value": "61823f5c9a47bc1b",
    "short_mmd": "0c65d4fdc058df5f",
    "short_ppo": "e627d440a5f0780b",
    "short_value": "32a9bbc343aa073b",
}
_ALONE = _against(["passive-v0"], 2, 200, SOLO.matchups[0].options)
SOLO_V1 = replace(SOLO, version=1, matchups=_ALONE, test=_ALONE)
RACE_V1 = replace(
    RACE,
    version=1,
    matchups=_against(["greedy-v0", "hoarder-v0", "ppo-v1"], 2, 200, _DUO | _QUIET),
    test=_against(_held_out("race"), 2, 200, _DUO | _QUIET),
)
MARKET_V1 = replace(
    MARKET,
    version=1,
    matchups=_against(["greedy-v0", "lopsided-v0", "ppo-v1"], 4, 400, MARKET_OPTIONS),
    test=_against(_held_out("market"), 4, 400, MARKET_OPTIONS),
)
SHORT_V1 = Task(
    "opus-short",
    1,
    "opus_v0",
    _against(["greedy-v0", "hoarder-v0", "ppo-v1"], 2, 600, SHORT_OPTIONS),
    alternative=_PAIRS,
    test=_against(_held_out("short"), 2, 600, SHORT_OPTIONS),
)
TASKS = (SOLO, RACE, MARKET, MARKET_V1, SHORT_V1, SOLO_V1, RACE_V1)


def wide_suite(games: int) -> list[Matchup]:
    """More opponents, tables and card sets than the race has, in games of full length."""
    half = max(1, games // 2)
    return [
        Matchup(("greedy-v0",), games),
        Matchup(("greedy-v0",), games, {"max_offers": 0}),
        *(Matchup((opponent,), games) for opponent in ("random-v0", "ppo-v0", "hoarder-v0")),
        *(Matchup((f"hoarder-v0:{card}",), half) for card in load_cards().procedures),
        Matchup(("greedy-v0",) * 3, games, {"num_players": 4}),
        Matchup(("greedy-v0",), games, {"cards": [random_cards(each) for each in _RANDOM_SETS]}),
        *(Matchup((ITSELF,) * (seats - 1), half, {"num_players": seats}) for seats in (2, 4)),
        Matchup(("greedy-v0",) * 7, half, {"num_players": 8}),
    ]
