"""Any change to rules, cards, encodings or baselines fails here, and calls for a new version beside the old.

`python tests/release/test_playthroughs.py` adds the recordings that are missing. It never rewrites one.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import pytest

from alchemy_agents import evaluate, make_agent, read_records
from alchemy_env import AlchemyEnv, duel_v0, make_game

FILE = Path(__file__).parents[1] / "data" / "playthroughs.json"
MATCHES_FILE = FILE.with_name("matches.json")
MARKET = {"cards": "market", "num_players": 4, "offers": "pairs"}
CASES = {
    **{f"duel {seed}": ("duel_v0", {}, ["random-v0", "greedy-v0"], seed) for seed in range(12)},
    "duel search": ("duel_v0", {}, ["mcts-v0:30", "greedy-v0"], 0),
    "duel random cards": ("duel_v0", {"cards": duel_v0.random_cards(0)}, ["random-v0", "greedy-v0"], 0),
    "opus": ("opus_v0", {}, ["greedy-v0", "greedy-v0"], 0),
    "opus hoarder": ("opus_v0", {"num_players": 3, "max_rounds": 250}, ["hoarder-v0", "greedy-v0", "greedy-v0"], 1),
    "opus random": ("opus_v0", {"num_players": 8, "max_rounds": 5}, ["random-v0"] * 8, 2),
    **{f"duel ppo {seed}": ("duel_v0", {}, ["ppo-v0", "ppo-v0"], seed) for seed in range(3)},
    "duel guided search": ("duel_v0", {}, ["mcts-v0:20+ppo-v0", "mcts-v0:100"], 3),
    "opus ppo": ("opus_v0", {"max_rounds": 150}, ["ppo-v0", "greedy-v0"], 3),
    "opus search": ("opus_v0", {"max_rounds": 60, "num_players": 3}, ["mcts-v0:12", "greedy-v0", "mcts-v0:5"], 4),
    "opus guided search": ("opus_v0", {"max_rounds": 20}, ["mcts-v0:6+ppo-v0", "ppo-v0"], 5),
    **{f"duel ppo-v1 {seed}": ("duel_v0", {}, ["ppo-v1", "ppo-v0"], seed) for seed in range(2)},
    "duel engine": ("duel_v0", {}, ["engine-v0:300", "engine-v0:1"], 0),
    "duel engine balanced": ("duel_v0", {"cards": "balanced", "optional_energy": "ask"}, ["greedy-v0", "engine-v0"], 1),
    "duel engine-v1": ("duel_v0", {"head_start": 3}, ["engine-v1:300", "ppo-v2"], 0),
    "duel engine-v1 balanced": ("duel_v0", {"cards": "balanced"}, ["engine-v1:1", "engine-v1:200"], 1),
    "opus engine": ("opus_v0", {"max_rounds": 300}, ["engine-v0", "greedy-v0"], 0),
    "market engine": ("opus_v0", MARKET, ["engine-v0", "greedy-v0"] * 2, 0),
    "opus ppo-v1": ("opus_v0", {}, ["ppo-v1", "greedy-v0"], 6),
    "opus ppo-v1 blocked": ("opus_v0", {"max_rounds": 300, "num_players": 3}, ["ppo-v1", "hoarder-v0", "ppo-v1"], 7),
    "market": ("opus_v0", MARKET, ["ppo-v1", "lopsided-v0", "greedy-v0", "ppo-v1"], 0),
    "market bundles": ("opus_v0", MARKET | {"offers": "bundles"}, ["lopsided-v0", "ppo-v1"] * 2, 1),
    "market search": ("opus_v0", MARKET, ["mcts-v1:32+ppo-v1", "greedy-v0", "ppo-v1", "mcts-v0:8"], 2),
    "market search after reshuffles": (
        "opus_v0",
        MARKET | {"num_players": 8, "max_offers": 0},
        ["mcts-v1:16+ppo-v1", "mcts-v0:8", *["random-v0"] * 6],
        3,
    ),
    "duel ppo-v2": ("duel_v0", {}, ["ppo-v2", "mcts-v0:16+ppo-v2"], 4),
    "duel ppo-v1 guides": ("duel_v0", {}, ["mcts-v0:16+ppo-v1", "ppo-v1"], 5),
    "opus passive": (
        "opus_v0",
        {"max_rounds": 60, "num_players": 3},
        ["passive-v0", "hoarder-v0:boiling", "lopsided-v0"],
        8,
    ),
    "opus counting search": ("opus_v0", {"max_rounds": 60}, ["mcts-v2:8", "mcts-v2:4+ppo-v1"], 9),
    "market counting search": ("opus_v0", MARKET, ["mcts-v3:32+ppo-v1", "mcts-v2:8", "engine-v0", "hoarder-v0"], 4),
    "market counting search after reshuffles": (
        "opus_v0",
        MARKET | {"num_players": 8, "max_offers": 0},
        ["mcts-v3:16+ppo-v1", "mcts-v2:8", "passive-v0", *["random-v0"] * 5],
        3,
    ),
    "market engine bundles": ("opus_v0", MARKET | {"offers": "bundles"}, ["engine-v0", "ppo-v1"] * 2, 5),
}
# A match asks an agent about many games at once, which is other code than `act`.
SHORT = {"max_rounds": 60}
MATCHES = {
    "duel scripted": ("duel_v0", {}, ["random-v0", "greedy-v0"], 8),
    "duel ppo-v0 and v1": ("duel_v0", {}, ["ppo-v0", "ppo-v1"], 8),
    "duel ppo-v2": ("duel_v0", {}, ["ppo-v2", "mcts-v0:20"], 8),
    "duel ppo-v3": ("duel_v0", {}, ["ppo-v3", "greedy-v0"], 4),
    "duel guided search": ("duel_v0", {}, ["mcts-v0:6+ppo-v2", "mcts-v0:6+ppo-v0"], 2),
    "duel engines": ("duel_v0", {}, ["engine-v0:200", "engine-v1:200"], 4),
    "duel engines balanced": ("duel_v0", {"cards": "balanced"}, ["engine-v0:1", "engine-v1:100"], 4),
    "opus scripted": (
        "opus_v0",
        SHORT | {"num_players": 6},
        ["greedy-v0", "hoarder-v0", "hoarder-v0:boiling", "lopsided-v0", "passive-v0", "random-v0"],
        6,
    ),
    "opus policies": ("opus_v0", SHORT, ["ppo-v0", "ppo-v1"], 4),
    "opus ppo-v2": ("opus_v0", SHORT, ["ppo-v2", "greedy-v0"], 2),
    "market ppo-v2": ("opus_v0", MARKET, ["ppo-v2", "greedy-v0"] * 2, 4),
    "opus engine": ("opus_v0", SHORT, ["engine-v0", "greedy-v0"], 4),
    "opus searches": ("opus_v0", {"max_rounds": 40}, ["mcts-v0:6", "mcts-v2:6"], 4),
    "opus guided searches": ("opus_v0", {"max_rounds": 10}, ["mcts-v0:4+ppo-v0", "mcts-v2:4+ppo-v1"], 2),
    "market": ("opus_v0", MARKET, ["ppo-v1", "engine-v0", "lopsided-v0", "greedy-v0"], 8),
    "market bundles": (
        "opus_v0",
        MARKET | {"offers": "bundles"},
        ["ppo-v1", "engine-v0", "hoarder-v0", "random-v0"],
        4,
    ),
    "market searches": ("opus_v0", MARKET, ["mcts-v1:16+ppo-v1", "mcts-v3:16+ppo-v1", "mcts-v0:6", "mcts-v2:6"], 4),
}


def playthrough(case):
    name, options, specs, seed = CASES[case]
    env = AlchemyEnv(make_game(name, **options))
    env.reset(seed=seed)
    agents, digest, stages = [make_agent(spec, env, seat) for seat, spec in enumerate(specs)], hashlib.sha256(), []
    while env.in_progress:
        env.step(agents[env.seat(env.agent_selection)].act(env))
        for agent in env.agents:
            digest.update(b"".join(array.tobytes() for array in env.observe(agent).values()))
        digest.update(env.state().tobytes())
        if len(env.actions) % 200 == 0 or not env.in_progress:
            digest.update(json.dumps({key: v for key, v in env.snapshot().items() if key != "reshuffle"}).encode())
            stages.append(f"{len(env.actions)} {env.action_names[env.actions[-1]]} {digest.hexdigest()[:12]}")
    return {"layout": env.game.layout_hash, "cards": env.game.cards_hash, "stages": stages}


@pytest.mark.parametrize("case", CASES)
def test_playthrough_is_unchanged(case):
    assert playthrough(case) == json.loads(FILE.read_text())[case]


def match(case, folder):
    name, options, agents, games = MATCHES[case]
    record = Path(folder, "games.jsonl")
    evaluate(name, agents, games, seed=1, record=record, **options)
    played = [each.actions for each in read_records(record)]
    return [f"{len(actions)} {hashlib.sha256(str(list(actions)).encode()).hexdigest()[:12]}" for actions in played]


@pytest.mark.parametrize("case", MATCHES)
def test_match_is_unchanged(case, tmp_path):
    assert match(case, tmp_path) == json.loads(MATCHES_FILE.read_text())[case]


def add_missing(file, cases, play):
    recorded = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps({case: recorded.get(case) or play(case) for case in cases}, indent=1) + "\n")


if __name__ == "__main__":
    add_missing(FILE, CASES, playthrough)
    with tempfile.TemporaryDirectory() as scratch:
        add_missing(MATCHES_FILE, MATCHES, lambda case: match(case, Path(scratch, case)))
