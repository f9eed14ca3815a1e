"""The agent that plays Opus from the value learner's weights."""

from collections.abc import Mapping

import numpy as np

from alchemy_agents.core.agent import Request
from alchemy_agents.games.opus.engine import answers, holdings, moves
from alchemy_agents.games.opus.engine.table import empty_table
from alchemy_agents.search.lookahead import LookaheadAgent
from alchemy_agents.search.sparse import pack, scratch_for
from alchemy_env.core.game import Game
from alchemy_env.errors import InputError, whole_number
from alchemy_env.formats.files import known_name
from alchemy_env.jit.fields import Array
from alchemy_env.opus import state as s

_VARIETY = 0.25


class ValuePlayer(LookaheadAgent):
    """It remembers nothing, so its offers are drawn: the higher the expected gain, the likelier."""

    scale = 0.02

    def __init__(
        self, name: str, game: Game, seed: int, arrays: Mapping[str, Array], caution: float, blocking: float
    ) -> None:
        super().__init__(name, game, seed, arrays)
        self.layers, self.answers, self.numbers = (
            pack(arrays),
            pack(arrays, "answers."),
            holdings.input_numbers(game.setup),
        )
        self.sharpness, self.edge = np.exp(arrays["race"][0]).item(), arrays["race"][1].item()
        self.prices = np.zeros(s.MAX_KINDS)  # by card: what keeping a copy is worth beyond the score
        self.manner = moves.Manner(self.sharpness, float(caution), float(blocking), _VARIETY)

    def look_ahead(self, request: Request) -> tuple[Array, Array]:
        scores, standings, _ = self.score_moves(request)
        odds = np.exp(-self.sharpness * np.sqrt(np.maximum(-standings, 0)))
        odds[:, 0] *= np.exp(self.edge)
        players = standings.shape[1]
        return scores, (players * odds[:, 0] / odds.sum(axis=1) - 1) / (players - 1)

    def score_moves(self, request: Request) -> tuple[Array, Array, Array]:
        """For each row: the moves' scores, the seats' own from the mover's on, and the mover's holding."""
        positions, rows = request.positions, request.positions.rows(request.rows)
        if (positions.setups["recipes_key"] != self.game.setup["recipes_key"][0]).any():
            raise InputError(f"{self.name} knows the cards and the goal of {self.game}, and plays no others")
        scores = np.full((len(rows), positions.legal.shape[1]), -np.inf, np.float32)
        standings = np.empty((len(rows), positions.game.num_players), np.float32)
        found = scores, standings, np.empty((len(rows), *holdings.SHAPE), np.int8)
        games = positions.states, positions.setups, positions.legal, rows
        moves.score_moves(*games, self.new_judge(), self.manner, self._new_room(), *found)
        return found

    def describe_offers(self, request: Request, rows: Array, pairs: Array, standings: Array) -> Array:
        """Rows × rivals × inputs: what `answers` reads of an offer of one card for one."""
        positions = request.positions
        out = np.zeros((len(rows), positions.game.num_players - 1, answers.INPUTS), np.int8)
        moves.describe_offers(
            positions.states, positions.setups, rows, pairs, standings, self.new_judge(), self._new_room(), out
        )
        return out

    def score(self, hand: Mapping[str, int], table: Mapping[str, int]) -> float:
        """The log of the discounted win of a seat with these cards at the end of its turn, if rivals keep none."""
        names, holding = self.game.cards.names, np.zeros(holdings.SHAPE, np.int8)
        holding[holdings.SCARCITY] = (holdings.PLENTY - self.game.setup["copies"][0]).clip(0)
        for part, counts in ((holdings.HAND, hand), (holdings.TABLE, table)):
            for name, count in counts.items():
                holding[part, names.index(known_name("card", name, names))] = whole_number(name, count, 0, 127)
        return holdings.score_alone(self.new_judge(), self.game.setup, holding)

    def new_judge(self) -> holdings.Judge:
        return holdings.judge_for(self.layers, self.numbers)

    def _new_room(self) -> moves.Room:
        """Each call has its own, so that threads can share the agent."""
        lists = np.zeros((3, s.MAX_KINDS)), np.zeros(s.MAX_PRODUCTIONS, np.int64), np.zeros((s.MAX_KINDS, s.MAX_KINDS))
        return moves.Room(
            self.answers,
            scratch_for(self.answers),
            empty_table(self.prices),
            *lists,
            self.draw_seeds(1).astype(np.uint64),
        )
