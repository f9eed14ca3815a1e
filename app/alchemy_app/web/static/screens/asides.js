// The panels beside a game in progress.

import { h } from "../dom.js";
import { agentName, percent, seatName, sentence } from "../words.js";

/** The moves so far, the latest first. Those since the person's last choice stand out. */
export function story({ story: moves, opening, seat: you, last_choice }) {
  const isUnseen = (move) => you !== null && move.seat !== you && move.ply >= last_choice;
  const lines = [...opening.map(([seat, text]) => ({ seat, text })), ...moves].map((move) =>
    h("li", { is: { unseen: isUnseen(move) } }, h("b", {}, seatName(move.seat, you)), sentence(move.text)),
  );
  if (!lines.length) return h("p.muted", {}, "No move yet.");
  return h("ol.story", { tabindex: 0, "data-key": "story", "aria-label": "Moves, the latest first" }, lines.reverse());
}

export const caveats = ({ caveats: notes, agents }, about) =>
  Object.entries(notes).map(([agent, words]) =>
    h("p.caveat", {}, h("b", {}, agentName(agent, about, agents)), ` ${words}`),
  );

export function thoughts(entries, { seat: you, agents }, about) {
  const secret = you !== null && about.hides_cards && "Thoughts on a rival's own moves would show its hand.";
  const empty = !entries.length && "Nothing to think about yet.";
  return [
    entries.map((entry) => thought(entry, you, agentName(entry.agent, about, agents))),
    (secret || empty) && h("p.muted", {}, secret || empty),
  ];
}

function thought({ seat, words, moves, value, method }, you, name) {
  const heading = h("h3", {}, name, seat === you ? ", in your place" : ", on its last move");
  if (!moves) return h("div.thought", {}, heading, h("p.muted", {}, "This agent does not show what it thinks."));
  const line = ([, text, share]) =>
    h(
      "li",
      {},
      h("i.share", { style: { width: percent(share) } }),
      h("b", {}, percent(share)),
      h("span", {}, sentence(text), text === words && " ✓"),
    );
  const worth =
    value !== null &&
    `Value for ${seatName(seat, you).toLowerCase()}: ${value.toFixed(2).replace("-", "−")}, from −1 to 1. `;
  const list = moves.length ? h("ol", {}, moves.map(line)) : h("p.muted", {}, "No one move stands out.");
  return h("div.thought", {}, heading, h("p.muted", {}, worth, method), list);
}
