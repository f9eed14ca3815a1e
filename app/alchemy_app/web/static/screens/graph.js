// One seat's winning chance over a game, with the mistakes marked.

import { h } from "../dom.js";
import { percent, sentence } from "../words.js";

const MOST_MARKS = 24;
const SIGNS = { inaccuracy: "?!", mistake: "?", blunder: "??" };

export const sign = (mark) => h("b.sign", { "data-mark": mark, title: sentence(mark) }, SIGNS[mark] ?? "✕");

/** Pairs of a frame and `seat`'s chance there. */
export function chancesOf(film, verdicts, seat) {
  const points = [...verdicts.values()].map((each) => [each.index, each.chances[seat]]);
  return film.winner === null ? points : [...points, [film.moves.length, Number(film.winner === seat)]];
}

/** A marked move's mark and what it cost. A missed win may cost next to nothing. */
export const cost = ({ mark, loss }) => sentence(mark) + (loss >= 0.005 ? `, losing ${percent(loss)}` : "");

export function graph(film, points, marked, go) {
  const total = Math.max(film.moves.length, 1);
  const line = points.map(([index, chance]) => `${index / total},${1 - chance}`).join(" L");
  const chanceAt = new Map(points);
  const marker = (verdict) => {
    const { index, mark } = verdict;
    const style = { left: `${(100 * index) / total}%`, top: percent(1 - chanceAt.get(index)) };
    const label = `Move ${index + 1}: ${cost(verdict)}`;
    const onclick = (event) => {
      event.stopPropagation();
      go(index);
    };
    return h("button.marker", { type: "button", tabindex: -1, style, "aria-label": label, onclick }, sign(mark));
  };
  const onclick = ({ currentTarget, clientX }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    go(Math.round(((clientX - left) / width) * total));
  };
  const worst = marked.filter((each) => chanceAt.has(each.index)).sort((a, b) => b.loss - a.loss);
  return h(
    "div.graph",
    { onclick },
    h(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": "The winning chance by move" },
      points.length > 0 && h("path.area", { d: `M${points[0][0] / total},1 L${line} V1 Z` }),
      h("path.half", { d: "M0,0.5 H1" }),
      points.length > 0 && h("path.line", { d: `M${line}` }),
    ),
    ["100%", "50%", "0%"].map((text) => h("small.axis", {}, text)),
    h("i.cursor"),
    worst.slice(0, MOST_MARKS).reverse().map(marker),
  );
}
