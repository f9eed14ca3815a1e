import numpy as np
import pytest

from alchemy_agents import AgentError, evaluate, forbid, force, intervene, make_agent, train
from alchemy_agents.analysis.behaviours import choices, through_training
from alchemy_agents.analysis.charts import plot_changes, plot_through_training
from alchemy_agents.analysis.frames import own_rows
from alchemy_agents.analysis.sampling import distinct, play_games
from alchemy_agents.evaluation.restricted import behaviour
from alchemy_env import InputError, duel_v0, make_game, opus_v0


def marked(env, moves):
    marks = behaviour(env.game, moves).marks(make_agent("random", env).request_for(env))
    return set(np.flatnonzero(marks[0]).tolist())


def positions_of(records):
    return (env for record in records for env in record.replay() if env.in_progress)


def legal_actions(env):
    return np.flatnonzero(env.last()[0]["action_mask"]).tolist()


def test_steals_and_conversions_are_the_plays_that_the_game_describes_so():
    found = set()
    for env in positions_of(play_games("duel", ["greedy", "random"], 6, max_turns=30)):
        plays = [action for action in legal_actions(env) if env.game.moves[action].kind == "play"]
        words = {action: env.game.explain(env.snapshot(), action) for action in plays}
        for name, signs in (("steal", ["steal"]), ("convert", ["transmute", "trade "])):
            assert marked(env, name) == {action for action in plays if any(sign in words[action] for sign in signs)}
            found |= {name} if marked(env, name) else set()
    assert found == {"steal", "convert"}


def test_a_denial_turns_away_a_conversion_that_the_rival_could_play():
    other, denials = duel_v0.env(max_turns=30), 0
    for env in positions_of(play_games("duel", ["greedy", "greedy"], 6, max_turns=30)):
        if rotations := marked(env, "rotate center*"):
            now = env.snapshot()
            other.reset(options={"snapshot": now | {"player": 1 - now["player"], "rotated": True}})
            playable = {other.game.moves[action].slots[0] for action in marked(other, "convert")}
            assert {each for each in rotations if env.game.moves[each].slots[0] in playable} <= marked(env, "deny")
            assert marked(env, "deny") <= rotations
            denials += len(marked(env, "deny"))
    assert denials


def test_the_kinds_of_the_action_layout_name_moves():
    env = opus_v0.env()
    env.reset(seed=0)
    assert marked(env, "give_hand") == marked(env, "give hand *") != set()


def test_opus_names_hoarding_and_helping_the_leader():
    seen = set()
    for env in positions_of(play_games("opus", ["greedy"] * 3, 3, cards="market", offers="pairs")):
        now, names = env.snapshot(), env.action_names
        others = {each for each in legal_actions(env) if names[each].startswith("discard")}
        others -= {names.index("discard burning")}
        held = now["hands"][now["player"]].get("burning", 0)
        assert marked(env, "keep burning") == (others if held else set())
        assert marked(env, "hoard burning") == (others if held > 1 else set())
        steps = [len(env.game.shortest_plan(table)) for table in now["tables"]]
        own = steps.pop(now["active"])
        may_accept = names.index("accept") in legal_actions(env)
        assert bool(marked(env, "help the leader")) == (may_accept and own < min(steps))
        assert bool(marked(env, "help the last")) == (may_accept and own > max(steps))
        seen |= {name for name in ("keep burning", "help the leader", "help the last") if marked(env, name)}
    assert len(seen) == 3


def test_forbidden_moves_are_never_chosen_and_forced_ones_always():
    game = make_game("duel", max_turns=30)
    agents = [forbid("greedy", game, "steal"), force("random", game, "steal")]
    rates = choices(play_games(game, agents, 10), {"steal": "steal"}).groupby("agent")["chosen"].mean()
    assert rates.to_dict() == {"greedy-v0 without steal": 0, "random-v0 always with steal": 1}


def test_an_engine_without_its_favourite_move_plays_its_best_other_one():
    env = duel_v0.env()
    for seed in range(5):
        env.reset(seed=seed)
        engine = make_agent("engine:50", env)
        favourite, scores = engine.act(env), engine.analyse(env).scores.copy()
        scores[favourite] = np.nan
        assert forbid(engine, env, env.action_names[favourite]).act(env) == np.nanargmax(scores)


def test_an_intervention_tells_a_cost_from_no_difference():
    def nothing(decisions):
        return np.zeros_like(decisions.action_mask)

    table = intervene("duel", "ppo-v0", forbid=[("swap", "free_swap"), nothing], force={"idling": "swap"}, games=120)
    assert dict(zip(table["trial"], table["verdict"], strict=True)) == {
        "unchanged": "",
        "forbid swap, free_swap": "worse",
        "forbid nothing": "no difference",
        "force idling": "worse",
    }
    assert table["value"][0] == evaluate("duel", ["ppo-v0"] * 2, 120).win_rates[0]
    assert np.allclose(table["change"], table["value"] - table["value"][0])
    assert {label.get_text() for label in plot_changes(table).axes[0].get_yticklabels()} == {
        "forbid swap, free swap",
        "forbid nothing",
        "force idling",
    }


def test_a_wide_interval_around_zero_is_inconclusive():
    last = intervene("duel", "ppo-v1", forbid=["steal"], games=4).iloc[-1]
    assert last["change_low"] < -0.2 < 0 < last["change_high"]
    assert last["verdict"] == "inconclusive"


def test_an_intervention_can_measure_something_other_than_wins():
    def has_swapped(records):
        return own_rows(choices(records, {"swaps": "swap"}), 2).groupby("game")["chosen"].any()

    table = intervene("duel", "random", forbid="swap", games=20, measure=has_swapped, max_turns=20)
    assert (list(table["value"]), list(table["verdict"])) == ([1, 0], ["", "worse"])


@pytest.mark.parametrize(
    ("trials", "error", "words"),
    [
        ({}, InputError, "name something to forbid"),
        ({"forbid": "swop"}, InputError, "unknown kind of move 'swop'"),
        ({"forbid": "swap", "measure": lambda records: [2, 0]}, InputError, "from 0 to 1 for each of the 2 games"),
        ({"force": 3}, InputError, "a name or as a function"),
        ({"forbid": [lambda _: True, lambda _: False]}, InputError, "same name"),
        ({"forbid": lambda decisions: decisions.player}, AgentError, "must return bools of shape"),
    ],
)
def test_a_wrong_intervention_is_named(trials, error, words):
    with pytest.raises(error, match=words):
        intervene("duel", "greedy", games=2, **trials)


def test_repeated_games_count_once():
    assert len(distinct(play_games("duel", ["ppo-v0"] * 2, 8))) == 4
    assert len(distinct(play_games("duel", ["random"] * 2, 8, max_turns=4))) == 8


def test_behaviours_are_followed_through_a_runs_kept_weights(tmp_path):
    settings = {"steps": 512, "keep_every": 256, "ppo.games": 16, "ppo.rollout_steps": 16, "ppo.minibatch": 64}
    train("duel", tmp_path / "run", settings=settings | {"evaluation.opponents": [], "evaluation.curve_points": 0})
    table = through_training("duel", tmp_path / "run", {"swaps": "swap"}, games=4, max_turns=20)
    assert {(256, "wins"), (256, "swaps"), (512, "swaps")} <= set(zip(table["steps"], table["behaviour"], strict=True))
    assert len(plot_through_training(table).axes) == 2
    with pytest.raises(InputError, match="no kept weights"):
        through_training("duel", tmp_path, {"swaps": "swap"})


def test_moves_that_ignore_the_mask_are_counted():
    game = make_game("opus", cards="market", offers="pairs", max_rounds=8)
    accept, decline = map(game.action_names.index, ("accept", "decline"))

    def declining(decisions):
        is_asked = decisions.action_mask[:, [accept, decline]].any(axis=1)
        return np.where(is_asked, decline, decisions.action_mask.argmax(axis=1))

    unchanged, forbidden = intervene(game, declining, forbid="decline", rival="random", games=8)["replaced"]
    assert unchanged == 0 < forbidden
