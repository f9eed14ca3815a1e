"""Weights files: tensors and a description, with no pickle and no code."""

import copy
import hashlib
import importlib.util
import inspect
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from alchemy_agents.core.agent import Agent, game_of
from alchemy_agents.core.classes import is_importable, name_of
from alchemy_agents.core.storage import replacing, require_format
from alchemy_agents.core.user_code import AgentError, current_folder_importable, guarding
from alchemy_agents.networks.actor import Actor, at_rest
from alchemy_agents.networks.agent import agent_for
from alchemy_agents.networks.blueprint import Blueprint, built_in_networks
from alchemy_agents.networks.contract import check_members
from alchemy_agents.networks.graph import actor_from, plays_alike, record
from alchemy_agents.networks.history import weights_file
from alchemy_env import AlchemyEnv, Batch, Game, InputError, make_game
from alchemy_env.errors import number, shown
from alchemy_env.formats.files import FilePath, content_hash, known_name, plain_data, user_path

WEIGHTS_FORMAT = 3
TRACKS = PLAIN, ASSISTED = "plain", "assisted"
_SEAL = "description_checksum"


def save_agent(
    network: nn.Module,
    game: Game | AlchemyEnv | Batch | str,
    path: FilePath,
    settings: Mapping[str, Any] | None = None,
    *,
    track: str = ASSISTED,
    shaping: float = 0.0,
    skip_forced: bool = False,
    **trained_for: Any,
) -> None:
    """Write a network from any loop as a `.safetensors` file that `make_agent` opens, in place of any earlier one.

    `settings` are the keywords that its class was given beside the game. Say `track="plain"` if it learnt on that
    track, `shaping` for the weight of a potential that its values lack, and `skip_forced` if its memory never saw
    forced moves. Further keywords, such as `steps`, `positions`, `seconds` and `uses_simulator`, are stored as they
    are.
    """
    game, file = make_game(game) if isinstance(game, str) else game_of(game), user_path(path)
    if not isinstance(network, nn.Module):
        raise InputError(f"save_agent takes a torch.nn.Module, not {shown(network)}")
    if file.suffix != ".safetensors":
        raise InputError(f"{path}: the name of a weights file ends in .safetensors")
    if isinstance(network, Actor):
        blueprint: Blueprint = network.blueprint
        network = network.network
    else:
        name = name_of(type(network))
        built_in = {found: key for key, found in built_in_networks(game).items()}
        blueprint = Blueprint(built_in.get(name, name), dict(settings or {}))
    with at_rest(network):
        actor = Actor(network, blueprint, game)
        check_members(network, actor.title)
        actor.check(game)
        if not all(each.isfinite().all() for each in network.state_dict().values()):
            raise InputError(f"{actor.title} holds NaN or infinity, so it is not saved")
        try:
            is_rebuilt = plays_alike(actor, _built(blueprint, network.state_dict(), game), game)
        except (InputError, AgentError):
            is_rebuilt = False
        trained_for["track"] = ASSISTED if actor.traits.assisted else known_name("track", track, TRACKS)
        file.parent.mkdir(parents=True, exist_ok=True)
        save_weights(
            file,
            actor,
            [game],
            number("shaping", shaping, 0, 1e6),
            trained_for | {"skip_forced": skip_forced},
            is_rebuilt,
        )


def save_weights(
    path: Path,
    actor: Actor,
    games: Sequence[Game],
    shaping: float,
    trained_for: Mapping[str, Any],
    is_rebuilt: bool = True,
) -> None:
    """`games` are all those trained on, the main one first. `is_rebuilt`: the blueprint makes this very network."""
    # Copies, since the format refuses tensors that share memory.
    tensors = {name: each.cpu().clone().contiguous() for name, each in actor.network.state_dict().items()}
    name = actor.blueprint.name
    about = {
        "format": WEIGHTS_FORMAT,
        "game": games[0].id,
        "network": name,
        "network_settings": actor.blueprint.settings if is_rebuilt else None,
        "options": games[0].options,
        "layout_hash": games[0].layout_hash,
        "cards_hashes": sorted({game.cards_hash for game in games}),
        "shaping": shaping,
        "trained_for": dict(trained_for),
        "checksum": _checksum(tensors),
    }
    if not is_rebuilt or not (name in built_in_networks(games[0]) or is_importable(name)):
        about["graph"] = record(actor, games[0])
    try:
        about[_SEAL] = content_hash(json.dumps(about := plain_data(about)))
    except TypeError as error:
        raise InputError(f"{path}: what is stored beside the weights must be plain data ({error})") from None
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"alchemy": json.dumps(about)}))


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
        if about["format"] == 1:
            sizes = {"hidden": about["hidden"]} | ({"slot_width": width} if (width := about["slot_width"]) else {})
            about |= {"network": "slots" if width else "mlp", "network_settings": sizes, "trained_for": {}}
        elif about["checksum"] != _checksum(tensors) or seal not in (None, content_hash(json.dumps(about))):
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
    "network_settings": dict | None,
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
    if actor.blueprint.name not in built_in_networks(game):
        actor.check(game)  # its code may have changed since it was trained
    # Earlier formats recorded no track, nor every aid, so only the value learner's weights are known to be plain.
    is_plain = about["trained_for"].get("learner") == "value"
    trained_for = {"track": PLAIN if is_plain else ASSISTED, "uses_simulator": is_plain} | about["trained_for"]
    return agent_for(name, game, seed, actor, about["shaping"], trained_for)


def _actor_for(about: dict[str, Any], tensors: dict[str, Tensor], source: FilePath, game: Game, network: Any) -> Actor:
    settings = about["network_settings"]
    if isinstance(network, nn.Module):
        with guarding("copying the network"):  # the user may go on training theirs
            own = copy.deepcopy(network).cpu()
        return _loaded(Actor(own, Blueprint(name_of(type(network)), settings or {}), game), tensors)
    if network is not None and not isinstance(network, type):
        raise InputError(f"network must be a class or an instance of torch.nn.Module, not {shown(network)}")
    blueprint = Blueprint(about["network"] if network is None else name_of(network), settings or {})
    try:
        if settings is None:
            raise InputError(f"the network {blueprint.name} was made from more than its game")
        if blueprint.name not in built_in_networks(game):
            _refuse_bundled_code(weights_file(source), blueprint.name)
        actor = _built(blueprint, tensors, game)
        # Another class may have that name by now, as when a notebook's cell has been edited.
        is_checkable = network is None and about.get("graph") and about["cards_hashes"] == [game.cards_hash]
        is_checkable = is_checkable and about["layout_hash"] == game.layout_hash
        if not is_checkable or plays_alike(actor, actor_from(about["graph"], tensors, blueprint, game), game):
            return actor
    except InputError as error:
        if "graph" not in about or (network is not None and settings is not None):
            raise
        if about["graph"] is None:
            wanted = "YourClass" + "(...)" * (settings is None)
            raise InputError(f"{error}; hand it over with make_agent(path, env, network={wanted})") from None
    with guarding("the graph in these weights"):
        return actor_from(about["graph"], tensors, blueprint, game)


def _built(blueprint: Blueprint, tensors: Mapping[str, Tensor], game: Game) -> Actor:
    try:
        return _loaded(Actor.build(blueprint, game), tensors)
    except AgentError as error:
        raise InputError(str(error)) from None


def _loaded(actor: Actor, tensors: Mapping[str, Tensor]) -> Actor:
    try:
        actor.network.load_state_dict(tensors)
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
