"""Rendering, records and the terminal game."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import render_test
from PIL import Image

from alchemy_agents import evaluate, read_records
from alchemy_agents.analysis.duel import pace
from alchemy_agents.analysis.frames import decisions_frame, offline_arrays
from alchemy_app.guides.opus import OpusGuide
from alchemy_app.play.session import HUMAN, Session
from alchemy_env import InputError, duel_v0, opus_v0
from support import TEA, advance, alchemy, opus_at, restored, small_env


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def typing(monkeypatch, capsys):
    def run(lines, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        assert alchemy(*arguments) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("game", [duel_v0, opus_v0])
def test_render_modes(game):
    render_test(game.env)
    env = game.env()
    env.reset(seed=0)
    assert Image.open(io.BytesIO(env._repr_png_())).size == env.picture().size


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
def test_a_seats_view_shows_no_hidden_card(mode):
    env = advance(small_env("opus8", render_mode=mode, view="player_2"), 150)
    twin = restored(env, env.determinize("player_2", 0))
    assert np.array_equal(env.render(), twin.render())
    env.view = twin.view = None
    assert not np.array_equal(env.render(), twin.render())


def test_records_load_as_a_frame_and_as_arrays():
    games = evaluate("duel", ["greedy", "random"], 4, record="duel.jsonl").games
    evaluate("opus", ["greedy"] * 3, 3, goal="mercury", record="opus.jsonl")
    frame = decisions_frame(["duel.jsonl", "opus.jsonl"])
    assert frame.groupby("game").size().tolist() == [len(r.actions) for r in read_records(["duel.jsonl", "opus.jsonl"])]
    duel = frame[frame["game"] < 4]
    assert duel[duel["agent"] == "greedy-v0"].groupby("game")["won"].first().tolist() == list(games["winner"] == 0)
    *_, last = read_records("duel.jsonl")[0].replay()
    named = [(event["cards"] or [""])[0] for event in last.history()]
    assert duel[duel["game"] == 0]["card"].fillna("").tolist() == named

    arrays = offline_arrays("duel.jsonl")
    for index, env in enumerate(read_records("duel.jsonl")[0].replay()):
        assert not env.in_progress or np.array_equal(env.last()[0]["observation"], arrays["observation"][index])
    assert sorted(arrays["reward"][arrays["next_index"] < 0]) == [-1] * 4 + [1] * 4
    with pytest.raises(InputError, match="name a new file"):
        evaluate("duel", ["greedy", "random"], 2, record="duel.jsonl")


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r".{30}$", "", "cut off"),
        (r'hash":"', 'hash":"0', "other cards"),
        (r'"actions":\[', '"actions":[43,', "illegal for player_0 as move 1"),
        (r",\d+\]", "]", "recorded result"),
        (r'"format":1', '"format":2', "upgrade"),
    ],
)
def test_a_broken_record_names_the_line_and_the_cause(pattern, replacement, cause):
    evaluate("duel", ["greedy", "random"], 2, record="games.jsonl")
    first, second = Path("games.jsonl").read_text().splitlines()
    Path("games.jsonl").write_text(f"{first}\n{re.sub(pattern, replacement, second)}\n{first}")
    with pytest.raises(InputError, match=f"games.jsonl, line 2: .*{cause}"):
        read_records("games.jsonl")


def test_replay(typing):
    evaluate("duel", ["greedy", "random"], 2, record="games.jsonl", max_turns=1)
    assert "4. player_0: " in typing([], "replay", "games.jsonl", "--game", 2)
    typing([], "replay", "games.jsonl", "--gif", "game.gif")
    assert Image.open("game.gif").n_frames == len(read_records("games.jsonl")[0].actions) + 1


def test_duel_with_mistakes_undo_save_and_resume(typing):
    said = typing(["99", "hnit", "undo", "hint", "1", "1", "undo", "save mine.jsonl"], "play", "duel", "--seed", 1)
    for words in ("no such move", "did you mean 'hint'", "nothing to undo", "would rotate"):
        assert words in said
    assert len(read_records("mine.jsonl")[0].actions) == 1
    assert "player_1 has won" in typing(["1"] * 500, "play", "duel", "--resume", "mine.jsonl")
    assert len(read_records("mine.jsonl")[0].actions) == 1
    (ending,) = Path("runs/games").iterdir()
    assert read_records(ending)[0].finished


def test_the_game_is_saved_when_the_opponent_fails(monkeypatch):
    Path("failing_rival.py").write_text("def policy(decisions): return [-1]\n")
    monkeypatch.setattr("sys.stdin", io.StringIO("save ~nobody.jsonl\n" + "1\n" * 9))
    assert alchemy("play", "duel", "--seed", 1, "--opponent", "failing_rival:policy") == 1
    (saved,) = Path("runs/games").iterdir()
    assert len(read_records(saved)[0].actions) >= 4
    assert read_records("~nobody.jsonl")[0].actions == ()


def test_a_record_of_other_cards_asks_for_them():
    evaluate("opus", ["greedy"] * 2, 2, record="tea.jsonl", cards=TEA, goal="tea")
    with pytest.raises(InputError, match="other cards"):
        read_records("tea.jsonl")
    assert len(read_records("tea.jsonl", [None, TEA])) == 2


def test_pace_dates_a_metal_by_the_turn_that_brought_it():
    evaluate("duel", ["greedy"] * 2, 6, record="games.jsonl")
    turns = []
    for record in read_records("games.jsonl"):
        positions = [env.snapshot() for env in record.replay()]
        first = next(i for i, each in enumerate(positions) if each["inventories"][record.winner]["silver"])
        turns.append(positions[first - 1]["turn"] + 1)
    assert pace(decisions_frame("games.jsonl")).set_index("metal")["value"]["silver"] == pytest.approx(np.mean(turns))


def test_opus_to_the_end(typing):
    said = typing(["trade nothing for fire", *["skip", "1"] * 400], "play", "opus", "--goal", "latona", "--seed", 1)
    for words in ("you: propose to everyone: give nothing for Fire", "Recipes within reach", "has won"):
        assert words in said
    assert all("hidden" in hand for hand in re.findall(r"player_1: \d+ of.*\n.*\n(.*)", said)[:3])


def test_a_trade_in_one_line():
    env, guide = opus_at(["fire fire", "gold", "water"], ["azoth", "", ""]), OpusGuide()
    actions = guide.parse(env, "trade 2 fire and table azoth for sal tartari with player_2")
    expected = ["give hand fire", "give hand fire", "give table azoth", "ask hand sal_tartari", "propose +2"]
    assert [env.action_names[action] for action in actions] == expected
    session = Session(env.game, [HUMAN, "greedy", "greedy"], 0)
    session.env = env
    for line, message in (("trade 3 fire for gold", "only 2 Fire in hand"), ("trade fyre for gold", "'fire'")):
        with pytest.raises(InputError, match=message):
            session.play(guide.parse(env, line))
    assert env.actions == []
