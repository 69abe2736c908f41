// One visitor's place in one match: a seat if there is one, and otherwise a place to watch.

import { socketOf } from "./matches.js";
import { Session } from "./module.js";
import { newTicket } from "./storage.js";

/** @import { Cause, Closed, News, State, View } from "./types.js" */

/** A room shows life every second. */
const USUAL_SILENCE_MS = 2500;
/** @type {Cause[]} */
const SEATLESS = ["started", "full", "expired", "left"];

export class Player {
  #url;
  #session;
  #isLeaving = false;
  #wasWelcomed = false;
  #lostOrders = 0;
  #heard = { bytes: 0, at: 0 };
  /** @type {Cause | undefined} */
  #whyWatching;
  /** @type {Closed | undefined} */
  #closed;

  /** @param {string} id @param {string} ticket */
  constructor(id, ticket) {
    this.#url = socketOf(id);
    this.#session = new Session(this.#url, ticket, false);
  }

  get session() {
    return this.#session;
  }

  get whyWatching() {
    return this.#whyWatching;
  }

  /** Call it once for each drawn frame. While none are drawn, the dialler looks after itself. */
  poll() {
    /** @type {News[]} */
    const news = JSON.parse(this.#session.poll());
    for (const item of news) {
      if (item.kind === "welcomed") this.#wasWelcomed = true;
      if (item.kind === "lost") this.#lostOrders += item.count;
      if (item.kind === "closed") this.#onClosed(item);
    }
    return { news, state: this.#state() };
  }

  /** Gives up the seat. It takes a few more polls. */
  leave() {
    this.#isLeaving = true;
    this.#session.leave();
  }

  /** @param {Closed} closed */
  #onClosed(closed) {
    if (this.#isLeaving || this.#whyWatching || !SEATLESS.includes(closed.cause)) {
      this.#closed = closed;
      return;
    }
    this.#session.free();
    // The room would refuse the ticket of a seat that is lost.
    this.#session = new Session(this.#url, newTicket(), true);
    [this.#whyWatching, this.#wasWelcomed] = [closed.cause, false];
  }

  /** @returns {State} */
  #state() {
    /** @type {View} */
    const view = JSON.parse(this.#session.view());
    const now = performance.now();
    if (view.bytesReceived !== this.#heard.bytes || ["connecting", "closed"].includes(view.status)) {
      this.#heard = { bytes: view.bytesReceived, at: now };
    }
    const silence = now - this.#heard.at;
    return {
      ...view,
      isWatcher: this.#whyWatching !== undefined,
      wasWelcomed: this.#wasWelcomed,
      silence: silence > USUAL_SILENCE_MS ? Math.floor(silence / 1000) : 0,
      lostOrders: this.#lostOrders,
      closed: this.#closed,
    };
  }
}
