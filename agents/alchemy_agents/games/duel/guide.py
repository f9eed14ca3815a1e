"""Duel in the terminal."""

import copy

from alchemy_agents.core.guide import Guide
from alchemy_env import AlchemyEnv
from alchemy_env.render.words import title


class DuelGuide(Guide):
    help = ("Each turn, rotate one card and then take three actions. The first to make Gold wins.",)

    def outcome(self, env: AlchemyEnv, action: int) -> str:
        if env.game.moves[action].kind not in ("play", "transmute", "ability"):
            return ""
        before, trial = env.snapshot(), copy.deepcopy(env)
        # With actions to spare the turn cannot end, so a Mage's next Energy is not taken for this move's doing.
        trial.reset(options={"snapshot": before | {"actions_left": 3}})
        trial.step(action)
        after, seat = trial.snapshot(), before["player"]
        if after["winner"] is not None:
            return "you win"
        changes = []
        for who, side in (("you", seat), ("rival", 1 - seat)):
            old, new = before["inventories"][side], after["inventories"][side]
            if moved := [f"{new[item] - old[item]:+} {title(item)}" for item in old if new[item] != old[item]]:
                changes.append(f"{who} {', '.join(moved)}")
        return "; ".join(changes) or "no change"
