// A loopback proxy whose links can go dead without a word.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** @import { AddressInfo, Socket } from "node:net" */

export async function startProxy() {
  /** @type {Set<Socket>} */
  const sockets = new Set();
  let port = 0;
  let isDead = false;

  /** @param {Socket} socket */
  const keep = (socket) => {
    sockets.add(socket);
    return socket.on("error", () => {}).on("close", () => sockets.delete(socket));
  };
  const server = createServer({ noDelay: true }, (near) => {
    keep(near);
    if (!isDead) near.pipe(keep(connect({ port, host: "127.0.0.1", noDelay: true }))).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`,
    /** Leads new connections to this server. @param {string} url */
    forwardTo(url) {
      [port, isDead] = [Number(new URL(url).port), false];
    },
    /** Nothing passes any more, not even a close. Connections that are open stay dead for good. */
    goDead() {
      isDead = true;
      for (const socket of sockets) socket.unpipe().pause();
    },
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
