"""The third game, through the tools that know nothing of it. It is in env/core/test_conformance.py too."""

import io
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from alchemy_agents import evaluate, read_records, run_search, train
from alchemy_agents.studies import tournament
from alchemy_env import GAMES, AlchemyEnv, Batch, Game, InputError, make_game
from support import alchemy, play
from third_games import ROOT, THIRD_GAMES

JACK, QUEEN, KING = range(3)


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, rules in THIRD_GAMES.items():
        monkeypatch.setitem(GAMES, name, rules)


def dealt(hands, **changes):
    env = AlchemyEnv(make_game("kuhn"))
    env.reset(seed=0)
    env.reset(seed=0, options={"snapshot": env.snapshot() | {"hands": hands} | changes})
    return env


@pytest.mark.parametrize(
    ("moves", "gain"),
    [("check check", -1), ("bet call", -2), ("bet fold", 1), ("check bet call", -2), ("check bet fold", -1)],
)
def test_the_lower_card_wins_only_by_a_fold(moves, gain):
    after = play(dealt([JACK, QUEEN]), *moves.split())
    assert (after["chips"], after["turn"], after["player"]) == ([5 + gain, 5 - gain], 1, 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"hands": [1, 1]}, "different"), ({"hands": [1]}, "hands"), ({"chips": [300, 1]}, "127"), ({"bet": 1}, "bet")],
)
def test_a_snapshot_is_checked_without_a_model_of_the_games_own(changes, cause):
    with pytest.raises(InputError, match=cause):
        dealt(**{"hands": [JACK, KING]} | changes)


def test_a_card_file_is_refused():
    with pytest.raises(InputError, match="no card files"):
        make_game("kuhn", cards="mine.toml")


def test_search_calls_with_the_king_folds_the_jack_and_cannot_peek():
    games = Batch(make_game("kuhn"), 4)
    games.reset(seed=0)
    for row, hands in enumerate([[JACK, KING], [KING, JACK], [JACK, QUEEN], [KING, QUEEN]]):
        games.set_state([row], dealt(hands, bet=True, player=1).positions.states)
    assert [games.action_names[action] for action in run_search(games, 400, seed=0).action[:2]] == ["call", "fold"]
    queens = [run_search(dealt([rival, QUEEN], bet=True, player=1), 50, seed=0).visits for rival in (JACK, KING)]
    assert queens[0].tolist() == queens[1].tolist()


def test_evaluate_records_and_pictures():
    assert evaluate("kuhn", ["greedy", "random"], 400, record="games.jsonl").intervals[0][0] > 0.5
    assert alchemy("replay", "games.jsonl", "--gif", "game.gif") == 0
    assert Image.open("game.gif").n_frames > 2
    assert {record.game.id for record in read_records("games.jsonl")} == {"kuhn_v0"}


def test_ppo_learns_to_beat_random_and_a_fresh_worker_knows_the_game():
    settings = {"steps": 40_000, "opponents": "random", "ppo.games": 64, "ppo.rollout_steps": 32, "ppo.hidden": [32]}
    settings |= {"ppo.minibatch": 256, "ppo.learning_rate": 0.01, "evaluation.curve_points": 0, "evaluation.games": 2}
    train("kuhn", "run", settings=settings)
    matches = tournament("kuhn", ["run", "random"], 1000, out="matches", workers=1).matches
    assert matches["low"][0] > 0.62


def test_terminal_play_shows_one_card_and_resumes(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\nsave mine.jsonl\nquit\n"))
    assert alchemy("play", "kuhn", "--seed", 1) == 0
    shown = capsys.readouterr().out
    assert [line[:8] for line in shown.splitlines() if "holds" in line] == ["player_0"] * 2
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\n" * 100))
    assert alchemy("play", "kuhn", "--resume", "mine.jsonl") == 0
    assert read_records(next(Path("runs/games").iterdir()))[0].finished


def test_without_conceal_a_seat_has_no_view():
    careless = type("Careless", (type(make_game("kuhn")),), {"conceal": Game.conceal})
    env = AlchemyEnv(careless())
    for seed in range(6):
        env.reset(seed=seed)
        with pytest.raises(InputError, match="conceal"):
            env.seat_view("player_0")
    assert env.seat_view(None)["hands"] == env.snapshot()["hands"]


def test_the_folder_is_a_command():
    command = [sys.executable, "-m", "examples.kuhn", "evaluate", "kuhn", "greedy", "random", "--games", "10"]
    assert "greedy-v0" in subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
