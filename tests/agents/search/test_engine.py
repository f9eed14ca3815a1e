import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from alchemy_agents import evaluate, make_agent, read_records, run_search, train
from alchemy_agents.evaluation.review import calibration, review
from alchemy_agents.games.duel.engine import HOOKS
from alchemy_agents.search.lookahead import OnePlyAgent
from alchemy_agents.search.proofs import Prover
from alchemy_agents.search.replies import ReplySearch
from alchemy_env import InputError, duel_v0
from alchemy_env.jit.fields import as_blocks
from support import ITEMS, advance, alchemy, legal, play, small_env


def exhaustive(positions, states, seat, last_turn):
    """Whether `seat` can force a win from each state by the end of `last_turn`. Every line is played."""
    wins, live = states["winner"] == seat, np.flatnonzero(~states["over"] & (states["turn"] <= last_turn))
    if len(live):
        parents, actions = holding(positions, states[live]).legal.nonzero()
        children = holding(positions, states[live][parents])
        children.move(np.arange(len(parents)), actions)
        distinct, index = np.unique(as_blocks(children.states), return_inverse=True)
        won = exhaustive(positions, distinct.view(states.dtype), seat, last_turn)[index]
        some, every = np.bincount(parents, won) > 0, np.bincount(parents, ~won) == 0
        wins[live] = np.where(states["player"][live] == seat, some, every)
    return wins


def holding(positions, states):
    others = positions.blank(len(states))
    others.put(np.arange(len(states)), states)
    return others


def late_game(seed, cards=None, optional_energy="take", max_turns=200, **changes):
    env = duel_v0.env(cards=cards, optional_energy=optional_energy, max_turns=max_turns)
    env.reset(seed=seed)
    counts = np.random.default_rng(seed).integers([0, 0, 0, 1], [7, 7, 7, 4], size=(2, 4)).tolist()
    inventories = [dict(zip(ITEMS, each, strict=True)) for each in counts]
    env.reset(options={"snapshot": env.snapshot() | {"inventories": inventories} | changes})
    return env


def last_action(seed, **options):
    """player_0 has one action left. Two center cards will be locked, which keeps the opponent's turn small."""
    center = late_game(seed).snapshot()["center"]
    return late_game(seed, rotated=True, actions_left=1, ability_used=True, swapped=center[:2], **options)


def test_the_prover_equals_exhaustive_search_within_a_turn():
    verdicts = []
    for seed in range(24):
        env = late_game(seed, duel_v0.random_cards(seed) if seed % 2 else None, "ask" if seed % 3 else "take")
        states = env.positions.states
        verdicts.append(Prover(HOOKS, env.positions).wins(states, 0, 0))
        assert verdicts[-1] == exhaustive(env.positions, states, 0, 0)[0]
    assert 3 < sum(verdicts) < 21


def test_the_prover_equals_exhaustive_search_across_a_rivals_move():
    verdicts = []
    for seed in range(20):
        env = last_action(seed, optional_energy="ask" if seed % 2 else "take")
        states, prover = env.positions.states, Prover(HOOKS, env.positions)
        assert prover.wins(states, 1, 1, budget=0) is None
        verdicts.append(prover.wins(states, 1, 1))
        assert verdicts[-1] == exhaustive(env.positions, states, 1, 1)[0]
    assert set(verdicts) == {True, False}


def test_every_proof_of_an_analysis_holds_in_a_game_that_can_be_searched_to_its_end():
    found = []
    for seed in range(16):
        env = last_action(seed, max_turns=2)
        proven = make_agent("engine:2000", env).analyse(env).proven
        (actions,) = env.positions.legal[0].nonzero()
        after = holding(env.positions, env.positions.states.repeat(len(actions)))
        after.move(np.arange(len(actions)), actions)
        truth = (after.states["winner"] == 0).astype(int) - exhaustive(after, after.states, 1, 1)
        assert ((proven[actions] == 0) | (proven[actions] == truth)).all()
        found += proven[actions][truth != 0].tolist()
    assert {-1, 1} <= set(found)
    assert found.count(0) < len(found) / 10


@pytest.mark.parametrize("optional_energy", ["take", "ask"])
def test_a_forced_win_is_won_against_any_defence(optional_energy):
    turns = []
    for seed in range(25):
        env = late_game(seed, optional_energy=optional_energy)
        engine, defender = make_agent("engine:3000", env), make_agent("engine:300", env)
        if engine.analyse(env).forced_win:
            while env.in_progress:
                env.step(engine.analyse(env).action if env.agent_selection == "player_0" else defender.act(env))
            assert env.snapshot()["winner"] == 0
            turns.append(env.snapshot()["turn"])
    assert {0, 2} <= set(turns)


def test_the_smallest_budget_takes_a_win_in_this_turn():
    games = [late_game(seed) for seed in range(20)]
    games = [env for env in games if exhaustive(env.positions, env.positions.states, 0, 0)[0]]
    assert games
    for env in games:
        while env.in_progress:
            env.step(make_agent("engine:1", env).act(env))
        assert (env.snapshot()["winner"], env.snapshot()["turn"]) == (0, 0)


def test_an_analysis_values_every_legal_move_and_its_line_can_be_played():
    env = advance(small_env("duel"), 30)
    before, engine = env.snapshot(), make_agent("engine", env)
    analysis = engine.analyse(env)
    assert (engine.name, env.snapshot()) == ("engine-v1:5000", before)
    assert {env.action_names[action] for action in np.flatnonzero(np.abs(analysis.values) <= 1)} == legal(env)
    assert analysis.value == np.nanmax(analysis.values) == engine.assess(env)[1]
    assert len(analysis.line) > 4
    play(env, *(env.action_names[action] for action in analysis.line))


def test_copies_and_threads_choose_alike():
    games = [advance(small_env("duel", seed), 25) for seed in range(8)]
    engine = make_agent("engine:2000", games[0])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(engine.act, games)) == list(map(pickle.loads(pickle.dumps(engine)).act, games))


def test_more_positions_play_better():
    assert evaluate("duel", ["engine:500", "engine:1"], 40).win_rates[0] >= 0.7


@pytest.mark.parametrize(
    "name", ["engine:0", "engine:x", "engine:" + "9" * 5000, "engine-v7", "engine+nowhere"], ids=lambda name: name[:12]
)
def test_wrong_engines(name):
    with pytest.raises(InputError):
        make_agent(name, duel_v0.env())


def test_other_cards_need_an_engine_of_their_own():
    with pytest.raises(InputError, match="--preset value"):
        make_agent("engine", duel_v0.env(cards=duel_v0.random_cards(0)))


def test_knowing_the_replies_beats_an_equal_player():
    game = duel_v0.env().game
    plain = OnePlyAgent("plain", game, 0, HOOKS, make_agent("engine", game).arrays)
    assert evaluate(game, [ReplySearch(plain, plain), plain], 10).win_rates[0] >= 0.9


def test_tree_search_takes_networks_by_name_and_marks_unvisited_actions():
    env = advance(small_env("duel"), 9)
    for name in ("ppo", "engine"):
        result = run_search(env, 3, name, seed=0)
        assert (np.isnan(result.action_values) == (result.visits == 0)).all()
        assert result.visits[0, result.action[0]] == result.visits.max()
    with pytest.raises(InputError, match="no network"):
        run_search(env, 3, "greedy")


def test_tree_search_takes_other_priors_and_another_root_selection():
    env = advance(small_env("duel"), 9)
    (actions,) = env.positions.legal[0].nonzero()

    def favouring_the_last(views, masks):
        return masks + 1e6 * (np.arange(masks.shape[1]) == actions[-1]), np.zeros(len(masks))

    def in_turn(tree, simulation):
        return np.where(tree.root_legal, tree.root_visits(), simulation).argmin(axis=1)

    guided = run_search(env, 10, priors=favouring_the_last, exploration=50, seed=0)
    assert (guided.visits[0, actions[-1]], guided.value[0] != 0) == (10, True)
    assert set(run_search(env, 2 * len(actions), select_root=in_turn).visits[0, actions]) == {2}
    with pytest.raises(InputError, match="select_root"):
        run_search(env, 2, select_root=lambda tree, simulation: [99])


def test_review_finds_the_weaker_player_and_its_missed_wins(tmp_path, capsys):
    file = tmp_path / "games.jsonl"
    evaluate("duel", ["greedy", "greedy"], 6, record=file)
    decisions = review(file, budget=200)
    assert decisions["action"].tolist() == [action for record in read_records(file) for action in record.actions]
    assert decisions["loss"].between(0, decisions["chance"] + 1e-9).all()
    assert (decisions.query("action == best_action")["loss"] == 0).all()
    assert set(decisions["mark"]) == {"", "inaccuracy", "mistake", "blunder"}
    assert decisions.query("missed_win")["forced_win"].tolist()[:1] == [True]
    assert decisions.drop_duplicates("game", keep="last").eval("forced_win and not missed_win and won").all()
    assert calibration(decisions)["decisions"].sum() == len(decisions)

    evaluate("duel", ["engine:200", "greedy"], 2, record=tmp_path / "uneven.jsonl")
    losses = review(tmp_path / "uneven.jsonl", budget=200).groupby("agent")["loss"].mean()
    assert losses["engine-v1:200"] < losses["greedy-v0"]
    assert alchemy("review", file, "--game", 2, "--budget", 200, "--out", tmp_path / "review") == 0
    assert "forced win" in capsys.readouterr().out
    assert alchemy("review", file, "--game", 7) != 0


def test_review_of_opus_is_rough_and_needs_a_network(tmp_path, capsys):
    evaluate("opus", ["random", "greedy"], 2, record=tmp_path / "short.jsonl", max_rounds=2)
    assert alchemy("review", tmp_path / "short.jsonl") == 0
    assert "rough" in capsys.readouterr().out
    evaluate(
        "duel", ["random", "random"], 2, record=tmp_path / "other.jsonl", cards=duel_v0.random_cards(0), max_turns=2
    )
    with pytest.raises(InputError, match="nothing can evaluate"):
        review(tmp_path / "other.jsonl", cards=duel_v0.random_cards(0))


def test_a_run_keeps_the_engine_that_it_began_with(tmp_path):
    settings = {
        "opponents": "engine:1",
        "steps": 64,
        "ppo.games": 2,
        "evaluation": {"opponents": [], "curve_points": 0},
    }
    train("duel", tmp_path, settings=settings)
    about = json.loads((tmp_path / "run.json").read_text())
    assert about["agents"]["engine:1"] == "engine-v1:1"
    # As a release stored it while there was only one engine.
    (tmp_path / "run.json").write_text(json.dumps(about | {"agents": about["agents"] | {"engine:1": "engine:1"}}))
    train("duel", tmp_path, settings={"steps": 128}, resume=True)
    assert make_agent(tmp_path, duel_v0.env()).trained_for["opponents"] == ["engine-v0:1"]


@pytest.mark.parametrize("cards", [None, "balanced"])
def test_the_newest_engine_beats_the_first(cards):
    assert evaluate("duel", ["engine:20", "engine-v0:20"], 600, cards=cards).intervals[0][0] > 0.5
