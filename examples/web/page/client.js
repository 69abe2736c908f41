// The Rust client, behind typed methods. `client/src/report.rs` writes these types.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{id: number, owner: number, position: Point, goal: Point, hp: number,
 *   shot: Point | null}} Unit
 * @typedef {{base: Point, score: number, orders: number}} Army
 * @typedef {{armies: Army[], units: Unit[], hill: Point}} World
 *
 * @typedef {object} View
 * @property {"connecting" | "loading" | "waiting" | "playing" | "closed"} status
 * @property {number | null} seat
 * @property {number} tick
 * @property {number} fraction How far it is from `previous` to `world`.
 * @property {number | null} rtt In milliseconds.
 * @property {number} delay
 * @property {string | null} checksum That of `tick`, if it was checked.
 * @property {{field: number, hillRadius: number, maxHp: number}} rules
 * @property {World} world
 * @property {Unit[]} previous
 *
 * @typedef {object} ClientEvent
 * @property {"welcomed" | "dropped" | "desync" | "repaired" | "left" | "closed" | "other"} kind
 * @property {number} tick
 * @property {string} text
 * @property {Unit[]} replaced What a repair took the place of.
 *
 * @typedef {{kind: "connect", conn: number} | {kind: "send", bytes: number[]} | {kind: "close"}
 *   | {kind: "event", event: ClientEvent} | {kind: "wait", ms: number} | {kind: "finished"}} Duty
 *
 * @typedef {"reserve" | "start" | "connected" | "received" | "disconnected" | "poll" | "view"
 *   | "submit" | "corrupt" | "leave"} Export
 * @typedef {Record<Export, (argument?: number) => number> & {memory: WebAssembly.Memory}} Exports
 */

const decoder = new TextDecoder();

export class Client {
  #wasm;

  /** @param {Uint8Array} ticket */
  static async load(ticket) {
    const { instance } = await WebAssembly.instantiateStreaming(fetch("client.wasm"));
    return new Client(/** @type {Exports} */ (instance.exports), ticket);
  }

  /** @param {Exports} wasm @param {Uint8Array} ticket */
  constructor(wasm, ticket) {
    this.#wasm = wasm;
    this.#call("start", 0, ticket);
  }

  /** @param {number} conn */
  connected(conn) {
    this.#call("connected", conn);
  }

  /** @param {number} conn @param {Uint8Array} bytes */
  received(conn, bytes) {
    this.#call("received", conn, bytes);
  }

  /** @param {number} conn */
  disconnected(conn) {
    this.#call("disconnected", conn);
  }

  /** @param {number} now @returns {Duty} */
  poll(now) {
    return this.#call("poll", now);
  }

  /** @returns {View} */
  view() {
    return this.#call("view");
  }

  /** @param {{units: number[], to: Point}} order */
  submit(order) {
    this.#call("submit", 0, new TextEncoder().encode(JSON.stringify(order)));
  }

  corrupt() {
    this.#call("corrupt");
  }

  leave() {
    this.#call("leave");
  }

  /** @param {Export} name @param {number} [argument] @param {Uint8Array} [input] */
  #call(name, argument, input) {
    if (input) this.#buffer(input.length).set(input);
    const answer = JSON.parse(decoder.decode(this.#buffer(this.#wasm[name](argument))));
    if (answer?.error) throw new Error(answer.error);
    return answer;
  }

  /** @param {number} length */
  #buffer(length) {
    // This may grow the memory, so it comes before the memory is looked at.
    const address = this.#wasm.reserve(length);
    return new Uint8Array(this.#wasm.memory.buffer, address, length);
  }
}
