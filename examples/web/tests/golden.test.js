import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { build } from "./cargo.js";

/**
 * @typedef {Record<"check" | "failure_start" | "failure_len", () => number>
 *   & {memory: WebAssembly.Memory}} Exports
 */

test("wasm32 gives the golden checksums and wire bytes", async () => {
  const path = build("golden-wasm", "--release", "--target", "wasm32-unknown-unknown");
  const { instance } = await WebAssembly.instantiate(readFileSync(path));
  const wasm = /** @type {Exports} */ (instance.exports);
  let trap = "";
  try {
    if (wasm.check()) return;
  } catch (error) {
    trap = `${error}: `;
  }
  assert.fail(trap + Buffer.from(wasm.memory.buffer, wasm.failure_start(), wasm.failure_len()));
});
