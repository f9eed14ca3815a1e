"""How much of what an agent learns on some random card sets carries over to others."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from alchemy_agents.core.answers import keeping_answers
from alchemy_agents.core.identity import version_of
from alchemy_agents.core.kit import kit_for
from alchemy_agents.core.statistics import share_interval, sum_interval
from alchemy_agents.core.storage import write_text
from alchemy_agents.evaluation.rivals import play_against
from alchemy_agents.registry import make_agent
from alchemy_agents.studies import samples
from alchemy_agents.studies.folder import stored_studies, study_folder, write_tables
from alchemy_agents.studies.players import as_noted
from alchemy_agents.studies.sweep_plan import own_code
from alchemy_agents.training.config import Config, flatten
from alchemy_agents.training.run_folder import CHECKPOINT_FILE, CONFIG_FILE, RUN_FILE
from alchemy_agents.training.settings import given_settings, load_config
from alchemy_agents.training.train import train
from alchemy_env import InputError, make_game
from alchemy_env.errors import whole_number
from alchemy_env.formats.files import FilePath, as_toml
from alchemy_env.jit.rng import derive_seed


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
    # The opponent's matches are played anew each time, so only its weights tie it to the folder.
    noted = [each for _, kept in stored_studies(out, "generalize") if out for each in kept.get("opponent", ())[1:]]
    rival = as_noted(opponent, games[0], noted)
    identity = [rival.identity] if rival.is_plain else noted or [None]
    described = {name: value for name, value in given.items() if name != "format"}
    about = {"seen": seen, "unseen": unseen, "opponent": [opponent, *identity], "settings": described}
    about |= {} if games[0].id == "duel_v0" else {"game": games[0].id}
    with study_folder(out, "generalize", about) as folder, keeping_answers(about, folder):
        (folder / "cards").mkdir(exist_ok=True)
        files, run = [folder / "cards" / f"{seed}.toml" for seed in range(seen)], folder / "run"
        for file, variant in zip(files, games, strict=False):
            write_text(file, as_toml(variant.cards))
        given, resume = given | {"options.cards": files}, (run / RUN_FILE).exists()
        if (run / samples.FIRST_UPDATE_FILE).exists():
            begun = load_config(game, run / CONFIG_FILE)
            if any(version_of(each) is None for each in own_code(begun).values()):
                samples.require_same_first_update(run, samples.first_update(flatten(begun.model_dump(mode="json"))))
        note = None if (run / CHECKPOINT_FILE).exists() else samples.noting_first_update(run)
        train(game, run, settings=given, resume=resume, on_progress=on_progress, callback=note)

        chosen, agent, rows = load_config(game, run / CONFIG_FILE), make_agent(run, games[0]), []
        for name, group in (("seen", games[:seen]), ("unseen", games[seen:])):
            result = play_against(agent, rival.spec, group, 2 * chosen.evaluation.games, derive_seed(name, chosen.seed))
            # Sets differ more than deals do, so with several sets they are the unit of the interval.
            low, high = share_interval(
                result.games["winner"] == 0, result.games["card_set" if len(group) > 1 else "deal"]
            )
            rows.append(
                {
                    "sets": name,
                    "win_rate": result.win_rates[0],
                    "low": low,
                    "high": high,
                    "truncated": result.truncated,
                }
            )
        table = pd.DataFrame([*rows, _difference(*rows)])
        write_tables(folder, {"generalization": table})
    return folder, table


def _difference(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    rates = one["win_rate"], other["win_rate"]
    low, high = sum_interval(rates, [(each["low"], each["high"]) for each in (one, other)], (1, -1))
    return {"sets": "gap", "win_rate": rates[0] - rates[1], "low": low, "high": high}
