"""PPO's schedules and limits, mixed tables, and what a run owes to others."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from alchemy_agents import PPO, Rollouts, train
from alchemy_agents.core.arena import CALLER
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.training.settings import load_config
from alchemy_agents.training.train import dry_run
from alchemy_env import InputError
from support import TINY_RUN, small_game, trainer_for

QUIET = TINY_RUN | {"evaluation.opponents": [], "keep_every": 0}
SHORT_GAMES = {"preset": "assisted", "options.max_rounds": 2, "tables": [], "exploration.noise": 0.0}


def first_legal(decisions):
    return decisions.action_mask.argmax(axis=1)


def test_the_entropy_weight_and_the_learning_rate_follow_their_schedules():
    settings = {"ppo.entropy": 0.4, "ppo.final_entropy": 0.0, "ppo.learning_rate": 0.01, "ppo.hold_learning_rate": 0.5}
    trainer = trainer_for("duel", **settings)
    rows = pd.DataFrame([trainer.advance() for _ in range(4)])
    assert rows["entropy_weight"].tolist() == pytest.approx([0.4, 0.3, 0.2, 0.1])
    assert rows["learning_rate"].tolist() == pytest.approx([0.01, 0.01, 0.01, 0.005])


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_weight_decay_shrinks_every_weight_apart_from_its_gradient(optimizer):
    def after_one_step(decay):
        settings = {"ppo.weight_decay": decay, "ppo.minibatch": 256, "ppo.learning_rate": 0.1}
        trainer = trainer_for("duel", optimizer=optimizer, **settings)
        before = torch.nn.utils.parameters_to_vector(trainer.network.parameters())
        trainer.advance()
        return before, torch.nn.utils.parameters_to_vector(trainer.network.parameters())

    (before, decayed), (_, undecayed) = after_one_step(0.5), after_one_step(0.0)
    torch.testing.assert_close(undecayed - decayed, 0.05 * before)


def test_the_kl_limit_ends_an_update_early():
    def optimiser_steps(limit):
        trainer = trainer_for("duel", **{"ppo.target_kl": limit, "ppo.epochs": 10})
        trainer.advance()
        return int(trainer.learner.optimizer.state[trainer.network.value.bias]["step"])

    assert 1 <= optimiser_steps(1e-3) < optimiser_steps(0.0) == 20


def test_a_list_seats_each_opponent_in_its_place_and_asks_it_once_for_all_its_seats():
    asked = []

    def counted(decisions):
        asked.append(set(decisions.player))
        return first_legal(decisions)

    game = small_game("opus3").replace(num_players=4, max_rounds=2)
    rollouts = Rollouts(game, 64, [counted, {"self": 1, "greedy": 1}, counted])
    endings = rollouts.play(first_legal, 12).endings.values()
    from_learner = np.array(
        [np.roll(*each) for ended in endings for each in zip(ended.seating, -ended.seats, strict=True)]
    )
    assert [agent.name for agent in rollouts.games.arena.agents] == ["counted", "greedy-v0"]
    assert np.unique(from_learner, axis=0).tolist() == [[CALLER, 0, CALLER, 0], [CALLER, 0, 1, 0]]
    assert max(map(len, asked)) > 1
    with pytest.raises(InputError, match="each other seat, which is 3 here, not 2"):
        Rollouts(game, 4, ["greedy", "random"])


def test_a_run_trains_and_resumes_at_a_mixed_table_with_a_league(tmp_path):
    settings = {key: value for key, value in QUIET.items() if key != "options.max_turns"} | SHORT_GAMES
    settings |= {"options.num_players": 4, "opponents": ["greedy", {"self": 1, "League": 1}, "random"]}
    train("opus", tmp_path, settings=settings | {"steps": 256})
    train("opus", tmp_path, settings={"steps": 512}, resume=True)
    assert read_weights(tmp_path)[0]["trained_for"]["opponents"] == ["self", "league", "greedy-v0", "random-v0"]


def test_tables_have_their_own_opponents_turns_and_times():
    tables = [{"opponents": "passive", "weight": 2}, {"opponents": "random", "after": 0.5}]
    trainer, met = trainer_for("opus2", steps=256 * 12, **SHORT_GAMES | {"tables": tables}), ""
    for _ in range(12):
        trainer.advance()
        met += trainer.learner.rollouts.games.arena.agents[0].name[0]
    assert met == "pppppp" + "pprppr"
    with pytest.raises(InputError, match=r"none is played after 0\.4 of the run"):
        trainer_for("opus2", **SHORT_GAMES | {"tables": [{"until": 0.4}, {"after": 0.5}]})


def test_the_curve_shows_how_far_along_its_plan_an_opus_agent_gets():
    settings = {"evaluation.curve_points": 1, "evaluation.curve_opponents": ["passive"], "steps": 1}
    settings |= {"options.goal": "resurrected_lapis", "options.max_rounds": 200, "options.max_offers": 0}
    row = trainer_for("opus3", start_from="ppo-v1", **SHORT_GAMES | settings | {"ppo.hidden": [96]}).advance()
    assert row["win_rate/passive"] < 0.1 < row["plan_done/passive"] < 0.9


def test_a_learner_that_asks_for_the_full_state_gets_it_and_its_weights_say_so():
    class Peeking(PPO):
        full_state = True

        def extra_loss(self, batch, output):
            return {"width": batch.full_state.shape[1]}

    trainer = trainer_for("opus2", learner=Peeking, **SHORT_GAMES)
    assert trainer.advance()["width"] == trainer.games[0].full_state.size
    assert (trainer.trained_for["saw_hidden"], trainer_for("duel").trained_for["saw_hidden"]) == (True, False)


def test_a_run_pays_once_for_an_opponent_that_the_user_trained_and_inherits_its_track(tmp_path):
    train("duel", first := tmp_path / "first", settings=QUIET | {"shaping.weight": 0.5})
    about = trainer_for("duel", opponents={str(first): 1, "ppo-v1": 1}, start_from=first).trained_for
    assert (about["positions"], about["track"]) == (1024, "assisted")
    about = trainer_for("duel", opponents="ppo-v1").trained_for
    assert (about["positions"], about["track"]) == (0, "plain")


def test_an_unknown_cost_stays_unknown_also_when_resumed(tmp_path):
    settings = {key: value for key, value in QUIET.items() if key != "ppo.hidden"}
    train("duel", tmp_path, settings=settings | {"start_from": "ppo-v0", "steps": 256})
    train("duel", tmp_path, settings={"steps": 512}, resume=True)
    assert read_weights(tmp_path)[0]["trained_for"]["positions"] is None
    assert json.loads((tmp_path / "results.json").read_text())["positions"] is None


def test_a_dry_run_of_a_resumed_run_knows_its_track(tmp_path):
    train("duel", tmp_path / "first", settings=QUIET | {"steps": 256})
    train("duel", tmp_path / "second", settings=QUIET | {"steps": 256, "start_from": tmp_path / "first"})
    assert dry_run("duel", None, {}, tmp_path / "second").startswith("# The preset ppo, on the plain track")


@pytest.mark.parametrize(
    ("millions", "games", "minibatch"), [(8, 1024, 4096), (30, 2048, 8192), (100, 2048, 8192), (260, 4096, 16384)]
)
def test_duels_published_runs_keep_the_batches_that_they_were_measured_with(millions, games, minibatch):
    settings = load_config("duel", None, {"steps": millions * 10**6}).ppo
    assert (settings.games, settings.minibatch) == (games, minibatch)
