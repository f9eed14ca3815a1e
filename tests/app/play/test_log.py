"""Duel's log adds up to the inventories, for every character and option."""

import re
from collections import Counter

import numpy as np
import pytest

from alchemy_app.play.session import HUMAN, Session
from alchemy_env import duel_v0, make_game
from alchemy_env.duel import log
from alchemy_env.duel.state import CHARACTERS
from browsing import silver_trades
from support import duel_at, small_env

_CLAUSE = re.compile(r"(?:then )?(?:(rival|you|player_\d) )?(pay|gain|steal|lose|start with)s? (\d.*)")
OPTIONS = {
    "default": {},
    "asking": {"optional_energy": "ask"},
    "balanced, with a head start": {"cards": "balanced", "head_start": 3},
    "random cards, asking": {"cards": duel_v0.random_cards(1), "optional_energy": "ask"},
    "trades that give Silver": {"cards": silver_trades()},
    "the same, asking": {"cards": silver_trades(), "optional_energy": "ask"},
}


def add(ledger, mover, words):
    """Book a line as a reader would, who takes what is in quotation marks for a card's text."""
    for clause in re.split("[:;] ", re.sub("“.*?”", "", words)):
        if found := _CLAUSE.fullmatch(clause):
            other, verb, items = found.groups()
            for count, item in re.findall(r"(\d) (Energy|Lead|Copper|Silver)", items):
                ledger[mover ^ bool(other)][item.lower()] += int(count) * (-1 if verb in ("pay", "lose") else 1)
                ledger[1 - mover][item.lower()] -= int(count) * (verb == "steal")


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_the_log_adds_up_after_every_move(options):
    game, characters, said = make_game("duel", max_turns=24, **options), set(), ""
    for seed in range(18):
        seat, rng = seed % 2, np.random.default_rng(seed)
        session, ledger = Session(game, [HUMAN, "random"][:: 1 - 2 * seat], seed), [Counter(), Counter()]
        characters |= set(session.env.snapshot()["characters"])
        for mover, words in session.opening:
            add(ledger, mover, words)
        while session.in_progress:
            if session.awaits_person:
                moves = [each for each in session.moves() if "swap" not in game.moves[each].kind] or session.moves()
                (told,) = session.play([rng.choice(moves)])
            else:
                told = next(session.advance())
            add(ledger, told.seat, told.text)
            said += told.text
            assert ledger == list(map(Counter, session.env.snapshot()["inventories"])), (seed, told.text)
    assert characters == set(CHARACTERS)
    assert "1 Energy as the Mage" in said


def entry(env, move):
    return log.entry(env.game, env.snapshot(), env.action_names.index(move), 0)


def test_a_characters_bonus_is_named_apart():
    silver = {"type": "transmute", "pay": {"energy": 5, "copper": 2}, "gain": {"silver": 1}}
    env = duel_at((6, 0, 2, 0), action=silver, who=("silversmith", "chemist"))
    assert entry(env, "play own1 1").endswith("pay 5 Energy, 2 Copper; gain 1 Silver; gain 5 Energy as the Silversmith")


def test_a_full_thief_is_not_said_to_steal_energy():
    env = duel_at((6, 0, 0, 0), (2, 1, 0, 0), {"type": "steal", "take": {"lead": 1}}, who=("thief", "chemist"))
    assert entry(env, "play own1 1").endswith("steal 1 Lead; rival loses 1 Energy, for which there is no room")


def test_a_rotation_says_what_the_card_then_offers():
    env = small_env("duel", 3)
    words = entry(env, "rotate center1")
    env.step(env.action_names.index("rotate center1"))
    offered = env.game.explain(env.snapshot(), env.action_names.index("play center1 1")).partition(": ")[2]
    assert f"so that it offers you “{offered}”" in words
