import io
import json
import pickle
import random
import re
import socket
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from alchemy_agents import AgentError, TextAgent, evaluate, make_agent, read_records
from alchemy_agents.core.agent import ForfeitError, OutageError
from alchemy_agents.evaluation.restricted import forbid, force
from alchemy_agents.interop.endpoint import TokenCapError
from alchemy_agents.interop.journal import journal_of
from alchemy_agents.interop.llm import LanguageModel
from alchemy_agents.studies.tournament import tournament
from alchemy_env import AlchemyEnv, InputError, make_game
from language_models import KEY, completion, first_move, lines, serving
from support import alchemy, small_env


@pytest.fixture
def pauses(monkeypatch):
    """The endpoint's clock moves only when it sleeps."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: 1 + sum(slept), time=lambda: 0)
    monkeypatch.setattr("alchemy_agents.interop.endpoint.time", clock)
    return slept


def one_move(agent):
    """The replies that a first move of Duel takes."""
    env = small_env("duel")
    with suppress(ForfeitError):
        make_agent(agent, env).act(env)
    return [each.reply for each in journal_of(env).exchanges]


def test_invalid_replies_are_counted_apart_from_losses_and_transcribed(tmp_path):
    clumsy = TextAgent(lambda prompt: first_move(prompt) if "Your last reply was invalid" in prompt else "hm", "clumsy")
    result = evaluate("duel", [clumsy, "greedy"], 2, record=tmp_path / "a.jsonl")
    transcripts = lines(tmp_path / "a.transcript.jsonl")
    asked = sum(len(game["exchanges"]) for game in transcripts)
    row = result.summary().iloc[0]
    assert (row["win_rate"], row["forfeits"], row["invalid_replies"]) == (0, 0, asked / 2)
    assert [game["seed"] for game in transcripts] == [record.seed for record in read_records(tmp_path / "a.jsonl")]

    mute = TextAgent(lambda prompt: None)
    result = evaluate("opus", [mute, "greedy", "greedy"], 3, cards="market", record=tmp_path / "b.jsonl")
    assert result.summary()[["forfeits", "invalid_replies"]].values.tolist() == [[3, 6], [0, 0], [0, 0]]
    assert result.mean_returns == (-1, 0.5, 0.5)
    assert [record.forfeit for record in read_records(tmp_path / "b.jsonl")] == [0, 1, 2]


def test_a_message_passes_between_agents_and_reasoning_does_not():
    heard = []

    def giver(prompt):
        card = re.search(r"\(you\): productions.*Hand: (?:\d )?(\w+)", prompt)[1]
        return f"My secret. [offer {card} for nothing: a gift]" if "turn: 2" in prompt else first_move(prompt)

    listener = TextAgent(lambda prompt: heard.append(prompt) or first_move(prompt))
    evaluate("opus", [TextAgent(giver), listener], 2, cards="market", max_rounds=1)
    assert sum('says, in their own words: "a gift"' in prompt for prompt in heard) == 2
    assert not any("secret" in prompt for prompt in heard)


@pytest.mark.parametrize(("offers", "forbidden"), [("pairs", "offer"), ("bundles", "propose"), ("bundles", "ask")])
def test_a_restricted_agent_is_offered_only_allowed_moves_and_says_nothing_else(offers, forbidden):
    game, told, heard = make_game("opus", cards="market", offers=offers, max_rounds=4), [], []

    def trader(prompt):
        told.append(prompt)
        card = re.search(r"\(you\): productions.*Hand: (?:\d )?(\w+)", prompt)[1]
        asked = "water" if card == "Fire" else "fire"
        return first_move(prompt) if "was invalid" in prompt else f"[offer {card} for {asked}: psst]"

    restricted = forbid(forbid(TextAgent(trader), game, forbidden), game, "discard fire")
    evaluate(game, [restricted, TextAgent(lambda prompt: heard.append(prompt) or first_move(prompt))], 2)
    assert any("[discard" in prompt for prompt in told)
    assert not any("[discard fire]" in prompt for prompt in told)
    assert any("You may offer" in prompt for prompt in told) == (forbidden == "ask")  # which leaves gifts
    assert not any("psst" in prompt or "player_0 offers" in prompt for prompt in heard)
    assert restricted.replaced == 0


def test_an_agent_that_must_offer_is_shown_offers_and_a_replaced_move_is_counted():
    game = make_game("opus", cards="market", offers="pairs", max_rounds=1)
    result = evaluate(game, [force(TextAgent(first_move), game, "offer"), "greedy"], 2)
    assert result.summary().loc[0, "invalid_replies"] == 0

    end_turn = game.action_names.index("end_turn")
    idle = force(lambda decisions: [end_turn], game, "offer")
    env = AlchemyEnv(game)
    env.reset(seed=0)
    assert game.moves[idle.act(env)].kind == "offer"
    assert idle.replaced == 1


def test_a_function_that_fails_is_named():
    with pytest.raises(AgentError, match=r"'counting'.*must be a string"):
        evaluate("duel", [TextAgent(len, "counting"), "random"], 2)


def test_a_model_is_asked_concurrently_and_its_key_is_stored_nowhere(server, tmp_path):
    together = threading.Barrier(2, timeout=60)

    def answer(prompt):
        together.wait()
        return completion(f"With {KEY}: {first_move(prompt)}")

    server.answer = answer
    flags = "--games", 4, "--option", "max_turns=1", "--record", tmp_path / "games.jsonl", "--out", tmp_path / "out"
    assert alchemy("evaluate", "duel", "llm:Org/Model:7B", "random", *flags) == 0
    assert {(each["model"], each["authorization"]) for each in server.requests} == {("Org/Model:7B", f"Bearer {KEY}")}
    assert sum(len(game["exchanges"]) for game in lines(tmp_path / "games.transcript.jsonl")) == len(server.requests)
    assert not any(KEY in file.read_text("utf-8") for file in tmp_path.rglob("*.*"))
    assert KEY.encode() not in pickle.dumps(make_agent("llm:m", make_game("duel")))


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (lambda prompt: completion(None), "it is empty"),
        (lambda prompt: completion(None, refusal="No."), "refusal"),
        (lambda prompt: completion(first_move(prompt), "content_filter"), "refusal"),
        (lambda prompt: completion(first_move(prompt), "length"), "cut off"),
    ],
)
def test_empty_refused_and_cut_off_replies_are_invalid(server, answer, problem):
    server.answer = answer
    result = evaluate("duel", [LanguageModel("m", max_tokens=5), "random"], 2)
    assert result.summary().loc[0, ["forfeits", "invalid_replies"]].tolist() == [2, 4]
    assert problem in server.requests[-1]["messages"][-1]["content"].split("\n")[0]
    assert server.requests[-1]["max_tokens"] == 5


@pytest.mark.parametrize(
    "message",
    [
        lambda move: {"content": move, "reasoning_content": "Why not [end_turn]"},
        lambda move: {"content": move, "reasoning_details": [{"type": "reasoning.text", "text": "Why not [end_turn]"}]},
        lambda move: {
            "content": [
                {"type": "text", "text": move},
                {"type": "thinking", "thinking": [{"type": "text", "text": "Why not [end_turn]"}]},
            ]
        },
    ],
)
def test_reasoning_is_kept_and_not_played(server, message):
    server.answer = lambda prompt: completion(**message(first_move(prompt)))
    (reply,) = one_move("llm:m")
    assert (reply.problem, reply.reasoning) == (None, "Why not [end_turn]")
    server.answer = lambda prompt: completion("", reasoning=first_move(prompt))
    assert [each.problem for each in one_move("llm:m")] == ["it has reasoning, but no answer after it"] * 2


@pytest.mark.parametrize(
    "failure",
    [
        (429, {}),
        (529, {}),
        (200, {"error": {"code": 429, "message": "slow down"}}),
        (200, {"choices": [{"message": {"content": "[end_turn]"}, "error": {"message": "gone"}}]}),
        completion("[end_turn]", "error"),
        completion("", "abort"),
        completion("", None),
    ],
)
def test_a_passing_failure_is_waited_out_and_is_no_invalid_reply(server, pauses, failure):
    working = server.answer
    server.answer = lambda prompt: failure if sum(pauses) < 200 else working(prompt)
    assert [each.problem for each in one_move("llm:m")] == [None]
    pauses.clear()
    with pytest.raises(OutageError, match="waited 60 s of wait=60"):
        one_move("llm:m,wait=60")


@pytest.mark.parametrize("retry_after", ["90", "Thu, 01 Jan 1970 00:01:30 GMT"])
def test_the_servers_own_pause_is_kept(server, pauses, retry_after):
    working = server.answer
    server.answer = lambda prompt: working(prompt) if pauses else (429, {}, retry_after)
    with pytest.raises(OutageError, match="asks for 90 s"):
        one_move("llm:m,wait=80")
    one_move("llm:m")
    assert pauses == [90]


@pytest.mark.parametrize(
    "answer",
    [
        (401, {"error": f"bad key {KEY}"}),
        (429, {"error": {"code": "insufficient_quota"}}),
        (200, {"error": {"code": 402, "message": KEY}}),
        (200, {"choices": []}),
        (200, "a page"),
    ],
)
def test_a_lasting_failure_is_an_outage_at_once(server, pauses, answer):
    server.answer = lambda prompt: answer
    with pytest.raises(OutageError, match=r"llm:m got no answer from 127\.0\.0\.1") as caught:
        one_move("llm:m")
    assert len(server.requests) == 1
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_an_address_that_never_answered_is_not_waited_for(pauses):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(OutageError, match="waited 5 s"):
            one_move(f"llm:m,url=http://127.0.0.1:{unused.getsockname()[1]}/v1")


def test_an_entrant_is_a_model_an_endpoint_and_settings(server, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "another")
    with serving() as other:
        other.model = "larger"
        spec = f'llm:m,url={other.url},extra_body={{"top_k":5,"min_p":0}},temperature=0.5'
        agent = make_agent(f"{spec},token_cap=1000", make_game("duel"))
        assert agent.name == spec
        settings = {"temperature": 0.5, "extra_body": {"top_k": 5, "min_p": 0}}
        assert agent.terms() == {"model": "m", "endpoint": other.url, "serves": "larger", **settings}
        assert [one_move(each)[0].served for each in (spec, f"{spec},key_env=OTHER_KEY")] == ["weights-7"] * 2
    assert [(each["authorization"], each["top_k"]) for each in other.requests] == [
        ("Bearer none", 5),
        ("Bearer another", 5),
    ]
    assert not server.requests


def test_no_secret_reaches_a_name_or_the_terms(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:hush@"))
    model = LanguageModel("m", extra_headers={"X-Pass": "hush"}, extra_body={"api_key": "hush"})
    agent = make_agent(model, make_game("duel"))
    assert "hush" not in f"{agent.name} {agent.terms()}"


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("constraned=true", "did you mean 'constrained'"),
        ("constrained", "write a model's settings"),
        ("system=no", "true or false"),
        ("stream=true", "unknown setting"),
        ("api_key=hush", "environment variable"),
        ('extra_headers={"X-Pass":"hush"}', "must hold no key"),
        ('extra_body={"route":[{"api_key":"hush"}]}', "must hold no key"),
        ("extra_body={api_key:hush}", "must be JSON"),
        ("key_env=sk-hush", "environment variable"),
        ("key_env=hush", "finds no key"),
        ("url=http://me:hush@127.0.0.1/v1", "without a key"),
        ("seed=1,seed=2", "twice"),
    ],
)
def test_bad_settings_are_refused(server, settings, problem):
    with pytest.raises(InputError, match=problem) as caught:
        one_move(f"llm:m,{settings}")
    assert "hush" not in str(caught.value)


def test_prompts_without_a_system_message_or_a_list(server):
    server.answer = lambda prompt: completion("[end_turn]")
    one_move("llm:m,system=false,list_moves=false")
    (message,) = server.requests[0]["messages"]
    assert message["role"] == "user"
    assert "The game is Duel" in message["content"]
    assert "[" not in message["content"]


@pytest.mark.parametrize("offers", ["pairs", "bundles"])
def test_every_constrained_answer_is_valid_and_some_are_offers(server, offers):
    def answer(prompt):
        choices = server.requests[-1]["response_format"]["json_schema"]["schema"]["properties"]["move"]["enum"]
        return completion(json.dumps({"move": rng.choice(choices)}))

    rng, server.answer = random.Random(0), answer
    model, options = "llm:m,constrained=true,concurrency=1", {"cards": "market", "offers": offers, "max_rounds": 3}
    result = evaluate("opus", [model, "greedy"], 2, record="games.jsonl", **options)
    assert result.summary().loc[0, "invalid_replies"] == 0
    replies = [each["reply"] for game in lines(Path("games.transcript.jsonl")) for each in game["exchanges"]]
    assert any(reply.startswith("[offer") for reply in replies)


def test_a_silent_server_times_out(server):
    released, env = threading.Event(), small_env("duel")
    server.answer = lambda prompt: released.wait(60) and None
    with pytest.raises(OutageError, match="timed out"):
        make_agent(LanguageModel("m", timeout=0.05, max_retries=0), env).act(env)
    released.set()


def test_an_outage_keeps_the_finished_games_and_is_no_loss(server, tmp_path):
    working, file = server.answer, tmp_path / "games.jsonl"
    server.answer = lambda prompt: working(prompt) if len(server.requests) <= 36 else (402, {})
    with pytest.raises(OutageError, match="finished games are in") as caught:
        evaluate("duel", ["llm:m", "random"], 64, record=file, max_turns=1)
    assert len(read_records(file)) == len(lines(tmp_path / "games.transcript.jsonl")) >= 16
    assert (len(caught.value.result.games), caught.value.result.mean_returns) == (16, (0, 0))


@pytest.mark.parametrize("url", ["", "localhost:8080", "http://127.0.0.1:port/v1"])
def test_there_is_no_default_host(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(InputError, match="OPENAI_BASE_URL"):
        make_agent("llm:m", make_game("duel"))


def test_a_stopped_match_asks_only_what_was_not_answered(server):
    def play(model="llm:m"):
        return evaluate("duel", [model, "random"], 20, max_turns=2).games

    whole, asked, working = play(), len(server.requests), server.answer
    assert not Path("runs").exists()
    server.requests.clear()
    with pytest.raises(TokenCapError, match="raise token_cap=2200"):
        play("llm:m,token_cap=2200,concurrency=1")
    assert len(server.requests) == 20  # of 110 tokens each

    (file,) = Path("runs").iterdir()
    file.write_bytes(file.read_bytes()[:-9])  # as after a kill
    server.answer = lambda prompt: working(prompt) if len(server.requests) <= 50 else (402, {})
    with pytest.raises(OutageError, match="402"):
        play("llm:m,concurrency=1")
    server.answer = working
    assert play().equals(whole)
    assert len(server.requests) == asked + 2  # the answer that was cut off, and the refused request
    assert not file.exists()


def test_answers_are_not_taken_over_from_another_model_at_the_same_address(server):
    for server.model in "small", "large":
        with pytest.raises(TokenCapError):
            evaluate("duel", ["llm:m,token_cap=1,concurrency=1", "random"], 2)
    assert len(server.requests) == 2


@pytest.mark.parametrize("listed", ["m other", ""])
def test_a_tournament_notices_another_model_behind_an_alias(server, listed):
    def play(model):
        server.answer = lambda prompt: (200, completion(first_move(prompt))[1] | {"model": model})
        return tournament("duel", ["llm:m", "random"], 2, out="out", workers=0, max_turns=1)

    server.model = listed
    play("small")
    asked = len(server.requests)
    assert play("small").matches["served"][0] == "small"
    assert len(server.requests) == asked + 1
    with pytest.raises(InputError, match="name a new folder"):
        play("large")


def test_two_endpoints_meet_on_the_command_line_and_the_results_show_what_ran_and_its_cost(server, tmp_path):
    with serving() as other:
        other.model, names = "larger", ["llm:m", f"llm:m,url={other.url}"]
        flags = "--games", 2, "--option", "max_turns=2", "--workers", 0, "--out", "out"
        assert alchemy("tournament", "duel", *names, *flags) == 0
    rows = pd.read_csv("out/ratings.csv").set_index("agent").loc[names]
    expected = [[100 * len(each.requests), 10 * len(each.requests), 4 * len(each.requests)] for each in (server, other)]
    assert rows[["tokens_in", "tokens_out", "tokens_reasoning"]].values.tolist() == expected
    stored = "".join(file.read_text("utf-8") for file in Path("out").rglob("*.json"))
    assert all(fact in stored for fact in ("larger", "weights-7", server.url))
    assert KEY not in stored


def test_a_tournament_counts_forfeits(server, tmp_path):
    agents = ["llm:m", TextAgent(lambda prompt: "no", "mute"), "random"]
    ratings = tournament("duel", agents, 2, out=tmp_path, workers=0, max_turns=2).ratings.set_index("agent")
    assert ratings["forfeits"].to_dict() == {"llm:m": 0, "mute": 4, "random-v0": 0}
    assert ratings.index[-1] == "mute"


def test_the_terminal_plays_a_text_agent_by_its_import_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mute_model.py").write_text("from alchemy_agents import TextAgent\nagent = TextAgent(lambda _: 'no')")
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n" * 8))
    assert alchemy("play", "duel", "--opponent", "mute_model:agent", "--seed", 0) == 0
    assert "forfeit" in capsys.readouterr().out
    (transcript,) = tmp_path.rglob("*.transcript.jsonl")
    assert [each["reply"] for each in lines(transcript)[0]["exchanges"]] == ["no", "no"]
