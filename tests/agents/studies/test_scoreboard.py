import json
import runpy
import shutil
import subprocess
from html import escape
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy.stats import ttest_rel

from alchemy_agents.analysis.scoreboard.curves import plot_curves
from alchemy_agents.studies import scoreboard as module
from alchemy_agents.studies.benchmark import benchmark
from alchemy_agents.studies.scoreboard import scoreboard
from support import ROOT, TESTS, alchemy, assert_is_drawn

ODD_NAMES = [
    r"TD(λ) $\frac$ 50% #1 & {a}~^_b",
    r"}\input{nothing}\\",
    "=SUM(A1)",
    "<script>*x*</script> | [a](b) `c` _d_ &amp;",
    "[top]",
    "_hidden",
    "日本語 é ð --x 🙂",
    "runs/a/very/long/path/without/any/space/setting0-seed0/weights.safetensors",
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    return benchmark("duel", ["greedy", "random"], tmp_path_factory.mktemp("played"), games=12, split="test", workers=0)


@pytest.fixture
def results(played, tmp_path):
    """Writes a file of results from rows that `row` made."""
    stored = json.loads((played.folder / "results.json").read_text())

    def write(name, rows, task=played.task):
        file = tmp_path / f"{name}.json"
        file.parent.mkdir(exist_ok=True)
        scores = {name: stored["scores"]["greedy"] | {"method": name} | own for name, own in rows.items()}
        file.write_text(json.dumps(stored | {"task": task, "scores": scores}))
        return file

    return write


def row(*seed_scores, budget="1M", **changes):
    score = sum(seed_scores) / len(seed_scores)
    figures = {"score": score, "low": score - 8, "high": score + 8, "games": 10_000, "fold_residuals": [9, -9] * 10}
    seeds = {
        "seeds": len(seed_scores),
        "seed_scores": seed_scores,
        "agents": [{"name": f"{s}.pt"} for s in seed_scores],
    }
    cost = {"budget": budget, "positions": budget and int(budget[:-1]) * 10**6, "group": "model-free"}
    return figures | seeds | cost | {"reference": False, "unranked": None if budget else "no budget"} | changes


def test_played_results_stand_beside_the_published_ones(played, tmp_path, capsys):
    assert alchemy("scoreboard", played.folder, "--baseline", "random", "--out", "board") == 0
    scores = pd.read_csv("board/scores.csv")
    own, published = scores[scores["source"] != "Alchemy"].set_index("method"), scores.query("source == 'Alchemy'")
    assert own["score"].to_dict() == {name: entry["score"] for name, entry in played.scores.items()}
    assert own.loc["greedy", "difference"] == pytest.approx(own.loc["greedy", "score"] - own.loc["random", "score"])
    assert set(zip(scores["task"], scores["split"], strict=True)) == {(played.task, "test")}
    assert len(published)
    assert "greedy-v0" not in set(published["agent"])
    assert pd.read_csv("board/summary.csv", index_col="method").loc["greedy", "paired"]
    assert f"{published['method'].iloc[0]}†" in capsys.readouterr().out
    assert_is_drawn(tmp_path / "board" / "curves")

    first = {file: file.read_bytes() for file in (tmp_path / "board").iterdir()}
    scoreboard([played.folder], "board", baseline="random")
    assert first == {file: file.read_bytes() for file in first}


def test_rows_are_ranked_only_within_a_group_and_a_budget(results):
    rows = {
        "script": row(90, budget=None, reference=True),
        "helped": row(70, 71, 72, group="assisted"),
        "lone": row(60, unranked="fewer than 3 seeds", forfeits=0.0004),
        "costly": row(50, 51, 52, budget=None),
        "weak at 10M": row(40, 41, 42, budget="10M", method="weak"),
        "weak at 1M": row(10, 11, 12, method="weak"),
        "strong": row(20, 21, 25),
    }
    board = scoreboard([results("mine", rows)], "board", alone=True)
    (table,) = board.tables()
    assert [(heading, [line["method"] for line in block]) for heading, block in table.blocks.items()] == [
        ("Model-free, 1M steps", ["strong", "weak"]),
        ("Model-free, 1M steps (not ranked: fewer than 3 seeds)", ["lone"]),
        ("Model-free, 10M steps", ["weak"]),
        ("Model-free (not ranked: no budget)", ["costly"]),
        ("Assisted, 1M positions", ["helped"]),
        ("References, model-free", ["script"]),
    ]
    assert "| strong | 22.0 (14.0–30.0) | 3 | 20.0, 21.0, 25.0 | 1M |  |" in table.markdown()
    assert "| 0.04% |" in table.markdown()
    strong = pd.read_csv("board/scores.csv").query("method == 'strong'")
    assert strong[["seed", "score"]].to_numpy().tolist() == [[0, 20], [1, 21], [2, 25]]
    (axes,) = plot_curves(board.rows).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["1M", "10M", "unknown"]
    assert [11, 41] in [list(line.get_ydata()) for line in axes.lines]


def test_tasks_splits_and_folders_are_never_pooled(results):
    same = {"same": row(30, 31, 32)}
    results(
        "all/a", same | {"mine": row(10, 11, 12), "tuned": row(80, 81, 82, method="mine", split="validation", seed=4)}
    )
    results("all/b", same | {"mine": row(20, 21, 22), "mine (earlier)": row(13, 14, 15, method="mine")})
    results("all/c", {"mine": row(40, 41, 42)}, "market-v1")
    with pytest.warns(UserWarning, match="differ on mine"):
        board = scoreboard(["all"], "board", alone=True)
    assert board.summary()[["task", "split", "method", "score"]].to_numpy().tolist() == [
        ["duel-v1", "test", "same", 31],
        ["duel-v1", "test", "mine (b.json)", 21],
        ["duel-v1", "test", "mine (earlier)", 14],
        ["duel-v1", "test", "mine (a.json)", 11],
        ["duel-v1", "validation", "mine (a.json)", 81],
        ["market-v1", "test", "mine", 41],
    ]
    labels = ["each-task-test", "duel-v1-test", "duel-v1-validation-seed-4", "market-v1-test"]
    assert [table.label for table in board.tables()] == labels
    assert board.tables()[0].columns == ["method", "duel-v1", "market-v1"]


def test_a_published_method_of_the_same_name_stays_apart(results, monkeypatch):
    published = results("published/duel", {"PPO": row(10, 11, 12, budget="10M")})
    monkeypatch.setattr(module, "BASELINES", published.parent)
    mine = results("mine", {"PPO": row(20, 21, 22), "tuned": row(30, 31, 32, split="validation", seed=0)})
    with pytest.warns(UserWarning, match="no baselines are published for duel-v1, validation split, seed 0"):
        assert list(scoreboard([mine], "board").summary()["method"]) == ["PPO", "PPO (Alchemy)", "tuned"]


def test_differences_are_paired_where_they_can_be_and_keep_to_a_budget(results):
    base, better = (10, 20, 30), (13, 22, 34)
    rows = {
        "base at 1M": row(*base, method="base"),
        "base at 10M": row(50, 51, 52, method="base", budget="10M"),
        "better": row(*better),
        "luckier": row(*better, fold_residuals=[-9, 9] * 10),
        "quick": row(*better, games=1000),
        "longer": row(60, 61, 62, 63, 64, budget="10M"),
        "longest": row(70, 71, 72, budget="100M"),
    }
    board = scoreboard([results("mine", rows)], "board", baseline="base", alone=True)
    summary = board.summary().dropna(subset="baseline").set_index("method")
    assert summary["difference"].to_dict() == {"better": 3, "luckier": 3, "quick": 3, "longer": 11}
    assert summary["paired"].to_dict() == {"better": True, "luckier": True, "quick": False, "longer": True}
    ends = summary[["difference_low", "difference_high"]]
    assert list(ends.loc["better"]) == pytest.approx(ttest_rel(better, base).confidence_interval(), abs=0.01)
    assert ends["difference_low"][["luckier", "quick"]].max() < 0
    assert list(board.scores().query("method == 'better'")["difference"]) == [3, 2, 4]
    assert "+3.0 (−8.3 to 14.3)\\*" in board.tables()[0].markdown()
    everyone = scoreboard(["mine.json"], "board", baseline="base at 1M", alone=True).summary()
    assert everyone.set_index("method").loc["longest", "difference"] == 51


def test_names_stay_text(results, tmp_path):
    rows = {name: row(20, 21, 22) for name in [*ODD_NAMES, "two\nlines\x00"]} | {"$_^$": row(50, reference=True)}
    board = scoreboard([results("mine", rows)], "board", baseline=ODD_NAMES[0], alone=True)
    page = MarkdownIt().enable("table").render((tmp_path / "board" / "table.md").read_text("utf-8"))
    for name in [*ODD_NAMES, "two lines"]:
        assert f"<td>{escape(name)}</td>" in page
    assert "'=SUM(A1)" in set(pd.read_csv("board/scores.csv")["method"])
    assert {ODD_NAMES[0], "_hidden"} <= {text.get_text() for text in plot_curves(board.rows).legends[0].get_texts()}
    ElementTree.parse("board/curves.svg")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it needs pdflatex")
def test_the_latex_compiles_without_packages_and_fits_its_pages(results, tmp_path):
    every_letter = "".join(map(chr, [*range(32, 0x180), *range(0x391, 0x3CA)]))
    names = [*ODD_NAMES, every_letter, *(f"setting {number}" for number in range(80))]
    mine = results("mine", {name: row(20, 21, 22) for name in names})
    scoreboard([mine], "mine", baseline=ODD_NAMES[1])
    scoreboard([], "published")
    paper = r"\documentclass{article}\begin{document}\input{mine/table}\input{published/table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout
    assert (tmp_path / "paper.pdf").read_bytes().startswith(b"%PDF")


def test_the_results_of_earlier_releases_are_read(tmp_path):
    folders = [TESTS / "data" / "format3" / name for name in ("benchmark", "benchmark_market")]
    scores = scoreboard(folders, "board", baseline="greedy").scores()
    for folder in folders:
        stored = json.loads((folder / "results.json").read_text())
        own = scores[scores["source"] == str(folder)]
        assert sorted(own["score"]) == sorted(entry["score"] for entry in stored["scores"].values())
        assert (scores[scores["task"] == stored["task"]]["source"] == "Alchemy").any()


def test_a_mean_without_its_seeds_does_not_pass_for_a_seed(results):
    mine = results("mine", {"old": row(10, 20, 30) | {"seed_scores": None, "fold_residuals": None}, "new": row(25)})
    with pytest.warns(UserWarning, match="only the mean of the seeds was kept for old"):
        scores = scoreboard([mine], "board", baseline="new", alone=True).scores().set_index("method")
    assert (scores.loc["old", "score"], scores.loc["old", "difference"]) == (20, -5)
    assert pd.isna(scores.loc["old", "seed"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "there is no folder nowhere"),
        ([TESTS / "data" / "format3" / "sweep"], "holds no scores"),
        ([TESTS / "data" / "format3" / "runs" / "duel_ppo"], "holds no scores"),
        ([TESTS / "data" / "format3" / "tournament"], "not a results.json of `alchemy benchmark`"),
        (["empty.json"], "holds no scores"),
        (["high.json"], "high.json: 'mine': score: must be less than or equal to 100"),
        (["short.json"], "it has 5 seeds"),
        (["good.json", "--baseline", "mein"], "mine"),
        (["good.json", "--out", "good.json"], "cannot write"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(arguments, message, results, tmp_path, capsys):
    for name, entry in {"good": row(20), "high": row(20, score=101), "short": row(20, seeds=5)}.items():
        results(name, {"mine": entry})
    results("empty", {})
    assert alchemy("scoreboard", *arguments, "--alone") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_files_that_are_not_a_scoreboards_are_not_replaced(played, tmp_path, capsys):
    (tmp_path / "table.tex").write_text("my own")
    for folder in (played.folder, tmp_path):
        before = {file: file.read_bytes() for file in folder.glob("*.*")}
        assert alchemy("scoreboard", played.folder, "--alone", "--out", folder) == 2
        assert "that is not a scoreboard's" in capsys.readouterr().err
        assert before == {file: file.read_bytes() for file in folder.glob("*.*")}


def test_the_manuals_board_is_current():
    pages = runpy.run_path(ROOT / "docs" / "scoreboard.py")["pages"](scoreboard([], "board"))
    for page, text in pages.items():
        assert page.read_text("utf-8") == text, "run `python docs/scoreboard.py`"
