import json
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from alchemy_agents import TextAgent, evaluate, forbid, make_agent, read_records, save_agent
from alchemy_agents.core.kit import _kits as kits
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.tasks import Matchup
from alchemy_agents.games.opus.tasks import SOLO, solo_progress
from alchemy_agents.networks.dense import PlainActorCritic
from alchemy_agents.networks.history import kept_file
from alchemy_agents.registry import Entrant
from alchemy_agents.studies import benchmark as module
from alchemy_agents.studies.benchmark import benchmark, tasks
from alchemy_agents.studies.entries import entries_of
from alchemy_agents.studies.workers import StudyError
from alchemy_env import InputError, make_game
from alchemy_env.formats.files import content_hash
from support import alchemy

FROZEN = {
    "duel-v0": "3c63bc9df1fb6092",
    "opus-solo-v0": "f63e5148d110e167",
    "opus-race-v0": "bc86f9c01d9b10d4",
    "market-v0": "2e8f8c27fd83b9d8",
}
SHORT = {"goal": "mercury", "max_rounds": 40, "max_offers": 0}
SPRINT = replace(
    SOLO,
    name="sprint",
    measure=None,
    matchups=(
        Matchup(("passive-v0",), 30, SHORT),
        Matchup(("random-v0",) * 2, 30, SHORT),
        Matchup(("greedy-v0",), 210, SHORT, held_out=True),
    ),
)


@pytest.fixture(autouse=True)
def sprint(tmp_path, monkeypatch):
    """A task that is quick to play."""
    monkeypatch.chdir(tmp_path)
    known = tasks() | {SPRINT.id: SPRINT}
    monkeypatch.setattr(module, "tasks", lambda: dict(known))


def saved(path, options=SHORT, **trained_for):
    game = make_game("opus", **options)
    save_agent(PlainActorCritic(game, [4]), game, path, {"hidden": [4]}, **trained_for)


@pytest.mark.parametrize("name", FROZEN)
def test_version_0_is_frozen_and_holds_half_of_its_opponents_out(name):
    task = tasks()[name]
    assert content_hash([task.game, task.matchups, task.alternative]) == FROZEN[task.id]
    assert all("-v" in part for table in task.matchups for rival in table.opponents for part in rival.split("+"))
    assert sum(table.held_out for table in task.matchups) == len(task.matchups) // 2


def test_the_solo_score_is_the_mean_of_each_rounds_best_share():
    game = make_game("opus", goal="unified_philosophical_mercury", max_rounds=150, max_offers=0)
    evaluate(game, ["greedy", "greedy"], 6, record="games.jsonl")
    records = read_records("games.jsonl")
    found = solo_progress(records)
    for number, record in enumerate(records):
        best = [0] * 150
        for env, action in zip(record.replay(), (None, *record.actions), strict=True):
            if action is not None and game.moves[action].kind == "produce":
                now = env.snapshot()
                table = now["tables"][number % 2]
                share = 1 if game.options["goal"] in table else 1 - len(game.shortest_plan(table)) / 3
                best = [max(each, share * (index >= now["turn"] // 2)) for index, each in enumerate(best)]
        assert found["score"][number] == pytest.approx(sum(best) / 150)
        assert found["unified_philosophical_mercury"][number] == (record.winner == number % 2) == (best[-1] == 1)
    assert 0 < sum(found["unified_philosophical_mercury"]) < 6


def test_the_command_scores_and_draws_a_real_task(capsys):
    assert alchemy("benchmark", "opus-solo-v0", "greedy", "passive", "--games", 4, "--out", "out", "--workers", 0) == 0
    results = json.loads((Path("out") / "results.json").read_text())
    # The figure pins the frozen deals.
    able, idle = (results["scores"][name] for name in ("greedy", "passive"))
    assert (results["task"], able["score"], idle["score"], idle["low"]) == ("opus-solo-v0", 58.97, 0, 0)
    assert able["low"] < able["score"] < able["high"]
    assert (able["measures"]["lapis"], idle["measures"]["lapis"], idle["rounds_to_win"]) == (1, 0, None)
    assert Path("out/agent-2.png").read_bytes().startswith(b"\x89PNG")
    assert "Scores on opus-solo-v0" in capsys.readouterr().out


def test_the_score_is_the_mean_of_the_tables_and_a_second_call_plays_nothing():
    done = []
    first = benchmark("sprint", ["greedy", "random"], "out", workers=0, on_progress=lambda *told: done.append(told))
    entry = first.scores["greedy"]
    passive, random, greedy = (table["score"] for table in entry["tables"])
    assert entry["score"] == pytest.approx((passive + random + greedy) / 3, abs=0.01)
    assert entry["open"]["score"] == pytest.approx((passive + random) / 2, abs=0.01)
    assert (entry["held_out"]["score"], entry["games"], entry["met_held_out"]) == (greedy, 270, True)
    assert (first.scores["random"]["score"] < entry["score"], done[-1]) == (True, (8, 8))
    again = benchmark("Sprint-v0", ["greedy", "random"], "out", workers=0, on_progress=pytest.fail)
    assert again.scores == first.scores
    assert benchmark("sprint", ["greedy"], "out", quick=True, workers=0).scores["greedy"]["games"] == 4 + 3 + 22


def test_a_sweep_is_scored_across_seeds_at_each_budget(tmp_path):
    for seed in range(2):
        run = tmp_path / "sweep" / f"setting0-seed{seed}"
        for file, steps in (
            (kept_file(run, 1), 400_000),
            (kept_file(run, 2), 1_020_000),
            (run / "weights.safetensors", 3 * 10**6),
        ):
            saved(file, steps=steps // 2, positions=steps, track="plain", uses_simulator=True, opponents=["random-v0"])
    with pytest.warns(UserWarning, match="1 of 3 tables"):
        scores = benchmark("sprint", ["sweep"], quick=True, workers=0).scores
    assert {name: (each["positions"], each["seeds"]) for name, each in scores.items()} == {
        "sweep at 1M": (1_020_000, 2),
        "sweep at 10M": (3_000_000, 2),
    }
    entry = scores["sweep at 10M"]
    assert (entry["track"], entry["uses_simulator"], entry["met_held_out"]) == ("plain", True, False)
    assert (entry["tables"][1]["games"], entry["tables"][1]["high"]) == (0, 0)


@pytest.mark.filterwarnings("ignore:1 of 3 tables")
def test_weights_speak_for_themselves():
    saved("helped.safetensors", SHORT | {"offers": "pairs"}, opponents=["greedy-v0"])
    (entry,) = benchmark("sprint", ["helped.safetensors"], games=6, workers=0).scores.values()
    assert (entry["track"], entry["met_held_out"], entry["options"]) == ("assisted", True, {"offers": "pairs"})
    with pytest.raises(InputError, match="assisted track"):
        benchmark("sprint", ["helped.safetensors"], track="plain")
    with pytest.raises(InputError, match="cannot play duel"):
        benchmark("duel", ["helped.safetensors"])


def test_agents_of_one_name_are_the_seeds_of_one_method():
    def policy(end):
        def pick(decisions):
            return [mask.nonzero()[0][end] for mask in decisions.action_mask]

        pick.version, pick.trained_for = 1, {"track": "plain", "positions": 5000 - end}
        return pick

    policies = [policy(0), policy(-1), "greedy"]
    alone = [benchmark("sprint", {"one": each}, "alone", games=30, workers=0).scores["one"] for each in policies[::2]]
    scores = benchmark("sprint", {"mine": policies, "learnt": policies[:2]}, games=30, workers=0).scores
    assert scores["mine"]["seed_scores"][::2] == [each["score"] for each in alone]
    assert scores["mine"]["score"] == pytest.approx(sum(scores["mine"]["seed_scores"]) / 3, abs=0.01)
    assert [scores["learnt"][key] for key in ("seeds", "positions", "budget", "track")] == [2, 5001, "1M", "plain"]
    named = benchmark("sprint", ["bots=greedy", "bots=greedy-v0", "bots=random", "random"], games=6, workers=0).scores
    assert {name: each["seeds"] for name, each in named.items()} == {"bots": 2, "random": 1}


@pytest.mark.filterwarnings("ignore:1 of 3 tables")
def test_a_seed_counts_once_and_only_when_it_has_finished():
    for number, (seed, steps) in enumerate([(0, 1000), (0, 1000), (1, 500), (2, 1000)]):
        saved(f"sweep/a-seed{number}/weights.safetensors", seed=seed, steps=steps, positions=steps)
        Path(f"sweep/a-seed{number}/config.toml").write_text("steps = 1000")
    with pytest.warns(UserWarning, match="is left out") as said:
        (entry,) = benchmark("sprint", ["mine=sweep"], games=3, workers=0).scores.values()
    assert [Path(each["name"]).parent.name for each in entry["agents"]] == ["a-seed0", "a-seed3"]
    assert ("same seed" in str(said[0].message), "not finished" in str(said[1].message)) == (True, True)


def test_a_folder_keeps_every_row_and_the_one_of_most_games():
    for agent, games in (("greedy", 30), ("random", 6), ("greedy", 6), ("random", 30), ("greedy=passive", 30)):
        benchmark("sprint", [agent], "out", games=games, workers=0)
    rows = json.loads(Path("out/results.json").read_text())["scores"]
    found = {name: (each["agents"][0]["name"], each["games"]) for name, each in rows.items()}
    assert found == {"greedy": ("passive-v0", 31), "random": ("random-v0", 31), "greedy (earlier)": ("greedy-v0", 31)}


@pytest.mark.parametrize("played", ["{}:argmax".format, lambda run: forbid(run, make_game("opus", **SHORT), "accept")])
def test_seeds_are_told_apart_however_they_are_played(played):
    for run, (seed, steps) in {"a": (0, 1000), "b": (0, 1000), "c": (1, 500), "d": (2, 1000)}.items():
        saved(f"{run}/weights.safetensors", seed=seed, steps=steps)
        Path(run, "config.toml").write_text("steps = 1000")
    with pytest.warns(UserWarning, match="is left out"):
        ((_, seeds, _),) = entries_of({"mine": list(map(played, "abcd"))})
    assert [getattr(each, "name", each)[0] for each in seeds] == ["a", "d"]


def test_a_row_of_more_seeds_outlasts_one_of_more_games():
    benchmark("sprint", {"bots": ["passive", "random"]}, "out", games=3, workers=0)
    benchmark("sprint", {"bots": "passive"}, "out", games=30, workers=0)
    rows = json.loads(Path("out/results.json").read_text())["scores"]
    assert {name: each["seeds"] for name, each in rows.items()} == {"bots": 1, "bots (earlier)": 2}


def test_a_rows_name_does_not_hand_one_functions_games_to_another():
    asked = []

    def first(decisions):
        return decisions.action_mask.argmax(axis=1)

    def second(decisions):
        with lock:
            asked.append(len(decisions))
        return first(decisions)

    first.version = second.version = 1
    lock = threading.Lock()  # no worker can be sent that, so the function plays here
    benchmark("sprint", {"mine": first}, "out", games=3, workers=0)
    benchmark("sprint", {"mine": second}, "out", games=3, workers=2)
    assert asked


@pytest.mark.filterwarnings("ignore:.*(tables count as lost|trained)")
def test_a_bare_name_means_one_version_at_every_table(monkeypatch):
    game = make_game("opus")
    files = kit_for(game).policies(game)
    by_seats = {2: ["ppo-v1", "ppo-v0"], 3: ["ppo-v0", "ppo-v1"]}
    kit = replace(kit_for(game), policies=lambda game: {name: files[name] for name in by_seats[game.num_players]})
    monkeypatch.setitem(kits, game.id, kit)
    benchmark("sprint", ["ppo"], "out", games=3, workers=0)
    assert {json.loads(file.read_text())["agents"][0]["name"] for file in Path("out/matches").iterdir()} == {"ppo-v1"}


def test_an_agent_object_plays_every_table_and_forfeits_are_shown():
    mute = TextAgent(lambda _prompt: "Hmm.", name="mute")
    result = benchmark("sprint", [make_agent("greedy", make_game("opus")), mute], games=3, workers=0)
    assert all(table["games"] for table in result.scores["greedy-v0"]["tables"])
    assert result.summary()["forfeits"].tolist() == [0, 1]


def test_only_a_layout_that_does_not_fit_is_a_lost_table():
    class Fussy(Entrant):
        def enter(self, game, seed, name=None):
            if game.options["max_offers"] == 0:
                raise InputError("it is broken")
            return make_agent("random", game)

    with pytest.raises(InputError, match="it is broken"):
        benchmark("opus-race-v0", [Fussy()])


def test_an_agent_that_fails_has_no_score_and_the_others_keep_theirs():
    def broken(decisions):
        return decisions.action_mask.argmin(axis=1)

    with pytest.raises(StudyError, match="broken has no score") as failure:
        benchmark("sprint", [broken, "random"], "out", games=6, track="plain", workers=0)
    assert {name: each["track"] for name, each in failure.value.partial.scores.items()} == {"random": "plain"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["markt", "greedy"], "did you mean 'market'"),
        (["market", "gredy"], "did you mean 'greedy'"),
        (["market", "greedy", "--track", "pure"], "unknown track"),
        (["market", "greedy", "--games", 0], "games must be"),
        (["market", "greedy", "--games", 8, "--quick"], "either"),
        (["market", "greedy", "--split", "tset"], "did you mean 'test'"),
        (["market", "greedy", "--split", "test", "--seed", 1], "fixed deals"),
        (["market", "greedy", "--seed", -1], "seed must be"),
        (["market-v0", "greedy", "--split", "test"], "no splits"),
        (["market-v0", "greedy", "--seed", 0], "no splits"),
    ],
)
def test_bad_arguments_are_named_before_anything_is_written(arguments, message, capsys, tmp_path):
    assert alchemy("benchmark", *arguments) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
