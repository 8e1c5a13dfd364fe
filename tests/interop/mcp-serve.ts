// The official TypeScript MCP client uses `tenon mcp serve`.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { type ClientCapabilities, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { until } from "./support/editor.ts";

const root = realpathSync(mkdtempSync(join(tmpdir(), "tenon-interop-")));
after(() => rmSync(root, { recursive: true }));

async function connect(t: TestContext, config: string, capabilities: ClientCapabilities = {}) {
  const [cwd, home] = [mkdtempSync(join(root, "project-")), join(root, "home")];
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, "config.toml"), config);
  const client = new Client({ name: "interop", version: "1" }, { capabilities });
  const env = { HOME: root, TENON_HOME: home };
  await client.connect(new StdioClientTransport({ command: process.env.TENON_BIN!, args: ["mcp", "serve"], cwd, env }));
  t.after(() => client.close());
  const call = async (name: string, input: Record<string, unknown>, signal?: AbortSignal) =>
    JSON.stringify(await client.callTool({ name, arguments: input }, undefined, { signal, timeout: 120_000 }));
  return { cwd, client, call };
}

test("tools are listed and called, and skills are prompts", async (t) => {
  const { cwd, client, call } = await connect(t, "");
  const { tools } = await client.listTools();
  const readOnly = (name: string) => tools.find((tool) => tool.name === name)?.annotations?.readOnlyHint;
  assert.deepEqual([readOnly("read"), readOnly("write")], [true, false]);
  await call("write", { path: "notes.txt", content: "héllo" });
  assert.equal(readFileSync(join(cwd, "notes.txt"), "utf8"), "héllo");
  assert.match(await call("grep", { pattern: "llo" }), /notes\.txt/);
  await assert.rejects(call("nope", {}), /there is no tool/);

  assert.ok((await client.listPrompts()).prompts.some(({ name }) => name === "init"));
  assert.match(JSON.stringify(await client.getPrompt({ name: "init" })), /AGENTS\.md/);
});

test("what needs approval is denied to a client without forms", async (t) => {
  const { cwd, call } = await connect(t, 'approval = "ask"');
  assert.match(await call("write", { path: "a", content: "new" }), /nobody is there to ask.*"isError":true/);
  assert.ok(!existsSync(join(cwd, "a")));
});

test("a client with forms is asked, and a cancelled call does nothing", async (t) => {
  const { cwd, client, call } = await connect(t, 'approval = "ask"', { elicitation: {} });
  const [asked, abort] = [[] as string[], new AbortController()];
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    asked.push(params.message);
    return asked.length === 1 ? new Promise<never>(() => {}) : { action: "accept", content: { answer: true } };
  });
  const cancelled = assert.rejects(call("write", { path: "a", content: "new" }, abort.signal));
  await until(() => asked.length);
  abort.abort();
  await cancelled;
  await call("write", { path: "b", content: "new" });
  assert.match(asked[1] ?? "", /\+new/);
  assert.deepEqual([existsSync(join(cwd, "a")), existsSync(join(cwd, "b"))], [false, true]);
});
