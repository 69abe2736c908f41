// Makes the round trip longer, by holding back what the page's WebSockets send. A real game has no use for this.

const { send } = WebSocket.prototype;

let addedMs = 0;
/** Each waits no longer than the added time. @type {{due: number, release: () => void}[]} */
const held = [];

/** @param {number} ms */
export function addLatency(ms) {
  addedMs = ms;
  /** @param {Parameters<WebSocket["send"]>[0]} data */
  WebSocket.prototype.send = function (data) {
    const release = () => this.readyState === WebSocket.OPEN && send.call(this, data);
    held.push({ due: performance.now() + addedMs, release });
    setTimeout(releaseDue, addedMs + 1);
    releaseDue();
  };
}

/** In order. A hidden tab holds nothing back, since its timers may not run for a minute. */
function releaseDue() {
  while (held.length > 0 && (document.hidden || held[0].due <= performance.now())) held.shift()?.release();
}
