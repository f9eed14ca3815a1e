// The viewer of a record. It needs no server, so an exported page is made of it.

import { boardFor } from "../boards/index.js";
import { button, choice, fill, h, panel, shortcuts } from "../dom.js";
import { scenesOf } from "../film.js";
import { keyHelp, shell, showRules } from "../shell.js";
import { forThisTab } from "../store.js";
import { agentName, ending, sentence } from "../words.js";
import { graph } from "./graph.js";
import { cost, markLists, sign, size, worstFirst } from "./marks.js";

const LISTED = 60; // moves on each side of the current one, so that a long game stays quick
const LANDMARKS = { produce: ["Production", "p"], accept: ["Trade", "t"] };

export function showFilm(frame, signal, { film, verdicts, viewer, extras }) {
  const review = new Review(film, viewer);
  review.show(frame, signal, extras);
  const none = { chances: [], marks: [], note: "This page was made without a review." };
  verdicts.then((answer) => review.annotate(answer ?? none));
}

class Review {
  memory = {};
  marks = new Map(); // by the index of their move
  parts = {
    task: h("div.task", { role: "status" }),
    message: h("p.message.verdict"),
    slider: h("input", { type: "range", min: 0, value: 0, "aria-label": "Move" }),
    strip: h("ul.strip", { "aria-label": "The race" }),
    board: h("div.board"),
    chance: h("h2", {}, "Winning chance"),
    graph: h("div", {}, h("p.muted", {}, "Reviewing the moves…")),
    mistakes: h("div"),
    list: h("ol.story.moves"),
  };

  constructor(film, viewer) {
    // The same address may hold another game after an undo, or another page that was saved over this one.
    this.bookmark = JSON.stringify(["review", location.pathname, location.hash, film.end, film.agents, viewer]);
    const place = { index: 0, viewer, ...forThisTab.get(this.bookmark) };
    Object.assign(this, { film, ...place, sceneAt: scenesOf(film), board: boardFor(film.about) });
  }

  show(frame, signal, extras) {
    const { film, parts } = this;
    const { about, moves } = film;
    parts.slider.max = moves.length;
    parts.slider.addEventListener("input", () => this.go(parts.slider.valueAsNumber));
    const keys = {
      ArrowLeft: () => this.go(this.index - 1),
      ArrowRight: () => this.go(this.index + 1),
      Home: () => this.go(0),
      End: () => this.go(moves.length),
      "?": () => showRules(about),
    };
    const help = { "← →": "step", "Home End": "first, last" };
    const jump = ([noun, key], isWanted) => {
      const [back, on] = [-1, 1].map((direction) => () => this.seek(direction, isWanted, noun));
      keys[key] = (event) => (event.shiftKey ? back() : on());
      help[key.toUpperCase()] = `next ${noun.toLowerCase()}`;
      const arrow = (text, action, side) =>
        button(text, action, { "aria-label": `${side} ${noun.toLowerCase()}`, "data-repeats": true });
      return h("div.jump", {}, arrow("‹", back, "Previous"), noun, arrow("›", on, "Next"));
    };
    const jumps = [
      about.landmarks.map((kind) =>
        jump(LANDMARKS[kind] ?? [sentence(kind), kind[0]], (index) => about.moves[moves[index].action][0] === kind),
      ),
      jump(["Mistake", "m"], (index) => this.marks.has(index)),
      button("Worst mistake", () => this.showWorst()),
    ];
    const views = [
      [null, about.hides_cards ? "All hands" : "Spectator"],
      ...film.agents.map((name, seat) => [seat, `Player ${seat}: ${agentName(name, about, film.agents)}`]),
    ];
    const arrow = (text, key, label) => button(text, keys[key], { "aria-label": label, "data-repeats": true });
    const prompt = h(
      "div.prompt",
      {},
      h("div.says", {}, parts.task, parts.message),
      h(
        "div.controls.transport",
        {},
        arrow("«", "Home", "First move"),
        arrow("‹", "ArrowLeft", "Previous move"),
        parts.slider,
        arrow("›", "ArrowRight", "Next move"),
        arrow("»", "End", "Last move"),
      ),
      parts.strip,
    );
    const setViewer = (viewer) => {
      this.viewer = viewer;
      this.drawGraph();
      this.draw();
    };
    const aside = h(
      "aside",
      {},
      h(
        "div.panel.controls.extras",
        {},
        choice("View", views, this.viewer, setViewer),
        extras?.(() => ({ index: this.index, viewer: this.viewer })),
      ),
      h("section.panel", {}, parts.chance, h("div.controls", {}, jumps), parts.graph),
      parts.mistakes,
      panel("Moves", parts.list),
      keyHelp({ ...help, Shift: "backward" }),
    );
    shell({ ...frame, about, label: "Review" }, h("div.stage.review", {}, prompt, parts.board, aside));
    shortcuts(keys, signal);
    this.draw();
  }

  annotate(verdicts) {
    Object.assign(this, { verdicts, marks: new Map(verdicts.marks.map((each) => [each.index, each])) });
    this.drawGraph();
    this.draw();
  }

  /** In one seat's view of a game with hidden cards, a rival's better move would show its hand. */
  verdictOn(index) {
    const verdict = this.marks.get(index);
    const isSecret = verdict && this.film.about.hides_cards && ![null, verdict.seat].includes(this.viewer);
    return isSecret ? { ...verdict, better: undefined } : verdict;
  }

  go(index) {
    this.index = Math.max(0, Math.min(this.film.moves.length, index));
    this.draw();
  }

  seek(direction, isWanted, noun) {
    let index = this.index + direction;
    while (this.film.moves[index] && !isWanted(index)) index += direction;
    if (this.film.moves[index]) this.go(index);
    else if (noun === "Mistake" && !this.verdicts) fill(this.parts.message, "The moves are still being reviewed.");
    else fill(this.parts.message, `There is no ${direction > 0 ? "later" : "earlier"} ${noun.toLowerCase()}.`);
  }

  /** That of the seat in view, if it made any. */
  showWorst() {
    const marks = worstFirst([...this.marks.values()]);
    const worst = marks.find(({ seat }) => seat === this.viewer) ?? marks[0];
    if (worst) this.point(worst.index);
    else if (!this.verdicts) fill(this.parts.message, "The moves are still being reviewed.");
    else if (!this.verdicts.chances.length) fill(this.parts.message, this.verdicts.note);
    else fill(this.parts.message, `No move lost ${this.verdicts.least} points of chance or missed a win.`);
  }

  /** Go to a move from a list that may lie far below the board. */
  point(index) {
    this.go(index);
    scrollTo(0, 0);
  }

  drawGraph() {
    const { film, verdicts, parts } = this;
    if (!verdicts) return;
    const isReviewed = verdicts.chances.length > 0;
    const kinds = [...new Set(verdicts.marks.map((each) => each.mark))].sort();
    const legend = kinds.map((mark) => h("span", {}, sign(mark), mark));
    const picture = isReviewed && graph(film, verdicts, this.viewer ?? 0, (index) => this.go(index));
    fill(parts.graph, picture, h("p.signs", {}, legend), h("p.muted", {}, verdicts.note));
    fill(parts.mistakes, isReviewed && markLists(film, verdicts, (index) => this.point(index)));
  }

  draw() {
    const { film, parts, index, viewer } = this;
    forThisTab.set(this.bookmark, { index, viewer });
    const [move, verdict, scene] = [film.moves[index], this.verdictOn(index), this.sceneAt(index, viewer)];
    const marks = new Map(move ? [[move.action, ["Played"]]] : []);
    if (verdict?.better) marks.set(verdict.best, ["Better"]);
    const context = {
      about: film.about,
      scene,
      viewer,
      marks,
      previous: this.sceneAt(index - 1, viewer),
      you: null,
      agents: film.agents,
      mover: move?.seat ?? null,
      touched: [],
      legal: null,
      memory: this.memory,
      redraw: () => this.draw(),
    };
    fill(parts.board, this.board.draw(context));
    fill(parts.strip, this.board.strip?.(context));

    const result = film.finished || film.forfeit !== null ? ending(film, scene, null) : "The record ends here";
    const place = [scene.clock, move && `move ${index + 1} of ${film.moves.length}`].filter(Boolean).join(" · ");
    const heading = move ? sentence(`Player ${move.seat}: ${move.text}`) : result;
    fill(parts.task, h("small", {}, place), h("strong", { is: { over: !move } }, heading));
    const loss = verdict && [sign(verdict.mark), `${cost(verdict, this.verdicts.chances)}. `];
    fill(parts.message, loss, verdict?.better && sentence(`Better: ${verdict.better}.`));
    parts.slider.value = index;
    parts.slider.setAttribute("aria-valuetext", heading);

    const chance = this.verdicts?.chances[index]?.[viewer ?? 0];
    const now = chance !== undefined && h("span", {}, `Player ${viewer ?? 0}: ${chance}%`);
    fill(parts.chance, "Winning chance", now);
    parts.graph.style.setProperty("--at", `${(100 * index) / Math.max(film.moves.length, 1)}%`);
    this.drawList();
  }

  drawList() {
    const { film, index, parts } = this;
    const first = Math.max(0, index - LISTED);
    const line = (move, offset) => {
      const at = first + offset;
      const verdict = this.marks.get(at);
      const onclick = () => this.go(at);
      const attributes = { type: "button", tabindex: -1, "aria-current": at === index, "data-key": at + 1, onclick };
      const words = h("span", {}, h("b", {}, `Player ${move.seat}`), sentence(move.text));
      return h(
        "li",
        {},
        h(
          "button",
          attributes,
          h("small", {}, at + 1),
          words,
          verdict && [sign(verdict.mark), h("small.size", {}, size(verdict))],
        ),
      );
    };
    const opening = (first ? [] : film.opening).map(([seat, text]) =>
      h("li.opening", {}, h("b", {}, `Player ${seat}`), sentence(text)),
    );
    fill(parts.list, opening, film.moves.slice(first, index + LISTED).map(line));
    const current = parts.list.children[opening.length + index - first] ?? parts.list.lastChild;
    parts.list.scrollTop = (current?.offsetTop ?? 0) - parts.list.clientHeight / 2.5;
  }
}
