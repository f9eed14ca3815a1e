import copy
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from alchemy_agents.cli import main
from alchemy_env import AlchemyEnv, duel_v0, make_game, opus_v0, sample_legal

TESTS = Path(__file__).parent
ROOT = TESTS.parent
TEA = TESTS / "data" / "tea.toml"
# Short games. Random play both wins and truncates the two-player ones.
SMALL = {
    "duel": ("duel", {"max_turns": 90}),
    "opus2": ("opus", {"cards": TEA, "goal": "tea", "max_rounds": 8}),
    "opus3": ("opus", {"goal": "mercury", "max_rounds": 8, "num_players": 3}),
    "opus8": ("opus", {"goal": "sulfur", "max_rounds": 3, "num_players": 8}),
    "opus-no-trade": ("opus", {"cards": TEA, "goal": "tea", "max_rounds": 12, "max_offers": 0}),
}
every_game = pytest.mark.parametrize("variant", SMALL)
both_games = pytest.mark.parametrize("variant", ["duel", "opus-no-trade"])
TINY_RUN = {"steps": 1024, "ppo.games": 16, "ppo.rollout_steps": 16, "ppo.minibatch": 128, "ppo.hidden": [16]}
TINY_RUN |= {"evaluation.curve_points": 0, "evaluation.games": 4, "options.max_turns": 30}
OWN_RUN = {key: value for key, value in TINY_RUN.items() if key != "ppo.hidden"}  # for a user's own network


def small_game(variant):
    name, options = SMALL[variant]
    return make_game(name, **options)


def small_env(variant, seed=0, **settings):
    env = AlchemyEnv(small_game(variant), **settings)
    env.reset(seed=seed)
    return env


def mask_of(env):
    return env.observe(env.agent_selection)["action_mask"]


def legal(env, prefix=""):
    return {name for name in np.array(env.action_names)[mask_of(env) == 1].tolist() if name.startswith(prefix)}


def play(env, *names):
    for name in names:
        env.step(env.action_names.index(name))
    return env.snapshot()


def random_steps(env, limit=10**9, seed=0):
    """Yields before each random move."""
    rng = np.random.default_rng(seed)
    for step in range(limit):
        if not env.in_progress:
            return
        yield step
        env.step(sample_legal(mask_of(env), rng))


def advance(env, limit=10**9, seed=0):
    for _ in random_steps(env, limit, seed):
        pass
    return env


def restored(env, snapshot):
    other = copy.deepcopy(env)
    other.reset(seed=0, options={"snapshot": snapshot})
    return other


ITEMS = ("energy", "lead", "copper", "silver")
CHARACTERS = ["chemist", "craftsman", "guild_master", "mage", "miner", "silversmith", "smelter", "thief", "trader"]
PLAIN = {"type": "collect", "gain": {"lead": 1}}
TRANSMUTES = [
    {"pay": {"energy": 4, "lead": 3}, "gain": {"copper": 1}},
    {"pay": {"copper": 3}, "gain": {"silver": 1}},
    {"pay": {"silver": 3}, "gain": {"gold": 1}},
]


def duel_at(own=(0, 0, 0, 0), rival=(0, 0, 0, 0), action=PLAIN, who=("miner", "chemist"), cards=None, **changes):
    """player_0 has rotated. Unless `cards` is given, every card has `action` on top, and the tops face player_0."""
    entries = [{"character": name, "top": [action], "bottom": [PLAIN, PLAIN]} for name in CHARACTERS]
    env = duel_v0.env(cards=cards or duel_v0.CardSet.model_validate({"transmutes": TRANSMUTES, "cards": entries}))
    table = [name for name in CHARACTERS if name not in who]
    snapshot = {
        **{"game": "duel", "format": 1, "characters": list(who), "top_faces": dict.fromkeys(table, 0)},
        "inventories": [dict(zip(ITEMS, counts, strict=True)) for counts in (own, rival)],
        **{"homes": [table[:2], table[5:]], "center": table[2:5], "turn": 0, "player": 0, "rotated": True},
        **{"actions_left": 3, "ability_used": False, "token": None, "winner": None},
        **{"locked": [], "swapped": [], "played": []},
    }
    env.reset(options={"snapshot": snapshot | changes})
    return env


def cards_in(text):
    return dict(Counter(text.split()))


def opus_at(hands, tables=None, options=None, pile=None, **changes):
    """Hands and tables as words. The other cards are in the draw pile, or discarded if `pile` is given."""
    env = opus_v0.env(num_players=len(hands), **(options or {}))
    hands, tables = [cards_in(h) for h in hands], [cards_in(t) for t in tables or [""] * len(hands)]
    rest = Counter(env.game.cards.copies) - sum(map(Counter, [*hands, *tables, pile or []]), Counter())
    piles = {"draw_pile": list(rest.elements()), "discard_pile": {}}
    snapshot = {
        **{"game": "opus", "format": 1, "hands": hands, "tables": tables, "turn": 0, "active": 0, "player": 0},
        **(piles if pile is None else {"draw_pile": pile, "discard_pile": dict(rest)}),
        **{"phase": "trade", "offers_made": 0, "offer": None, "winner": None},
    }
    env.reset(seed=0, options={"snapshot": snapshot | changes})
    return env


def alchemy(*arguments):
    return main([str(argument) for argument in arguments])


def assert_is_drawn(stem):
    """As a picture, and as vectors in fonts that publishers take."""
    png, pdf, svg = (stem.with_suffix(suffix).read_bytes() for suffix in (".png", ".pdf", ".svg"))
    assert (png[:4], pdf[:4], svg.rstrip()[-6:]) == (b"\x89PNG", b"%PDF", b"</svg>")
    assert b"/Type3" not in pdf
    assert b"<image" not in svg


def samples_in(page):
    """A page's Python. Tutorials are written at full size, and have a test of their own."""
    is_tutorial = page.name.startswith("tutorial-")
    return [] if is_tutorial else re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def as_flags(settings):
    return [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]


def counts_of(digits):
    return tuple(map(int, digits))


def trainer_for(variant, **settings):
    from alchemy_agents.training.settings import load_config
    from alchemy_agents.training.trainer import Trainer

    name, options = SMALL[variant]
    base = {key: value for key, value in TINY_RUN.items() if not key.startswith("options")}
    if not isinstance(settings.get("network", ""), str):
        del base["ppo.hidden"]
    return Trainer(
        load_config(name, None, base | {f"options.{key}": value for key, value in options.items()} | settings)
    )


def played_by(trainer, steps):
    """A rollout of the trainer's learner, without an update."""
    batch, _ = trainer.begin_rollout()
    return batch.rollouts.play(trainer.learner.act, steps)


def experience_of(trainer, rollout):
    from alchemy_agents.learners.experience import Experience

    return Experience(trainer.learner, rollout, *trainer.learner.estimate_advantages(rollout))
