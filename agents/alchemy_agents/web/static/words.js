// Names as people read them.

export const sentence = (text) => text.replace(/player_(\d)/g, "Player $1").replace(/^./u, (c) => c.toUpperCase());
export const title = (name) => name.split("_").map(sentence).join(" ").replaceAll(" Of ", " of ");
export const seatName = (seat, you) => (seat === you ? "You" : `Player ${seat}`);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** How a game that is over ended. */
export function ending({ winner, forfeit }, you) {
  if (forfeit != null) return `${seatName(forfeit, you)} forfeited`;
  if (winner === null) return "The limit of turns is reached: nobody wins";
  return winner === you ? "You have won" : `Player ${winner} has won`;
}
