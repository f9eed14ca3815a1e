"""The descriptions in weights files of earlier formats, in today's terms."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alchemy_agents.core.names import AgentName
from alchemy_agents.core.provenance import ASSISTED, PLAIN

WEIGHTS_FORMAT = 4
_MOVED_NETWORKS = {"alchemy_agents.networks.stock:StockNetwork": "alchemy_agents.networks.dense:StockNetwork"}


def upgrade(about: Mapping[str, Any], file: Path) -> dict[str, Any]:
    """The description in the newest format. Format 2 only lacks some keys of `trained_for`."""
    upgraded = dict(about)
    if about["format"] == 1:
        upgraded |= _from_format_1(about)
    if about["format"] <= 3:
        upgraded |= _from_format_3(upgraded, file)
    return upgraded


def _from_format_1(about: Mapping[str, Any]) -> dict[str, Any]:
    """It had two networks, and no checksum."""
    width = about["slot_width"]
    sizes = {"hidden": about["hidden"]} | ({"slot_width": width} if width else {})
    return {"network": "slots" if width else "mlp", "network_settings": sizes, "trained_for": {}, "checksum": None}


def _from_format_3(about: Mapping[str, Any], file: Path) -> dict[str, Any]:
    # Formats 1 and 2 recorded no track, nor every aid, so only the value learner's weights are known to be plain.
    is_value = about["trained_for"].get("learner") == "value"
    trained_for = {"track": PLAIN if is_value else ASSISTED, "uses_simulator": is_value} | about["trained_for"]
    trained_for.setdefault("positions", None)  # its steps may have been only those of its last stage
    if is_value and about["game"] == "opus_v0":
        trained_for["positions"] = None  # that learner counted only some of them
    if trained_for.get("positions") is not None and _has_uncounted_debt(trained_for, file):
        trained_for["positions"] = None
    return {
        "network": _MOVED_NETWORKS.get(about["network"], about["network"]),
        "trained_for": trained_for,
        "samples": None,
        "probe": None,
    }


def _has_uncounted_debt(trained_for: Mapping[str, Any], file: Path) -> bool:
    """Format 3 counted nothing for the user's own opponents, nor for starting weights of an unknown cost."""
    opponents = set(trained_for.get("opponents", ())) - {"self", "league"}
    if any(AgentName.parse(name).version is None for name in opponents):
        return True
    config = (file.parent.parent if file.parent.name == "history" else file.parent) / "config.toml"
    # Not parsed, since the weights must open beside a damaged config too.
    return config.is_file() and bool(re.search(rb'^start_from = "[^"]', config.read_bytes(), re.MULTILINE))
