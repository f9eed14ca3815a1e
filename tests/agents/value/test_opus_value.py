"""Opus's value learner, and the engine that it made."""

import re

import numpy as np
import pandas as pd
import pytest
import torch

from alchemy_agents import Rollouts, evaluate, make_agent, train
from alchemy_agents.analysis.opus import card_worths
from alchemy_agents.games.opus.engine import afterstates, practice
from alchemy_agents.games.opus.engine.learning import AfterstateLearning, KeepingRates, answers_in
from alchemy_agents.games.opus.engine.network import AfterstateNetwork
from alchemy_agents.games.opus.policy.counts import CountsNetwork
from alchemy_agents.learners.trajectories import Played
from alchemy_env import InputError, opus_v0, sample_legal
from alchemy_env.opus import state as s


def one_step(game, network, hand, table, scarcity=(), falls=0.0, rises=0.0, kept=None):
    """One step of practice from an afterstate, at a discount of 0.9."""
    games = np.zeros((2, *afterstates.SHAPE), np.int8)
    for part, counts in ((afterstates.HAND, hand), (afterstates.TABLE, table), (afterstates.SCARCITY, dict(scarcity))):
        for name, count in counts.items():
            games[0, part, game.cards.names.index(name)] = count
    steps, evaluator = practice.empty_steps(1, 1, network.first.in_features), network.agent("", game, 0).new_evaluator()
    settings, stream = (
        practice.Settings(0.9, np.full(4, falls), np.full(4, rises), 0.0, 0.0, 0.0, 0.0),
        np.zeros(1, np.uint64),
    )
    cards, draws = np.full(2, game.cards.names.index(kept) if kept else s.NO_CARD), practice.empty_draws()
    practice.practise(evaluator, game.setup, settings, games, cards, games.copy(), draws, stream, steps)
    return steps, games[0]


def test_the_wait_for_the_winning_card_is_worked_out_exactly():
    game = opus_v0.env(cards="market").game
    network = AfterstateNetwork(game)
    torch.nn.init.zeros_(network.last.weight)
    steps, _ = one_step(game, network, {"unification": 1, "fire": 6}, {"sulfur": 1, "mercury": 1, "salt": 1})
    chance = 9 / (125 - 10)  # of an Elixir card
    assert np.exp(steps.best[0, 0]) == pytest.approx(0.9 * chance / (1 - 0.9 * (1 - chance)), rel=1e-5)
    assert steps.won[0, 0]


def test_in_practice_a_kept_card_is_always_taken_and_never_discarded():
    game = opus_v0.env(cards="market").game
    network = AfterstateNetwork(game)
    torch.nn.init.zeros_(network.last.weight)
    table, fire = {"sulfur": 1, "mercury": 1, "salt": 1}, game.cards.names.index("fire")
    steps, _ = one_step(game, network, {"unification": 1, "fire": 2, "water": 4}, table, kept="fire")
    elixirs, fires = 9 / (125 - 10), (game.cards.copies["fire"] - 2) / (125 - 10)
    assert steps.rounds[0, 0] == pytest.approx(1 / (elixirs + fires))
    steps, after = one_step(game, network, {"fire": 7}, {}, kept="fire")
    assert after[afterstates.HAND, fire] == 7


@pytest.mark.parametrize("hidden", [(128, 32), (70, 45)])
def test_the_compiled_score_of_a_change_equals_torchs(hidden):
    game = opus_v0.env(cards="market").game
    network = AfterstateNetwork(game, hidden)
    steps, after = one_step(game, network, {"fire": 2, "boiling": 1, "azoth": 1}, {"salt": 1})
    hand = {name: after[afterstates.HAND, card] for card, name in enumerate(game.cards.names)}
    table = {name: after[afterstates.TABLE, card] for card, name in enumerate(game.cards.names)}
    inputs = one_step(game, network, hand, table)[0].inputs[0]
    assert steps.played[0, 0] == pytest.approx(network.score_listed(torch.from_numpy(inputs)).item(), abs=1e-5)


def test_the_relative_loss_is_least_at_the_mean_value():
    score = torch.tensor(np.log(0.003), requires_grad=True)
    AfterstateLearning(None, opus_v0.env().game).loss(score, torch.tensor([0.001, 0.005]).log()).backward()
    assert score.grad.item() == pytest.approx(0, abs=1e-6)


def test_only_the_rivals_who_were_asked_are_learnt_from():
    # At four seats, seat 0 offers in three games: the second opponent accepts; all decline; the game ends first.
    outcomes, takers = np.zeros((2, 2, 3, s.MAX_PLAYERS), int)
    outcomes[1, :, 0], takers[1, :, 0] = [s.ACCEPTED, s.DECLINED, s.NO_OFFER], [2, 0, 0]
    notes = {"offering": np.array([[True] * 3, [False] * 3]), "offers": np.arange(18).reshape(2, 3, 3, 1)}
    notes |= {"offer_cards": np.zeros((2, 3)), "last_outcome": outcomes, "last_taker": takers}
    games = np.array([[0, 1, 2], [0, 1, 3], [0, 1, 3]])
    inputs, accepted = answers_in(Played(notes, np.zeros((3, 3), int), games, np.zeros((2, 3), bool), None, None))
    assert inputs.ravel().tolist() == [0, 1, 3, 4, 5]
    assert accepted.tolist() == [False, True, False, False, False]


def test_the_preset_learns_another_goal_and_plays_any_table(tmp_path):
    quick = {"steps": 40_000, "evaluation.curve_points": 0, "evaluation.opponents": [], "ppo.games": 64}
    train("opus", tmp_path, settings={"preset": "value", "options.goal": "latona", **quick})
    options = {"goal": "latona", "max_rounds": 400}
    assert evaluate("opus", [tmp_path, "passive"], 20, max_offers=0, **options).win_rates[0] >= 0.8
    agents = [f"engine+{tmp_path}", "passive", "random"]
    assert evaluate("opus", agents, 12, offers="pairs", **options).win_rates[0] >= 0.75
    assert make_agent(f"engine+{tmp_path}", opus_v0.env(goal="latona")).trained_for["track"] == "plain"


@pytest.mark.parametrize("offers", ["bundles", "pairs"])
def test_the_engine_beats_greedy_on_the_market(offers):
    result = evaluate("opus", ["engine", *["greedy"] * 3], 200, cards="market", offers=offers)
    assert result.agents[0] == "engine-v0"
    assert result.win_rates[0] > 0.35


def test_the_engine_finishes_the_default_game():
    assert evaluate("opus", ["engine-v0", "passive"], 8, max_offers=0).win_rates[0] == 1


@pytest.mark.parametrize("options", [{"num_players": 3}, {"cards": "market", "offers": "pairs"}, {"cards": "market"}])
def test_the_engine_judges_any_position_by_what_its_seat_knows(options):
    env, other, rng = opus_v0.env(**options), opus_v0.env(**options), np.random.default_rng(0)
    env.reset(seed=0, options={"scramble": 9})
    engine, reshuffled = make_agent("engine", env), 0
    while reshuffled < 40 and env.in_progress:
        mask = env.last()[0]["action_mask"]
        if env.positions.states["reshuffles"][0] and rng.random() < 0.2:
            other.reset(options={"snapshot": env.determinize(env.agent_selection, reshuffled)})
            seen = []
            for each in (env, other):
                engine.rng = np.random.default_rng(0)
                seen.append(engine.assess(each))
            assert np.array_equal(seen[0].probabilities, seen[1].probabilities)
            assert -1 <= seen[0].value == seen[1].value <= 1
            assert seen[0].probabilities[mask > 0].sum() == pytest.approx(1)
            reshuffled += 1
        mask[env.action_layout["produce"]] = 0
        env.step(sample_legal(mask[None] > 0, rng)[0])
    assert reshuffled == 40


@pytest.mark.parametrize("options", [{"goal": "latona"}, {"cards": opus_v0.random_cards(0)}])
def test_without_an_engine_for_the_game_the_error_says_how_to_train_one(options):
    with pytest.raises(InputError, match="--preset value"):
        make_agent("engine", opus_v0.env(**options))


@pytest.mark.parametrize("offers", ["bundles", "pairs"])
def test_the_plain_policy_copies_the_engine_on_the_plain_track(tmp_path, offers):
    quick = {"steps": 4096, "ppo.games": 32, "evaluation.curve_points": 0, "evaluation.opponents": []}
    train("opus", tmp_path, settings={"preset": "distil", "options.cards": "market", "options.offers": offers, **quick})
    agent = make_agent(tmp_path, opus_v0.env(cards="market", offers=offers))
    assert isinstance(agent.policy.network, CountsNetwork)
    assert agent.trained_for["track"] == "plain"


def test_a_card_that_rivals_may_still_take_lowers_the_value_of_waiting_for_it():
    game = opus_v0.env().game
    network, table = make_agent("engine-v0", game).actor.network, {"lapis": 1}
    hand = {"water": 1, "fixed_lapis": 1, "fire": 5}
    steps = (one_step(game, network, hand, table, {"distillation": 2}, 0.001, rises)[0] for rises in (0.0, 0.01, 0.1))
    safe, risky, riskier = (each.best[0, 0] for each in steps)
    assert safe > risky > riskier


def keeping_against(opponent, engine, steps):
    rollouts, keeping = Rollouts(engine.game, 16, opponent), KeepingRates(267, 0.003)

    def play(_decisions):
        request = rollouts.games.arena.request(rollouts.games.rows)
        scores, _, held = engine.score_moves(request, engine.new_evaluator())
        keeping.watch(request, held)
        return scores.argmax(axis=1)

    assert keeping.rates()[0] == pytest.approx(0.003)
    rollouts.play(play, steps)
    return keeping


@pytest.mark.parametrize("copies", [2, 4])
def test_it_counts_kept_cards_in_a_deck_where_none_has_three_copies(copies, tmp_path):
    text = opus_v0.env().game.default_cards_file.read_text("utf-8")
    (tmp_path / "cards.toml").write_text(re.sub(r"(?m)^(\w+) = 3$", rf"\1 = {copies}", text), "utf-8")
    game = opus_v0.env(cards=tmp_path / "cards.toml", max_offers=0).game
    assert 3 not in game.cards.copies.values()
    assert keeping_against("hoarder:mixing", AfterstateNetwork(game).agent("", game, 0), 500).tally[0].any()


def test_a_resumed_run_remembers_how_long_opponents_keep_cards():
    game = opus_v0.env().game
    before, after = AfterstateLearning(None, game), AfterstateLearning(None, game)
    before.keeping.tally += np.arange(16).reshape(4, 4)
    after.load_state_dict(before.state_dict())
    assert np.array_equal(after.keeping.rates(), before.keeping.rates())
    assert not np.array_equal(after.keeping.rates(), AfterstateLearning(None, game).keeping.rates())


def test_every_afterstate_that_the_network_scores_counts_as_a_position(tmp_path):
    """Weighing the trades takes about 50 a decision, which is several times the productions and discards."""
    market = {"options.cards": "market", "options.num_players": 4, "options.offers": "pairs", "start_from": "engine"}
    sizes = {"steps": 1024, "ppo.games": 32, "learner_settings.practice_games": 1, "evaluation.curve_points": 0}
    train("opus", tmp_path, settings={"preset": "value", "evaluation.opponents": []} | market | sizes)
    last = pd.read_csv(tmp_path / "metrics.csv")[["positions", "steps"]].diff().iloc[-1]
    assert 30 < last["positions"] / last["steps"] < 300


def test_it_counts_how_long_rivals_keep_cards():
    engine = make_agent("engine", opus_v0.env(max_offers=0))
    falls, rises = keeping_against("hoarder:mixing", engine, 1500).rates()
    assert falls[3] < 0.003 / 2 < keeping_against("passive", engine, 1500).rates()[0][3]
    assert rises[2] == pytest.approx(1 / 267, rel=0.6)  # it keeps every copy that it draws


def test_card_worths_rise_along_the_plan_and_peak_when_a_card_is_needed():
    worths = card_worths(make_agent("engine-v0", opus_v0.env()))
    scores = worths.groupby("stage")["score"].first()
    assert scores.iloc[0] < scores.iloc[7] < scores.iloc[-1] < 0
    boiling = worths.query("card == 'boiling'").set_index("next")["worth"]
    assert boiling["burning_stone"] > 0.1 > boiling["resurrected_lapis"]
