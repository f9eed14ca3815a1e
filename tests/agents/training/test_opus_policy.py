"""Opus's default run: plain PPO, with a policy that reads its critic's gradient."""

import runpy
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from alchemy_agents import evaluate, make_agent, train
from alchemy_agents.games.opus.policy.critic import CardCritic, levels_of
from alchemy_agents.games.opus.policy.log_value import RelativeValues
from alchemy_agents.games.opus.policy.network import OpusNetwork
from alchemy_agents.learners.ppo import PPO
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.graph import record
from alchemy_agents.networks.probe import Probe
from alchemy_agents.training.settings import load_config
from alchemy_env import AlchemyEnv, InputError, make_game
from support import ROOT, TEA, opus_at, play

TINY = {"steps": 1024, "threads": 1, "ppo.games": 8, "ppo.rollout_steps": 16, "ppo.minibatch": 64}
TINY |= {"evaluation.curve_points": 0, "evaluation.opponents": []}
SHORT = {"options.goal": "mercury", "options.max_rounds": 20}
BY_ITSELF = {"tables": [], "options.max_offers": 0}
HANDS = ["fire fire water gold earth soul spirit mixing", "silver earth"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    train("opus", folder := tmp_path_factory.mktemp("plain"), settings=TINY)
    return folder


def probabilities(run, env):
    return dict(zip(env.action_names, make_agent(run, env).assess(env)[0], strict=True))


def test_the_default_run_is_on_the_plain_track(run):
    about = make_agent(run, make_game("opus")).trained_for
    assert (about["preset"], about["track"], about["progress"]) == ("ppo", "plain", 0)
    assert about["positions"] == about["steps"]


def test_several_card_sets_get_the_network_that_is_told_the_recipes():
    chosen = [load_config("opus", None, {"options.cards": cards}) for cards in ([TEA], [TEA, TEA])]
    assert [each.network for each in chosen] == ["hand", "cards"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("seats", "offers"), [(2, "pairs"), (3, "bundles"), (8, "pairs"), (8, "bundles")])
def test_one_file_plays_any_number_of_seats_and_both_kinds_of_offer(run, seats, offers):
    result = evaluate("opus", [run, *["random"] * (seats - 1)], seats, max_rounds=3, offers=offers)
    assert (result.games["turns"] == 3 * seats).all()


def test_an_offer_is_as_likely_in_one_decision_as_in_three(run):
    pairs, env = probabilities(run, opus_at(HANDS, options={"offers": "pairs"})), opus_at(HANDS)
    giving = probabilities(run, env)
    assert pairs["offer water for earth"] / pairs["offer fire for earth"] == pytest.approx(
        giving["give hand water"] / giving["give hand fire"], rel=1e-3
    )
    play(env, "give hand water")
    asking = probabilities(run, env)
    assert pairs["offer water for earth"] / pairs["offer water for gold"] == pytest.approx(
        asking["ask hand earth"] / asking["ask hand gold"], rel=1e-3
    )
    assert sum(each for name, each in asking.items() if name.startswith("ask hand")) == pytest.approx(1)
    play(env, "ask hand earth")
    assert probabilities(run, env)["propose all"] == pytest.approx(1)


def test_it_never_gives_up_a_card_from_its_table(run):
    for asked, may_accept in (("ask hand silver", True), ("ask table latona", False)):
        env = opus_at(HANDS, ["", "latona"])
        play(env, "give hand fire", asked, "propose all")
        assert (probabilities(run, env)["accept"] > 1e-9) == may_accept


def test_a_cards_worth_is_close_to_what_it_changes_in_the_log_value():
    torch.manual_seed(0)
    critic, counts = CardCritic(4, 2, 16), torch.tensor([[0.0, 1, 2, 3]])

    def estimate(hands):
        return critic(levels_of(hands), torch.ones(len(hands), 6))

    now = estimate(counts)
    fewer, more = (estimate(counts + sign * torch.eye(4)).log_value - now.log_value for sign in (-1, 1))
    close = {"rtol": 0, "atol": 0.03 * more.abs().max().item()}
    torch.testing.assert_close(now.loss[0, 1:], -fewer[1:], **close)
    torch.testing.assert_close(now.gain[0], more, **close)


@pytest.mark.parametrize("scale", [1.0, 1e-9])
def test_the_critics_error_is_least_at_the_mean_return_however_small(scale):
    returns, guesses = scale * torch.tensor([0.1, 0.1, 0.4]), [0.15, 0.19, 0.2, 0.21, 0.3]
    errors = [RelativeValues.value_error(SimpleNamespace(), torch.tensor(scale * each), returns) for each in guesses]
    assert guesses[np.argmin(errors)] == 0.2
    assert min(errors) == pytest.approx(0.231, abs=1e-3)


class Watching(PPO):
    def estimate_advantages(self, rollout):
        advantages, returns = super().estimate_advantages(rollout)
        for step, ended in rollout.endings.items():
            own = ended.returns[np.arange(len(ended.rows)), ended.seats]
            Watching.after_losses += advantages[step, ended.rows[own < 0]].tolist()
            Watching.after_wins += returns[step, ended.rows[own > 0]].tolist()
        return advantages, returns


def test_an_opponents_win_counts_as_a_truncation(tmp_path):
    Watching.after_losses, Watching.after_wins = [], []
    train("opus", tmp_path, settings=TINY | SHORT | BY_ITSELF | {"steps": 4096, "learner": Watching})
    assert 0 < np.abs(Watching.after_losses).max() < 0.02
    assert min(Watching.after_wins) > 0.98


def test_an_opponents_win_counts_against_a_trader(tmp_path):
    Watching.after_losses, Watching.after_wins = [], []
    train("opus", tmp_path, settings=TINY | SHORT | {"tables": [], "steps": 4096, "learner": Watching})
    assert np.max(Watching.after_losses) < -1


def test_games_with_trading_leave_the_critic_to_those_without(tmp_path):
    critics = []

    def note(network, _row):
        critics.append(network.card_critic.read_hand.weight.detach().clone())

    train("opus", tmp_path, settings=TINY | {"tables": [{"max_offers": 0}, {"weight": 2}]}, callback=note)
    assert [torch.equal(*pair) for pair in pairwise(critics[:4])] == [True, True, False]


@pytest.mark.parametrize("limits", [(0, 2), (2, 0)])
def test_in_a_batch_of_both_kinds_only_the_games_without_trading_train_the_critic(tmp_path, limits):
    found = set()

    class Watching(RelativeValues):
        def value_heads_loss(self, batch, output):
            loss = super().value_heads_loss(batch, output)
            (slopes,) = torch.autograd.grad(loss, output.value, retain_graph=True)
            has_trading = self.network._split(batch.inputs).has_trading[:, 0]
            found.update(zip(has_trading.bool().tolist(), slopes.bool().tolist(), strict=True))
            return loss

    tables = [{"max_offers": limit} for limit in limits]
    train("opus", tmp_path, settings=TINY | {"tables": tables, "learner": Watching})
    assert found & {(True, True), (False, True)} == {(False, True)}
    assert (True, False) in found


def test_a_cost_of_your_own_is_learnt_as_a_negative_value(tmp_path):
    train("opus", tmp_path, settings=TINY | SHORT | {"reward": lambda transitions: -0.1 * transitions.turns})
    env = opus_at(HANDS, options={"goal": "mercury"})
    assert make_agent(tmp_path, env).assess(env).value < -0.2


@pytest.mark.parametrize("setting", ["shaping.weight", "shaping.progress", "ppo.step_cost"])
def test_a_log_value_is_refused_beside_rewards_that_would_swamp_it(tmp_path, setting):
    with pytest.raises(InputError, match="log_value = false"):
        train("opus", tmp_path / "run", settings=TINY | {setting: 0.1, "network_settings.log_value": True})
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("error")
def test_ppo_means_the_plain_policy_only_for_the_cards_and_goal_that_it_learnt():
    games = [{}, {"cards": "market", "num_players": 5}, {"goal": "latona"}, {"cards": TEA, "goal": "tea"}]
    names = [make_agent("ppo", make_game("opus", **options)).name for options in games]
    assert names == ["ppo-v2", "ppo-v2", "ppo-v1", "ppo-v1"]


def test_memory_and_a_central_critic_are_trained(tmp_path):
    first = {}

    def note(network, _row):
        first.setdefault("central", network.central_value.weight.detach().clone())

    train("opus", tmp_path, settings=TINY | {"network_settings": {"memory": True, "critic": True}}, callback=note)
    network = make_agent(tmp_path, make_game("opus")).policy.network
    assert network.gru_gain.abs().min() > 0
    assert not torch.equal(network.central_value.weight, first["central"])


def test_the_network_can_be_recorded_as_a_graph():
    game = make_game("opus", cards="market")
    actor = Actor(OpusNetwork(game), Blueprint("hand"), game)
    assert record(actor, game, Probe.of(actor, game), None) is not None


def test_the_default_run_learns_a_short_goal(tmp_path):
    game = {"options.goal": "mercury", "options.max_offers": 0, "options.max_rounds": 150, "opponents": "passive"}
    sizes = {"ppo.games": 256, "ppo.minibatch": 1024, "evaluation.opponents": ["passive"], "evaluation.games": 50}
    before, after = (
        train("opus", tmp_path / str(steps), settings=TINY | game | sizes | {"steps": steps})["win_rate"][0]
        for steps in (1, 200_000)
    )
    assert before < 0.3 < 0.6 < after


def test_the_single_file_learns_a_short_goal():
    file = ROOT / "examples" / "ppo_opus.py"
    assert len(file.read_text("utf-8").splitlines()) <= 250
    assert "alchemy_agents" not in file.read_text("utf-8")
    example, game = runpy.run_path(file), make_game("opus", goal="mercury", max_offers=0, max_rounds=150)
    before, after = (
        len(example["rounds_to_win"](example["train"](game, steps, 0), game, 50, 1)) for steps in (1, 300_000)
    )
    assert before < 15 < 30 < after


def test_a_log_value_is_not_taken_for_an_expected_return():
    env = AlchemyEnv(make_game("opus", max_offers=0))
    env.reset(seed=0)
    agent, passive = make_agent("ppo-v2", env), make_agent("passive", env)
    while len(env.actions) < 800 or env.agent_selection != "player_1":
        env.step((agent if env.agent_selection == "player_0" else passive).act(env))
    assert agent.assess(env).value is None
    ahead, behind = agent.evaluator(env.positions, None)[1][0]
    assert behind == -ahead < -0.5
