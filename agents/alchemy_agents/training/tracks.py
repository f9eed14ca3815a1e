"""Which track a run is on, and what it owes to others."""

from collections.abc import Mapping, Sequence
from typing import Any

from alchemy_agents.core.classes import find_function
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.weights import ASSISTED, PLAIN
from alchemy_agents.training.config import Config
from alchemy_agents.training.learner import Learner
from alchemy_agents.training.starts import DEAL


def track_of(
    config: Config, learner: type[Learner], actor: Actor, sources: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """`sources` are the `trained_for` of the weights that the run starts from and of its teacher.

    Their positions count toward the run's own. A function that gives starts is an aid unless it has `assisted = False`.
    """
    has_own_starts = ":" in config.starts and getattr(find_function(config.starts, "starts", {}), "assisted", True)
    aids = (
        *(
            actor.traits.assisted,
            learner.assisted,
            has_own_starts,
            config.reward,
            config.curriculum.share,
            config.ppo.step_cost,
        ),
        *(config.shaping.weight, config.shaping.progress, *(each.get("track") != PLAIN for each in sources)),
    )
    lookahead = learner.uses_simulator, config.starts != DEAL, *(each.get("uses_simulator") for each in sources)
    return {
        "track": ASSISTED if any(aids) else PLAIN,
        "uses_simulator": any(lookahead),
        "positions": sum(each.get("positions", each.get("steps", 0)) for each in sources),
    }
