"""Weights files: tensors and a description, with no pickle and no code."""

import hashlib
import importlib.util
import inspect
import json
import math
import warnings
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.utils.parametrize import type_before_parametrizations
from torch.optim.swa_utils import AveragedModel

from alchemy_agents.core.agent import Agent, game_of
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.provenance import ASSISTED, PLAIN, TRACKS, Provenance, provenance_of
from alchemy_agents.core.storage import replacing, require_format
from alchemy_agents.core.user_code import AgentError, current_folder_importable, guarding, is_importable, name_of
from alchemy_agents.formats.weights import WEIGHTS_FORMAT, upgrade
from alchemy_agents.networks.actor import Actor, at_rest, copy_of
from alchemy_agents.networks.agent import agent_for
from alchemy_agents.networks.blueprint import Blueprint, built_in_networks
from alchemy_agents.networks.contract import check_members
from alchemy_agents.networks.graph import actor_from, record
from alchemy_agents.networks.history import weights_file
from alchemy_agents.networks.probe import Probe
from alchemy_env import AlchemyEnv, Batch, Game, InputError, make_game
from alchemy_env.errors import number, shown
from alchemy_env.formats.files import FilePath, content_hash, known_name, plain_data, user_path

_SEAL = "description_checksum"
_LOADED = "_alchemy_loaded"  # a `_Loaded`, on each layer of a network that came from a file
_COMPILED = "_orig_mod"  # where the wrapper of torch.compile keeps its module
# Exporting takes a second, and a run saves often.
_graphs: WeakKeyDictionary[nn.Module, dict[str, Any] | None] = WeakKeyDictionary()


class _PlaysOtherwiseError(InputError):
    """A network's class, settings and tensors fit together, and yet do not give its outputs."""


class _Loaded(NamedTuple):
    """What a file said of its network. It still holds when that network is saved again."""

    provenance: Provenance = Provenance()
    shaping: float = 0.0
    skip_forced: bool = False
    samples: bool | None = None


def save_agent(
    network: nn.Module,
    game: Game | AlchemyEnv | Batch | str,
    path: FilePath,
    settings: Mapping[str, Any] | None = None,
    *,
    track: str = ASSISTED,
    shaping: float | None = None,
    skip_forced: bool | None = None,
    samples: bool | None = None,
    **trained_for: Any,
) -> None:
    """Write a network from any loop as a `.safetensors` file that `make_agent` opens, in place of any earlier one.

    `settings` are the keywords that its class was given beside the game. Say `track="plain"` if it learnt on that
    track, `shaping` for the weight of a potential that its values lack, and `skip_forced` if its memory never saw
    forced moves. `samples` says whether it draws its actions or plays the likeliest; by default it draws where cards
    are hidden. A network that came from `make_agent` keeps those three from its file, and its cost and track too.
    Further keywords, such as `steps`, `positions`, `seconds` and `uses_simulator`, are stored as they are.
    """
    game, file = make_game(game) if isinstance(game, str) else game_of(game), user_path(path)
    if not isinstance(network, nn.Module):
        raise InputError(f"save_agent takes a torch.nn.Module, not {shown(network)}")
    if file.suffix != ".safetensors":
        raise InputError(f"{path}: the name of a weights file ends in .safetensors")
    if not isinstance(samples, bool | None):
        raise InputError(f"samples must be True or False, not {shown(samples)}")
    network = _unwrapped(network)
    if isinstance(network, Actor):
        blueprint: Blueprint = network.blueprint
        network = network.network
    else:
        name = name_of(type_before_parametrizations(network))
        built_in = {found: key for key, found in built_in_networks(game).items()}
        blueprint = Blueprint(built_in.get(name, name), dict(settings or {}))
    with at_rest(network):
        actor = Actor(network, blueprint, game)
        check_members(network, actor.title)
        actor.check(game)
        if not all(each.isfinite().all() for each in network.state_dict().values()):
            raise InputError(f"{actor.title} holds NaN or infinity, so it is not saved")
        if samples and actor.traits.has_agent:
            raise InputError(f"samples: {actor.title} has its own agent, which does not play from logits")
        loaded = getattr(network, _LOADED, _Loaded())
        shaping = number("shaping", loaded.shaping if shaping is None else shaping, 0, 1e6)
        skip_forced = loaded.skip_forced if skip_forced is None else skip_forced
        samples = loaded.samples if samples is None else samples
        is_assisted = known_name("track", track, TRACKS) == ASSISTED or actor.traits.assisted or shaping > 0
        trained_for |= {"track": ASSISTED if is_assisted else PLAIN, "skip_forced": skip_forced}
        trained_for = _with_provenance(trained_for, actor)
        file.parent.mkdir(parents=True, exist_ok=True)
        save_weights(file, actor, [game], shaping, trained_for, samples, may_use_graph=True)


def _unwrapped(network: nn.Module) -> nn.Module:
    """Without the wrappers of `torch.compile`, data parallelism and weight averaging, which rename its tensors."""
    if isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel | AveragedModel):
        return _unwrapped(network.module)
    inner = dict(network.named_children()).get(_COMPILED)
    return network if inner is None else _unwrapped(inner)


def _with_provenance(claimed: dict[str, Any], actor: Actor) -> dict[str, Any]:
    """What the caller says of a network, with what is known of it."""
    steps, positions = claimed.get("steps"), claimed.get("positions")
    for name, count in {"steps": steps, "positions": positions}.items():
        if count is not None:
            number(name, plain_data(count), 0, math.inf)
    if steps is not None and positions is not None and positions < steps:
        raise InputError(f"positions must be at least steps, since each step is a position: {positions} < {steps}")
    known = {"uses_simulator": None} | claimed | ({"saw_hidden": True} if actor.traits.has_critic else {})
    if (inherited := provenance_of_layers(actor.network)) != Provenance():
        known |= (inherited | Provenance.read(known | {"positions": 0})).record(positions)
    return known


def provenance_of_layers(network: nn.Module) -> Provenance:
    """What a network owes to the agents whose networks, or layers of them, it holds."""
    return reduce(or_, (getattr(layer, _LOADED, _Loaded()).provenance for layer in network.modules()))


def save_weights(
    path: Path,
    actor: Actor,
    games: Sequence[Game],
    shaping: float,
    trained_for: Mapping[str, Any],
    samples: bool | None = None,
    may_use_graph: bool = False,
) -> None:
    """`games` are all those trained on, the main one first.

    Its class and tensors must give the same network again. `may_use_graph` lets a graph stand in where they do not.
    """
    game = games[0]
    # Copies, since the format refuses tensors that share memory.
    tensors = {name: each.cpu().clone().contiguous() for name, each in actor.network.state_dict().items()}
    about = {
        "format": WEIGHTS_FORMAT,
        "game": game.id,
        "network": actor.blueprint.name,
        "options": game.options,
        "layout_hash": game.layout_hash,
        "cards_hashes": sorted({each.cards_hash for each in games}),
        "shaping": shaping,
        "samples": kit_for(game).knowledge.hides_cards if samples is None else samples,
        "trained_for": dict(trained_for),
        "checksum": _checksum(tensors),
        **_how_to_rebuild(actor, game, may_use_graph),
    }
    try:
        about[_SEAL] = content_hash(json.dumps(about := plain_data(about)))
    except TypeError as error:
        raise InputError(f"{path}: what is stored beside the weights must be plain data ({error})") from None
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"alchemy": json.dumps(about)}))


def _how_to_rebuild(actor: Actor, game: Game, may_use_graph: bool) -> dict[str, Any]:
    """The network's settings, or None if they do not make it; its probe; and a graph where the class may not do."""
    blueprint, found = actor.blueprint, dict[str, Any]()
    try:
        rebuilt = rebuilt_from_weights(actor, game)
    except InputError as error:
        if not may_use_graph:
            raise
        probe = Probe.of(actor, game)
        found |= {"network_settings": None, "graph": record(actor, game, probe, None)}
        if found["graph"] is None and isinstance(error, _PlaysOtherwiseError):
            raise
    else:
        probe, found["network_settings"] = Probe.of(rebuilt, game), blueprint.settings
        if not (blueprint.name in built_in_networks(game) or is_importable(blueprint.name)):
            found["graph"] = _graphs[actor.network] = record(rebuilt, game, probe, _graphs.get(actor.network))
    cards = None if game.cards is None else game.cards.model_dump(mode="json")
    return found | {"probe": {"cards": cards, "cards_hash": game.cards_hash, "data": probe.as_text()}}


def rebuilt_from_weights(actor: Actor, game: Game) -> Actor:
    """A twin on the CPU, made as loading would make it. It is an error if that plays otherwise."""
    twin = _built(actor.blueprint, actor.network.state_dict(), game)
    if not Probe.of(actor, game).holds_for(twin.to(actor.device), game):
        raise _PlaysOtherwiseError(
            f"{actor.title} cannot be saved, since it plays otherwise when it is made again from its settings and "
            "state_dict; keep all that it learns in parameters or buffers, and draw random numbers only with torch"
        )
    return twin.cpu()


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(save(dict(tensors))).hexdigest()[:16]


def read_weights(source: FilePath) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description, in the newest format's terms, and the tensors."""
    path = weights_file(source)
    if not path.is_file():
        raise InputError(f"there are no weights at {path}; give a run folder or a .safetensors file")
    try:
        with safe_open(path, "pt") as file:
            if "alchemy" not in (file.metadata() or {}):
                raise InputError(f"{path}: Alchemy did not write it; load it into your network, and use save_agent")
            about = json.loads(file.metadata()["alchemy"])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118  (not a dict)
        seal = about.pop(_SEAL, None)
        require_format(path, about["format"], WEIGHTS_FORMAT)
        is_sealed, about = seal in (None, content_hash(json.dumps(about))), upgrade(about, path)
        if not is_sealed or about["checksum"] not in (None, _checksum(tensors)):
            raise InputError(f"{path}: it is damaged, since its checksum does not match")
        for key, kind in _DESCRIPTION.items():
            if not isinstance(about[key], kind):
                raise TypeError(f"its {key} is of the wrong type")
    except (SafetensorError, OSError, KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: not a whole Alchemy weights file ({str(error).splitlines()[0]})") from None
    if not all(each.isfinite().all() for each in tensors.values()):
        raise InputError(f"{path}: its weights hold NaN or infinity, so the run that wrote it had diverged")
    return about, tensors


_DESCRIPTION: dict[str, Any] = {
    **dict.fromkeys(("game", "network", "layout_hash"), str),
    **dict.fromkeys(("trained_for", "options"), dict),
    **dict.fromkeys(("network_settings", "probe"), dict | None),
    "samples": bool | None,
    "cards_hashes": list,
    "shaping": int | float,
}


def load_agent(source: FilePath, name: str, game: Game, seed: int, network: Any = None) -> Agent:
    """The agent in a weights file, a run folder or `FOLDER@STEPS`. `network` stands in for the class that it names."""
    about, tensors = read_weights(source)
    if about["game"] != game.id:
        raise InputError(f"{name} was trained on {about['game']}, and cannot play {game.id}")
    try:
        actor = _actor_for(about, tensors, source, game, network)
    except InputError as error:
        _require_layout(name, about, game)  # the likelier cause
        raise InputError(f"{name}: {error}") from None
    if not actor.traits.plays_any_table:
        if not actor.traits.plays_any_layout:
            _require_layout(name, about, game)
        _warn_of_other_cards(name, about, game)
    agent = agent_for(name, game, seed, actor, about["shaping"], about["trained_for"], about["samples"])
    agent.knows_cards = actor.traits.plays_any_table or game.cards_hash in about["cards_hashes"]
    skip_forced = bool(about["trained_for"].get("skip_forced"))
    loaded = _Loaded(provenance_of(agent), about["shaping"], skip_forced, about["samples"])
    for layer in actor.network.modules():
        setattr(layer, _LOADED, loaded)
    return agent


def _actor_for(about: dict[str, Any], tensors: dict[str, Tensor], source: FilePath, game: Game, network: Any) -> Actor:
    settings = about["network_settings"]
    if isinstance(network, nn.Module):
        with guarding("copying the network"):  # the user may go on training theirs
            own = copy_of(_unwrapped(network)).cpu()
        actor = _loaded(Actor(own, Blueprint(name_of(type(own)), settings or {}), game), tensors)
        _verify(actor, about, tensors, game, can_rebuild=False)
        return actor
    if network is not None and not isinstance(network, type):
        raise InputError(f"network must be a class or an instance of torch.nn.Module, not {shown(network)}")
    blueprint = Blueprint(about["network"] if network is None else name_of(network), settings or {})
    is_own = blueprint.name not in built_in_networks(game)
    try:
        if settings is None:
            raise InputError(f"the network {blueprint.name} was made from more than its game")
        if is_own:
            _refuse_bundled_code(weights_file(source), blueprint.name)
        actor = _built(blueprint, tensors, game)
        _verify(actor, about, tensors, game, can_rebuild=is_own)
        return actor
    except InputError as error:
        if "graph" not in about or (network is not None and settings is not None):
            raise
        if about["graph"] is None:
            wanted = "YourClass" + "(...)" * (settings is None)
            raise InputError(f"{error}; hand it over with make_agent(path, env, network={wanted})") from None
    with guarding("the graph in these weights"):
        actor = actor_from(about["graph"], tensors, blueprint, game)
        actor.check(game)
    return actor


def _verify(actor: Actor, about: dict[str, Any], tensors: dict[str, Tensor], game: Game, can_rebuild: bool) -> None:
    """Refuse a network that no longer gives the stored outputs.

    They hold for the game that it was saved with. In another, `can_rebuild` lets a twin for that game answer for it.
    """
    if actor.blueprint.name not in built_in_networks(game):
        actor.check(game)
    tried, is_same_layout = actor, about["layout_hash"] == game.layout_hash
    if stored := about["probe"]:
        probe = Probe.from_text(stored["data"])
        if (stored["cards_hash"], about["options"]) != (game.cards_hash, game.options):
            if not can_rebuild:
                return
            cards = stored["cards"] and game.cards.model_validate(stored["cards"])
            game = make_game(game.id, cards=cards, **about["options"])
            tried = _built(actor.blueprint, tensors, game)
    elif about.get("graph") and is_same_layout and about["cards_hashes"] == [game.cards_hash]:
        probe = Probe.of(actor_from(about["graph"], tensors, actor.blueprint, game), game)
    else:
        return
    if not probe.holds_for(tried, game):
        raise InputError(
            f"{actor.title} no longer gives the outputs that were stored with these weights, so its code has changed; "
            "restore the code, or hand over the old class with make_agent(path, env, network=OldClass)"
        )
    actor.verified_by = stored and content_hash(stored["data"])


def _built(blueprint: Blueprint, tensors: Mapping[str, Tensor], game: Game) -> Actor:
    try:
        return _loaded(Actor.build(blueprint, game), tensors)
    except AgentError as error:
        raise InputError(str(error)) from None


def _loaded(actor: Actor, tensors: Mapping[str, Tensor]) -> Actor:
    """A layer may have been compiled in one network and not in the other."""
    own_names = {name.replace(f"{_COMPILED}.", ""): name for name in actor.network.state_dict()}
    renamed = {own_names.get(name.replace(f"{_COMPILED}.", ""), name): each for name, each in tensors.items()}
    try:
        actor.network.load_state_dict(renamed)
    except RuntimeError as error:
        raise InputError(f"it does not fit {actor.title}: {' '.join(str(error).split())[:300]}") from None
    return actor


def _require_layout(name: str, about: dict[str, Any], game: Game) -> None:
    if about["layout_hash"] != game.layout_hash:
        # An option that a game records only when it is not at its default is named all the same.
        defaults = {key: each.default for key, each in inspect.signature(type(game)).parameters.items()}
        options = {key: defaults.get(key) for key in game.options} | about["options"]
        raise InputError(
            f"{name} does not fit this game's observation and action layout: it was trained with {options}, "
            f"and this is {game}"
        )


def _refuse_bundled_code(path: Path, network: str) -> None:
    """The current folder is importable, and might be a run folder that someone else has sent."""
    runs = [folder for folder in path.resolve().parents[:2] if (folder / "run.json").exists()]
    module = network.replace(":", ".").partition(".")[0]
    if runs and module.isidentifier() and module != "__main__":
        with current_folder_importable():
            spec = importlib.util.find_spec(module)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        if any(Path(place).resolve().is_relative_to(runs[0]) for place in places if place and Path(place).exists()):
            raise InputError(f"the network {network} lies inside the run folder; if you trust it, move it out")


def _warn_of_other_cards(name: str, about: dict[str, Any], game: Game) -> None:
    if game.cards_hash not in about["cards_hashes"]:
        warnings.warn(f"{name} was trained on another card set, so it may play this one badly", stacklevel=2)
    if (goal := about["options"].get("goal")) != game.options.get("goal"):
        warnings.warn(f"{name} was trained for the goal {goal}, so it may play for this one badly", stacklevel=2)
