// The app's entry: the address after # picks the screen.

import { h } from "./dom.js";
import { showLobby } from "./screens/lobby.js";
import { showRecord } from "./screens/record.js";
import { showTable } from "./screens/table.js";
import { shell } from "./shell.js";
import { sentence } from "./words.js";

const frame = { home: "#", onTheme: (theme) => localStorage.setItem("theme", theme) };
let leaving = new AbortController();

async function route() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [, screen, key, number] = location.hash.match(/^#(table|review)\/(\w+)(?:\/(\d+))?$/) ?? [];
  try {
    if (screen === "table") await showTable(frame, signal, key);
    else if (screen === "review") await showRecord(frame, signal, key, Number(number ?? 1));
    else await showLobby(frame, signal);
  } catch (error) {
    const back = h("a.button", { href: "#" }, "Back to the start");
    if (!signal.aborted)
      shell(frame, h("div.panel.lost", {}, h("p", { role: "alert" }, sentence(error.message)), back));
  }
}

if (localStorage.getItem("theme")) document.documentElement.dataset.theme = localStorage.getItem("theme");
// The token is in a cookie by now, and should not be seen over a shoulder or copied with a link.
history.replaceState(null, "", location.pathname + location.hash);
history.scrollRestoration = "manual";
addEventListener("hashchange", route);
shell(frame);
route();
