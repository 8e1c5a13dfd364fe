// The client that the MCP conformance suite starts: `tenon mcp`, and a user who signs in whenever it says to.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const MAX_SIGN_INS = 3;
const home = mkdtempSync(join(tmpdir(), "tenon-conformance-"));
process.on("exit", () => rmSync(home, { recursive: true }));

const given: Record<string, string | undefined> = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
if (process.env.MCP_CONFORMANCE_SCENARIO === "auth/basic-cimd") {
  given.client_id = "https://conformance-test.local/client-metadata.json";
}
const oauth = ["client_id", "client_secret"].filter((key) => given[key]).map((key) => `${key} = "${given[key]}"`);
writeFileSync(join(home, "config.toml"), `[mcp.s]\nurl = "${process.argv.at(-1)}"\noauth = { ${oauth.join(", ")} }\n`);

async function tenon(...args: string[]): Promise<{ ok: boolean; output: string }> {
  const child = spawn(process.env.TENON_BIN!, ["mcp", ...args], { cwd: home, env: { TENON_HOME: home } });
  let output = "";
  let browser: Promise<unknown> | undefined;
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (data) => {
      output += data;
      const page = /Sign in at this page:\n(.*)\n/.exec(output)?.[1];
      if (page) browser ??= fetch(page);
    });
  }
  const [code] = await once(child, "close");
  console.error(`$ tenon mcp ${args.join(" ")}\n${output}`);
  return { ok: code === 0, output };
}

async function useTheServer(): Promise<{ ok: boolean; output: string }> {
  const listed = await tenon("list", "--tools");
  const tool = /^ {8}([\w-]+):/m.exec(listed.output)?.[1];
  return listed.ok && tool ? tenon("call", "s", tool, tool === "add_numbers" ? '{"a": 2, "b": 3}' : "{}") : listed;
}

let result = await useTheServer();
for (let signIns = 0; signIns < MAX_SIGN_INS && result.output.includes("tenon mcp login"); signIns++) {
  result = await tenon("login", "s");
  if (result.ok) result = await useTheServer();
}
process.exitCode = result.ok ? 0 : 1;
