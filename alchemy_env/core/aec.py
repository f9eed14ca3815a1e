"""The PettingZoo AEC environment, for any game. It checks its own input, so it needs no wrappers."""

import pickle
import sys
import warnings
from array import array
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from alchemy_env.core.game import Game, View
from alchemy_env.core.kernels import ILLEGAL, OVER, Kernels
from alchemy_env.core.positions import Positions, Successors
from alchemy_env.core.sharing import Turns
from alchemy_env.errors import IllegalActionError, InputError, MissingExtraError, shown, unknown
from alchemy_env.jit.compiled import without_dispatch
from alchemy_env.jit.fields import NOBODY, Array, copy_records, fields_of
from alchemy_env.jit.rng import checked_seed, derive_seed
from alchemy_env.render.window import RENDER_FPS, Window

if TYPE_CHECKING:
    from PIL.Image import Image

RENDER_MODES = ("ansi", "rgb_array", "human")
ONLY_ROW = np.zeros(1, np.int64)
_INT8, _empty = np.dtype(np.int8), np.empty


class AlchemyEnv(AECEnv):  # type: ignore[misc]
    """One game as a PettingZoo AEC environment.

    `render_mode` is "ansi", "rgb_array" or "human". An illegal action raises an error, or with `illegal="forfeit"`
    loses the game. `view` names the agent whose view is rendered; by default every hand is shown.
    """

    def __init__(
        self, game: Game, render_mode: str | None = None, illegal: str = "raise", view: str | None = None
    ) -> None:
        super().__init__()
        self.metadata = {
            "name": game.id,
            "render_modes": list(RENDER_MODES),
            "render_fps": RENDER_FPS,
            "is_parallelizable": False,
        }
        if render_mode not in (None, *RENDER_MODES):
            raise InputError(unknown("render_mode", render_mode, RENDER_MODES))
        if illegal not in ("raise", "forfeit"):
            raise InputError(unknown("value of illegal", illegal, ("raise", "forfeit")))
        self.game = game
        self.render_mode = render_mode
        self.illegal = illegal
        self.possible_agents = [f"player_{seat}" for seat in range(game.num_players)]
        self.agents: list[str] = []
        self.view = view  # the agent whose view is rendered; None shows everything
        self._viewer()
        self.decided: set[str] = set()  # the agents that have moved in this game
        # An array is copied at once, however long the game. `actions` lists it when asked.
        self._played = array("I")
        self._listed: list[int] = []
        self._derived: dict[str, dict[str, Any]] = {}  # by attribute, what a copy can build again
        self._streams = pickle.dumps({})  # in a copy, the states of its action spaces' generators

        self._positions = Positions([game], 1)
        self._turns = Turns()
        self._play: Callable[..., int] | None = None  # found at the first move, since it may have to be compiled
        self._view_size, self._action_count = game.observation.size, len(game.action_names)
        self._start: Array | None = None
        self._next_seed: int | None = None
        self.in_progress = False
        self.offender: str | None = None  # the agent that forfeited by an illegal action
        self._has_warned = False
        self._window = Window(game.id) if render_mode == "human" else None
        # `step` makes the next observation in the same compiled call; `observe` hands it out once.
        self._unread: dict[str, Array] | None = None

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        """Each action's name, by its id."""
        return self.game.action_names

    @cached_property
    def action_layout(self) -> dict[str, slice]:
        """The ids of each kind of action."""
        return self._derive("action_layout", self.game.action_layout)

    @cached_property
    def observation_layout(self) -> dict[str, slice]:
        """The entries of each part of an observation."""
        return self._derive("observation_layout", self.game.observation.slices)

    @cached_property
    def observation_spaces(self) -> dict[str, spaces.Dict]:
        def space() -> spaces.Dict:
            mask = spaces.Box(0, 1, (self._action_count,), np.int8)
            return spaces.Dict(observation=self.game.observation.space(), action_mask=mask)

        return self._derive("observation_spaces", {agent: space() for agent in self.possible_agents})

    @cached_property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:
        built: dict[str, Any] = {agent: spaces.Discrete(self._action_count) for agent in self.possible_agents}
        for agent, state in pickle.loads(self._streams).items():
            built[agent].np_random.bit_generator.state = state
        return self._derive("action_spaces", built)

    def _derive(self, name: str, entries: dict[str, Any]) -> dict[str, Any]:
        self._derived[name] = entries
        return dict(entries)

    @property
    def actions(self) -> list[int]:
        """This game's moves so far."""
        with self._turns:
            self._listed.extend(self._played[len(self._listed) :])
            return self._listed

    @cached_property
    def state_space(self) -> spaces.Box:
        return self.game.full_state.space()

    def observation_space(self, agent: str) -> spaces.Dict:
        """A dict of the int8 `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The action ids, the same for every seat."""
        return self.action_spaces[agent]

    @property
    def positions(self) -> Positions:
        """This game as row 0, which is how compiled agents read it."""
        if self._start is None:
            raise RuntimeError("call reset() first")
        return self._positions

    @property
    def deal_seed(self) -> int:
        """The seed that deals this game again."""
        return int(self.positions.states["seed"][0])

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Deal a game, or play on from `options["snapshot"]`. Without a seed, go on to the next deal.

        `options["scramble"]` starts each seat that many random steps back from the goal, or "any" number of them.
        """
        if options is not None and not isinstance(options, Mapping):
            raise InputError(f"options must be a dict, not {shown(options)}")
        with self._turns:
            self._reset(seed, options)
        if self._window is not None:
            self.render()

    def _reset(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        deal = checked_seed(self._next_seed if seed is None else seed)
        scramble = options.get("scramble") if options else None
        depths = None if scramble is None else self._positions.depths(scramble, 1)
        if options and "snapshot" in options:
            if depths is not None:
                raise InputError("give the option snapshot or the option scramble, not both")
            self._positions.put(ONLY_ROW, self.game.restore(options["snapshot"], deal))
        elif options and "game" in options:
            raise InputError('pass a snapshot as options={"snapshot": data}')
        else:
            self._positions.deal(ONLY_ROW, [deal])
            if depths is not None:
                self._positions.scramble_checked(ONLY_ROW, depths)
        states = self._positions.states
        self._next_seed = derive_seed("next deal", deal)
        self._start = copy_records(states)
        self._played, self._listed, self.decided = self._played[:0], [], set()
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[states["player"][0]]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, float]] = {agent: {} for agent in self.agents}
        self.in_progress, self.offender, self._unread, self._skip_agent_selection = True, None, None, None
        if states["over"][0]:
            self._finish()

    def step(self, action: Any) -> None:
        """Play for whoever decides now; once the game is over, each seat steps with None."""
        turns = self._turns
        turns.acquire()  # `with` would slow a step by a twentieth
        try:
            if not self.in_progress:
                self._retire(action)
                return
            if type(action) is not int:
                action = int(action) if type(action) is np.int64 else _action_id(action)
            positions = self._positions
            if not 0 <= action < self._action_count:
                raise self.game.illegal(action, positions.legal[0], self.agent_selection)
            view, mask = _empty(self._view_size, _INT8), _empty(self._action_count, _INT8)
            if self._play is None:
                self._play = _direct_play(self.game.kernels, positions.states.dtype, positions.setups.dtype)
            seat = self._play(positions.states, positions.setups, positions.legal, action, view, mask)
            if seat == ILLEGAL:
                self._refuse(action)
                return
            self._played.append(action)
            self.decided.add(self.agent_selection)
            if seat == OVER:
                self._finish()
            else:
                self.agent_selection = self.possible_agents[seat]
                self._unread = {"observation": view, "action_mask": mask}
        finally:
            turns.release()
        if self._window is not None:
            self.render()

    def observe(self, agent: str) -> dict[str, Array]:
        """What a seat sees: `observation`, of shape (size,), and `action_mask`, of shape (actions,). Both are int8."""
        unread = self._unread
        if unread is not None and agent == self.agent_selection:
            self._unread = None
            return unread
        with self._turns:
            view = self.positions.observe(ONLY_ROW, [self.seat(agent)])[0]
            decides = self.in_progress and agent == self.agent_selection
            return {"observation": view, "action_mask": (self._positions.legal[0] & decides).astype(np.int8)}

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, float]]:
        """The deciding seat's observation, reward, termination, truncation and info."""
        if (unread := self._unread) is not None and observe and type(self) is AlchemyEnv:  # the usual case, for speed
            self._unread = None
            return unread, 0.0, False, False, self.infos[self.agent_selection]
        if not self.agents:
            raise RuntimeError("no game is in progress; call reset()")
        agent = self.agent_selection
        view = self.observe(agent) if observe else None
        if self.in_progress:
            return view, 0.0, False, False, self.infos[agent]
        reward = self._cumulative_rewards[agent]
        return view, reward, self.terminations[agent], self.truncations[agent], self.infos[agent]

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:
        """Yield the seat that decides, until every seat has left the game."""
        if self._start is None:
            raise RuntimeError("call reset() first")
        for _ in repeat(None, int(min(max_iter, sys.maxsize))):
            if not self.agents:
                return
            yield self.agent_selection

    def seat(self, agent: str) -> int:
        """The number of a seat that is named as in PettingZoo."""
        if agent not in self.possible_agents:
            raise InputError(unknown("agent", agent, self.possible_agents))
        return self.possible_agents.index(agent)

    def state(self) -> Array:
        """The whole position, hidden cards included, as an int8 array in `state_space`."""
        with self._turns:
            return np.asarray(self.positions.reveal()[0])

    def successors(self) -> Successors:
        """The afterstates: each legal move's `action` and `observation`, for whoever decides. Nothing is played."""
        with self._turns:
            return self.positions.successors(ONLY_ROW[: self.in_progress])

    def snapshot(self) -> dict[str, Any]:
        """The position as plain JSON data."""
        return self.game.snapshot(self._copy())

    def seat_view(self, agent: str | None) -> View:
        """The position as plain JSON data, without what `agent` cannot know. None sees every hand."""
        return self.game.view(self.snapshot(), None if agent is None else self.seat(agent))

    def determinize(self, agent: str, seed: int | None = None) -> dict[str, Any]:
        """A snapshot in which all that `agent` cannot know is dealt afresh, future shuffles too."""
        states = self._copy()
        # Hashed, or the seed that dealt the game would deal nearly the true cards again.
        fresh = derive_seed("determinize", checked_seed(seed))
        self.game.kernels.determinize_one(states, self._positions.setups, self.seat(agent), fresh)
        return self.game.snapshot(states)

    def history(self) -> list[dict[str, Any]]:
        """The public events since `reset`. They are worked out here, by replay, so steps don't pay for them."""
        replay = Positions(self.positions.games, 1)
        replay.put(ONLY_ROW, self._start)
        after = fields_of(replay.states)
        events = []
        for action in self.actions:
            before = fields_of(copy_records(replay.states))
            replay.move(ONLY_ROW, [action])
            events += self.game.events(before, action, after)
        if self.offender is not None:
            events.append({"type": "forfeit", "turn": int(after.turn), "player": self.seat(self.offender)})
        return events

    def render(self) -> str | Array | None:
        """Show the game in the chosen render mode."""
        if self.render_mode is None:
            warnings.warn(f"render() needs a render_mode: {', '.join(RENDER_MODES)}", stacklevel=2)
            return None
        if self.render_mode == "ansi":
            return self.game.text(self.snapshot(), self._viewer())
        pixels = np.array(self.picture())
        if self._window is None:
            return pixels
        self._window.show(pixels)
        return None

    def picture(self) -> "Image":
        """The table as a Pillow image, in any render mode."""
        return self.game.picture(self.snapshot(), self._viewer())

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()

    def _repr_png_(self) -> bytes | None:
        try:
            return None if self._start is None else self.picture()._repr_png_()
        except MissingExtraError:  # a notebook then shows the plain name
            return None

    def _copy(self) -> Array:
        with self._turns:
            return copy_records(self.positions.states)

    def _viewer(self) -> int | None:
        return None if self.view is None else self.seat(self.view)

    def _finish(self, returns: list[float] | None = None) -> None:
        decisive = returns is not None or bool(self._positions.states["winner"][0] != NOBODY)
        returns = returns or self._positions.returns(ONLY_ROW)[0].tolist()
        self.rewards = dict(zip(self.agents, returns, strict=True))
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, decisive)
        self.truncations = dict.fromkeys(self.agents, not decisive)
        self.in_progress, self._unread = False, None

    def _refuse(self, action: int) -> None:
        error = self.game.illegal(action, self._positions.legal[0], self.agent_selection)
        if self.illegal == "raise":
            raise error
        if not self._has_warned:
            warnings.warn(f"the game is forfeited: {error}", stacklevel=3)
            self._has_warned = True
        self.offender = self.agent_selection
        self._finish([-1.0 if agent == self.offender else 1 / (len(self.agents) - 1) for agent in self.agents])

    def _retire(self, action: Any) -> None:
        if not self.agents:
            raise RuntimeError("no game is in progress; call reset()")
        if action is not None:
            raise IllegalActionError(f"the game is over, so the only action is None, not {shown(action)}")
        self._was_dead_step(None)

    def __getstate__(self) -> dict[str, Any]:
        """For `copy.deepcopy` and `pickle`. Tree searches copy often, so this leaves out all that the game gives."""
        with self._turns:
            state: dict[str, Any] = self.__dict__ | {"_play": None, "_unread": None, "_listed": [], "_derived": {}}
            state["_positions"] = self._positions.states.tobytes(), self._positions.legal.tobytes()
            state["_start"] = None if self._start is None else self._start.tobytes()
        if state.get("action_names") is self.game.action_names:
            del state["action_names"]
        for name, entries in self._derived.items():
            drawn = {key: each.np_random for key, each in entries.items() if getattr(each, "_np_random", None)}
            if state.get(name) == entries and (name == "action_spaces" or not drawn):  # or else the user changed it
                del state[name]
                if drawn:
                    state["_streams"] = pickle.dumps({key: each.bit_generator.state for key, each in drawn.items()})
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._positions = positions = Positions([self.game], 1)
        positions.states = self._records(state["_positions"][0])
        positions.legal[0] = np.frombuffer(state["_positions"][1], np.bool_)
        self._start = state["_start"] and self._records(state["_start"])

    def _records(self, data: bytes) -> Array:
        return copy_records(np.frombuffer(data, self.game.state_dtype))


@cache
def _direct_play(kernels: Kernels, state: np.dtype[Any], setup: np.dtype[Any]) -> Callable[..., int]:
    held = np.empty(1, state), np.empty(1, setup), np.empty((1, 1), np.bool_)
    return without_dispatch(kernels.play_one, *held, 0, np.empty(1, _INT8), np.empty(1, _INT8))


def _action_id(action: object) -> int:
    if isinstance(action, np.ndarray) and action.ndim == 0:
        action = action[()]
    if isinstance(action, bool) or not isinstance(action, int | np.integer):
        raise IllegalActionError(f"an action must be an integer id, not {type(action).__name__} {shown(action)}")
    return int(action)
