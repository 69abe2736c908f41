// What outlives a reload. A browser may forbid that, and the game then goes on without.

/** @param {string} key */
export function recall(key) {
  try {
    return localStorage.getItem(`skirmish-${key}`) ?? "";
  } catch {
    return "";
  }
}

/** Returns whether it is kept. Empty text takes no room. @param {string} key @param {string} value */
export function remember(key, value) {
  try {
    if (value) localStorage.setItem(`skirmish-${key}`, value);
    else localStorage.removeItem(`skirmish-${key}`);
    return true;
  } catch {
    return false;
  }
}

export function newTicket() {
  const secret = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(secret, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Whoever holds the ticket holds the seat, so keeping it is all that a reload needs. */
export function ownTicket() {
  const stored = recall("ticket");
  const ticket = /^[0-9a-f]{32}$/.test(stored) ? stored : newTicket();
  return { ticket, isKept: remember("ticket", ticket) };
}
