// The official conformance suite tests tenon's MCP client. A client that does nothing passes 0 of 0 checks, so
// each scenario's number of distinct checks is asserted too.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { globSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

const checks: Record<string, number> = {
  initialize: 1,
  tools_call: 1,
  "elicitation-sep1034-client-defaults": 5,
  "sse-retry": 3,
  "auth/metadata-default": 10,
  "auth/metadata-var1": 10,
  "auth/metadata-var2": 10,
  "auth/metadata-var3": 10,
  "auth/basic-cimd": 10,
  "auth/scope-from-www-authenticate": 11,
  "auth/scope-from-scopes-supported": 11,
  "auth/scope-omitted-when-undefined": 11,
  "auth/scope-step-up": 12,
  "auth/scope-retry-limit": 10,
  "auth/token-endpoint-auth-basic": 15,
  "auth/token-endpoint-auth-post": 15,
  "auth/token-endpoint-auth-none": 15,
  "auth/pre-registration": 10,
  "auth/2025-03-26-oauth-metadata-backcompat": 9,
  "auth/2025-03-26-oauth-endpoint-fallback": 4,
  "auth/resource-mismatch": 2,
  "auth/offline-access-scope": 12,
  "auth/offline-access-not-supported": 11,
};

const notApplicable: Record<string, string> = {
  "auth/client-credentials-basic": "an extension for services that act for no user; tenon signs its user in",
  "auth/client-credentials-jwt": "the same extension, with a signed assertion",
  "auth/cross-app-access-complete-flow": "an extension that needs the agent to be signed in to a company's provider",
};

const client = `node ${join(import.meta.dirname, "support/conformant.ts")}`;
const env = { ...process.env, NODE_OPTIONS: `--import ${import.meta.resolve("./support/loopback.ts")}` };

test("every scenario is run, or has a reason not to be", () => {
  const listed = execFileSync("conformance", ["list", "--client"], { encoding: "utf8" }).match(/(?<=^ +- )\S+/gm);
  assert.deepEqual(listed?.toSorted(), Object.keys({ ...checks, ...notApplicable }).toSorted());
});

for (const [scenario, count] of Object.entries(checks)) {
  test(scenario, async (t) => {
    const results = mkdtempSync(join(tmpdir(), "tenon-interop-"));
    t.after(() => rmSync(results, { recursive: true }));
    const args = ["client", "--command", client, "--scenario", scenario, "--timeout", "120000", "-o", results];
    await promisify(execFile)("conformance", args, { env });
    const [file] = globSync(join(results, "**/checks.json"));
    const made: { id: string; status: string }[] = JSON.parse(readFileSync(file!, "utf8"));
    assert.deepEqual(
      made.filter(({ status }) => !["SUCCESS", "INFO"].includes(status)),
      [],
    );
    assert.equal(new Set(made.filter(({ status }) => status === "SUCCESS").map(({ id }) => id)).size, count);
  });
}
