// The entry of an exported page, which holds its record.

import { showFilm } from "./screens/review.js";

const { film, verdicts, viewer } = JSON.parse(document.getElementById("record").textContent);
showFilm({}, undefined, { film, viewer, verdicts: Promise.resolve(verdicts) });
