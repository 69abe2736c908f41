// The figures beside the field.

import { button, colourOf, element, input, list, make, write, writeLine } from "./dom.js";
import { showNewest } from "./feed.js";
import * as words from "./words.js";

/** @import { State } from "./types.js" */

export function openPanel() {
  element("panel").hidden = false;
  for (const tab of ["score", "network", "chat"]) element(`tab-${tab}`).onclick = () => showTab(tab);
}

/** Only a small screen has tabs. @param {string} tab */
export function showTab(tab) {
  element("panel").dataset.tab = tab;
  if (tab === "chat") showNewest();
}

/** Something that the visitor must not miss, so it stays. @param {string} text */
export function showNote(text) {
  write("note", text);
  element("note").hidden = !text;
}

/** @param {State} state @param {number} selected */
export function showFigures(state, selected) {
  const [isInBattle, isLive] = [words.isInBattle(state), state.status === "playing" && !state.silence];
  const left = Math.ceil(state.secondsLeft);
  write("clock", isInBattle ? `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}` : "");
  writeLine("status", words.status(state));
  writeLine("verdict", words.verdict(state));
  write("rtt", isLive && state.rtt !== null ? `${Math.round(state.rtt)} ms` : "–");
  const delay = state.isPredicting ? "none" : `${Math.round(state.delay)} ms`;
  write("delay", isLive && !state.isWatcher ? delay : "–");

  element("help").hidden = state.isWatcher || !isInBattle;
  write("selected", selected ? `the ${selected} selected` : "all your units");
  button("all").disabled = selected === 0;
  button("drop").disabled = ["connecting", "closed"].includes(state.status);
  button("corrupt").disabled = !isInBattle || !isLive || state.isDiverged;
  input("predict").disabled = state.isWatcher;
  input("line").disabled = state.closed !== undefined;
  showArmies(state);
}

/** @param {State} state */
function showArmies({ armies, seat: own }) {
  const best = Math.max(1, ...armies.map((army) => army.score));
  list("armies", armies, (army, seat) => {
    const name = make("td", make("bdi", army.name), words.pilot(army, seat === own));
    const figures = [army.units, army.pilot === "bot" ? "–" : army.orders, army.score];
    const row = make("tr", name, ...figures.map((figure) => make("td", String(figure))));
    row.classList.toggle("own", seat === own);
    row.style.setProperty("--army", colourOf(seat));
    row.style.setProperty("--share", `${(100 * army.score) / best}%`);
    return row;
  });
}
