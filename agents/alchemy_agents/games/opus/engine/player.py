"""The agent that plays Opus from the value learner's weights."""

import copy
from collections.abc import Mapping

import numpy as np

from alchemy_agents.core.agent import Request
from alchemy_agents.games.opus.engine import afterstates, answers, moves
from alchemy_agents.games.opus.engine.view import empty_view
from alchemy_agents.search.lookahead import LookaheadAgent
from alchemy_agents.search.nnue import pack, scratch_for
from alchemy_env.core.game import Game
from alchemy_env.errors import InputError, whole_number
from alchemy_env.formats.files import known_name
from alchemy_env.jit.fields import Array
from alchemy_env.opus import state as s

_VARIETY = 0.25


class ValuePlayer(LookaheadAgent):
    """It remembers nothing, so its offers are drawn: the higher the expected gain, the likelier."""

    scale = 0.02
    policy = None  # its network reads afterstates, so no module leads from observations to logits

    def __init__(
        self, name: str, game: Game, seed: int, arrays: Mapping[str, Array], caution: float, blocking: float
    ) -> None:
        super().__init__(name, game, seed, arrays)
        self.layers, self.answers = pack(arrays), pack(arrays, "answers.")
        self.numbers = afterstates.input_numbers(game.setup)
        self.sharpness, self.edge = np.exp(arrays["race"][0]).item(), arrays["race"][1].item()
        self.prices = np.zeros(s.MAX_KINDS)  # by card: what keeping a copy is worth beyond the score
        self.kept = int(arrays.get("kept", s.NO_CARD))  # the card that it never parts with
        self.style = moves.Style(self.sharpness, float(caution), float(blocking), _VARIETY)

    def look_ahead(self, request: Request) -> tuple[Array, Array]:
        scores, standings, _ = self.score_moves(request, self.new_evaluator())
        strengths = np.exp(-self.sharpness * np.sqrt(np.maximum(-standings, 0)))
        strengths[:, 0] *= np.exp(self.edge)
        players = standings.shape[1]
        return scores, (players * strengths[:, 0] / strengths.sum(axis=1) - 1) / (players - 1)

    def positions_searched(self, request: Request) -> int:
        twin, evaluator = copy.copy(self), self.new_evaluator()
        twin.rng = np.random.default_rng(0)  # counting must not change its play
        twin.score_moves(request, evaluator)
        return evaluator.evaluations

    def score_moves(
        self, request: Request, evaluator: afterstates.Evaluator, kept: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """For each row: the moves' scores, the seats' own from the mover's on, and the mover's afterstate.

        `kept` has a card for each row, in place of `self.kept`.
        """
        positions, rows = request.positions, request.positions.rows(request.rows)
        if (positions.setups["recipes_key"] != self.game.setup["recipes_key"][0]).any():
            raise InputError(f"{self.name} knows the cards and the goal of {self.game}, and plays no others")
        scores = np.full((len(rows), positions.legal.shape[1]), -np.inf, np.float32)
        standings = np.empty((len(rows), positions.game.num_players), np.float32)
        found = scores, standings, np.empty((len(rows), *afterstates.SHAPE), np.int8)
        games = positions.states, positions.setups, positions.legal, rows
        cards = np.full(len(rows), self.kept if kept is None else kept, np.int64)
        moves.score_moves(*games, cards, evaluator, self.style, self._new_workspace(), *found)
        return found

    def describe_offers(
        self, request: Request, evaluator: afterstates.Evaluator, rows: Array, pairs: Array, standings: Array
    ) -> Array:
        """Rows × opponents × inputs: what `answers` reads of an offer of one card for one."""
        positions = request.positions
        out = np.zeros((len(rows), positions.game.num_players - 1, answers.INPUTS), np.int8)
        games = positions.states, positions.setups, rows
        moves.describe_offers(*games, pairs, standings, evaluator, self._new_workspace(), out)
        return out

    def score(self, hand: Mapping[str, int], table: Mapping[str, int]) -> float:
        """The log of the discounted win of a seat with these cards at the end of its turn, if opponents keep none."""
        names, afterstate = self.game.cards.names, np.zeros(afterstates.SHAPE, np.int8)
        afterstate[afterstates.SCARCITY] = (afterstates.PLENTY - self.game.setup["copies"][0]).clip(0)
        for part, counts in ((afterstates.HAND, hand), (afterstates.TABLE, table)):
            for name, count in counts.items():
                afterstate[part, names.index(known_name("card", name, names))] = whole_number(name, count, 0, 127)
        return afterstates.score_alone(self.new_evaluator(), self.game.setup, afterstate)

    def new_evaluator(self) -> afterstates.Evaluator:
        return afterstates.evaluator_for(self.layers, self.numbers)

    def _new_workspace(self) -> moves.Workspace:
        """Each call has its own, so that threads can share the agent."""
        lists = np.zeros((3, s.MAX_KINDS)), np.zeros(s.MAX_PRODUCTIONS, np.int64), np.zeros((s.MAX_KINDS, s.MAX_KINDS))
        return moves.Workspace(
            self.answers,
            scratch_for(self.answers),
            empty_view(self.prices),
            *lists,
            self.draw_seeds(1).astype(np.uint64),
        )
