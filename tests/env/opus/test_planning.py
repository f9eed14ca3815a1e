import numpy as np

from alchemy_agents.analysis.frames import replay_together
from alchemy_agents.analysis.sampling import play_games
from alchemy_env import opus_v0
from alchemy_env.opus.planning import _PLANS_DTYPE, _plan_alone


def plan_with(work, states, setups, seat):
    _plan_alone(states, setups, work, seat)
    return tuple(work["plans"][0, seat, : work["lengths"][0, seat]])


def test_a_remembered_plan_is_the_one_that_a_search_finds():
    agents, used, plans = ["greedy", "hoarder", "hoarder:burning", "greedy"], np.zeros(1, _PLANS_DTYPE), set()
    for cards in (opus_v0.load_cards(), opus_v0.random_cards(1)):
        records = play_games("opus", agents, 1, cards=cards, max_rounds=300)[:1]
        for step, (positions, rows, _) in enumerate(replay_together(records)):
            if step % 7 == 0:
                question = positions.states[rows], positions.setups, step % 4
                plans.add(fresh := plan_with(np.zeros(1, _PLANS_DTYPE), *question))
                assert plan_with(used, *question) == fresh
    assert len(plans) > 10
