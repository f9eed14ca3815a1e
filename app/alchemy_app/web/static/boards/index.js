// A board draws a scene. It exports `draw(context)`, `task(context)`, the `kinds` of move that it has places for, and
// `stride`, how many of the agents' moves to show at once. It knows no rules: the server says what is legal.
// It may export `choices(context)`, buttons that stay in view while a person decides; `strip(context)`, how the seats
// stand, which is always in view; and `answers(story)`, words on how the person's last move was received.
//
// The context has `about`, `scene`, `previous`, `viewer`, `you`, `agents`, `mover`, `marks` (labels by action id) and
// `touched` (the last move's cards). `memory` lasts as long as the screen, and `redraw()` shows a change to it.
// At a table it also has `refuse(why)`, and for a person `course` and `setAim(changes)`. While they decide, it has
// `legal` (by action id), `steps`, `play(actions)` and `consider(actions)`; the last two resolve to why not, if not.

import * as duel from "./duel.js";
import * as opus from "./opus.js";
import * as plain from "./plain.js";

export const boardFor = (about) => ({ duel, opus })[about.board] ?? plain;
