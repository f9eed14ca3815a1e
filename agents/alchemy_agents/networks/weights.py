"""Weights files: tensors and a description, with no pickle and no code."""

import hashlib
import importlib.util
import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from alchemy_agents.core.agent import Agent
from alchemy_agents.core.storage import replacing, require_format
from alchemy_agents.core.user_code import AgentError, current_folder_importable
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.agent import agent_for
from alchemy_agents.networks.blueprint import Blueprint, built_in_networks, network_class
from alchemy_agents.networks.history import weights_file
from alchemy_env import Game, InputError
from alchemy_env.formats.files import FilePath, content_hash

WEIGHTS_FORMAT = 2
_SEAL = "description_checksum"


def save_weights(path: Path, actor: Actor, games: Sequence[Game], shaping: float, **trained_for: Any) -> None:
    """`games` are all those trained on, the main one first. `trained_for` is stored as it is, for people."""
    # Copies, since the format refuses tensors that share memory.
    tensors = {name: each.cpu().clone().contiguous() for name, each in actor.network.state_dict().items()}
    about = {
        "format": WEIGHTS_FORMAT,
        "game": games[0].id,
        "network": actor.blueprint.name,
        "network_settings": actor.blueprint.settings,
        "options": games[0].options,
        "layout_hash": games[0].layout_hash,
        "cards_hashes": sorted({game.cards_hash for game in games}),
        "shaping": shaping,
        "trained_for": trained_for,
        "checksum": _checksum(tensors),
    }
    about[_SEAL] = content_hash(json.dumps(about))
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"alchemy": json.dumps(about)}))


def _checksum(tensors: Mapping[str, torch.Tensor]) -> str:
    return hashlib.sha256(save(dict(tensors))).hexdigest()[:16]


def read_weights(source: FilePath) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """The description, in the newest format's terms, and the tensors."""
    path = weights_file(source)
    if not path.is_file():
        raise InputError(f"there are no weights at {path}; give a run folder or a .safetensors file")
    try:
        with safe_open(path, "pt") as file:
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
    **dict.fromkeys(("network_settings", "options"), dict),
    "cards_hashes": list,
    "shaping": int | float,
}


def load_agent(source: FilePath, name: str, game: Game, seed: int) -> Agent:
    """The agent in a weights file, a run folder or `FOLDER@STEPS`."""
    about, tensors = read_weights(source)
    if about["game"] != game.id:
        raise InputError(f"{name} was trained on {about['game']}, and cannot play {game.id}")
    blueprint = Blueprint(about["network"], about["network_settings"])
    if blueprint.name not in built_in_networks(game):
        _refuse_bundled_code(weights_file(source), blueprint.name)
    kind = network_class(blueprint.name, game)
    if not getattr(kind, "plays_any_table", False):
        if about["layout_hash"] != game.layout_hash and not getattr(kind, "plays_any_layout", False):
            raise InputError(
                f"{name} does not fit this game's observation and action layout: it was trained with "
                f"{about['options']}, and this is {game}"
            )
        _warn_of_other_cards(name, about, game)
    try:
        actor = Actor.build(blueprint, game)
        actor.network.load_state_dict(tensors)
    except (RuntimeError, AgentError) as error:
        raise InputError(
            f"{name} does not fit the network {blueprint.name}: {' '.join(str(error).split())[:300]}"
        ) from None
    if blueprint.name not in built_in_networks(game):
        actor.check(game)  # its code may have changed since it was trained
    return agent_for(name, game, seed, actor, about["shaping"])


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
