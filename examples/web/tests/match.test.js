// People play together. Every wait is for a condition, never for a length of time.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Visitor, startDemo } from "./demo.js";
import { until } from "./session.js";

test("two people and a watcher", async (t) => {
  const { server, person, step } = await startDemo(t, "--length", "3600");
  const [ann, bob] = [await person(), await person()];
  /** How many lines of the server's log match. @param {RegExp} pattern */
  const logged = (pattern) => server.lines.filter((line) => pattern.test(line)).length;
  let link = "";
  let orders = 0;

  await step("they meet by a link, and their names and chat stay text", async () => {
    link = await ann.hosts(server.url, "Ann");
    await bob.joins(link, "<b>Bob</b>");
    await ann.sees("#members", /Ann \(you\).*<b>Bob<\/b>not ready.*a bot will play/);
    await bob.says("<img src=x> héllo");
    await ann.sees("#feed", /<b>Bob<\/b> <img src=x> héllo/);
  });

  await step("the match starts once both are ready, with bots in the other seats", async () => {
    await ann.page.click("#ready");
    await bob.sees("#members", /Annready/);
    await ann.says("waiting");
    await bob.sees("#feed", /Ann waiting/);
    await bob.sees("#status", /^lobby/);
    await bob.page.click("#ready");
    await ann.sees("#armies", /Ann \(you\).*<b>Bob<\/b>.*Bot 3.*Bot 4/);
    for (const player of [ann, bob]) await player.sees("#verdict", /✓ verified/);
  });

  await step("a click on one's own units is an order, and units go where they are sent", async () => {
    assert.ok(await ann.selectsAround(0.1, 0.1));
    await ann.clicks(0.1, 0.1);
    await ann.hasOrdered(++orders);
    assert.equal(await ann.selectsAround(0.35, 0.1), 0);
    // The bots may kill a squad on its way, so more are sent until one arrives.
    await until("units to arrive", async () => {
      await ann.clicks(0.35, 0.1);
      await ann.hasOrdered(++orders);
      return ann.selectsAround(0.35, 0.1);
    });
    await ann.page.keyboard.press("a");
  });

  await step("a bot stands in during a drop, and the order that waited runs once", async () => {
    const restore = await ann.losesNetwork();
    await ann.clicks(0.1, 0.2);
    await ann.sees("#banner", /No connection.*1 order waiting/);
    await ann.sees("#verdict", /unchecked/);
    await bob.sees("#armies", /Ann \(away: bot\)/);
    await restore();
    await ann.sees("#feed", /Reconnected/);
    await bob.sees("#feed", /Ann is back in command/);
    await ann.sees("#verdict", /✓ verified/);
    await ann.hasOrdered(++orders);
  });

  await step("a reload keeps the seat and the chat, and owns up to an order that it lost", async () => {
    await ann.losesNetwork();
    await ann.clicks(0.1, 0.2);
    await ann.sees("#banner", /1 order/);
    await ann.page.reload();
    await ann.sees("#note", /1 order waiting, which may be lost/);
    await ann.sees("#verdict", /✓ verified/);
    await ann.sees("#feed", /<b>Bob<\/b> <img/);
    await ann.hasOrdered(orders);
  });

  await step("added latency shows in the round trip, and a predicted order runs", async () => {
    await bob.page.fill("#latency", "400");
    await until("a long round trip", async () => parseInt(await bob.reads("#rtt")) >= 300);
    await bob.page.check("#predict");
    await bob.sees("#delay", /none/);
    await bob.clicks(0.5, 0.5);
    await bob.hasOrdered(1);
    await bob.sees("#verdict", /✓ verified/);
    assert.equal(logged(/diverged/), 0);
  });

  await step("a corrupted world is caught and repaired, and the wait is explained", async () => {
    // The room spaces repairs out, so one of them soon has a wait that is long enough to see.
    await until("a repair that has to wait", async () => {
      const repairs = logged(/seat 0 was repaired/);
      await ann.page.click("#corrupt");
      let said = "";
      await until("the repair", async () => {
        said += (await ann.reads("#banner")) + (await ann.reads("#verdict"));
        return logged(/seat 0 was repaired/) > repairs;
      });
      return /has diverged.*up to 8 s/.test(said) && /✗ diverged/.test(said);
    });
    await ann.sees("#feed", /Desync caught, and repaired/);
    await ann.sees("#verdict", /✓ verified/);
  });

  await step("a later visitor watches and chats", async () => {
    const cy = await person();
    await cy.page.goto(link);
    await cy.sees("#note", /already started, so you are watching/);
    await cy.sees("#armies", /Ann.*Bob/);
    await cy.sees("#verdict", /✓ verified/);
    await cy.says("go Ann");
    await ann.sees("#feed", /Watcher \d+ go Ann/);
    await cy.page.close();
  });

  const secondTab = new Visitor(await ann.page.context().newPage());
  await step("a displaced tab says so, and its New match is one", async () => {
    await secondTab.page.goto(link);
    await ann.sees("#stop", /Your seat is in another tab/);
    await ann.page.click("#stop-new");
    await ann.sees("#members", /Ann \(you\)/);
    assert.notEqual(ann.page.url(), link);
    await secondTab.sees("#status", /^playing/);
    await ann.page.close();
  });

  await step("New match asks first, and the other plays on", async () => {
    await bob.page.click("#new");
    await bob.page.click("#stay");
    await bob.clicks(0.5, 0.5);
    await bob.hasOrdered(2);
    await bob.page.click("#new");
    await bob.page.click("#leave");
    await bob.sees("#ready", /Start with bots/);
    await bob.page.click("#ready");
    await bob.sees("#armies", /Bob<\/b> \(you\).*Bot 2/);
    await secondTab.sees("#armies", /Bob<\/b> \(left: bot\)/);
    await secondTab.clicks(0.5, 0.5);
    await secondTab.hasOrdered(++orders);
  });
});

test("the end of a match", async (t) => {
  const { server, person, step } = await startDemo(t, "--length", "10");
  const [ann, bob] = [await person(), await person()];
  let link = "";

  await step("both see the same winner", async () => {
    link = await ann.hosts(server.url, "Ann");
    await bob.joins(link, "Bob");
    for (const player of [ann, bob]) await player.page.click("#ready");
    // Neither gives an order.
    for (const player of [ann, bob]) await player.sees("#winner", /^(Bot \d wins|A draw)/);
    assert.equal(await ann.reads("#result"), await bob.reads("#result"));
  });

  await step("a rematch brings both to one new lobby", async () => {
    await ann.page.click("#rematch");
    await bob.sees("#rematch", /Join the rematch/);
    await bob.page.click("#rematch");
    for (const player of [ann, bob]) await player.sees("#members", /Ann.*Bob|Bob.*Ann/);
    assert.notEqual(ann.page.url(), link);
  });

  await step("a fifth person finds the seats taken, and watches", async () => {
    for (const name of ["Cy", "Di"]) await (await person()).joins(ann.page.url(), name);
    const ed = await person();
    await ed.page.goto(ann.page.url());
    await ed.sees("#note", /All four seats were taken/);
    await ed.sees("#members", /Cy.*Di/);
  });
});
