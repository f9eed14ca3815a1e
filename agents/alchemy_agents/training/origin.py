"""Where a run starts: its first weights, and the help that its settings give it."""

from collections.abc import Mapping

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.provenance import Provenance, for_training, inherited_from
from alchemy_agents.core.user_code import find_function
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.agent import actor_of, agent_for
from alchemy_agents.networks.contract import check_members
from alchemy_agents.networks.probe import Probe
from alchemy_agents.networks.seeding import seeded
from alchemy_agents.networks.weights import provenance_of_layers
from alchemy_agents.training.config import Config
from alchemy_agents.training.devices import blueprint_of
from alchemy_agents.training.learner import Learner
from alchemy_agents.training.optimizers import output_layers
from alchemy_agents.training.starts import DEAL
from alchemy_env import Game, InputError
from alchemy_env.formats.files import known_name


def new_actor(config: Config, game: Game) -> Actor:
    actor = Actor.build(blueprint_of(config, game), game, config.seed)
    if not any(each.requires_grad for each in actor.network.parameters()):
        raise InputError(f"{actor.title} has no parameters to train")
    check_members(actor.network, actor.title)
    with seeded(config.seed, actor.device):  # lazy layers draw their weights now
        actor.check(game)
    for_training(agent_for(actor.title, game, 0, actor, trained_for=provenance_of_layers(actor.network).record()))
    return actor


def bias_actions(actor: Actor, game: Game, amounts: Mapping[str, float]) -> None:
    layout, actions = game.action_layout, len(game.moves)
    heads = [getattr(layer, "bias", None) for layer in output_layers(actor.network, actions)]
    biases = [bias for bias in heads if bias is not None and len(bias) == actions]
    for kind, amount in amounts.items():
        if not biases:
            raise InputError(f"ppo.action_bias: {actor.title} has no linear layer with a bias for each action")
        biases[0].data[layout[known_name("kind of action in ppo.action_bias:", kind, layout)]] += amount


def start_from(actor: Actor, agent: Agent) -> Provenance:
    """Load an agent's weights, and return what the run then owes to it."""
    theirs = actor_of(agent)
    if not _takes_weights(actor, theirs, agent.game):
        needs = f"network = {theirs.blueprint.name!r} with {theirs.blueprint.settings}"
        raise InputError(f"start_from: {agent.name} needs {needs}")
    return inherited_from([agent])


def _takes_weights(actor: Actor, theirs: Actor, game: Game) -> bool:
    """It may have further parts, such as a new head, if it still plays as the other network does."""
    try:
        left = actor.network.load_state_dict(theirs.network.state_dict(), strict=False)
    except RuntimeError:
        return False
    return not left.unexpected_keys and (not left.missing_keys or Probe.of(theirs, game).holds_for(actor, game))


def own_provenance(config: Config, learner: type[Learner], actor: Actor) -> Provenance:
    """A function that gives starts counts as help, unless it has `assisted = False`."""
    has_own_starts = ":" in config.starts and getattr(find_function(config.starts, "starts", {}), "assisted", True)
    aids = (
        actor.traits.assisted,
        learner.assisted,
        has_own_starts,
        config.reward,
        config.curriculum.share,
        config.shaping.weight,
        config.shaping.progress,
    )
    return provenance_of_layers(actor.network) | Provenance(
        assisted=any(aids),
        uses_simulator=learner.uses_simulator or config.starts != DEAL,
        saw_hidden=learner.full_state or actor.traits.has_critic,
    )
