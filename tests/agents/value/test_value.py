from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from alchemy_agents import evaluate, make_agent, train
from alchemy_agents.core.agent import Request
from alchemy_agents.games.duel.engine import HOOKS
from alchemy_agents.games.duel.inputs import INPUTS
from alchemy_agents.games.duel.policy import CardEncoder, CardNetwork
from alchemy_agents.games.duel.treestrap import PositionNetwork, TreeStrap
from alchemy_agents.learners.trajectories import Played
from alchemy_agents.networks.actor import Actor
from alchemy_agents.networks.blueprint import Blueprint
from alchemy_agents.networks.nnue import on_listed
from alchemy_agents.search.lookahead import inputs_of, move_scores
from alchemy_agents.search.minimax import search_all
from alchemy_agents.search.nnue import pack
from alchemy_agents.training.settings import load_config
from alchemy_env import InputError, duel_v0, sample_legal
from alchemy_env.formats.files import as_toml
from support import advance, restored, small_env

QUICK = {
    "learner": "value",
    "ppo.games": 128,
    "ppo.minibatch": 256,
    "evaluation.curve_points": 0,
    "evaluation.games": 2,
}


def mid_games(count=64, **options):
    games, rng = duel_v0.batch(count, **options), np.random.default_rng(0)
    step = games.reset(seed=0)
    for _ in range(42):
        step = games.step(sample_legal(step.action_mask, rng))
    return games, step


def test_the_encoder_equals_the_compiled_inputs():
    games, step = mid_games()
    encoded = CardEncoder(games.game)(torch.from_numpy(step.observation).float())
    for row, listed in zip(encoded, inputs_of(HOOKS, games.positions, games.positions.states), strict=True):
        assert np.flatnonzero(row[: INPUTS.size]).tolist() == sorted(listed[listed > 0] - 1)


def test_adding_rows_equals_the_product_and_its_gradients():
    layer, listed = torch.nn.Linear(9, 70), torch.tensor([[3, 9, 1, 0], [3, 0, 0, 0], [0, 0, 0, 0]], dtype=torch.int16)
    dense = torch.zeros(3, 10).scatter_(1, listed.long(), 1.0)[:, 1:]
    found = [
        (sums, *torch.autograd.grad(sums.square().sum(), list(layer.parameters())))
        for sums in (on_listed(layer, listed), layer(dense))
    ]
    torch.testing.assert_close(*found)
    with pytest.raises(IndexError, match="9 inputs"):
        on_listed(layer, listed + 1)


def test_the_search_of_many_rows_is_the_engines_and_its_lessons_are_searched_values():
    (games, _), rows = mid_games(), np.arange(64)
    engine, positions = make_agent("engine-v0:200", games), games.positions
    found = search_all(HOOKS, engine.layers, positions, rows, 200, 3)
    assert (found.scores.argmax(axis=1) == engine.choose(Request(positions, rows, rows, rows < 0))).all()
    assert (found.positions >= 200).all()

    # With one position's moves to spare, the tree holds one more node, whose value is that of its best move.
    budget = int(positions.legal[0].sum()) + 1
    small = search_all(HOOKS, engine.layers, positions, rows[:1], budget, 2)
    positions.put(rows[:1], small.inner_states[0, :1])
    assert small.inner_scores[0, 0] == move_scores(HOOKS, engine.layers, positions, rows[:1]).max()
    assert np.isnan(small.inner_scores[0, 1])


def test_treestrap_learns_the_searched_values_of_roots_and_of_inner_positions():
    (games, _), rows, rng = mid_games(), np.arange(64), np.random.default_rng(0)
    network = make_agent("engine-v0", games)
    algorithm = TreeStrap(SimpleNamespace(arrays=lambda: network.arrays), games.game, search=200, lessons=3)
    _, notes = algorithm.act(Request(games.positions, rows, rows, rows < 0), rng, None)
    seats, over, returns = np.zeros((2, 64), int), np.zeros((1, 64), bool), np.zeros((1, 64, 2))
    played = Played({name: each[None] for name, each in notes.items()}, seats, None, over, returns, None)
    (targets,) = algorithm.trajectories(played, rng).lambda_returns(0.0)
    found = search_all(HOOKS, network.layers, games.positions, rows, 200, 3)
    assert targets == pytest.approx(np.tanh([*found.scores.max(axis=1), *np.nan_to_num(found.inner_scores).flat]))
    assert targets[:64] != pytest.approx(np.tanh(move_scores(HOOKS, network.layers, games.positions, rows).max(axis=1)))


def test_the_value_learner_learns_from_its_search(tmp_path):
    searching = {"learner_settings.search": 30, "learner_settings.lessons": 3}
    train("duel", tmp_path, settings=QUICK | searching | {"steps": 200_000})
    assert evaluate("duel", [tmp_path, "random"], 100).win_rates[0] >= 0.9
    trained_for = make_agent(tmp_path, duel_v0.env()).trained_for
    assert trained_for["positions"] > 30 * trained_for["steps"]


@pytest.mark.parametrize("hidden", [(128, 32), (7, 45)])
def test_the_compiled_network_equals_torchs(hidden):
    (games, step), rows = mid_games(), np.arange(64)
    network, actions = PositionNetwork(games.game, hidden), step.action_mask.argmax(axis=1)
    scores = move_scores(HOOKS, pack(network.arrays()), games.positions, rows)
    after = games.step(actions)
    values = network(CardEncoder(games.game)(torch.from_numpy(after.observation).float())).value
    expected = values.detach().numpy() * np.where(after.player == step.player, 1, -1)
    assert np.tanh(scores[rows, actions]) == pytest.approx(expected, abs=1e-6)
    assert (np.isfinite(scores) == step.action_mask).all()


def test_the_card_network_scores_cards_wherever_they_lie_in_a_row():
    env = advance(small_env("duel"), 14)
    other = restored(env, env.snapshot() | {"center": env.snapshot()["center"][::-1]})
    network, logits = CardNetwork(env.game), []
    for each in (env, other):
        view = torch.from_numpy(each.observe(each.agent_selection)["observation"])[None].float()
        moves = [each.game.move(each.seat_view(None), action) for action in range(44)]
        scores = network(network.encoder(env.game)(view))[0][0].tolist()
        logits.append({(move.kind, move.cards, move.number): score for move, score in zip(moves, scores, strict=True)})
    assert logits[0] == pytest.approx(logits[1], abs=1e-6)
    assert len(set(logits[0].values())) == 44


def test_an_export_of_two_rows_holds_for_five():
    games, step = mid_games(5, optional_energy="ask")
    whole = Actor.build(Blueprint("cards"), games.game)
    views = torch.from_numpy(step.observation).float()
    exported = torch.export.export(whole, (views[:2],), dynamic_shapes=[{0: torch.export.Dim("rows")}]).module()
    torch.testing.assert_close(exported(views), whole(views))


def test_targets_worked_out_by_hand():
    # Seat 0 explores, seat 1 replies and loses to a move that is not in the rollout; the second game is truncated.
    seats = np.array([[0, 0], [1, 1], [0, 0]])
    best, played = np.array([[0.5, 0.5], [-0.2, -0.2]]), np.array([[0.3, 0.3], [-0.2, -0.2]])
    over, returns = np.array([[False, False], [True, True]]), np.array([[[0, 0], [0, 0]], [[1, -1], [0, 0]]])
    rollout = Played({"inputs": None, "best": best, "played": played}, seats, None, over, returns, None)
    targets = TreeStrap(None, None).trajectories(rollout, None).lambda_returns(0.5)
    assert targets == pytest.approx(np.array([[0.65, 0.45], [-0.6, -0.2]]))


def test_the_value_learner_learns_other_cards_and_resumes(tmp_path):
    cards, run = tmp_path / "cards.toml", tmp_path / "run"
    cards.write_text(as_toml(duel_v0.random_cards(1)))
    settings = QUICK | {"options.cards": cards, "options.optional_energy": "ask"}
    train("duel", run, settings=settings | {"steps": 100_000})
    train("duel", run, settings={"steps": 200_000}, resume=True)
    assert evaluate("duel", [run, "random"], 40, cards=cards, optional_energy="ask").win_rates[0] >= 0.9
    assert evaluate("duel", [f"engine:50+{run}", "random"], 10, cards=cards).win_rates[0] >= 0.9
    with pytest.warns(UserWarning, match="another card set"):
        make_agent(f"engine+{run}", duel_v0.env())


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("opus", {"learner_settings.noise": 0.1}),
        ("opus", {"learner_settings.relative_loss": "no"}),
        ("opus", {"curriculum.share": 0.5}),
        ("opus", {"tables": [{}, {"goal": "latona"}]}),
        ("duel", {"ppo.hidden": [8]}),
        ("duel", {"learner_settings.trace": 2}),
        ("duel", {"network": "cards"}),
        ("duel", {"learner_settings.lessons": 2}),
        ("duel", {"learner_settings.search": -1}),
    ],
)
def test_wrong_settings(tmp_path, game, settings):
    with pytest.raises(InputError, match=r"value|trace|noise|relative_loss|search"):
        train(game, tmp_path / "run", settings=QUICK | settings)
    assert not (tmp_path / "run").exists()


def test_several_card_sets_train_the_slot_network():
    assert load_config("duel").network == "cards"
    assert load_config("duel", None, {"options.cards": ["balanced", "balanced"]}).network == "slots"


def test_a_policy_copies_an_engines_scores_and_owes_it_the_positions(tmp_path):
    copying = {"share": 0.99, "teacher": "engine-v0:20", "temperature": 0.05, "learning_rate": 0.01, "minibatch": 256}
    settings = {"imitation": copying, "steps": 60_000, "ppo.games": 64, "shaping.weight": 0.0}
    train("duel", tmp_path, settings=settings | {"evaluation": {"opponents": [], "curve_points": 0}})
    assert evaluate("duel", [tmp_path, "greedy"], 100).win_rates[0] >= 0.7
    own, teachers = (make_agent(each, duel_v0.env()).trained_for for each in (tmp_path, "engine-v0"))
    assert own["track"] == "plain"
    assert own["positions"] is teachers.get("positions") is None  # the engine recorded only its steps
    assert pd.read_csv(tmp_path / "metrics.csv")["positions"].iloc[-1] >= 20 * 59_000
    with pytest.raises(InputError, match="needs an engine"):
        train("duel", tmp_path / "other", settings={"imitation": copying | {"teacher": "greedy"}})
