import pandas as pd
import pytest

from alchemy_agents import evaluate, train
from alchemy_agents.core.tasks import ITSELF, Matchup
from alchemy_agents.studies import panel
from alchemy_agents.studies.balance import balance
from alchemy_agents.studies.exploitability import exploitability
from alchemy_agents.training.settings import load_config
from support import TEA, alchemy, as_flags

UNTRAINED = {"steps": 256, "ppo.games": 16, "ppo.rollout_steps": 16, "ppo.learning_rate": 0.0, "evaluation.games": 4}
UNTRAINED |= {"evaluation.curve_points": 0}


def test_search_exploits_a_policy_that_its_own_copy_cannot(tmp_path):
    flags = as_flags(UNTRAINED | {"opponents": "random"})
    assert alchemy("exploitability", "duel", "ppo-v0", "--out", tmp_path, *flags) == 0
    (best,) = pd.read_csv(tmp_path / "exploitability.csv").itertuples()
    responses = pd.read_csv(tmp_path / "responses.csv", index_col="response")["mean_return"]
    assert (best.target, best.lower_bound, responses["trained"]) == ("ppo-v0", responses[best.response], 0)
    assert min(responses["engine-v1:5000"], responses["search that knows its replies"], best.lower_bound) >= 0.5
    assert load_config("duel", tmp_path / "config.toml").opponents == {"ppo-v0": 1}


def test_a_target_with_memory_is_tuned_against_itself(tmp_path):
    settings = UNTRAINED | {"options.cards": TEA, "options.goal": "tea", "options.max_rounds": 2}
    own = {"network_settings": {"memory": True}, "evaluation.opponents": []}
    train("opus", target := str(tmp_path / "target"), settings=settings | own)
    exploitability("opus", target, tmp_path / "response", settings=settings)
    assert load_config("opus", tmp_path / "response" / "config.toml").start_from == target


def test_the_wide_suite_says_who_played_and_keeps_its_matches(tmp_path, monkeypatch):
    short, opponents = {"goal": "mercury", "max_rounds": 20}, ["random", ITSELF]
    monkeypatch.setattr(panel, "wide_suite", lambda games: [Matchup((each,), games, short) for each in opponents])
    table = panel.opus_panel("greedy", 8, out=tmp_path)
    assert table["win_rate"][0] == evaluate("opus", ["greedy", "random"], 8, **short).win_rates[0]
    assert table[["agent", "rival"]].to_numpy().tolist() == [["greedy-v0", "random-v0"], ["greedy-v0", "greedy-v0"]]
    monkeypatch.setattr("alchemy_agents.studies.store.evaluate", pytest.fail)
    assert panel.opus_panel("greedy", 8, out=tmp_path).equals(table)


def test_opus_meets_a_hoarder_of_each_procedure(tmp_path):
    options = {"options.cards": TEA, "options.goal": "tea", "options.max_rounds": 8, "options.max_offers": 0}
    best = exploitability("opus", "random", tmp_path, settings=UNTRAINED | options)
    responses = pd.read_csv(tmp_path / "responses.csv")["response"]
    assert best["lower_bound"].item() > 0
    assert responses.str.startswith("hoarder-v0:").any()


def test_balance_counts_the_answers_about_energy():
    shares = {
        agent: balance(agent, 200, optional_energy="ask", max_turns=40)["energy_declined"].set_index("answer")["value"]
        for agent in ("random", "greedy")
    }
    assert shares["random"]["thief takes none"] == pytest.approx(0.5, abs=0.2)
    assert set(shares["greedy"]) == {0}
