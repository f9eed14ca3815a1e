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

/** Replace an element's children. The focus stays on the control with the same `data-key`. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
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
  const box = h(
    "dialog",
    { "aria-label": heading, onclose: () => box.remove() },
    h("header", {}, h("h2", {}, heading), close),
    children,
  );
  document.body.append(box);
  box.showModal();
  return box;
}

/** Call `actions[key]` for keys pressed outside fields and dialogs, until `signal` aborts. */
export function shortcuts(actions, signal) {
  const onKey = (event) => {
    const action = actions[event.key];
    const isTaken = event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]");
    const isInField = event.target.closest(event.key.length > 1 ? "select, input" : "select, input[type=number]");
    if (!action || isTaken || isInField) return;
    event.preventDefault();
    action(event);
  };
  document.addEventListener("keydown", onKey, { signal });
}
