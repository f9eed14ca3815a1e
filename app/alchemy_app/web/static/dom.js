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

const TYPING_PAUSE = 1000; // milliseconds, after which a letter begins a new word
let typed = {};
let isPointing = false;
document.addEventListener("pointerdown", () => (isPointing = true), true);
document.addEventListener("keydown", () => (isPointing = false), true);

/** Pick an entry by its first letters. The browser's own search would start again whenever the list is redrawn. */
function typeInto(select, event) {
  const goesOn = typed.key === select.dataset.key && event.timeStamp - typed.time < TYPING_PAUSE;
  const isLetter = event.key?.length === 1 && !(event.ctrlKey || event.metaKey || event.altKey);
  if (!isLetter || (event.key === " " && !goesOn)) return;
  event.preventDefault();
  event.stopPropagation();
  const text = (goesOn ? typed.text : "") + event.key.toLowerCase();
  typed = { key: select.dataset.key, time: event.timeStamp, text };
  // One letter, even if it is repeated, goes on to the next entry that begins with it.
  const isCycling = new Set(text).size === 1;
  const after = isCycling ? [...select.options].slice(select.selectedIndex + 1) : [];
  const fits = (option) => option.text.toLowerCase().startsWith(isCycling ? text[0] : text);
  const found = [...after, ...select.options].find(fits);
  if (!found) return;
  found.selected = true;
  select.dispatchEvent(new Event("change"));
}

/** A labelled list. `options` are pairs of a value and its text. `notes` are shown under it. */
export function choice(label, options, chosen, onpick, ...notes) {
  const onchange = () => {
    if (isPointing) select.blur(); // or it would take the letters that are meant as shortcuts
    onpick(options[select.selectedIndex][0]);
  };
  const onkeydown = (event) => typeInto(select, event);
  const entries = options.map(([value, text]) => h("option", { selected: value === chosen }, text));
  const select = h("select", { onchange, onkeydown, "data-key": label, "aria-label": label }, entries);
  return h("div.field", {}, h("label", {}, h("span", {}, label), select), notes);
}

/** Say why something failed, in an element that stands beside its control. */
export function complain(problem, words) {
  problem.textContent = words;
  problem.scrollIntoView({ block: "nearest" });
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

/** Call `actions[key]` until `signal` aborts. Letters count in either case, but a list that has the focus keeps them. */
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
