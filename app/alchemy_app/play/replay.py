"""A recorded game as a GIF."""

from pathlib import Path

from alchemy_agents.core.records import Record
from alchemy_agents.core.storage import replacing
from alchemy_app.guides import guide_for
from alchemy_env import InputError
from alchemy_env.render.words import seat_name

MAX_FRAMES = 300
_FRAME_MILLISECONDS, _LAST_FRAME_MILLISECONDS = 1200, 4000


def export_gif(record: Record, path: Path, viewer: int | None) -> int:
    """Write the game as a GIF and return its number of frames. A long game is thinned to `MAX_FRAMES`."""
    from alchemy_env.render.canvas import captioned  # playing never waits for Pillow

    if path.exists():
        raise InputError(f"{path} exists; name a new file")
    game, guide, total = record.game, guide_for(record.game), len(record.actions)
    stride = max(1, -(-total // (MAX_FRAMES - 1)))
    shown = {*range(0, total, stride), total}
    names = [guide.label(agent) for agent in record.agents]
    caption = "The deal. " + ", ".join(f"{seat_name(seat, viewer)}: {name}" for seat, name in enumerate(names))
    frames = []
    for done, env in enumerate(record.replay()):
        if done in shown:
            frames.append(captioned(game.picture(env.snapshot(), viewer), caption).quantize(64, method=2))
        if done + 1 in shown:
            words = guide.report(game, env.snapshot(), record.actions[done], viewer)
            caption = f"{done + 1}/{total}  {seat_name(env.seat(env.agent_selection), viewer)}: {words}"
    durations = [_FRAME_MILLISECONDS] * (len(frames) - 1) + [_LAST_FRAME_MILLISECONDS]
    with replacing(path) as scratch:
        frames[0].save(scratch, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return len(frames)
