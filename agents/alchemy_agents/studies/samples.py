"""Whether a user's code still does what it did in a study's runs, which cost too much to train afresh each time.

Code with a `version` is taken at its word. Other code has to repeat a sample: an agent some games, and a network,
learner or function the first update of a run.
"""

import inspect
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from alchemy_agents.core.identity import FIRST_VERSION, version_of
from alchemy_agents.core.records import read_records
from alchemy_agents.core.storage import read_json, write_json
from alchemy_agents.evaluation.matches import evaluate
from alchemy_agents.studies.players import Player
from alchemy_agents.training.train import train
from alchemy_env import InputError
from alchemy_env.formats.files import content_hash

FIRST_UPDATE_FILE, FIRST_UPDATE_FORMAT = "first_update.json", 1
ADVICE = "name a new folder with --out, or give unchanged code the attribute `version = 0`"
_SAMPLED = "sample "
_GAMES, _WEIGHTS_A_TENSOR = 32, 16


def agent_mark(player: Player) -> str | None:
    """Equal marks mean the same agent."""
    if player.is_provable:
        return f"{FIRST_VERSION} {player.identity}" if player.is_as_before else player.identity
    seated = [player.spec, *["random"] * (player.game.num_players - 1)]
    with tempfile.TemporaryDirectory() as scratch:
        evaluate(player.game, seated, 1 if player.talks else _GAMES, record=Path(scratch, "games.jsonl"))
        records = read_records(Path(scratch, "games.jsonl"), player.game.cards)
    return _SAMPLED + content_hash([list(map(int, record.actions)) for record in records])


def code_mark(code: Any) -> str:
    """Unequal marks mean other code. Equal ones, if `is_sampled`, leave the first update to be checked."""
    return version_of(code) or f"{_SAMPLED}{source_hash(code)}"


def source_hash(code: Any) -> str | None:
    try:
        return content_hash(inspect.getsource(code))
    except (OSError, TypeError):  # typed at a prompt
        return None


def is_sampled(mark: str | None) -> bool:
    return str(mark).startswith(_SAMPLED)


def marks_agree(then: str | None, now: str | None) -> bool:
    """Any other version than the first may stand for a change."""
    return then == now or (is_sampled(then) and str(now).partition(" ")[0] == FIRST_VERSION)


def noting_first_update(run: Path) -> Callable[[Any, Any], None]:
    """A callback for `train`, in a run that has not begun."""
    file = run / FIRST_UPDATE_FILE

    def note(network: Any, _row: Any) -> None:
        if not file.exists():
            write_json(file, {"format": FIRST_UPDATE_FORMAT, "weights": _some_weights(network)})

    return note


def require_same_first_update(run: Path, weights: list[float]) -> None:
    noted = read_json(run / FIRST_UPDATE_FILE, FIRST_UPDATE_FORMAT).get("weights", [])
    if len(noted) != len(weights) or not np.allclose(noted, weights, atol=1e-6):
        raise InputError(f"your code does not repeat the first update of {run}; {ADVICE}")


class _StopError(Exception):
    pass


def first_update(settings: Mapping[str, Any]) -> list[float]:
    """Some weights of a run with these settings, after one update."""
    weights = []

    def stop(network: Any, _row: Any) -> None:
        weights.extend(_some_weights(network))
        raise _StopError

    with tempfile.TemporaryDirectory() as scratch, suppress(_StopError):
        train(settings["game"], scratch, settings=settings, callback=stop)
    return weights


def _some_weights(network: Any) -> list[float]:
    tensors = [each.detach().flatten() for each in network.parameters()]
    return [weight for each in tensors for weight in each[:: len(each) // _WEIGHTS_A_TENSOR + 1].tolist()]
