// What a person has chosen for a new game. It is kept for each game, so that a rematch takes one click. It draws nothing.

import { forGood } from "../store.js";

export class Setup {
  constructor(games) {
    this.games = games;
    this.stored = { isWatching: false, ...forGood.get("setup") };
  }

  get game() {
    return this.games.find((game) => game.id === this.stored.game) ?? this.games[0];
  }

  /** `picks` holds the settings by name. Each applies to all cards that allow it. */
  get own() {
    return { seat: 0, picks: {}, watched: [], ...this.stored[`of ${this.game.id}`] };
  }

  get isWatching() {
    return this.stored.isWatching;
  }

  get cards() {
    return this.game.card_sets.find((each) => each.name === this.own.cards) ?? this.game.card_sets[0];
  }

  get options() {
    const { picks } = this.own;
    const value = ({ name, values, default: usual }) => (values.includes(picks[name]) ? picks[name] : usual);
    return Object.fromEntries(this.cards.settings.map((setting) => [setting.name, value(setting)]));
  }

  get seats() {
    return Array.from({ length: this.options.num_players ?? this.cards.players }, (_, seat) => seat);
  }

  get seat() {
    return Math.min(this.own.seat, this.seats.length - 1);
  }

  agentAt(seat) {
    const picked = this.isWatching ? this.own.watched[seat] : this.own.opponent;
    return this.cards.agents.includes(picked) ? picked : this.cards.usual;
  }

  /** As the server takes it. */
  get request() {
    const seats = this.seats.map((seat) => (!this.isWatching && seat === this.seat ? "human" : this.agentAt(seat)));
    return { game: this.game.id, cards: this.cards.name, options: this.options, seats };
  }

  /** Change the game or the mode. */
  set(changes) {
    forGood.set("setup", Object.assign(this.stored, changes));
  }

  /** Change what belongs to this game. */
  setOwn(changes) {
    this.set({ [`of ${this.game.id}`]: { ...this.own, ...changes } });
  }

  setAgent(seat, name) {
    if (!this.isWatching) this.setOwn({ opponent: name });
    else this.setOwn({ watched: this.seats.map((each) => (each === seat ? name : this.agentAt(each))) });
  }
}
