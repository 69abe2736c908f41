// The demo's server, and people who visit it.

import assert from "node:assert/strict";

import { build } from "./cargo.js";
import { PATIENCE_MS, startBrowser, startServer, until } from "./session.js";

/** @import { TestContext } from "node:test" */
/** @import { BrowserContextOptions, Page } from "playwright-core" */

export const program = build("skirmish-web");

/** Starts a server with these flags, and a browser. @param {TestContext} t @param {string[]} flags */
export async function startDemo(t, ...flags) {
  const server = await startServer(program, "--port", "0", ...flags);
  t.after(server.stop);
  const browser = await startBrowser();
  t.after(() => browser.close());
  /** @type {Error[]} */
  const errors = [];

  return {
    server,
    /** Someone with a profile of their own. @param {BrowserContextOptions} options */
    async person(options = {}) {
      // Small, since each page is drawn with no GPU.
      const context = await browser.newContext({ viewport: { width: 760, height: 640 }, ...options });
      context.setDefaultTimeout(PATIENCE_MS);
      context.on("weberror", (report) => errors.push(report.error()));
      return new Visitor(await context.newPage());
    },
    /**
     * Each step needs those before it, so the first failure ends the test. No page may throw.
     * @param {string} name @param {() => Promise<void>} body
     */
    async step(name, body) {
      let hasPassed = false;
      await t.test(name, async () => {
        await body();
        assert.deepEqual(errors, []);
        hasPassed = true;
      });
      assert.ok(hasPassed, [...errors, "The server's log:", ...server.lines].join("\n"));
    },
  };
}

export class Visitor {
  #page;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  get page() {
    return this.#page;
  }

  /** The text that can be seen, or none. @param {string} selector */
  async reads(selector) {
    /** @param {Element[]} all */
    const read = (all) => all.flatMap((it) => (it.checkVisibility() ? it.textContent : [])).join("\n");
    // It fails while the page is being replaced.
    return this.#page
      .locator(selector)
      .evaluateAll(read)
      .catch(() => "");
  }

  /** @param {string} selector @param {RegExp} pattern */
  async sees(selector, pattern) {
    let text = "";
    const isShown = async () => pattern.test((text = await this.reads(selector)));
    await until(`${selector} to match ${pattern}`, isShown).catch((error) => {
      throw new Error(`${error.message}; it reads ${JSON.stringify(text)}`);
    });
  }

  /** Starts a match alone. @param {string} url */
  async playsAlone(url) {
    await this.#page.goto(url);
    await this.#page.click("#solo");
    await this.sees("#status", /^playing/);
  }

  /** Opens a lobby, and gives its link. @param {string} url @param {string} name */
  async hosts(url, name) {
    await this.#page.goto(url);
    await this.#page.click("#host");
    await this.#page.fill("#name", name);
    return this.#page.inputValue("#link");
  }

  /** @param {string} link @param {string} name */
  async joins(link, name) {
    await this.#page.goto(link);
    await this.#page.fill("#name", name);
  }

  /** @param {string} line */
  async says(line) {
    await this.#page.fill("#line", line);
    await this.#page.press("#line", "Enter");
  }

  /**
   * Where a place is on the screen. It is given in shares of the field's side.
   * @param {number} x @param {number} y
   */
  async spot(x, y) {
    const box = await this.#page.locator("#field").boundingBox();
    assert.ok(box);
    return { x: box.x + x * box.width, y: box.y + y * box.height };
  }

  /** @param {number} x @param {number} y */
  async clicks(x, y) {
    const spot = await this.spot(x, y);
    await this.#page.mouse.click(spot.x, spot.y);
  }

  /** Drags a box around a place, and counts the selection. @param {number} x @param {number} y */
  async selectsAround(x, y) {
    const [from, to] = [await this.spot(x - 0.09, y - 0.09), await this.spot(x + 0.09, y + 0.09)];
    await this.#page.mouse.move(from.x, from.y);
    await this.#page.mouse.down();
    await this.#page.mouse.move(to.x, to.y);
    await this.#page.mouse.up();
    return this.selected();
  }

  async selected() {
    await this.#page.evaluate(() => new Promise(requestAnimationFrame));
    return Number((await this.reads("#selected")).match(/\d+/)?.[0] ?? 0);
  }

  /** Waits until just so many of this person's orders have run. @param {number} count */
  hasOrdered(count) {
    return this.sees(".own td:nth-child(3)", new RegExp(`^${count}$`));
  }

  /** Lets no socket open until the function that it gives is called, so that an outage outlasts any slow test. */
  async losesNetwork() {
    const real = await this.#page.evaluateHandle(() => {
      const real = WebSocket;
      window.WebSocket = new Proxy(real, { construct: () => new real("no-scheme://") });
      return real;
    });
    await this.#page.click("#drop");
    await this.sees("#status", /^reconnecting/);
    return () => real.evaluate((real) => void (window.WebSocket = real));
  }
}
