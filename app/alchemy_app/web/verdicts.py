"""A record's review as data for the viewer."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from alchemy_agents.core.records import Record
from alchemy_agents.evaluation.review import decision_rows, evaluator_for, final_chances
from alchemy_app.guides import guide_for
from alchemy_env import InputError

_CHECK_EVERY = 8  # decisions
_finished: WeakKeyDictionary[Record, dict[str, Any]] = WeakKeyDictionary()


def verdicts(record: Record, check: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """A row for each decision, and a note on who judged them; or no rows, and why. `check` may raise to stop it."""
    if not record.actions:
        return {"rows": [], "note": "No move was made."}
    if record not in _finished:
        try:
            _finished[record] = _judged(record, check)
        except InputError as error:
            return {"rows": [], "note": f"There is no review: {error}."}
    return _finished[record]


def _judged(record: Record, check: Callable[[], None]) -> dict[str, Any]:
    evaluator, guide, found, rows = evaluator_for(record.game), guide_for(record.game), [], []
    for ply, verdict in enumerate(evaluator.verdicts(record)):
        found.append(verdict)
        if ply % _CHECK_EVERY == 0:
            check()
    grades = decision_rows(record, found, final_chances(record, evaluator), evaluator)
    for verdict, grade, env in zip(found, grades, record.replay(), strict=False):
        mark = "missed win" if grade["missed_win"] else grade["mark"]
        row = {"ply": len(env.actions), "seat": verdict.seat, "chances": verdict.chances.round(3).tolist()}
        if mark:  # in a spectator's words, which hold in every seat's view
            actions, words = guide.advice(env, evaluator.agent, None, verdict.best_action)
            row |= {"best": actions[-1], "better": words}
        rows.append(row | {"loss": round(grade["loss"], 3), "mark": mark})
    return {"rows": rows, "note": f"Evaluated by {evaluator.agent.name}. {evaluator.caveat}".strip()}
