"""MaskablePPO with its rollouts gathered seat by seat. The update is sb3-contrib's own."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule

from alchemy_agents.core.advisor import Advisor
from alchemy_agents.core.agent import Agent
from alchemy_agents.interop.vec_env import AlchemyVecEnv
from alchemy_agents.networks.weights import NetworkAgent, sample_actions
from alchemy_agents.ppo.buffer import SeatBuffer, seat_advantages
from alchemy_agents.ppo.policy import LeanPolicy, policy_options
from alchemy_agents.training.config import Config
from alchemy_agents.training.learner_games import Endings
from alchemy_env.core.positions import Positions
from alchemy_env.jit.fields import Array

_OWN_ATTRIBUTES = ["games", "agent", "advisor", "shaping", "step_cost", "sharpness", "rng", "rollout_buffer_class"]


class SeatPPO(MaskablePPO):
    policy: LeanPolicy
    rollout_buffer: SeatBuffer

    def __init__(self, games: AlchemyVecEnv, config: Config, device: str) -> None:
        settings = config.ppo
        super().__init__(
            LeanPolicy,
            games,
            learning_rate=LinearSchedule(settings.learning_rate, settings.final_learning_rate, 1.0),
            n_steps=settings.rollout_steps,
            batch_size=settings.minibatch,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.entropy,
            vf_coef=settings.value_weight,
            rollout_buffer_class=SeatBuffer,
            policy_kwargs=policy_options(games.game, settings.hidden, settings.slot_width),
            seed=config.seed,
            device=device,
        )
        self.set_logger(Logger(None, []))
        self.games, self.shaping, self.advisor = games, config.shaping.weight, Advisor(games.game)
        self.step_cost, self.sharpness = settings.step_cost, config.imitation.sharpness
        self.agent = NetworkAgent("learner", games.game, 0, self.policy, self.shaping)
        self.rng = np.random.default_rng(config.seed)

    def _excluded_save_params(self) -> list[str]:
        # Without these, stock MaskablePPO can load the model and train it further.
        return [*super()._excluded_save_params(), *_OWN_ATTRIBUTES]

    def gather(
        self, teacher: Agent | None = None, obedience: float = 0.0, only_against: Collection[str] | None = None
    ) -> list[Endings]:
        """Fill the buffer with one rollout, and return the games that ended.

        A teacher gives advice in every game, or in those against the agents named in `only_against`.
        `obedience` is how often it is followed. Such a rollout is not the policy's own, so it is not for `improve`.
        """
        buffer, games = self.rollout_buffer, self.games.games
        positions, rows, steps = games.positions, games.rows, self.n_steps
        buffer.reset()
        buffer.rng = self.rng
        values, potentials = np.zeros((2, steps + 1, self.n_envs), np.float32)
        seats, turns = np.zeros((2, steps + 1, self.n_envs), np.int64)
        end_turns = np.full((steps, self.n_envs), -1)
        outcomes = np.zeros((steps, self.n_envs, games.game.num_players), np.float32)
        ended = []

        observations: Any = positions.observe(rows)
        for step in range(steps + 1):
            odds, values[step] = self.agent.network(observations, positions.legal)
            seats[step], turns[step] = positions.states["player"], positions.states["turn"]
            potentials[step] = self._potentials(positions, rows)[rows, seats[step]]
            if step == steps:
                break
            played = buffer.actions[step] = sample_actions(odds, self.rng)
            buffer.observations[step], buffer.action_masks[step] = observations, positions.legal
            buffer.log_probs[step] = np.log(odds[rows, played])
            advised = rows
            if only_against is not None:
                advised = rows[games.facing(only_against) & (positions.legal.sum(axis=1) > 1)]
            if teacher is not None and len(advised):
                buffer.advice[step, advised] = teacher.choose(games.arena.request(advised))
                obeying = advised[self.rng.random(len(advised)) < obedience]
                played[obeying] = buffer.advice[step, obeying]
            observations = self.games.step(played)[0]
            if (endings := self.games.endings) is not None:
                end_turns[step, endings.rows], outcomes[step, endings.rows] = (
                    endings.turns,
                    self._outcomes(endings),
                )
                ended.append(endings)

        # Potential-based shaping is the same as adding the potential to every value, so no reward is changed.
        shaped = values + potentials
        buffer.advantages = seat_advantages(
            shaped, seats, turns, end_turns, outcomes, self.gamma, self.gae_lambda, self.step_cost
        )
        buffer.values, buffer.returns = values[:-1], values[:-1] + buffer.advantages
        self.num_timesteps += steps * self.n_envs
        return ended

    def _potentials(self, positions: Positions, rows: Array) -> Array:
        if not self.shaping:
            return np.zeros((len(rows), positions.game.num_players), np.float32)
        return self.shaping * self.advisor.appraise(positions, rows)

    def _outcomes(self, endings: Endings) -> Array:
        """Each seat's reward; for a truncated game, the value of that seat's own last observation."""
        outcomes = endings.returns.copy()
        if len(cut := endings.truncated.nonzero()[0]):
            views = endings.last.observe_every_seat(cut).reshape(-1, endings.last.game.observation.size)
            _, values = self.agent.network(views, np.ones((1, 1), np.bool_))
            outcomes[cut] = values.reshape(len(cut), -1) + self._potentials(endings.last, cut)
        return outcomes

    def improve(self, progress: float) -> dict[str, float]:
        """One PPO update, `progress` of the way through the learning-rate schedule."""
        self._current_progress_remaining = 1 - progress
        self.train()
        logged = {name.removeprefix("train/"): float(value) for name, value in self.logger.name_to_value.items()}
        kept = ("learning_rate", "value_loss", "approx_kl", "clip_fraction", "explained_variance")
        extra = {"entropy": -logged["entropy_loss"], "policy_loss": logged["policy_gradient_loss"]}
        return {name: logged[name] for name in kept} | extra

    def imitate(self, minibatch: int, value_weight: float) -> dict[str, float]:
        """One supervised pass over the teacher's advice in the last rollout, at the optimiser's present rate."""
        losses = []
        for observations, masks, advice, returns in self.rollout_buffer.get_advice(minibatch):
            log_probs, values = self.policy.assess(observations, masks)
            # A softened policy is fitted, so the one that plays makes fewer of the slips that a long game punishes.
            imitation_loss = torch.nn.functional.cross_entropy(log_probs / self.sharpness, advice)
            value_loss = torch.nn.functional.mse_loss(values, returns)
            self.policy.optimizer.zero_grad()
            (imitation_loss + value_weight * value_loss).backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
            losses.append((imitation_loss.item(), value_loss.item()))
        means = np.mean(losses, axis=0).tolist() if losses else ()
        return dict(zip(("imitation_loss", "value_loss"), means, strict=False))
