import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { KeelsonError } from "../base/errors.ts";
import { POD } from "./kinds.ts";
import { hasStatus, type Request, Transport } from "./transport.ts";
import { type Connection, groupOf, type Kind, type KubeObject, type Query, type Reader, type Ref } from "./types.ts";

export { ApiError, hasStatus } from "./transport.ts";

const PAGE_SIZE = 500;
const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
};

export interface PatchOptions extends Pick<Request, "dryRun" | "onWarning"> {
  type?: keyof typeof PATCH_TYPES;
  subresource?: string;
  fieldManager?: string;
}

export interface RemoveOptions {
  uid?: string | undefined;
  resourceVersion?: string | undefined;
  propagation?: "Orphan" | "Background" | "Foreground";
}

interface Page<T> {
  items: T[] | null;
  metadata?: { resourceVersion?: string; continue?: string };
}

type Params = Record<string, string | number | undefined>;

const rootOf = (apiVersion: string): string => `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;

function selectorOf(terms: Record<string, string> = {}, always?: string): string | undefined {
  const escaped = Object.entries(terms).map(([key, value]) => `${key}=${value.replace(/[\\,=]/g, "\\$&")}`);
  return [...(always ? [always] : []), ...escaped].join(",") || undefined;
}

function selectorsOf(kind: Kind, { labels, fields }: Query): Params {
  return { labelSelector: selectorOf(labels, kind.selector), fieldSelector: selectorOf(fields) };
}

function acceptOf(kind: Kind, shape: string): Request["headers"] {
  return kind.metadataOnly ? { Accept: `application/json;as=${shape};g=meta.k8s.io;v=v1,application/json` } : {};
}

function address(verb: string, kind: Kind, ref: Partial<Ref>, params: Params = {}, subresource?: string) {
  const namespace = kind.namespaced ? ref.namespace : undefined;
  const steps = [namespace && "namespaces", namespace, kind.plural, ref.name, subresource].filter((step) => !!step);
  const search = Object.entries(params).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${encodeURIComponent(value)}`,
  );
  const resource = [kind.plural, groupOf(kind.apiVersion)].filter(Boolean).join(".");
  return {
    path: `${rootOf(kind.apiVersion)}/${steps.map((step) => encodeURIComponent(step ?? "")).join("/")}?${search.join("&")}`,
    giveUpOn: kind.advisory ? 503 : undefined,
    action: [verb, resource, ref.name, namespace && `in namespace ${namespace}`].filter(Boolean).join(" "),
  };
}

/** Items of a list do not say what they are. */
export function typed<T extends KubeObject>(kind: Kind<T>, object: T): T {
  return Object.assign(object, { apiVersion: kind.apiVersion, kind: kind.kind });
}

/** Direct requests to one cluster. */
export class Client implements Reader {
  readonly #transport: Transport;
  readonly #discovered = new Map<string, Promise<Kind[]>>();

  constructor(connection: Connection) {
    this.#transport = new Transport(connection);
  }

  /** The server and the context, for messages. */
  get title(): string {
    return this.#transport.title;
  }

  /** Why requests are being retried, while any is. */
  get trouble(): string | undefined {
    return this.#transport.trouble;
  }

  async get<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined> {
    const object = await this.#find<T>({
      ...address("get", kind, ref),
      headers: acceptOf(kind, "PartialObjectMetadata"),
    });
    return object && typed(kind, object);
  }

  async list<T extends KubeObject>(kind: Kind<T>, query: Query = {}): Promise<T[]> {
    return (await this.listing(kind, query))?.items ?? [];
  }

  /** Every page of a list, and the version to watch from. Undefined when the kind is not served. */
  async listing<T extends KubeObject>(
    kind: Kind<T>,
    query: Query,
    limit: number = PAGE_SIZE,
  ): Promise<{ items: T[]; resourceVersion: string } | undefined> {
    const items: T[] = [];
    for (let next: string | undefined; ; ) {
      const params = { ...selectorsOf(kind, query), limit: limit || undefined, continue: next };
      const request = { ...address("list", kind, query, params), headers: acceptOf(kind, "PartialObjectMetadataList") };
      let page: Page<T> | undefined;
      try {
        page = await this.#find<Page<T>>(request);
      } catch (error) {
        // The token for the next page expired. One unpaged list cannot.
        if (next && hasStatus(error, 410)) return this.listing(kind, query, 0);
        throw error;
      }
      if (!page) return undefined;
      for (const item of page.items ?? []) items.push(typed(kind, item));
      next = page.metadata?.continue;
      if (!next) return { items, resourceVersion: page.metadata?.resourceVersion ?? "" };
    }
  }

  /** A stream of JSON lines, which the server ends after `timeoutSeconds`. */
  watch(kind: Kind, query: Query, resourceVersion: string, timeoutSeconds: number): Promise<IncomingMessage> {
    const params = {
      ...selectorsOf(kind, query),
      watch: "true",
      allowWatchBookmarks: "true",
      resourceVersion,
      timeoutSeconds,
    };
    const headers = acceptOf(kind, "PartialObjectMetadata");
    return this.#transport.open({ method: "GET", ...address("watch", kind, query, params), headers });
  }

  /** A GET of any path, such as one through the service proxy, unread. It is not retried. */
  stream(path: string, action: string, headers?: Request["headers"]): Promise<IncomingMessage> {
    return this.#transport.open({ method: "GET", path, action, headers });
  }

  /** A container's log as it is, secrets and all. It comes from the node, and is not retried. */
  async log(pod: Ref, options: { container?: string; previous?: boolean; tailLines?: number } = {}): Promise<string> {
    const params = { ...options, previous: options.previous ? "true" : undefined };
    const { path, action } = address("get the log of", POD, pod, params, "log");
    return text(await this.stream(path, action, { Accept: "*/*" }));
  }

  create<T extends KubeObject>(
    kind: Kind<T>,
    object: KubeObject & object,
    options: Pick<Request, "dryRun" | "onWarning"> = {},
  ): Promise<T> {
    const { dryRun, onWarning } = options;
    const params = { fieldManager: "keelson", dryRun: dryRun ? "All" : undefined };
    const target = address("create", kind, { namespace: object.metadata.namespace }, params);
    return this.#transport.json({
      method: "POST",
      ...target,
      dryRun,
      onWarning,
      body: { apiVersion: kind.apiVersion, kind: kind.kind, ...object },
    });
  }

  patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, body: unknown, options: PatchOptions = {}): Promise<T> {
    const { type = "merge", subresource, dryRun, onWarning, fieldManager = "keelson" } = options;
    const params = { fieldManager, dryRun: dryRun ? "All" : undefined, force: type === "apply" ? "true" : undefined };
    const headers = { "Content-Type": PATCH_TYPES[type] };
    return this.#transport.json({
      method: "PATCH",
      ...address("patch", kind, ref, params, subresource),
      body,
      headers,
      dryRun,
      onWarning,
    });
  }

  /** Deleting what is already gone succeeds. A failed precondition is a 409. */
  async remove(kind: Kind, ref: Ref, { uid, resourceVersion, propagation }: RemoveOptions = {}): Promise<void> {
    const body = { preconditions: { uid, resourceVersion }, propagationPolicy: propagation ?? "Background" };
    await this.#find(address("delete", kind, ref), "DELETE", body);
  }

  async serves(kind: Pick<Kind, "apiVersion" | "kind">): Promise<boolean> {
    return (await this.#kindIn(kind.apiVersion, kind.kind)) !== undefined;
  }

  /** Finds a kind by discovery. With `group`, in any version of that group; with neither, in any group. */
  async resolveKind(wanted: {
    kind: string;
    apiVersion?: string | undefined;
    group?: string;
  }): Promise<Kind | undefined> {
    if (wanted.apiVersion) return this.#kindIn(wanted.apiVersion, wanted.kind);
    const core = wanted.group ? undefined : await this.#kindIn("v1", wanted.kind);
    if (core || wanted.group === "") return core;
    const index = await this.#find<{ groups: { name: string; versions: { groupVersion: string }[] }[] }>({
      path: "/apis",
      action: "list the API groups",
    });
    const versions = (index?.groups ?? [])
      .filter(({ name }) => wanted.group === undefined || name === wanted.group)
      .flatMap((group) => group.versions.map(({ groupVersion }) => groupVersion));
    const found = (
      await Promise.all(versions.map((version) => this.#kindIn(version, wanted.kind, !wanted.group)))
    ).filter((kind) => kind !== undefined);
    if (new Set(found.map(({ apiVersion }) => groupOf(apiVersion))).size > 1) {
      const choices = found.map(({ apiVersion }) => apiVersion).join(", ");
      throw new KeelsonError(`Several API groups have a kind ${wanted.kind}. Add apiVersion, one of: ${choices}.`);
    }
    return found[0];
  }

  /** A hit is remembered. A miss asks again, since CRDs arrive during a run. */
  async #kindIn(apiVersion: string, name: string, skipBroken = false): Promise<Kind | undefined> {
    // A search that skips a broken API must not tell another caller that its kinds are absent.
    const key = `${apiVersion} ${skipBroken}`;
    const remembered = this.#discovered.get(key);
    const hit = (await remembered?.catch(() => []))?.find(({ kind }) => kind === name);
    if (hit) return hit;
    if (this.#discovered.get(key) === remembered) this.#discovered.set(key, this.#discover(apiVersion, skipBroken));
    return (await this.#discovered.get(key))?.find(({ kind }) => kind === name);
  }

  async #discover(apiVersion: string, skipBroken: boolean): Promise<Kind[]> {
    type Listed = { resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[] };
    // A search through all groups must not hang on an unrelated aggregated API that is down.
    const request = {
      path: rootOf(apiVersion),
      action: `discover ${apiVersion}`,
      giveUpOn: skipBroken ? 503 : undefined,
    };
    const listed = await this.#find<Listed>(request).catch((error) => {
      if (skipBroken && hasStatus(error, 503)) return undefined;
      throw error;
    });
    return (listed?.resources ?? [])
      .filter(({ name }) => !name.includes("/"))
      .map(({ name, kind, namespaced, verbs }) => {
        return { apiVersion, kind, plural: name, namespaced, watch: verbs?.includes("watch") ? "query" : "never" };
      });
  }

  async #find<T>(
    target: Omit<Request, "method">,
    method: Request["method"] = "GET",
    body?: unknown,
  ): Promise<T | undefined> {
    try {
      return await this.#transport.json<T>({ method, body, ...target });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }
}

const clients = new Map<string, Client>();

/** For the CLI and the dynamic providers, whose process lasts one run. A program uses `clientFor`. */
export async function connect(connection: Connection): Promise<Client> {
  const key = JSON.stringify([connection.kubeconfig || "", connection.context || "", connection.cluster || ""]);
  const client = clients.get(key) ?? new Client(connection);
  clients.set(key, client);
  return client;
}
