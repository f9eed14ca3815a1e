"""One training run in memory: a rollout, an update and its measurements, and what a checkpoint must hold."""

import time
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.user_code import AgentError, guarding
from alchemy_agents.evaluation.matches import resolve_games
from alchemy_agents.evaluation.rivals import play_against
from alchemy_agents.networks.actor import Actor, NotFiniteError
from alchemy_agents.networks.agent import actor_of, agent_for
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.contract import check_members
from alchemy_agents.registry import make_agent
from alchemy_agents.training.config import LEAGUE, Config
from alchemy_agents.training.crew import Crew
from alchemy_agents.training.devices import resolve, seeded
from alchemy_agents.training.ignored import without_ignored
from alchemy_agents.training.league import League
from alchemy_agents.training.learner import Context, check_fit, learner_class
from alchemy_agents.training.learner_games import SELF
from alchemy_agents.training.optimizers import output_layers
from alchemy_agents.training.schedule import stage_at
from alchemy_agents.training.shares import share_of
from alchemy_agents.training.tables import lay_tables
from alchemy_agents.training.tracks import track_of
from alchemy_agents.training.transitions import Rollout, as_array
from alchemy_env import Game, IllegalActionError, InputError
from alchemy_env.errors import shown
from alchemy_env.formats.files import known_name
from alchemy_env.jit.fields import Array
from alchemy_env.jit.rng import derive_seed

CHECKPOINT_FORMAT = 2
# Sound logits and values are near 1. Far beyond this, a mask no longer keeps illegal actions out.
_LARGEST_OUTPUT = 1e4
_CHECKED_ROWS = 32


class DivergenceError(AgentError):
    """An update made the network's numbers huge or not finite."""


class Trainer:
    """Making one checks every setting, agent and class, and writes nothing.

    `agents` gives, for names in the config, what they meant when the run started. All of a `crew` advance together.
    """

    def __init__(
        self,
        config: Config,
        has_checkpoint: bool = False,
        agents: Mapping[str, str] | None = None,
        crew: Crew | None = None,
    ) -> None:
        self.config, self._lasting_names, self.crew = config, agents or {}, crew or Crew()
        self.games = tuple(resolve_games(config.game, **config.options))
        game, kind, self._learner_title = self.games[0], learner_class(config.learner), f"the learner {config.learner}"
        device, precision = resolve(config.device, config.precision)
        later = {*config.evaluation.opponents, *config.evaluation.curve_opponents, *config.imitation.keep_against}
        for name in sorted(later.intersection(config.agent_names)):
            self.agent_named(name)

        torch.set_num_threads(config.threads // self.crew.size)
        self.actor = self._checked_actor(game)
        self.network = self.actor.network
        check_fit(kind, self._learner_title, self.actor)
        # What the loop and the learner go by. `config` is kept as it was given, to be stored.
        self.active = active = without_ignored(config, kind, self.actor, is_new=agents is None)
        self._share = share_of(active, self.crew.place, self.crew.size)
        self._bias_actions()
        teachers = [self.agent_named(active.imitation.teacher)] if active.imitation.share else []
        sources = [each.trained_for for each in teachers]
        if config.start_from:
            sources.append({} if has_checkpoint else self._start_from(self.agent_named(config.start_from)))
        self._origin = track_of(active, kind, self.actor, sources)
        self.actor.to(device)
        self.actor.is_learning = True
        self.actor.uses_bfloat16 = precision == "bfloat16" and self.actor.traits.allows_bfloat16

        self.tables = lay_tables(self._share, self.games, self.actor, self.agent_named)
        met = (*self.tables[0].rollouts.games.arena.agents, *teachers)
        names = [*(name for name in config.opponents if name in (SELF, LEAGUE)), *(each.name for each in met)]
        self._met = [Path(name).name for name in dict.fromkeys(names)]
        weight, batches = config.opponents.get(LEAGUE), [table.rollouts.games for table in self.tables]
        self.league = League(batches, weight, config.league.size, self.actor.blueprint) if weight else None
        with guarding(self._learner_title), seeded(self.actor.device, config.seed):
            self.learner = kind(Context(active, game, self.actor, self.agent_named), **config.learner_settings)
        self.learner.crew = self.crew
        self.steps = 0
        self.metrics: list[dict[str, Any]] = []
        self._dealt = False

    def agent_named(self, name: str, game: Game | None = None) -> Agent:
        return make_agent(self.lasting_name(name), game or self.games[0])

    def lasting_name(self, name: str) -> str:
        return self._lasting_names.get(name, name)

    @property
    def trained_for(self) -> dict[str, Any]:
        """What the weights record about how they came to be."""
        config, latest = self.active, self.metrics[-1] if self.metrics else {}
        positions = latest.get("positions", self.steps + self._origin["positions"])
        return {
            **config.model_dump(mode="json", include={"preset", "learner", "tables", "seed"}),
            **{"opponents": self._met, "progress": config.shaping.progress},
            **{"skip_forced": config.ppo.skip_forced, "steps": self.steps, **self._origin, "positions": positions},
        }

    def agent(self, seed: int = 0) -> Agent:
        """The network as it is now, as a player."""
        return agent_for("learner", self.games[0], seed, self.actor, self.active.shaping.weight, self.trained_for)

    def _checked_actor(self, game: Game) -> Actor:
        config = self.config
        sizes = {"hidden": list(config.ppo.hidden), "slot_width": config.ppo.slot_width}
        actor = Actor.build(Blueprint.sized(config.network, game, config.network_settings, **sizes), game, config.seed)
        if not any(each.requires_grad for each in actor.network.parameters()):
            raise InputError(f"{actor.title} has no parameters to train")
        check_members(actor.network, actor.title)
        with seeded(actor.device, config.seed):  # lazy layers draw their weights now
            actor.check(game)
        return actor

    def _bias_actions(self) -> None:
        layout, actions = self.games[0].action_layout, len(self.games[0].moves)
        heads = [getattr(layer, "bias", None) for layer in output_layers(self.network, actions)]
        biases = [bias for bias in heads if bias is not None and len(bias) == actions]
        for kind, amount in self.active.ppo.action_bias.items():
            if not biases:
                raise InputError(f"ppo.action_bias: {self.actor.title} has no linear layer with a bias for each action")
            biases[0].data[layout[known_name("kind of action in ppo.action_bias:", kind, layout)]] += amount

    def _start_from(self, agent: Agent) -> Mapping[str, Any]:
        theirs = actor_of(agent)
        try:
            self.network.load_state_dict(theirs.network.state_dict())
        except RuntimeError:
            needs = f"network = {theirs.blueprint.name!r} with {theirs.blueprint.settings}"
            raise InputError(f"start_from: {agent.name} needs {needs}") from None
        return agent.trained_for

    def advance(self) -> dict[str, Any]:
        """Gather one rollout, learn from it, and return its row of metrics."""
        config, learner, crew = self.active, self.learner, self.crew
        clock, cpu = time.perf_counter(), time.process_time()
        self.steps, updates = crew.hand_out((self.steps, len(self.metrics)))
        crew.hand_out_weights(self.network)  # a checkpoint or a callback may have changed them
        before, table = self.steps, self.tables[updates % len(self.tables)]
        stage = stage_at(config, before, len(table.rungs) - 1)
        learner.rng = np.random.default_rng(self._seed("rollout", config.seed, before))
        learner.rollouts, learner.seat_memory, learner.simulated = table.rollouts, table.memory, 0
        learner.imitating, learner.progress = stage.imitating, stage.progress
        table.prepare(stage)
        self._seat_opponents()
        for group in learner.optimizer.param_groups:
            group["lr"] = stage.learning_rate

        rollout, losses = self._play_and_learn(stage.progress)
        positions = self.trained_for["positions"] + crew.size * rollout.actions.size + int(learner.simulated)
        self._origin["uses_simulator"] |= bool(learner.simulated)
        self.steps += crew.size * rollout.actions.size
        if self.league is not None:
            for each in rollout.endings.values():
                self.league.note(each)
            if self.passed(before, config.league.every):
                self.league.add(self.network.state_dict())

        cpu_times, results = zip(*crew.gather((time.process_time() - cpu, _results(rollout))), strict=True)
        spent = {"seconds": time.perf_counter() - clock, "cpu_seconds": sum(cpu_times)}
        latest = self.metrics[-1] if self.metrics else {}
        # Runs of earlier formats kept no CPU time, and had one thread by default.
        spent = {name: each + latest.get(name, latest.get("seconds", 0)) for name, each in spent.items()}
        row = {"steps": self.steps, **spent, "stage": "imitation" if stage.imitating else learner.stage}
        row |= {"positions": positions, "rung": stage.rung} | _summarise(np.concatenate(results, axis=1))
        row |= {
            name: value for name, value in ({"learning_rate": stage.learning_rate} | losses).items() if name not in row
        }
        points = config.evaluation.curve_points
        if points and (self.passed(before, config.steps / points) or self.steps >= config.steps):
            for point in crew.gather(self._curve_point()):
                row |= point
        self.metrics.append(row)
        return row

    def _seed(self, *parts: object) -> int:
        return derive_seed(*parts, self.crew.place) if self.crew.place else derive_seed(*parts)

    def passed(self, before: int, interval: float) -> bool:
        """Whether a multiple of `interval` lies between `before` and the present steps."""
        return self.steps // interval > before // interval

    def _seat_opponents(self) -> None:
        if self.league is not None:
            if not self.league.members:
                self.league.add(self.network.state_dict())
            self.league.field(self.learner.rng)
        if not self._dealt:
            for index, table in enumerate(self.tables):
                table.rollouts.restart(self._seed(self.config.seed, self.steps) + index)
            self._dealt = True

    def _play_and_learn(self, progress: float) -> tuple[Rollout, dict[str, float]]:
        learner = self.learner
        try:
            seed = derive_seed("update", self.config.seed, self.steps)
            with guarding(self._learner_title), seeded(self.actor.device, seed):
                rollout = learner.rollouts.play(learner.act, self.config.ppo.rollout_steps)
                self.actor.train()
                losses = learner.learn(rollout, progress) or {}
                self.actor.eval()
            self._require_sound(rollout)
        except IllegalActionError as error:
            raise AgentError(f"{self._learner_title} played illegally: {error}") from None
        except NotFiniteError as error:
            raise DivergenceError(f"training diverged after {self.steps} steps: {error}") from None
        if not isinstance(losses, Mapping) or not all(
            isinstance(each, Real | torch.Tensor) for each in losses.values()
        ):
            raise AgentError(f"{self._learner_title} must return a dict of numbers, not {shown(losses)}")
        return rollout, {str(name): float(as_array(value).mean(dtype=float)) for name, value in losses.items()}

    def _require_sound(self, rollout: Rollout) -> None:
        with torch.inference_mode():
            encoded = self.actor.encode(rollout.moments.observation[-1, :_CHECKED_ROWS], self.learner.rollouts.game)
            output = self.actor.run(encoded.to(self.actor.device))
            outputs = torch.cat([output.logits.amax(dim=1), output.value])
            is_sound = all(each.isfinite().all() for each in self.network.parameters())
        if not (is_sound and outputs.abs().max() < _LARGEST_OUTPUT):
            raise NotFiniteError(f"{self.actor.title} gave huge outputs or NaN")

    def _curve_point(self) -> dict[str, float]:
        settings = self._share.evaluation
        point: dict[str, float] = {}
        for opponent in settings.curve_opponents:
            seed = derive_seed("curve", self.config.seed, self.steps)
            result = play_against(self.agent(seed), self.lasting_name(opponent), self.games, settings.curve_games, seed)
            names = (f"{figure}/{opponent}" for figure in ("win_rate", "win_rate_low", "win_rate_high", "truncated"))
            point |= dict(zip(names, (result.win_rates[0], *result.intervals[0], result.truncated), strict=True))
        return point

    def checkpoint(self) -> dict[str, Any]:
        """Tensors and plain data only. Games in progress are left out, so it outlives changes to their records."""
        with guarding(self._learner_title):
            own = self.learner.state_dict()
        return {
            "format": CHECKPOINT_FORMAT,
            "steps": self.steps,
            "policy": self.network.state_dict(),
            "optimizer": self.learner.optimizer.state_dict(),
            "learner": own,
            "league": [] if self.league is None else self.league.saved(),
            "metrics": self.metrics,
            "origin": self._origin,
        }

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.steps, self.metrics = checkpoint["steps"], checkpoint["metrics"]
        self._origin = checkpoint.get("origin", self._origin)
        self.network.load_state_dict(checkpoint["policy"])
        self.learner.optimizer.load_state_dict(checkpoint["optimizer"])
        with guarding(self._learner_title):
            self.learner.load_state_dict(checkpoint.get("learner", {}))
        if self.league is not None:
            for weights, loss_rate in checkpoint["league"]:
                self.league.add(weights, loss_rate)


def _results(rollout: Rollout) -> Array:
    """3 × finished games: the learner's return, the turns, and whether it was truncated."""
    found = [
        (each.returns[np.arange(len(each.rows)), each.seats], each.turns, each.truncated)
        for each in rollout.endings.values()
    ]
    return np.concatenate([np.empty((3, 0)), *found], axis=1)


def _summarise(results: Array) -> dict[str, float]:
    names = ("mean_return", "mean_turns", "truncated")
    means = dict(zip(names, results.mean(axis=1).tolist(), strict=True)) if results.size else {}
    return {"games": results.shape[1], **means}
