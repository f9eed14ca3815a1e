// What outlasts a reload. A browser may refuse to store anything, as in a notebook's frame, and the page works without.

function store(name) {
  return {
    get(key) {
      try {
        return JSON.parse(window[name].getItem(key)) ?? undefined;
      } catch {
        return undefined;
      }
    },
    /** `undefined` forgets it. */
    set(key, value) {
      try {
        if (value === undefined) window[name].removeItem(key);
        else window[name].setItem(key, JSON.stringify(value));
      } catch {
        // It is forgotten with the page.
      }
    },
  };
}

export const forGood = store("localStorage");
export const forThisTab = store("sessionStorage");
