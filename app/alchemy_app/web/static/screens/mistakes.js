// Each player's marked moves in a review.

import { button, h, panel } from "../dom.js";
import { agentName, plural } from "../words.js";
import { cost, sign } from "./graph.js";

const LISTED = 12; // of one player's, the costliest

export function mistakes(film, marked, go) {
  const link = (verdict) => {
    const label = `Move ${verdict.index + 1}: ${cost(verdict)}`;
    const attributes = { "aria-label": label, title: label, "data-key": label };
    return button([sign(verdict.mark), verdict.index + 1], () => go(verdict.index), attributes);
  };
  const player = (name, seat) => {
    const own = marked.filter((each) => each.seat === seat);
    const worst = own.toSorted((a, b) => b.loss - a.loss).slice(0, LISTED);
    const count = plural(own.length, "marked move") + (own.length > LISTED ? `; the worst ${LISTED}` : "");
    return h(
      "div.mistakes",
      { role: "group", "aria-label": `Mistakes of Player ${seat}` },
      h("h3", {}, `Player ${seat}`, h("small", {}, `${agentName(name, film.agents)} · ${count}`)),
      h("div.controls", {}, worst.sort((a, b) => a.index - b.index).map(link)),
    );
  };
  return panel("Mistakes", film.agents.map(player));
}
