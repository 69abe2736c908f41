// The ways to serve the demo beyond loopback, each tried on loopback.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { createServer } from "node:tls";

import { program, startDemo } from "./demo.js";
import { PATIENCE_MS } from "./session.js";

/** @import { AddressInfo } from "node:net" */

const folder = mkdtempSync(join(tmpdir(), "skirmish-"));
after(() => rmSync(folder, { recursive: true }));
const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost".split(" ");
execFileSync("openssl", [...request, "-out", cert, "-keyout", key], { stdio: "ignore" });

test("it serves https", async (t) => {
  const { server, person } = await startDemo(t, "--cert", cert, "--key", key);
  assert.match(server.url, /^https:/);
  await (await person({ ignoreHTTPSErrors: true })).playsAlone(server.url);
});

test("it plays behind a proxy that serves https", async (t) => {
  const { server, person } = await startDemo(t, "--behind-proxy");
  const proxy = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (near) => {
    const far = connect(Number(new URL(server.url).port), "127.0.0.1").on("error", () => near.destroy());
    near
      .on("error", () => far.destroy())
      .pipe(far)
      .pipe(near);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  const { port } = /** @type {AddressInfo} */ (proxy.address());
  await (await person({ ignoreHTTPSErrors: true })).playsAlone(`https://localhost:${port}/`);

  // All that another site's page can send without asking first.
  const form = await fetch(new URL("matches", server.url), { method: "POST", body: "{}" });
  assert.equal(form.status, 415);
});

test("bad flags are explained", () => {
  /** @type {[string[], RegExp][]} */
  const cases = [
    [["--port", "70000"], /--port can't be "70000"/],
    [["--length", "0"], /--length can't be "0"/],
    [["--cert", cert], /--cert and --key go together/],
    [["--port", "0", "--listen", "0.0.0.0"], /unencrypted.*--allow-plain-text/],
  ];
  for (const [flags, pattern] of cases) {
    const { status, stderr } = spawnSync(program, flags, { encoding: "utf8", timeout: PATIENCE_MS });
    assert.match(stderr, pattern);
    assert.equal(status, 1);
  }
});
