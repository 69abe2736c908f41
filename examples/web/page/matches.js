// The URLs of matches. All are relative to the page, so they hold on any host, path and scheme.

import { flash } from "./banner.js";

const PATIENCE_MS = 8000;

/** The link to share. @param {string} id */
export const linkTo = (id) => new URL(`?match=${id}`, location.href).href;

/** `wss` beside an `https` page. @param {string} id */
export const socketOf = (id) => new URL(`matches/${id}/socket`, location.href).href.replace(/^http/, "ws");

/** @param {string} text */
export const isMatchId = (text) => /^\d{1,20}$/.test(text) && BigInt(text) < 2n ** 64n;

/** With `isSolo`, the match starts at once. @param {string} id @param {boolean} isSolo */
export const goTo = (id, isSolo) => location.assign(linkTo(id) + (isSolo ? "#solo" : ""));

/**
 * Asks the server for a match, and gives its id. If there is none, the page says why.
 * @param {string} [rematchOf]
 */
export async function openMatch(rematchOf) {
  let why = "the server did not answer";
  flash("Opening a match…", "warn");
  try {
    const reply = await fetch("matches", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ rematchOf }),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const text = await reply.text();
    if (reply.ok && isMatchId(text)) return text;
    // Anything else may be a proxy's whole page.
    why = reply.headers.get("Content-Type")?.startsWith("text/plain") ? text : `error ${reply.status}`;
  } catch {
    // `why` says it.
  }
  flash(`No match was opened: ${why}.`, "bad");
  return undefined;
}
