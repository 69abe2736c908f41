// Small screens and fingers.

import assert from "node:assert/strict";
import { test } from "node:test";

import { startDemo } from "./demo.js";

/** @import { Page } from "playwright-core" */

const SIZES = [
  [390, 844],
  [360, 640],
  [844, 390],
  [1024, 700],
  [1366, 650],
];

/**
 * Names what is cut off or has to be scrolled to, and what of the panel lies over the field.
 * @param {Page} page
 */
function misfits(page) {
  return page.evaluate(() => {
    const field = document.querySelector("#field")?.getBoundingClientRect() ?? new DOMRect();
    const all = document.querySelectorAll("#field, .card, aside, aside :is(button, input, tr, dd, p), #feed");
    const isMisfit = (/** @type {Element} */ it) => {
      const { left, top, right, bottom } = it.getBoundingClientRect();
      const isOutside = left < 0 || top < 0 || right > innerWidth || bottom > innerHeight;
      const isOver = left < field.right && right > field.left && top < field.bottom && bottom > field.top;
      const scrolls = it.scrollHeight > it.clientHeight + 1 || it.scrollWidth > it.clientWidth + 1;
      return isOutside || (isOver && it.matches("aside *")) || (scrolls && it.matches("aside, .card, dd"));
    };
    return [...all].filter((it) => it.checkVisibility() && isMisfit(it)).map((it) => it.id || it.tagName);
  });
}

test("a phone", async (t) => {
  const { server, person, step } = await startDemo(t, "--length", "3600");
  const ann = await person({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });
  const { page } = ann;

  const assertFits = async () => {
    for (const [width, height] of SIZES) {
      await page.setViewportSize({ width, height });
      assert.deepEqual(await misfits(page), [], `${width}×${height}`);
      for (const tab of await page.locator("nav button:visible").all()) {
        await tab.tap();
        assert.deepEqual(await misfits(page), [], `${width}×${height}, ${await tab.textContent()}`);
      }
    }
    await page.setViewportSize({ width: 390, height: 844 });
  };

  await step("the lobby and the match fit every screen", async () => {
    await ann.hosts(server.url, "W".repeat(16));
    await ann.says("hello");
    await assertFits();
    await page.tap("#ready");
    await ann.sees("#status", /^playing/);
    await assertFits();
  });

  const input = await page.context().newCDPSession(page);
  /** A quick stroke of a finger. @param {{x: number, y: number}} from @param {{x: number, y: number}} to */
  const touch = async (from, to) => {
    // The browser judges a stroke's speed by these times, so a slow machine makes the same one.
    const timestamp = Date.now() / 1000;
    /** @param {"touchStart" | "touchMove" | "touchEnd"} type @param {(typeof from)[]} touchPoints @param {number} ms */
    const send = (type, touchPoints, ms) =>
      input.send("Input.dispatchTouchEvent", { type, touchPoints, timestamp: timestamp + ms / 1000 });
    await send("touchStart", [from], 0);
    await send("touchMove", [to], 10);
    await send("touchEnd", [], 20);
  };

  await step("a button works straight after a flick over the field", async () => {
    await page.tap("#tab-chat");
    await touch(await ann.spot(0.9, 0.9), await ann.spot(0.5, 0.5));
    await page.tap("#tab-score");
    await ann.sees("#armies", /W{16}/);
  });

  await step("a drag selects, and a tap that slides is an order", async () => {
    await touch(await ann.spot(0.01, 0.01), await ann.spot(0.3, 0.3));
    await ann.sees("#selected", /\d+ selected/);
    const spot = await ann.spot(0.3, 0.1);
    await touch(spot, { x: spot.x + 12, y: spot.y + 12 });
    await ann.hasOrdered(1);
    assert.ok(await ann.selected());
    await page.tap("#all");
    await ann.sees("#selected", /all your units/);
  });
});
