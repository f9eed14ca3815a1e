"""Train stock MaskablePPO on the native VecEnv, into a run folder that `evaluate`, `compare` and the app accept."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnvWrapper

from alchemy_agents import AgentError, AlchemyVecEnv, evaluate, save_agent
from alchemy_agents.cli import options as o
from alchemy_agents.core.storage import working_in, write_csv, write_text
from alchemy_agents.interop.adapters import Scaler
from alchemy_agents.networks.dense import StockNetwork
from alchemy_agents.networks.history import WEIGHTS_FILE, kept_file
from alchemy_env import InputError
from alchemy_env.errors import whole_number

GAMES, ROLLOUT_STEPS, MINIBATCH, EPOCHS, HIDDEN = 256, 32, 1024, 2, [128, 128]
LEARNING_RATE, GAMMA, GAE_LAMBDA, ENTROPY = 2e-3, 0.99, 0.9, 0.01
KEPT, CURVE_GAMES = 10, 100


class Scaled(VecEnvWrapper):
    """Inputs of similar sizes, by fixed factors."""

    def __init__(self, envs: AlchemyVecEnv) -> None:
        self.scale = Scaler(envs.game)
        super().__init__(envs, self.scale.space)

    def reset(self) -> Any:
        return self.scale(self.venv.reset())  # type: ignore[arg-type]

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        for row in dones.nonzero()[0]:
            infos[row]["terminal_observation"] = self.scale(infos[row]["terminal_observation"])
        return self.scale(observations), rewards, dones, infos  # type: ignore[arg-type]


def train(
    name: str,
    out: Path,
    steps: int,
    seed: int,
    opponents: list[str],
    options: dict[str, Any],
    learning_rate: float = LEARNING_RATE,
    kept: int = KEPT,
) -> None:
    """`kept` is the number of points at which it saves its weights and plays `greedy`."""
    o.require_new(out)
    steps, seed = whole_number("steps", steps, 1), whole_number("seed", seed, 0, 2**32 - 1)
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("medium")  # twice as fast on some processors
    torch.distributions.Distribution.set_default_validate_args(False)  # the checks change nothing, and take time
    envs = AlchemyVecEnv(name, GAMES, dict.fromkeys(opponents, 1), seed=seed, **options)
    model = MaskablePPO(
        "MlpPolicy",
        Scaled(envs),
        learning_rate,
        n_steps=ROLLOUT_STEPS,
        batch_size=MINIBATCH,
        n_epochs=EPOCHS,
        gamma=GAMMA,
        gae_lambda=GAE_LAMBDA,
        ent_coef=ENTROPY,
        policy_kwargs={"net_arch": HIDDEN},
        seed=seed,
        device="cpu",
    )
    game, met = envs.game, [agent.name for agent in envs.games.arena.agents]
    network = StockNetwork(game, HIDDEN)
    about: dict[str, Any] = {"track": "plain", "uses_simulator": False, "opponents": met, "seed": seed}
    rows: list[dict[str, Any]] = [{"seconds": 0, "cpu_seconds": 0}]
    with working_in(out):
        write_text(out / "config.toml", tomli_w.dumps(_config(name, model, steps, opponents, options)))
        kept_file(out, 0).parent.mkdir()
        while (done := model.num_timesteps) < steps:
            clock, cpu = time.perf_counter() - rows[-1]["seconds"], time.process_time() - rows[-1]["cpu_seconds"]
            model.learn(min(-(-steps // kept), steps - done), reset_num_timesteps=False)
            done = model.num_timesteps
            row = {"steps": done, "seconds": time.perf_counter() - clock, "cpu_seconds": time.process_time() - cpu}
            network.copy_from(model.policy)
            for file in (kept_file(out, done), out / WEIGHTS_FILE):
                save_agent(network, game, file, {"hidden": HIDDEN}, steps=done, positions=done, **about)
            model.save(out / "model.zip")
            result = evaluate(game, [out, *["greedy"] * (game.num_players - 1)], CURVE_GAMES, seed)
            figures = zip(("", "_low", "_high"), (result.win_rates[0], *result.intervals[0]), strict=True)
            rows.append(row | {"stage": "ppo"} | {f"win_rate{end}/greedy": value for end, value in figures})
            write_csv(out / "metrics.csv", pd.DataFrame(rows[1:]))
            print(f"{done:,} steps: wins {result.win_rates[0]:.0%} against greedy", flush=True)
    print(f"The run is in {out}")


def _config(name: str, model: MaskablePPO, steps: int, opponents: list[str], options: dict[str, Any]) -> dict[str, Any]:
    """In the terms of `alchemy train`, by which `compare` tells runs apart."""
    ppo = {"games": GAMES, "rollout_steps": ROLLOUT_STEPS, "minibatch": MINIBATCH, "epochs": EPOCHS, "hidden": HIDDEN}
    ppo |= {"learning_rate": model.learning_rate, "gamma": GAMMA, "gae_lambda": GAE_LAMBDA, "entropy": ENTROPY}
    return {
        **{"format": 3, "game": name, "seed": model.seed, "steps": steps, "optimizer": "adam"},
        **{"learner": "sb3_contrib:MaskablePPO", "network": "sb3_contrib.ppo_mask:MlpPolicy"},
        **{"opponents": dict.fromkeys(opponents, 1.0), "options": options, "ppo": ppo},
        "shaping": {"weight": 0.0, "progress": 0.0},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", help="duel or opus")
    parser.add_argument("--steps", type=int, default=1_000_000, help="the learner's decisions in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--opponent", action="append", help="any agent; by default random and greedy")
    parser.add_argument("--option", action="append", metavar="NAME=VALUE", help="a game option")
    parser.add_argument("--out", type=Path, help="a new folder; by default one under runs/")
    args = parser.parse_args()
    try:
        options = o.game_options(args.game, None, None, None, args.option)
        if str(options.get("cards")).endswith(".toml"):
            options["cards"] = str(Path(options["cards"]).resolve())
        out = o.run_folder(args.out, f"sb3-{args.game}")
        train(args.game, out, args.steps, args.seed, args.opponent or ["random", "greedy"], options)
    except (InputError, AgentError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
