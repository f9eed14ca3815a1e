"""The rival that only takes up a seat."""

import pytest

from alchemy_agents import make_agent
from alchemy_env import opus_v0


@pytest.mark.parametrize("offers", ["bundles", "pairs"])
def test_passive_only_discards_ends_its_turn_and_declines(offers):
    env = opus_v0.env(cards="market", offers=offers, max_rounds=40)
    env.reset(seed=0)
    agents, moves = {"player_0": make_agent("passive", env), "player_1": make_agent("random", env)}, set()
    while env.in_progress:
        action = agents[env.agent_selection].act(env)
        if env.agent_selection == "player_0":
            moves.add(env.game.moves[action])
        env.step(action)
    assert {move.kind for move in moves} == {"discard", "end_turn", "decline"}
    assert len(moves) > 8
