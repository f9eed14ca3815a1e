"""PPO learns to build Opus's goal from the win alone. One file to fork, on `alchemy_env` and torch.

    python examples/ppo_opus.py --steps 10000000 --seed 0

It is a simpler form of `alchemy train opus`, without the trading. A win is some 700 rounds away, so plain PPO never
sees one. Three things change that:

1. Games start a random number of recipes back from the goal (a reverse curriculum).
2. The critic predicts the log of the value, and advantages are shares of the value.
3. The policy reads the critic's gradient, which says what each card in the hand is worth.
"""

import argparse
import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from alchemy_env import Batch, make_game, sample_legal

GAMES, ROLLOUT_STEPS, MINIBATCH = 512, 16, 2048
GAME_ROUNDS = (60, 100, 140)  # short, for many starts; unequal, so that they do not all start at once
LEARNING_RATE, WEIGHT_DECAY, MOMENTUM = 0.01, 0.03, 0.95
GAMMA, LAMBDA = 0.99, 0.85  # for each round
CLIP_RANGE, FIRST_ENTROPY, FINAL_ENTROPY = 0.2, 0.02, 0.002
LEVELS, WIDTH = 3, 64
MOST_LOG_ERROR = 1.5
ILLEGAL = -1e4


class Network(nn.Module):
    """Each of the critic's units responds to a group of hand cards, and the table gates the units."""

    def __init__(self, game):
        super().__init__()
        self.cards, self.substances = len(game.cards.names), len(game.cards.substance_names)
        self.table_at = game.observation.slices["tables"].start
        # The actions of a game without trading come first: productions, discards, and the end of the turn.
        self.productions, self.actions = game.action_layout["produce"].stop, game.action_layout["end_turn"].stop
        self.read_table = nn.Linear(LEVELS * self.substances, WIDTH)
        self.read_hand = nn.Linear(LEVELS * self.cards, WIDTH, bias=False)
        self.gate, self.shift, self.base = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)
        self.policy = nn.Linear(WIDTH, self.actions)
        self.weigh_worth = nn.Parameter(torch.tensor([-2.0, 0.0]))
        with torch.no_grad():
            for layer, scale in ((self.gate, 0.1), (self.base, 0.1), (self.policy, 0.01)):
                layer.weight *= scale
                layer.bias.zero_()
            self.base.bias -= 5

    def encode(self, observations):
        """Whether the hand and the own table hold at least one, two and three of each card."""
        hand, table = observations[:, : self.cards], observations[:, self.table_at : self.table_at + self.substances]
        return torch.from_numpy(np.hstack([counts > level for counts in (hand, table) for level in range(LEVELS)]))

    def forward(self, inputs):
        """The logits, and the log of the value."""
        hand, table = inputs.float().split([LEVELS * self.cards, LEVELS * self.substances], dim=1)
        context, hand_weights = self.read_table(table).relu(), 1.5 * self.read_hand.weight
        gate, drive = 0.3 * self.gate(context), torch.addmm(self.shift(context), hand, hand_weights.T)
        log_value = self.base(context)[:, 0] + (gate * functional.silu(drive)).sum(dim=1)

        # A card's worth is the gradient of the log value by the input for its last copy.
        with torch.no_grad():
            opened = drive.sigmoid()
            slopes = (gate * opened * (1 + drive * (1 - opened))) @ hand_weights
            (first, second, third), (_, has_two, has_three) = slopes.chunk(LEVELS, 1), hand.chunk(LEVELS, 1)
            worth = first.lerp(second, has_two).lerp(third, has_three)
            linear, logarithmic = 30 * worth, (200 * worth.relu() + 1).log()

        # The policy's gradient is far noisier than the critic's, and is kept out of the critic's layers.
        produce, discard, end_turn = self.policy(context.detach()).split([self.productions, self.cards, 1], dim=1)
        discard = discard + self.weigh_worth[0] * linear + self.weigh_worth[1] * logarithmic
        # A production is seldom legal, so its logit learns slowly, or it would run away on a few samples.
        return torch.cat([3 + 0.25 * produce, discard, end_turn], dim=1), log_value

    def evaluate(self, inputs, masks):
        logits, log_value = self(inputs)
        return logits.masked_fill(~masks, ILLEGAL).log_softmax(dim=1), log_value

    @torch.no_grad()
    def value(self, observations):
        return as_value(self(self.encode(observations))[1])

    @torch.no_grad()
    def act(self, decisions):
        """Actions for anything with an `observation` and an `action_mask`, and what the update needs of them."""
        inputs, masks = self.encode(decisions.observation), torch.from_numpy(decisions.action_mask[:, : self.actions])
        log_probs, log_value = self.evaluate(inputs, masks)
        totals = log_probs.softmax(dim=1).cumsum(dim=1)
        actions = (totals <= 0.999999 * torch.rand(len(totals), 1) * totals[:, -1:]).sum(dim=1)
        return actions, (inputs, masks, actions, log_probs.gather(1, actions[:, None])[:, 0], as_value(log_value))


def as_value(log_value):
    return log_value.clamp(-60, 0).exp()


class Muon:
    """Steps along the orthogonalised momentum (Jordan et al., 2024), which gives rare cards as much say as others."""

    def __init__(self, matrices):
        self.momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}

    @torch.no_grad()
    def step(self, learning_rate):
        for matrix, momentum in self.momenta.items():
            direction = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
            direction /= direction.norm().clamp(min=1e-7)
            for _ in range(5):  # a polynomial that pushes every singular value toward 1
                gram = direction @ direction.T
                direction = 3.4445 * direction + (2.0315 * gram @ gram - 4.775 * gram) @ direction
            matrix.mul_(1 - learning_rate * WEIGHT_DECAY).sub_(direction, alpha=learning_rate)


def step_round(games, actions, rng):
    """Seat 0 moves, and its rival discards at random. Also returns who won, and the step that may have truncated."""
    step = games.step(actions)
    won, is_rivals = step.rewards[:, 0] > 0, step.player != 0
    idle = slice(games.action_layout["discard"].start, games.action_layout["end_turn"].stop)
    # The rival never holds more than one card too many, so its turn is one step. Only that step ends a round.
    return games.step(idle.start + sample_legal(step.action_mask[:, idle] | ~is_rivals[:, None], rng), is_rivals), won


def collect(network, games, step, rng):
    """One rollout, as flat tensors with the λ-return last; and the step after it."""
    rows, rounds, outcomes = [], [], torch.full((ROLLOUT_STEPS, GAMES), torch.nan)
    for outcome in outcomes:
        actions, row = network.act(step)
        turn = step.turn
        step, won = step_round(games, actions.numpy(), rng)
        rows.append(row)
        rounds.append(torch.from_numpy(step.turn > turn))
        outcome[won] = 1
        if step.truncated.any():  # a game that is cut short is worth the value of its last position
            outcome[step.truncated] = GAMMA * network.value(step.final_observation[:, 0])

    *columns, values = (torch.stack(column) for column in zip(*rows, strict=True))
    returns = torch.empty_like(values)
    next_value = next_return = network.value(step.observation)
    for now in reversed(range(ROLLOUT_STEPS)):
        going_on = GAMMA ** rounds[now] * next_value.lerp(next_return, LAMBDA ** rounds[now])
        returns[now] = torch.where(outcomes[now].isnan(), going_on, outcomes[now])
        next_value, next_return = values[now], returns[now]
    return [column.flatten(0, 1) for column in (*columns, values, returns)], step


def ppo_loss(network, inputs, masks, actions, old_log_prob, advantage, returns, entropy_weight):
    log_probs, log_value = network.evaluate(inputs, masks)
    ratio = (log_probs.gather(1, actions[:, None])[:, 0] - old_log_prob).exp()
    policy_loss = -torch.min(advantage * ratio, advantage * ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE))
    entropy = -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)

    # The Itakura–Saito divergence: a relative error that, like the squared one, is least at the mean of the returns.
    error = returns.log() - log_value
    capped = error.clamp(max=MOST_LOG_ERROR)
    value_loss = capped.expm1() - capped + (error - capped) * math.expm1(MOST_LOG_ERROR)
    return (policy_loss - entropy_weight * entropy + value_loss).mean()


def train(game, steps, seed):
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Network(game)
    muon = Muon([layer.weight for layer in (network.read_table, network.read_hand, network.gate, network.shift)])
    adam = torch.optim.Adam([each for each in network.parameters() if each not in muon.momenta], eps=1e-5, fused=True)
    games = Batch([game.replace(max_rounds=rounds) for rounds in GAME_ROUNDS], GAMES)
    step, deals = games.reset(seed=seed, scramble="any"), Batch(game, 64).reset(seed=seed).observation

    updates = math.ceil(steps / (GAMES * ROLLOUT_STEPS))
    for update in range(updates):
        progress = update / updates
        learning_rate = adam.param_groups[0]["lr"] = LEARNING_RATE * min(1, (1 - progress) / 0.7)
        entropy_weight = FIRST_ENTROPY + progress * (FINAL_ENTROPY - FIRST_ENTROPY)
        (*columns, values, returns), step = collect(network, games, step, rng)
        advantage = (returns / values - 1).clamp(max=2)
        columns += [(advantage - advantage.mean()) / (advantage.std() + 1e-8), returns]
        for rows in torch.randperm(len(returns)).split(MINIBATCH):
            network.zero_grad()
            ppo_loss(network, *(column[rows] for column in columns), entropy_weight).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            muon.step(learning_rate)
            adam.step()
        if (update + 1) % max(1, updates // 10) == 0:
            rounds = network.value(deals).log().mean() / math.log(GAMMA)
            print(f"{(update + 1) * len(returns):>11,} steps: the critic puts a win {rounds:.0f} rounds after the deal")
    return network


def rounds_to_win(network, game, count, seed):
    """On real deals, for each game that it finishes."""
    games, rng, rounds = Batch(game, count), np.random.default_rng(seed), np.zeros(count, int)
    step, is_first = games.reset(seed=seed), np.ones(count, bool)
    while is_first.any():
        turn = step.turn
        step, won = step_round(games, network.act(step)[0].numpy(), rng)
        rounds[won & is_first] = turn[won & is_first] // 2 + 1
        is_first &= ~(won | step.truncated)
    return rounds[rounds > 0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cards", help='a card file, or "market"')
    parser.add_argument("--goal", help="a nearer goal, such as latona")
    parser.add_argument("--games", type=int, default=100, help="real deals to play at the end")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    game = make_game("opus", cards=arguments.cards, goal=arguments.goal, max_offers=0)
    rounds = rounds_to_win(train(game, arguments.steps, arguments.seed), game, arguments.games, arguments.seed + 1)
    pace = f", in a median of {np.median(rounds):.0f} rounds" if len(rounds) else ""
    print(f"It finished {len(rounds)} of {arguments.games} real deals{pace}.")


if __name__ == "__main__":
    main()
