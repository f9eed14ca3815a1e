from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import ROOT, samples_in


def test_rliable_reads_the_scoreboard_as_the_manual_says(tmp_path, monkeypatch):
    from rliable import library, metrics  # only here, since RLlib's environment collects this file too

    monkeypatch.chdir(tmp_path)
    (sample,), names = samples_in(ROOT / "docs" / "scoreboard.md"), {}
    exec(sample, names)
    runs = names["runs"]
    assert runs

    def aggregates(scores):
        return np.array([metrics.aggregate_mean(scores), metrics.aggregate_iqm(scores)])

    estimates, intervals = library.get_interval_estimates(runs, aggregates, reps=200)
    summary = pd.read_csv(Path("board", "summary.csv")).query("budget == '1M'")
    for method, scores in runs.items():
        own = summary[(summary["method"] == method) & summary["task"].isin(names["tasks"])]
        assert scores.shape == (own["seeds"].min(), len(own))
        if own["seeds"].nunique() == 1:
            assert 100 * estimates[method][0] == pytest.approx(own["score"].mean(), abs=0.01)
        assert (intervals[method][0] <= estimates[method] + 1e-9).all()
        assert (estimates[method] <= intervals[method][1] + 1e-9).all()
