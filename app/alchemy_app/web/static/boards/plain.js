// Any game: its position in words. Its moves are listed by the screen.

import { h } from "../dom.js";

export const kinds = [];
export const stride = 1;
export const task = () => "Choose a move";
export const draw = ({ scene }) => h("pre.panel.plain", {}, scene.text);
