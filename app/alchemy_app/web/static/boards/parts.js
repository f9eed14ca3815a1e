// What the boards share.

import { h } from "../dom.js";
import { agentName, seatName, sentence } from "../words.js";

const tables = new WeakMap();

/** The id of the move with these fields, if the game has one. */
export function actionId(about, kind, { cards = [], slots = [], target = null, number = null } = {}) {
  if (!tables.has(about)) tables.set(about, new Map(about.moves.map((move, id) => [JSON.stringify(move), id])));
  return tables.get(about).get(JSON.stringify([kind, cards, slots, target, number]));
}

export const mayDo = ({ about, legal }, kind) => [...(legal?.keys() ?? [])].some((id) => about.moves[id][0] === kind);

export const tags = (labels) => labels?.map((label) => h("b.tag", { "data-tag": label }, label));

/** A move's place on the board: a button while a person decides. An illegal one is sent too, to hear why not. */
export function moveButton(context, action, classes, ...content) {
  const { legal, marks, play, refuse } = context;
  const entry = legal?.get(action);
  const is = { legal: entry, marked: marks.has(action) };
  if (!legal || action === undefined) {
    const onclick = () => refuse?.("that is your rival's move to make");
    return h(`div.move.${classes}`, { is, onclick }, content, tags(marks.get(action)));
  }
  const attributes = {
    type: "button",
    is,
    title: entry && sentence([entry.text, entry.outcome].filter(Boolean).join("\n")),
    "aria-description": entry ? "legal" : "not allowed now",
    "data-key": `move ${action}`,
    "data-kind": context.about.moves[action][0],
    onclick: () => play([action]),
  };
  return h(`button.move.${classes}`, attributes, content, tags(marks.get(action)));
}

export function seatHeading({ about, agents, you, mover }, seat, status = "to move") {
  const agent = seat === you ? `Player ${seat}` : agentName(agents[seat], about, agents);
  return h(
    "div.who",
    {},
    h("strong", {}, seatName(seat, you)),
    h("span.agent", { title: agents[seat], is: { path: agent.includes("/") } }, h("bdi", {}, agent)),
    seat === mover && h("span.to-move", {}, status),
  );
}

export const pips = (filled, total) =>
  h(
    "span.pips",
    { "aria-hidden": true },
    Array.from({ length: total }, (_, place) => h("i", { is: { on: place < filled } })),
  );
