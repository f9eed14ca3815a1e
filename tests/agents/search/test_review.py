"""Reviews of Opus, whose chances are the game's own, and of games that were given up."""

import numpy as np
import pytest

from alchemy_agents import TextAgent, make_agent
from alchemy_agents.analysis.sampling import play_games
from alchemy_agents.core.records import Record
from alchemy_agents.evaluation.review import calibration, review
from alchemy_agents.games.opus.chances import Race
from alchemy_env import AlchemyEnv, make_game, opus_v0


@pytest.mark.parametrize("cards", ["market", opus_v0.random_cards(3)], ids=["market", "unknown cards"])
def test_opus_chances_add_up_and_no_move_loses_more_than_there_is(cards):
    decisions = review(play_games("opus", ["random", "greedy", "greedy"], 3, cards=cards, max_rounds=8))
    by_seat = decisions.filter(like="chance_").to_numpy()
    assert by_seat.sum(axis=1) == pytest.approx(1)
    assert (by_seat[decisions.index, decisions["player"]] == decisions["chance"]).all()
    assert decisions["loss"].between(0, decisions["chance"]).all()
    losses = decisions.eval("loss + missed_gain").groupby(decisions["agent"]).sum()
    assert losses["random-v0"] > losses["greedy-v0"] / 2


def test_the_race_is_calibrated_on_games_that_it_was_not_fitted_on():
    records = [each for each in play_games("opus", ["greedy"] * 3, 240, seed=77, cards="market") if each.finished]
    late = [[env.positions.get([0]) for env in record.replay()][len(record.actions) * 3 // 4] for record in records]
    chances = Race(records[0].game)(np.concatenate(late))
    favourite_won = chances.argmax(axis=1) == [record.winner for record in records]
    assert chances.max(axis=1).mean() > 0.5
    assert favourite_won.mean() == pytest.approx(chances.max(axis=1).mean(), abs=0.1)


def test_passing_over_a_win_in_opus_is_a_missed_win():
    won = next(each for each in play_games("opus", ["greedy"] * 2, 2, cards="market") if each.winner is not None)
    *_, env = Record(won.game, won.seed, won.agents, won.actions[:-1], None, False).replay()
    spoilt = [each for each in np.flatnonzero(env.positions.legal[0]) if env.game.moves[each].kind == "end_turn"]
    spoilt = spoilt or [env.action_names.index("discard elixir")]
    env.step(spoilt[0])
    last = review(Record(won.game, won.seed, won.agents, tuple(env.actions), None, False), "greedy").iloc[-1]
    assert (last["best_action"], last["chance"] > 0.95, last["missed_win"]) == (won.actions[-1], True, True)


def test_a_network_reviews_a_game_that_has_no_formula_by_its_own_values():
    records = play_games("duel", ["ppo-v2", "greedy"], 4)
    decisions, network = review(records, "ppo-v2"), make_agent("ppo-v2", records[0].game)
    values = [network.assess(env).value for env in records[0].replay() if env.in_progress]
    assert decisions.query("game == 0")["chance"].tolist() == pytest.approx((1 + np.array(values)) / 2, abs=1e-5)
    losses = decisions.groupby("agent")["loss"].sum()
    assert (decisions.attrs["rough"], losses["ppo-v2"], losses["greedy-v0"] > 0.1) == (True, 0, True)


def test_the_winner_by_forfeit_has_won():
    decisions = review(play_games("duel", [TextAgent(lambda _: "no"), "greedy"], 2), budget=10)
    assert (len(decisions) > 0, decisions["won"].all()) == (True, True)
    assert (calibration(decisions)["win_rate"] == 1).all()


def test_the_engines_stated_chance_is_sharper_than_its_networks():
    env = AlchemyEnv(make_game("duel"))
    env.reset(seed=0)
    analysis = make_agent("engine:50", env).analyse(env)
    assert abs(2 * analysis.winning_chance - 1) > abs(np.tanh(analysis.scores[analysis.action]))
    assert np.nanargmax(analysis.values) == analysis.action
