"""One seat of a game as a plain Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from alchemy_agents.core.provenance import for_training
from alchemy_agents.interop.spaces import observation_space
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import AlchemyEnv, InputError, make_game
from alchemy_env.core.aec import RENDER_MODES
from alchemy_env.core.sharing import Turns
from alchemy_env.errors import is_list, whole_number
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import SEED_BITS
from alchemy_env.render.window import RENDER_FPS

_MAX_EMPTY_DEALS = 1000


class SeatEnv(gymnasium.Env[Array, Any]):
    """`opponent` is one agent for all other seats, or a list in turn order. `seat=None` draws one each game.

    An illegal action forfeits the game by default, since environment checkers ignore masks; `info["forfeit"]` says so.
    `dtype=np.int8` gives the same numbers in a quarter of the bytes.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}

    def __init__(
        self,
        game: str,
        opponent: AgentSpec | Sequence[AgentSpec] = "greedy",
        seat: int | None = None,
        illegal: str = "forfeit",
        render_mode: str | None = None,
        *,
        dtype: Any = np.float32,
        **options: Any,
    ) -> None:
        self.table = AlchemyEnv(make_game(game, **options), render_mode, illegal)
        self.render_mode = render_mode
        others = self.table.game.num_players - 1
        specs: Any = opponent if is_list(opponent) else [opponent] * others
        if len(specs) != others:
            raise InputError(f"give one opponent, or one for each of the {others} other seats, not {len(specs)}")
        self.opponents = [for_training(make_agent(spec, self.table)) for spec in specs]
        self._fixed_seat = None if seat is None else whole_number("seat", seat, 0, others)
        self.seat = self._fixed_seat or 0
        self.observation_space = observation_space(self.table.game, dtype)
        self._turns = Turns()
        self.action_space = spaces.Discrete(len(self.table.action_names))
        self.action_names = self.table.action_names
        self.observation_layout, self.action_layout = self.table.observation_layout, self.table.action_layout

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict[str, Any]]:
        with self._turns:
            super().reset(seed=None if seed is None else whole_number("seed", seed, 0))
            self._deal(options)
            return self._observe()

    def _deal(self, options: dict[str, Any] | None) -> None:
        # A game with a short goal can end before this seat's first decision; then it is dealt again.
        for _ in range(_MAX_EMPTY_DEALS):
            deal, *streams = self.np_random.integers(2**SEED_BITS, size=1 + len(self.opponents)).tolist()
            if self._fixed_seat is None:
                self.seat = int(self.np_random.integers(self.table.max_num_agents))
            self.table.view = self._agent  # first, since in human mode the reset draws the table
            self.table.reset(deal, options)
            for opponent, stream in zip(self.opponents, streams, strict=True):
                opponent.rng = np.random.default_rng(stream)
            self._let_opponents_move()
            if self.table.in_progress:
                return
        raise InputError("every game ends before this seat's first decision")

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        with self._turns:
            table, agent = self.table, self._agent
            if not table.in_progress:
                raise RuntimeError("no game is in progress; call reset()")
            table.step(action)
            is_forfeit = table.offender is not None
            self._let_opponents_move()
            view, info = self._observe(is_forfeit)
            return view, table.rewards[agent], table.terminations[agent], table.truncations[agent], info

    def _observe(self, is_forfeit: bool = False) -> tuple[Array, dict[str, Any]]:
        seen = self.table.observe(self._agent)
        info = {"action_mask": seen["action_mask"], "forfeit": is_forfeit}
        return seen["observation"].astype(self.observation_space.dtype, copy=False), info

    def action_masks(self) -> Array:
        return np.asarray(self.table.positions.legal[0] & self.table.in_progress)

    def render(self) -> Any:
        return self.table.render()

    def close(self) -> None:
        self.table.close()

    @property
    def _agent(self) -> str:
        return self.table.possible_agents[self.seat]

    def _let_opponents_move(self) -> None:
        table = self.table
        while table.in_progress and table.agent_selection != self._agent:
            seats_on = (table.seat(table.agent_selection) - self.seat) % table.max_num_agents
            table.step(self.opponents[seats_on - 1].act_legally(table))
