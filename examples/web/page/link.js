// Drives the client over a WebSocket. The client itself decides when to connect again.

/** @import { Client, ClientEvent } from "./client.js" */

export class Link {
  #client;
  #onEvent;
  /** @type {WebSocket | undefined} */
  #socket;
  #conn = 0;
  #wakeTimer = 0;
  #openTimer = 0;
  #offlineUntil = 0;

  /** @param {Client} client @param {(event: ClientEvent) => void} onEvent */
  constructor(client, onEvent) {
    this.#client = client;
    this.#onEvent = onEvent;
  }

  /** Does the client's duties until it waits. Call it after anything that the client is told. */
  pump() {
    clearTimeout(this.#wakeTimer);
    const now = performance.now();
    for (;;) {
      const duty = this.#client.poll(now);
      switch (duty.kind) {
        case "connect":
          this.#conn = duty.conn;
          this.#openTimer = window.setTimeout(() => this.#open(), this.#offlineUntil - now);
          break;
        case "send":
          this.#socket?.send(Uint8Array.from(duty.bytes));
          break;
        case "close":
          this.#close();
          break;
        case "event":
          this.#onEvent(duty.event);
          break;
        case "wait":
          this.#wakeTimer = window.setTimeout(() => this.pump(), Math.ceil(duty.ms));
          return;
        case "finished":
          return;
      }
    }
  }

  /** Acts as if the network were down for a while. @param {number} ms */
  drop(ms) {
    this.#offlineUntil = performance.now() + ms;
    this.#lose();
  }

  #open() {
    const socket = new WebSocket(`ws://${location.host}/room`);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      this.#client.connected(this.#conn);
      this.pump();
    };
    // A hidden tab gets few timers and draws nothing, but messages keep its world going.
    socket.onmessage = ({ data }) => {
      this.#client.received(this.#conn, new Uint8Array(data));
      this.pump();
    };
    socket.onclose = () => this.#lose();
  }

  #lose() {
    this.#close();
    this.#client.disconnected(this.#conn);
    this.pump();
  }

  #close() {
    clearTimeout(this.#openTimer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = undefined;
  }
}
