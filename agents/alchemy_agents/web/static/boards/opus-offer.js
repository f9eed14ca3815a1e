// The builder for offers. It sends a whole offer at once, and the server judges it.

import { button, choice, dialog, fill, h } from "../dom.js";
import { title } from "../words.js";
import { counts, glyph, nextSteps, played, take } from "./opus-cards.js";
import { actionId } from "./parts.js";

export function buildOffer(context) {
  const { about, scene, you, play } = context;
  const isPair = about.options.offers === "pairs";
  const rivals = scene.tables.map((_, seat) => seat).filter((seat) => seat !== you);
  const sides = { give: [], ask: [] };
  const [body, problem] = [h("div.builder"), h("p.problem", { role: "alert" })];
  let target = 0;

  const hand = counts(scene.hands[you]);
  const lacked = new Set(played(about, nextSteps(context, you)).filter((name) => !take(hand, name)));
  const onTables = (seats) => (isPair ? [] : [...new Set(seats.flatMap((seat) => Object.keys(scene.tables[seat])))]);
  const others = Object.keys(about.legend.kinds).filter((name) => !lacked.has(name));

  const pick = (label, key, onclick, name) =>
    h("button.chip", { type: "button", "data-key": key, onclick }, glyph(about, name), label);
  const shelf = (heading, side, place, names) => {
    const add = (name) => () => {
      sides[side] = [...(isPair ? [] : sides[side]), { place, name }];
      render();
    };
    const picks = names.map((name) => pick(title(name), `${side} ${place} ${name}`, add(name), name));
    return names.length > 0 && [h("h4", {}, heading), h("div.chips", {}, picks)];
  };
  const tray = (side) => {
    const remove = (index) => () => {
      sides[side].splice(index, 1);
      render();
    };
    const picks = sides[side].map(({ place, name }, index) =>
      pick(`${title(name)}${place === "table" ? " (table)" : ""} ✕`, `${side} ${index}`, remove(index), name),
    );
    return h(
      "div.chips.tray",
      {},
      picks.length ? picks : h("span.muted", {}, isPair ? "Pick one card" : "Nothing yet"),
    );
  };
  const send = async () => {
    const [give, ask] = Object.values(sides);
    if (isPair ? !give.length || !ask.length : !give.length && !ask.length) {
      problem.textContent = isPair ? "Pick a card on each side." : "Pick at least one card.";
      return;
    }
    const steps = (side) =>
      sides[side].map(({ place, name }) => actionId(about, side, { cards: [name], slots: [place] }));
    const actions = isPair
      ? [actionId(about, "offer", { cards: [give[0].name, ask[0].name], target: 0 })]
      : [...steps("give"), ...steps("ask"), actionId(about, "propose", { target })];
    const refusal = await play(actions);
    if (refusal) problem.textContent = refusal;
    else box.close();
  };
  const render = () => {
    problem.textContent = "";
    fill(
      body,
      h(
        "section",
        { "aria-label": "You give" },
        h("h3", {}, "You give"),
        tray("give"),
        shelf("From your hand", "give", "hand", Object.keys(scene.hands[you])),
        shelf("From your table", "give", "table", onTables([you])),
      ),
      h(
        "section",
        { "aria-label": "You ask for" },
        h("h3", {}, "You ask for"),
        tray("ask"),
        shelf("Lacking for your next steps", "ask", "hand", [...lacked]),
        shelf("From a rival's table", "ask", "table", onTables(rivals)),
        shelf("Other cards", "ask", "hand", others),
      ),
    );
  };

  const seats = scene.tables.length;
  const targets = [[0, "Everyone"], ...rivals.map((seat) => [(seat - you + seats) % seats, `Player ${seat}`])];
  const whom = choice("To", targets, 0, (picked) => {
    target = picked;
  });
  const propose = button("Propose", send, { is: { primary: true }, "data-once": true });
  render();
  const box = dialog("Make an offer", body, h("footer", {}, problem, !isPair && seats > 2 && whom, propose));
}
