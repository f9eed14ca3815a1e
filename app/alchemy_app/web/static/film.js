// A record's positions and the verdicts on its moves, as frames.py and verdicts.py send them.

function patched(old, patch) {
  if (Array.isArray(patch)) return patch[0];
  // A Map, since a card may be called "constructor".
  const entries = new Map(Object.entries(old));
  for (const [key, change] of Object.entries(patch)) {
    if (Array.isArray(change) && !change.length) entries.delete(key);
    else entries.set(key, patched(entries.get(key), change));
  }
  return Array.isArray(old) ? [...entries.values()] : Object.fromEntries(entries);
}

/** A function from a frame's index and a seat, or null, to the scene. Frames share all that did not change. */
export function scenesOf(film) {
  const frames = [];
  for (const patch of film.frames) frames.push(patched(frames.at(-1), patch));
  return (index, viewer) => frames[index] && { ...frames[index].all, ...frames[index].seats[viewer] };
}

/** The verdicts by the index of their move. An offer has several decisions: the first's chances count, and the worst's loss. */
export function byMove(film, rows) {
  const found = new Map();
  let index = 0;
  for (const row of rows) {
    while (film.moves[index + 1]?.start <= row.ply) index++;
    const known = found.get(index);
    if (film.moves[index] && (!known || row.loss > known.loss))
      found.set(index, { ...row, index, chances: (known ?? row).chances });
  }
  return found;
}
