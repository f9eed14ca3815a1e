"""Experience for any learner: self-play or given opponents, on many games at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alchemy_agents.core.advisor import Advisor
from alchemy_agents.core.agent import Decisions, Policy
from alchemy_agents.core.kit import kit_for
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.training.config import SELF
from alchemy_agents.training.learner_games import Endings, LearnerGames, Opponents
from alchemy_agents.training.starts import DEAL, Starts, starter
from alchemy_agents.training.transitions import Moments, Reward, Rollout, Transitions, Unanswered, as_array
from alchemy_env import Game, IllegalActionError, InputError
from alchemy_env.core.layout import Layout
from alchemy_env.core.positions import Positions, integers
from alchemy_env.errors import shown, whole_number
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import SEED_BITS, checked_seed

MAX_ROLLOUT_BYTES = 4 * 2**30
_OTHER_BYTES = 64  # of one decision, beside its observation and mask


def require_room(game: Game, games: int, steps: int, more_bytes: int = 0) -> None:
    size = games * (steps + 1) * (game.observation.size + len(game.moves) + _OTHER_BYTES + more_bytes)
    if size > MAX_ROLLOUT_BYTES:
        raise InputError(
            f"a rollout of {games:,} games × {steps:,} steps takes {size / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_ROLLOUT_BYTES // 2**30} GiB; use fewer games or steps"
        )


class Rollouts:
    """`num_games` games that go on from call to call. Other keywords go to the game.

    `opponents` is "self", an agent, or a mix such as `{"self": 3, "greedy": 1}`, from which each new game draws
    one for all the other seats. A list has one of these for each other seat, starting with the one after the learner's.
    With `skip_forced`, a seat that has only one legal action makes it without being asked.
    `potential` weights the shaping potential, `progress` is the pay for a step toward the goal, and `full_state` adds
    the hidden cards. `starts` is "deal", "scrambled" or a function that gives starting positions, and `reward` is a
    function from transitions to extra reward.
    """

    def __init__(
        self,
        game: str | Game | Sequence[Game],
        num_games: int = 256,
        opponents: Opponents = SELF,
        *,
        seed: int | None = 0,
        skip_forced: bool = False,
        potential: float = True,
        progress: float = False,
        full_state: bool = False,
        starts: str | Starts = DEAL,
        reward: Reward | None = None,
        **options: Any,
    ) -> None:
        variants = resolve_games(game, **options)
        require_room(variants[0], whole_number("num_games", num_games, 1), 1)
        self.games = LearnerGames(variants, num_games, opponents, skip_forced=skip_forced)
        self.games.start = starter(starts, variants[0])
        if reward is not None and not callable(reward):
            raise InputError(f"reward must be a function from transitions to extra reward, not {shown(reward)}")
        self.game, self.positions = self.games.game, self.games.positions
        observed = self.game.observation
        self._hidden = [part for part in self.game.full_state.parts if part.name not in observed.slices]
        # The seat's observation, then what it hides, with rows of seats starting at that seat.
        self.state_layout = Layout([*observed.parts, *self._hidden] if full_state else [])
        self._advisor, self._reward = Advisor(self.game), reward
        self._potential_weight, self._progress_pay = float(potential), float(progress)
        measure = kit_for(self.game).progress if progress else None
        if progress and measure is None:
            raise InputError(f"{self.game.id} has no measure of progress")
        self._progress = None if measure is None else measure(variants)
        self.restart(seed)

    def restart(self, seed: int | None) -> None:
        """Drop the games in progress. The next call deals new ones from this seed."""
        self._seed: int | None = checked_seed(seed)
        self._unanswered: Unanswered | None = None

    def starts(self, count: int, seed: int) -> Positions:
        """`count` more positions like those that its games start from, for a learner that also plays by itself."""
        positions, rows, rng = self.positions.blank(count), np.arange(count), np.random.default_rng(seed)
        positions.deal(rows, rng.integers(2**SEED_BITS, size=count), rng.choice(self.games.variants, count))
        if self.games.start is not None:
            self.games.start(positions, rows, rng)
        return positions

    def collect(self, policy: Policy, steps: int) -> Transitions:
        """Let `policy` decide `steps` times in every game, and return the transitions that are complete."""
        return self.play(policy, steps).transitions

    def play(self, policy: Policy, steps: int) -> Rollout:
        """Like `collect`, with the decisions in the order in which they were made.

        `policy` may return `(actions, {name: array})`. Those arrays come back as `extras`, each steps × games.
        """
        games, positions, rows = self.games, self.positions, self.games.rows
        require_room(self.game, len(rows), whole_number("steps", steps, 1), self.state_layout.size)
        if self._seed is not None:
            games.reset(self._seed)
            self._seed = None
        earlier, self._unanswered = self._unanswered, None

        def look() -> Moments:
            return self._moments(positions, rows, positions.states["player"].astype(np.int64), games.arena.game_ids)

        now = look()
        moments = Moments(*(np.empty((steps + 1, *part.shape), part.dtype) for part in now))
        actions, endings, last_moments = np.empty((steps, len(rows)), np.int64), {}, {}
        extras: list[dict[str, Array]] = []
        for step in range(steps + 1):
            for grid, part in zip(moments, now, strict=True):
                grid[step] = part
            if step == steps:
                break
            chosen, extra = _with_extras(policy(Decisions(*now[:4], games.arena.request(rows).first)), len(rows))
            actions[step] = integers("actions", chosen, len(rows), IllegalActionError)
            extras.append(extra)
            if extra.keys() != extras[0].keys():
                raise InputError(f"extras must have the same names at each step, not {[*extras[0]]} and {[*extra]}")
            if (ended := games.step(actions[step])) is not None:
                endings[step], last_moments[step] = ended, self._last_moments(ended, moments.game[step, ended.rows])
            now = look()
        stacked = {name: np.stack([each[name] for each in extras]) for name in extras[0]}
        rollout = Rollout(
            moments, actions, stacked, endings, last_moments, self.game.num_players, earlier, self._reward
        )
        self._unanswered = rollout.unanswered
        return rollout

    def _last_moments(self, endings: Endings, game_ids: Array) -> Moments:
        count, players = endings.returns.shape
        rows, seats = np.divmod(np.arange(count * players), players)
        flat = self._moments(endings.last, rows, seats, game_ids)
        return Moments(*(part.reshape(count, players, *part.shape[1:]) for part in flat))

    def _moments(self, positions: Positions, rows: Array, seats: Array, game_ids: Array) -> Moments:
        observations, each, nothing = (
            positions.observe(rows, seats),
            np.arange(len(rows)),
            np.zeros(len(rows), np.float32),
        )
        return Moments(
            observations,
            positions.legal[rows],
            seats,
            game_ids[rows],
            positions.states["turn"][rows].astype(np.int64),
            weight * self._advisor.heuristic_values(positions, rows)[each, seats]
            if (weight := self._potential_weight)
            else nothing,
            nothing if self._progress is None else self._progress_pay * self._progress(positions, rows)[each, seats],
            self._state(positions, rows, seats, observations) if self.state_layout.size else observations[:, :0],
            positions.states["setup"][rows],
        )

    def _state(self, positions: Positions, rows: Array, seats: Array, observations: Array) -> Array:
        players, revealed = self.game.num_players, self.game.full_state.split(positions.reveal()[rows])
        from_seat = np.arange(len(rows))[:, None], (seats[:, None] + np.arange(players)) % players
        hidden = [
            revealed[part.name][from_seat] if part.shape[1:] and part.shape[0] == players else revealed[part.name]
            for part in self._hidden
        ]
        return np.concatenate([observations, *(part.reshape(len(rows), -1) for part in hidden)], axis=1)


def _with_extras(answer: Any, games: int) -> tuple[Any, dict[str, Array]]:
    if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)):
        return answer, {}
    # Copies, since a policy may reuse its arrays.
    extras = {name: as_array(each).copy() for name, each in answer[1].items()}
    for name, each in extras.items():
        if each.shape[:1] != (games,):
            raise InputError(f"the extra {shown(name)} must have a row for each of {games} games, not {each.shape}")
    return answer[0], extras
