"""PPO for networks that behave differently in training mode, as those with dropout or batch norm do."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

from alchemy_agents.learners.experience import Experience, Minibatch
from alchemy_agents.learners.log_probs import log_prob_and_entropy
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.contract import Output
from alchemy_agents.networks.seeding import seeded
from alchemy_agents.training.config import Config
from alchemy_agents.training.extensions import Extension

_PROBED_ROWS = 32


class ConsistentRatios(PPO, Extension):
    """Works out the old policy's probabilities again, with the very dropout masks and batch statistics of the update.

    The rollout's own come from evaluation mode, so their ratios would be clipped though nothing had changed. This is
    consistent dropout (Hausknecht and Wagener, 2022, arXiv 2202.11818), for any layer.
    """

    _modes_differ = False

    @classmethod
    def why_unused(cls, config: Config, actor: Actor) -> str | None:
        return None if ":" in config.network else "a built-in network"

    def epoch_minibatches(self, experience: Experience) -> Iterator[Minibatch]:
        # It is asked at each update, since a head that starts at zero hides the difference at first.
        self._modes_differ = self._modes_differ or self._differs_by_mode(experience)
        batches = super().epoch_minibatches(experience)
        # All before the first step, while the network is still the old policy.
        return iter([self._made_consistent(batch) for batch in batches]) if self._modes_differ else batches

    @torch.no_grad()
    def _differs_by_mode(self, experience: Experience) -> bool:
        inputs = torch.from_numpy(experience.rollout.extras["inputs"][:2]).flatten(0, 1)[:_PROBED_ROWS].to(self.device)
        with self.actor.evaluating():
            played = self.actor.run(inputs).logits
        return not torch.equal(played, self.actor.run(inputs).logits)

    @torch.no_grad()
    def _made_consistent(self, batch: Minibatch) -> Minibatch:
        output_of = partial(_seeded_output, batch.output_of, int(self.rng.integers(2**32)))
        log_prob, _ = log_prob_and_entropy(output_of(self.actor), batch.action_mask, batch.action)
        return batch._replace(log_prob=log_prob, output_of=output_of)


def _seeded_output(output_of: Callable[[Actor], Output], seed: int, actor: Actor) -> Output:
    with seeded(seed, actor.device):
        return output_of(actor)
