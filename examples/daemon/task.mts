// Gives a running `tenon daemon` one task in the current folder: node task.mts TASK [SESSION_ID]

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createConnection, type Socket } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

type Request =
  | { type: "auth"; token: string }
  | { type: "agent.start"; session_id: string; task: string; cwd?: string; model?: string; mode?: string }
  | { type: "agent.message"; session_id: string; content: string }
  | { type: "agent.stop"; session_id: string };

/** The events that this client uses. It passes over any other. */
type Event =
  | { type: "auth_ok"; version: string }
  | { type: "agent.text"; session_id: string; delta: string }
  | { type: "agent.tool_call"; session_id: string; tool: string; input: object }
  | { type: "agent.done"; session_id: string; success: boolean }
  | { type: "agent.error" | "auth_error"; code: string; message: string };

function send(daemon: Socket, request: Request): void {
  daemon.write(`${JSON.stringify(request)}\n`);
}

async function connect(): Promise<Socket> {
  const home = process.env.TENON_HOME || join(homedir(), ".tenon");
  const token = process.env.TENON_TOKEN || readFileSync(join(home, "daemon.token"), "utf8");
  const daemon = createConnection(join(home, "daemon.sock"));
  await once(daemon, "connect");
  send(daemon, { type: "auth", token });
  return daemon;
}

async function run(daemon: Socket, task: string, id: string): Promise<boolean> {
  // One read may hold several messages, or a part of one.
  for await (const line of createInterface(daemon)) {
    const event: Event = JSON.parse(line);
    switch (event.type) {
      case "auth_ok":
        send(daemon, { type: "agent.start", session_id: id, task, cwd: process.cwd() });
        break;
      case "agent.text":
        process.stdout.write(event.delta);
        break;
      case "agent.tool_call":
        console.error(event.tool, JSON.stringify(event.input));
        break;
      case "agent.done":
        console.log();
        return event.success;
      case "agent.error":
      case "auth_error":
        console.error(`${event.code}: ${event.message}`);
        return false;
    }
  }
  throw new Error("it closed the connection");
}

const [task, id = randomUUID()] = process.argv.slice(2);
if (!task) {
  console.error("usage: node task.mts TASK [SESSION_ID]");
  process.exit(1);
}
try {
  const daemon = await connect();
  process.exitCode = (await run(daemon, task, id).finally(() => daemon.destroy())) ? 0 : 1;
} catch (error) {
  console.error(`Cannot talk to the daemon (${error}). Is \`tenon daemon\` running?`);
  process.exitCode = 1;
}
