"""A record's review as data for the viewer."""

from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from alchemy_agents.core.records import Record
from alchemy_agents.evaluation.review import MARKS, MISSED_GAIN, decision_rows, evaluator_for, final_chances
from alchemy_app.guides import guide_for
from alchemy_env import InputError

MISSED_WIN = "missed win"
_POINTS = {mark: round(100 * least) for mark, least in MARKS.items()}
_CHECK_EVERY = 8  # decisions
_finished: WeakKeyDictionary[Record, dict[str, Any]] = WeakKeyDictionary()


def verdicts(record: Record, check: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """The review in whole percentage points, with a note on how it was made; or why there is none.

    `chances` has every seat's for each frame of the film, but none for the end of a game that nobody won. `marks` has
    the marked moves. `check` may raise to stop the work.
    """
    if not record.actions:
        return {"chances": [], "marks": [], "note": "No move was made."}
    if record not in _finished:
        try:
            _finished[record] = _reviewed(record, check)
        except InputError as error:
            return {"chances": [], "marks": [], "note": f"There is no review: {error}."}
    return _finished[record]


def _reviewed(record: Record, check: Callable[[], None]) -> dict[str, Any]:
    evaluator, guide, found = evaluator_for(record.game), guide_for(record.game), []
    for ply, verdict in enumerate(evaluator.verdicts(record)):
        found.append(verdict)
        if ply % _CHECK_EVERY == 0:
            check()
    final = final_chances(record, evaluator)
    moves = list(_whole_moves(decision_rows(record, found, final, evaluator), record))
    by_frame = [found[move[0]["decision"]].chances for move in moves] + ([] if final is None else [final])
    chances = [[round(100 * chance) for chance in frame.tolist()] for frame in by_frame]

    marks, replay = [], record.replay()
    for index, move in enumerate(moves):
        row = max(move, key=lambda row: (row["missed_win"], bool(row["mark"]), row["loss"], row["missed_gain"]))
        if mark := MISSED_WIN if row["missed_win"] else row["mark"]:
            seat, env = row["player"], next(env for env in replay if len(env.actions) == row["decision"])
            # In a spectator's words, which hold in every seat's view.
            actions, words = guide.advice(env, evaluator.agent, None, row["best_action"])
            before, after = chances[index][seat], chances[min(index + 1, len(chances) - 1)][seat]
            size = round(100 * row["missed_gain"]) if mark == MISSED_GAIN else max(0, before - after)
            if mark in MARKS:  # rounding can lift a fall to the next mark's size
                mark = next((each for each, least in _POINTS.items() if size >= least), mark)
            better = {"best": actions[-1], "better": words}
            marks.append({"index": index, "seat": seat, "mark": mark, "size": size} | better)
    note = f"Evaluated by {guide.label(evaluator.agent.name)}. {evaluator.caveat}".strip()
    return {"chances": chances, "marks": marks, "note": note, "least": min(_POINTS.values())}


def _whole_moves(rows: list[dict[str, Any]], record: Record) -> Iterator[list[dict[str, Any]]]:
    """The decisions of each of the film's moves. An offer takes several."""
    quiet_kinds, move = guide_for(record.game).quiet_kinds, []
    for row in rows:
        move.append(row)
        if record.game.moves[row["action"]].kind not in quiet_kinds:
            yield move
            move = []
