// Preloaded into servers that would listen on every interface, to keep them on loopback.

import { Server } from "node:net";

// Giving `listen` a host would make it bind later, and the conformance suite reads its port at once.
const server = Server.prototype as unknown as { _listen2(...args: unknown[]): void };
const bind = server._listen2;
server._listen2 = function (_address, port, _family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
};
