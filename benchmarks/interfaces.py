"""Times each way into the games, in this checkout and at an earlier commit, and prints the two side by side.

Each figure is CPU time, taken in a process of its own that imports one of the two trees.
"""

import argparse
import copy
import json
import os
import pickle
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "04e5a2e"
SECONDS, ROUNDS = 0.015, 3  # for each figure, of which the best counts
GAMES = ("duel", "opus")
STEP = "step of `env()`"
# The game, its options, and the random moves that are played first.
CASES = {
    "Duel, early": ("duel", {}, 0),
    "Duel, late": ("duel", {"max_turns": 1000}, 300),
    "Opus, early": ("opus", {}, 0),
    "Opus, late": ("opus", {}, 40_000),
    "Opus, 8 seats, late": ("opus", {"num_players": 8}, 40_000),
    "Opus, largest cards": ("opus", {"cards": "largest"}, 1000),
}


def largest_cards():
    """A set at the limits of a card file: 64 kinds of card, 512 cards and 64 recipes."""
    from alchemy_env.opus_v0 import CardSet

    def recipe(index, way):
        made_from = {f"substance_{index - 1 - way}": 1} if index > 1 else {}
        inputs = {f"element_{(index + way) % 24}": 1} | made_from
        return {"procedure": f"procedure_{(index + way) % 8}", "inputs": inputs}

    substances = [{"name": f"substance_{i}", "copies": 8, "recipes": [recipe(i, 0), recipe(i, 1)]} for i in range(32)]
    kinds = {
        f"{kind}s": {f"{kind}_{i}": 8 for i in range(count)} for kind, count in (("element", 24), ("procedure", 8))
    }
    return CardSet.model_validate({"format": 1, "substances": substances, "goal": "substance_31", **kinds})


def cost(work, prepare=lambda: None):
    """Microseconds for a call of `work`. `prepare` comes before each, outside the timing."""
    best = float("inf")
    work()  # it may have to be compiled
    for _ in range(ROUNDS):
        spent = calls = 0
        while spent < SECONDS:
            prepare()
            start = time.process_time()
            work()
            spent, calls = spent + time.process_time() - start, calls + 1
        best = min(best, 1e6 * spent / calls)
    return best


def repeated(work, times=50):
    """For work that takes less time than reading the clock does."""
    return cost(lambda: [work() for _ in range(times)]) / times


def random_move(env):
    if not env.in_progress:
        env.reset()
    env.step(int(random.choice(env.last()[0]["action_mask"].nonzero()[0])))


def manuals_step(env):
    """The loop of the manual and of PettingZoo's."""
    if not env.in_progress:
        env.reset()
    env.step(env.action_space(env.agent_selection).sample(env.last()[0]["action_mask"]))


def text_costs(game, snapshot):
    from alchemy_env.interop.text import TextEnv

    text = TextEnv(game)
    text.reset(0, snapshot)

    def step():
        if text.done:
            text.reset(0, snapshot)
        text.step(random.choice(text.observe().rpartition("Legal moves:")[2].split("]")[:-1]) + "]")

    def to_a_turns_start():
        step()
        while text.done or (game.name == "opus" and text.env.snapshot()["phase"] != "trade"):
            step()

    return {"text step": repeated(step, 10), "listing replies": cost(lambda: text.narrator.replies(), to_a_turns_start)}


def costs_at(name, options, moves):
    from alchemy_env import AlchemyEnv, make_game

    game = make_game(name, **options | ({"cards": largest_cards()} if "cards" in options else {}))
    env = AlchemyEnv(game)
    env.reset(seed=0)
    for _ in range(moves):
        random_move(env)
    manuals_step(env)
    other, snapshot = AlchemyEnv(game), env.snapshot()
    found = {
        "`copy.deepcopy`": repeated(lambda: copy.deepcopy(env), 3),
        "`pickle`, there and back": repeated(lambda: pickle.loads(pickle.dumps(env)), 3),
        "`snapshot()`": repeated(env.snapshot, 10),
        "`reset` to a snapshot": repeated(lambda: other.reset(0, {"snapshot": snapshot}), 3),
        "`determinize()`": repeated(lambda: env.determinize("player_0", 0), 3),
        **text_costs(game, snapshot),
        "`picture()`": cost(env.picture, lambda: [random_move(env) for _ in range(5)]),
    }
    return {STEP: repeated(lambda: manuals_step(env)), **found}


def other_costs(name):
    import gymnasium
    import numpy as np

    from alchemy_agents import AlchemyVecEnv
    from alchemy_env import AlchemyEnv, Batch, make_game, sample_legal

    env, rng = AlchemyEnv(make_game(name)), np.random.default_rng(0)
    games, seat = Batch([env.game], 1024), gymnasium.make(f"alchemy_agents:alchemy/{name.title()}-v0")
    masks = {"batch": games.reset(seed=0).action_mask, "seat": seat.reset(seed=0)[1]["action_mask"]}
    env.reset(seed=0)
    (envs := AlchemyVecEnv(name, 256, seed=0)).reset()

    def batch_step():
        masks["batch"] = games.step(sample_legal(masks["batch"], rng)).action_mask

    def seat_step():
        *_, terminated, truncated, info = seat.step(random.choice(masks["seat"].nonzero()[0]))
        masks["seat"] = (seat.reset()[1] if terminated or truncated else info)["action_mask"]

    return {
        "step of `env()`, without a space's sampling": repeated(lambda: random_move(env), 200),
        "step of a batch of 1,024": repeated(batch_step, 10),
        "Gymnasium step against `greedy`": repeated(seat_step, 10),
        "`AlchemyVecEnv` step of 256": repeated(lambda: envs.step(sample_legal(envs.action_masks(), rng)), 10),
        **open_spiel_costs(name),
    }


def open_spiel_costs(name):
    from alchemy_env import make_game
    from alchemy_env.interop.openspiel import spiel_game

    game = spiel_game(make_game(name))
    states = [game.new_initial_state()]

    def step():
        state = states[0] = game.new_initial_state() if states[0].is_terminal() else states[0]
        state.apply_action(random.choice(state.legal_actions()))

    return {"OpenSpiel step": repeated(step), "OpenSpiel `clone()`": repeated(states[0].clone, 10)}


def all_costs():
    random.seed(0)
    return {case: costs_at(*CASES[case]) for case in CASES} | {name.title(): other_costs(name) for name in GAMES}


FIRST_MOVE = "from alchemy_env import {0}_v0; e = {0}_v0.env(); e.reset(); e.step(e.last()[0]['action_mask'].argmax())"
FIRST_UPDATE = (
    "import os; from alchemy_agents import train; "
    "train('{0}', 'run', settings={{'threads': 1, 'evaluation.curve_points': 0}}, callback=lambda *_: os._exit(0))"
)


def run_in(tree, *arguments, cwd=None, **variables):
    paths = os.pathsep.join(str(tree / each) for each in ("", "agents", "app"))
    variables = os.environ | {"PYTHONPATH": paths} | variables
    return subprocess.check_output([sys.executable, *arguments], env=variables, cwd=cwd or tree)


def cold_seconds(tree, program):
    with tempfile.TemporaryDirectory() as empty:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run_in(tree, "-c", program, cwd=empty, NUMBA_CACHE_DIR=empty, OMP_NUM_THREADS="1")
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def tree_at(commit):
    """A checkout's folder, or a copy of the code at a commit. That is kept, and with it the compiled code."""
    if Path(commit).is_dir():
        return Path(commit).resolve()
    tree = ROOT / "runs" / f"tree-{commit}"
    if not tree.exists():
        files = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        tree.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=files, cwd=tree, check=True)
    return tree


def figure(number):
    return f"{float(f'{number:.3g}'):,g}"


def table(heading, header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return f"### {heading}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def interfaces(earlier):
    now, then = (json.loads(run_in(tree, __file__, "--measure", OMP_NUM_THREADS="1")) for tree in (ROOT, earlier))

    def section(heading, cases, cell):
        rows = ((name, *(cell(now[case], then[case], name) for case in cases)) for name in now[cases[0]])
        return table(heading, ("interface", *cases), rows)

    def in_steps(new, old, name):
        if name == STEP:
            return f"{figure(new[name])} µs ({figure(old[name])})"
        return f"{figure(new[name] / new[STEP])} ({figure(old[name] / old[STEP])})"

    def in_time(new, old, name):
        return f"{figure(new[name])} ({figure(old[name])})"

    steps = section("Interfaces, in steps of `env()`, with the earlier commit's in brackets", list(CASES), in_steps)
    return steps, section("Other interfaces, in µs", [name.title() for name in GAMES], in_time)


def cold_starts(earlier, with_training):
    programs = {"the first move": FIRST_MOVE} | ({"training's first update": FIRST_UPDATE} if with_training else {})
    rows = []
    for wait, program in programs.items():
        for game in GAMES:
            new, old = (cold_seconds(tree, program.format(game)) for tree in (ROOT, earlier))
            rows.append((f"{wait}, {game.title()}", figure(new), figure(old), f"{new / old:.2f}"))
    return table("From an empty compile cache", ("until", "CPU seconds", "then", "ratio"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", default=RELEASE, help="the commit to compare with, or the folder of a checkout")
    parser.add_argument("--cold", choices=("no", "move", "training"), default="move", help="which cold starts to time")
    parser.add_argument("--measure", action="store_true", help="print the figures of the imported Alchemy, as JSON")
    args = parser.parse_args()
    if args.measure:
        print(json.dumps(all_costs()))
        return
    earlier = tree_at(args.beside)
    print(*interfaces(earlier), sep="\n", flush=True)
    if args.cold != "no":
        print(cold_starts(earlier, args.cold == "training"))


if __name__ == "__main__":
    main()
