"""A cap holds for a whole command, secrets stay with their server, and nothing that was paid for is lost."""

import json
import re
from functools import partial
from pathlib import Path

import pytest

from alchemy_agents import AgentError, OutageError, evaluate, make_agent, read_records, train
from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.interop.llm import LanguageModel, _one_of
from alchemy_agents.studies.balance import balance
from alchemy_agents.studies.benchmark import benchmark
from alchemy_agents.studies.generalize import generalize
from alchemy_agents.studies.sweep import sweep
from alchemy_agents.studies.tournament import tournament
from alchemy_env import InputError
from language_models import completion, first_move, lines, serving
from support import TINY_RUN, small_env

COST = 110  # of the server's usual reply
BRIEF_RUN = TINY_RUN | {"steps": 8, "ppo.games": 2, "ppo.rollout_steps": 4, "options.max_turns": 2}


def billed(usage, finish_reason="stop"):
    return lambda prompt: (200, completion(first_move(prompt), finish_reason)[1] | {"usage": usage})


def first_row(model, games=2):
    return evaluate("duel", [model, "random"], games, max_turns=1).summary().iloc[0]


@pytest.mark.parametrize(
    ("command", "processes"),
    [
        (lambda model: evaluate("opus", [model] * 4, 16, cards="market"), 1),
        (lambda model: benchmark("duel-v0", [model], "out", games=1, workers=0), 1),
        (lambda model: tournament("duel", [model, "random", "greedy"], 16, out="out", workers=2), 2),
    ],
    ids=["seats", "matches", "workers"],
)
def test_a_cap_holds_for_the_whole_command(server, command, processes):
    server.model = "m another"  # so it takes a paid request to learn which model is served
    with pytest.raises(Exception, match="token_cap"):
        command(f"llm:m,token_cap={20 * COST}")
    assert 20 - processes < len(server.requests) <= 20


def test_each_command_has_the_cap_afresh_and_outside_one_all_agents_share_it(server):
    for _ in range(2):
        first_row(f"llm:m,token_cap={5 * COST}")
    assert len(server.requests) > 5
    env = small_env("duel")
    make_agent(f"llm:m,token_cap={COST}", env).act(env)
    with pytest.raises(OutageError, match="token_cap"):
        make_agent(f"llm:m,token_cap={COST}", env).act(small_env("duel"))


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 130, "reasoning_tokens": 20}, (100, 30)),
        ({"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 150, "reasoning_tokens": 20}, (100, 50)),
        ({"prompt_tokens": 100, "completion_tokens": 5, "reasoning_tokens": 800}, (100, 805)),
        ({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 905}, (100, 805)),
        ({"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}, (100, 5)),
        ({"prompt_tokens": 100, "cache_read_input_tokens": 90, "completion_tokens": 5, "total_tokens": 105}, (100, 5)),
    ],
)
def test_all_that_is_billed_is_counted_once(server, usage, tokens):
    server.answer = billed(usage)
    row, asked = first_row("llm:m"), len(server.requests)
    assert (row["tokens_in"] / asked, row["tokens_out"] / asked) == tokens


def test_failed_attempts_are_counted_and_capped(server, monkeypatch):
    monkeypatch.setattr("alchemy_agents.interop.endpoint._FIRST_PAUSE", 0)
    working = server.answer
    server.answer = lambda prompt: completion("", "error") if len(server.requests) % 2 else working(prompt)
    assert first_row("llm:m,concurrency=1")["tokens_in"] == 100 * len(server.requests)
    server.requests.clear()
    server.answer = lambda prompt: completion("", "error")
    with pytest.raises(OutageError, match="token_cap"):
        first_row(f"llm:m,token_cap={3 * COST}")
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error": {"message": "The model produced output that does not match the expected format"}}),
        (400, {"error": {"message": "Failed to generate JSON.", "code": "json_validate_failed"}}),
    ],
)
def test_output_that_the_server_cannot_parse_is_an_invalid_reply(server, failure):
    server.answer = lambda prompt: failure
    assert first_row("llm:m,token_cap=100000")[["forfeits", "invalid_replies"]].tolist() == [1, 2]


def test_a_context_that_cuts_prompts_or_replies_is_nobodys_loss(server):
    server.answer = billed({"prompt_tokens": 2050, "completion_tokens": 10})
    with pytest.raises(OutageError, match=r"cut the prompt to 2,050 tokens.*OLLAMA_CONTEXT_LENGTH"):
        first_row("llm:m")
    server.answer = billed({"prompt_tokens": 3900, "completion_tokens": 196}, "length")
    with pytest.raises(OutageError, match=r"cut a reply.*OLLAMA_CONTEXT_LENGTH"):
        first_row("llm:m")
    assert first_row("llm:m,max_tokens=196")["forfeits"] == 1


def test_a_prompt_that_fills_a_context_by_chance_costs_one_more_request(server):
    def answer(prompt):
        is_padded = server.requests[-1]["messages"][0]["content"].endswith("7 8 ")
        return billed({"prompt_tokens": 2048 + 60 * is_padded, "completion_tokens": 1})(prompt)

    first_row("llm:m")
    asked, server.answer = len(server.requests), answer
    assert first_row("llm:m,concurrency=1")["tokens_out"] == asked + 1


@pytest.mark.parametrize("count", [250, 600, 1001])
def test_a_constraint_allows_every_reply_within_openais_limits(count):
    replies = [f"[offer the_longest_name_that_a_card_may_have_{index} for another_as_long]" for index in range(count)]
    schema = _one_of(replies)
    if count > 1000:
        assert all(re.fullmatch(schema["pattern"], reply) for reply in replies)
        assert not re.fullmatch(schema["pattern"], "o")
    else:
        enums = [each["enum"] for each in schema.get("anyOf", [schema])]
        assert [reply for each in enums for reply in each] == replies
        assert max(map(len, enums)) == 250


def test_a_gateways_headers_go_to_it_alone_and_into_no_message(server, monkeypatch):
    secret = "gateway-0123456789"
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {secret}\napi-key: {secret}")
    monkeypatch.setenv("OPENAI_ORG_ID", secret)
    monkeypatch.setenv("OTHER_KEY", "another")
    with serving() as other:
        first_row(f"llm:m,url={other.url},key_env=OTHER_KEY")
        first_row(f"llm:m,url={other.url}")
        server.answer = lambda prompt: (307, {}, None, f"{other.url}/chat/completions")
        with pytest.raises(OutageError, match="307"):
            first_row("llm:m")
    assert {each["authorization"] for each in other.requests} == {"Bearer another", "Bearer none"}
    assert secret not in json.dumps(other.headers)
    assert server.headers[-1]["api-key"] == secret
    server.answer = lambda prompt: (401, {"error": f"no such key: {secret}"})
    with pytest.raises(OutageError, match="no such key: <key>"):
        first_row("llm:m")


def test_a_stopped_match_keeps_its_games_and_answers_whatever_is_run_next(server):
    def play(games, cap=10**6):
        model = f"llm:m,token_cap={cap},concurrency=1"
        return evaluate("duel", [model, "greedy"], games, max_turns=1, record="games.jsonl")

    with pytest.raises(OutageError, match="token_cap"):
        play(48, 80 * COST)
    record, asked = Path("games.jsonl").read_text(), len(server.requests)
    held = len(record.splitlines())
    with pytest.raises(InputError, match=f"holds {held} games"):
        play(2)
    (answers,) = Path("runs").iterdir()
    kept = answers.read_text()
    answers.write_text(kept[: len(kept) // 8])
    with pytest.raises(OutageError, match="token_cap"):
        play(48, 1)
    assert Path("games.jsonl").read_text() == record

    answers.write_text(kept)
    play(48)
    assert len(read_records("games.jsonl")) == 48
    assert sum(len(game["exchanges"]) for game in lines(Path("games.transcript.jsonl"))) == len(server.requests) > asked


def test_a_shorter_match_leaves_the_answers_of_a_longer_one(server):
    with pytest.raises(OutageError, match="token_cap"):
        first_row(f"llm:m,token_cap={40 * COST}", 32)
    first_row("llm:m", 2)
    assert first_row("llm:m", 32)["tokens_in"] == 100 * len(server.requests)


@pytest.mark.parametrize("model", ["llm:m,token_cap={}".format, lambda cap: LanguageModel("m", token_cap=cap)])
def test_games_for_an_analysis_go_on_under_a_higher_cap(server, model):
    play = partial(play_games, "duel", games=4, max_turns=1)
    play([model(10**6), "random"])
    needed, stopped = len(server.requests), model(2 * COST)
    with pytest.raises(OutageError, match="token_cap"):
        play([stopped, "random"])
    play([model(10**6), "random"])
    assert len(server.requests) == 2 * needed


def _sweep(model):
    settings = BRIEF_RUN | {"opponents": model, "evaluation.opponents": [model]}
    return sweep("duel", {}, [0], settings=settings, workers=0).runs


def _train(model):
    settings = BRIEF_RUN | {"opponents": model, "evaluation.opponents": [model]}
    return train("duel", "run", settings=settings, resume=Path("run").exists())


def _generalize(model):
    return generalize(1, 1, model, settings=BRIEF_RUN | {"opponents": "random"})[1]


def _balance(model):
    return balance(model, 4, max_turns=2)["action_kinds"]


@pytest.mark.parametrize("command", [_sweep, _train, _generalize, _balance])
def test_runs_and_studies_go_on_under_a_higher_cap(server, command, monkeypatch):
    whole = command("llm:m,concurrency=1")
    needed = len(server.requests)
    Path("again").mkdir()
    monkeypatch.chdir("again")
    with pytest.raises(AgentError, match="token_cap"):
        command(f"llm:m,concurrency=1,token_cap={(needed - 2) * COST}")
    assert command("llm:m,token_cap=1000000").equals(whole)
    assert len(server.requests) == 2 * needed


def test_a_higher_cap_lets_no_other_model_into_a_sweep(server):
    settings = BRIEF_RUN | {"opponents": "random"}
    run = partial(sweep, "duel", {}, [0], out="out", workers=0)
    run(settings=settings | {"evaluation.opponents": ["llm:m,token_cap=100000"]})
    with pytest.raises(InputError, match="other settings"):
        run(settings=settings | {"evaluation.opponents": ["llm:m,token_cap=200000,temperature=0"]})
    server.model = "another"
    with pytest.raises(InputError, match="other weights or code"):
        run(settings=settings | {"evaluation.opponents": ["llm:m,token_cap=200000"]})


def test_work_with_a_model_stays_off_a_cluster(server, monkeypatch):
    def on_ray(jobs, _address):
        assert not list(jobs)
        yield from ()

    monkeypatch.setattr("alchemy_agents.studies.workers._on_ray", on_ray)
    settings = BRIEF_RUN | {"opponents": "llm:m", "evaluation.opponents": ["random"]}
    assert len(sweep("duel", {}, [0], settings=settings, workers=0, ray="unused").runs) == 1
    assert len(tournament("duel", ["llm:m", "random"], 2, ray="unused", max_turns=1).ratings) == 2


def test_models_made_in_python_have_names_of_their_own():
    models = LanguageModel("small", temperature=0), LanguageModel("large", name="mine")
    assert [each.name for each in models] == ["llm:small,temperature=0", "mine"]
