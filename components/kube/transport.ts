import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { type Credentials, proxyFor, requestOptions } from "./credentials.ts";
import { type KubeContext, resolveContext } from "./kubeconfig.ts";
import type { Connection } from "./types.ts";

/** A request that failed. `status` is 0 when no answer came. */
export class ApiError extends KeelsonError {
  readonly status: number;
  /** Whether trying again later can help. */
  readonly transient: boolean;
  readonly retryAfterMs: number;
  /** The server's own words, and the fields that it finds fault with. */
  reason = "";
  causes: { field?: string; message?: string }[] = [];

  constructor(message: string, status: number, transient: boolean, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.transient = transient;
    this.retryAfterMs = retryAfterMs;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export interface Request {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  path: string;
  /** For messages, in RBAC's terms: `list pods in namespace x`. */
  action: string;
  body?: unknown;
  headers?: Record<string, string> | undefined;
  /** A status that is not worth retrying for this request. */
  giveUpOn?: number | undefined;
  dryRun?: boolean | undefined;
  /** Gets the text of each of the server's warnings. */
  onWarning?: ((text: string) => void) | undefined;
}

const WARNING = /\b299 \S+ "((?:[^"\\]|\\.)*)"/g;
const SILENCE_MS = 20_000;
const MOST_AT_ONCE = 16;
/** A server that has answered before is probably restarting; one that never has is probably the wrong address. */
const PATIENCE_MS = { known: 60_000, unknown: 4_000 };
/** An API server that is starting refuses everyone until it has loaded its roles and service accounts. */
const STARTING_MS = 10_000;
const TLS_TRUST = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|ERR_OSSL/;

function isWorthRetrying({ method, giveUpOn, dryRun }: Request, error: unknown): error is ApiError {
  if (!(error instanceof ApiError) || error.status === giveUpOn) return false;
  // A 500 is how the server rejects an apply that does not fit the schema.
  return method === "GET" || (dryRun && error.status !== 500) ? error.transient : error.status === 429;
}

/** `isStatus`: the body is the Kubernetes API's own kind of error. */
async function reasonOf(
  response: IncomingMessage,
): Promise<{ reason: string; isStatus: boolean; causes?: ApiError["causes"] }> {
  const body = await text(response).catch(() => "");
  try {
    const { message = response.statusMessage, kind, details } = JSON.parse(body);
    return { reason: String(message), isStatus: kind === "Status", causes: details?.causes };
  } catch {
    const reason = body.trimStart().startsWith("<") ? "" : body.trim().replace(/\s+/g, " ").slice(0, 200);
    return { reason: reason || (response.statusMessage ?? ""), isStatus: false };
  }
}

/** HTTP to one API server: credentials, their renewal, retries and error messages. */
export class Transport {
  readonly #connection: Connection;
  readonly #target: KubeContext;
  #options: Promise<Credentials> | undefined;
  #hasAnswered = false;
  /** The API server marks its answers with an Audit-Id, and on this route the mark arrives. */
  #marksAnswers = false;
  #unreachableAt = Number.NEGATIVE_INFINITY;
  readonly #retrying = new Map<Request, ApiError>();
  #running = 0;
  readonly #queue: (() => void)[] = [];

  constructor(connection: Connection) {
    this.#target = resolveContext(connection);
    // Renewing credentials must not follow a `kubectl config use-context` to another cluster.
    this.#connection =
      this.#target.context === "in-cluster" ? connection : { ...connection, context: this.#target.context };
  }

  get title(): string {
    return `${new URL(this.#target.cluster.server).origin} (context "${this.#target.context}")`;
  }

  /** Why requests are being retried, while any is. */
  get trouble(): string | undefined {
    return [...this.#retrying.values()].at(-1)?.message;
  }

  /** The parsed answer. Reads are retried through outages; a write only when it was certainly not carried out. */
  json<T>(request: Request): Promise<T> {
    return this.#persist<T>(request).finally(() => this.#retrying.delete(request));
  }

  async #persist<T>(request: Request): Promise<T> {
    const started = Date.now();
    for (let pause = 100; ; pause = Math.min(pause * 2, 2_000)) {
      try {
        return await this.#limited(() => this.#jsonOnce<T>(request));
      } catch (error) {
        if (!isWorthRetrying(request, error)) throw error;
        const delay = Math.max(pause, error.retryAfterMs);
        if (Date.now() - started + delay > PATIENCE_MS[this.#hasAnswered ? "known" : "unknown"]) throw error;
        this.#retrying.set(request, error);
        await sleep(delay);
      }
    }
  }

  /** A successful response, unread. It is destroyed after a silence. */
  async open(request: Request): Promise<IncomingMessage> {
    let used = this.#options ?? this.#signIn(this.#target.user);
    // An expired certificate fails the handshake, so no 401 would tell of it.
    if (Number((await used).expiresAt) < Date.now()) used = this.#renew(used);
    let response = await this.#send(request, await used);
    if (response.statusCode === 401) {
      response.resume();
      response = await this.#send(request, await this.#renew(used));
    }
    for (const [, quoted = ""] of response.headers.warning?.matchAll(WARNING) ?? [])
      request.onWarning?.(quoted.replace(/\\(.)/g, "$1"));
    if ((response.statusCode ?? 0) < 300) return response;
    throw this.#refusal(request, response, await reasonOf(response));
  }

  /** Of the requests that meet expired credentials together, only the first renews them. */
  #renew(used: Promise<Credentials>): Promise<Credentials> {
    return this.#options && this.#options !== used ? this.#options : this.#signIn(this.#userNow());
  }

  /** A failure is not remembered: the next request tries again. */
  #signIn(user: KubeContext["user"]): Promise<Credentials> {
    this.#options = requestOptions({ ...this.#target, user });
    this.#options.catch(() => (this.#options = undefined));
    return this.#options;
  }

  /** A new login may have rewritten the kubeconfig. What it now holds for another server is not sent to this one. */
  #userNow(): KubeContext["user"] {
    const { cluster, user } = resolveContext(this.#connection);
    return cluster.server === this.#target.cluster.server ? user : this.#target.user;
  }

  async #limited<T>(work: () => Promise<T>): Promise<T> {
    if (this.#running < MOST_AT_ONCE) this.#running++;
    else await new Promise<void>((resolve) => this.#queue.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.#queue.shift();
      if (next) next();
      else this.#running--;
    }
  }

  async #jsonOnce<T>(request: Request): Promise<T> {
    const response = await this.open(request);
    try {
      return JSON.parse(await text(response));
    } catch {
      throw this.#unreachable(new Error("its answer was cut short, or was not JSON"));
    }
  }

  #send({ method, path, body, headers }: Request, options: https.RequestOptions): Promise<IncomingMessage> {
    const url = new URL(this.#target.cluster.server.replace(/\/+$/, "") + path);
    const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    const content = payload && { "Content-Type": "application/json", "Content-Length": payload.length };
    const all = { ...options.headers, Accept: "application/json", "User-Agent": "keelson", ...content, ...headers };
    return new Promise((resolve, reject) => {
      const outgoing = (url.protocol === "http:" ? http : https).request(url, {
        ...options,
        method,
        headers: all as http.OutgoingHttpHeaders,
        timeout: SILENCE_MS,
      });
      outgoing.on("timeout", () => outgoing.destroy(new Error(`no answer for ${SILENCE_MS / 1000}s`)));
      outgoing.on("error", (error) => reject(this.#unreachable(error)));
      outgoing.on("response", (response) => {
        this.#hasAnswered = true;
        this.#marksAnswers ||= "audit-id" in response.headers;
        resolve(response);
      });
      outgoing.end(payload);
    });
  }

  #unreachable(error: NodeJS.ErrnoException): ApiError {
    this.#unreachableAt = Date.now();
    const proxy = URL.parse(proxyFor(this.#target, process.env) ?? "")?.host;
    const route = proxy ? ` through the proxy ${proxy}` : "";
    const untrusted = TLS_TRUST.test(error.code ?? "");
    const cure = untrusted
      ? "Check the certificate authority and the server name in the kubeconfig."
      : "Check that it is running, and that kubernetes:kubeconfig and kubernetes:context name it.";
    return new ApiError(
      `Cannot reach the cluster at ${this.title}${route}: ${messageOf(error) || error.code}. ${cure}`,
      0,
      !untrusted,
    );
  }

  #refusal(
    { action }: Request,
    response: IncomingMessage,
    { reason, isStatus, causes = [] }: Awaited<ReturnType<typeof reasonOf>>,
  ): ApiError {
    const status = response.statusCode ?? 0;
    // A gateway that has lost its backend may say 404, which must not be read as "absent".
    if (status === 404 && !isStatus && this.#marksAnswers && !("audit-id" in response.headers))
      return this.#unreachable(new Error(`something in front of it answers ${reason}`));
    const cures: Record<number, string> = {
      401: ` The cluster at ${this.title} rejects the credentials: renew them.`,
      403: " Grant that permission, or use credentials that have it.",
    };
    const retryAfterMs = (Number(response.headers["retry-after"]) || 0) * 1000;
    const message = `Cannot ${action}: ${status} ${reason.replace(/\.$/, "")}.${cures[status] ?? ""}`;
    const starting = status in cures && Date.now() - this.#unreachableAt < STARTING_MS;
    const transient = starting || status === 429 || status === 408 || status >= 500;
    return Object.assign(new ApiError(message, status, transient, retryAfterMs), { reason, causes });
  }
}
