// An editor on the official SDK's v2 client.

import * as acp from "@agentclientprotocol/sdk/experimental/v2";
import type { Agent } from "./agent.ts";
import { type Editor, Panel, until } from "./editor.ts";

const { ContentBlock, RequestPermissionSubject, SessionUpdate, ToolCallContent } = acp;

export async function connect({ stdin, stdout }: Agent, isCapable = false): Promise<Editor> {
  const view = new View();
  let sessionId = "";
  const { agent } = acp
    .client()
    .onNotification("session/update", ({ params }) => view.show(params.update, params.sessionId === sessionId))
    .onRequest("session/request_permission", ({ params }) => view.panel.ask(view.subject(params), params.options))
    .onRequest("elicitation/create", () => ({ action: "accept", content: { answer: "Tabs" } }))
    .connect(acp.ndJsonStream(stdin, stdout));
  await agent.request("initialize", {
    protocolVersion: acp.PROTOCOL_VERSION,
    info: { name: "interop", version: "0" },
    capabilities: { auth: { terminal: {} }, ...(isCapable && { elicitation: { form: {} } }) },
  });

  return {
    panel: view.panel,
    async newSession(cwd, servers) {
      const mcpServers = servers?.map((server) => ({ type: "stdio", ...server }) as acp.McpServer);
      ({ sessionId } = await agent.request("session/new", { cwd, mcpServers }));
      return sessionId;
    },
    async restore(id, cwd) {
      sessionId = id;
      await agent.request("session/resume", { sessionId, cwd, replayFrom: { type: "start" } });
    },
    async prompt(text) {
      view.stop = "";
      await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
      await until(() => view.stop);
      return view.stop;
    },
    cancel: () => agent.notify("session/cancel", { sessionId }),
    async setOption(configId, value) {
      const result = await agent.request("session/set_config_option", { sessionId, configId, type: "id", value });
      return Object.fromEntries(result.configOptions.map((option) => [option.configId, option.currentValue]));
    },
    listSessions: async (cwd) => (await agent.request("session/list", { cwd })).sessions.map((one) => one.sessionId),
    async fork(cwd) {
      ({ sessionId } = await agent.request("session/fork", { sessionId, cwd }));
      return sessionId;
    },
    deleteSession: async () => void (await agent.request("session/delete", { sessionId })),
    closeSession: async () => void (await agent.request("session/close", { sessionId })),
  };
}

class View {
  readonly panel = new Panel();
  /** How the last turn ended. */
  stop = "";
  #terminals = new Map<string, string>();
  #contents = new Map<string, acp.ToolCallContent[]>();

  show(update: acp.SessionUpdate, isOwn: boolean): void {
    const { panel } = this;
    panel.kinds.add(update.sessionUpdate);
    if (SessionUpdate.isUserMessage(update)) {
      panel.message(update.messageId, "user").text = text(update.content);
    } else if (SessionUpdate.isAgentMessage(update)) {
      panel.message(update.messageId, "agent").text = text(update.content);
    } else if (SessionUpdate.isAgentThought(update)) {
      panel.message(update.messageId, "thought").text = text(update.content);
    } else if (SessionUpdate.isAgentMessageChunk(update)) {
      panel.message(update.messageId, "agent").text += text([update.content]);
    } else if (SessionUpdate.isAgentThoughtChunk(update)) {
      panel.message(update.messageId, "thought").text += text([update.content]);
    } else if (SessionUpdate.isToolCallUpdate(update)) {
      panel.updateTool(update.toolCallId, update);
      if (update.content) this.#contents.set(update.toolCallId, update.content);
    } else if (SessionUpdate.isTerminalOutputChunk(update)) {
      const earlier = this.#terminals.get(update.terminalId) ?? "";
      this.#terminals.set(update.terminalId, earlier + Buffer.from(update.data, "base64").toString());
    } else if (isOwn && SessionUpdate.isStateUpdate(update) && acp.StateUpdate.isIdle(update)) {
      this.stop = acp.IdleStateUpdate.isError(update) ? `error: ${update.error?.message}` : (update.stopReason ?? "");
    }
    // A terminal grows without any update to the tool call that shows it.
    for (const [id, content] of this.#contents) panel.updateTool(id, {}, this.#render(content));
  }

  subject({ subject }: acp.RequestPermissionRequest): string {
    if (subject && RequestPermissionSubject.isCommand(subject)) return subject.command;
    return subject && RequestPermissionSubject.isToolCall(subject) ? this.#render(subject.toolCall.content ?? []) : "";
  }

  #render(content: acp.ToolCallContent[]): string {
    const parts = content.map((part) => {
      if (ToolCallContent.isDiff(part)) return part.patch?.text;
      if (ToolCallContent.isTerminal(part)) return this.#terminals.get(part.terminalId);
      return ToolCallContent.isContent(part) ? text([part.content]) : "";
    });
    return parts.join("\n");
  }
}

function text(blocks: acp.ContentBlock[] | null | undefined): string {
  return (blocks ?? []).map((block) => (ContentBlock.isText(block) ? block.text : "")).join("");
}
