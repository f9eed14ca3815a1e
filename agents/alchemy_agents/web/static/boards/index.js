// A board draws a scene. It exports `draw(context)`, `task(context)`, the `kinds` of move that it has places for, and
// `stride`, how many of the agents' moves to show at once. It knows no rules: the server says what is legal.
//
// The context has `about`, `scene`, `previous`, `viewer`, `you`, `agents`, `mover`, `marks` (labels by action id) and
// `touched` (the last move's cards). While a person decides, it also has `legal` (by action id), `steps`,
// `play(actions)` and `refuse(why)`. `memory` lasts as long as the screen, and `redraw()` shows a change to it.

import * as duel from "./duel.js";
import * as opus from "./opus.js";
import * as plain from "./plain.js";

export const boardFor = (about) => ({ duel, opus })[about.board] ?? plain;
