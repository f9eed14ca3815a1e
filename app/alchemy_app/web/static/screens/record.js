// The viewer with what only the server can add: a file's other games, an export, and playing on.

import { button, choice, complain, dialog, fill, h } from "../dom.js";
import { ask, download } from "../server.js";
import { agentChoices, agentName, plural, sentence } from "../words.js";
import { showFilm } from "./review.js";

export async function showRecord(frame, signal, key, number) {
  const path = `records/${key}/${number}`;
  const { film, games, cut_off, ...agents } = await ask(path, undefined, "Replaying the game");
  if (signal.aborted) return;
  const failed = (error) => ({ chances: [], marks: [], note: `${sentence(error.message)}.` });
  const verdicts = ask(`${path}/verdicts`, undefined, "Reviewing the moves", signal).catch(failed);
  const onchange = ({ target }) => {
    if (target.reportValidity()) location.hash = `review/${key}/${target.valueAsNumber}`;
  };
  const limits = { min: 1, max: games, required: true };
  const picker = h("input", { type: "number", ...limits, value: number, "data-key": "game", onchange });
  const problem = h("p.problem", { role: "alert" });
  const save = ({ viewer }) => {
    problem.textContent = "";
    download(`${path}/page${viewer === null ? "" : `?seat=${viewer}`}`, "Making the page").catch((error) =>
      complain(problem, `The page could not be saved: ${error.message}.`),
    );
  };
  const extras = (position) => [
    games > 1 && h("div.field", {}, h("label", {}, h("span", {}, `Game, of ${games}`), picker)),
    h(
      "div.controls",
      {},
      button("Play on from here", () => playOn(path, film, agents, position())),
      button("Save as a page", () => save(position())),
    ),
    problem,
    cut_off && h("p.caveat", {}, `This file's last game is cut off. It has ${plural(games, "whole game")}.`),
  ];
  const person = film.agents.indexOf("human");
  showFilm(frame, signal, { film, verdicts, extras, viewer: person < 0 ? null : person });
}

/** `seated` has each seat's agent, or null where the record has a person or an agent that the server does not offer. */
function playOn(path, film, { opponents, seated }, { index, viewer }) {
  const move = film.moves[index];
  if (!move && film.finished) {
    dialog("Play on from here", h("p", {}, "The game is over here. Go back to an earlier move first."));
    return;
  }
  const recorded = seated.filter(Boolean);
  const picked = seated.map((name) => name ?? recorded[0] ?? opponents.usual);
  let ownSeat = viewer ?? move?.seat ?? 0;
  const [fields, problem] = [h("div.fields"), h("p.problem", { role: "alert" })];
  const agents = agentChoices([...new Set([...opponents.agents, ...recorded])], film.about);
  const opponent = (name, seat) => {
    const isMissing = name !== "human" && seated[seat] === null;
    const missing = [
      `The record's ${agentName(name, film.about, film.agents)} is not on this server's list, so another agent takes`,
      " its place. To offer it, start the server with --agent.",
    ];
    const onpick = (agent) => {
      picked[seat] = agent;
      render();
    };
    const label = seated.length === 2 ? "Opponent" : `Player ${seat}`;
    const line = h("small", {}, opponents.lines[opponents.agents.indexOf(picked[seat])]);
    return (
      seat !== ownSeat && choice(label, agents, picked[seat], onpick, line, isMissing && h("small.caveat", {}, missing))
    );
  };
  const render = () => {
    const seats = film.agents.map((_, seat) => [seat, `Player ${seat}`]);
    const onpick = (seat) => {
      ownSeat = seat;
      render();
    };
    problem.textContent = "";
    fill(fields, choice("Your seat", seats, ownSeat, onpick), film.agents.map(opponent));
  };
  const start = async ({ target }) => {
    target.disabled = true;
    try {
      const body = { seats: picked.with(ownSeat, "human"), moves: move?.start ?? film.end };
      location.hash = `table/${(await ask(`${path}/play`, body)).id}`;
    } catch (error) {
      complain(problem, `${sentence(error.message)}.`);
      target.disabled = false;
    }
  };
  render();
  dialog(
    "Play on from here",
    h("p.muted", {}, "This starts a new game from the position shown. The record stays as it is."),
    fields,
    h("footer", {}, problem, button("Start", start, { is: { primary: true } })),
  );
}
