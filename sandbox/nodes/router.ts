// Runs in the router's network namespace. It serves the registry, and relays the machine's loopback port to the API server.
import { connect, type Server } from "node:net";
import { pipeline } from "node:stream";
import { REGISTRY_PORT, ROUTER } from "./layout.ts";
import { createRegistry } from "./registry.ts";

createRegistry(process.cwd()).listen(REGISTRY_PORT, ROUTER);

// A socket stays in the network namespace that made it, so this one accepts connections from outside.
process.on("message", (port: number, outside: Server) => {
  outside.on("connection", (client) => {
    pipeline(client.setNoDelay(), connect({ host: "127.0.0.1", port, noDelay: true }), client, () => {});
  });
  process.send?.("ready");
});
process.on("disconnect", () => process.exit());
