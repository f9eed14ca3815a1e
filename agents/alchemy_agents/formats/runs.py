"""Run folders and checkpoints of earlier formats, in today's terms."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from alchemy_agents.formats.configs import agent_of_format_1

RUN_FORMAT, CHECKPOINT_FORMAT = 2, 3


def agents_of(about: Mapping[str, Any], names: Iterable[str]) -> Any:
    """From a `run.json` and the names in its config: what those meant when the run started."""
    if about["format"] == 1:
        return {name: agent_of_format_1(name) for name in names}
    if not isinstance(agents := about.get("agents"), dict):
        return agents
    return {name: _with_engine_version(each) if isinstance(each, str) else each for name, each in agents.items()}


def _with_engine_version(stored: str) -> str:
    """A run stored an engine's name without a version while there was only one."""
    return re.sub(r"^engine(?=[:+]|$)", "engine-v0", stored.strip(), flags=re.IGNORECASE)


def upgrade_checkpoint(checkpoint: dict[str, Any], has_start: bool) -> dict[str, Any]:
    """Earlier ones took an unknown cost for none, so what a run with `start_from` had inherited is unknown."""
    if checkpoint["format"] == CHECKPOINT_FORMAT:
        return checkpoint
    origin = checkpoint.get("origin", {"track": None if has_start else "plain", "uses_simulator": False})
    latest = checkpoint["metrics"][-1] if checkpoint["metrics"] else {}
    is_undercounted = "practice_wins" in latest  # Opus's value learner counted only some of its positions
    inherited = {"positions": None if has_start or is_undercounted else 0, "saw_hidden": None if has_start else False}
    return {"learner": {}, **checkpoint} | {
        "provenance": origin | inherited,
        "positions": latest["positions"] - origin.get("positions", 0) if "positions" in latest else checkpoint["steps"],
        # They kept no CPU time, and had one thread by default.
        "spent": {
            "seconds": latest.get("seconds", 0),
            "cpu_seconds": latest.get("cpu_seconds", latest.get("seconds", 0)),
        },
    }
