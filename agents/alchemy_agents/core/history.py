"""A game's history, for agents that need more than its position."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from alchemy_env import AlchemyEnv
from alchemy_env.jit.fields import Array, copy_records


@dataclass
class History:
    """One game so far, shared by its agents. Whoever runs the game adds the actions, and agents add the rest."""

    start: Array  # the first position, as a length-1 array of states
    actions: list[int] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)  # what agents have worked out from the actions
    journal: Any = None  # what language models were asked and said, once one of them has played

    def catch_up(self, actions: list[int]) -> None:
        """Take these as the game's actions. What came with moves that were taken back is forgotten."""
        if actions[: len(self.actions)] != self.actions:
            self.notes = {}
            if self.journal is not None:
                self.journal.forget_from(_shared_length(self.actions, actions))
        self.actions = list(actions)


def _shared_length(old: Sequence[int], new: Sequence[int]) -> int:
    return next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(new))


_histories: WeakKeyDictionary[AlchemyEnv, History] = WeakKeyDictionary()


def history_of(env: AlchemyEnv) -> History:
    """The history of the game in `env`, up to date. It outlasts an undo, which resets to the same deal."""
    start, history = env._start, _histories.get(env)
    if start is None:
        raise RuntimeError("call reset() first")
    if history is None or history.start.tobytes() != start.tobytes():
        history = _histories[env] = History(copy_records(start))
    history.catch_up(env.actions)
    return history
