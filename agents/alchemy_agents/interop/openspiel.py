"""OpenSpiel's bots as agents, and agents as OpenSpiel's bots and policies."""

import re
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from alchemy_agents.core.agent import FORFEIT, Agent, ForfeitError, History, PolicyAgent, Request
from alchemy_agents.core.baselines import RandomAgent
from alchemy_agents.core.mixture import Mixture
from alchemy_agents.core.names import SAMPLING
from alchemy_agents.core.user_code import guarding
from alchemy_agents.registry import AgentSpec, Entrant, make_agent
from alchemy_agents.search.lookahead import LookaheadAgent
from alchemy_agents.search.puct import SearchAgent
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.core.positions import Positions, integers
from alchemy_env.errors import import_extra, shown, whole_number
from alchemy_env.interop.openspiel import Mirror, SpielGame, SpielState, spiel_game
from alchemy_env.jit.fields import Array

pyspiel = import_extra("pyspiel", "openspiel")
policies = import_extra("open_spiel.python.policy", "openspiel")

# From the OpenSpiel game, a seat and a seed below 2**31.
BotMaker: TypeAlias = Callable[[Any, int, int], Any]

DEFAULT_SIMULATIONS, MAX_SIMULATIONS = 100, 1_000_000
_UCT_C, _MAX_MEMORY_MB = 2.0, 1000
_NAME = re.compile(r"openspiel:(?:random|(mcts|ismcts)(?::(\d{1,9}))?)")


class OpenSpielAgent(Entrant):
    """`make_bot(game, seat, seed)` returns a bot that decides from the state given to its `step`."""

    def __init__(self, make_bot: BotMaker, name: str | None = None) -> None:
        if not callable(make_bot):
            raise InputError(f"OpenSpielAgent needs a function of (game, seat, seed), not {shown(make_bot)}")
        self.make_bot, self.name = make_bot, str(name or getattr(make_bot, "__name__", "openspiel"))

    def enter(self, game: Game, seed: int, name: str | None = None) -> Agent:
        return _BotAgent(name or self.name, game, seed, self.make_bot)


class _BotAgent(PolicyAgent):
    """As a `PolicyAgent`, it takes the code of its maker along to workers."""

    reads_history = True

    def __init__(self, name: str, game: Game, seed: int, make_bot: BotMaker) -> None:
        super().__init__(name, game, seed, make_bot)  # type: ignore[arg-type]
        self.make_bot = make_bot
        self._games: dict[Game, SpielGame] = {}
        self._bots: dict[tuple[Game, int, int], Any] = {}

    def choose(self, request: Request) -> Array:
        games = [request.positions.games[index] for index in request.positions.states["setup"][request.rows]]
        return np.array(list(map(self._decide, games, request.histories)))

    def _decide(self, game: Game, history: History) -> int:
        state = self._state(game, history)
        seat, legal = state.current_player(), state.legal_actions()
        if len(legal) == 1:
            return int(legal[0])
        if (key := (game, seat, threading.get_ident())) not in self._bots:
            self._bots[key] = self.make_bot(state.get_game(), seat, int(self.rng.integers(2**31)))
        # A state holds every hand, and a bot such as MCTSBot would play on them.
        fair = state.resample_from_infostate(seat, self.rng.random) if state.play.hides_cards else state.clone()
        return _step(self._bots[key], fair)

    def _state(self, game: Game, history: History) -> SpielState:
        if "mirror" not in history.notes:
            if game not in self._games:
                self._games[game] = spiel_game(game)
            fresh = Mirror(self._games[game], int(history.start["seed"][0]))
            if game.snapshot(fresh.positions.states) != game.snapshot(history.start):
                raise InputError(f"{self.name} needs a game from its deal on, and this one starts from a snapshot")
            history.notes["mirror"] = fresh
        mirror: Mirror = history.notes["mirror"]
        for action in history.actions[mirror.moves_followed :]:
            mirror.follow(action)
        return mirror.state

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_games": {}, "_bots": {}}


def _step(bot: Any, state: SpielState) -> int:
    # The `step` of these two lets go of the GIL and then clones a Python state, which crashes the process.
    if isinstance(bot, pyspiel.ISMCTSBot):
        raise InputError("pyspiel.ISMCTSBot cannot play a Python game; use open_spiel.python.algorithms.ismcts")
    if isinstance(bot, pyspiel.MCTSBot):
        return int(bot.mcts_search(state).best_child().action)
    return int(bot.step(state))


def named_bot(name: str, game: Game, seed: int) -> Agent:
    if not (match := _NAME.fullmatch(name.lower())):
        raise InputError(
            f"unknown bot {shown(name)}; choose from openspiel:random, openspiel:mcts:N, openspiel:ismcts:N"
        )
    if match[1] is None:
        return _BotAgent("openspiel:random", game, seed, _random_bot)
    simulations = whole_number("the budget of a bot", int(match[2] or DEFAULT_SIMULATIONS), 2, MAX_SIMULATIONS)
    if match[1] == "ismcts" and not spiel_game(game).start.hides_cards:
        raise InputError(f"{game.name} hides nothing, so use openspiel:mcts")
    maker = partial(_mcts_bot if match[1] == "mcts" else _ismcts_bot, simulations)
    return _BotAgent(f"openspiel:{match[1]}:{simulations}", game, seed, maker)


def _random_bot(game: SpielGame, seat: int, seed: int) -> Any:
    return pyspiel.make_uniform_random_bot(seat, seed)


def _mcts_bot(simulations: int, game: SpielGame, seat: int, seed: int) -> Any:
    rollouts = pyspiel.RandomRolloutEvaluator(n_rollouts=1, seed=seed)
    return pyspiel.MCTSBot(game, rollouts, _UCT_C, simulations, _MAX_MEMORY_MB, solve=True, seed=seed, verbose=False)


def _ismcts_bot(simulations: int, game: SpielGame, seat: int, seed: int) -> Any:
    # The Python one, since OpenSpiel's C++ cannot call a Python game's resampling.
    from open_spiel.python.algorithms import ismcts, mcts

    rng = np.random.RandomState(seed)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, rng), _UCT_C, simulations, random_state=rng)
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, rng.random_sample))
    return bot


def _request(state: SpielState, copies: int = 1) -> Request:
    if state.current_player() < 0:
        raise InputError("no player decides in this state")
    positions, rows = Positions([state.play.game], copies), np.arange(copies)
    positions.put(rows, state.play.states)
    first = all(player != state.current_player() for player, _ in state.moves())
    return Request(positions, rows, rows, np.full(copies, first))


def _ask(agent: Agent, request: Request) -> Array:
    with guarding(f"agent {agent.name!r}"):
        actions = integers("actions", agent.choose(request), len(request.rows))
    if agent.talks and FORFEIT in actions:
        raise ForfeitError(f"{agent.name} forfeits after two invalid replies")
    request.positions.require_legal(request.rows, actions)
    return actions


class AgentBot(pyspiel.Bot):  # type: ignore[name-defined,misc]
    """Any agent, by name or otherwise, as a bot for any seat of `game`."""

    def __init__(self, game: SpielGame, agent: AgentSpec, seed: int | None = 0) -> None:
        pyspiel.Bot.__init__(self)
        self.agent = make_agent(agent, game, seed)
        if self.agent.reads_history and not self.agent.talks:
            raise InputError(f"{self.agent.name} cannot be a bot, since it needs the whole game from a seed")
        self._history: History | None = None
        self._expected: list[int] = []
        self._game_id = 0

    def restart_at(self, state: SpielState) -> None:
        self._history = None

    def step(self, state: SpielState) -> int:
        request = _request(state)
        self._game_id += int(request.first[0])
        # A history cannot follow OpenSpiel's draws, so it lasts only through the bot's own run of moves.
        if self._history is None or state.history() != self._expected:
            self._history = History(request.positions.get(ONLY_ROW))
        ids = np.array([self._game_id])
        action = int(_ask(self.agent, replace(request, game_ids=ids, histories=[self._history]))[0])
        self._history.actions.append(action)
        self._expected = [*state.history(), action]
        return action


class AgentPolicy(policies.Policy):  # type: ignore[name-defined,misc]
    """An agent as a policy, for best responses and exploitability.

    `random` and networks give their exact probabilities. Any other agent is asked `samples` times at each
    information state, which is exact where it does not choose at random. A population becomes the behaviour
    strategy that is equivalent to its mixture (Kuhn, 1953).
    """

    def __init__(self, game: SpielGame, agent: AgentSpec, samples: int = 64, seed: int | None = 0) -> None:
        super().__init__(game, list(range(game.num_players())))
        self.agent, self.samples = make_agent(agent, game, seed), whole_number("samples", samples, 1, 2**20)
        if self.agent.reads_history:
            raise InputError(f"{self.agent.name} cannot be a policy, since it needs more than a position")
        self._known: dict[str, dict[int, float]] = {}
        shares = zip(self.agent.wrapped, self.agent.shares, strict=True) if isinstance(self.agent, Mixture) else ()
        self._members = [(AgentPolicy(game, member, samples), share) for member, share in shares if share]

    def action_probabilities(self, state: SpielState, player_id: int | None = None) -> dict[int, float]:
        if (key := state.information_state_string()) not in self._known:
            weights, legal = self._weights(state).astype(float), state.legal_actions()
            self._known[key] = dict(zip(legal, (weights[legal] / weights[legal].sum()).tolist(), strict=True))
        return dict(self._known[key])

    def _weights(self, state: SpielState) -> Array:
        game = state.play.game
        if isinstance(self.agent, RandomAgent):
            return np.ones(len(game.moves))
        if self._members:
            return self._mixed(state)
        # A search, or a network that plays its likeliest move, shows other probabilities than it plays with.
        searches = isinstance(self.agent, SearchAgent | LookaheadAgent)
        if self.agent.weights() is not None and not searches and not self.agent.name.endswith(SAMPLING[False]):
            env = AlchemyEnv(game)
            env.reset(0, {"snapshot": game.snapshot(state.play.states)})
            if (assessment := self.agent.assess(env)) is not None:
                return assessment.probabilities
        return np.bincount(_ask(self.agent, _request(state, self.samples)), minlength=len(game.moves))

    def _mixed(self, state: SpielState) -> Array:
        """Each member counts by its share, times the chance that it would have made the seat's earlier moves."""
        members, shares = zip(*self._members, strict=True)
        reach, earlier = np.array(shares), self.game.new_initial_state()
        for action in state.history():
            if earlier.current_player() == state.current_player():
                reach = reach * [member.action_probabilities(earlier)[action] for member in members]
            earlier.apply_action(action)
        weights = np.zeros(len(state.play.game.moves))
        for member, weight in zip(members, reach if reach.any() else shares, strict=True):
            for action, probability in member.action_probabilities(state).items():
                weights[action] += weight * probability
        return weights
