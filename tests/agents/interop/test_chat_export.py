from dataclasses import replace
from pathlib import Path

import pytest

from alchemy_agents import TextAgent, evaluate, read_records
from alchemy_agents.interop.chat import export_chat
from alchemy_env import InputError
from language_models import first_move, lines
from support import alchemy


@pytest.mark.parametrize(
    ("game", "options"),
    [("duel", {"max_turns": 6}), *(("opus", {"cards": "market", "offers": kind}) for kind in ("bundles", "pairs"))],
)
def test_a_model_that_learns_the_export_by_heart_replays_the_games(game, options, tmp_path):
    played, again, out = tmp_path / "played.jsonl", tmp_path / "again.jsonl", tmp_path / "chat.jsonl"
    options = options | ({"max_rounds": 6} if game == "opus" else {})
    evaluate(game, ["greedy", "greedy"], 2, record=played, **options)
    played.write_text(played.read_text().splitlines()[0])
    assert alchemy("export", played, "--agent", "greedy", "--out", out) == 0
    chats = [[message["content"] for message in line["messages"]] for line in lines(out)]
    learned = {f"{rules}\n\n{observation}": reply for rules, observation, reply in chats}
    assert game == "duel" or any(reply.startswith("[offer") for reply in learned.values())
    evaluate(game, [TextAgent(learned.get)] * 2, 2, record=again, **options)
    assert read_records(again)[0].actions == read_records(played)[0].actions


def test_export_picks_moves_and_refuses_clearly(tmp_path, capsys):
    games = tmp_path / "games.jsonl"
    evaluate("duel", ["greedy", "random"], 2, record=games)
    for name, flags in {"won": ["--winners"], "greedy": ["--agent", "greedy-v0"], "all": []}.items():
        assert alchemy("export", games, "--out", tmp_path / name, *flags) == 0
    assert lines(tmp_path / "won") == lines(tmp_path / "greedy")
    assert len(lines(tmp_path / "won")) < len(lines(tmp_path / "all"))
    for flags, problem in (
        (["--out", games], "exists"),
        (["--out", tmp_path / "x", "--agent", "ppo"], "unknown agent"),
        (["--out", tmp_path / "x", "--agent", "random", "--winners"], "no such moves"),
    ):
        assert alchemy("export", games, *flags) == 2
        assert problem in capsys.readouterr().err
    assert not (tmp_path / "x").exists()


def test_the_export_repeats_nothing_and_has_the_form_and_prompts_asked_for(server):
    evaluate("duel", ["llm:m,system=false", "llm:m,system=false"], 2, record="games.jsonl", max_turns=2)
    records = read_records("games.jsonl")
    assert export_chat(records, "chat.jsonl", form="completion", system=False) == len(server.requests) / 2
    for line in lines(Path("chat.jsonl")):
        assert line["prompt"] in [request["messages"] for request in server.requests]
        move = {"role": "assistant", "content": first_move(line["prompt"][0]["content"])}
        assert (line["completion"], line["deal"]) == ([move], 0)


def test_the_export_takes_one_agent_and_counts_a_win_by_forfeit(tmp_path):
    quitter = TextAgent(lambda prompt: first_move(prompt) if "turn 1 of" in prompt else "", "mine")
    for name, rival in ("a", "greedy"), ("b", TextAgent(first_move, "mine-v2")):
        evaluate("duel", [quitter, rival], 2, record=tmp_path / f"{name}.jsonl")
    records, outs = read_records([tmp_path / "a.jsonl", tmp_path / "b.jsonl"]), (tmp_path / str(n) for n in range(9))
    assert export_chat(records[:2], next(outs), winners=True) == export_chat(records[:2], next(outs), "greedy")
    assert export_chat(records, next(outs), "mine") == export_chat(records[:2], next(outs), "mine") == 4
    others = [replace(each, agents=("greedy-v0", "greedy-v1")) for each in records]
    with pytest.raises(InputError, match="may mean greedy-v0 or greedy-v1"):
        export_chat(others, next(outs), "greedy")
