"""Opus's own agents, by name."""

from pathlib import Path
from typing import Any

import numpy as np

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.baselines import ScriptedAgent
from alchemy_agents.core.names import AgentName
from alchemy_agents.core.provenance import SCRIPTED
from alchemy_agents.games.opus.engine.player import ValuePlayer
from alchemy_agents.games.opus.lookahead import TrialAgent, UncountedSearch, UncountedTrials
from alchemy_agents.games.opus.scripted.greedy import HOARDER_OF
from alchemy_agents.search.puct import SearchAgent
from alchemy_env import Game, InputError, sample_legal
from alchemy_env.jit.fields import Array
from alchemy_env.opus.game import Opus
from alchemy_env.opus.names import known_card

_SHIPPED = {None: "opus_engine", "market": "opus_engine_market"}  # by card set, each with its own goal
_HOW_TO_TRAIN = "alchemy train opus --preset value --cards CARDS --out FOLDER"
TREE_SEARCHES = {"-v2": SearchAgent, "-v0": UncountedSearch}
_TRIAL_SEARCHES = {"-v3": TrialAgent, "-v1": UncountedTrials}


def guided_search(version: str | None, simulations: int, guide: Any, seed: int) -> Agent | None:
    """Without a version it is the tree search; but on the market, with a guide that predicts the outcome, `mcts-v3`."""
    game = guide.game
    if version is None and game.cards_hash == game.load_cards("market").hash and guide.actor.traits.has_outlook:
        version = "-v3"
    if version not in _TRIAL_SEARCHES:
        return None
    return _TRIAL_SEARCHES[version](f"mcts{version}:{simulations}+{guide.name}", game, seed, simulations, guide)


def make_engine(text: str, game: Opus, seed: int) -> Agent:
    name = AgentName.parse(text).versioned(source=True)
    source = name.source or _shipped(game)
    from alchemy_agents.networks.weights import load_agent  # torch takes seconds to import

    if not isinstance(agent := load_agent(source, str(name), game, seed), ValuePlayer):
        raise InputError(f"{source} holds no value network for the engine; train one with `{_HOW_TO_TRAIN}`")
    return agent


def _shipped(game: Opus) -> Path:
    for cards, stem in _SHIPPED.items():
        if Opus(cards).setup["recipes_key"] == game.setup["recipes_key"]:
            return Path(__file__).with_name("weights") / f"{stem}.safetensors"
    raise InputError(
        f"no engine is shipped for these cards and this goal; train one with `{_HOW_TO_TRAIN}`, and use engine+FOLDER"
    )


def make_hoarder(text: str, game: Opus, seed: int) -> Agent:
    """With or without the procedure to hoard."""
    name = AgentName.parse(text).versioned(setting=True)
    if name.setting is None:
        return ScriptedAgent(str(name), game, seed, "hoarder")
    procedure = known_card("procedure to hoard", name.setting, game.cards.procedures)
    style = HOARDER_OF + game.cards.names.index(procedure)
    return ScriptedAgent(str(name._replace(setting=procedure)), game, seed, style)


class PassiveAgent(Agent):
    """Never produces, offers or accepts, and discards a random kind of card."""

    trained_for = SCRIPTED

    def __init__(self, text: str, game: Game, seed: int) -> None:
        super().__init__(str(AgentName.parse(text).versioned()), game, seed)
        self._actions = np.flatnonzero(
            [move.kind in ("discard", "end_turn", "withdraw", "decline") for move in game.moves]
        )

    def choose(self, request: Request) -> Array:
        legal = request.positions.legal[request.rows[:, None], self._actions]
        return np.asarray(self._actions[sample_legal(legal, self.rng)])
