import runpy
from collections import defaultdict

import numpy as np
import pytest

from alchemy_agents import Rollouts
from alchemy_env import AlchemyEnv, InputError, sample_legal
from support import ROOT, small_game


def seat_by_seat(pieces):
    lists = defaultdict(list)
    for piece in pieces:
        for row in range(len(piece)):
            lists[piece.game[row], piece.player[row]].append({name: each[row] for name, each in vars(piece).items()})
    return lists


@pytest.mark.parametrize("variant", ["duel", "opus-no-trade", "opus3"])
def test_transitions_are_each_seats_own_game_as_the_aec_environment_plays_it(variant):
    game, rng, seeds, moves = small_game(variant), np.random.default_rng(0), {}, defaultdict(list)
    rollouts = Rollouts(game, 4, full_state=True)

    def policy(decisions):
        actions = sample_legal(decisions.action_mask, rng)
        for game_id, seed, action in zip(decisions.game, rollouts.positions.states["seed"], actions, strict=True):
            seeds[game_id] = int(seed)
            moves[game_id].append(action)
        return actions

    found, rewards = seat_by_seat([rollouts.collect(policy, 37) for _ in range(25)]), set()
    for game_id, seed in seeds.items():
        env, expected = AlchemyEnv(game), defaultdict(list)
        env.reset(seed=seed)
        for action in moves[game_id]:
            expected[env.agent_selection].append((env.last()[0], action, env.snapshot()))
            env.step(action)
        for agent, decisions in expected.items() if not env.in_progress else ():
            seat = env.seat(agent)
            transitions, later = found[game_id, seat], [*decisions[1:], (env.observe(agent), None, env.snapshot())]
            for one, (seen, action, now), (then, _, after) in zip(transitions, decisions, later, strict=True):
                assert (one["action"], one["turns"]) == (action, after["turn"] - now["turn"])
                for name in ("observation", "action_mask"):
                    assert np.array_equal(one[name], seen[name])
                    assert np.array_equal(one[f"next_{name}"], then[name])
                state = rollouts.state_layout.split(one["state"])
                assert np.array_equal(one["state"][: game.observation.size], seen["observation"])
                if "hands" in state:
                    hands = [sum(hand.values()) for hand in now["hands"]]
                    assert state["hands"].sum(axis=1).tolist() == hands[seat:] + hands[:seat]
                    assert np.array_equal(state["hands"][0], state["hand"])
            ends = [(one["reward"], one["terminated"], one["truncated"]) for one in transitions]
            last = env.rewards[agent], env.terminations[agent], env.truncations[agent]
            assert ends == [(0, False, False)] * (len(ends) - 1) + [last]
            assert [one["next_potential"] for one in transitions[:-1]] == [one["potential"] for one in transitions[1:]]
            rewards.add(env.rewards[agent])
    assert 0 in rewards
    assert variant == "opus3" or rewards == {-1, 0, 1}


def test_only_the_learners_seat_comes_back_and_forced_moves_can_be_skipped():
    rng = np.random.default_rng(0)
    new = Rollouts(small_game("opus-no-trade"), 8, "greedy", skip_forced=True).collect(
        lambda decisions: sample_legal(decisions.action_mask, rng), 100
    )
    assert new.action_mask.sum(axis=1).min() > 1
    assert len(set(zip(new.game, new.player, strict=True))) == len(set(new.game)) > 8
    assert (new.reward == -1).any()


def test_a_rollout_past_the_limit_is_refused():
    with pytest.raises(InputError, match="GiB, and the limit is 4 GiB"):
        Rollouts("duel", 1024).collect(len, 10**6)


def test_the_dqn_example_learns():
    example = ROOT / "examples" / "with_rollouts.py"
    assert len(example.read_text().splitlines()) < 100
    assert runpy.run_path(example)["main"](60).win_rates[0] > 0.7


def test_transitions_do_not_depend_on_when_they_are_read():
    def rollouts():
        rng, source = np.random.default_rng(0), Rollouts(small_game("opus-no-trade"), 8, "self")
        return (source.play(lambda decisions: sample_legal(decisions.action_mask, rng), 3) for _ in range(30))

    at_once, later = [each.transitions for each in rollouts()], [each.transitions for each in [*rollouts()][::-1]]
    for one, other in zip(at_once, later[::-1], strict=True):
        np.testing.assert_equal(vars(one), vars(other))
    assert sum(each.reward.any() for each in at_once) > 0


def test_extras_come_back_step_by_step_even_from_a_reused_array():
    shared = np.zeros((4, 2))

    def policy(decisions):
        shared[:] = decisions.player[:, None]
        return decisions.action_mask.argmax(axis=1), {"seat": shared}

    rollout = Rollouts("duel", 4).play(policy, 12)
    assert np.array_equal(rollout.extras["seat"][..., 1], rollout.moments.player[:-1])
    with pytest.raises(InputError, match="a row for each of 3 games"):
        Rollouts("duel", 3).play(lambda decisions: (decisions.action_mask.argmax(axis=1), {"seat": shared}), 1)
