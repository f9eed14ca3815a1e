"""Exploration by withholding one action for a whole game."""

import numpy as np
import pandas as pd
import pytest
import torch

from alchemy_agents import PPO, make_agent, train
from alchemy_agents.learners.extensions.withholding import Withholding
from alchemy_agents.learners.halving import NOTHING, Halving
from alchemy_agents.learners.td import ValueLearner
from alchemy_env import Batch, InputError, make_game
from alchemy_env.opus.state import NO_CARD
from support import opus_at

SMALL = {"threads": 1, "steps": 8192, "ppo.games": 32, "ppo.rollout_steps": 8, "ppo.minibatch": 128}
SMALL |= {"evaluation.curve_points": 0, "evaluation.opponents": [], "withholding.share": 0.5}
DUEL = SMALL | {"options.max_turns": 4}


def halving_with(results):
    """`results` are wins, truncations and games by action."""
    halving = Halving(20)
    for action, counts in results.items():
        halving.is_candidate[action], halving.results[:, action] = True, torch.tensor(counts)
    return halving


def test_truncated_games_count_as_wins_at_first_and_as_losses_in_the_end():
    halving = halving_with({NOTHING: (500, 0, 1000), 3: (300, 600, 1000), 4: (0, 1000, 1000), 5: (100, 0, 1000)})
    assert halving.ranking.tolist() == [3, NOTHING, 5, 4]
    while not halving.is_over:
        halving.end_round()
    assert halving.ranking.tolist() == [NOTHING]


def test_candidates_that_stall_never_crowd_out_the_one_that_wins_most():
    stalling = dict.fromkeys(range(10), (100, 800, 1000))
    halving = halving_with(stalling | {NOTHING: (270, 0, 1000), 12: (390, 70, 1000)})
    while not halving.is_over:
        halving.end_round()
    assert halving.ranking.tolist() == [12]


def test_withholding_nothing_stays_in_the_running_until_the_last_round():
    halving = halving_with({action: (100 + action, 0, 200) for action in range(20)})
    counts = []
    while not halving.is_over:
        halving.end_round()
        counts.append((len(halving.ranking), NOTHING in halving.ranking))
    assert counts == [(9, True), (5, True), (4, True), (3, True), (1, False)]
    assert halving.ranking[0] == 19


class Watching(PPO):
    def learn(self, rollout, progress):
        by_seat, moments = rollout.extras["withheld_by_seat"], rollout.moments
        withheld = np.take_along_axis(by_seat, moments.player[:-1, :, None], axis=2)[..., 0]
        had_choice = moments.action_mask[:-1].sum(axis=2) > 1
        assert not (had_choice & (rollout.actions == withheld)).any()
        for game, drawn in zip(moments.game[:-1].ravel(), by_seat.reshape(-1, 2), strict=True):
            if not self.halving.is_over and progress > 0.1:
                assert Watching.draws.setdefault(game, drawn.tolist()) == drawn.tolist()
        return super().learn(rollout, progress)


def test_a_seat_does_without_one_action_for_its_whole_game(tmp_path):
    Watching.draws = {}
    train("duel", tmp_path, settings=DUEL | {"learner": Watching})
    assert len({action for drawn in Watching.draws.values() for action in drawn}) > 10
    metrics = pd.read_csv(tmp_path / "metrics.csv")
    assert metrics["policy_loss"][1:3].isna().all()  # the first round only looks
    assert metrics["approx_kl"].max() < 0.1
    assert metrics["candidates"].iloc[-1] == 1
    assert make_agent(tmp_path, make_game("duel")).trained_for["track"] == "plain"


def test_a_resumed_run_keeps_its_candidates(tmp_path):
    train("duel", tmp_path, settings=DUEL, callback=lambda _, row: row["steps"] < 2048)
    train("duel", tmp_path, resume=True)
    assert pd.read_csv(tmp_path / "metrics.csv")["candidates"][7:].is_monotonic_decreasing


class Decided(Withholding):
    """One action has won every game so far."""

    def __init__(self, context, action):
        super().__init__(context)
        self.halving.is_candidate[action] = True
        self.halving.results[[0, 2], action] = 1e9


def test_the_policy_learns_to_avoid_the_winner_without_a_mask(tmp_path):
    deals = Batch(make_game("duel"), 64).reset(seed=0)
    action = int(deals.action_mask.all(axis=0).argmax())
    train("duel", tmp_path, settings=DUEL | {"network": "mlp", "learner": Decided, "learner_settings.action": action})
    log_probs, _ = make_agent(tmp_path, make_game("duel")).policy.assess(deals.observation, deals.action_mask)
    assert log_probs[:, action].max() < -8


def test_opus_keeps_the_winning_card_out_of_its_trades_too(tmp_path):
    env = opus_at(["fire fire water gold earth soul spirit mixing", "silver"])
    settings = {"learner": Decided, "learner_settings.action": env.action_names.index("discard mixing")}
    train("opus", tmp_path, settings=SMALL | settings | {"steps": 2048})
    chances = dict(zip(env.action_names, make_agent(tmp_path, env).assess(env)[0], strict=True))
    assert chances["discard mixing"] == chances["give hand mixing"] == 0
    assert max(chances["discard water"], chances["give hand water"]) > 0


class DecidedValue(ValueLearner):
    def __init__(self, context, action):
        super().__init__(context)
        self.halving.is_candidate[action] = True
        self.halving.results[[0, 2], action] = 1e9


def test_the_value_learner_keeps_the_winning_card_and_so_does_a_run_that_goes_on_from_it(tmp_path):
    env = opus_at(["fire fire water gold earth soul spirit mixing", "silver"], options={"max_offers": 0})
    usual = make_agent("engine", env).act(env)
    assert env.action_names[usual].startswith("discard")
    settings = SMALL | {"preset": "value", "steps": 2048, "starts": "deal", "options.max_offers": 0}
    settings |= {"start_from": "engine", "ppo.learning_rate": 1e-6, "ppo.minibatch": 8192}
    train("opus", tmp_path / "finds", settings=settings | {"learner": DecidedValue, "learner_settings.action": usual})
    assert pd.read_csv(tmp_path / "finds" / "metrics.csv")["withheld"].iloc[-1] == usual
    train(
        "opus", tmp_path / "next", settings=settings | {"start_from": str(tmp_path / "finds"), "withholding.share": 0}
    )
    for run in ("finds", "next"):
        agent = make_agent(tmp_path / run, env)
        assert agent.act(env) != usual
        agent.kept = NO_CARD
        assert agent.act(env) == usual


def test_the_value_learners_resumed_search_keeps_its_candidates(tmp_path):
    settings = SMALL | {"preset": "value", "options.cards": "short", "options.max_offers": 0, "steps": 4096}
    train("opus", tmp_path, settings=settings, callback=lambda _, row: row["steps"] < 1280)
    train("opus", tmp_path, resume=True)
    candidates = pd.read_csv(tmp_path / "metrics.csv")["candidates"]
    assert candidates[3:].is_monotonic_decreasing
    assert candidates[5] > 1 == candidates.iloc[-1]


def test_duels_value_learner_refuses_to_withhold(tmp_path):
    with pytest.raises(InputError, match="cannot withhold"):
        train("duel", tmp_path / "run", settings=DUEL | {"preset": "value"})


def test_a_search_that_leaves_no_time_to_learn_its_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="may add up to"):
        train("duel", tmp_path / "run", settings=DUEL | {"withholding.after": 0.5})
    assert not (tmp_path / "run").exists()
