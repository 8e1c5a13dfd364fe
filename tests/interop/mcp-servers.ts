// Real MCP servers, sent by the official ACP client and used by a scripted model.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import type { McpServer } from "@agentclientprotocol/sdk";
import { Agent } from "./support/agent.ts";
import { until } from "./support/editor.ts";
import { call, Model, quoteResult, say } from "./support/model.ts";
import { Schema } from "./support/schema.ts";
import * as v1 from "./support/v1.ts";
import * as v2 from "./support/v2.ts";

const root = realpathSync(mkdtempSync(join(tmpdir(), "tenon-interop-")));
after(() => rmSync(root, { recursive: true }));

const install = ". scripts/lib/tools.sh; need_pypi mcp-server-git==2026.10.19; command -v mcp-server-git";
const gitServer = execFileSync("bash", ["-ec", install], { encoding: "utf8" }).trim();

const program = (command: string, ...args: string[]): McpServer => ({ name: "s", command, args, env: [] });

async function setUp(t: TestContext, version: 1 | 2, server: McpServer) {
  const cwd = mkdtempSync(join(root, "project-"));
  const model = new Model();
  const agent = new Agent(new Schema(version), {
    PATH: process.env.PATH,
    HOME: root,
    TENON_MODEL: "openai-compatible/x",
    OPENAI_COMPATIBLE_BASE_URL: await model.start(),
  });
  t.after(async () => {
    await agent.stop();
    model.stop();
    assert.deepEqual(agent.faults, []);
  });
  const editor = await (version === 1 ? v1 : v2).connect(agent);
  await editor.newSession(cwd, [server]);
  const health = async () => (await editor.prompt("/mcp"), editor.panel.said("agent").at(-1) ?? "");
  while ((await health()).includes("still starting"));
  assert.match(await health(), /has \d+ tools/);
  assert.doesNotMatch(await health(), /left out/);

  async function use(tool: string, input: object = {}): Promise<string> {
    model.play(call(`mcp__s__${tool}`, input), quoteResult);
    assert.equal(await editor.prompt("go"), "end_turn");
    assert.equal(editor.panel.lastTool.status, "completed", editor.panel.lastTool.shown);
    return editor.panel.said("agent").at(-1) ?? "";
  }
  return { cwd, model, editor, use };
}

async function listening(t: TestContext, transport: string): Promise<string> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  const NODE_OPTIONS = `--import ${import.meta.resolve("./support/loopback.ts")}`;
  const env = { PATH: process.env.PATH, PORT: String(port), NODE_OPTIONS };
  const server = spawn("mcp-server-everything", [transport], { env, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => void server.kill());
  let log = "";
  server.stderr.on("data", (data) => (log += data));
  await until(() => log.includes(String(port)));
  return `http://127.0.0.1:${port}`;
}

const transports: Record<string, (t: TestContext) => Promise<McpServer>> = {
  stdio: async () => program("mcp-server-everything", "stdio"),
  http: async (t) => ({ type: "http", name: "s", url: `${await listening(t, "streamableHttp")}/mcp`, headers: [] }),
  sse: async (t) => ({ type: "sse", name: "s", url: `${await listening(t, "sse")}/sse`, headers: [] }),
};

for (const [version, transport] of [
  [1, "stdio"],
  [1, "http"],
  [1, "sse"],
  [2, "stdio"],
  [2, "http"],
] as const) {
  test(`server-everything over ${transport}, on ACP v${version}`, async (t) => {
    const { cwd, model, editor, use } = await setUp(t, version, await transports[transport]!(t));
    assert.match(await use("echo", { message: "héllo" }), /Echo: héllo/);
    assert.match(await use("get-sum", { a: 2, b: 3 }), /is 5/);
    assert.match(await use("get-structured-content", { location: "Chicago" }), /"temperature"/);
    assert.match(await use("trigger-long-running-operation", { duration: 0.2, steps: 2 }), /completed/);
    await use("get-tiny-image");
    assert.match(JSON.stringify(model.requests.at(-1)), /data:image\/png;base64,/);
    const uri = /demo:\/\/\S+/.exec(await use("list_resources"))?.[0];
    assert.match(await use("read_resource", { uri }), /# /);
    assert.ok((await use("get-roots-list")).includes(cwd));

    model.play(say("Sunny."));
    assert.equal(await editor.prompt("/s:args-prompt Oslo"), "end_turn");
    assert.match(model.requests.at(-1)?.messages.at(-1)?.content ?? "", /weather in Oslo/);
  });
}

test("server-filesystem takes the workspace as its root, and a write asks first", async (t) => {
  const { cwd, editor, use } = await setUp(t, 1, program("mcp-server-filesystem"));
  while (!(await use("list_allowed_directories")).includes(cwd));
  const path = join(cwd, "notes.txt");
  await use("write_file", { path, content: "from afar" });
  assert.equal(readFileSync(path, "utf8"), "from afar");
  assert.equal(await use("read_text_file", { path }), "The tool said: from afar");
  assert.equal(editor.panel.questions.length, 1);
});

// It speaks both generations. The filter turns `initialize` down, as a server of only the newer one would.
const refuseInitialize = `IFS= read -r first
  case $first in *'"initialize"'*) echo '{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"no"}}'; exit;; esac
  { printf '%s\\n' "$first"; cat; } | "$0"`;

for (const [handshake, server] of Object.entries({
  initialize: program(gitServer),
  "server/discover": program("bash", "-c", refuseInitialize, gitServer),
})) {
  test(`mcp-server-git, after ${handshake}`, async (t) => {
    const { cwd, use } = await setUp(t, 2, server);
    const git = (...args: string[]) => execFileSync("git", ["-C", cwd, ...args], { encoding: "utf8" });
    git("init", "--quiet");
    git("-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--allow-empty", "-m", "The first");
    assert.match(await use("git_log", { repo_path: cwd }), /The first/);
    await use("git_create_branch", { repo_path: cwd, branch_name: "side" });
    assert.match(git("branch"), /side/);
  });
}
