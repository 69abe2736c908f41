// The card over the field: the lobby, the result, or why the match has stopped.

import { button, colourOf, element, list, make, showCard, showStop, write } from "./dom.js";
import * as words from "./words.js";

/** @import { State } from "./types.js" */

const SEATS = [0, 1, 2, 3];

/** @param {State} state */
export const isReady = ({ members, seat }) => members.some((it) => it.seat === seat && it.isReady);

/** @param {State} state @param {boolean} hasRematch */
export function showCardFor(state, hasRematch) {
  if (state.winners.length > 0) showResult(state, hasRematch);
  else if (state.closed) showStop(words.stop(state, state.closed));
  else if (state.status === "lobby") showLobby(state);
  else showCard(undefined);
}

/** @param {State} state */
function showLobby(state) {
  const rows = SEATS.map((seat) => {
    const member = state.members.find((it) => it.seat === seat);
    if (!member) return { name: "Free seat", mark: "", text: "a bot will play", tone: "" };
    const [text, tone] = member.isAway
      ? ["away", "warn"]
      : member.isReady
        ? ["ready", "good"]
        : ["not ready", ""];
    return { name: member.name, mark: seat === state.seat ? " (you)" : "", text, tone };
  });
  list("members", rows, ({ name, mark, text, tone }, seat) => {
    const row = make("li", make("span", make("bdi", name), mark), make("span", text));
    row.className = tone;
    row.style.setProperty("--army", colourOf(seat));
    return row;
  });
  const isAlone = state.members.length <= 1 && !state.isWatcher;
  element("own-seat").hidden = state.isWatcher;
  button("ready").disabled = state.members.length === 0;
  write("ready", isReady(state) ? "Cancel" : isAlone ? "Start with bots" : "Ready");
  const next = isAlone ? "Send the link to up to three others." : "It starts when everyone is ready.";
  write("lobby-text", `Units score while they stand on the hill. ${next}`);
  showCard("lobby");
}

/** @param {State} state @param {boolean} hasRematch */
function showResult(state, hasRematch) {
  const points = `With ${state.armies[state.winners[0]].score} points.`;
  write("winner", words.winner(state));
  write("result-text", hasRematch ? `${points} Someone has opened a rematch.` : points);
  write("rematch", hasRematch ? "Join the rematch" : "Rematch");
  showCard("result");
}
