import warnings

import numpy as np
import pytest
import torch

from alchemy_agents import AgentError, evaluate, make_agent, run_search
from alchemy_agents.core.statistics import share_interval
from alchemy_agents.games.duel.engine import SHIPPED
from alchemy_env import Batch, InputError, duel_v0, opus_v0
from support import advance, counts_of, duel_at, legal, opus_at, play, random_steps, restored, small_env, small_game

NEARLY = "mixing earth silver noble_materia"


def choice(name, env, seed=0):
    return env.action_names[make_agent(name, env, seed).act(env)]


def first_legal(decisions):
    return decisions.action_mask.argmax(axis=1)


def test_duel_greedy_takes_the_best_gain_and_breaks_ties_at_random():
    assert choice("greedy", duel_at(counts_of("4333"))) == "transmute 3"
    assert choice("greedy", duel_at(counts_of("4330"))) == "transmute 2"
    env = duel_at(rotated=False)
    assert {choice("greedy", env, seed) for seed in range(40)} == legal(env)


def test_opus_greedy_produces_and_keeps_what_matters_next():
    assert choice("greedy", opus_at([f"{NEARLY} gold", ""])) == "produce noble_materia 1"
    env = opus_at([f"{NEARLY} diluted_lapis diluted_lapis diluted_lapis golden_salt", ""], options={"max_offers": 0})
    assert choice("greedy", env) in ("discard diluted_lapis", "discard golden_salt")


def test_opus_greedy_changes_route_when_a_card_is_out_of_reach():
    hands, options = ["burning earth fire sulfur", ""], {"goal": "azoth", "max_offers": 0}
    assert choice("greedy", opus_at(hands, options=options)) == "end_turn"
    assert choice("greedy", opus_at(hands, ["", "noble_materia " * 6], options)) == "produce sulfur 1"


@pytest.mark.parametrize(
    ("table", "given", "asked", "answer"),
    [
        ("", "hand gold", "hand soul", "accept"),
        ("azoth", "table azoth", "hand soul", "accept"),
        ("", "hand diluted_gold", "hand soul", "decline"),
        ("", "hand diluted_gold", "hand mixing", "decline"),
        ("transpiring_lapis", "hand gold", "hand soul", "decline"),
    ],
)
def test_opus_greedy_accepts_what_helps_it_but_hands_over_no_win(table, given, asked, answer):
    env = opus_at(["gold diluted_gold sublimation resurrected_lapis", f"{NEARLY} soul"], [table, ""])
    play(env, f"give {given}", f"ask {asked}", "propose all")
    assert choice("greedy", env) == answer


def test_opus_greedy_sees_a_win_by_a_recipe_that_the_rival_seems_not_to_plan():
    hands = [f"sublimation resurrected_lapis burning {NEARLY} gold", "soul water alcohol alcohol alcohol"]
    env = opus_at(hands, ["transpiring_lapis", ""])
    bundle = [f"give hand {card}" for card in f"{NEARLY} gold".split()]
    play(env, "give hand burning", "withdraw", *bundle, "ask hand soul", "propose all")
    assert choice("greedy", env) == "decline"


def test_a_policys_game_id_is_not_the_seed_of_the_deal():
    env, ids = opus_v0.env(), []
    agent = make_agent(lambda decisions: ids.append(decisions.game[0]) or first_legal(decisions), env)
    for seed in (5, 6):
        env.reset(seed=seed)
        env.step(agent.act(env))
        env.step(agent.act(env))
    assert ids[0] == ids[1] != ids[2] == ids[3]
    assert not {5, 6} & set(ids)


def test_hoarder_keeps_the_procedure_that_greedy_lets_go():
    env = opus_at([f"{NEARLY} antimony clean_gold distillation distillation", ""], options={"max_offers": 0})
    assert choice("greedy", env) == "discard distillation"
    assert choice("hoarder", env) != "discard distillation"


def test_opus_greedy_trades_and_finishes():
    env = opus_v0.env(num_players=3)
    env.reset(seed=0)
    greedy = make_agent("greedy", env)
    while env.in_progress:
        env.step(greedy.act(env))
    assert env.snapshot()["winner"] is not None
    assert env.action_names.index("accept") in env.actions


@pytest.mark.parametrize("name", ["greedy", "hoarder", "mcts:20", "ppo", "mcts:5+ppo"])
def test_no_agent_depends_on_hidden_cards(name):
    env = opus_v0.env()
    env.reset(seed=0)
    greedy, agent = make_agent("greedy", env), make_agent(name, env)
    for step in range(400):
        if step % 7 == 0:
            before, choices = env.snapshot(), []
            for each in (env, restored(env, env.determinize(env.agent_selection, step))):
                agent.rng = np.random.default_rng(step)
                choices.append(agent.act(each))
            assert (choices[0], env.snapshot()) == (choices[1], before)
        env.step(greedy.act(env))


def test_search_finds_a_win_over_three_consecutive_decisions():
    env = duel_at(counts_of("0061"), counts_of("0003"))
    result = run_search(env, 3000, seed=0)
    assert env.action_names[result.action[0]] == "transmute 2"
    assert (result.visits.sum(), result.action_values[0, result.action[0]] > 0.5) == (3000, True)


def test_search_batches_a_users_network():
    games, sizes = Batch(small_game("opus3"), 5), []
    mask = games.reset(seed=0).action_mask
    favourite = games.action_names.index("end_turn")

    def network(observations, masks):
        sizes.append(len(observations))
        return masks + 1000.0 * (np.arange(masks.shape[1]) == favourite), np.zeros(len(masks))

    result = run_search(games, 10, network, seed=0, noise=0.1)
    assert (sizes, result.action.tolist()) == ([5] * 11, [favourite] * 5)
    assert not result.visits[~mask].any()
    with pytest.raises(InputError, match="must return priors"):
        run_search(games, 3, lambda views, masks: (masks[:, :3], np.zeros(5)))


@pytest.mark.parametrize(
    ("stronger", "weaker"), [("greedy", "random"), ("mcts:100", "greedy"), ("ppo", "greedy"), ("mcts:20+ppo", "greedy")]
)
def test_the_duel_ladder(stronger, weaker):
    assert evaluate("duel", [stronger, weaker], 40).win_rates[0] >= 0.85


def test_shipped_weights():
    games = SHIPPED.parents[1]
    assert sum(path.stat().st_size for path in games.glob("*/weights/*.safetensors")) < 6e6
    assert sum(path.stat().st_size for path in games.glob("*/weights/heldout/*.safetensors")) < 2e6
    with warnings.catch_warnings(action="error"):
        assert [make_agent("ppo", game.env()).name for game in (duel_v0, opus_v0)] == ["ppo-v3", "ppo-v2"]
    with pytest.raises(InputError, match="does not fit"):
        make_agent("ppo-v0", opus_v0.env(num_players=3))
    with pytest.raises(InputError, match="trained on duel_v0"):
        make_agent(SHIPPED / "duel_v0.safetensors", opus_v0.env())
    with pytest.warns(UserWarning, match="another card set"):
        assert make_agent("ppo", duel_v0.env(cards=duel_v0.random_cards(0))).name == "ppo-v0"


@pytest.mark.parametrize("name", ["gredy", "hoarder", "mcts:0", "mcts:many", "mcts:5+nowhere", "no_module:x", 3, ""])
def test_wrong_agents(name):
    with pytest.raises(InputError):
        make_agent(name, duel_v0.env())


def test_a_finished_game_has_nothing_to_decide():
    with pytest.raises(InputError, match="over"):
        choice("greedy", advance(small_env("duel")))


def test_evaluation_plays_each_deal_from_every_seat():
    result = evaluate("opus", ["greedy", "random", "hoarder"], 29, goal="mercury", max_rounds=30, max_offers=0)
    by_deal = result.games.groupby("deal")
    assert (result.agents, len(result.games)) == (("greedy-v0", "random-v0", "hoarder-v0"), 30)
    assert all(seats == {0, 1, 2} for seats in by_deal["seat_1"].agg(set))
    assert (set(by_deal["seed"].nunique()), result.games["seed"].nunique()) == ({1}, 10)
    assert 0 < result.truncated < 1
    assert (sum(result.win_rates) + result.truncated, sum(result.mean_returns)) == pytest.approx((1, 0))


@pytest.mark.parametrize("luck", [0.0, 0.5, 1.0])
def test_intervals_cover_the_truth_when_a_deals_games_are_related(luck):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        wins = rng.random((100, 2)) < 0.7
        wins[:, 1] = np.where(rng.random(100) < luck, wins[:, 0], wins[:, 1])
        low, high = share_interval(wins.ravel(), np.arange(200) // 2)
        covered += low <= 0.7 <= high
    assert 0.92 <= covered / 400 <= 0.985


def test_a_policy_learns_of_each_seats_first_decision():
    seen = set()

    def policy(decisions):
        for key, first in zip(zip(decisions.game, decisions.player, strict=True), decisions.first, strict=True):
            assert first == (key not in seen)
            seen.add(key)
        return first_legal(decisions)

    evaluate("duel", [policy, policy], 6, max_turns=4)
    env = small_env("duel", seed=99)
    agent = make_agent(policy, env)
    for _ in random_steps(env, 12):
        agent.act(env)
    assert len(seen) == 14


@pytest.mark.parametrize("policy", [lambda d: 1 / 0, lambda d: d.action_mask.argmin(axis=1), lambda d: [0.5] * len(d)])
def test_a_faulty_agent_is_named_with_its_seed(policy):
    with pytest.raises(AgentError, match=r"'<lambda>'.*env.reset\(seed=\d+\).*seed=3"):
        evaluate("duel", ["random", policy], 4, seed=3)


def test_a_match_of_small_networks_uses_one_thread_and_gives_the_others_back():
    seen, before = set(), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        evaluate("duel", ["ppo-v1", "greedy"], 2, on_progress=lambda *_: seen.add(torch.get_num_threads()))
        assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)
