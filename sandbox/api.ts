// The small Kubernetes client of the sandbox's controllers. It shares no code with the product that they test.
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";

// biome-ignore lint/suspicious/noExplicitAny: the sandbox handles every kind and models none
export type KubeObject = Record<string, any>;
export type PatchType = "merge" | "json" | "strategic" | "apply";
export type OnChange = (object: KubeObject, type: "ADDED" | "MODIFIED" | "DELETED", previous?: KubeObject) => void;

/** A live copy of a collection, keyed by `namespace/name`, or by `name` for cluster-wide kinds. */
export interface Mirror extends Map<string, KubeObject> {
  /** Resolves after the first listing. A collection whose CRD does not exist yet counts as empty. */
  synced: Promise<void>;
  stop(): void;
}

export interface Api {
  /** Gives undefined when there is no such object. */
  get(path: string): Promise<KubeObject | undefined>;
  create(collectionPath: string, body: object): Promise<KubeObject>;
  replace(path: string, body: object): Promise<KubeObject>;
  /** A merge patch by default. `apply` is a forced server-side apply. */
  patch(path: string, body: object, type?: PatchType): Promise<KubeObject>;
  /** Takes DeleteOptions. Gives undefined when the object was already gone. */
  remove(path: string, options?: object): Promise<KubeObject | undefined>;
  mirror(collectionPath: string, onChange?: OnChange): Mirror;
  close(): void;
}

export class ApiError extends Error {
  readonly status: number;
  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const PATCH_TYPES: Record<PatchType, string> = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
};
const REQUEST_TIMEOUT_MS = 60_000;
const RETRY_MS = 300;

export const keyOf = ({ metadata }: KubeObject): string =>
  metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;

const withQuery = (path: string, query: string): string => `${path}${path.includes("?") ? "&" : "?"}${query}`;

function undefinedIfAbsent(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}

async function* lines(response: IncomingMessage): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of response) {
    const parts = (rest + chunk).split("\n");
    rest = parts.pop() ?? "";
    yield* parts;
  }
}

/** Takes a kubeconfig as the sandbox writes it: JSON, with one cluster and one token. */
export function connect(kubeconfigPath: string): Api {
  const { clusters, users } = JSON.parse(readFileSync(kubeconfigPath, "utf8"));
  const { server, "certificate-authority-data": authority } = clusters[0].cluster;
  const agent = new Agent({ keepAlive: true, ca: Buffer.from(authority, "base64") });
  const identity = { authorization: `Bearer ${users[0].user.token}`, "user-agent": "keelson-sandbox" };
  const closed = new AbortController();

  function open(method: string, path: string, signal: AbortSignal, body?: object, type = "application/json") {
    const payload = body ? JSON.stringify(body) : "";
    const headers = { ...identity, "content-type": type, "content-length": Buffer.byteLength(payload) };
    return new Promise<IncomingMessage>((resolve, reject) => {
      request(server + path, { method, agent, headers, signal }, (response) => resolve(response.setEncoding("utf8")))
        .on("error", reject)
        .end(payload);
    });
  }

  async function send(method: string, path: string, body?: object, type?: string): Promise<KubeObject> {
    closed.signal.throwIfAborted();
    const response = await open(method, path, AbortSignal.timeout(REQUEST_TIMEOUT_MS), body, type);
    const text = (await response.toArray()).join("");
    const answer = response.headers["content-type"]?.includes("json") ? JSON.parse(text) : { message: text };
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new ApiError(status, `${method} ${path}: ${status} ${answer.message}`);
    return answer;
  }

  function mirror(path: string, onChange: OnChange = () => {}): Mirror {
    const stopped = new AbortController();
    const signal = AbortSignal.any([closed.signal, stopped.signal]);
    const firstListing = Promise.withResolvers<void>();
    const objects = new Map<string, KubeObject>();

    function record(object: KubeObject, deleted: boolean): void {
      const key = keyOf(object);
      const previous = objects.get(key);
      if (!deleted && previous?.metadata.resourceVersion === object.metadata.resourceVersion) return;
      if (deleted) objects.delete(key);
      else objects.set(key, object);
      try {
        onChange(object, deleted ? "DELETED" : previous ? "MODIFIED" : "ADDED", previous);
      } catch (error) {
        console.error(`Handling ${key} of ${path} failed:`, error);
      }
    }

    async function listAndWatch(): Promise<void> {
      const list = await send("GET", path).catch(undefinedIfAbsent);
      const type = { apiVersion: list?.apiVersion, kind: list?.kind.replace(/List$/, "") };
      const items: KubeObject[] = list?.items ?? [];
      const uids = new Set(items.map((item) => item.metadata.uid));
      for (const object of objects.values()) if (!uids.has(object.metadata.uid)) record(object, true);
      for (const item of items) record({ ...type, ...item }, false);
      firstListing.resolve();
      if (list) await watch(list.metadata.resourceVersion);
    }

    async function watch(since: string): Promise<void> {
      const response = await open("GET", withQuery(path, `watch=1&resourceVersion=${since}`), signal);
      for await (const line of lines(response)) {
        const event = JSON.parse(line);
        if (event.type === "ERROR" || !event.object) return;
        record(event.object, event.type === "DELETED");
      }
    }

    void (async () => {
      while (!signal.aborted) {
        // Every failure has the same cure, a new listing: the server may be restarting, or the watch too old.
        await listAndWatch().catch(() => {});
        await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
      }
    })();
    return Object.assign(objects, { synced: firstListing.promise, stop: () => stopped.abort() });
  }

  return {
    get: (path) => send("GET", path).catch(undefinedIfAbsent),
    create: (path, body) => send("POST", path, body),
    replace: (path, body) => send("PUT", path, body),
    patch: (path, body, type = "merge") =>
      send(
        "PATCH",
        type === "apply" ? withQuery(path, "fieldManager=keelson-sandbox&force=true") : path,
        body,
        PATCH_TYPES[type],
      ),
    remove: (path, options) => send("DELETE", path, options).catch(undefinedIfAbsent),
    mirror,
    close() {
      closed.abort();
      agent.destroy();
    },
  };
}
