// What the checks need of an editor, whichever version of ACP it speaks.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import type { McpServer } from "@agentclientprotocol/sdk";

export interface Editor {
  readonly panel: Panel;
  /** Resolves to the id of the session, which the other methods then act on. */
  newSession(cwd: string, servers?: McpServer[]): Promise<string>;
  /** Opens an earlier session and has its history replayed. */
  restore(sessionId: string, cwd: string): Promise<void>;
  /** Resolves when the turn is over, to its stop reason or to `error: MESSAGE`. */
  prompt(text: string): Promise<string>;
  cancel(): Promise<void>;
  /** Resolves to the value of each option afterwards. */
  setOption(id: string, value: string): Promise<Record<string, unknown>>;
  listSessions(cwd: string): Promise<string[]>;
  closeSession(): Promise<void>;
  /** Forks the session, and goes on in the fork. */
  fork(cwd: string): Promise<string>;
  deleteSession(): Promise<void>;
}

export type Speaker = "user" | "agent" | "thought";

export interface Tool {
  kind?: string;
  status?: string;
  /** Its diffs and output, as text. */
  shown: string;
}

/** The conversation as a user would see it. */
export class Panel {
  readonly messages = new Map<string, { speaker: Speaker; text: string }>();
  readonly tools = new Map<string, Tool>();
  /** What each permission request showed. */
  readonly questions: string[] = [];
  /** The kinds of update that have come. */
  readonly kinds = new Set<string>();
  /** How the user answers them. */
  answer: "allow_once" | "reject_once" | "silence" = "allow_once";

  message(id: string, speaker: Speaker): { text: string } {
    if (!this.messages.has(id)) this.messages.set(id, { speaker, text: "" });
    return this.messages.get(id)!;
  }

  updateTool(id: string, { kind, status }: { kind?: string | null; status?: string | null }, shown?: string): void {
    const old = this.tools.get(id);
    this.tools.set(id, { kind: kind ?? old?.kind, status: status ?? old?.status, shown: shown ?? old?.shown ?? "" });
  }

  said(speaker: Speaker): string[] {
    return [...this.messages.values()].filter((message) => message.speaker === speaker).map(({ text }) => text);
  }

  get lastTool(): Tool {
    return [...this.tools.values()].at(-1) ?? { shown: "" };
  }

  async ask(shown: string, options: { kind: string; optionId: string }[]) {
    this.questions.push(shown);
    if (this.answer === "silence") await new Promise(() => {});
    const option = options.find(({ kind }) => kind === this.answer);
    assert.ok(option, `no ${this.answer} option was offered`);
    return { outcome: { outcome: "selected" as const, optionId: option.optionId } };
  }
}

export async function until(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 120_000;
  while (!condition()) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${condition}`);
    await setTimeout(10);
  }
}
