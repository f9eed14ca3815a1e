"""A whole record as data for the viewer: every position, from every seat, as changes to the one before."""

from typing import Any

from alchemy_agents.core.records import Record
from alchemy_app.guides import guide_for
from alchemy_app.web.about import about
from alchemy_env import InputError

MAX_MOVES = 100_000


def film(record: Record) -> dict[str, Any]:
    """Each of `frames` is a position; each of `moves` leads from the frame of its index to the next.

    A frame has the spectator's scene, and for each seat the keys in which its own scene differs.
    """
    if (total := len(record.actions)) > MAX_MOVES:
        raise InputError(f"this game has {total:,} moves, and the viewer's limit is {MAX_MOVES:,}")
    game, guide = record.game, guide_for(record.game)
    frames: list[Any] = []
    moves: list[dict[str, Any]] = []
    previous, start = None, 0
    for ply, env in enumerate(record.replay()):
        action = record.actions[ply] if ply < total else None
        is_quiet = action is not None and game.moves[action].kind in guide.quiet_kinds
        if is_quiet and ply != start:
            continue
        snapshot = env.snapshot()
        if ply == start:
            whole = guide.scene(game, snapshot, None)
            seats = [guide.scene(game, snapshot, seat) for seat in range(game.num_players)]
            frame = {"all": whole, "seats": [{k: v for k, v in each.items() if v != whole[k]} for each in seats]}
            frames.append(changes(previous, frame))
            previous = frame
        if action is not None and not is_quiet:
            seat, words = env.seat(env.agent_selection), guide.report(game, snapshot, action, None)
            moves.append({"start": start, "seat": seat, "action": action, "text": words})
            start = ply + 1
    return {
        "about": about(game),
        "agents": record.agents,
        "winner": record.winner,
        "finished": record.finished,
        "forfeit": record.forfeit,
        "end": start,  # how many actions lead to the last frame
        "opening": guide.opening(next(record.replay()).snapshot()),
        "frames": frames,
        "moves": moves,
    }


def changes(old: Any, new: Any) -> Any:
    """A patch for film.js: `[value]` replaces, `[]` deletes, and a dict patches the entries that it names."""
    if isinstance(old, dict) and isinstance(new, dict):
        patch = {key: changes(old.get(key), value) for key, value in new.items() if key not in old or old[key] != value}
        return patch | {key: [] for key in old if key not in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return {index: changes(*pair) for index, pair in enumerate(zip(old, new, strict=True)) if pair[0] != pair[1]}
    return [new]
