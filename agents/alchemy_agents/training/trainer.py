"""One training run in memory: a rollout, an update and its measurements, and what a checkpoint must hold."""

import signal
import time
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.provenance import Provenance, for_training, inherited_from
from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.formats.runs import CHECKPOINT_FORMAT
from alchemy_agents.networks.actor import NotFiniteError
from alchemy_agents.networks.agent import agent_for
from alchemy_agents.networks.seeding import seeded
from alchemy_agents.registry import make_agent
from alchemy_agents.training.config import LEAGUE, SELF, Config
from alchemy_agents.training.curves import curve_opponents_of, curve_point
from alchemy_agents.training.devices import hardware_for
from alchemy_agents.training.distributed import Group
from alchemy_agents.training.extensions import extended, without_ignored
from alchemy_agents.training.league import League
from alchemy_agents.training.learner import Context, Stage, check_fit, learner_class
from alchemy_agents.training.origin import bias_actions, new_actor, own_provenance, start_from
from alchemy_agents.training.tables import TrainingBatch, make_batches, whose_turn
from alchemy_agents.training.transitions import Rollout, as_array
from alchemy_env import Game, IllegalActionError
from alchemy_env.errors import shown
from alchemy_env.jit.rng import derive_seed

# Sound logits and values are near 1. Far beyond this, a mask no longer keeps illegal actions out.
_LARGEST_OUTPUT = 1e4
_CHECKED_ROWS = 32


class DivergenceError(AgentError):
    """An update made the network's numbers huge or not finite."""


class Trainer:
    """Making one checks every setting, agent and class, and writes nothing.

    `agents` gives, for names in the config, what they meant when the run started. In a data-parallel `group`, rank 0
    calls `advance`, and the others `follow`.
    """

    def __init__(
        self,
        config: Config,
        has_checkpoint: bool = False,
        agents: Mapping[str, str] | None = None,
        group: Group | None = None,
    ) -> None:
        self.config, self._lasting_names, self.group = config, agents or {}, group or Group()
        self.games = tuple(resolve_games(config.game, **config.options))
        game, kind, self._learner_title = self.games[0], learner_class(config.learner), f"the learner {config.learner}"
        device, precision = hardware_for(config)
        self.group.checks_sizes = bool(config.code)
        self._curve_opponents = curve_opponents_of(config, game, self.group.rank, self.group.size)
        if self.group.rank == 0:
            later = {*config.evaluation.opponents, *config.evaluation.curve_opponents, *config.imitation.keep_against}
            for name in sorted(later - {SELF, LEAGUE}):
                self.agent_named(name)

        torch.set_num_threads(config.threads // self.group.size)
        self.actor = actor = new_actor(config, game)
        self.network = actor.network
        check_fit(kind, self._learner_title, actor)
        # What the loop and the learner go by. `config` is kept as it was given, to be stored.
        self.active = active = without_ignored(config, kind, actor, is_new=agents is None)
        kind = extended(kind, active, actor)
        bias_actions(actor, game, active.ppo.action_bias)
        self.provenance = own_provenance(active, kind, actor)
        if config.start_from and not has_checkpoint:
            self.provenance |= start_from(actor, self.agent_named(config.start_from))
        actor.to(device)
        actor.is_learning = True
        actor.uses_bfloat16 = precision == "bfloat16" and actor.traits.allows_bfloat16

        self._met = dict.fromkeys(name for name in active.opponent_names if name in (SELF, LEAGUE))
        own_share = active.changed("ppo", games=active.ppo.games // self.group.size)
        sees_hidden = kind.full_state or actor.traits.has_critic
        self.batches = make_batches(own_share, self.games, actor, self._opponent_named, sees_hidden)
        every = [batch.rollouts.games for batch in self.batches]
        self.league = League(every, config.league.size, actor.blueprint) if LEAGUE in active.opponent_names else None
        context = Context(active, game, actor, self._teacher_named, self.lasting_name, self.group)
        with guarding(self._learner_title), seeded(config.seed, actor.device):
            self.learner = kind(context, **config.learner_settings)

        self.steps = 0
        self.metrics: list[dict[str, Any]] = []
        self.signals: list[int] = []  # those that any rank got during the last update
        self._positions = 0  # its own: those played, and those looked at
        self._spent = {"seconds": 0.0, "cpu_seconds": 0.0}
        self._has_begun = False

    def agent_named(self, name: str, game: Game | None = None) -> Agent:
        return for_training(make_agent(self.lasting_name(name), game or self.games[0]))

    def lasting_name(self, name: str) -> str:
        return self._lasting_names.get(name, name)

    def _opponent_named(self, name: str, game: Game) -> Agent:
        agent = self.agent_named(name, game)
        self.provenance |= inherited_from(opponents=[agent])
        self._met[Path(agent.name).name] = None
        return agent

    def _teacher_named(self, name: str) -> Agent:
        """Whatever agent a learner asks for, the run owes it as much as a teacher."""
        agent = self._opponent_named(name, self.games[0])
        self.provenance |= inherited_from([agent])
        return agent

    @property
    def trained_for(self) -> dict[str, Any]:
        """What the weights record about how they came to be."""
        config = self.active
        return {
            **config.model_dump(mode="json", include={"preset", "learner", "tables", "seed"}),
            "opponents": list(self._met),
            "progress": config.shaping.progress,
            "skip_forced": config.ppo.skip_forced,
            "steps": self.steps,
            **self.provenance.record(self._positions),
        }

    def agent(self, seed: int = 0) -> Agent:
        """The network as it is now, as a player."""
        return agent_for("learner", self.games[0], seed, self.actor, self.active.shaping.weight, self.trained_for)

    @property
    def stage(self) -> Stage:
        """Where the next update stands in the run."""
        return self.learner.stage_at(min(self.steps, self.active.steps - 1), self.active.steps)

    def advance(self, take_signals: Callable[[], list[int]] = list) -> dict[str, Any]:
        """Gather one rollout, learn from it, and return its row of metrics."""
        began = time.perf_counter(), time.process_time()
        if self.group.size > 1:
            # The weights go out each time, since a callback may have changed them, and buffers have no gradients.
            latest = {"policy": self.network.state_dict(), "steps": self.steps}
            self.group.broadcast(latest if self._has_begun else self.checkpoint())
        return self._update(began, take_signals)

    def follow(self, take_signals: Callable[[], list[int]]) -> bool:
        """Take part in rank 0's next update. Returns False if there is none."""
        began = time.perf_counter(), time.process_time()
        if (state := self.group.broadcast()) is None:
            return False
        if self._has_begun:
            self.network.load_state_dict(state["policy"])
            self.steps = state["steps"]
        else:
            self.restore(state)
        self._update(began, take_signals)
        return True

    def _update(self, began: tuple[float, float], take_signals: Callable[[], list[int]]) -> dict[str, Any]:
        config, before, stage = self.active, self.steps, self.stage
        batch, rung = self.begin_rollout()
        learning_rate = float(self.learner.optimizer.param_groups[0]["lr"])
        rollout, losses = self._play_and_learn(stage.progress)
        self.group.warn_if_apart(self.network)
        self.steps += self.group.size * rollout.actions.size
        if self.league is not None:
            for each in rollout.endings.values():
                self.league.note(batch.rollouts.games, each)
            if self.passed(before, config.league.every):
                self.league.add(self.network.state_dict())

        own = [time.process_time() - began[1], self.learner.simulated, *_totals(rollout)]
        sums = self.group.sum(np.concatenate([own, np.isin(np.arange(signal.NSIG), take_signals())]))
        cpu_seconds, simulated, games, *totals = sums[: len(own)].tolist()
        self.signals = np.flatnonzero(sums[len(own) :]).tolist()
        self._spent["seconds"] += time.perf_counter() - began[0]
        self._spent["cpu_seconds"] += cpu_seconds
        self._positions += self.steps - before + int(simulated)
        self.provenance |= Provenance(uses_simulator=bool(simulated))
        positions = self._positions + (self.provenance.positions or 0)  # only the weights say if more is unknown
        row = {"steps": self.steps, **self._spent, "stage": stage.name, "positions": positions}
        row |= {"rung": rung, "games": int(games)}
        if games:
            row |= dict(zip(("mean_return", "mean_turns", "truncated"), (each / games for each in totals), strict=True))
        row |= {name: each for name, each in ({"learning_rate": learning_rate} | losses).items() if name not in row}

        points = config.evaluation.curve_points
        if points and (self.passed(before, config.steps / points) or self.steps >= config.steps):
            for point in self.group.gather(self._curve_point()):
                row |= point
        self.metrics.append(row)
        return row

    def _curve_point(self) -> dict[str, float]:
        seed = derive_seed("curve", self.config.seed, self.steps)
        opponents = {name: self.lasting_name(name) for name in self._curve_opponents}
        # In float32, as the saved weights play. Torch would also set up bfloat16 anew for each size of batch.
        uses_bfloat16, self.actor.uses_bfloat16 = self.actor.uses_bfloat16, False
        try:
            return curve_point(self.agent, opponents, self.games, self.active.evaluation.curve_games, seed)
        finally:
            self.actor.uses_bfloat16 = uses_bfloat16

    def begin_rollout(self) -> tuple[TrainingBatch, int]:
        """Ready the learner and the batch whose turn it is. Returns that, and its rung of the curriculum."""
        config, learner, stage = self.active, self.learner, self.stage
        batch = whose_turn(self.batches, len(self.metrics), self.steps / config.steps)
        rng = np.random.default_rng(self._seed("rollout", config.seed, self.steps))
        learner.begin_rollout(batch.rollouts, batch.memory, stage, rng)
        # A warm-up stage covers every goal, so that none is new to the network when the climb starts.
        climbed = stage.progress / config.curriculum.share if config.curriculum.share else 1
        rung = batch.deal_goals(climbed if stage.name == learner.stage else None)
        if self.league is not None:
            if not self.league.members:
                self.league.add(self.network.state_dict())
            self.league.draw(rng)
        if not self._has_begun:
            for index, each in enumerate(self.batches):
                each.rollouts.restart(self._seed(config.seed, self.steps) + index)
            self._has_begun = True
        return batch, rung

    def _seed(self, *parts: object) -> int:
        return derive_seed(*parts, self.group.rank) if self.group.rank else derive_seed(*parts)

    def passed(self, before: int, interval: float) -> bool:
        """Whether a multiple of `interval` lies between `before` and the present steps."""
        return self.steps // interval > before // interval

    def _play_and_learn(self, progress: float) -> tuple[Rollout, dict[str, float]]:
        learner, seed = self.learner, self._seed("update", self.config.seed, self.steps)
        try:
            with guarding(self._learner_title), seeded(seed, self.actor.device), self.group.averaging():
                rollout = learner.rollouts.play(learner.act, self.config.ppo.rollout_steps)
                self.actor.train()
                losses = learner.learn(rollout, progress) or {}
                self.actor.eval()
            self._require_sound(rollout)
        except IllegalActionError as error:
            raise AgentError(f"{self._learner_title} played illegally: {error}") from None
        except NotFiniteError as error:
            raise DivergenceError(f"training diverged after {self.steps} steps: {error}") from None
        is_dict = isinstance(losses, Mapping)
        if not is_dict or not all(isinstance(each, Real | torch.Tensor) for each in losses.values()):
            raise AgentError(f"{self._learner_title} must return a dict of numbers, not {shown(losses)}")
        return rollout, {str(name): float(as_array(value).mean(dtype=float)) for name, value in losses.items()}

    @torch.no_grad()
    def _require_sound(self, rollout: Rollout) -> None:
        encoded = self.actor.encode(rollout.moments.observation[-1, :_CHECKED_ROWS], self.learner.rollouts.game)
        output = self.actor.run(encoded.to(self.actor.device))
        outputs = torch.cat([output.logits.amax(dim=1), output.value])
        is_sound = torch.cat([each.flatten() for each in self.network.parameters()]).isfinite().all()
        if not (is_sound and outputs.abs().max() < _LARGEST_OUTPUT):
            raise NotFiniteError(f"{self.actor.title} gave huge outputs or NaN")

    def checkpoint(self) -> dict[str, Any]:
        """Tensors and plain data only. Games in progress are left out, so it outlives changes to their records."""
        with guarding(self._learner_title):
            states = self.learner.optimizer.state_dict(), self.learner.state_dict()
        # A schedule that is written with NumPy leaves its scalars here, which torch's safe loader refuses.
        optimizer, own = tree_map_only(np.generic, lambda each: each.item(), states)
        return {
            "format": CHECKPOINT_FORMAT,
            "steps": self.steps,
            "positions": self._positions,
            "spent": self._spent,
            "provenance": self.provenance.record(),
            "policy": self.network.state_dict(),
            "optimizer": optimizer,
            "learner": own,
            "league": [] if self.league is None else self.league.saved(),
            "metrics": self.metrics,
        }

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.steps, self.metrics = checkpoint["steps"], checkpoint["metrics"]
        self._positions, self._spent = checkpoint["positions"], checkpoint["spent"]
        self.provenance |= Provenance.read(checkpoint["provenance"])
        self.network.load_state_dict(checkpoint["policy"])
        self.learner.optimizer.load_state_dict(checkpoint["optimizer"])
        with guarding(self._learner_title):
            self.learner.load_state_dict(checkpoint["learner"])
        if self.league is not None:
            for weights, loss_rate in checkpoint["league"]:
                self.league.add(weights, loss_rate)


def _totals(rollout: Rollout) -> list[float]:
    """Over the games that ended: their number, the learner's returns, their turns, and the truncated ones."""
    totals = np.zeros(4)
    for each in rollout.endings.values():
        count = len(each.rows)
        totals += count, each.returns[np.arange(count), each.seats].sum(), each.turns.sum(), each.truncated.sum()
    return list(totals)
