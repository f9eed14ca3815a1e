// A game in progress: a person against agents, or agents alone.

import { boardFor } from "../boards/index.js";
import { moveButton } from "../boards/parts.js";
import { button, choice, fill, h, panel, shortcuts } from "../dom.js";
import { ask } from "../server.js";
import { keyHelp, shell, showRules } from "../shell.js";
import { ending, seatName, sentence } from "../words.js";
import { story, thoughts } from "./asides.js";

// The pause before an agent's move, in milliseconds.
const SPEEDS = { Slow: 1800, Normal: 900, Fast: 250, Instant: 0 };
const INSTANT_MOVES = 25;

export async function showTable(frame, signal, key) {
  const { about, state } = await ask(`tables/${key}`, undefined, "Setting the table");
  if (!signal.aborted) new Table(key, about, state, signal).show(frame);
}

class Table {
  memory = {};
  isBusy = false;
  isPaused = false;
  isStuck = false; // the agents could not move, and wait to be asked again
  showsThoughts = false;
  speed = localStorage.getItem("speed") ?? "Normal";
  parts = {
    task: h("div.task", { role: "status" }),
    message: h("p.message", { role: "alert" }),
    tools: h("div.controls"),
    board: h("div.board"),
    thoughts: h("div"),
    story: h("div"),
  };

  constructor(key, about, state, signal) {
    Object.assign(this, { key, about, state, signal, board: boardFor(about), isWatching: state.seat === null });
    this.offersSkip = !this.isWatching && about.landmarks.length > 0;
  }

  show(frame) {
    const { about, parts, isWatching } = this;
    const keys = isWatching ? { P: "pause", "→": "step" } : { "← →": "legal moves", H: "hint", U: "undo" };
    const aside = h(
      "aside",
      {},
      parts.thoughts,
      panel("Moves", parts.story),
      keyHelp({ ...keys, ...(this.offersSkip && { F: "fast-forward" }), T: "thoughts", "?": "rules" }),
    );
    const prompt = h("div.prompt", {}, h("div.says", {}, parts.task, parts.message), parts.tools);
    const label = isWatching ? "Watch" : "Play";
    shell({ ...frame, about, label }, h("div.stage", {}, prompt, parts.board, aside));
    const unlessHeld = (what) => (event) => event.repeat || this.send(what);
    const playing = {
      h: () => this.send("hint"),
      u: unlessHeld("undo"),
      f: unlessHeld("skip"),
      ArrowRight: () => this.focusLegal(1),
      ArrowLeft: () => this.focusLegal(-1),
      Escape: () => this.accept(this.state),
    };
    const watching = { p: () => this.setPaused(!this.isPaused), ArrowRight: () => this.step() };
    const always = { t: () => this.toggleThoughts(), "?": () => showRules(about) };
    shortcuts({ ...(isWatching ? watching : playing), ...always }, this.signal);
    this.accept(this.state);
  }

  get awaitsAgents() {
    const { mover, moves, steps } = this.state;
    return mover !== null && !moves.length && !steps.length;
  }

  /** Ask for a change to the state on the screen. Returns why nothing came of it, if that is so. */
  async send(what, body = {}) {
    if (this.isBusy || this.signal.aborted) return "Wait for the last move.";
    clearTimeout(this.timer);
    this.isBusy = true;
    this.parts.board.setAttribute("aria-busy", true);
    const request = { revision: this.state.revision, ...body };
    const unchanged = (error) => ({ ...this.state, refused: error.message });
    const answer = await ask(`tables/${this.key}/${what}`, request, "Thinking").catch(unchanged);
    this.isBusy = false;
    this.parts.board.removeAttribute("aria-busy");
    const stale = answer.stale && what !== "advance" && "the game had moved on in another tab; this is where it stands";
    const problem = answer.refused ?? stale;
    this.isStuck = what === "advance" && Boolean(answer.refused);
    this.accept(answer, problem);
    return problem && `${sentence(problem)}.`;
  }

  accept({ hint, refused: _, stale: __, ...state }, problem) {
    if (this.signal.aborted) return;
    const hasMoved = state.revision !== this.state.revision;
    if (hasMoved) this.previous = this.state.scene;
    Object.assign(this, { state, hint });
    this.memory.picked = null;
    this.draw(hasMoved);
    this.say(problem);
    if (hasMoved) this.think();
    this.schedule();
  }

  schedule() {
    clearTimeout(this.timer);
    if (!this.awaitsAgents || this.isPaused || this.isStuck) return;
    const stride = this.isWatching ? 1 : this.board.stride;
    const pause = SPEEDS[this.speed] / (stride > 1 ? 3 : 1);
    this.timer = setTimeout(() => this.send("advance", { moves: pause ? stride : INSTANT_MOVES }), pause);
  }

  step() {
    this.setPaused(true);
    if (this.awaitsAgents) this.send("advance", { moves: 1 });
  }

  setPaused(isPaused) {
    Object.assign(this, { isPaused, isStuck: false });
    this.draw();
    this.schedule();
  }

  toggleThoughts() {
    this.showsThoughts = !this.showsThoughts;
    this.draw();
    fill(this.parts.thoughts);
    this.think();
  }

  async think() {
    if (!this.showsThoughts || this.isThinking) return;
    const { revision, seat } = this.state;
    this.isThinking = true;
    const content = await ask(`tables/${this.key}/thoughts`, undefined, "Thinking").then(
      (answer) => thoughts(answer, seat, this.about),
      (error) => h("p.problem", {}, sentence(error.message)),
    );
    this.isThinking = false;
    if (this.showsThoughts) fill(this.parts.thoughts, panel("What the agent thinks", content));
    if (revision !== this.state.revision) this.think();
  }

  /** Show why a click was refused; or else the hint, or the latest move. */
  say(problem) {
    const { hint, state } = this;
    const last = state.story.at(-1);
    const latest = last && `${seatName(last.seat, state.seat)}: ${last.text}`;
    const words = problem || (hint ? `Hint: ${hint.agent} would ${hint.text}` : latest);
    this.parts.message.dataset.tone = problem ? "refusal" : hint ? "hint" : "plain";
    const follow = () => this.send("move", { actions: hint.actions });
    fill(
      this.parts.message,
      words && `${sentence(words)}.`,
      hint && !problem && button("Do so", follow, { "data-once": true }),
    );
  }

  focusLegal(offset) {
    const all = [...document.querySelectorAll("button.legal")];
    const place = all.indexOf(document.activeElement);
    all.at(place < 0 ? Math.min(offset, 0) : (place + offset) % all.length)?.focus();
  }

  draw(hasMoved = false) {
    const { about, state, parts, board, hint } = this;
    const { scene, seat, mover } = state;
    const decides = mover !== null && !this.awaitsAgents;
    const context = {
      about,
      scene,
      mover,
      previous: this.previous,
      viewer: seat,
      you: seat,
      agents: state.agents,
      marks: new Map(hint ? [[hint.actions.at(-1), ["Hint"]]] : []),
      touched: state.story.at(-1)?.cards ?? [],
      legal: decides ? new Map(state.moves.map(([id, text, outcome]) => [id, { text, outcome }])) : null,
      steps: state.steps,
      memory: this.memory,
      play: (actions) => this.send("move", { actions }),
      refuse: (why) => this.say(why),
      redraw: () => this.draw(),
    };
    const loose = state.moves
      .filter(([id]) => !board.kinds.includes(about.moves[id][0]))
      .map(([id, text]) => moveButton(context, id, "tool", sentence(text)));
    const doing = this.isPaused || this.isStuck ? "Paused" : `${seatName(mover, seat)} to move`;
    const task = mover === null ? ending(state, seat) : decides ? board.task(context) : doing;
    fill(parts.task, scene.clock && h("small", {}, scene.clock), h("strong", { is: { over: mover === null } }, task));
    this.drawTools(decides);
    parts.board.classList.toggle("fresh", hasMoved);
    fill(parts.board, loose.length > 0 && h("div.controls.loose", {}, loose), board.draw(context));
    fill(parts.story, story(state));
  }

  /** Only when they change, since a list that is open, or a button half clicked, would be lost. */
  drawTools(decides) {
    const { state, isWatching, showsThoughts } = this;
    const [isOver, isHeld] = [state.mover === null, this.isPaused || this.isStuck];
    const looks = String([isOver, isHeld, showsThoughts]);
    if (looks !== this.toolLooks) fill(this.parts.tools, isOver ? this.afterwards() : this.tools(isHeld));
    this.toolLooks = looks;
    const allowed = isWatching ? {} : { Hint: decides, Undo: state.can_undo, "Fast-forward": state.can_skip };
    for (const tool of this.parts.tools.children) tool.classList.toggle("idle", allowed[tool.dataset.key] === false);
  }

  afterwards() {
    return [
      h("a.button.primary", { href: `#review/${this.key}` }, "Review this game"),
      h("a.button", { href: "#" }, "New game"),
    ];
  }

  tools(isHeld) {
    const tool = (label, what) => button(label, () => this.send(what), { "data-once": true });
    const speeds = Object.keys(SPEEDS).map((name) => [name, name]);
    const setSpeed = (speed) => {
      this.speed = speed;
      localStorage.setItem("speed", speed);
      this.schedule();
    };
    const pause = button(isHeld ? "Go on" : "Pause", () => this.setPaused(!isHeld), { "data-key": "pause" });
    return [
      (this.isWatching || isHeld) && pause,
      this.isWatching ? button("Step", () => this.step()) : [tool("Hint", "hint"), tool("Undo", "undo")],
      this.offersSkip && tool("Fast-forward", "skip"),
      button("Thoughts", () => this.toggleThoughts(), { "aria-pressed": this.showsThoughts }),
      choice("Speed", speeds, this.speed, setSpeed),
    ];
  }
}
