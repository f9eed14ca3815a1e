// Names as people read them.

// An agent's name at the start, such as llm:MODEL, stays as it is typed.
export const sentence = (text) =>
  text.replace(/player_(\d)/g, "Player $1").replace(/^(?!\w+:\S)./u, (c) => c.toUpperCase());
export const title = (name) => name.split("_").map(sentence).join(" ").replaceAll(" Of ", " of ");
export const seatName = (seat, you) => (seat === you ? "You" : `Player ${seat}`);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** An agent's level, or else its name. A long path is cut to an end that tells it from the `others`. */
export function agentName(name, about, others = []) {
  const level = about?.levels.find(([agent]) => agent === name);
  if (level) return level[1];
  const end = (path, count) => path.split(/[/\\]/).slice(-count).join("/");
  let count = 2;
  while (count < 99 && others.some((other) => other !== name && end(other, count) === end(name, count))) count++;
  return name.length <= 24 || end(name, count) === end(name, 99) ? name : `…/${end(name, count)}`;
}

export const agentChoices = (names, about) => names.map((name) => [name, agentName(name, about, names)]);

/** How a game that is over ended. */
export function ending({ winner, forfeit }, { limit = "turns" }, you) {
  if (forfeit != null) return `${seatName(forfeit, you)} forfeited`;
  if (winner === null) return `The limit of ${limit} is reached: nobody wins`;
  return winner === you ? "You have won" : `Player ${winner} has won`;
}
