"""One seat of a game in text, as an OpenEnv environment. Agents play the other seats."""

import secrets
from functools import partial
from typing import Any
from uuid import uuid4

from alchemy_agents.core.agent import ForfeitError, history_of
from alchemy_agents.core.provenance import for_training
from alchemy_agents.interop.journal import journal_of
from alchemy_agents.interop.text_agent import narrator_of
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_env import AlchemyEnv, Game, InputError, make_game
from alchemy_env.core.aec import ONLY_ROW
from alchemy_env.errors import import_extra, shown, whole_number
from alchemy_env.interop.text import InvalidReplyError, Narrator
from alchemy_env.interop.text.env import forfeit_returns
from alchemy_env.interop.text.replies import TRIES
from alchemy_env.jit.rng import SEED_BITS, derive_seed

server = import_extra("openenv.core.env_server", "openenv")

MAX_SESSIONS = 4096
_REHEARSED_REPLIES = 8


class TextAction(server.Action):  # type: ignore[name-defined,misc]
    """All that the model wrote, with its reasoning."""

    reply: str


class TextObservation(server.Observation):  # type: ignore[name-defined,misc]
    """`rules` and `text` are the two messages that `llm:MODEL` gets. `moves` are valid replies to choose from."""

    rules: str
    text: str
    moves: list[str]
    problem: str | None  # what was wrong with the last reply


class TextSeat(server.Environment):  # type: ignore[name-defined,misc]
    """An episode is a game. Forced moves are made for the model, and the only reward is the game's, at its end."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, game: Game, opponent: AgentSpec = "greedy", list_moves: bool = True) -> None:
        super().__init__()
        self.game, self.opponent, self.list_moves = game, opponent, list_moves
        self._env, self._state, self._awaits_reply = AlchemyEnv(game), server.State(), False

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, seat: int | None = None, **others: Any
    ) -> TextObservation:
        """The seed gives the deal and the opponents' luck, and by default the seat."""
        if others:
            raise InputError(f"reset takes seed, episode_id and seat, not {shown(next(iter(others)))}")
        seed = secrets.randbits(SEED_BITS) if seed is None else whole_number("seed", seed, 0)
        seats = self.game.num_players
        self._seat = seed % seats if seat is None else whole_number("seat", seat, 0, seats - 1)
        self._awaits_reply = False
        self._env = AlchemyEnv(self.game)  # a new one, or the same deal would keep its history
        self._env.reset(seed=seed)
        self._opponents = {
            each: make_agent(self.opponent, self.game, derive_seed("opponent", seed, each))
            for each in range(seats)
            if each != self._seat
        }
        # The client reads this, so it holds no seed: that would give every hand away.
        self._state = server.State(episode_id=episode_id or str(uuid4()), seat=self._seat, invalid_replies=0)
        return self._play_on()

    def step(self, action: TextAction, timeout_s: float | None = None, **others: Any) -> TextObservation:
        """An invalid reply gets its reason and one more try. The second in a row forfeits."""
        if not self._awaits_reply:
            raise InputError("no game awaits a reply in this session; call reset")
        self._state.step_count += 1
        try:
            actions, message = self._narrator().read(action.reply)
        except InvalidReplyError as error:
            self._state.invalid_replies += 1
            self._tries += 1
            return self._ask(str(error)) if self._tries < TRIES else self._end(self._seat, str(error))
        self._awaits_reply = False
        for each in actions:
            self._env.step(each)
        if message:
            journal_of(self._env).messages[len(self._env.actions) - 1] = message
        return self._play_on()

    @property
    def state(self) -> Any:
        """The episode's id and steps, the model's seat and its invalid replies."""
        return self._state

    def get_metadata(self) -> Any:
        """The game's name, for the server's /metadata."""
        about = {"name": f"alchemy-{self.game.id}", "description": f"One seat of {self.game.name.title()}, in text"}
        return super().get_metadata().model_copy(update=about)

    def _play_on(self) -> TextObservation:
        env, self._tries = self._env, 0
        while env.in_progress:
            if (seat := env.seat(env.agent_selection)) != self._seat:
                try:
                    env.step(self._opponents[seat].act_legally(env))
                except ForfeitError:
                    return self._end(seat)
            elif len(legal := self._narrator().legal) == 1:
                env.step(legal[0])
            else:
                self._awaits_reply = True
                return self._ask()
        return self._end()

    def _ask(self, problem: str | None = None) -> TextObservation:
        narrator = self._narrator()
        rules, text = narrator.rules(self._seat, self.list_moves), narrator.observation(problem, self.list_moves)
        return TextObservation(rules=rules, text=text, moves=narrator.replies(), problem=problem, reward=0.0)

    def _end(self, forfeited: int | None = None, problem: str | None = None) -> TextObservation:
        narrator, returns, self._awaits_reply = self._narrator(), self._env.positions.returns(ONLY_ROW)[0], False
        reward = float((returns if forfeited is None else forfeit_returns(self.game, forfeited))[self._seat])
        ending = "The game is over." if forfeited is None else f"player_{forfeited} forfeits."
        rules, text = narrator.rules(self._seat, self.list_moves), f"{narrator.news(self._seat)}\n\n{ending}".strip()
        return TextObservation(rules=rules, text=text, moves=[], problem=problem, reward=reward, done=True)

    def _narrator(self) -> Narrator:
        return narrator_of(self.game, history_of(self._env))


def _rehearse(game: Game, opponent: AgentSpec, list_moves: bool) -> None:
    """Compiling takes longer than a client waits, so it is done before the server listens. Mistakes show now too."""
    is_paid_for = for_training(make_agent(opponent, game)).talks
    seat = TextSeat(game, "random" if is_paid_for else opponent, list_moves)
    seen = seat.reset(seed=0, seat=game.num_players - 1)
    for _ in range(_REHEARSED_REPLIES):
        if not seen.done:
            seen = seat.step(TextAction(reply=seen.moves[-1]))
    for _ in range(0 if seen.done else TRIES):  # the end of a game has compiled code of its own
        seat.step(TextAction(reply=""))


def make_app(
    game: str | Game, opponent: AgentSpec = "greedy", *, sessions: int = 64, list_moves: bool = True, **options: Any
) -> Any:
    """OpenEnv's FastAPI app for a game. Each of up to `sessions` clients has its own. Other keywords go to the game."""
    game = game.replace(**options) if isinstance(game, Game) else make_game(game, **options)
    _rehearse(game, opponent, list_moves)
    seat, sessions = partial(TextSeat, game, opponent, list_moves), whole_number("sessions", sessions, 1, MAX_SESSIONS)
    return server.create_fastapi_app(seat, TextAction, TextObservation, max_concurrent_envs=sessions)
