// The builder for offers. The server judges each change, so that no offer is built that cannot be made.

import { button, choice, dialog, fill, h } from "../dom.js";
import { title } from "../words.js";
import { counts, glyph, nextSteps, played, take } from "./opus-cards.js";
import { actionId } from "./parts.js";

export function buildOffer(context) {
  const { about, scene, you, play, consider } = context;
  const isPair = about.options.offers === "pairs";
  const rivals = scene.tables.map((_, seat) => seat).filter((seat) => seat !== you);
  const [body, whom, problem] = [h("div.builder"), h("div"), h("p.problem", { role: "alert" })];
  let offer = { give: [], ask: [], target: 0 };
  let pending = Promise.resolve();

  /** Undefined until it has enough cards. */
  const actionsOf = ({ give, ask, target }) => {
    if (isPair ? !give.length || !ask.length : !give.length && !ask.length) return undefined;
    if (isPair) return [actionId(about, "offer", { cards: [give[0].name, ask[0].name], target: 0 })];
    const steps = (kind, cards) =>
      cards.map(({ place, name }) => actionId(about, kind, { cards: [name], slots: [place] }));
    return [...steps("give", give), ...steps("ask", ask), actionId(about, "propose", { target })];
  };
  const inTurn = (work) => {
    pending = pending.then(work);
  };
  const change = (changes) =>
    inTurn(async () => {
      const next = { ...offer, ...changes() };
      const refusal = actionsOf(next) && (await consider(actionsOf(next)));
      if (!refusal) offer = next;
      render(refusal);
    });

  const hand = counts(scene.hands[you]);
  const lacked = new Set(played(about, nextSteps(context, you)).filter((name) => !take(hand, name)));
  const onTables = (seats) => (isPair ? [] : [...new Set(seats.flatMap((seat) => Object.keys(scene.tables[seat])))]);
  const others = Object.keys(about.legend.kinds).filter((name) => !lacked.has(name));

  const pick = (label, key, onclick, name, repeats = false) =>
    h("button.chip", { type: "button", "data-key": key, "data-repeats": repeats, onclick }, glyph(about, name), label);
  const shelf = (heading, side, place, names) => {
    const add = (name) => () => change(() => ({ [side]: [...(isPair ? [] : offer[side]), { place, name }] }));
    const picks = names.map((name) => pick(title(name), `${side} ${place} ${name}`, add(name), name, true));
    return names.length > 0 && [h("h4", {}, heading), h("div.chips", {}, picks)];
  };
  const tray = (side) => {
    const remove = (card) => () => change(() => ({ [side]: offer[side].filter((other) => other !== card) }));
    const picks = offer[side].map((card) =>
      pick(`${title(card.name)}${card.place === "table" ? " (table)" : ""} ✕`, `${side} tray`, remove(card), card.name),
    );
    return h(
      "div.chips.tray",
      {},
      picks.length ? picks : h("span.muted", {}, isPair ? "Pick one card" : "Nothing yet"),
    );
  };
  const send = async () => {
    if (!box.open) return;
    const actions = actionsOf(offer);
    const refusal = actions ? await play(actions) : isPair ? "Pick a card on each side." : "Pick at least one card.";
    if (refusal) render(refusal);
    else box.close();
  };
  const seats = scene.tables.length;
  const targets = [[0, "Everyone"], ...rivals.map((seat) => [(seat - you + seats) % seats, `Player ${seat}`])];
  const render = (refusal) => {
    problem.textContent = refusal || "";
    fill(whom, !isPair && seats > 2 && choice("To", targets, offer.target, (target) => change(() => ({ target }))));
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

  const propose = button("Propose", () => inTurn(send), { is: { primary: true } });
  render();
  const box = dialog("Make an offer", body, h("footer", {}, problem, whom, propose));
}
