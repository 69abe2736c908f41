// Joins the client, its link, the controls and the picture.

import { Client } from "./client.js";
import { Controls } from "./controls.js";
import { Field } from "./field.js";
import { Link } from "./link.js";
import { announce, element, log, showFigures } from "./panel.js";

/** @import { ClientEvent } from "./client.js" */
/** @import { Tone } from "./panel.js" */

const OUTAGE_MS = 2000;
/** @type {Partial<Record<ClientEvent["kind"], Tone>>} */
const TONES = { welcomed: "good", repaired: "good", dropped: "warn", desync: "bad", closed: "bad" };

window.onerror = (message) => announce(String(message), "bad");

const canvas = /** @type {HTMLCanvasElement} */ (element("field"));
const client = await Client.load(ticket());
const link = new Link(client, onEvent);
const field = new Field(canvas);
const controls = new Controls(canvas, (units, to) => {
  if (isClosed()) return;
  client.submit({ units, to });
  link.pump();
  field.markOrder(to);
});
let isDropped = false;

element("drop").onclick = () => link.drop(OUTAGE_MS);
element("corrupt").onclick = () => client.corrupt();
element("restart").onclick = () => (isClosed() ? location.reload() : client.leave());
draw();

function draw() {
  link.pump();
  const view = client.view();
  controls.follow(view);
  field.draw(view, controls);
  showFigures(view, controls.selected.size);
  requestAnimationFrame(draw);
}

function isClosed() {
  return client.view().status === "closed";
}

/** @param {ClientEvent} event */
function onEvent({ kind, tick, text, replaced }) {
  log(tick, text, TONES[kind] ?? "");
  if (kind === "dropped") {
    isDropped = true;
    announce("No connection. Orders wait until it is back.", "warn");
  } else if (kind === "welcomed" && isDropped) {
    isDropped = false;
    announce("Reconnected, and back in the match.", "good");
  } else if (kind === "desync") {
    announce("This world has diverged from the room's.", "bad");
  } else if (kind === "repaired") {
    announce(`Desync caught, and repaired with the snapshot of tick ${tick}.`, "good");
    field.markRepair(replaced);
  } else if (kind === "closed") {
    announce(`${text[0].toUpperCase()}${text.slice(1)}. Reload to try again.`, "bad");
  } else if (kind === "left") {
    location.reload();
  }
}

/** Whoever holds the ticket holds the seat, so keeping it is all that a reload needs. */
function ticket() {
  const stored = localStorage.getItem("skirmish-ticket");
  if (stored) return Uint8Array.from(stored.split(","), Number);
  const secret = crypto.getRandomValues(new Uint8Array(16));
  localStorage.setItem("skirmish-ticket", secret.join());
  return secret;
}
