"""Any change to rules, cards, encodings or baselines fails here, and calls for a new version beside the old.

`python tests/release/test_playthroughs.py` adds the recordings that are missing. It never rewrites one.
"""

import hashlib
import json
from pathlib import Path

import pytest

from alchemy_agents import make_agent
from alchemy_env import AlchemyEnv, duel_v0, make_game

FILE = Path(__file__).parents[1] / "data" / "playthroughs.json"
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


if __name__ == "__main__":
    recorded = json.loads(FILE.read_text()) if FILE.exists() else {}
    FILE.write_text(json.dumps({case: recorded.get(case) or playthrough(case) for case in CASES}, indent=1) + "\n")
