// The recipe tree: one seat's shortest way to the goal, with what it has and lacks.

import { h } from "../dom.js";
import { plural, title } from "../words.js";
import { counts, each, nextSteps, take } from "./opus-cards.js";
import { moveButton } from "./parts.js";

export function recipes(context, seat) {
  const { about, scene, you, memory } = context;
  const { productions } = about.legend;
  const [table, plan] = [counts(scene.tables[seat]), [...scene.plans[seat]]];
  const branch = (name) => {
    const leaf = (label, note) => h("li", {}, h("div.step.done", {}, h("b", {}, label), h("small", {}, note)));
    if (take(table, name)) return leaf(`✓ ${title(name)}`, "on the table");
    const place = plan.findIndex((action) => productions[action].output === name);
    if (place < 0) return leaf(title(name), "as a byproduct");
    const [action] = plan.splice(place, 1);
    const inputs = each(productions[action].from_table).map(branch);
    return h("li", {}, step(context, seat, action, false), inputs.length > 0 && h("ul", {}, inputs));
  };
  const others = productions.map((_, action) => action).filter((action) => !scene.plans[seat].includes(action));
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
    h("h2", {}, `${seat === you ? "Your" : `Player ${seat}'s`} shortest way`),
    h("p.muted", {}, `${plural(scene.plans[seat].length, "production")} to go. ✓ is held, and ✗ is lacking.`),
    h("ul.tree", {}, branch(about.options.goal)),
    h(
      "details",
      { open: memory.showsAll, ontoggle },
      h("summary", { "data-key": "other recipes" }, `Other recipes (${others.length})`),
      memory.showsAll && others.sort((a, b) => lacking(a) - lacking(b)).map((id) => step(context, seat, id, true)),
    ),
  );
}

function needs({ about, scene }, seat, action, withTable) {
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
