"""Pickle-free weights files, and the agent that plays from one."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from alchemy_agents.core.agent import Agent, Request
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.storage import replacing, require_format
from alchemy_agents.ppo.policy import LeanPolicy
from alchemy_agents.search.leaves import NetworkJudge
from alchemy_env import AlchemyEnv, Game, InputError
from alchemy_env.jit.fields import Array

WEIGHTS_FORMAT = 1
WEIGHTS_FILE = "weights.safetensors"


def sample_actions(probabilities: Array, rng: np.random.Generator) -> Array:
    """One draw from each row. An action of probability 0 is never drawn."""
    totals = probabilities.cumsum(axis=1)
    draws = rng.random((len(totals), 1), np.float32) * np.float32(0.999999) * totals[:, -1:]
    return np.asarray((totals > draws).argmax(axis=1))


class NetworkAgent(Agent):
    """Plays a network's likeliest action, or draws from its distribution if `samples` is set."""

    def __init__(self, name: str, game: Game, seed: int, policy: LeanPolicy, shaping: float = 0.0) -> None:
        super().__init__(name, game, seed)
        self.policy = policy
        self.samples = kit_for(game).knowledge.hides_cards
        self.judge = NetworkJudge(game, self.network, shaping)

    def network(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """Probabilities, and the critic's raw output."""
        with torch.inference_mode():
            device = self.policy.value_net.weight.device  # `policy.device` walks all the modules
            inputs = (torch.as_tensor(array, device=device) for array in (observations, masks))
            log_probs, values = self.policy.assess(*inputs)
            return log_probs.softmax(dim=1).cpu().numpy(), values.cpu().numpy()

    def choose(self, request: Request) -> Array:
        masks = request.positions.legal[request.rows]
        actions: Array = masks.argmax(axis=1)
        if len(free := np.flatnonzero(masks.sum(axis=1) > 1)):
            odds, _ = self.network(request.positions.observe(request.rows[free]), masks[free])
            actions[free] = sample_actions(odds, self.rng) if self.samples else odds.argmax(axis=1)
        return actions

    def weights(self) -> dict[str, Any]:
        return self.policy.state_dict()

    def assess(self, env: AlchemyEnv) -> tuple[Array, float]:
        """The probability of each action, and the expected return, for whoever decides now."""
        request = self.request_for(env)
        priors, values = self.judge.judge_rows(request.positions, request.rows)
        return priors[0], float(np.clip(values[0], -1, 1))


def save_weights(path: Path, policy: LeanPolicy, games: tuple[Game, ...], shaping: float) -> None:
    about = {
        "format": WEIGHTS_FORMAT,
        "game": games[0].id,
        "options": games[0].options,
        "layout_hash": games[0].layout_hash,
        "cards_hashes": sorted({game.cards_hash for game in games}),
        "hidden": policy.net_arch,
        "slot_width": policy.slot_width,
        "shaping": shaping,
    }
    tensors = {name: tensor.cpu().contiguous() for name, tensor in policy.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"alchemy": json.dumps(about)}))


def load_agent(source: Path, name: str, game: Game, seed: int) -> NetworkAgent:
    """The agent in a weights file or a run folder."""
    path = source / WEIGHTS_FILE if source.is_dir() else source
    if not path.is_file():
        raise InputError(f"{name}: there are no weights at {path}; give a run folder or a .safetensors file")
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["alchemy"])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118  (not a dict)
        require_format(path, about["format"], WEIGHTS_FORMAT)
        _check_fit(name, about, game)
        policy = LeanPolicy.blank(game, about["hidden"], about["slot_width"])
        policy.load_state_dict(tensors)
        return NetworkAgent(name, game, seed, policy, about["shaping"])
    except (SafetensorError, OSError, KeyError, TypeError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: not a whole Alchemy weights file ({str(error).splitlines()[0]})") from None


def _check_fit(name: str, about: dict[str, Any], game: Game) -> None:
    if about["game"] != game.id:
        raise InputError(f"{name} was trained on {about['game']}, and cannot play {game.id}")
    if about["layout_hash"] != game.layout_hash:
        raise InputError(
            f"{name} does not fit this game's observation and action layout: it was trained with "
            f"{about['options']}, and this is {game}"
        )
    if game.cards_hash not in about["cards_hashes"]:
        warnings.warn(f"{name} was trained on another card set, so it may play this one badly", stacklevel=2)
    if (goal := about["options"].get("goal")) != game.options.get("goal"):
        warnings.warn(f"{name} was trained for the goal {goal}, so it may play for this one badly", stacklevel=2)
