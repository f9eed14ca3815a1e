"""Version 1 of the benchmark: its two splits, its groups, and the opponents that no training may meet."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from alchemy_agents import AlchemyVecEnv, Rollouts, forbid, make_agent, save_agent, train
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.provenance import fingerprint, for_training, innermost, provenance_of
from alchemy_agents.core.tasks import Matchup, Task
from alchemy_agents.games.duel.policy import CardNetwork
from alchemy_agents.games.opus.tasks import SHORT_OPTIONS
from alchemy_agents.interop.gym_env import SeatEnv
from alchemy_agents.networks.dense import PlainActorCritic
from alchemy_agents.studies import benchmark as module
from alchemy_agents.studies.benchmark import benchmark, read_scores, tasks
from alchemy_agents.studies.entries import entries_of
from alchemy_agents.studies.psro import psro
from alchemy_agents.studies.suite import games_at
from alchemy_agents.studies.sweep import sweep
from alchemy_env import InputError, make_game
from alchemy_env.formats.files import content_hash
from support import TESTS, alchemy

FROZEN = {
    "duel-v1": "715686fa2003c10c",
    "market-v1": "85c17605d609c01c",
    "opus-short-v1": "4f57158fbaae9ca9",
    "opus-solo-v1": "9f450a4a90762877",
    "opus-race-v1": "99a6551633ea4e29",
}
DUEL, HIDDEN = make_game("duel"), {"hidden": [96, 64]}
OPPONENT = "heldout-v1:mmd"
ONE_UPDATE = {"steps": 16, "ppo.games": 2, "ppo.rollout_steps": 8, "ppo.minibatch": 16, "keep_every": 0, "threads": 1}
ONE_UPDATE |= {"evaluation.opponents": ["random"], "evaluation.games": 2, "evaluation.curve_points": 0}
SAME = (Matchup(("greedy-v0",), 40, SHORT_OPTIONS),)
TINY = Task("tiny", 1, "opus_v0", SAME, test=SAME)
TWO_TURNS = (Matchup(("random-v0",), 2, {"max_turns": 2}),)
BRIEF = Task("brief", 1, "duel_v0", TWO_TURNS, test=TWO_TURNS)


@pytest.fixture(autouse=True)
def tiny(tmp_path, monkeypatch):
    """Tasks whose splits differ only in their deals."""
    monkeypatch.chdir(tmp_path)
    known = tasks() | {TINY.id: TINY, BRIEF.id: BRIEF}
    monkeypatch.setattr(module, "tasks", lambda: dict(known))


def row(task, agents, **keywords):
    return benchmark(task, {"mine": agents}, workers=0, **keywords).scores["mine"]


def seeds(count=3, **trained_for):
    for seed in range(count):
        save_agent(PlainActorCritic(DUEL, [4]), DUEL, f"{seed}.safetensors", {"hidden": [4]}, **trained_for)
    return [f"{seed}.safetensors" for seed in range(count)]


@pytest.mark.parametrize("task", [each for each in tasks().values() if each.version], ids=lambda task: task.id)
def test_a_task_is_frozen_and_its_test_opponents_are_nobodys_kin(task):
    assert content_hash([task.game, task.matchups, task.test, task.alternative]) == FROZEN[task.id]
    for matchup in task.matchups:
        for_training(make_agent(matchup.opponents[0], games_at(task.game, matchup)[0]))
    methods = set()
    for matchup in task.test if task.name != "opus-solo" else ():
        (name,) = set(matchup.opponents)
        (agent,) = innermost(make_agent(name, games_at(task.game, matchup)[0]))
        assert kit_for(task.game).test_opponents[fingerprint(agent)].stem == name.rpartition(":")[2]
        assert provenance_of(agent).met - {fingerprint(agent)} <= {"random-v0", "greedy-v0", "hoarder-v0"}
        methods.add(agent.trained_for["learner"])
    assert len(methods) == len(task.test) or task.name == "opus-solo"


def test_validation_follows_the_seed_and_no_seed_gives_the_deals_of_the_test():
    calls = [{}, {"seed": 0}, {"seed": 1}, {"split": "test"}]
    for number, keywords in enumerate(calls):
        row("tiny", "greedy", out=str(number), **keywords)
    deals = [
        set(json.loads(next(Path(str(number), "matches").iterdir()).read_text())["games"]["seed"])
        for number in range(4)
    ]
    assert deals[0] == deals[1]
    assert len(set().union(*deals)) == 3 * 20


def test_one_folder_keeps_the_rows_of_other_deals_apart():
    for keywords in ({}, {"split": "test"}, {"seed": 7}, {}):
        found = row("tiny", "hoarder", out="out", **keywords)
    rows = read_scores(Path("out/results.json"))["scores"]
    assert {name: (each["split"], each["seed"]) for name, each in rows.items()} == {
        "mine": ("validation", 0),
        "mine (test)": ("test", None),
        "mine (validation, seed 7)": ("validation", 7),
    }
    assert rows["mine"] == found
    assert not {"open", "held_out", "met_held_out"} & found.keys()


def test_the_command_shows_the_test_opponents_only_when_asked(capsys):
    arguments = "benchmark", "opus-short", "greedy", "--games", 6, "--workers", 0
    assert alchemy(*arguments) == 0
    said = capsys.readouterr().out
    assert "validation split, seed 0" in said
    assert "heldout" not in said
    assert alchemy(*arguments, "--split", "test") == 0
    (entry,) = read_scores(Path("runs/benchmark-opus-short-v1-test/results.json"))["scores"].values()
    assert [each["rivals"][0].partition(":")[0] for each in entry["tables"]] == ["heldout-v1"] * 3


def test_only_three_seeds_that_play_every_game_within_a_budget_are_ranked():
    files = seeds(track="plain", uses_simulator=False, steps=5000)
    whole = row("brief", files)
    assert [whole[key] for key in ("group", "budget", "search", "unranked")] == ["model-free", "1M", 0, None]
    assert row("brief", files[:2])["unranked"] == "fewer than 3 seeds"
    assert row("brief", files[:1], quick=True)["unranked"] == "part of the games, fewer than 3 seeds"
    assert row("brief", ["greedy", "ppo-v0", "mcts:2+ppo-v1"])["unranked"] == "reference"
    assert row("brief", seeds(track="plain", uses_simulator=False))["unranked"] == "cost not stated"
    assert row("brief", seeds(track="plain", steps=9, positions=9))["unranked"] == "uses_simulator not stated"
    assert row("brief", seeds(positions=2 * 10**8))["unranked"] == "over the largest budget"
    assert row("brief", seeds(positions=5000))["group"] == "assisted"


@pytest.mark.filterwarnings("ignore:.*played again")
def test_search_in_play_is_stated_and_capped():
    files = seeds(track="plain", uses_simulator=False, positions=5000)
    for simulations, unranked in ((8, None), (1001, "search over the cap")):
        found = row("brief", [f"mcts:{simulations}+{each}" for each in files])
        assert (found["group"], found["search"], found["unranked"]) == ("simulator", simulations, unranked)

    def functions(**stated):
        made = [lambda decisions: decisions.action_mask.argmax(axis=1) for _ in range(3)]
        for each in made:
            each.trained_for = {"track": "plain", "positions": 5000, **stated}
        return made

    assert row("brief", functions(uses_simulator=True))["unranked"] == "search not stated"
    found = row("brief", functions(uses_simulator=False, search=50))
    assert (found["group"], found["search"], found["unranked"]) == ("simulator", 50, None)


@pytest.mark.filterwarnings("ignore:.*played again")
@pytest.mark.parametrize("claim", [{"steps": "1M"}, {"steps": np.nan}, {"cpu_seconds": -1}, {"uses_simulator": "no"}])
def test_what_a_function_states_is_checked_before_any_game(claim):
    def first(decisions):
        return decisions.action_mask.argmax(axis=1)

    first.trained_for = sound = {"track": "Plain", "uses_simulator": np.False_, "steps": np.int64(1000)}
    assert [row("brief", first)[key] for key in ("group", "positions")] == ["model-free", 1000]
    first.trained_for = sound | claim
    with pytest.raises(InputError, match=f"{next(iter(claim))} in the trained_for of first"):
        row("brief", first, out="out")
    assert not Path("out").exists()


def test_a_name_may_hold_a_plus_between_words():
    assert [each.method for each in entries_of(["PPO + memory=greedy"])] == ["PPO + memory"]


def test_a_sweeps_rows_are_named_by_the_settings_that_differ():
    sweep("duel", {"ppo.entropy": [0.01, 0.02], "ppo.epochs": [2]}, [0], settings=ONE_UPDATE, out="runs", workers=0)
    assert [each.method for each in entries_of(["mine=runs"])] == ["mine, ppo.entropy=0.01", "mine, ppo.entropy=0.02"]


def test_the_releases_results_open_in_todays_terms():
    rows = read_scores(TESTS / "data" / "format3" / "benchmark" / "results.json")["scores"]
    found = next(iter(rows.values()))
    assert [found[key] for key in ("split", "group", "reference")] == [None, "assisted", True]


def test_a_bare_name_keeps_its_version_in_a_folder_that_has_results():
    benchmark("opus-solo-v0", ["passive"], "out", games=1, workers=0)
    with pytest.warns(UserWarning, match="goes on with opus-solo-v0"):
        assert benchmark("opus-solo", ["passive"], "out", games=1, workers=0).task == "opus-solo-v0"
    with pytest.raises(InputError, match="other task"):
        benchmark("opus-solo-v1", ["passive"], "out", games=1, workers=0)


def copied_file():
    (file,) = (each for each in kit_for(DUEL).test_opponents.values() if each.stem == "mmd")
    return str(shutil.copy(file, "innocent.safetensors"))


def copied_tensors():
    network = CardNetwork(DUEL, **HIDDEN)
    network.load_state_dict(make_agent(OPPONENT, DUEL).weights())
    save_agent(network, DUEL, "fresh.safetensors", HIDDEN)
    return "fresh.safetensors"


def trained_further():
    network = make_agent(OPPONENT, DUEL).policy
    next(network.parameters()).data += 0.01
    save_agent(network, DUEL, "child.safetensors")
    return "child.safetensors"


@pytest.mark.parametrize("role", ["opponents", "imitation.teacher", "start_from"])
@pytest.mark.parametrize(
    "disguise",
    [
        lambda: " HeldOut:MMD",
        lambda: f"mcts:2+{OPPONENT}",
        lambda: "engine:3+heldout:value",
        lambda: f"{copied_file()}:sampled",
        copied_tensors,
        trained_further,
    ],
)
def test_the_trainer_refuses_a_test_opponent(role, disguise):
    settings = ONE_UPDATE | {role: disguise()} | ({"imitation.share": 0.5} if "teacher" in role else {})
    with pytest.raises(InputError, match=r"test opponent|has no network to train"):
        train("duel", "run", settings=settings)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    "start",
    [
        lambda: psro("duel", 1, "run", settings=ONE_UPDATE | {"opponents": ["random", OPPONENT]}, workers=0),
        lambda: sweep("duel", {"opponents": ["random", OPPONENT]}, settings=ONE_UPDATE, out="run", workers=0),
        lambda: train("duel", "run", settings=ONE_UPDATE | {"tables": [{"opponents": {OPPONENT: 1, "self": 1}}]}),
        lambda: train("duel", "run", settings=ONE_UPDATE | {"network": Inside}),
        lambda: Rollouts("duel", 2, forbid(OPPONENT, DUEL, "swap")),
        lambda: AlchemyVecEnv("duel", 2, {"random": 1, OPPONENT: 1}),
        lambda: SeatEnv("duel", OPPONENT),
    ],
)
def test_every_other_way_to_train_refuses_one(start):
    with pytest.raises(InputError, match="test opponent"):
        start()
    assert not Path("run").exists()


class Inside(PlainActorCritic):
    def __init__(self, game):
        super().__init__(game, [4])
        self.borrowed = make_agent(OPPONENT, game).policy.network


def test_a_descendant_of_a_test_opponent_is_not_ranked():
    assert "made from a test opponent" in row("brief", trained_further())["unranked"]
