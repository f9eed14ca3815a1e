"""How Opus's value network learns: afterstate value learning (Sutton and Barto, 2018, section 6.8).

The value learns in the solo games of `practice`, which start from a reverse curriculum (Florensa et al., 2017). All
that concerns opponents is learnt from the rollouts: their answers, who wins a race, and how long they keep cards.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from alchemy_agents.core.agent import Request
from alchemy_agents.games.opus.engine import practice
from alchemy_agents.games.opus.engine.afterstates import HAND, PLENTY, SCARCITY, SHAPE, TABLE
from alchemy_agents.games.opus.engine.player import ValuePlayer
from alchemy_agents.learners.trajectories import Played, Trajectories, ValueAlgorithm
from alchemy_env.core.game import Game
from alchemy_env.core.positions import Positions
from alchemy_env.errors import InputError, number, shown, whole_number
from alchemy_env.jit.fields import NOBODY, Array
from alchemy_env.opus import state as s

_STEPS = 16  # of each practice game between updates
_STARTS, _FROM_TABLE = 256, 16  # drawn for each update; those that are afterstates met among opponents
_LOWEST_SCORE = -30.0
_LARGEST_ERROR = 1.5  # beyond it, the relative error's gradient grows no further


class AfterstateLearning(ValueAlgorithm):
    """The presets explain the settings."""

    def __init__(
        self,
        network: Any,
        game: Game,
        practice_games: int = 512,
        answers_minibatch: int = 1024,
        haste: float = 3.0,
        scarce: float = 0.4,
        restart: float = 0.02,
        explore: float = 0.05,
        denial: float = 0.0,
        relative_loss: bool = True,
        among_rivals: bool = False,
    ) -> None:
        super().__init__()
        for name, flag in {"relative_loss": relative_loss, "among_rivals": among_rivals}.items():
            if not isinstance(flag, bool):
                raise InputError(f"{name} must be true or false, not {shown(flag)}")
        self.network, self.game, self.relative_loss, self.among_rivals = network, game, relative_loss, among_rivals
        self.answers_minibatch = whole_number("answers_minibatch", answers_minibatch, 1)
        deck_size = int(game.setup["deck_size"][0])
        rate = min(0.5, number("haste", haste, 0, 100) / deck_size)
        self._discount, self.keeping = 1 - rate, KeepingRates(deck_size, rate / 4)
        self._shares = (
            *(number("scarce", scarce, 0, 0.9), number("restart", restart, 0, 1)),
            *(number("explore", explore, 0, 1), number("denial", denial, 0, 1)),
        )
        self._games = np.zeros((whole_number("practice_games", practice_games, 1, 65_536) + 1, *SHAPE), np.int8)
        self._games[:, TABLE, game.setup["goal"][0]] = 1
        self.can_withhold = discards_of(game)
        self._player: ValuePlayer | None = None
        self._samples: dict[Positions, _Samples] = {}

    def act(self, request: Request, rng: np.random.Generator, withheld: Array | None) -> tuple[Array, dict[str, Array]]:
        positions, rows = request.positions, request.rows
        player = self._player = self._player or self.network.agent("learner", self.game, 0)
        player.rng = rng
        evaluator = player.new_evaluator()
        scores, standings, held = player.score_moves(request, evaluator, self.network.cards_kept(withheld))
        actions, states = scores.argmax(axis=1), positions.states
        offering, pairs = _offers(positions, rows, actions)
        inputs = player.describe_offers(request, evaluator, rows[offering], pairs, standings[offering])
        self.simulated += evaluator.evaluations
        offers = np.zeros((len(rows), *inputs.shape[1:]), np.int8)
        offers[offering] = inputs
        if positions not in self._samples:
            self._samples[positions] = _Samples(*standings.shape)
        if self.among_rivals:
            self.keeping.watch(request, held)
        notes = self._samples[positions].take(request.game_ids, states["player"][rows], standings, rng)
        notes |= {name: states[name][rows] for name in ("offer_cards", "last_outcome", "last_taker")}
        return actions, notes | {"offering": offering, "offers": offers, "afterstate": held}

    def trajectories(self, played: Played, rng: np.random.Generator) -> Trajectories:
        player, self._player = self._player, None
        assert player is not None
        dealt = played.starts(_STARTS).states
        seats = rng.integers(played.returns.shape[2], size=_STARTS)
        starts = np.zeros((_STARTS, *SHAPE), np.int8)
        starts[:, HAND] = dealt["hands"][np.arange(_STARTS), seats]
        starts[:, TABLE, : s.MAX_SUBSTANCES] = dealt["tables"][np.arange(_STARTS), seats]
        if self.among_rivals:
            met = played.notes["afterstate"].reshape(-1, *SHAPE)
            met = met[met[:, HAND].sum(axis=1) <= s.HAND_LIMIT]  # as at the end of a turn
            starts[: min(len(met), _FROM_TABLE)] = rng.permutation(met)[:_FROM_TABLE]
        steps = practice.empty_steps(_STEPS, len(self._games) - 1, self.network.first.in_features)
        stream, draws = player.draw_seeds(1).astype(np.uint64), practice.empty_draws()
        settings = practice.Settings(self._discount, *self.keeping.rates(), *self._shares)
        evaluator = player.new_evaluator()
        kept = np.resize(self.network.cards_kept(played.withheld), len(self._games))
        practice.practise(evaluator, self.game.setup, settings, self._games, kept, starts, draws, stream, steps)
        self.metrics = {"practice_wins": float(steps.won.sum())}
        self.simulated += evaluator.evaluations
        longest = np.count_nonzero(steps.inputs.reshape(steps.best.size, -1).max(axis=0))
        return Trajectories(
            steps.inputs[..., : max(1, longest)], steps.best, steps.played, steps.goes_on.astype(np.int8), steps.played
        )

    def loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Values span many orders of magnitude, so it is their ratio that counts. The least loss is at their mean."""
        targets = targets.clamp(_LOWEST_SCORE, 0)
        if not self.relative_loss:
            return mse_loss(scores.exp(), targets.exp())
        error = targets - scores
        capped = error.clamp(max=_LARGEST_ERROR)
        return (capped.expm1() - capped + (error - capped) * math.expm1(_LARGEST_ERROR)).mean()

    def other_losses(self, played: Played, rng: np.random.Generator) -> Iterator[tuple[str, Tensor]]:
        device = self.network.race.device
        inputs, accepted = answers_in(played)
        for rows in np.array_split(rng.permutation(len(inputs)), len(inputs) // self.answers_minibatch + 1):
            if len(rows):
                batch, wanted = (torch.as_tensor(each[rows], device=device) for each in (inputs, accepted))
                yield "answer_loss", binary_cross_entropy_with_logits(self.network.answers.score(batch), wanted.float())
        if (won := played.returns.max(axis=2) > 0).any():
            standings = torch.as_tensor(played.notes["standings"][won], device=device)
            winners = (played.returns[won].argmax(axis=1) - played.notes["seat"][won]) % standings.shape[1]
            log_sharpness, edge = self.network.race
            strengths = -log_sharpness.exp() * (-standings).clamp(min=0).sqrt()
            strengths = strengths + edge * (torch.arange(standings.shape[1], device=device) == 0)
            yield "race_loss", cross_entropy(strengths, torch.as_tensor(winners, device=device))

    def state_dict(self) -> dict[str, Any]:
        return {"keeping": self.keeping.tally.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.keeping.tally = np.array(state.get("keeping", self.keeping.tally))


def discards_of(game: Game) -> range:
    return range(len(game.moves))[game.action_layout["discard"]]


class _Samples:
    """One decision of each game, drawn evenly from all that it has had so far."""

    def __init__(self, games: int, players: int) -> None:
        self.ids, self.counts, self.seats = np.full((3, games), NOBODY)
        self.standings = np.zeros((games, players), np.float32)

    def take(self, ids: Array, seats: Array, standings: Array, rng: np.random.Generator) -> dict[str, Array]:
        self.counts, self.ids = np.where(ids == self.ids, self.counts, 0) + 1, ids.copy()
        taken = rng.random(len(ids)) * self.counts < 1
        self.seats[taken], self.standings[taken] = seats[taken], standings[taken]
        return {"seat": self.seats.copy(), "standings": self.standings.copy()}


def _offers(positions: Positions, rows: Array, actions: Array) -> tuple[Array, Array]:
    """Which actions settle the two cards of an offer, and for each of those the given and the asked card."""
    setup = positions.setups[0]
    entries, kinds = actions - setup["add_to_offer"], setup["kinds"]
    offering = (entries >= 0) & (entries < (kinds**2 if setup["pairs"] else kinds))
    if setup["pairs"]:
        return offering, np.stack(np.divmod(entries[offering], kinds), axis=1)
    asked = positions.states["offer"][rows[offering], setup["ask_hand"] :][:, :kinds].argmax(axis=1)
    return offering, np.stack([entries[offering], asked], axis=1)


def answers_in(played: Played) -> tuple[Array, Array]:
    """The inputs for each opponent who was asked, and whether it accepted."""
    notes, (steps, games) = played.notes, played.over.shape
    each, closed = np.arange(games), np.zeros((steps, games), np.int64)  # the next step with no offer open, or 0
    for step in reversed(range(steps - 1)):
        closed[step] = np.where(notes["offer_cards"][step + 1] == 0, step + 1, closed[step + 1])
    outcomes, takers = (notes[name][closed, each, played.seats[:-1]] for name in ("last_outcome", "last_taker"))
    is_known = notes["offering"] & (closed > 0) & (played.games[closed, each] == played.games[:-1])
    opponents = 1 + np.arange(notes["offers"].shape[2])
    was_asked = (is_known & (outcomes != s.WITHDRAWN))[..., None] & (
        (takers == 0)[..., None] | (opponents <= takers[..., None])
    )
    return notes["offers"][was_asked], (opponents == takers[..., None])[was_asked]


class KeepingRates:
    """How long opponents keep scarce cards, counted in the rollouts. Practice then plays by those rates.

    Until it has watched any games, kept cards come back with the chance `release` a round, and get no scarcer.
    """

    def __init__(self, deck_size: int, release: float) -> None:
        self._deck_size, self._release = deck_size, release
        # By a card's scarcity: the rounds that it lasted and the times that it fell; then those rounds times the
        # copies that could still be drawn, and the times that it rose.
        self.tally = np.zeros((4, PLENTY + 1))
        self._latest: dict[Positions, tuple[Array, Array, Array]] = {}  # by game and seat: its id, turn and afterstate

    def rates(self) -> tuple[Array, Array]:
        """By scarcity, the chance in a round that it falls, and that it rises for each copy that could be drawn."""
        rounds, fell, drawable, rose = self.tally
        falls = self._release + (fell - self._release * rounds) / (rounds + self._deck_size)
        return falls.clip(max=0.5), (rose / (drawable + self._deck_size)).clip(max=0.5 / PLENTY)

    def watch(self, request: Request, latest: Array) -> None:
        """Count what has changed for the movers since their last decisions."""
        positions, rows = request.positions, request.rows
        if positions not in self._latest:
            seats = len(positions), positions.game.num_players
            self._latest[positions] = np.full(seats, NOBODY), np.zeros(seats), np.zeros((*seats, *SHAPE), np.int8)
        ids, turns, held = self._latest[positions]
        places, turn = (rows, positions.states["player"][rows]), positions.states["turn"][rows]
        goes_on = ids[places] == request.game_ids
        before, now = held[places][goes_on], latest[goes_on]
        rounds = (turn - turns[places])[goes_on, None] / positions.game.num_players
        ids[places], turns[places], held[places] = request.game_ids, turn, latest
        level, change = before[:, SCARCITY], now[:, SCARCITY] - before[:, SCARCITY]
        drawable = (PLENTY - level - before[:, HAND] - before[:, TABLE]).clip(0)
        parts = np.broadcast_arrays(rounds, change < 0, rounds * drawable, change > 0)
        is_kept = level > (PLENTY - positions.setups["copies"][0]).clip(0)  # scarcer than the deck itself makes it
        self.tally += [np.bincount(level[is_kept], each[is_kept], PLENTY + 1) for each in parts]
