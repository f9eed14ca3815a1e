// A game in progress: a person against agents, or agents alone.

import { boardFor } from "../boards/index.js";
import { moveButton } from "../boards/parts.js";
import { button, choice, fill, h, panel, shortcuts } from "../dom.js";
import { ask } from "../server.js";
import { keyHelp, shell, showRules } from "../shell.js";
import { forThisTab } from "../store.js";
import { agentName, ending, seatName, sentence } from "../words.js";
import { caveats, story, thoughts } from "./asides.js";
import { Sitting, SPEEDS } from "./sitting.js";

export async function showTable(frame, signal, key) {
  const { about, state } = await ask(`tables/${key}`, undefined, "Setting the table");
  if (!signal.aborted) new Table(key, about, state, signal).open(frame, signal);
}

class Table {
  memory = {};
  showsThoughts = false;
  parts = {
    task: h("div.task", { role: "status" }),
    message: h("p.message", { role: "alert" }),
    tools: h("div.controls"),
    strip: h("ul.strip", { "aria-label": "The race" }),
    board: h("div.board"),
    thoughts: h("div.thoughts"),
    story: h("div"),
  };

  constructor(key, about, state, signal) {
    Object.assign(this, { key, about, board: boardFor(about), isWatching: state.seat === null });
    this.sitting = new Sitting(key, state, this.isWatching ? 1 : this.board.stride, this, signal);
    this.offersSkip = !this.isWatching && about.landmarks.length > 0;
  }

  open(frame, signal) {
    const { about, parts, isWatching, sitting } = this;
    const keys = isWatching ? { P: "pause", "→": "step" } : { "← →": "legal moves", H: "hint", U: "undo" };
    const aside = h(
      "aside",
      {},
      caveats(sitting.state, about),
      parts.thoughts,
      panel("Moves", parts.story),
      keyHelp({ ...keys, ...(this.offersSkip && { F: "fast-forward" }), T: "thoughts", "?": "rules" }),
    );
    const prompt = h("div.prompt", {}, h("div.says", {}, parts.task, parts.message), parts.tools, parts.strip);
    const label = isWatching ? "Watch" : "Play";
    shell({ ...frame, about, label }, h("div.stage", {}, prompt, parts.board, aside));
    const unlessHeld = (action) => (event) => event.repeat || action();
    const playing = {
      h: unlessHeld(() => sitting.decide("hint")),
      u: unlessHeld(() => sitting.undo()),
      ...(this.offersSkip && { f: unlessHeld(() => sitting.toggleSkipping()) }),
      ArrowRight: () => this.focusLegal(1),
      ArrowLeft: () => this.focusLegal(-1),
      Escape: () => (sitting.isSkipping ? sitting.toggleSkipping() : sitting.accept(sitting.state)),
    };
    const watching = { p: () => sitting.setPaused(!sitting.isPaused), ArrowRight: () => sitting.step() };
    const always = { t: () => this.toggleThoughts(), "?": () => showRules(about) };
    shortcuts({ ...(isWatching ? watching : playing), ...always }, signal);
    const explain = () => sitting.hint || sitting.note || this.say(null, "a double click counts as one");
    document.addEventListener("repeated", () => sitting.requests.then(explain), { signal });
    sitting.accept(sitting.state);
    if (forThisTab.get(`thoughts ${this.key}`)) this.toggleThoughts();
  }

  /** Show a state that has just come. */
  show(hasMoved) {
    this.memory.picked = null;
    this.draw(hasMoved);
    if (this.sitting.hint) this.parts.board.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
    if (hasMoved) this.think();
  }

  setBusy(isBusy) {
    this.parts.board.ariaBusy = isBusy || null;
  }

  toggleThoughts() {
    this.showsThoughts = !this.showsThoughts;
    forThisTab.set(`thoughts ${this.key}`, this.showsThoughts);
    this.draw();
    fill(this.parts.thoughts, this.showsThoughts && panel("What the agent thinks", h("p.muted", {}, "Thinking…")));
    if (this.showsThoughts) scrollTo(0, 0);
    this.think();
  }

  async think() {
    if (!this.showsThoughts || this.isThinking) return;
    const { sitting } = this;
    const { progress } = sitting;
    this.isThinking = true;
    const content = await ask(`tables/${this.key}/thoughts`, undefined, "Thinking").then(
      (answer) => thoughts(answer, sitting.state, this.about),
      (error) => h("p.problem", {}, sentence(error.message)),
    );
    this.isThinking = false;
    if (this.showsThoughts) fill(this.parts.thoughts, panel("What the agent thinks", content));
    if (progress !== sitting.progress) this.think();
  }

  /** Show why a click was refused; or else a note, the hint, or what has happened. */
  say(problem, note) {
    const { sitting, parts } = this;
    const { hint, state } = sitting;
    const advice = hint && `Hint: ${agentName(hint.agent, this.about)} would ${hint.text}`;
    const words = problem || note || advice || this.news();
    const follow = () => sitting.decide("move", { actions: hint.actions });
    parts.message.dataset.tone = problem ? "refusal" : note || hint ? "hint" : "plain";
    fill(
      parts.message,
      words && `${sentence(words)}.`,
      hint && !problem && state.mover !== null && button("Do so", follow),
    );
  }

  /** The answers to the person's last move, which later moves must not push out of sight; or else the latest move. */
  news() {
    const { story: moves, seat, last_choice } = this.sitting.state;
    const since = moves.filter(({ ply }) => last_choice !== null && ply >= last_choice);
    const last = moves.at(-1);
    const answers = since[0]?.seat === seat && this.board.answers?.(since);
    return answers || (last && `${seatName(last.seat, seat)}: ${last.text}`);
  }

  focusLegal(offset) {
    const all = [...document.querySelectorAll("button.legal")];
    const place = all.indexOf(document.activeElement);
    all.at(place < 0 ? Math.min(offset, 0) : (place + offset) % all.length)?.focus();
  }

  draw(hasMoved = false) {
    const { about, parts, board, sitting } = this;
    const { state, hint } = sitting;
    const { scene, seat, mover } = state;
    const decides = !sitting.obstacle;
    const context = {
      about,
      scene,
      mover,
      previous: sitting.previous,
      viewer: seat,
      you: seat,
      agents: state.agents,
      marks: new Map(hint ? [[hint.actions.at(-1), ["Hint"]]] : []),
      touched: state.story.at(-1)?.cards ?? [],
      legal: decides ? new Map(state.moves.map(([id, text, outcome]) => [id, { text, outcome }])) : null,
      steps: state.steps,
      memory: this.memory,
      course: state.course,
      play: (actions) => sitting.decide("move", { actions }),
      consider: (actions) => sitting.consider(actions),
      setAim: (changes) => sitting.setAim(changes),
      refuse: (why) => sitting.refuse(why),
      redraw: () => this.draw(),
    };
    const loose = state.moves
      .filter(([id]) => !board.kinds.includes(about.moves[id][0]))
      .map(([id, text]) => moveButton(context, id, "tool", sentence(text)));
    const choices = decides ? [board.choices?.(context) ?? [], loose].flat() : [];
    const held = sitting.isHeld ? "Paused" : `${seatName(mover, seat)} to move`;
    const doing = sitting.isSkipping ? "Fast-forwarding…" : held;
    const task = mover === null ? ending(state, scene, seat) : decides ? board.task(context) : doing;
    fill(parts.task, scene.clock && h("small", {}, scene.clock), h("strong", { is: { over: mover === null } }, task));
    this.drawTools(decides);
    fill(parts.strip, board.strip?.(context));
    parts.board.classList.toggle("fresh", hasMoved);
    fill(parts.board, board.draw(context), choices.length > 0 && h("div.controls.choices", {}, choices));
    fill(parts.story, story(state));
  }

  /** Only when they change, since a list that is open, or a button half clicked, would be lost. */
  drawTools(decides) {
    const { isWatching, showsThoughts } = this;
    const { state, isHeld, isSkipping } = this.sitting;
    const isOver = state.mover === null;
    const looks = String([isOver, isHeld, isSkipping, showsThoughts]);
    if (looks !== this.toolLooks) fill(this.parts.tools, isOver ? this.afterwards() : this.tools());
    this.toolLooks = looks;
    const skips = state.can_skip || !decides;
    const allowed = isWatching ? {} : { Hint: decides, Undo: state.can_undo, "Fast-forward": skips };
    for (const tool of this.parts.tools.children) tool.classList.toggle("idle", allowed[tool.dataset.key] === false);
  }

  afterwards() {
    const { sitting } = this;
    return [
      h("a.button.primary", { href: `#review/${this.key}` }, "Review this game"),
      h("a.button", { href: "#" }, "New game"),
      sitting.state.can_undo && button("Undo", () => sitting.undo()),
    ];
  }

  tools() {
    const { sitting } = this;
    const { isHeld } = sitting;
    const help = [button("Hint", () => sitting.decide("hint")), button("Undo", () => sitting.undo())];
    const skip = { "data-key": "Fast-forward", is: { skip: true } };
    const speeds = Object.keys(SPEEDS).map((name) => [name, name]);
    const pause = button(isHeld ? "Go on" : "Pause", () => sitting.setPaused(!isHeld), { "data-key": "pause" });
    return [
      (this.isWatching || isHeld) && pause,
      this.isWatching ? button("Step", () => sitting.step(), { "data-repeats": true }) : help,
      this.offersSkip && button(sitting.isSkipping ? "Stop" : "Fast-forward", () => sitting.toggleSkipping(), skip),
      button("Thoughts", () => this.toggleThoughts(), { "aria-pressed": this.showsThoughts }),
      choice("Speed", speeds, sitting.speed, (speed) => sitting.setSpeed(speed)),
    ];
  }
}
