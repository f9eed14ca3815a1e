// The course of a game at the table: its state, the requests that change it, and the agents' pace. It draws nothing.

import { ask } from "../server.js";
import { forGood } from "../store.js";
import { sentence } from "../words.js";

// The pause before an agent's move, in milliseconds.
export const SPEEDS = { Slow: 1800, Normal: 900, Fast: 250, Instant: 0 };
const INSTANT_MOVES = 25;
const STALE = "the game had moved on in another tab; this is where it stands";

/** It tells `screen`, a table, what to show. `stride` is how many of the agents' moves to show at once. */
export class Sitting {
  requests = Promise.resolve();
  waiting = 0; // requests that are not answered yet
  isSkipping = false;
  isStuck = false; // the agents could not move, and wait to be asked again
  speed = localStorage.getItem("speed") ?? "Normal";

  constructor(key, state, stride, screen, signal) {
    Object.assign(this, { key, state, stride, screen, signal });
    this.isPaused = forGood.get(`paused ${key}`) === true;
  }

  get awaitsAgents() {
    const { mover, moves, steps } = this.state;
    return mover !== null && !moves.length && !steps.length;
  }

  get isHeld() {
    return this.isPaused || (this.isStuck && this.awaitsAgents);
  }

  /** Names the position, which a change of aim leaves as it is. */
  get progress() {
    return JSON.stringify([this.state.story.at(-1), this.state.scene]);
  }

  /** Why the person cannot make a move now, if that is so. */
  get obstacle() {
    if (this.state.mover === null) return "the game is over";
    if (this.state.seat === null) return "you are only watching this game";
    if (this.isSkipping) return "stop the fast-forward first";
    return this.awaitsAgents ? "it is not your move" : undefined;
  }

  /** A move or a hint, for the position that the person sees. Resolves to why not, if not. */
  async decide(what, body) {
    const seen = this.progress;
    const attempt = async () => {
      if (seen === this.progress) return (await this.change(what, body)).problem;
      return this.refuse("your last move was still being made, so choose again");
    };
    const problem = this.obstacle ? this.refuse() : await this.inTurn(attempt);
    return problem && `${sentence(problem)}.`;
  }

  async consider(actions) {
    const { refused, stale } = await this.inTurn(() => this.request("consider", { actions }));
    return (refused || stale) && `${sentence(refused ?? "the game has moved on in another tab")}.`;
  }

  refuse(why) {
    this.problem = this.obstacle ?? why;
    this.screen.say(this.problem);
    return this.problem;
  }

  undo() {
    this.isSkipping = false;
    if (this.waiting) this.screen.say(null, "the undo follows as soon as this move is made");
    this.inTurn(() => this.change("undo"));
  }

  /** `changes` is given the cards that are kept by then. */
  setAim(changes) {
    this.inTurn(() => {
      const { target, keep } = this.state.course ?? {};
      return keep && this.change("aim", { target, keep, ...changes(keep) });
    });
  }

  toggleSkipping() {
    if (this.state.mover === null) return void this.refuse();
    this.isSkipping = !this.isSkipping;
    this.screen.draw();
    if (this.isSkipping) this.inTurn(() => this.skip(false));
  }

  /** One stretch of a fast-forward, which waits for the person's turn to begin. Other requests may come between two. */
  async skip(hasBegun) {
    const isEarly = !hasBegun && this.awaitsAgents;
    const request = isEarly ? ["advance", { moves: INSTANT_MOVES }] : ["skip", { goes_on: hasBegun }];
    const { skipping, problem, mover } = this.isSkipping ? await this.change(...request) : {};
    if (this.isSkipping && (skipping || (isEarly && !problem && mover !== null))) {
      this.inTurn(() => this.skip(!isEarly));
      return;
    }
    this.isSkipping = false;
    this.screen.draw();
  }

  step() {
    this.setPaused(true);
    if (this.awaitsAgents) this.advance(1);
    else this.refuse();
  }

  setPaused(isPaused) {
    Object.assign(this, { isPaused, isStuck: false });
    forGood.set(`paused ${this.key}`, isPaused || undefined);
    this.screen.draw();
    this.schedule();
  }

  setSpeed(speed) {
    this.speed = speed;
    localStorage.setItem("speed", speed);
    this.schedule();
  }

  accept({ hint, refused, stale, skipping, note, ...state }, problem) {
    if (this.signal.aborted) return;
    const before = { scene: this.state.scene, progress: this.progress };
    Object.assign(this, { state, hint, problem, note });
    const hasMoved = this.progress !== before.progress;
    if (hasMoved) this.previous = before.scene;
    this.screen.show(hasMoved);
    this.screen.say(problem, note);
    this.schedule();
  }

  schedule() {
    clearTimeout(this.timer);
    if (!this.awaitsAgents || this.waiting || this.isHeld || this.signal.aborted) return;
    const pause = SPEEDS[this.speed] / (this.stride > 1 ? 3 : 1);
    this.timer = setTimeout(() => this.advance(pause ? this.stride : INSTANT_MOVES), pause);
  }

  advance(moves) {
    this.inTurn(() => this.change("advance", { moves }));
  }

  /** Do `work` once the earlier requests are answered, since each must name the state that the last one left. */
  inTurn(work) {
    clearTimeout(this.timer);
    this.screen.setBusy(++this.waiting > 0);
    const finish = () => {
      this.screen.setBusy(--this.waiting > 0);
      this.schedule();
    };
    const answer = this.requests.then(() => (this.signal.aborted ? {} : work())).finally(finish);
    this.requests = answer.catch(reportError);
    return answer;
  }

  request(what, body) {
    const unchanged = (error) => ({ ...this.state, refused: error.message });
    return ask(`tables/${this.key}/${what}`, { revision: this.state.revision, ...body }, "Thinking").catch(unchanged);
  }

  /** Ask for a change to the state on the screen. Returns the answer, with why nothing came of it as `problem`. */
  async change(what, body) {
    const answer = await this.request(what, body);
    const problem = answer.refused ?? (answer.stale && what !== "advance" && STALE);
    this.isStuck = ["advance", "skip"].includes(what) && Boolean(answer.refused);
    const shown = this.problem;
    this.accept(answer, problem);
    // A reason stays up for as long as it holds.
    if (!problem && what === "advance" && shown && shown === this.obstacle) this.refuse();
    return { ...answer, problem };
  }
}
