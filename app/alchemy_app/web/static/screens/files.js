// The start page's lists: saved games to go on with, and records to review.

import { button, complain, dialog, fill, h, panel } from "../dom.js";
import { ask } from "../server.js";
import { agentName, plural, sentence } from "../words.js";

export const FIRST_FILES = 6;

/** `files` holds one more of each list than is shown, if there is one. */
export function fileLists({ games, files: first, upload_limit }) {
  const [box, problem] = [h("div.lists"), h("p.problem", { role: "alert" })];
  const shown = { table: FIRST_FILES, review: FIRST_FILES };
  const upload = uploader(upload_limit, problem);
  const attempt = (work) => work().catch((error) => complain(problem, `${sentence(error.message)}.`));
  const reload = async () => render((await ask(`lobby?most=${Math.max(...Object.values(shown)) + 1}`)).files);
  const remove = (file) => askToRemove(file, () => attempt(reload));
  const list = (files, screen) => {
    const more = () => {
      shown[screen] *= 4;
      attempt(reload);
    };
    const agents = files.flatMap((file) => file.agents);
    const entries = files.slice(0, shown[screen]).map((file) => entry(file, games, [...new Set(agents)], remove));
    return [
      files.length ? h("ul.files", {}, entries) : h("p.muted", {}, "Finished games appear here."),
      files.length > shown[screen] && button("Show more", more, { "data-key": `more ${screen}` }),
    ];
  };
  const render = (files) => {
    const [saved, records] = [true, false].map((resume) => files.filter((file) => file.resume === resume));
    problem.textContent = "";
    fill(
      box,
      saved.length > 0 && panel("Continue", list(saved, "table")),
      panel("Review", list(records, "review"), upload, problem),
    );
  };
  render(first);
  return box;
}

function askToRemove(file, onRemoved) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = async () => {
    try {
      await ask(`files/${file.id}/remove`, {});
      question.close();
      onRemoved();
    } catch (error) {
      complain(problem, `It could not be removed: ${error.message}.`);
    }
  };
  const content = gameCount(file) + (file.has_transcript ? ", and the language model's transcript" : "");
  const question = dialog(
    file.games > 1 ? `Remove these ${plural(file.games, "game")}?` : "Remove this game?",
    h("p", {}, `This deletes ${file.name} for good, with its ${content}.`),
    h("footer", {}, problem, button("Remove", confirm, { is: { primary: true } })),
  );
}

const gameCount = (file) => plural(file.games, "game") + (file.cut_off ? " and one more that is cut off" : "");

function entry(file, games, agents, remove) {
  const about = games.find((game) => game.id === file.game);
  const players = file.agents.map((name) => (name === "human" ? "you" : agentName(name, about, agents)));
  const won = file.winner === null ? "no winner" : `${players[file.winner]} won`;
  const facts = [
    file.games > 1 || file.cut_off ? gameCount(file) : plural(file.moves, "move"),
    file.games === 1 && file.finished && (file.forfeit === null ? won : `${players[file.forfeit]} forfeited`),
    new Date(file.time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  ];
  const link = h(
    "a",
    { href: `#${file.resume ? "table" : "review"}/${file.id}`, "data-key": file.id },
    h("span", {}, h("b", {}, about?.title ?? file.game), ` ${players.join(" · ")}`),
    h("small", {}, facts.filter(Boolean).join(" · ")),
    h("small", {}, file.name),
  );
  return h("li", {}, link, file.own && button("Remove", () => remove(file), { "aria-label": `Remove ${file.name}` }));
}

function uploader(limit, problem) {
  const size = `${limit / 2 ** 20} MiB`;
  const onchange = async ({ target }) => {
    const [file] = target.files;
    if (!file) return;
    try {
      if (file.size > limit) throw new Error(`the file is over the limit of ${size}`);
      const { id } = await ask(`uploads?${new URLSearchParams({ name: file.name })}`, file, "Checking the file");
      location.hash = `review/${id}`;
    } catch (error) {
      complain(problem, `Cannot open ${file.name}: ${error.message}.`);
      target.value = "";
    }
  };
  const input = h("input", { type: "file", accept: ".jsonl,.json", onchange });
  return h("div.field.upload", {}, h("label", {}, h("span", {}, `Open a record file, up to ${size}`), input));
}
