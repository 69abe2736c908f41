// lockstep-net's dialler in a tab that draws no frames, and whose timers run once a minute.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { build } from "./cargo.js";
import { startProxy } from "./proxy.js";
import { startBrowser, startServer, until } from "./session.js";

/** @import { TestContext } from "node:test" */

/**
 * @typedef {object} Probe
 * @property {() => string[]} poll
 * @property {() => number} tick
 * @property {() => string} status
 * @property {() => string | undefined} error
 * @property {() => void} free
 */

const SILENCE_MS = 4000;
const program = build("dial-probe", "--bin", "probe-server");

/** Does to the page what Chrome does to one that has long been hidden. Workers are not touched. */
function hide() {
  for (const name of /** @type {const} */ (["setTimeout", "setInterval"])) {
    const start = window[name].bind(window);
    /** @param {() => void} call @param {number} ms */
    const slowed = (call, ms = 0) => start(call, Math.max(ms, 60_000));
    Object.assign(window, { [name]: slowed });
  }
  window.requestAnimationFrame = () => 0;
}

/**
 * Opens a hidden tab beside a room that is reached through a proxy.
 * @param {TestContext} t @param {{tickRate?: number, policy?: string}} options
 */
async function hiddenTab(t, { tickRate = 30, policy } = {}) {
  const proxy = await startProxy();
  t.after(proxy.stop);
  const server = await startServer(program, proxy.url, String(SILENCE_MS), String(tickRate));
  t.after(server.stop);
  proxy.forwardTo(server.url);
  const browser = await startBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage();
  /** @type {Error[]} */
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.addInitScript(hide);
  await page.goto(server.url);
  if (policy) {
    await page.evaluate((content) => {
      const meta = document.createElement("meta");
      document.head.append(Object.assign(meta, { httpEquiv: "Content-Security-Policy", content }));
    }, policy);
  }

  /** Makes a dialler, and polls it for one frame. */
  const dial = async (url = `${proxy.url}/matches/1/address`) => {
    const probe = await page.evaluateHandle(
      async ([path, url]) => {
        const module = await import(path);
        await module.default();
        const probe = /** @type {Probe} */ (new module.Probe(url));
        probe.poll();
        return probe;
      },
      ["/module.js", url],
    );
    const tick = () => probe.evaluate((it) => it.tick());
    return {
      events: () => probe.evaluate((it) => it.poll()),
      free: () => probe.evaluate((it) => it.free()),
      /** @param {"status" | "error"} figure @param {RegExp} pattern */
      reaches: (figure, pattern) =>
        until(`${figure} ${pattern}`, async () =>
          pattern.test((await probe.evaluate((it, figure) => it[figure](), figure)) ?? ""),
        ),
      /** @param {number} ticks */
      async steps(ticks) {
        const last = (await tick()) + ticks;
        await until(`tick ${last}`, async () => (await tick()) >= last);
      },
    };
  };
  /** How many lines of the room's log match. @param {RegExp} pattern */
  const logged = (pattern) => server.lines.filter((line) => pattern.test(line)).length;
  return { proxy, server, page, errors, dial, logged };
}

test("a hidden tab keeps its seat, and notices a dead link", async (t) => {
  const { proxy, server, page, errors, dial, logged } = await hiddenTab(t);
  const player = await dial();
  await player.steps((2 * SILENCE_MS * 30) / 1000);
  assert.equal(logged(/seat 0 dropped/), 0, server.lines.join("\n"));

  proxy.goDead();
  const diedAt = Date.now();
  await player.reaches("status", /Connecting/);
  // Far from both the timeout itself and the minutes that the page's own timers would take.
  assert.ok(Date.now() - diedAt < 5 * SILENCE_MS);
  await player.reaches("error", /no reply came in time/);
  proxy.forwardTo(server.url);
  await until("the return", () => logged(/seat 0 caught up/));
  await player.steps(10);
  const news = (await player.events()).filter((line) => /^(welcomed|disconnected)/.test(line));
  assert.match(news.join("\n"), /^welcomed.*\ndisconnected.*went silent\n[^]*welcomed.*$/);

  assert.equal(page.workers().length, 1);
  const closes = logged(/connection was lost/);
  await player.free();
  await until("the worker to end", () => page.workers().length === 0);
  await until("the socket to close", () => logged(/connection was lost/) > closes);
  assert.deepEqual(errors, []);
});

test("with workers forbidden the seat is kept, and of the events only steps are dropped", async (t) => {
  const tab = await hiddenTab(t, { tickRate: 500, policy: "worker-src 'none'" });
  // Until the game has been away for 100 ms, the socket's opening is left to it or to a timer.
  await tab.page.route("**/address", (route) => sleep(200).then(() => route.continue()));
  const player = await tab.dial();
  await player.steps((2.5 * SILENCE_MS * 500) / 1000);
  const events = await player.events();
  assert.equal(tab.page.workers().length, 0);
  assert.match(events[0], /^welcomed/);
  assert.deepEqual(
    events.filter((line) => /^disconnected/.test(line)),
    [],
  );
  const steps = events.flatMap((line) => line.match(/^stepped to tick (\d+)/)?.[1] ?? []).map(Number);
  assert.ok(steps[0] > 500 && steps.length > 3000, `${steps.length} steps from ${steps[0]}`);
  assert.deepEqual(
    steps,
    steps.toSorted((a, b) => a - b),
  );
  assert.deepEqual(tab.errors, []);
});

test("a dialler says why it can't connect", async (t) => {
  const { proxy, page, errors, dial } = await hiddenTab(t);
  const lost = await dial(`${proxy.url}/matches/2/address`);
  await lost.reaches("status", /Closed/);
  await lost.reaches("error", /no such match/);
  await until("a finished dialler's worker to end", () => page.workers().length === 0);

  const quic = await dial(`quic://127.0.0.1:1/1?sha256=${"0".repeat(64)}`);
  await quic.reaches("error", /no QUIC/);
  const refused = await dial(`${proxy.url.replace("http", "ws")}/no-socket`);
  await refused.reaches("error", /did not open/);
  assert.deepEqual(errors, []);
});
