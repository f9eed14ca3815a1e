import numpy as np
import pandas as pd
import pytest

from alchemy_agents import evaluate, train
from alchemy_agents.analysis.comparison import across_seeds
from alchemy_agents.studies.compare import compare
from support import TINY_RUN, alchemy, assert_is_drawn


def test_runs_with_one_seed_count_once_and_a_lone_seed_has_no_interval():
    elo = np.array([90.0, 90, 100, 110, 7, 7])
    runs = pd.DataFrame({"group": list("aaaabb"), "seed": [0, 0, 1, 2, 0, 0], "steps": 1, "seconds": 1})
    found = across_seeds(runs.assign(elo=elo, low=elo, high=elo), ["group"], "elo")[["elo", "low", "high", "seeds"]]
    expected = np.array([[100, 75.16, 124.84, 3], [7, np.nan, np.nan, 1]])
    assert found.to_numpy() == pytest.approx(expected, abs=0.01, nan_ok=True)


def test_a_group_with_an_unbeaten_run_gets_a_bound():
    runs = pd.DataFrame({"seed": [0, 1, 2], "steps": 1, "seconds": 1, "elo": [500, 520, np.inf]})
    (group,) = across_seeds(runs.assign(low=[390, 400, 410], high=[700, 700, np.inf]), [], "elo").itertuples()
    assert (group.elo, round(group.low), group.high) == (np.inf, 375, np.inf)


def test_compare_groups_seeds_and_plays_only_what_is_missing(tmp_path, capsys):
    runs = {"a0": {"seed": 0}, "a1": {"seed": 1}, "b": {"ppo.entropy": 0.5}}
    shared = {"keep_every": 512, "evaluation.curve_points": 2, "evaluation.curve_games": 2, "ppo.entropy": 0.0}
    shared["ppo.final_entropy"] = 0.0
    for name, settings in runs.items():
        train("duel", tmp_path / name, settings=TINY_RUN | shared | settings | {"options.max_turns": 60})
    folders, out = [tmp_path / name for name in runs], tmp_path / "out"
    result = compare(folders, games=10, out=out, workers=0)
    assert result.groups[["group", "steps", "seeds"]].to_numpy().tolist() == [
        [f"ppo.entropy={entropy}", steps, seeds] for entropy, seeds in ((0.0, 2), (0.5, 1)) for steps in (512, 1024)
    ]
    elo = result.ratings.set_index("agent")["elo"]
    assert elo["greedy"] == 0 > elo.drop("greedy").max()
    assert_is_drawn(out / "comparison")

    kept = (out / "matches" / "2-0.json").stat().st_mtime_ns
    (out / "matches" / "3-0.json").unlink()
    assert alchemy("compare", *folders, "--games", 10, "--x", "seconds", "--out", out, "--workers", 0) == 0
    assert (out / "matches" / "2-0.json").stat().st_mtime_ns == kept
    assert pd.read_csv(out / "ratings.csv")["elo"].tolist() == pytest.approx(elo.tolist())
    assert result.ratings.groupby("run")["seconds"].is_monotonic_increasing.all()

    assert alchemy("crossplay", *folders, "--games", 10, "--out", tmp_path / "cross", "--workers", 0) == 0
    cells = pd.read_csv(tmp_path / "cross" / "matches.csv", index_col=["run", "rival"])
    matrix = pd.read_csv(tmp_path / "cross" / "matrix.csv", index_col="run")
    one, other = map(str, folders[::2])
    direct = evaluate("duel", [one, other], 10, max_turns=60)
    assert (matrix.loc[one, other], matrix.loc[other, one]) == direct.win_rates
    assert (matrix.shape, cells.loc[(other, one), "high"]) == ((3, 3), pytest.approx(direct.intervals[1][1]))
    assert_is_drawn(tmp_path / "cross" / "crossplay")

    assert alchemy("compare", tmp_path) == 2
    assert "not a run folder" in capsys.readouterr().err
