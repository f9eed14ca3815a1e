"""Watching a recorded game."""

from itertools import islice
from pathlib import Path

from alchemy_agents.core.records import Record
from alchemy_agents.core.storage import replacing
from alchemy_env import InputError

MAX_FRAMES = 300
_FRAME_MILLISECONDS, _LAST_FRAME_MILLISECONDS = 700, 4000


def step_through(record: Record, viewer: int | None, pause: bool) -> None:
    """Print each move. With `pause`, show the table too, and wait for Enter, a number of moves, b or q."""
    replay, total = record.replay(), len(record.actions)
    env, target = next(replay), 0 if pause else total
    print(", ".join(f"player_{seat} is {agent!r}" for seat, agent in enumerate(record.agents)))
    while True:
        if target < len(env.actions):
            replay = record.replay()
            env = next(islice(replay, target, None))
        while (done := len(env.actions)) < target:
            print(f"{done + 1}. {env.agent_selection}: {record.game.explain(env.snapshot(), record.actions[done])}")
            next(replay)
        print(f"\n{record.game.text(env.snapshot(), viewer)}\n")
        if target == total:
            return
        try:
            answer = input(f"[{target}/{total}] Enter: next, 20: twenty on, b: back, q: quit > ").strip().lower()
        except EOFError:
            return
        if answer in ("q", "quit"):
            return
        moves = int(answer) if answer.isdecimal() else {"": 1, "b": -1}.get(answer, 0)
        target = max(0, min(total, target + moves))


def export_gif(record: Record, path: Path, viewer: int | None) -> int:
    """Write the game as a GIF and return its number of frames. A long game is thinned to `MAX_FRAMES`."""
    if path.exists():
        raise InputError(f"{path} exists; name a new file")
    total = len(record.actions)
    stride = max(1, -(-total // (MAX_FRAMES - 1)))
    frames = [
        record.game.picture(env.snapshot(), viewer).quantize(64, method=2)
        for moves, env in enumerate(record.replay())
        if moves % stride == 0 or moves == total
    ]
    durations = [_FRAME_MILLISECONDS] * (len(frames) - 1) + [_LAST_FRAME_MILLISECONDS]
    with replacing(path) as scratch:
        frames[0].save(scratch, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return len(frames)
