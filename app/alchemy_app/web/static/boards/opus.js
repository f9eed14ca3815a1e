// Opus's table: every seat, the open offer, your hand and the recipe tree.

import { h } from "../dom.js";
import { plural, seatName, title } from "../words.js";
import { aim, keepToggle } from "./opus-aim.js";
import { chip, chips, counts, each, glyph, nextSteps, planOf, played, purpose, take, tally } from "./opus-cards.js";
import { buildOffer } from "./opus-offer.js";
import { recipes } from "./opus-recipes.js";
import { actionId, mayDo, moveButton, seatHeading, tags } from "./parts.js";

export const kinds = ["produce", "discard", "end_turn", "offer", "accept", "decline"];
export const stride = 12;

const mayOffer = (context) => context.steps?.length > 0 || mayDo(context, "offer");

export function task(context) {
  const { about, scene, you } = context;
  if (scene.phase === "respond") return `Player ${scene.active} offers you a trade`;
  const spare = each(scene.hands[you]).length - about.legend.hand_limit;
  const options = [
    mayOffer(context) && "make an offer",
    mayDo(context, "produce") && "produce",
    spare > 0 ? `discard ${plural(spare, "card")}` : "end your turn",
  ];
  return `You can ${new Intl.ListFormat("en", { type: "disjunction" }).format(options.filter(Boolean))}`;
}

export function answers([own, ...since]) {
  if (!["offer", "propose"].includes(own.kind)) return "";
  const end = since.findIndex(({ kind }) => !["accept", "decline"].includes(kind));
  const given = end < 0 ? since : since.slice(0, end);
  const words = given.map(({ seat, kind }) => `Player ${seat} ${kind === "accept" ? "accepted" : "declined"}`);
  return words.length > 0 && `Your offer: ${words.join(", ")}`;
}

export function strip({ about, scene, you }) {
  const whole = about.legend.whole_plan;
  return scene.plans.map(({ length }, seat) => {
    const isNear = length <= about.legend.near && scene.winner === null;
    const label = `${seatName(seat, you)}: ${plural(length, "production")} to go`;
    return h(
      "li",
      { is: { own: seat === you, near: isNear && seat !== you }, title: label },
      h("b", {}, seat === you ? "You" : [h("span.wide", {}, "Player "), h("span.narrow", {}, "P"), seat]),
      h("progress", { max: whole, value: whole - length, "aria-hidden": true }),
      h("span", {}, `${length} to go`),
    );
  });
}

export function draw(context) {
  const { about, scene, viewer, memory } = context;
  const others = scene.tables.map((_, seat) => seat).filter((seat) => seat !== viewer);
  const ontoggle = (event) => {
    memory.showsDiscards = event.target.open;
  };
  const piles = h(
    "details.piles",
    { open: memory.showsDiscards === true, ontoggle },
    h(
      "summary",
      { "data-key": "piles" },
      `Draw pile ${scene.draw_pile_size} · Discards ${each(scene.discard_pile).length}`,
    ),
    h("div.chips", {}, chips(about, scene.discard_pile)),
  );
  const rivals = others.map((seat) => seatPanel(context, seat));
  const seats = h(
    "div.seats",
    {},
    h("div.goal", {}, h("span", {}, "Goal ", h("b", {}, title(about.options.goal))), piles),
    scene.offer && !context.legal && offer(context),
    viewer !== null && seatPanel(context, viewer),
    h("div.rivals", {}, rivals),
  );
  return h("div.opus", {}, seats, recipes(context, viewer ?? scene.active));
}

function seatPanel(context, seat) {
  const { about, scene, viewer, course } = context;
  const row = (label, cards) =>
    h("div.row", {}, h("h4", {}, label), h("div.chips", {}, cards.length ? cards : h("span.muted", {}, "empty")));
  const hidden = scene.hidden[seat] > 0 ? [h("span.chip.hidden", {}, `${scene.hidden[seat]} hidden`)] : [];
  const isPartial = viewer !== null && Object.keys(scene.hands[seat]).length > 0;
  const known = isPartial ? [h("small.known", { title: "Seen in an offer or a trade" }, "known to all:")] : [];
  const held = Object.entries(scene.hands[seat]).map(([name, count]) => {
    const action = discardOf(context, seat, name);
    const shown = chip(about, name, count);
    return context.marks.has(action) ? moveButton(context, action, "bare", shown) : shown;
  });
  return h(
    "section.seat",
    { is: { own: seat === viewer, moving: seat === context.mover }, "aria-label": seatName(seat, context.you) },
    seatHeading(context, seat),
    row("Table", chips(about, scene.tables[seat])),
    seat === viewer && course && aim(context),
    seat === viewer ? hand(context, seat) : row("Hand", [...hidden, ...known, ...held]),
  );
}

const discardOf = ({ about, scene }, seat, name) =>
  seat === scene.player ? actionId(about, "discard", { cards: [name], slots: ["hand"] }) : undefined;

function hand(context, seat) {
  const { about, scene, previous, legal, course } = context;
  const plan = planOf(context, seat);
  const [soon, ever] = [nextSteps(context, seat), plan].map((actions) => tally(played(about, actions)));
  const before = counts((previous ?? scene).hands[seat]);
  const cards = each(scene.hands[seat]).map((name, place, all) => {
    const action = discardOf(context, seat, name);
    const card = moveButton(
      context,
      action,
      `held.${about.legend.kinds[name]}`,
      h("small.kind", {}, glyph(about, name), about.legend.kinds[name], !take(before, name) && " · new"),
      h("b", {}, title(name)),
      h("small.purpose", {}, purpose(about, name, plan)),
      h(
        "small.notes",
        {},
        take(ever, name) && (take(soon, name) ? h("span.needed", {}, "★ next") : h("span", {}, "☆ later")),
        legal?.has(action) && h("span.verb", {}, "Discard"),
      ),
    );
    return h("div.slot", {}, card, course && keepToggle(context, name, place - all.indexOf(name) + 1));
  });
  return h("div.hand", { role: "group", "aria-label": "Hand" }, cards);
}

export function choices(context) {
  const { about, scene, legal, play, marks } = context;
  if (scene.phase === "respond") return offer(context);
  const ready = [...legal.keys()].filter((action) => about.moves[action][0] === "produce");
  const left = about.options.max_offers - scene.offers_made;
  // When no offer is allowed, any one is sent, so that the server says why.
  const anyOffer = () => about.moves.findIndex(([kind]) => ["offer", "propose"].includes(kind));
  const onclick = () => (mayOffer(context) ? buildOffer(context) : play([anyOffer()]));
  const labels = [...marks].flatMap(([id, texts]) => (["offer", "propose"].includes(about.moves[id][0]) ? texts : []));
  const is = { legal: mayOffer(context), marked: labels.length > 0 };
  const attributes = { type: "button", is, "data-key": "offer", onclick };
  return [
    about.options.max_offers > 0 &&
      h("button.move.tool", attributes, "Make an offer", mayOffer(context) && ` (${left} left)`, tags(labels)),
    ready.map((id) => moveButton(context, id, "tool", `Produce ${about.moves[id][1].map(title).join(" + ")}`)),
    moveButton(context, actionId(about, "end_turn"), "tool", "End turn"),
  ];
}

function offer(context) {
  const { about, scene, you, legal, marks } = context;
  const side = (name) => {
    const fromTable = Object.entries(scene.offer[`${name}_table`]).map(([card, count]) =>
      h("span.chips", {}, chip(about, card, count), h("small", {}, "(table)")),
    );
    const cards = [...chips(about, scene.offer[`${name}_hand`]), ...fromTable];
    return cards.length ? cards : h("b", {}, "nothing");
  };
  const replies = ["accept", "decline"]
    .filter((kind) => legal || marks.has(actionId(about, kind)))
    .map((kind) => moveButton(context, actionId(about, kind), "tool", title(kind)));
  const who = scene.active === you ? "You give" : `Player ${scene.active} gives`;
  return h(
    "section.offer",
    { "aria-label": "Open offer" },
    h("div.chips", {}, h("span", {}, who), side("give"), h("span", {}, "for"), side("ask")),
    h("div.controls", {}, replies),
  );
}
