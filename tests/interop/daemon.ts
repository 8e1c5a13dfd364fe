// The example clients, in Python and TypeScript, drive a real daemon.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { call, fail, Model, quoteResult, say } from "./support/model.ts";

// Not in TMPDIR, which can be too deep for a socket's path.
const root = mkdtempSync("/tmp/tenon-interop-");
const project = join(root, "project");
mkdirSync(project);
writeFileSync(join(project, "notes.txt"), "naïve 日本語\n");

const model = new Model();
const env = {
  PATH: process.env.PATH,
  PYTHONUTF8: "1",
  TENON_HOME: join(root, "home"),
  TENON_MODEL: "openai-compatible/x",
  OPENAI_COMPATIBLE_BASE_URL: await model.start(),
};
assert(process.env.TENON_BIN, "TENON_BIN is not set: run this through scripts/interop");
const daemon = spawn(process.env.TENON_BIN, ["daemon"], { cwd: root, env: { ...env, HOME: root } });
const ended = once(daemon, "close");
assert.match(String(await once(daemon.stderr, "data")), /Listening/);

after(async () => {
  daemon.kill();
  model.stop();
  assert.deepEqual(await ended, [0, null]);
  rmSync(root, { recursive: true });
});

for (const [program, file] of [
  ["python3", "task.py"],
  ["node", "task.mts"],
] as const) {
  const script = join(import.meta.dirname, "../../examples/daemon", file);
  const run = (args: string[], more = {}) =>
    promisify(execFile)(program, [script, ...args], { cwd: project, env: { ...process.env, ...env, ...more } });

  test(`${file} runs a task in its own folder, and carries it on`, async () => {
    model.play(call("read", { path: "notes.txt" }), quoteResult);
    const { stdout, stderr } = await run(["Read the notes", file]);
    assert.match(stdout, /The tool said: .*naïve 日本語/);
    assert.match(stderr, /read \{"path": ?"notes.txt"\}/);

    const long = "日本語".repeat(30_000);
    model.play(say(long));
    assert.equal((await run(["And then?", file])).stdout, `${long}\n`);
    assert(model.requests.at(-1)?.messages.some(({ content }) => content === "Read the notes"));
  });

  test(`${file} says what went wrong`, async () => {
    model.play(fail(400, "no such model"));
    await assert.rejects(run(["Go"]), { code: 1, stderr: /model_error: .*no such model/ });
    await assert.rejects(run(["Go"], { TENON_HOME: project }), { code: 1, stderr: /Is `tenon daemon` running/ });
    await assert.rejects(run(["Go"], { TENON_TOKEN: "wrong" }), { code: 1, stderr: /invalid_token/ });
  });
}
