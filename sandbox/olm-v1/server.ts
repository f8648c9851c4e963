// catalogd's web server. The API server proxies only to pod addresses, and no pod of a sandbox has a real one. So it
// sends its traffic for the cluster through a Unix socket, where catalogd's port leads here.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { gzipSync } from "node:zlib";
import { selfSigned } from "../olm/packages/certificate.ts";
import { CATALOGD_PORT } from "./install.ts";
import type { World } from "./world.ts";

const ESTABLISHED = "HTTP/1.1 200 OK\r\n\r\n";

function answer(world: World, { url = "", headers }: http.IncomingMessage, response: http.ServerResponse): unknown {
  const name = /^\/catalogs\/([^/]+)\/api\/v1\/all$/.exec(url)?.[1];
  const stored = world.stored.get(name ?? "");
  if (!stored) {
    const body = name ? "404 Not Found\n" : "404 page not found\n";
    return response.writeHead(404, { "Content-Type": "text/plain; charset=utf-8" }).end(body);
  }
  response.setHeader("Last-Modified", stored.modified.toUTCString());
  if (Date.parse(headers["if-modified-since"] ?? "") >= stored.modified.getTime()) return response.writeHead(304).end();
  response.setHeader("Content-Type", "application/jsonl");
  if (!headers["accept-encoding"]?.includes("gzip")) return response.end(stored.body);
  return response.setHeader("Content-Encoding", "gzip").end(gzipSync(stored.body));
}

export async function serveCatalogs(world: World, socketPath: string): Promise<void> {
  const catalogd = https.createServer(selfSigned("catalogd"), (request, response) => answer(world, request, response));
  const tunnel = http.createServer().on("connect", ({ url = "" }, client) => {
    const [, host, port] = /^(.*):(\d+)$/.exec(url) ?? [];
    client.on("error", () => client.destroy());
    // Aggregated APIs and the tests' webhooks listen on loopback. Nothing else can be reached.
    if (host === "127.0.0.1") {
      const upstream = connect(Number(port), host, () => {
        client.write(ESTABLISHED);
        client.pipe(upstream).pipe(client);
      });
      upstream.on("error", () => client.destroy());
      client.on("close", () => upstream.destroy());
    } else if (Number(port) === CATALOGD_PORT) client.write(ESTABLISHED, () => catalogd.emit("connection", client));
    else client.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
  });
  await once(tunnel.listen(socketPath).unref(), "listening");
}
