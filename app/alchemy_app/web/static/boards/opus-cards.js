// Opus's cards, and sums over them. Counts are Maps, since a card may be called "constructor".

import { h } from "../dom.js";
import { title } from "../words.js";

export const counts = (cards) => new Map(Object.entries(cards));
export const each = (cards) => Object.entries(cards).flatMap(([name, count]) => Array(count).fill(name));

/** Take one of `name` from `held`, if it has one. */
export function take(held, name) {
  const isThere = held.get(name) > 0;
  if (isThere) held.set(name, held.get(name) - 1);
  return isThere;
}

/** All that these productions play from the hand. */
export const played = (about, actions) => actions.flatMap((id) => each(about.legend.productions[id].from_hand));

/** Counts from a list of names. */
export function tally(names) {
  const found = new Map();
  for (const name of names) found.set(name, (found.get(name) ?? 0) + 1);
  return found;
}

/** A seat's shortest way. The person's own leads to what they aim at, and suits their hand. */
export const planOf = ({ scene, course, you }, seat) => (seat === you && course?.plan) || scene.plans[seat];

/** The steps of that way whose substances lie on the seat's table already. */
export function nextSteps(context, seat) {
  const { about, scene } = context;
  const isDue = (action) => {
    const table = counts(scene.tables[seat]);
    return each(about.legend.productions[action].from_table).every((name) => take(table, name));
  };
  return [...new Set(planOf(context, seat))].filter(isDue);
}

export const glyph = (about, name) => h(`i.glyph.${about.legend.kinds[name]}`);

export const chip = (about, name, count = 1) =>
  h("span.chip", { title: purpose(about, name) }, glyph(about, name), count > 1 && `${count} × `, title(name));

export const chips = (about, cards) => Object.entries(cards).map(([name, count]) => chip(about, name, count));

function recipe(production) {
  const { output, procedure, from_hand, from_table } = production;
  const inputs = Object.entries({ ...from_table, ...from_hand }).filter(
    ([name]) => ![output, procedure].includes(name),
  );
  const names = inputs.map(([name, count]) => (count > 1 ? `${count} ` : "") + title(name));
  return `${title(procedure)} of ${names.join(", ")}`;
}

/** What a card does: a substance's recipe, or what another card helps to make. Those of `plan` come first. */
export function purpose(about, name, plan = []) {
  const { productions, kinds } = about.legend;
  const ranked = [...plan.map((action) => productions[action]), ...productions].filter((one) => !one.byproduct);
  if (kinds[name] === "substance") return recipe(ranked.find((one) => one.output === name));
  const uses = [...new Set(ranked.filter((one) => Object.hasOwn(one.from_hand, name)).map((one) => title(one.output)))];
  if (!uses.length) return "In no recipe";
  return `For ${uses.slice(0, 2).join(", ")}${uses.length > 2 ? ` and ${uses.length - 2} more` : ""}`;
}
