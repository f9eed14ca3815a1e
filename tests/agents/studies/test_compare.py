import numpy as np
import pandas as pd
import pytest

from alchemy_agents import train
from alchemy_agents.analysis.comparison import across_seeds
from alchemy_agents.evaluation.anchored import rate_anchored
from alchemy_agents.studies.compare import compare
from support import TINY_RUN, alchemy


def test_ratings_follow_a_chain_of_matches_from_the_anchor():
    won = np.random.default_rng(0).random((2, 4000)) < 10 / 11  # 400 Elo
    ratings, low, high = rate_anchored(np.array([[1, 0], [2, 1]]), np.stack([won, ~won], axis=-1).astype(float))
    assert ratings == pytest.approx([0, 400, 800], abs=40)
    assert (high - low)[0] == 0 < (high - low)[1] < (high - low)[2] < 100


def test_the_interval_over_seeds_is_students():
    runs = pd.DataFrame({"group": list("aaab"), "steps": 1, "elo": [90.0, 100, 110, 7], "low": 5.0, "high": 9.0})
    found = across_seeds(runs, ["group"], "elo")[["elo", "low", "high", "seeds"]].to_numpy()
    assert found == pytest.approx(np.array([[100, 75.16, 124.84, 3], [7, 5, 9, 1]]), abs=0.01)


def test_compare_groups_seeds_and_plays_only_what_is_missing(tmp_path, capsys):
    runs = {"a0": {"seed": 0}, "a1": {"seed": 1}, "b": {"ppo.entropy": 0.5}}
    shared = {"keep_every": 512, "evaluation.curve_points": 2, "evaluation.curve_games": 2, "ppo.entropy": 0.0}
    for name, settings in runs.items():
        train("duel", tmp_path / name, settings=TINY_RUN | shared | settings | {"options.max_turns": 60})
    folders, out = [tmp_path / name for name in runs], tmp_path / "out"
    result = compare(folders, games=10, out=out, workers=0)
    assert result.groups[["group", "steps", "seeds"]].to_numpy().tolist() == [
        [f"ppo.entropy={entropy}", steps, seeds] for entropy, seeds in ((0.0, 2), (0.5, 1)) for steps in (512, 1024)
    ]
    elo = result.ratings.set_index("agent")["elo"]
    assert elo["greedy"] == 0 > elo.drop("greedy").max()
    assert (out / "comparison.png").read_bytes().startswith(b"\x89PNG")

    kept = (out / "matches" / "2-0.json").stat().st_mtime_ns
    (out / "matches" / "3-0.json").unlink()
    assert alchemy("compare", *folders, "--games", 10, "--out", out, "--workers", 0) == 0
    assert (out / "matches" / "2-0.json").stat().st_mtime_ns == kept
    assert pd.read_csv(out / "ratings.csv")["elo"].tolist() == pytest.approx(elo.tolist())
    assert alchemy("compare", tmp_path) == 2
    assert "not a run folder" in capsys.readouterr().err
