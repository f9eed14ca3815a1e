"""What the scoreboard's tables say, whichever markup they are then written in."""

from collections.abc import Sequence

from alchemy_agents.analysis.scoreboard.markup import Table
from alchemy_agents.analysis.scoreboard.rows import Difference, Row, grouped, one_line

SHIPPED_MARK = "†"
GROUP_TITLES = {"model-free": "model-free", "simulator": "with a simulator", "assisted": "assisted"}


def marked(row: Row, rows: Sequence[Row]) -> str:
    """A method's name. Where a user's rows stand among the shipped ones, those have a mark."""
    return row.method + SHIPPED_MARK * (row.is_shipped and not all(each.is_shipped for each in rows))


def section_table(rows: Sequence[Row]) -> Table:
    """The rows of one task and split."""
    differences = [row.difference for row in rows if row.difference]
    caption = [f"Scores from 0 to 100 on {rows[0].section}.", "The 95% intervals are over deals and training seeds."]
    if any(row.seeds == 1 and not row.reference for row in rows):
        caption.append("That of a single seed leaves out the luck of training.")
    if differences:
        first, *others = {each.baseline for each in differences}
        baseline = f"{first.rpartition(' at ')[0]} at the same budget" if others else first
        caption.append(f"Differences are from {baseline}.")
        if any(each.is_paired for each in differences):
            caption.append("They are paired by deal, and by seed where both have as many.")
        if not all(each.is_paired for each in differences):
            caption.append("A * marks those that could not be paired.")
    if len(games := {row.games for row in rows}) == 1:
        caption.append(f"Each seed played {rows[0].games:,} games.")
    blocks = {
        heading: [_cells(row, rows, show_games=len(games) > 1) for row in own]
        for heading, own in grouped(rows, _heading).items()
    }
    return Table(" ".join(caption + _note_on_marks(rows)), _label(str(rows[0].section)), blocks)


def overview(rows: Sequence[Row]) -> Table:
    """A column for each task of one split."""
    tasks = sorted({row.task for row in rows})
    blocks = {
        heading: [
            {"method": name} | dict.fromkeys(tasks, "") | {row.task: f"{row.score:.1f}" for row in own}
            for name, own in grouped(block, lambda row: marked(row, rows)).items()
        ]
        for heading, block in grouped(sorted(rows, key=lambda row: row.order), _heading).items()
    }
    section = str(rows[0].section._replace(task="each task"))
    return Table(" ".join([f"Scores from 0 to 100 on {section}.", *_note_on_marks(rows)]), _label(section), blocks)


def _label(section: str) -> str:
    return "-".join(section.replace(" split", "").replace(",", "").split())


def _note_on_marks(rows: Sequence[Row]) -> list[str]:
    is_mixed = len({row.is_shipped for row in rows}) > 1
    return [f"A {SHIPPED_MARK} marks results that are published with Alchemy."] * is_mixed


def _heading(row: Row) -> str:
    group = GROUP_TITLES[row.group]
    if row.reference:
        return f"References, {group}"
    budget = f", {row.budget} {'steps' if row.group == 'model-free' else 'positions'}" * bool(row.budget)
    return group.capitalize() + budget + f" (not ranked: {row.unranked})" * bool(row.unranked)


def _cells(row: Row, rows: Sequence[Row], show_games: bool) -> dict[str, str]:
    each_seed = ", ".join(f"{score:.1f}" for score in row.seed_scores or ())
    return {
        "method": marked(row, rows),
        "score": f"{row.score:.1f} ({row.low:.1f}–{row.high:.1f})",
        "difference": _signed(row.difference) if row.difference else "",
        "seeds": "" if row.reference else str(row.seeds),
        "each seed": each_seed if row.seeds > 1 else "",
        "games": f"{row.games:,}" * show_games,
        "cost": count(row.positions) if row.positions else "",
        "CPU": _duration(row.cpu_seconds) if row.cpu_seconds else "",
        "search": count(row.search) if row.search else "",
        "forfeits": f"{100 * row.forfeits:.3g}%" if row.forfeits else "",
        "options": ", ".join(one_line(f"{name}={value}") for name, value in row.options.items()),
    }


def _signed(difference: Difference) -> str:
    text = f"{difference.value:+z.1f} ({difference.low:z.1f} to {difference.high:z.1f})".replace("-", "−")
    return text + "*" * (not difference.is_paired)


def count(number: float) -> str:
    """To three digits, such as 1.01M."""
    number = float(f"{number:.3g}")
    unit, letter = (1e6, "M") if number >= 1e6 else (1e3, "k") if number >= 1e3 else (1, "")
    return f"{number / unit:,g}{letter}"


def _duration(seconds: float) -> str:
    return f"{max(1, seconds):,.0f} s" if seconds < 10_000 else f"{seconds / 3600:,.1f} h"
