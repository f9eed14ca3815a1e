"""One training run in memory: its stages, its measurements and what a checkpoint must hold."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from stable_baselines3.common.utils import update_learning_rate

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.kit import kit_for
from alchemy_agents.evaluation.matches import Result, evaluate, resolve_games
from alchemy_agents.interop.vec_env import AlchemyVecEnv
from alchemy_agents.networks.weights import NetworkAgent
from alchemy_agents.ppo.algorithm import SeatPPO
from alchemy_agents.registry import AgentSpec, make_agent
from alchemy_agents.training.config import LEAGUE, Config
from alchemy_agents.training.league import League
from alchemy_agents.training.learner_games import SELF, Endings
from alchemy_env import Game, InputError
from alchemy_env.errors import shown
from alchemy_env.formats.files import known_name
from alchemy_env.jit.rng import derive_seed

CHECKPOINT_FORMAT = 1
# Imitation's learning rate falls to this share of itself.
_FINAL_IMITATION_RATE = 0.05


def choose_device(name: str) -> str:
    if name.lower() == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name.lower()).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f'device: {shown(name)} is not available here; use "auto" or "cpu"') from None
    return name.lower()


def cpu_has_bfloat16() -> bool:
    try:
        return bool(get_host_cpu_features().get("avx512bf16"))
    except RuntimeError:  # LLVM cannot list this processor's features
        return False


def play_against(agent: AgentSpec, opponent: AgentSpec, games: Sequence[Game], count: int, seed: int) -> Result:
    """A match with the opponent in every other seat."""
    return evaluate(games, [agent, *[opponent] * (games[0].num_players - 1)], count, seed)


class Trainer:
    """Making one checks every setting and agent name, and writes nothing."""

    def __init__(self, config: Config, has_checkpoint: bool = False) -> None:
        self.config = config
        self.games = tuple(resolve_games(config.game, **config.options))
        game, device = self.games[0], choose_device(config.device)
        for name in (*config.evaluation.opponents, *config.evaluation.curve_opponents):
            make_agent(name, game)
        self.teacher = make_agent(config.imitation.teacher, game) if config.imitation.share else None
        self._kept_against = {
            name if name in (SELF, LEAGUE) else make_agent(name, game).name for name in config.imitation.keep_against
        }

        ladder = kit_for(game).knowledge.ladder(game) if config.curriculum.share else []
        rungs = [[each.replace(**options) for each in self.games] for options in ladder]
        self._rungs = np.arange((len(rungs) + 1) * len(self.games)).reshape(-1, len(self.games))
        opponents: dict[AgentSpec, float] = {name: w for name, w in config.opponents.items() if name != LEAGUE}
        if sum(config.opponents.values()) <= 0:
            raise InputError(f'opponents: give at least one a weight above 0, such as "{SELF}"')
        variants = [each for rung in (*rungs, self.games) for each in rung]
        self.env = AlchemyVecEnv(variants, config.ppo.games, opponents)
        weight = config.opponents.get(LEAGUE)
        self.league = League(self.env.games, weight, config.league.size, config.ppo) if weight else None

        torch.set_num_threads(config.threads)
        self.model = SeatPPO(self.env, config, device)
        self.model.policy.uses_bfloat16 = config.precision == "auto" and device == "cpu" and cpu_has_bfloat16()
        for kind, bias in config.ppo.action_bias.items():
            ids = game.action_layout[known_name("kind of action in ppo.action_bias:", kind, game.action_layout)]
            self.model.policy.network.heads[0].bias.data[ids] += bias
        if config.start_from and not has_checkpoint:
            self._start_from(make_agent(config.start_from, game))
        self.metrics: list[dict[str, Any]] = []
        self._dealt = False

    def _start_from(self, agent: Agent) -> None:
        if not isinstance(agent, NetworkAgent):
            raise InputError(f'start_from: {agent.name} has no weights; name a run folder or "ppo"')
        sizes = agent.policy.net_arch, agent.policy.slot_width
        if sizes != (list(self.config.ppo.hidden), self.config.ppo.slot_width):
            raise InputError(f"start_from: {agent.name} needs ppo.hidden = {sizes[0]} and ppo.slot_width = {sizes[1]}")
        self.model.policy.load_state_dict(agent.policy.state_dict())

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    @property
    def imitation_steps(self) -> int:
        return round(self.config.imitation.share * self.config.steps)

    def advance(self) -> dict[str, Any]:
        """Gather one rollout, learn from it, and return its row of metrics."""
        config, model, before, started = self.config, self.model, self.steps, time.perf_counter()
        model.rng = np.random.default_rng(derive_seed("rollout", config.seed, before))
        imitating = before < self.imitation_steps
        if imitating:
            progress = before / self.imitation_steps
        else:
            progress = (before - self.imitation_steps) / (config.steps - self.imitation_steps)
        rung = self._prepare_games(imitating, progress)

        if imitating:
            # The learner takes over as it improves, so the teacher also corrects the states that it drifts into.
            endings = model.gather(self.teacher, obedience=1 - progress)
            rate = config.imitation.learning_rate * (1 - (1 - _FINAL_IMITATION_RATE) * progress)
            update_learning_rate(model.policy.optimizer, rate)
            # The critic learns too, so that PPO starts with one.
            losses = {"learning_rate": rate} | model.imitate(config.imitation.minibatch, config.ppo.value_weight)
        else:
            endings = model.gather(self.teacher, only_against=self._kept_against)
            improved = model.improve(progress)
            losses = model.imitate(config.imitation.minibatch, value_weight=0.0) | improved
        if self.league is not None:
            for each in endings:
                self.league.note(each)
            if self._passed(before, config.league.every):
                self.league.add(model.policy.state_dict())

        seconds = time.perf_counter() - started + (self.metrics[-1]["seconds"] if self.metrics else 0)
        row = {
            "steps": self.steps,
            "seconds": seconds,
            "stage": "imitation" if imitating else "ppo",
            "rung": rung,
        }
        row |= _summarise(endings) | losses
        points = config.evaluation.curve_points
        if points and (self._passed(before, config.steps / points) or self.steps >= config.steps):
            row |= self._curve_point()
        self.metrics.append(row)
        return row

    def _passed(self, before: int, interval: float) -> bool:
        return self.steps // interval > before // interval

    def _prepare_games(self, imitating: bool, progress: float) -> int:
        """Set the goals and league member for new games. Returns how many rungs below the real game they are."""
        games, shorter, share = self.env.games, len(self._rungs) - 1, self.config.curriculum.share
        rung = shorter if imitating or progress >= share else int(shorter * progress / share)
        # Imitation covers every rung, so that no goal is new to the network when PPO starts to climb.
        games.variants = self._rungs.ravel() if imitating else self._rungs[rung]
        if self.league is not None:
            if not self.league.members:
                self.league.add(self.model.policy.state_dict())
            self.league.field(self.model.rng)
        if not self._dealt:
            seed = derive_seed(self.config.seed, self.steps)
            self.env.seed(seed)
            self.env.reset()
            if self.teacher is not None:
                self.teacher.rng = np.random.default_rng(derive_seed("teacher", seed))
            self._dealt = True
        return shorter - rung

    def _curve_point(self) -> dict[str, float]:
        settings = self.config.evaluation
        point: dict[str, float] = {}
        for opponent in settings.curve_opponents:
            seed = derive_seed("curve", self.config.seed, self.steps)
            self.model.agent.rng = np.random.default_rng(seed)
            result = play_against(self.model.agent, opponent, self.games, settings.curve_games, seed)
            names = (f"{figure}/{opponent}" for figure in ("win_rate", "win_rate_low", "win_rate_high", "truncated"))
            point |= dict(zip(names, (result.win_rates[0], *result.intervals[0], result.truncated), strict=True))
        return point

    def checkpoint(self) -> dict[str, Any]:
        """Tensors and plain data only. Games in progress are left out, so it outlives changes to their records."""
        return {
            "format": CHECKPOINT_FORMAT,
            "steps": self.steps,
            "policy": self.model.policy.state_dict(),
            "optimizer": self.model.policy.optimizer.state_dict(),
            "league": [] if self.league is None else self.league.saved(),
            "metrics": self.metrics,
        }

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.model.num_timesteps = checkpoint["steps"]
        self.model.policy.load_state_dict(checkpoint["policy"])
        self.model.policy.optimizer.load_state_dict(checkpoint["optimizer"])
        self.metrics = checkpoint["metrics"]
        if self.league is not None:
            for weights, loss_rate in checkpoint["league"]:
                self.league.add(weights, loss_rate)


def _summarise(endings: list[Endings]) -> dict[str, float]:
    if not endings:
        return {"games": 0}
    returns = np.concatenate([each.returns[np.arange(len(each.rows)), each.seats] for each in endings])
    return {
        "games": len(returns),
        "mean_return": float(returns.mean()),
        "mean_turns": float(np.concatenate([each.turns for each in endings]).mean()),
        "truncated": float(np.concatenate([each.truncated for each in endings]).mean()),
    }
