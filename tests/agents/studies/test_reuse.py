"""A stored result comes back only for the agents and settings that produced it."""

import importlib
import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from alchemy_agents import PPO, evaluate, forbid, make_agent, read_records, save_agent
from alchemy_agents.core import user_code
from alchemy_agents.formats.studies import upgrade_study
from alchemy_agents.registry import lasting_name
from alchemy_agents.studies import runs as training_runs
from alchemy_agents.studies import sweep, tournament
from alchemy_agents.studies.generalize import generalize
from alchemy_agents.studies.players import Player
from alchemy_agents.studies.store import Match, play_matches
from alchemy_agents.studies.workers import StudyError
from alchemy_agents.training import devices
from alchemy_agents.training.trainer import Trainer
from alchemy_env import InputError, make_game
from support import TINY_RUN

DUEL = make_game("duel")
CODE = """
import torch

END, SCALE = 0, 1.0

def policy(decisions):
    return [mask.nonzero()[0][END] for mask in decisions.action_mask]

class Net(torch.nn.Module):
    def __init__(self, game):
        super().__init__()
        self.layer = torch.nn.Linear(game.observation.size, len(game.action_names))

    def forward(self, observation):
        logits = self.layer(observation / 10 - SCALE)
        return logits, logits.mean(dim=1)
"""
RUN = {key: value for key, value in TINY_RUN.items() if key != "ppo.hidden"}
RUN |= {"steps": 512, "options.max_turns": 20, "evaluation.opponents": ["random"]}
swept = partial(sweep, "duel", {}, [0], out="study", workers=0)


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(user_code, "_given", {})  # each test has its own module of one name
    Path("changing.py").write_text(CODE)
    importlib.invalidate_caches()
    yield importlib.import_module("changing")
    del sys.modules["changing"]


def play(agent, out="study"):
    """The match's games, and how many matches were played for them."""
    progress = []
    tournament("duel", [agent, "random", "greedy"], 6, out=out, workers=0, on_progress=lambda *_: progress.append(1))
    return json.loads(Path(out, "matches/0-1.json").read_text())["games"], len(progress)


def test_a_policy_without_a_version_is_played_afresh_and_its_earlier_games_are_kept(mine):
    before, _ = play(mine.policy)
    mine.END = -1
    with pytest.warns(UserWarning, match="matches of policy are played again"):
        after, played = play(mine.policy)
    assert (after, played) == (play(mine.policy, "fresh")[0], 2)
    (earlier,) = Path("study/matches/earlier").glob("0-1-*")
    assert json.loads(earlier.read_text())["games"] == before != after


def test_a_version_keeps_a_policys_matches_until_it_changes(mine):
    mine.policy.version = 1
    assert [play(mine.policy)[1] for _ in range(2)] == [3, 0]
    mine.policy.version = 2
    with pytest.raises(InputError, match="other weights or code"):
        play(mine.policy)


def test_a_users_code_is_found_however_deep_it_lies():
    assert not Player(forbid("greedy", DUEL, "swap", lambda decisions: decisions.action_mask), DUEL).is_provable
    shipped = {"duel": ["greedy", "mcts:2+ppo", "engine:2", forbid("ppo-v0", DUEL, "steal", "swap")]}
    shipped["opus"] = ["hoarder", "mcts:2", "mcts:2+ppo", "ppo-v0"]
    doubted = [spec for game in shipped for spec in shipped[game] if not Player(spec, make_game(game)).is_plain]
    assert doubted == []


def test_a_hook_or_a_patch_on_one_of_our_agents_is_the_users_code():
    hooked, patched = make_agent("ppo-v0", DUEL), make_agent("greedy", DUEL)
    list(hooked.policy.modules())[-1].register_forward_hook(lambda *_: None)
    patched.choose = lambda request: request.positions.legal[request.rows].argmax(axis=1)
    assert [Player(forbid(each, DUEL, "swap"), DUEL).is_provable for each in (hooked, patched)] == [False, False]


def test_a_users_network_keeps_its_matches_while_it_gives_its_stored_outputs(mine):
    save_agent(mine.Net(DUEL), DUEL, "mine.safetensors")
    assert [play("mine.safetensors")[1] for _ in range(2)] == [3, 0]
    assert not Player(make_agent("mine.safetensors", DUEL), DUEL).is_provable
    mine.SCALE = 2.0
    with pytest.raises(InputError, match="no longer gives the outputs"):
        play("mine.safetensors")


def test_the_same_tensors_under_other_code_are_another_agent(mine):
    network = mine.Net(DUEL)
    save_agent(network, DUEL, "mine.safetensors")
    play("mine.safetensors")
    mine.SCALE = 2.0
    save_agent(network, DUEL, "mine.safetensors")
    with pytest.raises(InputError, match="other weights or code"):
        play("mine.safetensors")


def test_two_functions_of_one_name_and_version_never_get_each_others_games():
    ends = [lambda decisions, end=end: pick(end, decisions) for end in (0, -1)]
    ends[0].version = ends[1].version = 1
    played = partial(tournament, "duel", games=6, workers=0)
    played([*ends, "random"], out="study")
    with pytest.warns(UserWarning, match="played again"):
        swapped = played([*ends[::-1], "random"], out="study")
    assert swapped.matches.equals(played([*ends[::-1], "random"], out="fresh").matches)


def test_a_bare_name_goes_on_meaning_the_weights_that_were_noted():
    noted = {
        "agents": ["ppo", "mcts:3+ppo", "greedy"],
        "weights or code": [Player("ppo-v0", DUEL).identity] * 2 + [None],
    }
    players = upgrade_study("compare", {"format": 2, **noted})["players"]
    assert [each["name"] for each in players] == ["ppo-v0", "mcts:3+ppo-v0", "greedy"]


@pytest.mark.parametrize(
    ("game", "typed", "stored"),
    [
        ("opus", "MCTS:2", "mcts-v2:2"),
        ("opus", "hoarder:Burning", "hoarder-v0:burning"),
        ("duel", "mcts+ppo-v0:sampled", "mcts-v0:400+ppo-v0:sampled"),
        ("duel", "engine", "engine-v1:5000"),
        ("duel", "changing:policy", "changing:policy"),
    ],
)
def test_a_name_is_stored_with_all_its_versions(game, typed, stored):
    assert lasting_name(typed, make_game(game)) == stored


def test_an_agent_that_is_switched_to_sampling_is_another_agent():
    agent = make_agent("ppo-v0", DUEL)
    before, _ = play(agent)
    agent.samples = True
    with pytest.raises(InputError, match="other agents"):
        play(agent)
    assert play(agent, "sampled")[0] == play("ppo-v0:sampled", "by name")[0] != before


def test_the_store_plays_another_match_under_a_known_key_and_adds_measures():
    def lengths(records):
        return {"moves": [len(record.actions) for record in records]}

    players = [Player("greedy", DUEL)] * 2
    for seed in (0, 1):
        ((_, result),) = play_matches(Path(), {"key": Match([DUEL], players, 4, seed, lengths)}, workers=0)
        direct = evaluate(DUEL, ["greedy"] * 2, 4, seed, record=f"{seed}.jsonl")
        assert result.games.equals(direct.games.assign(**lengths(read_records(f"{seed}.jsonl"))))


def test_different_agents_of_one_name_are_told_apart(mine):
    def names(*agents):
        return evaluate("duel", list(agents), 2, max_turns=2).agents

    one, other = partial(mine.policy), partial(mine.policy)
    evaluate("duel", [one, other], 2, max_turns=2, record="games.jsonl")
    assert [tuple(each.agents) for each in read_records("games.jsonl")] == [
        ("partial", "partial #2"),
        ("partial #2", "partial"),
    ]
    assert names(one, one) == ("partial", "partial")
    assert names(make_agent("greedy", DUEL), "greedy-v0") == ("greedy-v0", "greedy-v0")


def test_a_sweep_notices_a_dropped_setting_and_outlasts_a_changed_default():
    swept(settings=RUN | {"ppo.entropy": 0.25})
    with pytest.raises(InputError, match=r"ppo\.entropy is 0\.25 there"):
        swept(settings=RUN)
    # As if the call had named nothing, when this was the default.
    manifest = json.loads(Path("study/sweep.json").read_text())
    del manifest["given"]["setting0-seed0"]["ppo.entropy"]
    Path("study/sweep.json").write_text(json.dumps(manifest))
    assert swept(settings=RUN).summary[["low", "high"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("setting", "name"), [({"network": "changing:Net"}, "Net"), ({"opponents": "changing:policy"}, "policy")]
)
def test_a_sweep_notices_a_changed_global_unless_a_version_vouches(mine, setting, name):
    runs = swept(settings=RUN | setting).runs
    assert swept(settings=RUN | setting).runs.equals(runs)
    mine.END, mine.SCALE = -1, 2.0
    with pytest.raises(InputError, match="other weights or code"):
        swept(settings=RUN | setting)
    getattr(mine, name).version = 2
    with pytest.raises(InputError, match="other weights or code"):
        swept(settings=RUN | setting)
    vouched = swept(settings=RUN | setting, out="vouched").runs
    mine.END, mine.SCALE = 0, 1.0
    assert swept(settings=RUN | setting, out="vouched").runs.equals(vouched)


def test_a_stopped_sweep_goes_on_from_its_checkpoint_in_one_precision(monkeypatch):
    advance, begun = Trainer.advance, []

    def fails_once(trainer, *given):
        begun.append(trainer.steps)
        if len(begun) == 2:
            raise MemoryError
        return advance(trainer, *given)

    monkeypatch.setattr(Trainer, "advance", fails_once)
    monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda: bool(begun))  # as if later runs met another machine
    two_seeds = partial(sweep, "duel", {}, [0, 1], settings=RUN | {"checkpoint_seconds": 0.0}, out="study", workers=0)
    with pytest.raises(StudyError):
        two_seeds()
    assert len(two_seeds().runs) == 2
    assert begun == [0, 256, 0, 256, 256]
    assert pd.read_csv("study/setting0-seed0/metrics.csv")["steps"].tolist() == [256, 512]
    assert {json.loads(file.read_text())["precision"] for file in Path("study").glob("*/run.json")} == {"float32"}


def test_a_node_that_cannot_see_the_sweep_sends_its_run_back(monkeypatch):
    packed = training_runs._packed
    unseen = {"folder": Path("nowhere/run"), "manifest": Path("nowhere/sweep.json")}
    monkeypatch.setattr(training_runs, "_packed", lambda *given: replace(packed(*given), **unseen))
    assert len(swept(settings=RUN).runs) == 1
    assert (Path("study/setting0-seed0/weights.safetensors").exists(), Path("nowhere").exists()) == (True, False)


class Pick:
    version = 1

    def __init__(self, end):
        self.end = end

    def __call__(self, decisions):
        return pick(self.end, decisions)


def pick(end, decisions):
    return [mask.nonzero()[0][end] for mask in decisions.action_mask]


pick.version = 1


@pytest.mark.parametrize("make", [Pick, partial(partial, pick)])
def test_a_version_of_the_code_does_not_vouch_for_its_arguments(make):
    assert not Player(make(0), DUEL).is_provable
    assert not Player(forbid("greedy", DUEL, make(0)), DUEL).is_provable
    vouched = make(0)
    vouched.version = 1
    assert Player(vouched, DUEL).is_provable


def test_a_study_notices_a_changed_global_of_a_learner():
    weight = [0.0]

    class Pulled(PPO):
        def extra_loss(self, batch, output):
            return weight[0] * output.value.mean()

    generalized = partial(generalize, 1, 1, "random", "study", settings=TINY_RUN | {"steps": 256, "learner": Pulled})
    generalized()
    weight[0] = 100.0
    for _ in range(2):
        with pytest.raises(InputError, match="does not repeat the first update"):
            generalized()
