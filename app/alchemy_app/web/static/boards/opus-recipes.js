// The recipe tree: one seat's shortest way to the goal or to what the person aims at, with what it has and lacks.

import { h } from "../dom.js";
import { plural, title } from "../words.js";
import { counts, each, nextSteps, planOf, take } from "./opus-cards.js";
import { moveButton } from "./parts.js";

export function recipes(context, seat) {
  const { about, scene, you, memory, course } = context;
  const { productions } = about.legend;
  const [table, way] = [counts(scene.tables[seat]), planOf(context, seat)];
  const [end, plan] = [course?.end ?? about.options.goal, [...way]];
  const branch = (name, isEnd) => {
    const leaf = (label, note) => h("li", {}, h("div.step.done", {}, h("b", {}, label), h("small", {}, note)));
    if (!(isEnd && way.length) && take(table, name)) return leaf(`✓ ${title(name)}`, "on the table");
    const makes = ({ output, byproduct }) => output === name || (isEnd && byproduct === name);
    const place = plan.findIndex((action) => makes(productions[action]));
    if (place < 0) return leaf(title(name), "as a byproduct");
    const [action] = plan.splice(place, 1);
    const inputs = each(productions[action].from_table).map((input) => branch(input, false));
    return h("li", {}, step(context, seat, action, false), inputs.length > 0 && h("ul", {}, inputs));
  };
  const others = productions.map((_, action) => action).filter((action) => !way.includes(action));
  const lacking = (action) => needs(context, seat, action, true).filter(([, isHeld]) => !isHeld).length;
  const ontoggle = (event) => {
    if (memory.showsAll === event.target.open) return;
    memory.showsAll = event.target.open;
    context.redraw();
  };
  memory.showsAll ??= others.length < 10;
  return h(
    "section.panel.recipes",
    {},
    h("h2", {}, `${seat === you ? "Your" : `Player ${seat}'s`} shortest way to ${title(end)}`),
    h("p.muted", {}, `${plural(way.length, "production")} to go. ✓ is held, and ✗ is lacking.`),
    h("ul.tree", {}, branch(end, true)),
    h(
      "details",
      { open: memory.showsAll, ontoggle },
      h("summary", { "data-key": "other recipes" }, `Other recipes (${others.length})`),
      memory.showsAll && others.sort((a, b) => lacking(a) - lacking(b)).map((id) => step(context, seat, id, true)),
    ),
  );
}

export function needs({ about, scene }, seat, action, withTable) {
  const { from_hand, from_table } = about.legend.productions[action];
  const check = (cards, held, suffix) => each(cards).map((name) => [title(name) + suffix, take(held, name)]);
  return [
    ...check(from_hand, counts(scene.hands[seat]), ""),
    ...check(withTable ? from_table : {}, counts(scene.tables[seat]), " (table)"),
  ];
}

function step(context, seat, action, withTable) {
  const { output, byproduct } = context.about.legend.productions[action];
  const isNext = nextSteps(context, seat).includes(action);
  const list = needs(context, seat, action, withTable).map(([name, isHeld]) =>
    h("span.need", { is: { met: isHeld } }, `${isHeld ? "✓" : "✗"} ${name}`),
  );
  return moveButton(
    context,
    seat === context.scene.player ? action : undefined,
    "step",
    h("b", {}, title(output), byproduct && ` + ${title(byproduct)}`),
    context.legal?.has(action) ? h("small", {}, "ready: produce it") : isNext && h("small.needed", {}, "★ next"),
    h("span.needs", {}, list),
  );
}
