// A review's marks in words and signs, and each player's list of them. Sizes are in percentage points.

import { button, h, panel } from "../dom.js";
import { agentName, plural, sentence } from "../words.js";

const BLUNDER = 30;
const SIGNS = { inaccuracy: "?!", mistake: "?", blunder: "??", "missed win": "✕", "missed gain": "↗" };

export const sign = (mark) => h("b.sign", { "data-mark": mark }, SIGNS[mark]);

/** A fall in the chance is below zero, and a gain that was on offer is above. A missed win may cost nothing. */
export const size = ({ mark, size }) => (size ? `${mark === "missed gain" ? "+" : "−"}${size}` : "");

/** A mark in a sentence, with the very chances that the graph shows. */
export function cost({ index, seat, mark, size }, chances) {
  if (mark === "missed gain") return `Missed gain: a better move would have added about ${size} points`;
  if (!size) return sentence(mark);
  const [before, after] = [index, index + 1].map((frame) => chances[frame][seat]);
  return `${sentence(mark)}: Player ${seat}'s chance falls by ${size} points, from ${before}% to ${after}%`;
}

export const markLabel = (verdict, chances) => `Move ${verdict.index + 1}. ${cost(verdict, chances)}`;

/** A missed win counts as a blunder at the least, even if the chance stays high. */
const weight = ({ mark, size }) => Math.max(size, mark === "missed win" ? BLUNDER : 0);
export const worstFirst = (marks) => marks.toSorted((a, b) => weight(b) - weight(a));

export function markLists(film, { marks, chances, least }, go) {
  const link = (verdict, ...words) => {
    const label = markLabel(verdict, chances);
    const content = [sign(verdict.mark), words, h("small", {}, size(verdict))];
    return button(content, () => go(verdict.index), { "aria-label": label, title: label, "data-key": words.join("") });
  };
  const player = (name, seat) => {
    const own = marks.filter((each) => each.seat === seat);
    const [worst] = worstFirst(own);
    const best = chances.reduce((most, frame) => Math.max(most, frame[seat]), 0);
    const why =
      best < least
        ? `Its chance was never above ${best}%, so no move could lose the ${least} points that earn a mark.`
        : `No move is to blame for a loss of ${least} points, and none missed a win.`;
    const list = own.length > 1 && own.map((each) => link(each, each.index + 1));
    return h(
      "div.mistakes",
      { role: "group", "aria-label": `Mistakes of Player ${seat}` },
      h(
        "h3",
        {},
        `Player ${seat}`,
        h("small", {}, `${agentName(name, film.about, film.agents)} · ${plural(own.length, "mark")}`),
      ),
      worst ? h("div.controls", {}, link(worst, `Worst: move ${worst.index + 1}`), list) : h("p.muted", {}, why),
    );
  };
  return panel("Mistakes", film.agents.map(player));
}
