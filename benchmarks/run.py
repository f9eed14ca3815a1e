"""Measures Alchemy beside its peers, and writes the README's speeds and the tables of docs/speed.md."""

import argparse
import os
import platform
import re
import statistics
import tracemalloc
from importlib.metadata import version
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
# Before the imports, so that JAX and torch size their thread pools for one core.
os.sched_setaffinity(0, CORES[:1])

import pettingzoo
from llvmlite.binding import get_host_cpu_name
from pettingzoo.classic.connect_four import connect_four

import growth
import interfaces
import subjects
import to_score
import waits
from alchemy_agents.core.storage import write_text
from alchemy_agents.training.devices import cpu_has_bfloat16
from alchemy_env import duel_v0, opus_v0
from interfaces import table

PACKAGES = ("numpy", "numba", "torch", "sb3-contrib", "pettingzoo", "pgx", "jax", "open-spiel")
SIZES = (256, 1024, 4096, 16384, 65536)
LARGE = (100_000,)
OURS = {"Duel": (duel_v0, {}), "Opus, trading": (opus_v0, {}), "Opus, no trading": (opus_v0, {"max_offers": 0})}
PZ, TUTORIAL = "PettingZoo connect_four, env()", "MaskablePPO on connect_four"
VALUE = "Opus's value learner, no trading"
RATIOS = [
    *((f"{name}, env()", PZ) for name in OURS),
    ("Duel, batch", "Pgx connect_four"),
    ("Opus, trading, batch", "Pgx leduc_holdem"),
    ("Opus, no trading, batch", "Pgx leduc_holdem"),
    ("Opus, trading, 1,000 games", "Opus, trading, 100,000 games"),
    *((f"{name}, {size:,} games, 2 threads", f"{name}, {size:,} games") for name in list(OURS)[:2] for size in LARGE),
    ("default Duel training", TUTORIAL),
    ("default Opus training", TUTORIAL),
    (VALUE, TUTORIAL),
    *((f"default {name} training, 2 threads", f"default {name} training") for name in ("Duel", "Opus")),
]
PAGE, README = interfaces.ROOT / "docs" / "speed.md", interfaces.ROOT / "README.md"
QUOTED = "`duel-v0`", "`market-v0`", "Duel, env()", "Opus, trading, env()", "Duel, batch"
HEADLINES = """\
- The default run reaches the score that stock `MaskablePPO` has after 10M steps in 1/{} of its CPU time on Duel,
  and in 1/{} on `market`.
- `env()` steps {} times as fast as PettingZoo's `connect_four` in Duel, and {} times in Opus.
- On a CPU, Duel's batch is {} times as fast as Pgx's `connect_four`.
"""
START, END = "<!-- make bench -->", "<!-- end -->"


def gather():
    """Rows of name, batch size (the best is reported), work and observation size."""
    yield PZ, None, subjects.aec(pettingzoo.make("aec", "classic/connect_four-v3")), 84
    yield "PettingZoo connect_four, raw_env", None, subjects.aec(connect_four.raw_env()), 84
    for name in ("connect_four", "gin_rummy"):
        yield f"OpenSpiel {name}", None, *subjects.open_spiel(name)
    for name in ("connect_four", "leduc_holdem"):
        for size in SIZES:
            yield f"Pgx {name}", size, *subjects.pgx_batch(name, size)
    for name, (module, options) in OURS.items():
        env = module.env(**options)
        width = env.game.observation.size
        yield f"{name}, env()", None, subjects.aec(env), width
        for size in SIZES:
            yield f"{name}, batch", size, subjects.batch(module.batch(size, **options)), width
        if options:
            continue
        yield f"{name}, only writing arrays", 512, subjects.bare_arrays(env.game, 512), width
        for size in (1000, *LARGE):
            yield f"{name}, {size:,} games", None, subjects.batch(module.batch(size)), width
        for size in LARGE:
            yield f"{name}, {size:,} games, 2 threads", None, subjects.batch(module.batch(size, threads=2)), width
        yield f"{name}, search simulations", 64, subjects.search(module.batch(64), 100), None
        yield f"{name}, get_state and set_state, a game", None, subjects.copies(module.batch(1024)), None
    yield "Opus, trading, turns through env()", None, subjects.aec_turns(opus_v0.env()), None
    yield "Opus, trading, turns in a batch", 512, subjects.batch(opus_v0.batch(512), count_turns=True), None
    short = opus_v0.batch(512, max_rounds=5)
    yield "Opus, trading, restarting every 5 rounds", 512, subjects.batch(short), short.game.observation.size
    for players in (4, 8):
        games = opus_v0.batch(512, num_players=players)
        yield f"Opus, {players} players", 512, subjects.batch(games), games.game.observation.size
    for game, moments in subjects.MOMENTS.items():
        name = game.title()
        for threads, label in enumerate((f"default {name} training", f"default {name} training, 2 threads"), 1):
            yield label, None, subjects.training(game, {"threads": threads}, moments), None
    yield VALUE, None, subjects.training("opus", {"preset": "value", "options.max_offers": 0}), None
    yield TUTORIAL, None, subjects.tutorial_training(connect_four.env()), 84


def pin_for(name):
    cores = CORES[:2] if name.endswith("2 threads") else CORES[:1]
    for process in ("self", *Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()):
        for thread in os.listdir(f"/proc/{process}/task"):
            os.sched_setaffinity(int(thread), cores)


def paired_rates(works, pairs, seconds):
    """Two subjects back to back, again and again, so that a shared host's changes of speed hit both alike."""
    found = {name: [] for name in works}
    for pair in range(pairs):
        for name in reversed(works) if pair % 2 else works:
            pin_for(name)
            found[name].append(subjects.rate(works[name], seconds))
    return found.values()


def rounded(speed):
    return f"{float(f'{speed:.3g}'):,.0f}"


def peak_megabytes(module, size):
    tracemalloc.start()
    games = module.batch(size)
    games.step(games.reset(seed=0).action_mask.argmax(axis=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def fastest(repeats, seconds):
    """By name: the median rate at the best batch size, that size, the observation's size and the work."""
    rows = list(gather())
    rates = [[] for _ in rows]
    for repeat in range(repeats + 1):
        for (name, _, work, _), found in zip(rows, rates, strict=True):
            pin_for(name)
            work()
            if repeat:  # the first pass only warms up
                found.append(subjects.rate(work, seconds))
    best = {}
    for (name, size, work, width), found in zip(rows, rates, strict=True):
        if (speed := statistics.median(found)) > best.get(name, (-1,))[0]:
            best[name] = speed, size, width, work
    return best


def ratio_row(best, ours, peer, pairs, seconds):
    mine, theirs = paired_rates({name: best[name][-1] for name in (ours, peer)}, pairs, seconds)
    low, middle, high = statistics.quantiles(one / other for one, other in zip(mine, theirs, strict=True))
    return ours, peer, f"{middle:.3g}× ({low:.3g}–{high:.3g})"


def machine():
    precision = "bfloat16" if cpu_has_bfloat16() else "float32"
    return (
        f"Processor: `{get_host_cpu_name()}`, {len(CORES)} cores, training in {precision}. {platform.system()}, Python "
        f"{platform.python_version()}, {', '.join(f'{name} {version(name)}' for name in PACKAGES)}.\n"
    )


def rate_tables(args):
    best = fastest(args.repeats, args.seconds)
    ratios = (ratio_row(best, ours, peer, args.pairs, args.seconds) for ours, peer in RATIOS)
    yield table("Side by side", ("subject", "beside", "ratio"), ratios)
    rates = (
        (name, f"{size:,}" if size else "", width or "", rounded(speed))
        for name, (speed, size, width, _) in best.items()
    )
    yield table("Every subject", ("subject", "batch", "observation size", "a second"), rates)
    peaks = (
        (f"{size:,}", *(f"{peak_megabytes(module, size):.1f}" for module in (duel_v0, opus_v0)))
        for size in (1000, 10_000, 100_000)
    )
    yield table("Memory", ("games in a batch", "Duel, peak MB", "Opus, peak MB"), peaks)
    pin_for("the update")
    limits = {name: subjects.update_beside_its_limit(name.lower()) for name in ("Duel", "Opus")}
    shares = ((name, f"{own:.0f}", f"{most:.0f}", f"{own / most:.0%}") for name, (own, most) in limits.items())
    yield table("The update beside its limit", ("default training", "GFLOPS", "one large product", "share"), shares)


def wait_tables(args):
    rows = waits.rows(interfaces.tree_at(args.beside))
    return [table("Waits", ("wait", "now", f"at `{args.beside}`", "ratio"), rows)]


PARTS = {
    "rates": rate_tables,
    "score": lambda _: [to_score.to_score()],
    "waits": wait_tables,
    "interfaces": lambda args: interfaces.interfaces(interfaces.tree_at(args.beside)),
    "cold": lambda args: [interfaces.cold_starts(interfaces.tree_at(args.beside), with_training=True)],
    "growth": lambda _: [growth.growth()],
}


def marked_part(file):
    before, rest = file.read_text("utf-8").split(START + "\n")
    own, after = rest.split(END, 1)
    return before + START + "\n", own, END + after


def publish(new):
    """Put a table in place of the page's with the same heading. The README's figures follow the page."""
    before, own, after = marked_part(PAGE)
    tables = {each.partition("\n")[0]: each.strip() + "\n" for each in [*re.split("(?=### )", own)[1:], new]}
    own = "\n".join([machine(), *tables.values()])
    write_text(PAGE, before + own + after)
    before, _, after = marked_part(README)
    write_text(README, before + headlines(own) + after)


def headlines(tables):
    def ratio(first_cell):
        number = float(re.search(rf"^\| {re.escape(first_cell)} \|.* ([0-9.]+)×", tables, re.MULTILINE)[1])
        return f"{float(f'{number:.2g}'):g}"

    return HEADLINES.format(*map(ratio, QUOTED))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=list(PARTS), help="the other tables stay as they are"
    )
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--pairs", type=int, default=12, help="of back-to-back timings behind each ratio; 2 or more")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each subject in each repeat")
    parser.add_argument("--beside", default=interfaces.RELEASE, help="the commit to compare with")
    parser.add_argument("--print-only", action="store_true", help="leave the pages as they are")
    args = parser.parse_args()
    if args.pairs < 2 or args.repeats < 1:
        parser.error("it takes at least 2 pairs and 1 repeat")
    print(machine())
    for part in args.only:
        pin_for("2 threads")
        for each in PARTS[part](args):
            print(each, flush=True)
            if not args.print_only:
                publish(each)  # at once, so that a run that is stopped loses little


if __name__ == "__main__":
    main()
