"""Payoff tables for any number of seats, alpha-rank, and PSRO."""

import json
import shutil
import tomllib
from collections import Counter
from itertools import combinations_with_replacement, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from open_spiel.python.egt import alpharank

from alchemy_agents import evaluate, make_agent, read_records
from alchemy_agents.core.provenance import inherited_from, provenance_of
from alchemy_agents.evaluation.ratings import alpha_rank
from alchemy_agents.studies.psro import psro
from alchemy_agents.studies.workers import StudyError
from alchemy_env import InputError, make_game
from support import TEA, TINY_RUN, alchemy, as_flags

RESPONSE = TINY_RUN | {"steps": 256, "evaluation.opponents": []}
SHORT_OPUS = {"options.cards": str(TEA), "options.goal": "tea", "options.max_rounds": 12, "options.max_offers": 0}
DUEL = make_game("duel", max_turns=30)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def openspiels_alpha_rank(payoffs, agents, seats):
    """Each agent's share of the seats."""
    tables = np.zeros((seats, *[agents] * seats))
    for profile, seat in product(product(range(agents), repeat=seats), range(seats)):
        tables[(seat, *profile)] = payoffs[tuple(sorted(profile))][profile[seat]]
    mass = alpharank.compute(list(tables[: 1 if seats == 2 else seats]), use_inf_alpha=True)[2]
    return mass if seats == 2 else mass.reshape(agents, -1).sum(axis=1)


@pytest.mark.parametrize(("agents", "seats"), [(5, 2), (4, 3), (3, 4)])
def test_alpha_rank_is_openspiels(agents, seats):
    rng = np.random.default_rng(0)
    for _ in range(3):
        mixes = combinations_with_replacement(range(agents), seats)
        payoffs = {mix: {agent: rng.integers(-3, 4) / 3 for agent in mix} for mix in mixes}  # with some ties
        assert alpha_rank(payoffs) == pytest.approx(openspiels_alpha_rank(payoffs, agents, seats), abs=1e-6)


def test_two_agents_at_four_seats_play_every_mix():
    flags = "--players", 4, "--goal", "mercury", "--option", "max_rounds=30", "--option", "max_offers=0"
    assert alchemy("tournament", "opus", "random", "greedy", *flags, "--games", 40, "--workers", 0, "--out", "all") == 0
    table, ratings = pd.read_csv("all/payoffs.csv"), pd.read_csv("all/ratings.csv")
    names, options = ["random-v0", "greedy-v0"], {"goal": "mercury", "max_rounds": 30, "max_offers": 0}
    payoffs = {}
    for match, rows in table.groupby("match"):
        seated = match.split(" vs ")
        assert dict(zip(rows["agent"], rows["seats"], strict=True)) == Counter(seated)
        returns = pd.Series(evaluate("opus", seated, 40, **options).mean_returns).groupby(seated).mean()
        assert rows["mean_return"].tolist() == pytest.approx(returns[rows["agent"]].tolist())
        payoffs[tuple(map(names.index, seated))] = {names.index(name): each for name, each in returns.items()}
    assert (len(payoffs), ratings["agent"].tolist()) == (5, names[::-1])
    assert ratings["alpha_rank"].tolist() == pytest.approx(openspiels_alpha_rank(payoffs, 2, 4)[::-1], abs=1e-4)


def test_psro_goes_on_loses_nothing_and_counts_all_its_members(capsys):
    flags = ["psro", "duel", "--out", "population", "--workers", 0]
    assert alchemy(*flags, "--iterations", 1, "--games", 4, *as_flags(RESPONSE)) == 0
    first = Path("population/response-1/checkpoint.pt").stat().st_mtime_ns
    assert alchemy(*flags, "--iterations", 2, "--resume") == 0
    assert alchemy(*flags, "--iterations", 1, "--resume") == 0
    assert Path("population/response-1/checkpoint.pt").stat().st_mtime_ns == first
    assert alchemy(*flags, "--resume", "--steps", 512) == 2
    assert "steps is 256 there" in capsys.readouterr().err

    mixture = pd.read_csv("population/mixture.csv")
    assert mixture["agent"].tolist() == ["random-v0", "response-1", "response-2"]
    assert (mixture["weight"].sum(), pd.read_csv("population/payoffs.csv")["match"].nunique()) == (pytest.approx(1), 6)
    assert psro("duel", 2, "at once", settings=RESPONSE, games=4, workers=0).mixture.to_csv() == mixture.to_csv()

    played = [json.loads(file.read_text())["games"]["decisions"] for file in Path("population/matches").iterdir()]
    shutil.move("population", "moved")
    agent = make_agent("moved", DUEL)
    assert provenance_of(agent).positions == inherited_from(opponents=[agent]).positions == 2 * 256 + np.sum(played)


def test_at_a_larger_table_each_opponent_is_drawn_from_the_alpha_rank_mixture():
    settings = {key: value for key, value in RESPONSE.items() if key not in ("options.max_turns", "ppo.hidden")}
    settings |= SHORT_OPUS | {"options.num_players": 3, "opponents": ["random", "greedy"], "steps": 16}
    settings["tables"] = [{}, {"max_rounds": 6}]
    found = psro("opus", 1, "population", settings=settings, games=30, workers=0)
    before = found.iterations.query("iteration == 0").set_index("agent")["weight"]
    assert before["greedy-v0"] > 0.9
    opponents = tomllib.loads(Path("population/response-1/config.toml").read_text())["opponents"]
    assert opponents == [{"random": before["random-v0"], "greedy": before["greedy-v0"]}] * 2
    assert found.payoffs["match"].nunique() == 10


def test_a_studys_runs_train_at_tables_of_other_sizes():
    tables = [{}, {"num_players": 3}, {"num_players": 4, "opponents": "greedy"}]
    settings = {key: value for key, value in RESPONSE.items() if key != "options.max_turns"} | SHORT_OPUS
    population = psro("opus", 2, "population", settings=settings | {"tables": tables, "steps": 768}, games=4, workers=0)
    assert population.mixture["agent"].tolist() == ["random-v0", "response-1", "response-2"]
    response = make_agent("population/response-2", make_game("opus", cards=TEA, goal="tea"))
    assert "greedy-v0" in response.trained_for["opponents"]


def test_a_command_that_failed_before_any_work_can_be_corrected():
    with pytest.raises(StudyError, match="response-1 failed"):
        psro("duel", 1, "population", settings=RESPONSE | {"learner_settings.no_such_thing": 1}, workers=0)
    assert len(psro("duel", 1, "population", settings=RESPONSE, games=2, workers=0).mixture) == 2


def write_mixture(shares):
    Path("mixed").mkdir(exist_ok=True)
    Path("mixed/mixture.json").write_text(json.dumps({"format": 1, "shares": shares, "positions": 0}))


def test_each_seat_draws_one_member_for_a_whole_game():
    write_mixture({"passive-v0": 0.25, "random-v0": 0.75, "greedy-v0": 0})
    evaluate("opus", ["mixed", "mixed"], 300, record="games.jsonl", max_rounds=12, offers="pairs")
    offered = []
    for record in read_records("games.jsonl"):
        movers = [env.agent_selection for env in record.replay()]
        offers = [record.game.moves[action].kind == "offer" for action in record.actions]
        offered.append([sum(np.array(movers[:-1])[offers] == seat) for seat in ("player_0", "player_1")])
    is_passive = np.array(offered) == 0
    assert np.min(np.array(offered)[~is_passive]) > 15  # random makes nearly all of its 24 offers
    assert (is_passive.mean(), is_passive.all(axis=1).mean()) == pytest.approx((1 / 4, 1 / 16), abs=0.04)


@pytest.mark.parametrize("name", ["os:getcwd", "llm:m,url=http://127.0.0.1:9/v1", "self"])
def test_a_population_holds_no_code_and_no_server(name):
    write_mixture({name: 1})
    with pytest.raises(InputError, match="no weights"):
        make_agent("mixed", DUEL)


def test_a_population_cannot_start_from_self_play():
    with pytest.raises(InputError, match="starts from built-in agents or run folders"):
        psro("duel", 1, "population", settings=RESPONSE | {"opponents": "self"})
    assert not Path("population").exists()
