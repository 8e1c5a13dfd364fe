// Checks what an agent sends against the JSON Schemas that the official SDK ships.

import { createRequire } from "node:module";
import { Ajv2020, type SchemaObject } from "ajv/dist/2020.js";
import formats from "ajv-formats";

export interface Frame {
  jsonrpc?: string;
  id?: string | number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: unknown;
}

export class Schema {
  #ajv = new Ajv2020({ strict: false });
  #definitions: Record<string, SchemaObject>;

  constructor(version: 1 | 2) {
    const published = createRequire(import.meta.url)(
      `@agentclientprotocol/sdk/schema/v${version}/schema.unstable.json`,
    );
    this.#definitions = JSON.parse(JSON.stringify(published.$defs), tighten);
    formats.default(this.#ajv);
    for (const format of ["uint16", "uint32", "uint64"]) this.#ajv.addFormat(format, true);
    this.#ajv.addSchema({ $id: "acp", $defs: this.#definitions });
  }

  /** What is wrong with `frame`, if anything. `answered` is the method of the request that it responds to. */
  fault(frame: Frame, answered?: string): string | undefined {
    if (frame.jsonrpc !== "2.0") return "it is not JSON-RPC 2.0";
    if (frame.method) {
      const kind = "id" in frame ? "Request" : "Notification";
      return this.#check(this.#find(frame.method, kind, ["client", "protocol"]), frame.params);
    }
    if (!answered) return "it answers no open request";
    if ("result" in frame === "error" in frame) return "it needs either a result or an error";
    if ("error" in frame) return this.#check("Error", frame.error);
    return this.#check(this.#find(answered, "Response", ["agent"]), frame.result);
  }

  // The schema's root would take any method with any params, as an extension.
  #find(method: string, kind: string, sides: string[]): string | undefined {
    return Object.entries(this.#definitions).find(
      ([name, schema]) => name.endsWith(kind) && schema["x-method"] === method && sides.includes(schema["x-side"]),
    )?.[0];
  }

  #check(name: string | undefined, value: unknown): string | undefined {
    if (!name) return "the protocol has no such message";
    const key = `closed-${name}`;
    if (!this.#ajv.getSchema(key)) this.#ajv.addSchema(closed({ $ref: `acp#/$defs/${name}` }), key);
    if (this.#ajv.validate(key, value)) return;
    // Every variant of a union complains, so the few distinct complaints that are not about its tag say the most.
    const errors = (this.#ajv.errors ?? []).filter((error) => error.keyword !== "const");
    const lines = errors.map((error) => `${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`);
    return `it is no valid ${name}:\n${[...new Set(lines)].slice(0, 8).join("\n")}`;
  }
}

/**
 * The schemas are written for receivers, so a misspelt key or tag passes as something from a later version.
 * A sender may use no unknown key, and its own tags must start with an underscore.
 */
function tighten(key: string, node: SchemaObject): unknown {
  if (key === "properties") return Object.fromEntries(Object.entries(node).map(([name, of]) => [name, closed(of)]));
  if (key === "items") return closed(node);
  if (node?.title === "other" || node?.title === "unknown") {
    const tag = node.type === "string" ? node : node.properties?.[node.required?.[0]];
    if (tag && !tag.const) tag.pattern = "^_";
  }
  return node;
}

function closed(schema: SchemaObject): SchemaObject {
  return schema.$ref || schema.allOf || schema.anyOf ? { ...schema, unevaluatedProperties: false } : schema;
}
