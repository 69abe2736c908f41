// Plays one match as a person would. Every wait is for a condition, never for a length of time.

import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { test } from "node:test";

import { build } from "./cargo.js";
import { PATIENCE_MS, startBrowser, startServer, until } from "./session.js";

/** @import { Page } from "playwright-core" */

/** Reads all in one go, so that the tick and the checksum belong together. @param {Page} page */
function figures(page) {
  return page.evaluate(() => {
    /** @param {string} selector */
    const text = (selector) => document.querySelector(selector)?.textContent ?? "";
    return {
      status: text("#status"),
      tick: Number(text("#tick")),
      rtt: text("#rtt"),
      delay: text("#delay"),
      checksum: text("#checksum"),
      selected: Number(text("#selected")),
      name: text(".own td:nth-child(1)"),
      orders: Number(text(".own td:nth-child(3)")),
      banner: text("#banner"),
      log: text("#log"),
    };
  });
}

/**
 * Waits for the page to show something.
 * @param {Page} page @param {keyof Awaited<ReturnType<figures>>} figure @param {RegExp} pattern
 */
function shows(page, figure, pattern) {
  const isShown = async () => pattern.test(String((await figures(page))[figure]));
  return until(`${figure} to match ${pattern}`, isShown);
}

/** Compares the page's checksum with the native room's at five ticks. @param {Page} page */
async function assertAgreement(page) {
  let last = (await figures(page)).tick || 0;
  for (let round = 0; round < 5; round++) {
    const { tick, checksum } = await until(`a tick after ${last}`, async () => {
      const now = await figures(page);
      return now.checksum !== "–" && now.tick > last + 5 ? now : undefined;
    });
    const native = await fetch(new URL(`checksum/${tick}`, page.url()));
    assert.equal(checksum, (await native.text()).trim(), `the checksums of tick ${tick}`);
    last = tick;
  }
}

/**
 * Moves the mouse to a place, given in shares of the field's side.
 * @param {Page} page @param {number} x @param {number} y
 */
async function point(page, x, y) {
  const box = await page.locator("#field").boundingBox();
  assert.ok(box);
  await page.mouse.move(box.x + x * box.width, box.y + y * box.height);
}

/**
 * Drags a box around a place, and counts the selection.
 * @param {Page} page @param {number} x @param {number} y
 */
async function selectAround(page, x, y) {
  await point(page, x - 0.09, y - 0.09);
  await page.mouse.down();
  await point(page, x + 0.09, y + 0.09);
  await page.mouse.up();
  await page.evaluate("new Promise(requestAnimationFrame)");
  return (await figures(page)).selected;
}

test("a match in the browser", async (t) => {
  const server = await startServer(build("skirmish-web"), "--port", "0");
  t.after(server.stop);
  const browser = await startBrowser();
  t.after(() => browser.close());
  // Large enough that nothing scrolls.
  const context = await browser.newContext({ viewport: { width: 1080, height: 680 } });
  context.setDefaultTimeout(PATIENCE_MS);
  /** @type {Error[]} */
  const errors = [];
  context.on("weberror", (report) => errors.push(report.error()));
  const page = await context.newPage();

  /** How many lines of the server's log match. @param {RegExp} pattern */
  const logged = (pattern) => server.lines.filter((line) => pattern.test(line)).length;
  /**
   * Each step needs those before it, so the first failure ends the test.
   * @param {string} name @param {() => Promise<void>} body
   */
  const step = async (name, body) => {
    let hasPassed = false;
    await t.test(name, () => body().then(() => void (hasPassed = true)));
    assert.ok(hasPassed, [...errors, "The server's log:", ...server.lines].join("\n"));
  };

  await step("the page takes a seat and agrees with the room", async () => {
    await page.goto(server.url);
    await assertAgreement(page);
    await shows(page, "name", /^You · seat 3$/);
    await shows(page, "rtt", /^[\d.]+ ms$/);
    await shows(page, "delay", /^[1-9]\d* ticks$/);
  });

  await step("selected units go where they are ordered", async () => {
    assert.equal(await selectAround(page, 0.35, 0.9), 0);
    // The bots may kill a squad on its way, so more are sent until one arrives.
    await until("units to arrive", async () => {
      if (await selectAround(page, 0.1, 0.9)) {
        await point(page, 0.35, 0.9);
        await page.mouse.down();
        await page.mouse.up();
      }
      return selectAround(page, 0.35, 0.9);
    });
    await assertAgreement(page);
  });

  await step("a dropped connection comes back, and its waiting order runs once", async () => {
    const returns = logged(/seat 3 caught up/);
    const { orders } = await figures(page);
    await page.click("#drop");
    await page.keyboard.press("a");
    await point(page, 0.5, 0.5);
    await page.mouse.down({ button: "right" });
    await page.mouse.up({ button: "right" });
    await shows(page, "log", /disconnected/);
    await until("the room to see the return", () => logged(/seat 3 caught up/) > returns);
    await shows(page, "banner", /^Reconnected/);
    await until("the order to run", async () => (await figures(page)).orders > orders);
    await assertAgreement(page);
    assert.equal((await figures(page)).orders, orders + 1);
    assert.equal(logged(/diverged/), 0);
  });

  await step("a corrupted world is caught and repaired", async () => {
    await page.click("#corrupt");
    await until("the room to see the repair", () => logged(/seat 3 was repaired/));
    await shows(page, "log", /repaired.*loaded the snapshot.*diverged at tick/);
    await shows(page, "banner", /^Desync caught, and repaired/);
    await assertAgreement(page);
  });

  await step("a reload gets the same seat and army", async () => {
    const before = await figures(page);
    const returns = logged(/seat 3 returned.*snapshot/);
    await page.reload();
    await assertAgreement(page);
    const after = await figures(page);
    assert.ok(before.orders > 0 && after.tick > before.tick);
    assert.deepEqual([after.name, after.orders], [before.name, before.orders]);
    await until("the room to see the return", () => logged(/seat 3 returned.*snapshot/) > returns);
    assert.equal(logged(/the match started/), 1);
  });

  await step("another browser is told why it has no seat", async () => {
    const stranger = await browser.newPage();
    await stranger.goto(server.url, { timeout: PATIENCE_MS });
    await shows(stranger, "banner", /the match has already started/);
    await stranger.close();
  });

  await step("another site's page may not open the room's socket", async () => {
    const headers = { Origin: "http://other.example", "Sec-WebSocket-Key": "a key" };
    const [response] = await once(get(new URL("room", server.url), { headers }), "response");
    response.destroy();
    assert.equal(response.statusCode, 403);
  });

  await step("a new match starts afresh", async () => {
    await Promise.all([page.waitForEvent("load"), page.click("#restart")]);
    await until("the second match", () => logged(/the match started/) === 2);
    await assertAgreement(page);
    assert.equal((await figures(page)).orders, 0);
  });

  await step("no other world diverged, and the page threw nothing", async () => {
    assert.equal(logged(/diverged/), 1);
    assert.deepEqual(errors, []);
  });
});
