"""PPO on two cores: a copy of the network plays the next rollout while the last one is learnt from."""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from alchemy_agents.training.transitions import Rollout


class PlayingAhead:
    """The halves share nothing that changes, so timing decides nothing. Neither spins while it waits for the other.

    `learner` is the built-in PPO, whose `learn` is `_update` after `_experience`.
    """

    def __init__(self, learner: Any) -> None:
        self._learner, self._actor = learner, copy.deepcopy(learner.actor)
        self._waiting: Any = None

    def play_and_learn(self, progress: float) -> tuple[Rollout, dict[str, float]]:
        learner, player = self._learner, copy.copy(self._learner)
        player.actor = self._actor
        player.actor.load_state_dict(learner.actor.state_dict())
        with ThreadPoolExecutor(1, "alchemy-update") as pool:
            update = self._waiting and pool.submit(learner._update, self._waiting)
            rollout = player.rollouts.play(player.act, player.config.ppo.rollout_steps)
            self._waiting = player._experience(rollout, progress)
        return rollout, update.result() if update else learner._update(self._waiting)
