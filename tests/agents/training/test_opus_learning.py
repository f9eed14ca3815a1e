"""The assisted policy, whose network all of Opus's cards share."""

import copy
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from alchemy_agents import evaluate, make_agent, train
from alchemy_agents.core.arena import CALLER
from alchemy_agents.games.opus.assisted import layout
from alchemy_agents.games.opus.assisted.features import Features
from alchemy_agents.games.opus.assisted.layout import NOTHING
from alchemy_agents.games.opus.assisted.network import CardsNetwork, ranked_cards
from alchemy_agents.games.opus.assisted.plans import progress
from alchemy_agents.learners.extensions.parameter_noise import NoisyCopies
from alchemy_agents.studies.generalize import generalize
from alchemy_agents.training.learner_games import Endings
from alchemy_agents.training.settings import load_config
from alchemy_env import AlchemyEnv, InputError, make_game, opus_v0, sample_legal
from support import TEA, opus_at, play, restored

TINY = {"preset": "assisted", "steps": 512, "ppo.games": 8, "ppo.rollout_steps": 16, "ppo.minibatch": 64}
TINY |= {"evaluation.curve_points": 0, "evaluation.games": 2, "evaluation.opponents": []}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opus")
    tables = [{"max_rounds": 5}, {"max_rounds": 5, "max_offers": 0}, {"max_rounds": 5, "num_players": 3}]
    train("opus", folder, settings=TINY | {"tables": tables, "opponents": {"self": 1, "greedy": 1, "league": 1}})
    return folder


def test_it_uses_no_teacher():
    for settings in ({}, {"options.cards": "market", "options.num_players": 4}):
        config = load_config("opus", None, {"preset": "assisted"} | settings)
        assert (config.network, config.imitation.share, config.start_from) == ("cards", 0, "")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {"num_players": 8, "goal": "latona"},
        {"cards": TEA, "goal": "tea"},
        {"cards": "market", "num_players": 5, "offers": "pairs"},
        {"cards": [opus_v0.random_cards(seed) for seed in range(3)]},
    ],
)
def test_one_file_plays_any_table_goal_and_cards(run, options):
    seats = options.get("num_players", 2)
    result = evaluate("opus", [run, *["random"] * (seats - 1)], 3 * seats, max_rounds=6, **options)
    assert result.games["turns"].max() > seats


def test_progress_follows_the_shortest_plan():
    env = opus_at(["mixing earth", "water"], ["", "noble_materia noble_materia latona"])
    found = progress([env.game])(env.positions, np.array([0]))[0]
    distances = [len(env.game.shortest_plan(table)) for table in env.snapshot()["tables"]]
    assert np.floor(found).tolist() == [-each for each in distances]
    assert found[0] > -distances[0]  # for the cards that it holds


def test_features_ignore_hidden_cards_and_are_the_same_on_any_thread():
    games, rng = opus_v0.batch(64, num_players=3), np.random.default_rng(0)
    step, greedy = games.reset(seed=0), make_agent("greedy", games)
    env = AlchemyEnv(games.game)
    env.reset(seed=1)
    for _ in range(400):
        env.step(greedy.act(env))
        step = games.step(sample_legal(step.action_mask, rng))
    features, seat = Features(games.game), env.agent_selection
    other = restored(env, env.determinize(seat, 0))
    assert np.array_equal(*features(np.stack([each.observe(seat)["observation"] for each in (env, other)])))
    with ThreadPoolExecutor(4) as pool:
        assert all(
            np.array_equal(each, features(step.observation)) for each in pool.map(features, [step.observation] * 16)
        )


@pytest.mark.parametrize("options", [{}, {"num_players": 8}, {"cards": "market", "num_players": 4, "offers": "pairs"}])
def test_the_compiled_forward_pass_equals_torchs(options):
    games, rng = opus_v0.batch(48, **options), np.random.default_rng(0)
    step, policy, views = games.reset(seed=0), make_agent("ppo-v1", games).policy, []
    for _ in range(60):
        views.append(step.observation.copy())
        step = games.step(sample_legal(step.action_mask, rng))
    rows, network = policy.encode(np.concatenate(views[::5])), copy.deepcopy(policy.network)
    habits = torch.from_numpy(rng.standard_normal((len(rows), len(network.habits)), np.float32))
    for _ in range(2):  # the second time with changed weights
        with torch.no_grad():
            compiled = network(rows, habits)
        for fast, slow in zip(compiled, network(rows, habits), strict=True):
            assert slow is None or slow.requires_grad
            torch.testing.assert_close(fast, slow, rtol=1e-4, atol=1e-3)
        network.context.bias.data += 0.1
    with torch.no_grad(), pytest.raises(InputError, match="not from this network's encoder"):
        network(torch.full_like(rows, 100))


@pytest.mark.parametrize(("turn", "wanted", "unwanted"), [(0, "soul", "burning"), (5000, "burning", "soul")])
def test_a_plan_goes_round_a_card_that_is_long_overdue(turn, wanted, unwanted):
    env = opus_at(["burning soul", "sublimation sublimation sublimation"], ["transpiring_lapis", ""], turn=turn)
    row = Features(env.game)(env.observe("player_0")["observation"][None])[0]
    cards = row[: layout.CARDS * layout.CARD_SIZE].reshape(layout.CARDS, -1)
    uses = {env.game.cards.names[card[layout.CARD_ID]]: card[layout.OWN_USES] for card in cards if card[0] >= 0}
    assert uses[wanted] > 0 == uses[unwanted]


def test_an_offer_has_the_same_odds_in_one_decision_as_in_three(run):
    hands = ["fire water mixing gold gold spirit", "earth soul"]
    pairs, bundles = opus_at(hands, options={"offers": "pairs"}), opus_at(hands)

    def odds(env, name):
        return make_agent(run, env).assess(env)[0][env.action_names.index(name)]

    def ratio(env, first, second):
        return odds(env, first) / odds(env, second)

    asking = copy.deepcopy(bundles)
    play(asking, "give hand water")
    assert ratio(pairs, "offer water for earth", "offer fire for earth") == pytest.approx(
        ratio(bundles, "give hand water", "give hand fire"), rel=1e-3
    )
    assert ratio(pairs, "offer water for earth", "offer water for gold") == pytest.approx(
        ratio(asking, "ask hand earth", "ask hand gold"), rel=1e-3
    )


def test_a_habit_keeps_a_card_from_the_discards_and_from_trades(run):
    env = opus_at(["distillation distillation fire water gold earth soul spirit", "silver"], active=0)
    agent = make_agent(run, env)
    giving_up = [env.action_names.index(f"{kind} distillation") for kind in ("discard", "give hand")]
    habits = agent.policy.network.habits.zero_()
    assert agent.assess(env)[0][giving_up].min() > 1e-3
    habits[ranked_cards(env.game).index(env.game.cards.names.index("distillation"))] = 1
    assert agent.assess(env)[0][giving_up].max() < 1e-6


@pytest.mark.parametrize(("opponents", "blocks"), [(4, True), (5, False)])
def test_a_crowd_is_not_blocked(run, opponents, blocks):
    env = opus_at(["distillation distillation fire water gold earth soul spirit", *[""] * opponents], active=0)
    agent = make_agent(run, env)
    agent.policy.network.habits.zero_()[ranked_cards(env.game).index(env.game.cards.names.index("distillation"))] = 1
    assert (agent.assess(env)[0][env.action_names.index("discard distillation")] < 1e-6) == blocks


def test_a_new_network_has_no_habit_and_mostly_explores_blocking_without_the_reserve():
    def holding(vectors):
        return vectors.reshape(len(vectors), 2, -1)[..., : NOTHING + 1].argmax(axis=2) != NOTHING

    first, rows = CardsNetwork(make_game("opus")).habits, np.arange(2000)
    scores = first.reshape(2, -1)
    assert (scores[:, :NOTHING] <= scores[:, NOTHING, None]).all()
    copies = NoisyCopies(load_config("opus", None, {"preset": "assisted"}).exploration.noise)
    copies.draw(rows, first.numpy(), 2, np.random.default_rng(0))
    blocks, reserves = holding(copies.of(rows, 0 * rows)).T
    assert (blocks & ~reserves).mean() > 0.5
    assert reserves.mean() > 0.2


def test_habits_move_toward_the_copies_that_win():
    vector, rng, rows = np.zeros(3, np.float32), np.random.default_rng(0), np.arange(200)
    copies, seating = NoisyCopies(1.0), np.tile([CALLER, 0], (200, 1))
    for generation in range(4):
        ids = 200 * np.array([[generation], [generation + 1]]) + rows
        copies.draw(ids[0], vector, 2, rng)
        played = copies.of(ids[0], 0 * rows)
        copies.draw(ids.ravel(), vector, 2, rng)
        assert np.array_equal(played, copies.of(ids[0], 0 * rows))  # for the whole game
        endings = {0: Endings(rows, np.sign(played[:, 1:2]) * [1, -1], None, None, 0 * rows, seating, None)}
        vector += 0.01 * copies.gradient(SimpleNamespace(endings=endings, moments=SimpleNamespace(game=ids)), vector)
    assert vector[1] > 1 > 2 * np.abs(vector[[0, 2]]).max()


def test_the_network_refuses_to_be_exported(run):
    game = make_game("opus")
    with pytest.raises(InputError, match="cannot be exported"):
        torch.jit.trace(make_agent(run, game).policy, torch.zeros(1, game.observation.size))


def test_generalize_trains_on_sets_that_each_have_their_goal(tmp_path):
    for _ in range(2):  # the second call resumes
        _, table = generalize(2, 2, out=tmp_path, settings=TINY | {"options.max_rounds": 4}, game="opus")
    assert table["sets"].tolist() == ["seen", "unseen", "gap"]
    assert "goal" not in load_config("opus", tmp_path / "run" / "config.toml").options


def test_it_learns_a_short_goal(tmp_path):
    game = {"options.goal": "latona", "options.max_offers": 0, "options.max_rounds": 300, "opponents": "passive"}
    sizes = {"ppo.games": 64, "ppo.minibatch": 256, "evaluation.opponents": ["passive"], "evaluation.games": 100}
    before, after = (
        train("opus", tmp_path / str(steps), settings=TINY | game | sizes | {"steps": steps})["win_rate"][0]
        for steps in (1, 60_000)
    )
    assert before < 0.2 < 0.6 < after
