// What the buttons and inputs of a match do.

import { flash } from "./banner.js";
import { isReady } from "./card.js";
import { dialog, element, input, write } from "./dom.js";
import { addLatency } from "./latency.js";
import { goTo, linkTo, openMatch } from "./matches.js";
import { recall, remember } from "./storage.js";
import { isInBattle } from "./words.js";

/** @import { Player } from "./player.js" */
/** @import { State } from "./types.js" */

const OUTAGE_MS = 3000;
/** If the room has not heard by then that the player leaves, the seat expires by itself. */
const FAREWELL_MS = 3000;

/** Makes a call that the client may refuse, and says why if it does. @param {() => void} call */
export function attempt(call) {
  try {
    call();
    return true;
  } catch (error) {
    flash(`Not sent: ${error instanceof Error ? error.message : error}.`, "bad");
    return false;
  }
}

/** @param {string} id @param {Player} player @param {() => State} state */
export function wireLobby(id, player, state) {
  const [link, name] = [input("link"), input("name")];
  link.value = linkTo(id);
  element("copy").onclick = async () => {
    link.select();
    try {
      await navigator.clipboard.writeText(link.value);
      flash("The link is copied.", "good");
    } catch {
      // Only https and localhost have a clipboard.
      flash("The link is selected. Copy it from there.", "warn");
    }
  };
  name.value = recall("name");
  name.oninput = () => {
    remember("name", name.value);
    attempt(() => player.session.setName(name.value));
  };
  element("ready").onclick = () => attempt(() => player.session.setReady(!isReady(state())));
}

/** @param {Player} player */
export function wirePanel(player) {
  const [line, latency, predict] = [input("line"), input("latency"), input("predict")];
  element("chat").onsubmit = (event) => {
    event.preventDefault();
    if (line.value.trim() && attempt(() => player.session.say(line.value))) line.value = "";
  };
  latency.oninput = () => {
    addLatency(latency.valueAsNumber);
    write("added", latency.value);
  };
  predict.onchange = () => player.session.setPredicting(predict.checked);
  element("corrupt").onclick = () => player.session.corrupt();
  element("drop").onclick = () => {
    player.session.setUnplugged(true);
    setTimeout(() => player.session.setUnplugged(false), OUTAGE_MS);
  };
}

/**
 * The seat is given up only once there is a match to go to.
 * @param {string} id @param {Player} player @param {() => State} state @param {() => string | undefined} rematch
 */
export function wireExits(id, player, state, rematch) {
  /** @param {string | undefined} next @param {boolean} isSolo */
  const moveTo = async (next, isSolo) => {
    if (!next) return;
    player.leave();
    const deadline = performance.now() + FAREWELL_MS;
    while (!state().closed && performance.now() < deadline) await new Promise((wake) => setTimeout(wake, 20));
    goTo(next, isSolo);
  };
  const startAnew = async () => moveTo(await openMatch(), false);
  element("leave").onclick = startAnew;
  element("new").onclick = () => {
    const { isWatcher, status } = state();
    // A page that has yet to get its world may have an army all the same.
    const hasArmy = !isWatcher && (isInBattle(state()) || status === "loading" || status === "starting");
    return hasArmy ? dialog().showModal() : startAnew();
  };
  element("rematch").onclick = async () => {
    const { armies, isWatcher } = state();
    const wasAlone = !isWatcher && !rematch() && armies.filter((army) => army.pilot !== "bot").length === 1;
    await moveTo(rematch() ?? (await openMatch(id)), wasAlone);
  };
}
