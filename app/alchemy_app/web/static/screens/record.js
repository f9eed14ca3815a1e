// The viewer with what only the server can add: a file's other games, an export, and playing on.

import { button, choice, dialog, h } from "../dom.js";
import { ask } from "../server.js";
import { agentChoices, sentence } from "../words.js";
import { showFilm } from "./review.js";

export async function showRecord(frame, signal, key, number) {
  const path = `records/${key}/${number}`;
  const { film, games, ...agents } = await ask(path, undefined, "Replaying the game");
  if (signal.aborted) return;
  const unjudged = (error) => ({ rows: [], note: sentence(error.message) });
  const verdicts = ask(`${path}/verdicts`, undefined, "Judging the moves", signal).catch(unjudged);
  const onchange = ({ target }) => {
    if (target.reportValidity()) location.hash = `review/${key}/${target.valueAsNumber}`;
  };
  const limits = { min: 1, max: games, required: true };
  const picker = h("input", { type: "number", ...limits, value: number, "data-key": "game", onchange });
  const extras = (position) => [
    button("Play on from here", () => playOn(path, film, agents, position())),
    h("a.button", { href: `api/${path}/page`, download: true }, "Save as a page"),
    games > 1 && h("label.field", {}, h("span", {}, `Game, of ${games}`), picker),
  ];
  const person = film.agents.indexOf("human");
  showFilm(frame, signal, { film, verdicts, extras, viewer: person < 0 ? null : person });
}

function playOn(path, film, { opponents, seated }, { index, viewer }) {
  const move = film.moves[index];
  if (!move && film.finished) {
    dialog("Play on from here", h("p", {}, "The game is over here. Go back to an earlier move first."));
    return;
  }
  // A null opponent leaves each seat to the agent that had it.
  const picked = { seat: viewer ?? move?.seat ?? 0, opponent: null };
  const recorded = [...new Set(seated.filter(Boolean))];
  if (recorded.length < 2) picked.opponent = recorded[0] ?? opponents[0];
  const problem = h("p.problem", { role: "alert" });
  const field = (label, name, options) =>
    choice(label, options, picked[name], (value) => {
      picked[name] = value;
      problem.textContent = "";
    });
  const start = async ({ target }) => {
    const seats = seated.map((name, seat) =>
      seat === picked.seat ? "human" : (picked.opponent ?? name ?? recorded[0]),
    );
    target.disabled = true;
    try {
      location.hash = `table/${(await ask(`${path}/play`, { seats, moves: move?.start ?? film.end })).id}`;
    } catch (error) {
      problem.textContent = sentence(error.message);
      target.disabled = false;
    }
  };
  const seats = film.agents.map((_, seat) => [seat, `Player ${seat}`]);
  const agents = agentChoices([...new Set([...recorded, ...opponents])], film.about);
  if (recorded.length > 1) agents.unshift([null, "As in the record"]);
  dialog(
    "Play on from here",
    h("p.muted", {}, "This starts a new game from the position shown. The record stays as it is."),
    h("div.fields", {}, field("Your seat", "seat", seats), field("Opponent", "opponent", agents)),
    h("footer", {}, problem, button("Start", start, { is: { primary: true }, "data-once": true })),
  );
}
