// An editor on the official SDK's v1 client. Like Zed, it reads and writes files for the agent.

import { readFile, writeFile } from "node:fs/promises";
import * as acp from "@agentclientprotocol/sdk";
import type { Agent } from "./agent.ts";
import { type Editor, Panel } from "./editor.ts";

const optional: acp.ClientCapabilities = {
  plan: {},
  subagents: {},
  session: { notices: {}, compaction: {} },
  elicitation: { form: {} },
  _meta: { terminal_output: true },
};

export async function connect({ stdin, stdout }: Agent, isCapable = false): Promise<Editor> {
  const panel = new Panel();
  const { agent } = acp
    .client()
    .onNotification("session/update", ({ params }) => show(panel, params.update))
    .onRequest("session/request_permission", ({ params: { toolCall, options } }) =>
      panel.ask(`${toolCall.title}\n${render(toolCall.content)}`, options),
    )
    .onRequest("fs/read_text_file", async ({ params }) => ({ content: await readFile(params.path, "utf8") }))
    .onRequest("fs/write_text_file", ({ params }) => writeFile(params.path, params.content))
    .onRequest("elicitation/create", () => ({ action: "accept", content: { answer: "Tabs" } }))
    .connect(acp.ndJsonStream(stdin, stdout));
  await agent.request("initialize", {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: {
      fs: { readTextFile: true, writeTextFile: true },
      auth: { terminal: true },
      ...(isCapable && optional),
    },
  });

  let sessionId = "";
  return {
    panel,
    async newSession(cwd, mcpServers = []) {
      ({ sessionId } = await agent.request("session/new", { cwd, mcpServers }));
      return sessionId;
    },
    async restore(id, cwd) {
      sessionId = id;
      await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
    },
    prompt: (text) =>
      agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] }).then(
        ({ stopReason }) => stopReason,
        (error: Error) => `error: ${error.message}`,
      ),
    cancel: () => agent.notify("session/cancel", { sessionId }),
    async setOption(configId, value) {
      const { configOptions } = await agent.request("session/set_config_option", { sessionId, configId, value });
      return Object.fromEntries(configOptions.map((option) => [option.id, option.currentValue]));
    },
    listSessions: async (cwd) => (await agent.request("session/list", { cwd })).sessions.map((one) => one.sessionId),
    async fork(cwd) {
      ({ sessionId } = await agent.request("session/fork", { sessionId, cwd, mcpServers: [] }));
      return sessionId;
    },
    deleteSession: async () => void (await agent.request("session/delete", { sessionId })),
    closeSession: async () => void (await agent.request("session/close", { sessionId })),
  };
}

const speakers = { user_message_chunk: "user", agent_message_chunk: "agent", agent_thought_chunk: "thought" } as const;

function show(panel: Panel, update: acp.SessionUpdate): void {
  panel.kinds.add(update.sessionUpdate);
  switch (update.sessionUpdate) {
    case "user_message_chunk":
    case "agent_message_chunk":
    case "agent_thought_chunk":
      panel.message(update.messageId ?? "", speakers[update.sessionUpdate]).text += text(update.content);
      break;
    case "tool_call":
    case "tool_call_update":
      panel.updateTool(update.toolCallId, update, render(update.content));
  }
}

function render(content: acp.ToolCallContent[] | null | undefined): string | undefined {
  const parts = content?.map((part) => {
    if (part.type === "diff") return `${part.path}\n-${part.oldText}+${part.newText}`;
    return part.type === "content" ? text(part.content) : "";
  });
  return parts?.join("\n");
}

function text(block: acp.ContentBlock): string {
  return block.type === "text" ? block.text : "";
}
