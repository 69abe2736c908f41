// The line at the top of the field.

import { element, writeLine } from "./dom.js";

/** @import { Line, Tone } from "./types.js" */

const FLASH_MS = 5000;

/** @type {Line | undefined} */
let passing;
/** @type {Line | undefined} */
let lasting;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/** Tells of something that has just happened. @param {string} text @param {Tone} tone */
export function flash(text, tone) {
  clearTimeout(timer);
  passing = { text, tone };
  timer = setTimeout(() => {
    passing = undefined;
    render();
  }, FLASH_MS);
  render();
}

/** Tells of trouble for as long as it lasts. @param {Line | undefined} line */
export function showTrouble(line) {
  // Good news from before the trouble is no longer true after it.
  if (line && passing?.tone === "good") passing = undefined;
  lasting = line;
  render();
}

function render() {
  const line = passing?.tone === "bad" ? passing : (lasting ?? passing);
  element("banner").hidden = !line;
  writeLine("banner", line ?? { text: "", tone: "" });
}
