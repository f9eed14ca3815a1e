"""Writes benchmark.md's opponents, scoreboard and pictures, from the tasks and the files in experiments/scoreboard."""

import re
import sys
from collections import defaultdict
from pathlib import Path

from alchemy_agents.analysis.charts import new_chart
from alchemy_agents.core.provenance import TRACKS
from alchemy_agents.studies.benchmark import read_scores, substances_made, tasks
from alchemy_env import InputError
from alchemy_env.render.canvas import drawable

PAGE = Path(__file__).with_name("benchmark.md")
RESULTS = PAGE.parents[1] / "experiments" / "scoreboard"
TREE_OF = "opus-solo-v0", "ppo-v1"  # the row whose substances the page shows


def read_board(folder=RESULTS):
    """By task and then by name, the entries of every file."""
    board = {name: {} for name in tasks()}
    for path in sorted(folder.glob("*.json")):
        results = read_scores(path)
        try:
            task, rows = tasks()[results["task"]], board[results["task"]]
            for name, entry in results["scores"].items():
                cells(task, name, entry)
                if entry["track"] not in TRACKS:
                    raise ValueError(entry["track"])
                if rows.setdefault(name, entry) is not entry:
                    raise InputError(f"{path}: another file has a row {name!r} on {task.id}; remove one of them")
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: it is not a results.json of `alchemy benchmark` ({error!r})") from None
    return board


def code(text):
    """A user's name, which stays text in a table."""
    return "`" + " ".join(re.sub("[`<]", "'", text).split()).replace("|", "\\|") + "`"


def points(figure):
    return f"{figure['score']:.1f} ({figure['low']:.1f}–{figure['high']:.1f})"


def millions(count):
    return f"{float(f'{count / 1e6:.3g}'):,g}M"


def cells(task, name, entry):
    marks = " §" * bool(entry["uses_simulator"]) + " †" * bool(entry["met_held_out"]) + " ‡" * bool(entry["options"])
    if task.measure:
        rounds = entry["rounds_to_win"]
        own = {"finished": f"{entry['wins']:.0%}", "rounds": "" if rounds is None else f"{rounds:.0f}"}
    else:
        own = {half.replace("_", " "): f"{entry[half]['score']:.1f}" for half in ("open", "held_out")}
        own["truncated"] = f"{entry['truncated']:.0%}"
    # Where the positions are unknown, the decisions of the last stage alone would understate the cost.
    costs = [millions(entry[name]) for name in ("positions", "steps") if entry["positions"] and entry[name]]
    costs += [f"{max(1, entry['cpu_seconds']):,.0f} s"] if entry["positions"] and entry["cpu_seconds"] else []
    return {
        "agent": code(name) + marks,
        "score": points(entry),
        **own,
        "games": f"{entry['games']:,}" + f"×{entry['seeds']:d}" * (entry["seeds"] > 1),
        "positions, decisions, CPU": ", ".join(costs),
    }


def markdown(rows):
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(line).rstrip(' |')} |\n" for line in lines)


def suite(task):
    def row(table):
        opponents = dict.fromkeys(table.opponents)
        seats = code(table.opponents[0]) + f" × {len(table.opponents)}" * (len(table.opponents) > 1)
        options = {"options": ", ".join(code(f"{name}={value}") for name, value in table.options.items())}
        return {
            "opponents": seats if len(opponents) == 1 else ", ".join(map(code, table.opponents)),
            **(options if any(each.options != table.options for each in task.matchups) else {}),
            "games": str(table.games),
            "held out": "yes" * table.held_out,
        }

    return markdown(list(map(row, task.matchups)))


def scores(task, entries):
    ranked = sorted(entries.items(), key=lambda pair: -pair[1]["score"])
    rows = []
    for track in TRACKS:
        if own := [cells(task, *pair) for pair in ranked if pair[1]["track"] == track]:
            rows += [dict.fromkeys(own[0], "") | {"agent": f"**The {track} track**"}, *own]
    return markdown(rows) if rows else ""


def page(board):
    def block(match):
        task = tasks()[match[2]]
        text = suite(task) if match[1] == "suite" else scores(task, board[task.id])
        return f"<!-- {match[1]} {task.id} -->\n{text}<!-- end -->"

    return re.sub(r"<!-- (suite|scores) (\S+) -->\n.*?<!-- end -->", block, PAGE.read_text("utf-8"), flags=re.DOTALL)


def curves(board):
    """Each method's score by the positions that it used. An agent without a budget is a level line."""
    figure, panels = new_chart(4 * len(board), 3.9, len(board))
    colours = defaultdict(lambda: f"C{len(colours)}")  # a method keeps its own in every panel
    for axes, (task, entries) in zip(panels, board.items(), strict=True):
        methods = defaultdict(list)
        for name, entry in sorted(entries.items(), key=lambda pair: pair[1]["score"]):
            if entry["budget"]:
                methods[entry["method"]].append(entry)
            else:
                axes.axhline(entry["score"], color="0.75", linewidth=0.8)
                methods[None].append((name, entry["score"]))
        height = -100
        for name, score in methods.pop(None, ()):
            height = max(score, height + 4.5)
            place = {"transform": axes.get_yaxis_transform(), "va": "center", "parse_math": False}
            axes.text(1.02, height, f"{score:.0f} {drawable(name)}", fontsize=7, color="0.3", **place)
        for method, found in sorted(methods.items()):
            found.sort(key=lambda entry: entry["positions"])
            x, y, low, high = ([entry[key] for entry in found] for key in ("positions", "score", "low", "high"))
            style = "o-" if found[0]["track"] == "plain" else "s--"
            axes.plot(x, y, style, color=colours[method], markersize=4, label=drawable(method).replace("$", r"\$"))
            axes.vlines(x, low, high, color=colours[method])
        axes.set(title=task, xscale="log", xlim=(5e5, 2e8), ylim=(-3, 100), xlabel="positions")
        if methods:
            axes.legend(fontsize=7, loc="upper left", bbox_to_anchor=(0, -0.2), frameon=False)
    panels[0].set_ylabel("score")
    return figure


if __name__ == "__main__":
    try:
        found = read_board()
    except InputError as error:
        sys.exit(f"error: {error}")
    PAGE.write_text(page(found), "utf-8")
    curves(found).savefig(PAGE.with_name("benchmark.png"), dpi=90)
    task, name = TREE_OF
    substances_made(name, found[task][name]).savefig(PAGE.with_name("substances.png"), dpi=80)
