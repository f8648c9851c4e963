// A proxy on loopback between a client and the sandbox's API server, which fails requests as rules tell it to.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Sandbox } from "./sandbox.ts";

export interface Seen {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: http.IncomingHttpHeaders;
  /** It changes the cluster: dry runs and access reviews do not. */
  writes: boolean;
  watches: boolean;
  /** It comes from Keelson's own client, not from the Kubernetes provider or its Helm. */
  ours: boolean;
  at: number;
}

export interface Exchange {
  response: http.ServerResponse;
  /** Sends the request on, to another URL if one is given, and gives the API server's answer, unread. */
  forward(url?: string): Promise<http.IncomingMessage>;
  /** Passes an answer on: the one given, or else the API server's. */
  pass(answer?: http.IncomingMessage): Promise<void>;
}

export type Fault = (exchange: Exchange, seen: Seen) => unknown;

/** Answers as the API server does when it refuses. */
export const status =
  (code: number, headers = {}): Fault =>
  ({ response }) => {
    const body = { kind: "Status", apiVersion: "v1", status: "Failure", code, message: `injected ${code}` };
    response.writeHead(code, { "Content-Type": "application/json", ...headers }).end(JSON.stringify(body));
  };

/** Breaks the connection before the API server hears of the request. */
export const reset: Fault = ({ response }) => response.destroy();

/** The API server carries the request out, and the client never learns. */
export const loseAnswer: Fault = async ({ response, forward }) => {
  await buffer(await forward());
  response.destroy();
};

/** Accepts a watch, and then says nothing. */
export const silence: Fault = ({ response }) => response.writeHead(200).flushHeaders();

/** Ends a watch as the API server does once its version is too old. */
export const expired: Fault = ({ response }) =>
  response.end(`${JSON.stringify({ type: "ERROR", object: { code: 410 } })}\n`);

/** Breaks a watch in the middle of an event. */
export const torn: Fault = ({ response }) =>
  response.write('{"type":"MODIFIED","object":{"meta', () => response.destroy());

/** Has the API server answer a list with one object a page. */
export const paged: Fault = async ({ forward, pass }, { path, query }) =>
  pass(await forward(`${path}?${new URLSearchParams({ ...Object.fromEntries(query), limit: "1" })}`));

export const servingKeys = (sandbox: Sandbox) => ({
  cert: readFileSync(join(sandbox.dir, "pki/apiserver.crt")),
  key: readFileSync(join(sandbox.dir, "pki/apiserver.key")),
});

/** Listens on loopback. `down` refuses connections and breaks the open ones, until `up`. */
async function listen(server: http.Server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  const up = (at: number) => once(server.listen(at, "127.0.0.1"), "listening");
  await up(0);
  const { port } = server.address();
  function down() {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
  return { port, down, up: () => up(port) };
}

function see({ method, url, headers }: http.IncomingMessage): Seen {
  const { pathname: path, searchParams: query } = new URL(url, "https://proxy.invalid");
  const writes = method !== "GET" && !query.has("dryRun") && !path.endsWith("reviews");
  const ours = headers["user-agent"] === "keelson";
  return { method, path, query, headers, writes, watches: query.get("watch") === "true", ours, at: Date.now() };
}

export type FaultProxy = Awaited<ReturnType<typeof startProxy>>;

/** `tokens` count as the sandbox's own, and so does a client certificate that the options in `tls` accept. */
export async function startProxy(sandbox: Sandbox, { tokens = [], tls = {} } = {}) {
  const real = JSON.parse(readFileSync(sandbox.kubeconfig, "utf8"));
  const [{ cluster }, { user }] = [real.clusters[0], real.users[0]];
  const keys = servingKeys(sandbox);
  const agent = new https.Agent({ ca: keys.cert, keepAlive: true });
  const rules = new Set<{ matches: (seen: Seen) => unknown; fault: Fault; hits: number; times: number }>();
  const seen: Seen[] = [];

  async function handle(request: http.IncomingMessage, response: http.ServerResponse) {
    const one = see(request);
    const body = await buffer(request);
    const headers = { ...request.headers, host: new URL(cluster.server).host };
    const known = tokens.some((token) => headers.authorization === `Bearer ${token}`) || request.socket.authorized;
    if (known) headers.authorization = `Bearer ${user.token}`;
    const forward = async (url = request.url) => {
      const outgoing = https.request(cluster.server + url, { method: one.method, headers, agent });
      if (one.watches) response.once("close", () => outgoing.destroy());
      return (await once(outgoing.on("error", () => response.destroy()).end(body), "response"))[0];
    };
    const pass = async (given?: http.IncomingMessage) => {
      const answer = given ?? (await forward());
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    };
    seen.push(one);
    const rule = [...rules].find(({ matches, hits, times }) => hits < times && matches(one));
    if (!rule) return pass();
    rule.hits++;
    await rule.fault({ response, forward, pass }, one);
  }

  const server = https.createServer({ ...keys, ...tls }, (request, response) => {
    handle(request, response).catch(() => response.destroy());
  });
  server.keepAliveTimeout = 0;
  const { port, down, up } = await listen(server);
  const config = {
    ...real,
    clusters: [{ name: sandbox.context, cluster: { ...cluster, server: `https://127.0.0.1:${port}` } }],
    users: [{ name: sandbox.context, user: { token: tokens[0] ?? user.token } }],
  };
  const kubeconfig = join(sandbox.dir, `proxy-${port}.kubeconfig`);
  writeFileSync(kubeconfig, JSON.stringify(config));
  return {
    port,
    /** The path of a kubeconfig that goes through the proxy. */
    kubeconfig,
    /** That kubeconfig as an object, with changes to its cluster and, if given, another user. */
    config: (changes = {}, other = config.users[0].user) => ({
      ...config,
      clusters: [{ name: sandbox.context, cluster: { ...config.clusters[0].cluster, ...changes } }],
      users: [{ name: sandbox.context, user: other }],
    }),
    seen,
    /** The first rule that matches a request decides what happens to it. */
    inject(matches: (seen: Seen) => unknown, fault: Fault, times = Number.POSITIVE_INFINITY) {
      const rule = { matches, fault, hits: 0, times, lift: () => rules.delete(rule) };
      rules.add(rule);
      return rule;
    },
    down,
    up,
    stop() {
      down();
      agent.destroy();
    },
  };
}

/** A forward proxy, as `proxy-url` and HTTPS_PROXY name one. Whatever host is asked for, it connects to `port`. */
export async function startTunnel(port: number) {
  const asked: { host: string; authorization: string | undefined }[] = [];
  const server = http.createServer().on("connect", (request, client) => {
    asked.push({ host: request.url, authorization: request.headers["proxy-authorization"] });
    const upstream = connect(port, "127.0.0.1", () => {
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      client.pipe(upstream).pipe(client);
    });
    upstream.on("error", () => client.destroy());
    client.on("error", () => upstream.destroy()).on("close", () => upstream.destroy());
  });
  const listening = await listen(server);
  return { url: `http://127.0.0.1:${listening.port}`, asked, stop: listening.down };
}
