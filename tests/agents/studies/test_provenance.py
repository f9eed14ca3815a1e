"""A row states what its agent cost, what help it had and whom it met, through all that it was made from."""

import pytest

from alchemy_agents import forbid, make_agent, save_agent, train
from alchemy_agents.studies.benchmark import find_task
from alchemy_agents.studies.entries import resources
from alchemy_env import InputError, make_game

DUEL = make_game("duel")
ONE_UPDATE = {"steps": 16, "ppo.games": 2, "ppo.rollout_steps": 8, "ppo.minibatch": 16, "keep_every": 0}
ONE_UPDATE |= {"shaping.weight": 0, "evaluation.opponents": [], "evaluation.curve_points": 0}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(agent, track=None):
    found = resources(find_task("duel-v0"), [make_agent(agent, DUEL)], track)
    return tuple(found[key] for key in ("track", "uses_simulator", "positions", "budget", "met_held_out"))


def trained(folder, **settings):
    train("duel", folder, settings=ONE_UPDATE | {"seed": len(folder)} | settings)
    return folder


def test_costs_and_marks_pass_through_every_stage_and_count_once():
    first = trained("a", opponents="engine-v0:3")
    second = trained("bb", opponents=f"mcts:2+{first}")
    third = trained("ccc", start_from=first, opponents=second)
    assert [row(each) for each in (first, second, third)] == [("plain", False, n, "1M", True) for n in (16, 32, 48)]
    assert row(f"mcts:2+{third}") == ("plain", True, 48, "1M", True)
    assert row(forbid(third, DUEL, "swap")) == ("assisted", False, 48, "1M", True)


def test_an_unknown_cost_stays_unknown():
    def first_legal(decisions):
        return decisions.action_mask.argmax(axis=1)

    assert row(trained("a", start_from="ppo-v0"))[2:4] == (None, None)
    assert row(first_legal, "plain") == ("plain", None, None, None, False)


@pytest.mark.parametrize("agent", ["ppo-v1", "mcts:2+ppo-v1", "mcts:2", "greedy"])
def test_no_flag_makes_plain_what_is_known_to_be_assisted(agent):
    with pytest.raises(InputError, match="assisted track"):
        row(agent, "plain")


def test_a_held_out_opponent_is_known_by_its_weights():
    marks = {agent: row(agent)[-1] for agent in ("ENGINE-V0:7", "engine-v1", "ppo-v2", "ppo-v1")}
    assert [agent for agent in marks if not marks[agent]] == ["ppo-v1"]


def test_weights_that_have_not_changed_keep_their_whole_cost():
    first = trained("a", steps=48)
    save_agent(make_agent(first, DUEL).policy, DUEL, "again.safetensors", track="plain", positions=1)
    still = trained("bb", start_from=first, **{"ppo.learning_rate": 0.0})
    both = trained("ccc", start_from=still, opponents=first)
    assert [row(each)[2] for each in ("again.safetensors", still, both)] == [49, 64, 80]


def test_each_step_is_a_position_and_a_wrapper_adds_its_own():
    wrapper = forbid(trained("a"), DUEL, "swap")
    wrapper.trained_for = {"steps": 2 * 10**6, "positions": 1}
    assert row(wrapper)[2:4] == (2_000_016, "10M")
