// Shows the front page, or loads the game for the match that the URL names.

import { element, showCard, showStop } from "./dom.js";
import { goTo, isMatchId, openMatch } from "./matches.js";

/** @param {boolean} isSolo */
async function start(isSolo) {
  const id = await openMatch();
  if (id) goTo(id, isSolo);
}

/** @param {string} id */
async function join(id) {
  showStop({ title: "Loading the game…", text: "" });
  element("stop-new").hidden = true;
  let game;
  try {
    const [module, match] = await Promise.all([import("./module.js"), import("./match.js")]);
    await module.default();
    game = match;
  } catch (error) {
    console.error(error);
    const text = "It did not download, or this browser can't run WebAssembly.";
    return showStop({ title: "The game did not load", text, retry: "Try again" });
  }
  game.play(id);
}

/** The cause is in the console, for whoever can use it. */
function showFault() {
  showStop({ title: "The page has failed", text: "That is a fault of the game's.", retry: "Reload" });
}

window.addEventListener("error", showFault);
window.addEventListener("unhandledrejection", showFault);
// The back button can bring a page back as it was left, long out of date.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

element("solo").onclick = () => start(true);
element("host").onclick = element("stop-new").onclick = () => start(false);
element("retry").onclick = () => location.reload();

const id = new URLSearchParams(location.search).get("match");
if (id === null) showCard("home");
else if (isMatchId(id)) join(id);
else showStop({ title: "That is no link to a match", text: "Some of it may have been lost in copying." });
