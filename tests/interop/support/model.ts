// A Chat Completions server on loopback that plays one scripted step for each request.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

interface Request {
  model: string;
  messages: { role: string; content: string | null }[];
}

export type Step = (response: ServerResponse, request: Request) => void;

export class Model {
  readonly requests: Request[] = [];
  #steps: Step[] = [];
  #server = createServer(async (incoming, response) => {
    if (incoming.url !== "/v1/chat/completions") return void response.writeHead(404).end();
    const request = (await json(incoming)) as Request;
    this.requests.push(request);
    (this.#steps.shift() ?? fail(400, "the script has ended"))(response, request);
  });

  /** Resolves to the base URL. */
  async start(): Promise<string> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  play(...steps: Step[]): void {
    this.#steps.push(...steps);
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }
}

export function say(text: string, thought?: string): Step {
  const words = text.split(/(?<= )/).map((content) => ({ content }));
  return reply([{ reasoning_content: thought }, ...words], "stop");
}

export function call(name: string, input: object): Step {
  const made = { index: 0, id: randomUUID(), type: "function", function: { name, arguments: JSON.stringify(input) } };
  return reply([{ tool_calls: [made] }], "tool_calls");
}

/** Answers with the last tool result, so the answer holds only what the tool really returned. */
export const quoteResult: Step = (response, request) => {
  const result = request.messages.findLast((message) => message.role === "tool");
  say(`The tool said: ${result?.content}`)(response, request);
};

/** Begins a reply and never ends it. */
export function stall(text: string): Step {
  return (response) => begin(response, [{ content: text }]);
}

export function fail(status: number, message: string): Step {
  return (response) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
}

function reply(deltas: object[], reason: string): Step {
  return (response) => {
    begin(response, deltas);
    send(response, { choices: [{ index: 0, delta: {}, finish_reason: reason }] });
    send(response, { choices: [], usage: { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 } });
    response.end("data: [DONE]\n\n");
  };
}

function begin(response: ServerResponse, deltas: object[]): void {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const delta of deltas) send(response, { choices: [{ index: 0, delta }] });
}

function send(response: ServerResponse, chunk: object): void {
  response.write(`data: ${JSON.stringify(chunk)}\n\n`);
}
