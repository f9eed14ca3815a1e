"""A researcher's own method: memory, a central critic, an extra loss, starts, rewards, search and saving."""

import inspect
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from alchemy_agents import (
    PPO,
    AgentError,
    Learner,
    Rollouts,
    evaluate,
    forbid,
    make_agent,
    run_search,
    save_agent,
    train,
)
from alchemy_agents.networks.weights import read_weights
from alchemy_agents.training.curves import curve_point
from alchemy_env import Batch, InputError
from support import OWN_RUN, advance, experience_of, played_by, restored, small_env, small_game, trainer_for


class Plain(nn.Module):
    def __init__(self, game, scale=0.1):
        super().__init__()
        self.scale, self.critic = scale, nn.Linear(game.observation.size, 1)  # a layer, and no central critic
        self.logits = nn.Linear(game.observation.size, len(game.action_names))

    def forward(self, observation):
        return self.logits(observation * self.scale), self.critic(observation * self.scale)[:, 0]


class Recurrent(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.cell, self.head = nn.LSTMCell(game.observation.size, 8), nn.Linear(8, len(game.action_names) + 1)

    def initial_state(self, rows):
        return torch.zeros(rows, 8), torch.zeros(rows, 8)

    def forward(self, observation, state):
        state = self.cell(observation / 4, state)
        out = self.head(state[0])
        return out[:, 1:], out[:, 0], state


class Counting(nn.Module):
    """Its value is a thousandth of the decisions that it has seen, and it plays the first legal action."""

    def __init__(self, game):
        super().__init__()
        self.unit, self.order = nn.Parameter(torch.ones(())), -100.0 * torch.arange(len(game.action_names))

    def initial_state(self, rows):
        return torch.zeros(rows)

    def forward(self, observation, state):
        return self.order.expand(len(state), -1), state / 1000, state + self.unit


class Central(nn.Module):
    def __init__(self, game):
        super().__init__()
        self.policy = nn.Linear(game.observation.size, len(game.action_names) + 1)
        self.judge = nn.Linear(game.full_state.size, 1)

    def forward(self, observation):
        out = self.policy(observation / 10)
        return out[:, 1:], out[:, 0]

    def critic(self, observation, full_state):
        return self.judge(full_state / 10)[:, 0]


@pytest.mark.parametrize("opponents", ["self", "random"])
def test_a_state_is_one_seats_in_one_game_and_is_trained_through_time(opponents):
    trainer, counts = (
        trainer_for("opus3", preset="assisted", network=Counting, opponents=opponents, **{"ppo.skip_forced": False}),
        {},
    )
    for _ in range(3):
        rollout = played_by(trainer, 20)
        for step, row in np.ndindex(rollout.actions.shape):
            seat = rollout.moments.game[step, row], rollout.moments.player[step, row]
            counts[seat] = counts.get(seat, 0) + 1
            assert rollout.extras["state"][step, row] == counts[seat]
    assert len({game for game, _ in counts}) > 16
    for batch in experience_of(trainer, rollout).minibatches(128):
        output = batch.output_of(trainer.actor)
        torch.testing.assert_close(output.value, batch.extras["value"])
    # Only a path through earlier decisions leads from the value to the weight.
    assert torch.autograd.grad(output.value.sum(), trainer.network.unit)[0] > 0


@pytest.mark.parametrize("skip_forced", [False, True])
def test_an_agent_recalls_what_training_would_have_shown_it_also_after_an_undo(skip_forced, tmp_path):
    env = small_env("opus-no-trade")
    save_agent(Counting(env.game), env, tmp_path / "a.safetensors", skip_forced=skip_forced)
    agent, seen, values = make_agent(tmp_path / "a.safetensors", env), [0, 0], []
    while env.in_progress:
        seat = env.seat(env.agent_selection)
        if len(env.actions) % 3:  # at the others it is not asked
            values.append((len(env.actions), agent.assess(env).value))
            assert values[-1][1] == agent.assess(env).value == pytest.approx(seen[seat] / 1000)
        seen[seat] += env.last()[0]["action_mask"].sum() > skip_forced
        env.step(agent.act(env) if len(env.actions) % 2 else int(env.last()[0]["action_mask"].argmax()))
    actions, (moves, value) = list(env.actions), values[-4]
    env.reset(seed=0)
    for action in actions[:moves]:
        env.step(action)
    assert agent.assess(env).value == value > 0


def test_a_network_with_memory_and_a_teacher_resumes_meets_its_league_and_refuses_search(tmp_path):
    settings = OWN_RUN | {"network": Recurrent, "opponents": {"league": 1, "self": 1}, "imitation.share": 0.25}
    train("duel", tmp_path, settings=settings | {"learner": "mmd"})
    train("duel", tmp_path, settings={"steps": 1280}, resume=True)
    assert pd.read_csv(tmp_path / "metrics.csv")["kl_loss"][1:].gt(0).all()
    env = small_env("duel")
    assert len(evaluate(env.game, [forbid(tmp_path, env, "swap"), tmp_path], 2).games) == 2
    for refused in (lambda: make_agent(f"mcts:4+{tmp_path}", env), lambda: run_search(env, 4, tmp_path)):
        with pytest.raises(InputError, match="memory"):
            refused()


@pytest.mark.parametrize(("network", "part"), [(Recurrent, "memory"), (Central, "critic")])
def test_a_learner_that_would_leave_a_part_untrained_is_refused(network, part):
    with pytest.raises(InputError, match=f"its own {part}, which the learner alphazero does not train"):
        trainer_for("duel", network=network, learner="alphazero")


def test_an_own_learner_replays_a_rollout_through_time():
    class Mine(Learner):
        trains = ("memory",)

        def learn(self, rollout, progress):
            values = self.replay(rollout).value
            advantages, returns = rollout.advantages(values, 1.0, 0.9)
            assert advantages.shape == returns.shape == rollout.actions.shape
            return {"most": values.max()}

    trainer = trainer_for("duel", network=Counting, learner=Mine, opponents="random")
    assert [trainer.advance()["most"] for _ in range(2)] == pytest.approx([0.016, 0.032])


def test_a_central_critic_learns_from_hidden_cards_and_the_agent_never_sees_them(tmp_path):
    settings = {key: value for key, value in OWN_RUN.items() if not key.startswith("options")}
    first = trainer_for("opus3", network=Central).network.judge.weight
    train(
        "opus",
        tmp_path,
        settings=settings
        | {"network": Central, "options.num_players": 3, "options.max_rounds": 8, "options.goal": "mercury"},
    )
    env = advance(small_env("opus3"), 9)
    agent, hands = make_agent(tmp_path, env), env.game.full_state.slices["hands"]
    assert (agent.weights()["judge.weight"] != first)[0, hands].any()
    worlds = [restored(env, env.determinize(env.agent_selection, seed)) for seed in range(5)]
    assert len({world.state().tobytes() for world in worlds}) == 5
    for world in worlds:
        np.testing.assert_equal(tuple(agent.assess(world)), tuple(agent.assess(env)))


def test_an_extra_loss_is_added_and_logged_by_name():
    class Timid(PPO):
        def extra_loss(self, batch, output):
            return {"pull": 100 * (output.value - 0.7).square().mean()}

    class Rows(PPO):
        def extra_loss(self, batch, output):
            return output.value

    trainer = trainer_for("duel", learner=Timid, steps=10**6)
    pulls = [trainer.advance()["pull"] for _ in range(10)]
    assert pulls[-1] < pulls[0] / 10
    with pytest.raises(InputError, match="one number, such as a mean"):
        trainer_for("duel", learner=Rows).advance()


@pytest.mark.parametrize("as_records", [False, True])
def test_own_starts_reach_every_training_game_and_no_match(as_records, tmp_path):
    env, asked = advance(small_env("opus2"), 12), []
    games = Batch(env.game, 1)
    games.reset(seed=0)
    games.set_state([0], env.positions.get([0]))

    def starts(game, count, rng):
        asked.append(count)
        return games.get_state([0] * count) if as_records else [env.snapshot()] * count

    rollout = Rollouts(env.game, 4, starts=starts).play(lambda decisions: decisions.action_mask.argmax(axis=1), 90)
    begins = np.diff(rollout.moments.game, axis=0, prepend=-1) != 0
    assert begins.sum() > 8
    assert (rollout.moments.observation[begins] == env.last()[0]["observation"]).all()

    trainer = trainer_for("opus2", starts=starts, tables=[], **{"evaluation.curve_points": 1})
    trainer.advance()
    asked.clear()
    assert curve_point(trainer.agent, {"greedy": "greedy"}, trainer.games, 4, 0)
    assert not asked
    with pytest.raises(InputError, match="must give 2 snapshots"):
        Rollouts(env.game, starts=lambda *_: None)


def test_an_own_reward_is_learnt_and_is_no_result(tmp_path):
    swaps = np.array([move.kind == "swap" for move in small_game("duel").moves])

    def shares(sign):
        trainer = trainer_for("duel", reward=lambda new: sign * swaps[new.action], steps=10**6)
        assert all(abs(trainer.advance().get("mean_return", 0)) <= 1 for _ in range(12))
        return swaps[played_by(trainer, 30).actions].mean()

    assert shares(5.0) > shares(-5.0) + 0.2
    with pytest.raises(AgentError, match="the reward function failed with ZeroDivisionError"):
        trainer_for("duel", reward=lambda _: 1 / 0).advance()


def test_search_in_a_learner_counts_its_positions():
    trainer = trainer_for("duel", learner="alphazero", **{"learner_settings.simulations": 12})
    extras = played_by(trainer, 4).extras
    assert extras["target"].sum(axis=2) == pytest.approx(1)
    row = trainer.advance()
    assert row["positions"] == 13 * row["steps"]


@pytest.mark.parametrize("variant", ["duel", "opus2"])
def test_alphazero_trains_into_an_agent(variant, tmp_path):
    trainer = trainer_for(variant, learner="alphazero", steps=10**6)
    losses = [trainer.advance()["policy_loss"] for _ in range(3)]
    assert np.isfinite(losses).all()
    assert len(evaluate(trainer.games, [trainer.agent(), "random"], 2).games) == 2


@pytest.mark.parametrize("settings", [{"scale": 0.3}, None])
def test_a_saved_network_plays_as_it_did_even_if_its_keywords_were_not_given(settings, tmp_path):
    env = advance(small_env("duel"), 9)
    network = Plain(env.game, scale=0.3).train()
    save_agent(network, "duel", tmp_path / "new" / "mine.safetensors", settings, track="plain", steps=np.int64(7))
    agent = make_agent(tmp_path / "new" / "mine.safetensors", env)
    seen = torch.from_numpy(env.last()[0]["observation"][None]).float()
    torch.testing.assert_close(agent.policy(seen), network(seen))
    assert network.training
    assert (agent.trained_for["track"], agent.trained_for["steps"]) == ("plain", 7)


NOTEBOOK = """
import json, sys, torch
from alchemy_agents import make_agent, save_agent, train
from support import advance, small_env
{}
class Sorting(Plain):
    def forward(self, observation):
        return super().forward(observation.sort().values)

env = advance(small_env("duel"), 9)
train("duel", "run", settings=json.loads(sys.argv[1]) | {{"network": Recurrent}})
save_agent(Sorting(env.game), env, "sorting.safetensors")
print(json.dumps([make_agent(each, env).assess(env).value for each in ("run", "sorting.safetensors")]))
"""


def test_a_notebooks_network_reopens_as_data_or_once_its_class_is_handed_over(tmp_path):
    code = NOTEBOOK.format("\n".join(["from torch import nn", *map(inspect.getsource, (Plain, Recurrent))]))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", code, json.dumps(OWN_RUN)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        check=True,
    )
    recurrent, sorting = json.loads(done.stdout)
    env = advance(small_env("duel"), 9)
    for network in (None, Recurrent, Recurrent(env.game)):
        assert make_agent(tmp_path / "run", env, network=network).assess(env).value == pytest.approx(
            recurrent, abs=1e-5
        )

    class Sorting(Plain):
        def forward(self, observation):
            return super().forward(observation.sort().values)

    with pytest.raises(InputError, match=r"make_agent\(path, env, network=YourClass\)"):
        make_agent(tmp_path / "sorting.safetensors", env)
    assert make_agent(tmp_path / "sorting.safetensors", env, network=Sorting).assess(env).value == pytest.approx(
        sorting
    )
    with pytest.raises(InputError, match="does not fit"):
        make_agent(tmp_path / "run", env, network=Sorting)

    about, tensors = read_weights(tmp_path / "run")
    about["graph"]["nodes"][0][1] = "aten.from_file.default"
    save_file(tensors, tmp_path / "odd.safetensors", {"alchemy": json.dumps(about)})
    with pytest.raises(AgentError, match=r"it uses aten\.from_file"):
        make_agent(tmp_path / "odd.safetensors", env)


def test_replay_and_search_encode_each_row_for_its_own_table():
    trainer = trainer_for(
        "opus3",
        preset="assisted",
        start_from="ppo-v1",
        precision="float32",
        **{"ppo.hidden": [96], "exploration.noise": 0.0},
    )
    rollout, learner = played_by(trainer, 6), trainer.learner
    assert len(np.unique(rollout.moments.setup)) == 2
    values = learner.replay(rollout).value.detach().reshape(7, -1)[:-1].numpy()
    assert values == pytest.approx(rollout.extras["value"], abs=1e-3)
    judged = trainer.agent().evaluator.ask(learner.rollouts.positions, np.arange(16))[1]
    assert judged == pytest.approx(learner.replay(rollout).outlook[-16:].detach().numpy(), abs=1e-3)


def test_the_names_of_the_hooks_are_still_free_for_other_uses():
    class Helped(Plain):
        def initial_state(self):
            return 2

        def forward(self, observation):
            return super().forward(observation / self.initial_state())

    class Buffering(Learner):
        def __init__(self, context):
            super().__init__(context)
            self.memory, self.replay, self.predict, self.play = [], [], [], []

        def learn(self, rollout, progress):
            self.memory.append(rollout.transitions)
            return {"kept": len(self.memory)}

    trainer = trainer_for("duel", network=Helped, learner=Buffering)
    assert [trainer.advance()["kept"] for _ in range(2)] == [1, 2]


def test_weights_outlast_an_edit_of_their_class_and_leave_a_handed_over_network_alone(tmp_path):
    class Edited(Plain):
        pass

    env = advance(small_env("duel"), 9)
    network, file = Edited(env.game), tmp_path / "a.safetensors"
    save_agent(network, env, file)
    before = make_agent(file, env).assess(env).probabilities
    Edited.forward = lambda self, observation: Plain.forward(self, -observation)
    assert make_agent(file, env).assess(env).probabilities == pytest.approx(before, abs=1e-6)
    with pytest.raises(InputError, match="its code has changed"):
        make_agent(file, env, network=Edited)

    del Edited.forward
    network.logits.weight.data.zero_()
    assert make_agent(file, env, network=network).weights()["logits.weight"].any()
    assert not network.logits.weight.any()


def test_a_notebooks_run_goes_on_with_its_class_under_another_name(tmp_path):
    class Local(Plain):
        pass

    train("duel", tmp_path / "a", settings=OWN_RUN | {"network": Local, "network_settings.scale": 0.2, "keep_every": 0})
    train("duel", tmp_path / "b", settings=OWN_RUN | {"network": Plain, "start_from": tmp_path / "a"})
    train("duel", tmp_path / "a", settings={"network": Plain, "steps": 1280}, resume=True)
    for run in "ab":
        about = read_weights(tmp_path / run)[0]
        assert (about["network"].endswith(":Plain"), about["network_settings"]) == (True, {"scale": 0.2})
