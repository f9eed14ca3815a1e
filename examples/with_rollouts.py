"""A masked DQN in one file, on self-play from `Rollouts`:  python examples/with_rollouts.py [updates]"""

import copy
import sys

import numpy as np
import torch
from torch import nn

from alchemy_agents import Rollouts, evaluate
from alchemy_env import sample_legal

GAMES, STEPS, MINIBATCH, MEMORY = 128, 8, 256, 50_000
GAMMA, SHAPING = 0.9, 4.0
FIELDS = ("observation", "action", "next_observation", "next_action_mask", "reward", "discount")


def main(updates=400):
    torch.manual_seed(0)
    rng, rollouts = np.random.default_rng(0), Rollouts("duel", GAMES, "self", seed=0)
    game = rollouts.game
    units = torch.tensor(game.observation.per_entry("unit"))
    layers = nn.Linear(game.observation.size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
    network = nn.Sequential(*layers, nn.Linear(128, len(game.action_names)))
    target, optimizer = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 1e-3)

    @torch.no_grad()
    def best(observation, mask):
        return network(torch.as_tensor(observation) / units).masked_fill(~torch.as_tensor(mask), -torch.inf).argmax(1)

    def play(decisions):
        return best(decisions.observation, decisions.action_mask).numpy()

    def explore(decisions):
        wanders = rng.random(len(decisions)) < max(0.1, 1 - 4 * update / updates)
        return np.where(wanders, sample_legal(decisions.action_mask, rng), play(decisions))

    memory, stored = {}, 0
    for update in range(updates):
        new = rollouts.collect(explore, STEPS)  # each seat's own transitions, the loser's too
        discount = GAMMA**new.turns
        columns = vars(new) | {
            "reward": new.reward + SHAPING * (discount * new.next_potential - new.potential),
            "discount": discount * ~new.terminated,  # a truncated game is not over for the value
            "next_action_mask": new.next_action_mask | (new.terminated | new.truncated)[:, None],
        }
        for name in FIELDS:
            ring = memory.setdefault(name, np.zeros((MEMORY, *columns[name].shape[1:]), columns[name].dtype))
            ring[(stored + np.arange(len(new))) % MEMORY] = columns[name]
        stored += len(new)

        for _ in range(GAMES * STEPS // MINIBATCH * 2):
            picks = rng.integers(min(stored, MEMORY), size=MINIBATCH)
            seen, action, then, mask, reward, discount = (torch.as_tensor(memory[name][picks]) for name in FIELDS)
            with torch.no_grad():  # double DQN: one network picks the next action, and the other values it
                goal = reward + discount * target(then / units).gather(1, best(then, mask)[:, None])[:, 0]
            loss = nn.functional.smooth_l1_loss(network(seen / units).gather(1, action[:, None])[:, 0], goal.float())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if update % 10 == 0:
            target.load_state_dict(network.state_dict())
    return evaluate("duel", [play, "random"], games=1000)


if __name__ == "__main__":
    print(main(*map(int, sys.argv[1:])))
