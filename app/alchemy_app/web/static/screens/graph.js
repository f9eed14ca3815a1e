// One seat's winning chance over a game, with the mistakes marked.

import { h } from "../dom.js";
import { markLabel, sign, worstFirst } from "./marks.js";

const MOST_MARKS = 24; // and every missed win

export function graph(film, { chances, marks }, seat, go) {
  const total = Math.max(film.moves.length, 1);
  const line = chances.map((each, index) => `${index / total},${1 - each[seat] / 100}`).join(" L");
  const marker = (verdict) => {
    const { index, mark } = verdict;
    const style = { left: `${(100 * index) / total}%`, top: `${100 - chances[index][seat]}%` };
    const label = markLabel(verdict, chances);
    const onclick = (event) => {
      event.stopPropagation();
      go(index);
    };
    return h(
      "button.marker",
      { type: "button", tabindex: -1, style, "aria-label": label, title: label, onclick },
      sign(mark),
    );
  };
  const onclick = ({ currentTarget, clientX }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    go(Math.round(((clientX - left) / width) * total));
  };
  const shown = worstFirst(marks).filter(({ mark }, place) => place < MOST_MARKS || mark === "missed win");
  return h(
    "div.graph",
    { onclick },
    h(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": "The winning chance by move" },
      h("path.area", { d: `M0,1 L${line} V1 Z` }),
      h("path.half", { d: "M0,0.5 H1" }),
      h("path.line", { d: `M${line}` }),
    ),
    ["100%", "50%", "0%"].map((text) => h("small.axis", {}, text)),
    h("i.cursor"),
    shown.reverse().map(marker),
  );
}
