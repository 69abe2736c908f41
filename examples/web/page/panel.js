// Shows the figures, the scores, the log and the banner.

import { colourOf } from "./field.js";

/** @import { View } from "./client.js" */
/** @typedef {"good" | "warn" | "bad" | ""} Tone */

const LOG_LINES = 100;
const GOOD_NEWS_MS = 4000;

let bannerTimer = 0;

/** @param {string} id */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {View} view @param {number} selected */
export function showFigures(view, selected) {
  const { status, tick, rtt, delay, checksum } = view;
  write(element("status"), status);
  element("status").dataset.status = status;
  element("drop").toggleAttribute("disabled", status !== "playing");
  element("corrupt").toggleAttribute("disabled", status !== "playing");
  // The room must hear that the player left, or it goes on holding the seat.
  element("restart").toggleAttribute("disabled", status === "connecting");
  write(element("selected"), selected);
  if (tick === 0) return;
  write(element("tick"), tick);
  write(element("rtt"), rtt === null ? "–" : `${rtt.toFixed(rtt < 10 ? 1 : 0)} ms`);
  write(element("delay"), `${delay} ticks`);
  write(element("checksum"), checksum ?? "–");
  showArmies(view);
}

/** @param {View} view */
function showArmies({ world, seat }) {
  const table = /** @type {HTMLTableSectionElement} */ (element("armies"));
  const best = Math.max(1, ...world.armies.map((army) => army.score));
  world.armies.forEach(({ orders, score }, owner) => {
    const row = table.rows[owner] ?? table.insertRow();
    row.classList.toggle("own", owner === seat);
    row.style.setProperty("--army", colourOf(owner));
    row.style.setProperty("--share", `${Math.round((100 * score) / best)}%`);
    const name = `${owner === seat ? "You" : "Bot"} · seat ${owner}`;
    const units = world.units.filter((unit) => unit.owner === owner).length;
    [name, units, orders, score].forEach((value, column) => {
      write(row.cells[column] ?? row.insertCell(), value);
    });
  });
}

/** @param {number} tick @param {string} text @param {Tone} tone */
export function log(tick, text, tone) {
  const line = Object.assign(document.createElement("li"), { textContent: text, className: tone });
  line.dataset.tick = String(tick);
  element("log").prepend(line);
  element("log").children[LOG_LINES]?.remove();
}

/**
 * Good news goes away by itself. Any other stays until it is replaced.
 * @param {string} text @param {Tone} tone
 */
export function announce(text, tone) {
  const banner = element("banner");
  Object.assign(banner, { textContent: text, className: tone, hidden: false });
  clearTimeout(bannerTimer);
  if (tone === "good") bannerTimer = window.setTimeout(() => (banner.hidden = true), GOOD_NEWS_MS);
}

/**
 * Leaves unchanged text alone, which spares the browser a layout.
 * @param {Element} target @param {string | number} value
 */
function write(target, value) {
  if (target.textContent !== String(value)) target.textContent = String(value);
}
