"""The one grammar of agents' names: FAMILY[-vVERSION][:SETTING][+SOURCE], as in `mcts-v0:400+runs/mine`."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from alchemy_env import InputError
from alchemy_env.errors import unknown, whole_number

# The last part of the name of a network that is switched to draw its actions, or to play the likeliest.
SAMPLING = {True: ":sampled", False: ":argmax"}
_NAME = re.compile(r"([a-z]+)(?:-v(\d{1,9}))?(?::([^+]*))?(?:\+(.+))?", re.IGNORECASE)
_MOST_DIGITS = 20
# The settings in a language model's name that limit its cost or its waiting, and have no bearing on its play.
_LIMITS = re.compile(r",\s*(token[_-]cap|wait|timeout|max[_-]retries|concurrency)\s*=[^,]*")


class AgentName(NamedTuple):
    """`family` is empty for any other text, such as most paths."""

    family: str
    version: int | None = None
    setting: str | None = None
    source: str | None = None

    @classmethod
    def parse(cls, text: str) -> "AgentName":
        if not (match := _NAME.fullmatch(text.strip())):
            return cls("")
        return cls(match[1].lower(), None if match[2] is None else int(match[2]), match[3], match[4])

    def versioned(self, versions: Collection[int] = (0,), setting: bool = False, source: bool = False) -> "AgentName":
        """With one of `versions`, by default the first. `setting` and `source` say whether the family takes them."""
        is_known = self.version is None or self.version in versions
        if not is_known or (self.setting is not None and not setting) or (self.source is not None and not source):
            known = [self.family, *(str(AgentName(self.family, each)) for each in versions)]
            raise InputError(unknown("agent", str(self), known))
        return self._replace(version=next(iter(versions))) if self.version is None else self

    def budget(self, default: int, most: int) -> int:
        """The setting as a number of simulations or positions."""
        if self.setting is None:
            return default
        is_number = self.setting.isdecimal() and len(self.setting) < _MOST_DIGITS
        return whole_number(f"the budget of {self.family}", int(self.setting) if is_number else self.setting, 1, most)

    def __str__(self) -> str:
        parts = {"-v": self.version, ":": self.setting, "+": self.source}
        return self.family + "".join(f"{mark}{part}" for mark, part in parts.items() if part is not None)


def split_sampling(text: str) -> tuple[str, bool | None]:
    """The name or path of a network, and whether its last part asks it to sample."""
    for samples, suffix in SAMPLING.items():
        if text.endswith(suffix):
            return text.removesuffix(suffix), samples
    return text, None


def with_versions_of(text: str, earlier: str) -> str:
    """The name `text`, with any version that it leaves open taken from what it meant `earlier`."""
    now, then = AgentName.parse(text), AgentName.parse(earlier)
    if now.family != then.family:
        return text
    version = then.version if now.version is None else now.version
    pinned = now._replace(version=version, source=now.source and with_versions_of(now.source, then.source or ""))
    return text if pinned == now else str(pinned)


def ignoring_limits(settings: Any) -> Any:
    """Plain data as it is compared on resuming, which may raise the `token_cap` of any language model in it."""
    if isinstance(settings, Mapping):
        return {ignoring_limits(key): ignoring_limits(value) for key, value in settings.items()}
    if isinstance(settings, list | tuple):
        return list(map(ignoring_limits, settings))
    is_model = isinstance(settings, str) and AgentName.parse(settings).family == "llm"
    return _LIMITS.sub("", settings) if is_model else settings
