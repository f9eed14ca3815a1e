// What a person tells fast-forward: a substance to work toward, and cards to keep.

import { button, choice, h } from "../dom.js";
import { title } from "../words.js";
import { needs } from "./opus-recipes.js";

export function aim(context) {
  const { about, course, you, setAim } = context;
  const { kinds, productions } = about.legend;
  const substances = Object.keys(kinds).filter((name) => kinds[name] === "substance");
  const targets = [[null, "Each next step to the goal"], ...substances.sort().map((name) => [name, title(name)])];
  const [next] = course.plan;
  const lacking = needs(context, you, next, false).flatMap(([name, isHeld]) => (isHeld ? [] : [name]));
  return h(
    "div.aim",
    {},
    choice("Work toward", targets, course.target, (target) => setAim(() => ({ target }))),
    h(
      "p.lacks",
      {},
      course.plan.length > 1 ? "First " : "",
      h("b", {}, title(productions[next].output)),
      lacking.length ? `: you lack ${lacking.join(", ")}.` : ": you hold all that it takes.",
    ),
  );
}

/** `copy` counts the cards of this name in the hand, from 1. The kept ones are the first. */
export function keepToggle({ course, setAim }, name, copy) {
  const isKept = course.keep.filter((each) => each === name).length >= copy;
  const copies = Array(isKept ? copy - 1 : copy).fill(name);
  const toggle = () => setAim((keep) => ({ keep: [...keep.filter((each) => each !== name), ...copies] }));
  const attributes = { "aria-pressed": isKept, "aria-label": `Keep ${title(name)}`, "data-key": `keep ${name}` };
  return button(isKept ? "✓ Kept" : "Keep", toggle, { ...attributes, is: { keep: true } });
}
