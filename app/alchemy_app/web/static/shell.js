// What every screen has: the bar at the top, the theme and the rules.

import { button, dialog, fill, h } from "./dom.js";

// A second click or a held key would land on whatever the first one put in that place.
// Only a control that is made for repeating, such as a review's arrows, has `data-repeats`.
const once = (isRepeat) => (event) => {
  if (!isRepeat(event) || event.target.closest("[data-repeats], input, select")) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.target.closest("button")) document.dispatchEvent(new Event("repeated"));
};
const onClick = once((event) => event.detail > 1);
const onKey = once((event) => event.repeat && event.key === "Enter");
document.addEventListener("click", onClick, true);
document.addEventListener("keydown", onKey, true);

/** Lay out a screen. Only the app passes `home`, and `onTheme` to remember the choice. */
export function shell({ home, about, label, onTheme }, ...content) {
  const switchTheme = () => {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    onTheme?.(root.dataset.theme);
  };
  document.title = [about?.title, label, "Alchemy"].filter(Boolean).join(" · ");
  const bar = h(
    "header.top",
    {},
    h(home ? "a.brand" : "span.brand", { href: home }, h("i.emblem"), "Alchemy"),
    about && h("h1", {}, about.title, h("small", {}, label)),
    h("nav", {}, about?.rules.length > 0 && button("Rules", () => showRules(about)), button("Theme", switchTheme)),
  );
  fill(document.body, bar, h("main", {}, content));
  scrollTo(0, 0);
}

export function showRules(about) {
  const entries = about.rules.map(([heading, text]) => [h("dt", {}, heading), h("dd", {}, text)]);
  dialog(`How to play ${about.title}`, h("dl.rules", {}, entries));
}

export const keyHelp = (keys) =>
  h(
    "p.keys",
    {},
    Object.entries(keys).map(([key, what]) => h("span", {}, h("kbd", {}, key), what)),
  );
