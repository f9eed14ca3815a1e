// The panels beside a game in progress.

import { h } from "../dom.js";
import { percent, seatName, sentence } from "../words.js";

/** The moves so far, the latest first. Those since the person's last one stand out. */
export function story({ story: moves, seat: you }) {
  const own = moves.findLastIndex((move) => move.seat === you);
  const lines = moves.map((move, index) =>
    h("li", { is: { unseen: you !== null && index > own } }, h("b", {}, seatName(move.seat, you)), sentence(move.text)),
  );
  if (!lines.length) return h("p.muted", {}, "No move yet.");
  return h("ol.story", { tabindex: 0, "data-key": "story", "aria-label": "Moves, the latest first" }, lines.reverse());
}

export function thoughts(entries, you, about) {
  const secret = you !== null && about.hides_cards && "Thoughts on a rival's own moves would show its hand.";
  const empty = !entries.length && "Nothing to think about yet.";
  return [entries.map((entry) => thought(entry, you)), (secret || empty) && h("p.muted", {}, secret || empty)];
}

function thought({ agent, seat, played, moves, value, method }, you) {
  const heading = h("h3", {}, seat === you ? `${agent}, in your place` : `${agent}, on its last move`);
  if (!moves) return h("div.thought", {}, heading, h("p.muted", {}, "This agent does not show what it thinks."));
  const line = ([action, text, share]) =>
    h(
      "li",
      {},
      h("i.share", { style: { width: percent(share) } }),
      h("b", {}, percent(share)),
      h("span", {}, sentence(text), action === played && " ✓"),
    );
  const worth =
    value !== null &&
    `Value for ${seatName(seat, you).toLowerCase()}: ${value.toFixed(2).replace("-", "−")}, from −1 to 1. `;
  return h("div.thought", {}, heading, h("p.muted", {}, worth, method), h("ol", {}, moves.map(line)));
}
