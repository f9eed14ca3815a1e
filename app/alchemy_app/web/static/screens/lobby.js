// The first screen: start a game, go on with one, or open a record.

import { button, choice, fill, h } from "../dom.js";
import { ask } from "../server.js";
import { shell, showRules } from "../shell.js";
import { agentChoices, sentence, title } from "../words.js";
import { FIRST_FILES, fileLists } from "./files.js";

export async function showLobby(frame, signal) {
  const lobby = await ask(`lobby?most=${FIRST_FILES + 1}`);
  if (signal.aborted) return;
  const intro = h(
    "div.intro",
    {},
    h("h1", {}, "Take a seat"),
    h("p", {}, "Play against an agent, watch agents play, or go through a recorded game move by move."),
  );
  shell(frame, h("div.lobby", {}, intro, newGame(lobby.games), fileLists(lobby)));
}

function newGame(games) {
  const [form, problem] = [h("section.panel.new-game"), h("p.problem", { role: "alert" })];
  // `picks` and `agents` hold what the person chose. It applies to all cards that allow it.
  const state = { isWatching: false, seat: 0, picks: {}, agents: [] };
  const update = (changes) => {
    Object.assign(state, changes);
    render();
  };
  const useGame = (game) => update({ game, cards: game === state.game ? state.cards : game.card_sets[0] });
  const useCards = (cards) => {
    const isLost = ({ name, values }) => name in state.picks && !values.includes(state.picks[name]);
    update({ cards });
    const lost = cards.settings
      .filter(isLost)
      .map(({ name, label }) => `${title(String(state.picks[name]))} as “${label}”`);
    if (lost.length) problem.textContent = `These cards do not allow ${lost.join(" or ")}.`;
  };
  const valueFor = ({ name, values, default: usual }) =>
    values.includes(state.picks[name]) ? state.picks[name] : usual;
  const options = () => Object.fromEntries(state.cards.settings.map((setting) => [setting.name, valueFor(setting)]));
  const seats = () => Array.from({ length: options().num_players ?? state.cards.players }, (_, seat) => seat);
  const agentAt = (seat) => {
    const picked = state.agents[state.isWatching ? seat : 0];
    return state.cards.agents.includes(picked) ? picked : state.cards.agents[0];
  };
  const start = async (event) => {
    const { game, cards, isWatching } = state;
    const names = seats().map((seat) => (!isWatching && seat === state.seat ? "human" : agentAt(seat)));
    event.target.disabled = true;
    try {
      const body = { game: game.id, cards: cards.name, options: options(), seats: names };
      location.hash = `table/${(await ask("tables", body, "Dealing")).id}`;
    } catch (error) {
      problem.textContent = sentence(error.message);
      event.target.disabled = false;
      event.target.focus();
    }
  };
  const render = () => {
    const { game, cards, isWatching } = state;
    state.seat = Math.min(state.seat, seats().length - 1);
    problem.textContent = "";
    const tile = (each) =>
      h(
        `button.tile.for-${each.board}`,
        { type: "button", "aria-pressed": each === game, "data-key": each.id, onclick: () => useGame(each) },
        h("span.art", { "aria-hidden": true }, h("i"), h("i"), h("i")),
        h("b", {}, each.title),
        h("span", {}, each.blurb),
      );
    const mode = (label, value) =>
      button(label, () => update({ isWatching: value }), { "aria-pressed": isWatching === value });
    const setting = ({ name, label, values, notes }) => {
      const named = values.map((value, index) => [
        value,
        title(String(value)) + (notes[index] ? `: ${notes[index]}` : ""),
      ]);
      return choice(label, named, options()[name], (value) => update({ picks: { ...state.picks, [name]: value } }));
    };
    const agent = (label, seat) =>
      choice(label, agentChoices(cards.agents, game), agentAt(seat), (name) =>
        update({ agents: Object.assign([], state.agents, { [seat]: name }) }),
      );
    const cardSets = game.card_sets.map((each) => [each, /^\w+$/.test(each.name) ? title(each.name) : each.name]);
    const places = seats().map((seat) => [seat, `Player ${seat}${seat ? "" : " (starts)"}`]);
    fill(
      form,
      h("div.tiles", {}, games.map(tile)),
      h("div.segments", { role: "group", "aria-label": "Mode" }, mode("Play", false), mode("Watch", true)),
      h(
        "div.fields",
        {},
        cardSets.length > 1 && choice("Cards", cardSets, cards, useCards),
        cards.settings.map(setting),
        isWatching
          ? seats().map((seat) => agent(`Player ${seat}`, seat))
          : [agent("Opponent", 0), choice("Your seat", places, state.seat, (seat) => update({ seat }))],
      ),
      h(
        "div.controls",
        {},
        button("Start", start, { is: { primary: true }, "data-once": true }),
        game.rules.length > 0 && button("Rules", () => showRules(game)),
        problem,
      ),
    );
  };
  useGame(games[0]);
  return form;
}
