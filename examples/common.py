"""What all the examples share: their flags, a small network, and the closing match against random."""

import argparse
from collections.abc import Callable
from typing import Any

import gymnasium
import torch
from torch import nn

from alchemy_agents import Decisions, evaluate
from alchemy_agents.interop.adapters import ScaledObservation, Scaler, ShapedReward
from alchemy_env import make_game

GAMMA, GAE_LAMBDA, LEARNING_RATE, MASKED = 0.97, 0.7, 1e-3, -1e8
# A short goal and no trading make Opus learnable in minutes.
OPTIONS: dict[str, dict[str, Any]] = {"duel": {}, "opus": {"goal": "latona", "max_offers": 0, "max_rounds": 500}}


def flags(description: str | None, steps: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("game", choices=OPTIONS, nargs="?", default="duel")
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--games", type=int, default=1000, help="in the closing match")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    return parser.parse_args()


def one_seat(game: str, with_mask: bool = False) -> gymnasium.Env[Any, Any]:
    """One seat against random. An illegal action raises, which shows that the trainer respects the mask."""
    name = f"alchemy_agents:alchemy/{game.title()}-v0"
    env = gymnasium.make(name, opponent="random", illegal="raise", **OPTIONS[game])
    return ScaledObservation(ShapedReward(env, GAMMA), with_mask)


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))


def report(args: argparse.Namespace, logits_for: Callable[[torch.Tensor], torch.Tensor]) -> None:
    """Play the trained network against random, in the plain game."""
    scale = Scaler(make_game(args.game))

    @torch.no_grad()
    def trained(decisions: Decisions) -> Any:
        logits = logits_for(torch.from_numpy(scale(decisions.observation)))
        logits = logits.masked_fill(~torch.from_numpy(decisions.action_mask), MASKED)
        return torch.distributions.Categorical(logits=logits).sample().numpy()

    print(evaluate(args.game, [trained, "random"], args.games, **OPTIONS[args.game]))
