// Duel's table: the rival's row, the center and your own row.

import { h } from "../dom.js";
import { plural, seatName, sentence, title } from "../words.js";
import { actionId, mayDo, moveButton, pips, seatHeading, tags } from "./parts.js";

export const kinds = ["rotate", "swap", "free_swap", "play", "transmute", "ability"];
export const stride = 1;

const BADGES = {
  token: ["◉ token", "Rotated last, so it cannot be rotated on the next turn"],
  locked: ["⊘ locked", "Swapped last turn, so it cannot be swapped now"],
  swapped: ["⇄ swapped", "It will be locked on the next turn"],
  played: ["✓ played", "A card can be played once a turn"],
};

export function task({ scene, memory }) {
  if (scene.asked) return "Do you want your character's extra Energy?";
  if (memory.picked) return `Swap ${title(memory.picked)} with which card?`;
  if (!scene.rotated) return "Rotate a card in your row or the center";
  if (!scene.actions_left) return "Use your free swap, or end the turn";
  return `Play a card, transmute or swap: ${plural(scene.actions_left, "action")} left`;
}

export function draw(context) {
  const { scene, viewer, you } = context;
  const near = viewer ?? 0;
  const cards = (names) => names.map((name) => card(context, name, near));
  const home = (seat) =>
    h(
      "section.zone",
      { is: { near: seat === near, far: seat !== near }, "aria-label": `${seatName(seat, you)}: home row` },
      player(context, seat),
      cards(scene.homes[seat]),
    );
  const center = h("section.zone.center", { "aria-label": "Center row" }, cards(scene.center));
  return h("div.duel", {}, home(1 - near), center, home(near));
}

const icon = (item) => h(`i.item.${item}`);
const amounts = (counts, sign = "") =>
  Object.entries(counts).map(([item, count]) =>
    h("span.amount", {}, h("b", {}, `${sign}${count}`), icon(item), h("span.noun", {}, title(item))),
  );

function effect(action) {
  const word = (text) => h("span.word", {}, text);
  const part = (key, lead, sign) =>
    action[key] &&
    h(
      "span.effect",
      {},
      lead && word(lead),
      amounts(action[key], sign),
      action.required.includes(key) && word("in full"),
    );
  const parts = {
    transmute: () => [part("pay"), word("→"), part("gain")],
    trade: () => [part("give", "trade"), part("get", "for")],
  }[action.type]?.() ?? [
    part("pay", "", "−"),
    part("gain", "", "+"),
    part("take", "steal"),
    part("rival_gains", "rival", "+"),
    part("rival_loses", "rival", "−"),
  ];
  return h("span.effect", { role: "img", "aria-label": sentence(action.text) }, parts);
}

const slotOf = (scene, name) => Object.keys(scene.slots).find((slot) => scene.slots[slot] === name);

function card(context, name, near) {
  const { about, scene, legal, refuse, touched, previous } = context;
  const slot = slotOf(scene, name);
  const swap = swapTool(context, name);
  // While a swap is half made, the whole card is its button, and nothing on it can be played.
  const isSwapping = Boolean(legal && context.memory.picked);
  const face = isSwapping ? { ...context, legal: null, refuse: undefined } : context;
  const end = (seat) => {
    const actions = about.legend.cards[name][scene.top_faces[name] === seat ? "top" : "bottom"];
    const id = (index) =>
      seat === scene.player ? actionId(about, "play", { slots: [slot], number: index + 1 }) : undefined;
    const onclick = (event) => {
      if (!refuse || isSwapping || event.target.closest("button")) return;
      if (slot.startsWith("rival")) refuse(`${title(name)} is in your rival's row; swap it to the center first`);
      else if (seat !== near) refuse("that end faces your rival; a rotation turns it toward you");
      else if (!legal) refuse();
    };
    return h(
      "div.end",
      { is: { near: seat === near, far: seat !== near }, onclick },
      h("span.facing", { role: "img", "aria-label": `Faces player ${seat}` }, seat === near ? "▼" : "▲"),
      actions.map((action, index) => moveButton(face, id(index), "action", effect(action))),
    );
  };
  const badges = Object.entries(BADGES)
    .filter(([key]) => [scene[key]].flat().includes(name))
    .map(([key, [text, why]]) => h(`span.badge.${key}`, { title: why }, text));
  const rotate = actionId(about, "rotate", { slots: [slot] });
  const showsRotate = rotate !== undefined && (legal ? !scene.rotated && !isSwapping : context.marks.has(rotate));
  const band = h(
    "div.band",
    {},
    h("h3", {}, title(name)),
    h("span.badges", {}, badges),
    h("span.tools", {}, showsRotate && moveButton(context, rotate, "tool", "↻ Rotate"), swap),
  );
  const is = {
    touched: touched.includes(name),
    turned: previous && previous.top_faces[name] !== scene.top_faces[name],
    picked: context.memory.picked === name,
    swapping: isSwapping,
  };
  const onclick = (event) => isSwapping && !event.target.closest("button") && swap.click();
  return h("article.card", { is, onclick, "aria-label": title(name) }, end(1 - near), band, end(near));
}

function swapTool(context, name) {
  const { about, scene, legal, marks, memory, redraw, play, refuse } = context;
  const swaps = (one, other) =>
    ["free_swap", "swap"]
      .flatMap((kind) => [
        actionId(about, kind, { slots: [slotOf(scene, one), slotOf(scene, other)] }),
        actionId(about, kind, { slots: [slotOf(scene, other), slotOf(scene, one)] }),
      ])
      .filter((action) => action !== undefined);
  const own = Object.values(scene.slots).flatMap((other) => swaps(name, other));
  const labels = own.flatMap((action) => marks.get(action) ?? []);
  const is = { marked: labels.length > 0 };
  if (!legal) return is.marked && h("div.move.tool", { is }, "⇄ Swap", tags(labels));

  const isPicked = memory.picked === name;
  const options = memory.picked && !isPicked ? swaps(memory.picked, name) : own;
  const allowed = options.filter((action) => legal.has(action));
  if (!memory.picked && !scene.rotated && !own.some((action) => legal.has(action))) return null;
  const onclick = () => {
    if (isPicked || (!memory.picked && allowed.length)) {
      memory.picked = isPicked ? null : name;
      redraw();
    } else if (!options.length) refuse("a swap takes one center card and one from a home row");
    else {
      const preferred = memory.savesFreeSwap ? allowed.at(-1) : allowed[0];
      play([allowed.find((action) => marks.has(action)) ?? preferred ?? options.at(-1)]);
    }
  };
  const attributes = {
    type: "button",
    is: { ...is, legal: allowed.length > 0 },
    "aria-label": `Swap ${title(name)}`,
    "aria-pressed": isPicked,
    "data-key": `swap ${name}`,
    "data-kind": "swap",
    onclick,
  };
  return h("button.move.tool", attributes, isPicked ? "Cancel" : memory.picked ? "⇄ Here" : "⇄ Swap", tags(labels));
}

function player(context, seat) {
  const { about, scene, previous, mover, memory } = context;
  const character = about.legend.cards[scene.characters[seat]];
  const id = (kind, number) => (seat === scene.player ? actionId(about, kind, { number }) : undefined);
  const stock = Object.entries(scene.inventories[seat]).map(([item, count]) => {
    const change = count - (previous?.inventories[seat][item] ?? count);
    return h(
      "div.stock",
      {},
      h("span.count", {}, icon(item), count, change !== 0 && h("em", {}, change > 0 ? `+${change}` : `−${-change}`)),
      h("span.noun", {}, title(item)),
      pips(count, about.legend.capacity),
    );
  });
  const onchange = (event) => {
    memory.savesFreeSwap = !event.target.checked;
  };
  const freeSwap = h("input", { type: "checkbox", "data-key": "free swap", checked: !memory.savesFreeSwap, onchange });
  const hasBothSwaps = mayDo(context, "swap") && mayDo(context, "free_swap");
  const budget = [pips(scene.actions_left, 3), `${scene.actions_left} left`];
  return h(
    "div.player",
    {},
    seatHeading(context, seat, scene.asked ? undefined : budget),
    h("p.ability", {}, h("b", {}, title(scene.characters[seat])), ` ${character.ability}.`),
    h("div.stocks", {}, stock),
    h(
      "div.transmutes",
      {},
      character.transmutes.map((each, index) =>
        moveButton(context, id("transmute", index + 1), "action", effect(each)),
      ),
      character.ability_move && moveButton(context, id("ability"), "action", sentence(character.ability_move)),
    ),
    seat === mover && hasBothSwaps && h("label.free-swap", {}, freeSwap, "Use the free swap first"),
  );
}
