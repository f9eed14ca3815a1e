// Building pages. Strings only ever become text nodes, so no name or message can be markup.

/** An element. `tag` may carry classes, as in "div.card.dim"; attributes that start with "on" are listeners. */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const isShape = ["svg", "path"].includes(name);
  const element = isShape ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (key === "is") element.classList.add(...Object.keys(value).filter((each) => value[each]));
    else if (key.startsWith("aria-") && typeof value === "boolean") element.setAttribute(key, value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(9).filter((child) => child !== false && child != null && child !== "");

const withKey = (root, key) => [...root.querySelectorAll(`[data-key="${CSS.escape(key)}"]`)];
const lostFocus = new WeakMap();

/** A function that gives the focus back to the control in `root` that has it now, or to one that has replaced it. */
function focusKeeper(root) {
  const { activeElement: held } = document;
  if (held === root) return lostFocus.get(root);
  const key = root.contains(held) && held.dataset.key;
  if (!key) return undefined;
  const place = withKey(root, key).indexOf(held);
  const restore = () => {
    const twins = withKey(root, key);
    // While the control is gone, as in a rival's turn, `root` holds the focus for it.
    if (!twins.length && root !== document.body) {
      root.tabIndex = -1;
      lostFocus.set(root, restore);
    }
    (twins[place] ?? twins.at(-1) ?? root).focus({ preventScroll: true });
  };
  return restore;
}

/** Replace an element's children. The focus stays on the control with the same `data-key`. */
export function fill(parent, ...children) {
  const restoreFocus = focusKeeper(parent);
  parent.replaceChildren(...present(children));
  restoreFocus?.();
}

export const button = (label, onclick, more) =>
  h("button.button", { type: "button", "data-key": label, onclick, ...more }, label);

/** A labelled list. `options` are pairs of a value and its text. */
export function choice(label, options, chosen, onpick) {
  const onchange = (event) => onpick(options[event.target.selectedIndex][0]);
  const entries = options.map(([value, text]) => h("option", { selected: value === chosen }, text));
  const select = h("select", { onchange, "data-key": label, "aria-label": label }, entries);
  return h("label.field", {}, h("span", {}, label), select);
}

export const panel = (heading, ...children) => h("section.panel", {}, h("h2", {}, heading), children);

/** Open a modal dialog, which is removed when it closes. */
export function dialog(heading, ...children) {
  const close = button("Close", () => box.close());
  const restoreFocus = focusKeeper(document.activeElement.closest(".board") ?? document.body);
  const onclose = () => {
    box.remove();
    restoreFocus?.();
  };
  const box = h("dialog", { "aria-label": heading, onclose }, h("header", {}, h("h2", {}, heading), close), children);
  document.body.append(box);
  box.showModal();
  return box;
}

/** Call `actions[key]` until `signal` aborts. Letters count in either case. A closed menu keeps only ↑ and ↓. */
export function shortcuts(actions, signal) {
  const onKey = (event) => {
    const action = actions[event.key?.length === 1 ? event.key.toLowerCase() : event.key];
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]");
    if (!action || isTaken || (event.key.length > 1 && event.target.closest("input[type=number]"))) return;
    event.preventDefault();
    action(event);
  };
  document.addEventListener("keydown", onKey, { signal });
}
