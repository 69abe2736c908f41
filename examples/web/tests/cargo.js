import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

/**
 * Builds one package of the workspace, and returns the path of its program or wasm module.
 * @param {string} name @param {string[]} flags @returns {string}
 */
export function build(name, ...flags) {
  const args = ["build", "--package", name, "--message-format=json-render-diagnostics", ...flags];
  const output = execFileSync("cargo", args, { stdio: ["ignore", "pipe", "inherit"] });
  const messages = String(output).trim().split("\n").map((line) => JSON.parse(line));
  const artifact = messages.findLast((message) => message.reason === "compiler-artifact");
  assert.ok(artifact, `cargo built nothing for ${name}`);
  return artifact.executable ?? artifact.filenames[0];
}
