// A record's positions, as frames.py sends them.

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
