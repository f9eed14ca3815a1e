"""PPO on two cores: a copy of the network plays the next rollout while the last one is learnt from."""

import copy
from concurrent.futures import ThreadPoolExecutor

from alchemy_agents.ppo.experience import Experience
from alchemy_agents.ppo.learner import PPO
from alchemy_agents.training.transitions import Rollout


class PlayingAhead:
    """The halves share nothing that changes, so timing decides nothing. Neither spins while it waits for the other."""

    def __init__(self, learner: PPO) -> None:
        self._learner, self._actor = learner, copy.deepcopy(learner.actor)
        self._waiting: Experience | None = None

    def play_and_learn(self, progress: float) -> tuple[Rollout, dict[str, float]]:
        learner, player = self._learner, copy.copy(self._learner)
        player.actor = self._actor
        player.actor.load_state_dict(learner.actor.state_dict())
        with ThreadPoolExecutor(1, "alchemy-update") as pool:
            update = self._waiting and pool.submit(learner._update, self._waiting)
            rollout = player.rollouts.play(player.act, player.config.ppo.rollout_steps)
            self._waiting = player._experience(rollout, progress)
        return rollout, update.result() if update else learner._update(self._waiting)
