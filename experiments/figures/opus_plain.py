"""Opus's figures on the plain track."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alchemy_agents import make_agent, train
from alchemy_agents.evaluation.matches import play_against, resolve_games
from alchemy_env import opus_v0
from alchemy_env.formats.files import as_toml
from alchemy_env.opus.game import Opus
from figures.common import Row, Rows, figure, timed_training

OFF, PAIRS, BUNDLES = {"max_offers": 0}, {"offers": "pairs"}, {"offers": "bundles"}
MARKET = {"cards": "market", "num_players": 4, "max_rounds": 200}
SEEDS = range(3)
CARD_SETS = range(3)
# The value learns in practice alone. These keep the preset's practice, and cut the play at the table to a quarter.
PRACTICE_ONLY = {"steps": 250_000, "ppo.games": 32, "options.max_offers": 0}
QUIET = "--set evaluation.opponents=[] --set evaluation.curve_points=0"
BLOCKING_GAME = OFF | {"max_rounds": 1500}


def trained(run: Path, settings: dict[str, Any]) -> Row:
    """A finished run is not repeated."""
    if not (run / "results.json").exists():
        quiet = {"preset": "value", "evaluation.opponents": [], "evaluation.curve_points": 0}
        train("opus", run, settings=quiet | settings, resume=(run / "checkpoint.pt").exists())
    return {"CPU minutes": round(pd.read_csv(run / "metrics.csv")["cpu_seconds"].iloc[-1] / 60, 1)}


def against(agent: Any, rival: str, games: int, options: dict[str, Any]) -> Row:
    variants = resolve_games("opus", **options)
    result = play_against(agent, rival, variants, games, 0)
    trading = options.get("offers", "bundles") if variants[0].options["max_offers"] else "off"
    table = {"rival": rival, "seats": variants[0].num_players, "trading": trading, "games": len(result.games)}
    return table | figure("wins", result.win_rates[0], *result.intervals[0]) | {"truncated": result.truncated}


def engine(_folder: Path) -> Rows:
    yield against("engine-v0", "passive", 200, OFF)
    yield against("engine-v0", "greedy", 1000, OFF)
    for offers in (PAIRS, BUNDLES):
        yield against("engine-v0", "greedy", 200, offers)
        yield against("engine-v0", "greedy", 200, offers | {"num_players": 4})


def engine_against_hoarders(_folder: Path) -> Rows:
    met = make_agent("engine-v0", Opus()).trained_for["opponents"]
    for card in opus_v0.load_cards().procedures:
        row: Row = {"card": card, "met": "yes" * (f"hoarder-v0:{card}" in met)}
        for name, offers in (("pairs", PAIRS), ("bundles", BUNDLES)):
            found = against("engine-v0", f"hoarder:{card}", 100, offers)
            row |= figure(name, found["wins"], found["wins_low"], found["wins_high"])
            row[f"truncated, {name}"] = found["truncated"]
        yield row


def engine_on_the_market(_folder: Path) -> Rows:
    for rival in ("greedy", "ppo-v1"):
        for offers in (PAIRS, BUNDLES):
            yield against("engine-v0", rival, 1000, MARKET | offers)


def training(folder: Path) -> Rows:
    for seed in SEEDS:
        flags = f"--preset value --seed {seed} --set keep_every=40000 {QUIET}".split()
        cost = {"seed": seed} | timed_training("opus", run := folder / f"seed-{seed}", *flags)
        yield cost | against(run, "passive", 200, OFF)
        yield cost | against(run, "greedy", 400, OFF)
        for offers in (PAIRS, BUNDLES):
            yield cost | against(run, "greedy", 100, offers)


def market_training(folder: Path) -> Rows:
    for seed in SEEDS:
        options = {f"options.{name}": value for name, value in (MARKET | PAIRS).items()}
        cost = {"seed": seed} | trained(run := folder / f"seed-{seed}", {"seed": seed} | options)
        for offers in (PAIRS, BUNDLES):
            yield cost | against(run, "greedy", 1000, MARKET | offers)


def random_sets(folder: Path, numbers: Iterable[int]) -> Iterator[tuple[Path, Path, Row]]:
    """For each random card set: its card file, a folder for its run, and the start of its row."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        cards = folder / f"cards-{number}.toml"
        cards.write_text(as_toml(opus_v0.random_cards(number)), "utf-8")
        yield cards, folder / f"set-{number}", {"random set": number, "productions": len(Opus(cards).shortest_plan())}


def other_cards(folder: Path) -> Rows:
    for cards, run, row in random_sets(folder, CARD_SETS):
        row |= trained(run, {"options.cards": cards})
        for offers in (OFF, PAIRS, BUNDLES):
            yield row | against(run, "greedy", 100, offers | {"cards": cards})


def ablation(folder: Path) -> Rows:
    ppo = {"preset": "distil", "imitation.share": 0.0, "tables": [], "opponents": "passive", "steps": 2_000_000}
    ppo |= {"options.max_offers": 0, "ppo.learning_rate": 3e-3, "ppo.entropy": 0.01}
    changes: dict[str, dict[str, Any]] = {
        "nothing": {},
        "scrambled starts": PRACTICE_ONLY | {"starts": "deal"},
        "the relative loss": PRACTICE_ONLY | {"learner_settings.relative_loss": False},
        "the lookahead": ppo,
    }
    for without, settings in changes.items():
        row = {"without": without} | trained(run := folder / without.replace(" ", "-"), settings)
        for rival in ("passive", "greedy"):
            yield row | against(run, rival, 200, OFF)


def plain_policy(folder: Path) -> Rows:
    cost = trained(run := folder / "run", {"preset": "distil"})
    for rival in ("passive", "greedy"):
        for offers in (OFF, BUNDLES):
            yield cost | against(run, rival, 100, offers)


def plain_policy_for_pairs(folder: Path) -> Rows:
    """A policy's weights fit one kind of offer."""
    cost = trained(run := folder / "run", {"preset": "distil", "options.offers": "pairs"})
    for rival in ("passive", "greedy"):
        yield cost | against(run, rival, 100, PAIRS)


def _learn_prices(agent: Any) -> None:
    """An evolution strategy on a price for each procedure, from wins alone. Opposite noises play the same deals."""
    game, rng = agent.game, np.random.default_rng(0)
    cards = [game.cards.names.index(name) for name in game.cards.procedures]
    prices = np.zeros(len(cards))
    for generation in range(16):
        noise, wins = rng.normal(0, 0.1, len(cards)), []
        for sign in (1, -1):
            agent.prices[cards] = np.maximum(prices + sign * noise, 0)
            wins.append(play_against(agent, "greedy", [game], 60, 1 + generation).win_rates[0])
        prices += 1.5 * (wins[0] - wins[1]) * noise
    agent.prices[cards] = np.maximum(prices, 0)


def _blocking_attempts(folder: Path, seed: int) -> Rows:
    trained(base := folder / "base", {"seed": seed})
    (game,) = resolve_games("opus", **BLOCKING_GAME)

    def row(attempt: str, agent: Any) -> Row:
        played = against(agent, "greedy", 400, BLOCKING_GAME)
        return {"attempt": attempt} | {name: played[name] for name in played if name not in ("seats", "trading")}

    yield row("none", base)
    for weight in (0.1, 0.2, 0.5):
        agent: Any = make_agent(base, game)
        agent.style = agent.style._replace(blocking=weight)
        yield row(f"1: blocking = {weight}", agent)
    for share in (0.6, 1.0):
        settings = {"seed": seed, "start_from": str(base), "steps": 100_000, "options.max_rounds": 1500}
        settings |= {"learner_settings.denial": share, "ppo.learning_rate": 0.005}
        trained(run := folder / f"denial-{share}", PRACTICE_ONLY | settings)
        yield row(f"2: denial = {share}", run)
    _learn_prices(agent := make_agent(base, game))
    yield row("3: prices from wins", agent)


def blocking(folder: Path) -> Rows:
    for seed in SEEDS:
        for row in _blocking_attempts(folder / f"seed-{seed}", seed):
            yield {"seed": seed} | row


TABLES = {
    "opus-engine": engine,
    "opus-hoarders": engine_against_hoarders,
    "market-engine": engine_on_the_market,
    "opus-value": training,
    "market-value": market_training,
    "opus-value-cards": other_cards,
    "opus-value-ablation": ablation,
    "opus-plain": plain_policy,
    "opus-plain-pairs": plain_policy_for_pairs,
    "opus-blocking": blocking,
}
