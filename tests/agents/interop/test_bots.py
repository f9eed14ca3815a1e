import json

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import evaluate_bots, exploitability

from alchemy_agents import TextAgent, evaluate, make_agent
from alchemy_agents.interop.openspiel import AgentBot, AgentPolicy, OpenSpielAgent
from alchemy_agents.studies.tournament import tournament
from alchemy_env import AlchemyEnv, InputError, make_game, opus_v0
from alchemy_env.interop.openspiel import Mirror, spiel_game
from support import ROOT, duel_at, play

TINY = {"cards": ROOT / "examples" / "tiny_opus.toml", "offers": "pairs", "max_offers": 1, "max_rounds": 1}


@pytest.mark.parametrize("name", ["openspiel:mcts:20", "openspiel:ismcts:20"])
def test_bots_enter_a_match_and_play_well(name):
    searching, aimless = (evaluate("opus", [bot, "greedy"], 60, **TINY) for bot in (name, "openspiel:random"))
    assert searching.agents[0] == name
    assert searching.mean_returns[0] > aimless.mean_returns[0]


def test_bots_enter_a_tournament(tmp_path):
    mine = OpenSpielAgent(lambda game, seat, seed: pyspiel.make_uniform_random_bot(seat, seed), "mine")
    standings = tournament("duel", ["openspiel:mcts:3", mine, "random"], 2, out=tmp_path, workers=0, max_turns=4)
    assert set(standings.ratings["agent"]) == {"openspiel:mcts:3", "mine", "random-v0"}


def test_a_bot_is_not_given_the_hidden_cards():
    given = []

    class Spy:
        def step(self, state):
            given.append(state)
            return state.legal_actions()[0]

    env = opus_v0.env()
    env.reset(seed=0)
    play(env, "end_turn")
    make_agent(OpenSpielAgent(lambda *_: Spy()), env).act(env)
    real = Mirror(env.game, 0, env.actions).state
    assert given[0].information_state_string(1) == real.information_state_string(1)
    assert given[0].information_state_string(0) != real.information_state_string(0)


def test_bad_bots_are_refused():
    env = duel_at()
    for name, problem in (("openspiel:minimax", "choose from"), ("openspiel:ismcts", "hides nothing")):
        with pytest.raises(InputError, match=problem):
            make_agent(name, env)
    with pytest.raises(InputError, match="snapshot"):
        make_agent("openspiel:random", env).act(env)


@pytest.mark.parametrize("name", ["duel", "opus(cards=market)"])
def test_agents_play_as_bots(name):
    game, rng = pyspiel.load_game(f"python_alchemy_{name}"), np.random.RandomState(0)
    bots = [AgentBot(game, "greedy"), AgentBot(game, "random")]
    assert pyspiel.evaluate_bots(game.new_initial_state(), bots, 0) == [1, -1]
    assert evaluate_bots.evaluate_bots(game.new_initial_state(), bots[::-1], rng) == [-1, 1]


def test_a_text_agent_as_a_bot_makes_an_offer_in_one_reply():
    state, prompts = Mirror(make_game("opus"), 0).state, []
    bot = AgentBot(state.get_game(), TextAgent(lambda prompt: prompts.append(prompt) or "[offer nothing for 2 fire]"))
    while state.current_player() == 0:
        state.apply_action(bot.step(state))
    assert len(prompts) == 1
    assert state.information_state_string(1).endswith("0: ask hand fire\n0: ask hand fire\n0: propose all")


def test_a_population_as_a_policy_keeps_to_the_member_that_its_moves_have_shown(tmp_path):
    game = spiel_game(make_game("opus", **TINY | {"max_offers": 2}), sorted_deal=True)
    shares = {"random-v0": 0.5, "passive-v0": 0.5}
    (tmp_path / "mixture.json").write_text(json.dumps({"format": 1, "shares": shares, "positions": 0}))
    mixed, uniform, state = AgentPolicy(game, tmp_path), AgentPolicy(game, "random"), game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])
    offer = next(action for action in state.legal_actions() if game.start.game.moves[action].kind == "offer")
    assert mixed.action_probabilities(state)[offer] == pytest.approx(0.5 / len(state.legal_actions()))
    # Only one member makes offers, so that one plays on.
    for action in (offer, game.start.game.action_names.index("decline")):
        state.apply_action(action)
    assert (state.current_player(), len(state.legal_actions()) > 1) == (0, True)
    assert mixed.action_probabilities(state) == pytest.approx(uniform.action_probabilities(state))


def test_an_engine_as_a_policy_gives_the_move_that_it_plays_and_not_its_preferences():
    mirror, env = Mirror(spiel_game(make_game("duel")), 0), AlchemyEnv(make_game("duel"))
    env.reset(seed=0)
    engine = make_agent("engine:20", env)
    assert engine.assess(env).probabilities.max() < 0.9
    assert AgentPolicy(mirror.state.get_game(), "engine:20").action_probabilities(mirror.state)[engine.act(env)] == 1


def test_agents_as_policies_have_an_exact_exploitability():
    game = spiel_game(make_game("opus", **TINY | {"max_offers": 0}), sorted_deal=True)
    uniform = exploitability.exploitability(game, policy.UniformRandomPolicy(game))
    assert exploitability.exploitability(game, AgentPolicy(game, "random")) == pytest.approx(uniform)
    assert uniform > 0.05
    # With no trades and one turn each, producing whenever it can is perfect play.
    assert exploitability.exploitability(game, AgentPolicy(game, "greedy", samples=1)) == pytest.approx(0)
