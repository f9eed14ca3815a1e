"""A record's review as data for the viewer."""

from functools import lru_cache
from typing import Any

from alchemy_agents.core.records import Record
from alchemy_env import InputError


@lru_cache(8)
def verdicts(record: Record) -> dict[str, Any]:
    """A row for each decision, and a note on who judged them; or no rows, and why."""
    from alchemy_agents.evaluation.review import review  # torch takes seconds to import

    if not record.actions:
        return {"rows": [], "note": "No move was made."}
    try:
        frame = review(record)
    except InputError as error:
        return {"rows": [], "note": f"There is no review: {error}."}
    rows = []
    for row in frame.to_dict("records"):
        mark = "missed win" if row["missed_win"] else row["mark"]
        rows.append(
            {"ply": row["decision"], "seat": row["player"], "chance": round(row["chance"], 3)}
            | {"loss": round(row["loss"], 3), "mark": mark}
            | ({"best": row["best_action"], "better": row["best_move"]} if mark else {})
        )
    caveat = " from each mover's own view. These values are rough" * bool(frame.attrs["rough"])
    return {"rows": rows, "note": f"Judged by {frame.attrs['judge']}{caveat}."}
