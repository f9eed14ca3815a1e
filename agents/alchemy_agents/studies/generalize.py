"""How much of what an agent learns on some random card sets carries over to others."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.core.command import one_command
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.statistics import sum_interval
from alchemy_agents.core.storage import write_text
from alchemy_agents.evaluation.matches import play_against
from alchemy_agents.interop.journal import keeping_answers
from alchemy_agents.registry import make_agent
from alchemy_agents.studies.folder import enter, study_folder, write_tables
from alchemy_agents.studies.runs import require_same_code, train_in
from alchemy_agents.studies.suite import matchup_figures
from alchemy_agents.training.config import Config
from alchemy_agents.training.run_folder import CONFIG_FILE
from alchemy_agents.training.settings import given_settings, load_config
from alchemy_env import InputError, make_game
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath, as_toml
from alchemy_env.jit.rng import derive_seed


@one_command()
def generalize(
    seen: int = 64,
    unseen: int = 64,
    opponent: str = "greedy",
    out: FilePath | None = None,
    config: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    game: str = "duel",
    on_progress: Callable[[Config, dict[str, Any]], None] | None = None,
) -> tuple[Path, pd.DataFrame]:
    """Train on `random_cards(0)` up to `seen`, and play `opponent` on those and on the next `unseen` sets."""
    seen, unseen = whole_number("seen", seen, 1, 4096), whole_number("unseen", unseen, 1, 4096)
    if (random_cards := kit_for(game).random_cards) is None:
        raise InputError(f"{game} has no random card sets")
    given = {"evaluation.opponents": [], "evaluation.curve_opponents": [opponent]} | given_settings(config, settings)
    options = {name: value for name, value in load_config(game, None, given).options.items() if name != "cards"}
    games = [make_game(game, cards=random_cards(seed), **options) for seed in range(seen + unseen)]
    described = {name: value for name, value in given.items() if name != "format"}
    about = {"game": games[0].id, "seen": seen, "unseen": unseen, "opponent": opponent, "settings": described}
    (player,) = enter([opponent], games[0], out, "generalize", about)
    with study_folder(out, "generalize", about, [player]) as folder, keeping_answers(None, folder):
        (folder / "cards").mkdir(exist_ok=True)
        files, run = [folder / "cards" / f"{seed}.toml" for seed in range(seen)], folder / "run"
        for file, variant in zip(files, games, strict=False):
            write_text(file, as_toml(variant.cards))
        given["options.cards"] = files
        require_same_code(folder, {run.name: load_config(game, None, given)})
        train_in(run, game, given, on_progress)

        chosen, agent, rows = load_config(game, run / CONFIG_FILE), make_agent(run, games[0]), []
        for name, group in (("seen", games[:seen]), ("unseen", games[seen:])):
            count, seed = 2 * chosen.evaluation.games, derive_seed(name, chosen.seed)
            figures = matchup_figures(play_against(agent, player.spec, group, count, seed).games)
            del figures["games"]
            rows.append({"sets": name, "win_rate": figures.pop("share"), **figures})
        table = pd.DataFrame([*rows, _difference(*rows)])
        write_tables(folder, {"generalization": table})
    return folder, table


def _difference(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    rates = one["win_rate"], other["win_rate"]
    low, high = sum_interval(rates, [(each["low"], each["high"]) for each in (one, other)], (1, -1))
    return {"sets": "gap", "win_rate": rates[0] - rates[1], "low": low, "high": high}
