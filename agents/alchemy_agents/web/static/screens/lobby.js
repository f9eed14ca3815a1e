// The first screen: start a game, go on with one, or open a record.

import { button, choice, fill, h, panel } from "../dom.js";
import { ask } from "../server.js";
import { shell, showRules } from "../shell.js";
import { plural, sentence, title } from "../words.js";

const PAGE = 6;

export async function showLobby(frame, signal) {
  const { games, files, upload_limit } = await ask("lobby");
  if (signal.aborted) return;
  const saved = files.filter((file) => file.resume);
  const records = files.filter((file) => !file.resume);
  const intro = h(
    "div.intro",
    {},
    h("h1", {}, "Take a seat"),
    h("p", {}, "Play against an agent, watch agents play, or go through a recorded game move by move."),
  );
  const lists = h(
    "div.lists",
    {},
    saved.length > 0 && panel("Continue", fileList(saved, games, "table")),
    panel("Review", fileList(records, games, "review"), uploader(upload_limit)),
  );
  shell(frame, h("div.lobby", {}, intro, newGame(games), lists));
}

function newGame(games) {
  const [form, problem] = [h("section.panel.new-game"), h("p.problem", { role: "alert" })];
  const state = { isWatching: false, seat: 0 };
  const update = (changes) => {
    Object.assign(state, changes);
    render();
  };
  const useCards = (cards) => {
    const options = Object.fromEntries(cards.settings.map((setting) => [setting.name, setting.default]));
    update({ cards, options, agents: [] });
  };
  const useGame = (game) => {
    state.game = game;
    useCards(game.card_sets[0]);
  };
  const seats = () => Array.from({ length: state.options.num_players ?? state.cards.players }, (_, seat) => seat);
  const agentAt = (seat) => state.agents[state.isWatching ? seat : 0] ?? state.cards.agents[0];
  const start = async (event) => {
    const { game, cards, options, isWatching } = state;
    const names = seats().map((seat) => (!isWatching && seat === state.seat ? "human" : agentAt(seat)));
    event.target.disabled = true;
    try {
      const { id } = await ask("tables", { game: game.id, cards: cards.name, options, seats: names }, "Dealing");
      location.hash = `table/${id}`;
    } catch (error) {
      problem.textContent = sentence(error.message);
      event.target.disabled = false;
    }
  };
  const render = () => {
    const { game, cards, options, isWatching } = state;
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
      return choice(label, named, options[name], (value) => update({ options: { ...options, [name]: value } }));
    };
    const agent = (label, seat) => {
      const named = cards.agents.map((name) => [name, name]);
      return choice(label, named, agentAt(seat), (name) => {
        state.agents[seat] = name;
      });
    };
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

function fileList(files, games, screen) {
  const box = h("div");
  const entry = (file) => {
    const players = file.agents.map((name) => (name === "human" ? "you" : name));
    const result = file.winner === null ? "no winner" : `${players[file.winner]} won`;
    const facts = [
      file.games > 1 ? plural(file.games, "game") : plural(file.moves, "move"),
      file.games === 1 && file.finished && result,
      new Date(file.time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    ];
    const name = games.find((game) => game.id === file.game)?.title ?? file.game;
    const link = h(
      "a",
      { href: `#${screen}/${file.id}`, "data-key": file.id },
      h("span", {}, h("b", {}, name), ` ${players.join(" · ")}`),
      h("small", {}, facts.filter(Boolean).join(" · ")),
      h("small", {}, file.name),
    );
    return h("li", {}, link);
  };
  const show = (count) =>
    fill(
      box,
      files.length
        ? h("ul.files", {}, files.slice(0, count).map(entry))
        : h("p.muted", {}, "Finished games appear here."),
      files.length > count && button("Show more", () => show(count * 4)),
    );
  show(PAGE);
  return box;
}

function uploader(limit) {
  const problem = h("p.problem", { role: "alert" });
  const size = `${limit / 2 ** 20} MiB`;
  const onchange = async ({ target }) => {
    const [file] = target.files;
    if (!file) return;
    try {
      if (file.size > limit) throw new Error(`the file is over the limit of ${size}`);
      location.hash = `review/${(await ask("uploads", file, "Checking the file")).id}`;
    } catch (error) {
      problem.textContent = `Cannot open ${file.name}: ${error.message}`;
      target.value = "";
    }
  };
  const input = h("input", { type: "file", accept: ".jsonl,.json", onchange });
  return [h("label.field.upload", {}, h("span", {}, `Open a record file, up to ${size}`), input), problem];
}
