// The list of chat and events.

import { colourOf, element, make } from "./dom.js";

/** @import { Tone } from "./types.js" */

const KEPT_LINES = 200;

/** @param {string} text @param {Tone} tone */
export function logEvent(text, tone) {
  add(Object.assign(make("li", text), { className: tone }));
}

/** @param {{seat: number | null, name: string, line: string}} chat */
export function logChat({ seat, name, line }) {
  const item = Object.assign(make("li", make("bdi", name), " ", make("bdi", line)), { className: "said" });
  if (seat !== null) item.style.setProperty("--army", colourOf(seat));
  add(item);
  element("tab-chat").classList.toggle("unread", element("panel").dataset.tab !== "chat");
}

export function showNewest() {
  element("feed").scrollTop = element("feed").scrollHeight;
  element("tab-chat").classList.remove("unread");
}

/** @param {HTMLElement} item */
function add(item) {
  const feed = element("feed");
  const isAtEnd = feed.scrollHeight - feed.scrollTop - feed.clientHeight < 20;
  feed.append(item);
  if (feed.childElementCount > KEPT_LINES) feed.firstElementChild?.remove();
  if (isAtEnd) feed.scrollTop = feed.scrollHeight;
}
