// The first screen: start a game, go on with one, or open a record.

import { button, choice, complain, fill, h } from "../dom.js";
import { ask } from "../server.js";
import { shell, showRules } from "../shell.js";
import { agentChoices, sentence, title } from "../words.js";
import { FIRST_FILES, fileLists } from "./files.js";
import { Setup } from "./setup.js";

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
  const setup = new Setup(games);
  const set = (changes) => render(setup.set(changes));
  const setOwn = (changes) => render(setup.setOwn(changes));
  const useCards = (cards) => {
    const { picks } = setup.own;
    setOwn({ cards: cards.name });
    const lost = cards.settings
      .filter(({ name, values }) => name in picks && !values.includes(picks[name]))
      .map(({ name, label }) => `${title(String(picks[name]))} as “${label}”`);
    if (lost.length) complain(problem, `These cards do not allow ${lost.join(" or ")}.`);
  };
  const start = async ({ target }) => {
    const { request } = setup;
    // Seats that the game does not have are forgotten, or more players would bring back an agent unseen.
    if (setup.isWatching) setup.setOwn({ watched: request.seats });
    target.disabled = true;
    try {
      location.hash = `table/${(await ask("tables", request, "Dealing")).id}`;
    } catch (error) {
      complain(problem, `${sentence(error.message)}.`);
      target.disabled = false;
      target.focus();
    }
  };
  const render = () => {
    const { game, cards, isWatching, options, seats } = setup;
    problem.textContent = "";
    const tile = (each) =>
      h(
        `button.tile.for-${each.board}`,
        { type: "button", "aria-pressed": each === game, "data-key": each.id, onclick: () => set({ game: each.id }) },
        h("span.art", { "aria-hidden": true }, h("i"), h("i"), h("i")),
        h("b", {}, each.title),
        h("span", {}, each.blurb),
      );
    const mode = (label, value) =>
      button(label, () => set({ isWatching: value }), { "aria-pressed": isWatching === value });
    const setting = ({ name, label, values, notes }) => {
      const named = values.map((value, index) => [
        value,
        title(String(value)) + (notes[index] ? `: ${notes[index]}` : ""),
      ]);
      return choice(label, named, options[name], (value) => setOwn({ picks: { ...setup.own.picks, [name]: value } }));
    };
    const caveats = ask("caveats", setup.request, null).catch(() => ({})); // Start says what is wrong
    const agent = (label, seat) => {
      const [name, caveat] = [setup.agentAt(seat), h("small.caveat")];
      caveats.then((answer) => fill(caveat, answer.caveats?.[name]));
      const line = h("small", {}, cards.lines[cards.agents.indexOf(name)]);
      const onpick = (picked) => render(setup.setAgent(seat, picked));
      return choice(label, agentChoices(cards.agents, game), name, onpick, line, caveat);
    };
    const cardSets = game.card_sets.map((each) => [each, /^\w+$/.test(each.name) ? title(each.name) : each.name]);
    const places = seats.map((seat) => [seat, `Player ${seat}${seat ? "" : " (starts)"}`]);
    fill(
      form,
      h("div.tiles", {}, games.map(tile)),
      h("div.segments", { role: "group", "aria-label": "Mode" }, mode("Play", false), mode("Watch", true)),
      h(
        "div.fields",
        {},
        isWatching ? seats.map((seat) => agent(`Player ${seat}`, seat)) : agent("Opponent", 0),
        cardSets.length > 1 && choice("Cards", cardSets, cards, useCards, h("small", {}, cards.line)),
        !isWatching && choice("Your seat", places, setup.seat, (seat) => setOwn({ seat })),
        cards.settings.map(setting),
      ),
      h(
        "div.controls",
        {},
        button("Start", start, { is: { primary: true } }),
        game.rules.length > 0 && button("Rules", () => showRules(game)),
        problem,
      ),
    );
  };
  render();
  return form;
}
