// What the page says of a state. Words come from the state and not from events, so that none outlast their truth.

/** @import { Army, Cause, Closed, Line, State } from "./types.js" */

/** The server vouches for the world once a second. This is three. */
const VERIFIED_FOR_TICKS = 90;

/** @param {number} count */
export const orders = (count) => (count === 1 ? "1 order" : `${count} orders`);

/** @param {State} state */
export const isInBattle = (state) => state.armies.length > 0 && state.winners.length === 0 && !state.closed;

/** @param {State} state @returns {Line} */
export function status({ status, silence, isWatcher, wasWelcomed, winners }) {
  if (status === "closed") return { text: "closed", tone: "bad" };
  if (status === "connecting") return { text: wasWelcomed ? "reconnecting" : "connecting", tone: "warn" };
  if (silence) return { text: "no answer", tone: "warn" };
  if (status === "loading" || status === "starting") return { text: status, tone: "warn" };
  if (winners.length > 0) return { text: "over", tone: "good" };
  return { text: isWatcher ? "watching" : status, tone: "good" };
}

/** @param {State} state @returns {Line} */
export function verdict({ status, silence, armies, isDiverged, verifiedAt, tick }) {
  if (isDiverged) return { text: "✗ diverged", tone: "bad" };
  if (armies.length === 0) return { text: "–", tone: "" };
  const isFresh = verifiedAt !== null && tick - verifiedAt <= VERIFIED_FOR_TICKS;
  const isVerified = isFresh && status === "playing" && !silence;
  return isVerified ? { text: "✓ verified", tone: "good" } : { text: "unchecked", tone: "warn" };
}

/** What keeps the match from going on as usual. @param {State} state @returns {Line | undefined} */
export function trouble({ status, silence, wasWelcomed, waitingOrders, isDiverged }) {
  /** @param {string} text @returns {Line} */
  const warn = (text) => ({ text, tone: "warn" });
  const waiting = waitingOrders ? ` A reload could lose ${orders(waitingOrders)} waiting here.` : "";
  const spaced = "After several reloads or repairs, that takes up to 8 s.";
  if (status === "closed") return undefined;
  if (status === "connecting") {
    return warn(wasWelcomed ? `No connection. Trying again.${waiting}` : "Connecting to the server…");
  }
  if (silence) return warn(`No word from the server for ${silence} s.${waiting}`);
  if (isDiverged)
    return { text: `This world has diverged, and waits for the server's. ${spaced}`, tone: "bad" };
  if (status === "loading") return warn(`Waiting for the server's copy of the world. ${spaced}`);
  if (status === "starting") return warn("Starting, when everyone's world is built…");
  return undefined;
}

/** @param {Cause} cause */
export function whyWatching(cause) {
  if (cause === "expired")
    return "You were away too long, so a bot has your army for good. You are watching.";
  if (cause === "left") return "You left this match, so a bot has your army. You are watching.";
  if (cause === "full") return "All four seats were taken, so you are watching.";
  return "This match had already started, so you are watching.";
}

/** @param {State} state @param {Closed} closed */
export function stop({ lostOrders }, { cause, why }) {
  /** @type {Partial<Record<Cause, [title: string, text: string, retry?: string]>>} */
  const stops = {
    displaced: ["Your seat is in another tab", "The match goes on there.", "Play here"],
    unknown: ["This match is gone", "The server has restarted since it began, or the link is wrong."],
    ended: ["This match is closed", "It was over, or all its players had left or been away too long."],
    unreachable: ["The server can't be reached", "The page has stopped trying.", "Try again"],
    outdated: ["This page is out of date", "The server has another version of the game.", "Reload"],
    full: ["This match is full", "It has no seat, and no place to watch.", "Try again"],
    left: ["You have left this match", ""],
  };
  const [title, text, retry] = stops[cause] ?? ["You are out of this match", `Why: ${why}.`, "Try again"];
  return {
    title,
    retry,
    text: lostOrders ? `${text} ${orders(lostOrders)} of yours may never have run.` : text,
  };
}

/** @param {State} state */
export function winner({ winners, armies, seat }) {
  if (winners.length > 1) return `A draw: ${winners.map((winner) => armies[winner].name).join(", ")}`;
  return winners[0] === seat ? "You win" : `${armies[winners[0]].name} wins`;
}

/** What follows an army's name. @param {Army} army @param {boolean} isOwn */
export function pilot({ pilot }, isOwn) {
  if (pilot === "away") return " (away: bot)";
  if (pilot === "gone") return " (left: bot)";
  return isOwn ? " (you)" : "";
}
