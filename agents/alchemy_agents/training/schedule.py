"""What changes in the course of a run: the stage, the learning rate and the goal."""

from typing import NamedTuple

from alchemy_agents.training.config import Config

# Imitation's learning rate falls to this share of itself.
_FINAL_IMITATION_RATE = 0.05


class Stage(NamedTuple):
    imitating: bool
    progress: float  # the share of this stage that is done
    learning_rate: float
    rung: int  # how many goals below the real one


def imitation_steps(config: Config) -> int:
    return round(config.imitation.share * config.steps)


def stage_at(config: Config, steps: int, shorter_goals: int) -> Stage:
    copying, climbing = imitation_steps(config), config.curriculum.share
    if steps < copying:
        rate = config.imitation.learning_rate * (1 - (1 - _FINAL_IMITATION_RATE) * steps / copying)
        return Stage(True, steps / copying, rate, 0)
    progress = (steps - copying) / (config.steps - copying)
    rate = config.ppo.learning_rate + progress * (config.ppo.final_learning_rate - config.ppo.learning_rate)
    return Stage(
        False, progress, rate, shorter_goals - int(shorter_goals * progress / climbing) if progress < climbing else 0
    )
