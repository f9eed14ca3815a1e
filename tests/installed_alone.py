"""`make alone` runs this in an environment that holds only what `pip install ./alchemy_env` brings.

It checks that the installed files are this checkout's, and then plays the checkout, whose games are compiled already.
"""

import copy
import importlib.util
import pickle
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from pettingzoo.test import api_test

ROOT = Path(__file__).parents[1]
HEAVY = ("torch", "pandas", "scipy", "matplotlib", "PIL", "fastapi", "uvicorn", "alchemy_agents")


def check_the_files():
    files = distribution("alchemy-env-skinny").files
    installed = {Path(file): file.read_binary() for file in files if file.suffix in (".py", ".toml", ".typed")}
    sources = [file for pattern in ("*.py", "*/*.toml", "py.typed") for file in (ROOT / "alchemy_env").rglob(pattern)]
    assert installed == {file.relative_to(ROOT): file.read_bytes() for file in sources}
    assert [name for name in HEAVY if importlib.util.find_spec(name)] == []


def check_a_game(name, folder):
    import alchemy_env
    from alchemy_env.formats.files import as_toml
    from alchemy_env.interop.text import TextEnv

    module, rng = getattr(alchemy_env, f"{name}_v0"), np.random.default_rng(0)
    api_test(module.env(max_cycles=5), num_cycles=200)

    games = module.batch(8)
    step = games.reset(seed=0)
    for _ in range(100):
        step = games.step(alchemy_env.sample_legal(step.action_mask, rng))

    cards = folder / f"{name}.toml"
    cards.write_text(as_toml(module.load_cards()), "utf-8")
    env = module.env("ansi", cards=cards)
    env.reset(options={"snapshot": games.snapshot(0)})
    assert env.snapshot() == games.snapshot(0)
    assert pickle.loads(pickle.dumps(env)).render() == copy.deepcopy(env).render()

    text = TextEnv(name)
    text.reset(seed=0)
    text.step(text.observe().split("Legal moves:")[1].split("]")[0] + "]")
    assert text.problem is None

    try:
        env.picture()
    except ImportError as error:
        advice = str(error)
    assert 'pip install "./alchemy_env[render]"' in advice


if __name__ == "__main__":
    check_the_files()
    sys.path.insert(0, str(ROOT))
    with tempfile.TemporaryDirectory() as scratch:
        for game in ("duel", "opus"):
            check_a_game(game, Path(scratch))
    print("The environments work alone.")
