"""A `duel_v1` with one changed rule, beside `duel_v0`."""

import dataclasses
import json
from pathlib import Path

import pytest

from alchemy_agents import evaluate, make_agent, read_records, register_kit, train
from alchemy_agents.core import kit
from alchemy_agents.studies import tournament
from alchemy_env import GAMES, AlchemyEnv, InputError, make_game, register_game
from alchemy_env.duel.game import Duel
from alchemy_env.duel.state import ENERGY
from alchemy_env.jit.compiled import jitable
from support import TINY_RUN

deal_v0 = Duel.rules.deal
RUN = TINY_RUN | {"steps": 256, "opponents": "random", "evaluation.opponents": ["random"], "imitation.share": 0.0}


@jitable
def deal_with_a_head_start(state, setup, seed):
    deal_v0(state, setup, seed)
    state.inventories[1, ENERGY] += 1


class DuelV1(Duel):
    version = 1
    rules = Duel.rules._replace(deal=deal_with_a_head_start)


@pytest.fixture(autouse=True)
def registered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    register_game(DuelV1)
    register_kit("duel_v1", dataclasses.replace(kit.kit_for("duel"), policies=lambda _game: {}))
    yield
    del GAMES["duel_v1"], kit._kits["duel_v1"]


def dealt(name):
    env = AlchemyEnv(make_game(name))
    env.reset(seed=0)
    return env


def test_a_bare_name_stays_version_0_and_each_version_has_its_rule():
    bare, old, new = (dealt(name).snapshot()["inventories"][1]["energy"] for name in ("duel", "duel_v0", "duel_v1"))
    assert bare == old == new - 1
    with pytest.raises(InputError, match="next version"):
        register_game(type("Other", (Duel,), {}))


def test_snapshots():
    old, new = dealt("duel"), dealt("duel_v1")
    assert ("version" in old.snapshot(), new.snapshot()["version"]) == (False, 1)
    new.reset(options={"snapshot": new.snapshot()})
    for env, other in ((old, new), (new, old)):
        with pytest.raises(InputError, match="it is of version"):
            env.reset(options={"snapshot": other.snapshot()})


def test_records():
    for name in ("duel_v0", "duel_v1"):
        evaluate(name, ["random", "random"], 20, record=f"{name}.jsonl")
        assert {record.game.id for record in read_records(f"{name}.jsonl")} == {name}
    Path("forged.jsonl").write_text(Path("duel_v1.jsonl").read_text().replace("duel_v1", "duel_v0"))
    with pytest.raises(InputError, match=r"illegal|recorded result"):
        read_records("forged.jsonl")


def test_agents_and_studies():
    with pytest.raises(InputError, match="no policy is shipped for duel_v1"):
        make_agent("ppo", dealt("duel_v1"))
    with pytest.raises(InputError, match=r"made for duel_v0.*cannot play duel_v1"):
        make_agent("random", dealt("duel")).act(dealt("duel_v1"))
    tournament("duel_v1", ["random", "random"], 2, out="matches", workers=0)
    assert json.loads(Path("matches/tournament.json").read_text())["game"] == "duel_v1"
    with pytest.raises(InputError, match="other game"):
        tournament("duel", ["random", "random"], 2, out="matches", workers=0)


@pytest.mark.parametrize(("own", "other"), [("duel_v0", "duel_v1"), ("duel_v1", "duel_v0")])
def test_training(own, other):
    train(own, "run", settings=RUN)
    env = dealt(own)
    assert env.positions.legal[0, make_agent("run", env).act(env)]
    with pytest.raises(InputError, match=f"trained on {own}, and cannot play {other}"):
        make_agent("run", dealt(other))
    with pytest.raises(InputError, match="another game"):
        train(other, "run", settings={"steps": 512}, resume=True)
