// Requests to the server. A slow one shows what the server is busy with.

import { fill, h } from "./dom.js";
import { plural } from "./words.js";

const PATIENCE = 700;
const DOWNLOAD_TIME = 60_000; // milliseconds for which the browser can still fetch a file

/** GET, or POST if there is a body. `waiting` names the work; null shows no notice. */
export async function ask(path, body, waiting = "Working", signal = undefined) {
  const isFile = body instanceof Blob;
  const post = body && { method: "POST", body: isFile ? body : JSON.stringify(body) };
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  return (await send(path, { headers, signal, ...post }, waiting)).json();
}

/** Save a file that the server makes. Unlike a link, this can say why it failed. */
export async function download(path, waiting) {
  const response = await send(path, {}, waiting);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const address = URL.createObjectURL(await response.blob());
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), DOWNLOAD_TIME);
}

async function send(path, options, waiting) {
  const stopNotice = waiting ? notice(waiting) : () => {};
  try {
    const response = await fetch(`api/${path}`, options).catch(() => {
      throw new Error("the server does not answer; start it again and open the address that it prints, to go on");
    });
    if (response.ok) return response;
    const answer = await response.json().catch(() => ({}));
    throw new Error(answer?.error ?? "the server failed; its terminal says why");
  } finally {
    stopNotice();
  }
}

function notice(waiting) {
  const box = h("div.busy", { role: "status" });
  const words = h("span");
  const began = Date.now();
  let isDone = false;
  fill(box, words, h("i.meter"));
  const show = async () => {
    const status = await ask("status", undefined, null).catch(() => ({}));
    if (isDone) return;
    const compiling = `Compiling the game code, which happens only once: ${plural(status.compiled ?? 0, "part")} done`;
    words.textContent = `${status.compiling ? compiling : waiting} · ${Math.round((Date.now() - began) / 1000)} s`;
    if (!box.isConnected) document.body.append(box);
    timer = setTimeout(show, PATIENCE);
  };
  let timer = setTimeout(show, PATIENCE);
  return () => {
    isDone = true;
    clearTimeout(timer);
    box.remove();
  };
}
