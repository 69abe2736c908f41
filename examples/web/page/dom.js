// Small helpers for the document. All text goes in as text, never as markup.

/** @import { Line } from "./types.js" */

const COLOURS = ["#ff7a90", "#ffc857", "#b69cff", "#4fd8ff"];

/** @param {number} seat */
export const colourOf = (seat) => COLOURS[seat % COLOURS.length];

/** @template {HTMLElement} T @param {string} id @param {new () => T} type */
function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
export const element = (id) => find(id, HTMLElement);
/** @param {string} id */
export const button = (id) => find(id, HTMLButtonElement);
/** @param {string} id */
export const input = (id) => find(id, HTMLInputElement);
export const canvas = () => find("field", HTMLCanvasElement);
export const dialog = () => find("confirm", HTMLDialogElement);

/** @param {string} tag @param {(string | Node)[]} children */
export function make(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * Leaves text that is the same alone, or a screen reader would repeat it.
 * @param {string} id @param {string} text
 */
export function write(id, text) {
  const target = element(id);
  if (target.textContent !== text) target.textContent = text;
}

/** @param {string} id @param {Line} line */
export function writeLine(id, { text, tone }) {
  write(id, text);
  for (const name of ["good", "warn", "bad"]) element(id).classList.toggle(name, name === tone);
}

/** @type {Map<string, string>} */
const listed = new Map();

/**
 * Gives a list one child for each item, if the items have changed.
 * @template T @param {string} id @param {T[]} items @param {(item: T, index: number) => Node} child
 */
export function list(id, items, child) {
  const key = JSON.stringify(items);
  if (listed.get(id) !== key) element(id).replaceChildren(...items.map(child));
  listed.set(id, key);
}

/** Shows one card over the field, or none. @param {"stop" | "home" | "lobby" | "result" | undefined} id */
export function showCard(id) {
  for (const card of ["stop", "home", "lobby", "result"]) element(card).hidden = card !== id;
}

/**
 * Says why nothing goes on. `retry` names a button that reloads.
 * @param {{title: string, text: string, retry?: string}} stop
 */
export function showStop({ title, text, retry = "" }) {
  write("stop-title", title);
  write("stop-text", text);
  write("retry", retry);
  element("retry").hidden = !retry;
  element("stop-new").hidden = false;
  showCard("stop");
}
