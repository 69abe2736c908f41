// What the page says when things go wrong.

import assert from "node:assert/strict";
import { test } from "node:test";

import { program, startDemo } from "./demo.js";
import { startServer, until } from "./session.js";

test("a server that hangs or restarts", async (t) => {
  const { server, person, step } = await startDemo(t, "--length", "3600");
  const ann = await person();

  await step("playing alone is one click, and a wait after many reloads is explained", async () => {
    await ann.playsAlone(server.url);
    await until("a reload that has to wait", async () => {
      await ann.page.reload();
      let said = "";
      await until("the world", async () => {
        said += await ann.reads("#banner");
        return ann.reads("#armies");
      });
      return /Waiting for the server's copy.*up to 8 s/.test(said);
    });
    await ann.sees("#verdict", /✓ verified/);
  });

  await step("a hung server does not show as playing", async () => {
    server.signal("SIGSTOP");
    await ann.sees("#banner", /No word from the server for \d+ s/);
    await ann.sees("#status", /no answer|reconnecting/);
    await ann.sees("#verdict", /unchecked/);
    server.signal("SIGCONT");
    await ann.sees("#verdict", /✓ verified/);
  });

  await step("with no server, New match says so", async () => {
    await server.stop();
    await ann.sees("#status", /reconnecting/);
    await ann.page.click("#new");
    await ann.page.click("#leave");
    await ann.sees("#banner", /No match was opened: the server did not answer/);
  });

  await step("after a restart the match is gone, with its waiting order, and a new one starts", async () => {
    const before = await ann.reads("#feed");
    await ann.clicks(0.5, 0.5);
    const next = await startServer(program, "--port", new URL(server.url).port);
    t.after(next.stop);
    await ann.sees("#stop", /This match is gone[^]*restarted[^]*1 order of yours may never have run/);
    assert.doesNotMatch((await ann.reads("#feed")).slice(before.length), /Reconnected/);
    await ann.page.click("#stop-new");
    await ann.sees("#ready", /Start with bots/);
  });
});

test("a visitor in trouble", async (t) => {
  const { server, person, step } = await startDemo(t, "--length", "3600", "--hold", "3");

  await step("a return after the seat has expired is told why it watches", async () => {
    const [ann, bob] = [await person(), await person()];
    const link = await ann.hosts(server.url, "Ann");
    await bob.joins(link, "Bob");
    for (const player of [ann, bob]) await player.page.click("#ready");
    await bob.sees("#status", /^playing/);
    await bob.page.goto("about:blank");
    await ann.sees("#armies", /Bob \(left: bot\)/);
    await bob.page.goto(link);
    await bob.sees("#note", /away too long, so a bot has your army/);
    await bob.sees("#status", /^watching/);
    await ann.page.close();
    await bob.sees("#stop", /This match is closed/);
    await bob.page.close();
  });

  await step("a module that does not download can be tried again", async () => {
    const cy = await person();
    await cy.page.route("**/*.wasm", (route) => route.abort());
    await cy.page.goto(server.url);
    await cy.page.click("#solo");
    await cy.sees("#stop", /The game did not load/);
    await cy.page.unrouteAll();
    await cy.page.click("#retry");
    await cy.sees("#status", /^playing/);
    await cy.page.goto(`${server.url}?match=99999999999999999999`);
    await cy.sees("#stop", /no link to a match/);
  });

  await step("with storage blocked one can play, and is warned", async () => {
    const di = await person();
    await di.page.addInitScript(() => {
      const get = () => {
        throw new DOMException("Access is denied", "SecurityError");
      };
      Object.defineProperty(window, "localStorage", { get });
    });
    await di.playsAlone(server.url);
    await di.clicks(0.5, 0.5);
    await di.hasOrdered(1);
    await di.sees("#note", /blocks storage/);
  });
});
