import numpy as np
import pytest

from alchemy_agents import make_agent
from alchemy_agents.games.opus.chances import Chances
from alchemy_env import AlchemyEnv, make_game
from support import opus_at, random_steps, restored

MARKET = {"cards": "market", "offers": "pairs"}


def test_chances_follow_the_cards_lacking_and_the_winner():
    env = opus_at(["elixir unification", "elixir", "fire"], ["salt azoth", "salt azoth", ""], MARKET)
    states = env.positions.states.repeat(2)
    states["winner"][1] = 2
    running, won = Chances(env.game)(states)
    assert running[0] > running[1] > running[2] > 0
    assert running.sum() == pytest.approx(1)
    assert won.tolist() == [0, 0, 1]


@pytest.mark.parametrize("offers", ["pairs", "bundles"])
def test_search_sees_no_hidden_card(offers):
    env = AlchemyEnv(make_game("opus", cards="market", num_players=4, offers=offers))
    env.reset(seed=1)
    searcher, kinds = make_agent("mcts:16+ppo-v1", env), set()
    assert searcher.name == "mcts-v3:16+ppo-v1"
    for step in range(30):
        actions = []
        for position in (restored(env, env.determinize(env.agent_selection, step)), env):
            searcher.rng = np.random.default_rng(step)
            actions.append(searcher.act(position))
        assert actions[0] == actions[1]
        kinds.add(env.game.moves[actions[0]].kind)
        env.step(actions[0])
    assert kinds & {"offer", "propose"}


def test_version_0_keeps_its_name_and_the_full_game():
    assert make_agent("mcts-v0:8+ppo", make_game("opus", **MARKET)).name == "mcts-v0:8+ppo-v2"
    assert make_agent("mcts:8+ppo-v0", make_game("opus")).name == "mcts-v2:8+ppo-v0"


@pytest.mark.parametrize(
    ("name", "counts"), [("mcts-v0:16", 0), ("mcts:16", 1), ("mcts-v1:16+ppo", 0), ("mcts:16+ppo-v1", 1)]
)
def test_only_the_newer_searches_count_cards(name, counts):
    env = AlchemyEnv(make_game("opus", num_players=4, **MARKET))
    env.reset(seed=0)
    for _ in random_steps(env):
        if env.positions.states["reshuffles"][0]:
            break

    def thought(position):
        agent = make_agent(name, env)
        assessment = agent.assess(position)
        return agent.act(position), assessment and assessment.value

    without = (restored(env, env.snapshot() | {"reshuffle": None}) for _ in random_steps(env, 30))
    assert any(thought(each) != thought(env) for each in without) == counts
