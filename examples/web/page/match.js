// Joins the player, the controls and the picture, once for each drawn frame.

import { flash, showTrouble } from "./banner.js";
import { attempt, wireExits, wireLobby, wirePanel } from "./buttons.js";
import { showCardFor } from "./card.js";
import { Controls } from "./controls.js";
import { canvas, element, input } from "./dom.js";
import { logChat, logEvent } from "./feed.js";
import { Field } from "./field.js";
import { linkTo } from "./matches.js";
import { openPanel, showFigures, showNote, showTab } from "./panel.js";
import { Player } from "./player.js";
import { ownTicket, recall, remember } from "./storage.js";
import * as words from "./words.js";

/** @import { News, Point, State, Tone } from "./types.js" */

/** @param {string} id */
export function play(id) {
  new Match(id).draw();
}

class Match {
  #id;
  #player;
  #state;
  #field = new Field(canvas());
  #controls = new Controls(canvas(), (units, to) => this.#order(units, to));
  #isSolo = location.hash === "#solo";
  #isReturning = false;
  /** @type {string | undefined} */
  #rematch;

  /** @param {string} id */
  constructor(id) {
    const { ticket, isKept } = ownTicket();
    this.#id = id;
    this.#player = new Player(id, ticket);
    this.#state = this.#player.poll().state;
    // Whoever is sent the address bar's link must not start the match by opening it.
    history.replaceState(null, "", linkTo(id));

    openPanel();
    wireLobby(id, this.#player, () => this.#state);
    wirePanel(this.#player);
    wireExits(
      id,
      this.#player,
      () => this.#state,
      () => this.#rematch,
    );
    element("all").onclick = () => this.#controls.selectAll();

    const waited = Number(recall(`waiting-${id}`));
    remember(`waiting-${id}`, "");
    if (waited)
      showNote(`The page was reloaded or closed with ${words.orders(waited)} waiting, which may be lost.`);
    if (!isKept) showNote("This browser blocks storage, so a reload would lose your seat.");
  }

  draw() {
    const before = this.#state;
    const { news, state } = this.#player.poll();
    this.#state = state;
    for (const item of news) this.#hear(item);
    this.#noteChanges(before, state);

    this.#controls.follow(state);
    this.#field.draw(state, this.#controls);
    showFigures(state, this.#controls.selected.size);
    showCardFor(state, this.#rematch !== undefined);
    showTrouble(words.trouble(state));
    requestAnimationFrame(() => this.draw());
  }

  /** @param {number[]} units @param {Point} to */
  #order(units, to) {
    if (!words.isInBattle(this.#state)) return;
    if (!attempt(() => this.#player.session.order(Uint32Array.from(units), to.x, to.y))) return;
    this.#field.markOrder(to);
    if (!this.#player.whyWatching && recall("ticket")) showNote("");
  }

  /** @param {News} news */
  #hear(news) {
    switch (news.kind) {
      case "welcomed":
        return this.#takeSeat();
      case "dropped":
        // Each attempt that fails is a drop too.
        if (!this.#isReturning && this.#state.wasWelcomed) logEvent(`Disconnected: ${news.why}.`, "warn");
        this.#isReturning = this.#state.wasWelcomed;
        return;
      case "desync":
        return logEvent(`This world diverged at tick ${news.tick}.`, "bad");
      case "repaired":
        this.#field.markRepair(news.replaced);
        return tell("Desync caught, and repaired with the server's world.", "good");
      case "lost":
        return logEvent(`${words.orders(news.count)} of yours may never have run.`, "bad");
      case "trouble":
        return tell(`${news.why[0].toUpperCase()}${news.why.slice(1)}.`, "bad");
      case "chat":
        return logChat(news);
      case "rematch":
        this.#rematch = news.id;
        return;
      case "closed":
        this.#isReturning = false;
        if (this.#player.whyWatching)
          showNote(this.#state.closed ? "" : words.whyWatching(this.#player.whyWatching));
    }
  }

  /** At every welcome, since a seat that expired in the lobby comes back with no name. */
  #takeSeat() {
    if (this.#state.isWatcher || this.#state.status !== "lobby") return;
    attempt(() => this.#player.session.setName(input("name").value));
    if (this.#isSolo) attempt(() => this.#player.session.setReady(true));
    this.#isSolo = false;
  }

  /** @param {State} before @param {State} state */
  #noteChanges(before, state) {
    if (this.#isReturning && (state.status === "playing" || state.status === "lobby")) {
      this.#isReturning = false;
      tell("Reconnected.", "good");
    }
    if (state.armies.length > before.armies.length && !input("line").value) showTab("score");
    // Orders wait in this page alone, so the next must be able to say that they are gone.
    if (state.waitingOrders !== before.waitingOrders) {
      remember(`waiting-${this.#id}`, state.waitingOrders ? String(state.waitingOrders) : "");
    }
    state.armies.forEach(({ name, pilot }, seat) => {
      if (pilot === (before.armies[seat]?.pilot ?? pilot)) return;
      if (pilot === "person") logEvent(`${name} is back in command.`, "");
      else logEvent(`${name} ${pilot === "away" ? "dropped" : "has left"}. A bot takes over.`, "");
    });
  }
}

/** @param {string} text @param {Tone} tone */
function tell(text, tone) {
  flash(text, tone);
  logEvent(text, tone);
}
