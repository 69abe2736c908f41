// Starts the server and a browser for a test.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

/** Only a failing test waits this long, so it can be generous to a busy machine. */
export const PATIENCE_MS = 40_000;

/**
 * Tries until the answer is truthy, and returns it.
 * @template T @param {string} what @param {() => T | Promise<T>} attempt
 */
export async function until(what, attempt) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const answer = await attempt();
    if (answer) return answer;
    assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
    await sleep(100);
  }
}

/**
 * Resolves once the server has built its client. `lines` goes on collecting its log.
 * @param {string} program @param {string[]} args
 */
export async function startServer(program, ...args) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] });
  /** @type {string[]} */
  const lines = [];
  await new Promise((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => resolve(lines.push(line)));
    child.on("error", reject).on("exit", () => reject(new Error("the server stopped")));
  });
  const url = lines[0].split(" ")[1];
  const exited = once(child, "exit");
  return {
    url,
    lines,
    /** @param {NodeJS.Signals} signal */
    signal: (signal) => child.kill(signal),
    // No other signal ends a server that a test has left hanging.
    stop: () => (child.kill("SIGKILL"), exited),
  };
}

export function startBrowser() {
  const name = process.env.CHROMIUM ?? "chromium";
  return chromium.launch({
    executablePath: String(execFileSync("sh", ["-c", 'command -v "$0"', name])).trim(),
    args: ["--disable-gpu", "--disable-quic"],
    timeout: PATIENCE_MS,
  });
}
