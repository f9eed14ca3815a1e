"""Self-play PPO for Duel in one file, on `alchemy_env` and torch alone. Copy it, and change what you like.

    python examples/ppo_duel.py --seed 1

It follows the default run of `alchemy train duel`: one network plays both seats, and the only reward is the result.
"""

import argparse
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from alchemy_env import duel_v0, sample_legal


@dataclass
class Settings:
    seed: int = 0
    steps: int = 8_000_000
    games: int = 512  # played side by side
    rollout_steps: int = 32
    minibatch: int = 4096
    learning_rate: float = 0.012  # it falls to 0
    weight_decay: float = 0.01
    gamma: float = 0.9975  # for each turn that ends
    gae_lambda: float = 0.77  # likewise
    clip_range: float = 0.2
    entropy: float = 0.03  # the weight of the entropy bonus, which falls to `final_entropy`
    final_entropy: float = 0.005
    value_weight: float = 0.5
    out: str = "ppo_duel.pt"


CARDS, SLOTS = 9, ("own1", "own2", "center1", "center2", "center3", "rival1", "rival2")
FACES = 2 * CARDS  # a card, and which of its ends faces the mover
ROW_OF_SLOT = F.one_hot(torch.tensor([0, 0, 1, 1, 1, 2, 2])).float()
ROLES = ("rotate", "play 1", "play 2", "leave own", "enter own", "leave rival", "enter rival")
INPUTS = 3 * FACES + FACES + 2 * 3 * CARDS + CARDS + 2 * CARDS + 8 * 7 + 16


def action_links(game):
    """Actions × scores: which roles of which slots, and which kind of action, add up to each action's logit."""
    by_slot, kinds = torch.zeros(len(game.moves), len(SLOTS), len(ROLES)), []
    for action, move in enumerate(game.moves):
        if len(move.slots) == 2:
            home = move.slots[0].rstrip("12")
            roles = [f"leave {home}", f"enter {home}"]
        else:
            roles = [f"play {move.number}" if move.kind == "play" else "rotate"] * len(move.slots)
        for slot, role in zip(move.slots, roles, strict=True):
            by_slot[action, SLOTS.index(slot), ROLES.index(role)] = 1
        kinds.append(move.kind if move.slots else move.name)
    by_kind = F.one_hot(torch.from_numpy(np.unique(kinds, return_inverse=True)[1]))
    return torch.cat([by_slot.flatten(1), by_kind], dim=1)


class Network(nn.Module):
    """Its inputs and its scores go by card and not by slot, so what it learns of a card holds wherever that lies."""

    def __init__(self, game):
        super().__init__()
        self.layout, links = game.observation, action_links(game)
        self.register_buffer("links", links)
        self.body = nn.Sequential(nn.Linear(INPUTS, 192), nn.ReLU(), nn.Linear(192, 128), nn.ReLU())
        self.face_scores = nn.Linear(128, FACES * len(ROLES))
        self.kind_scores = nn.Linear(128, links.shape[1] - len(SLOTS) * len(ROLES))
        self.value = nn.Linear(128, 1)
        with torch.no_grad():  # so that the first policy is nearly uniform
            for head in (self.face_scores, self.kind_scores):
                head.weight *= 0.1
                head.bias.zero_()

    def preprocess(self, observation):
        """The inputs of the body, and the face that lies in each slot."""
        part = {name: observation[:, where] for name, where in self.layout.slices.items()}
        cards = part["cards"].unflatten(1, (len(SLOTS), CARDS)).float()
        face = 2 * cards.argmax(dim=2) + part["top_faces_me"].long()
        faces, cards = F.one_hot(face, FACES).float().mT, cards.mT
        stage = 4 * part["actions_left"] + 2 * part["rotated"] + part["ability_used"]
        inputs = [
            faces @ ROW_OF_SLOT,
            (faces * part["token"][:, None]).sum(dim=2),
            (cards * part["locked"][:, None]) @ ROW_OF_SLOT,
            (cards * part["swapped"][:, None]) @ ROW_OF_SLOT,
            (cards * part["played"][:, None]).sum(dim=2),
            part["characters"],
            F.one_hot(part["inventories"].long(), 7),
            F.one_hot(stage.long(), 16),
        ]
        return torch.cat([each.flatten(1).float() for each in inputs], dim=1), face

    def score(self, inputs, face):
        """The logits, and the mover's value."""
        features = self.body(inputs)
        by_face = self.face_scores(features).unflatten(1, (FACES, len(ROLES)))
        by_slot = by_face.gather(1, face[:, :, None].expand(-1, -1, len(ROLES)))
        scores = torch.cat([by_slot.flatten(1), self.kind_scores(features)], dim=1)
        return F.linear(scores, self.links), self.value(features)[:, 0]

    def forward(self, observation):
        return self.score(*self.preprocess(observation))


class Muon(torch.optim.Optimizer):
    """Each matrix follows its orthogonalised momentum (Jordan et al., 2024). Torch's own is slow without bfloat16."""

    def __init__(self, matrices, lr, weight_decay):
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 0.05)
            direction = matrix.grad.lerp(momentum, 0.95)
            direction /= direction.norm().clamp(min=1e-7)
            for _ in range(5):  # a Newton-Schulz iteration, which pushes every singular value toward 1
                gram = direction @ direction.T
                direction = 3.4445 * direction + (2.0315 * gram @ gram - 4.775 * gram) @ direction
            matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])


def masked_log_probs(logits, mask):
    return logits.masked_fill(~mask, -1e8).log_softmax(dim=1)


@torch.no_grad()
def collect(network, games, step, settings):
    """A rollout as flat tensors, with its advantages and returns; and the games' latest step."""
    rollout, outcomes = [], []
    for _ in range(settings.rollout_steps):
        inputs, face = network.preprocess(torch.from_numpy(step.observation))
        logits, value = network.score(inputs, face)
        mask = torch.from_numpy(step.action_mask)
        log_probs = masked_log_probs(logits, mask)
        action = (log_probs - (-torch.rand_like(log_probs).log()).log()).argmax(dim=1)  # the Gumbel-max trick
        rollout.append((inputs, face, mask, action, log_probs.gather(1, action[:, None])[:, 0], value))
        before, step = step, games.step(action.numpy())
        reward = step.rewards[np.arange(settings.games), before.player]
        outcome = reward, step.terminated, step.truncated, step.player != before.player
        outcomes.append(tuple(map(torch.from_numpy, outcome)))

    *columns, values = (torch.stack(column) for column in zip(*rollout, strict=True))
    advantages, advantage = torch.zeros_like(values), 0
    next_value = network(torch.from_numpy(step.observation))[1]
    for now in reversed(range(settings.rollout_steps)):
        reward, terminated, truncated, turn_ended = outcomes[now]
        # What a position is worth to one player, it costs the other. So the sign flips when the turn ends.
        discount = torch.where(turn_ended, -settings.gamma, 1.0) * ~terminated
        td_error = reward + discount * next_value - values[now]
        advantage = td_error + discount * torch.where(turn_ended, settings.gae_lambda, 1.0) * advantage
        advantage = advantage * ~truncated  # a game that hit its limit is no draw: its last value stands
        advantages[now], next_value = advantage, values[now]
    standardised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return [each.flatten(0, 1) for each in (*columns, standardised, advantages + values)], step


def ppo_loss(network, minibatch, entropy_weight, settings):
    inputs, face, mask, action, old_log_prob, advantage, returns = minibatch
    logits, value = network.score(inputs, face)
    log_probs = masked_log_probs(logits, mask)
    ratio = (log_probs.gather(1, action[:, None])[:, 0] - old_log_prob).exp()
    clipped_ratio = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
    policy_loss = -torch.min(advantage * ratio, advantage * clipped_ratio).mean()
    entropy = -(log_probs.softmax(dim=1) * log_probs).sum(dim=1).mean()
    return policy_loss - entropy_weight * entropy + settings.value_weight * F.mse_loss(value, returns)


def train(settings):
    torch.manual_seed(settings.seed)
    games = duel_v0.batch(settings.games)
    network, step = Network(games.game), games.reset(seed=settings.seed)
    matrices = {layer.weight: None for layer in network.body if isinstance(layer, nn.Linear)}
    others = [each for each in network.parameters() if each not in matrices]
    options = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
    optimizers = Muon(list(matrices), **options), torch.optim.AdamW(others, eps=1e-5, **options)

    rollout_size = settings.games * settings.rollout_steps
    for update, done in enumerate(range(0, settings.steps, rollout_size)):
        progress = done / settings.steps
        entropy_weight = settings.entropy + progress * (settings.final_entropy - settings.entropy)
        rollout, step = collect(network, games, step, settings)
        for rows in torch.randperm(rollout_size).split(settings.minibatch):
            loss = ppo_loss(network, [each[rows] for each in rollout], entropy_weight, settings)
            network.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - progress)
                optimizer.step()
        if update % 20 == 0:
            print(f"{done:>11,} steps: {win_rate_against_random(network):.0%} against random play", flush=True)
    return network


@torch.no_grad()
def win_rate_against_random(network, count=200):
    """The network plays its likeliest actions, in one game on each of `count` deals, from alternating seats."""
    games, rng = duel_v0.batch(count), np.random.default_rng(0)
    step, seat, results = games.reset(seed=2**31), np.arange(count) % 2, np.full(count, np.nan)
    while np.isnan(results).any():
        logits, _ = network(torch.from_numpy(step.observation))
        best = masked_log_probs(logits, torch.from_numpy(step.action_mask)).argmax(dim=1).numpy()
        step = games.step(np.where(step.player == seat, best, sample_legal(step.action_mask, rng)))
        is_first_end = np.isnan(results) & (step.terminated | step.truncated)
        results[is_first_end] = step.rewards[is_first_end, seat[is_first_end]] > 0
    return results.mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for field in fields(Settings):
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=field.type, default=field.default)
    chosen = Settings(**vars(parser.parse_args()))
    torch.set_num_threads(1)
    trained = train(chosen)
    torch.save(trained.state_dict(), chosen.out)
    print(f"It wins {win_rate_against_random(trained):.0%} against random play. Its weights are in {chosen.out}")
