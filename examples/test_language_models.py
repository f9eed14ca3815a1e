import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn

from alchemy_agents import TextAgent, evaluate, read_records
from alchemy_agents.interop.chat import export_chat

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", GRADIO_ANALYTICS_ENABLED="False")


@contextmanager
def serving(*arguments, **settings):
    """Yields a function that makes OpenEnv's own client."""
    from openenv.core import GenericEnvClient  # only here, since RLlib's environment collects this file too

    from alchemy_agents.interop.openenv import make_app

    server = uvicorn.Server(uvicorn.Config(make_app(*arguments, **settings), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield lambda: GenericEnvClient(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}").sync()
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    ("game", "options", "loss"), [("duel", {}, -1), ("opus", {"cards": "market", "num_players": 3}, -0.5)]
)
def test_openenv_plays_two_sessions_of_one_seed_alike_and_to_the_end(game, options, loss):
    with serving(game, **options) as client, client() as one, client() as other:
        result = one.reset(seed=1)
        assert other.reset(seed=1).observation == result.observation
        assert result.observation["rules"].startswith("You are player_1")
        while not result.done:
            assert (result.reward, result.observation["problem"]) == (0, None)
            action = {"reply": f"<think>[no]</think>{result.observation['moves'][0]}"}
            result = one.step(action)
            assert other.step(action).observation == result.observation
        assert result.reward == loss
        assert one.state().keys() == {"episode_id", "step_count", "seat", "invalid_replies"}
        with pytest.raises(RuntimeError, match="call reset"):
            one.step(action)


NO_COMPILING = """
from numba.core.dispatcher import Dispatcher

from alchemy_agents.interop.openenv import TextAction, TextSeat, make_app
from alchemy_env import make_game

game = make_game("opus", cards="market")
make_app(game)
Dispatcher.compile = None  # which also loads from the cache
seat = TextSeat(game)
seen = seat.reset(seed=3)
while not seen.done:
    seen = seat.step(TextAction(reply=seen.moves[0]))
"""


def test_openenv_has_compiled_all_that_it_needs_before_a_client_waits():
    subprocess.run([sys.executable, "-c", NO_COMPILING], check=True)


def test_openenv_scores_forfeits_passes_messages_and_refuses_bad_resets():
    heard = []
    with serving("opus", TextAgent(heard.append), cards="market") as client, client() as env:
        env.reset(seed=0)
        assert "no move in square brackets" in env.step({"reply": "hm"}).observation["text"]
        result = env.step({"reply": "hm"})
        assert (result.done, result.reward, env.state()["invalid_replies"]) == (True, -1, 2)

        card = re.search(r"\(you\): productions.*Hand: (?:\d )?(\w+)", env.reset(seed=0).observation["text"])[1]
        result = env.step({"reply": f"[offer {card} for nothing: a gift]"})
        assert 'own words: "a gift"' in heard[0]
        assert (result.done, result.reward) == (True, 1)

        for settings, problem in ({"seat": 2}, "seat must be"), ({"sead": 1}, "not 'sead'"):
            with pytest.raises(RuntimeError, match=problem):
                env.reset(**settings)


def test_the_manuals_openenv_client_plays_against_the_command(capsys):
    manual = (Path(__file__).parents[1] / "docs" / "language-models.md").read_text("utf-8")
    command = [sys.executable, "-m", "alchemy_agents", "openenv", "duel", "--port", "0", "--option", "max_turns=2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            exec(re.search(r"```py\n(.*?)```", manual, re.DOTALL)[1].replace("http://127.0.0.1:8000", address), {})
        finally:
            server.terminate()
    assert capsys.readouterr().out == "0.0\n"  # nobody wins in two turns


def test_trl_trains_on_the_move_and_on_nothing_else(tmp_path):
    evaluate("duel", ["greedy", "random"], 4, record=tmp_path / "games.jsonl", max_turns=1)
    export_chat(read_records(tmp_path / "games.jsonl"), tmp_path / "chat.jsonl", "greedy", form="completion")
    command = [sys.executable, Path(__file__).with_name("with_trl.py"), "chat.jsonl"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    counted = re.search(r"the loss counts: '(\[[^\[\]]+\])<\|im_end\|>(\\n)?'", done.stdout)
    assert f'"content": "{counted[1]}"' in (tmp_path / "chat.jsonl").read_text("utf-8")
    assert re.search(r"Loss on held-out deals: \d", done.stdout)
