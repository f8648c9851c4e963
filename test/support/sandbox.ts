import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { type Api, connect } from "../../sandbox/api.ts";
import { environmentOf } from "../../sandbox/environment.ts";
import { start, stop } from "../../sandbox/lifecycle.ts";
import { CONTEXT, filesOf, type SandboxOptions } from "../../sandbox/options.ts";

// Fake pods never crash, so only the tests of settling itself wait for it.
process.env.KEELSON_SETTLE_SECONDS ??= "0";

export const ROOT = resolve(import.meta.dirname, "../..");
export const SHARED = resolve(ROOT, "../shared");

/** Retries `check` while it throws or gives `false`, and gives its result. */
export async function eventually(check, { timeout = 90_000, interval = 100 } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Still false after ${timeout} ms: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(interval);
  }
}

/** Finds a resource by kind, plural or short name, each with an optional `.group`, as kubectl does. */
function resourceFinder(api: Api) {
  let known = [];
  async function discover() {
    const { groups } = await api.get("/apis");
    const bases = ["/api/v1", ...groups.flatMap((group) => group.versions.map((each) => `/apis/${each.groupVersion}`))];
    const lists = await Promise.all(bases.map((base) => api.get(base).catch(() => undefined)));
    known = lists.flatMap((list, index) =>
      (list?.resources ?? [])
        .filter(({ name }) => !name.includes("/"))
        .map((resource) => ({ ...resource, base: bases[index], apiVersion: list.groupVersion })),
    );
  }
  return async (kind: string, apiVersion?: string) => {
    const [word, ...group] = kind.toLowerCase().split(".");
    const matches = (resource) =>
      [resource.kind.toLowerCase(), resource.name, ...(resource.shortNames ?? [])].includes(word) &&
      (group.length === 0 || resource.apiVersion.startsWith(`${group.join(".")}/`)) &&
      (!apiVersion || resource.apiVersion === apiVersion);
    if (!known.some(matches)) await discover();
    return known.find(matches);
  };
}

const pathIn = (resource, name?: string, namespace?: string) =>
  [resource.base, resource.namespaced && namespace && `namespaces/${namespace}`, resource.name, name]
    .filter(Boolean)
    .join("/");

function objectHelpers(api: Api) {
  const find = resourceFinder(api);
  /** The API path of an object or a collection. Waits a little for a kind whose CRD was only just created. */
  async function path(kind: string, name?: string, namespace?: string, apiVersion?: string) {
    const known = async () => (await find(kind, apiVersion)) ?? Promise.reject(new Error(`Unknown kind ${kind}`));
    return pathIn(await eventually(known, { timeout: 20_000 }), name, namespace ?? (name && "default"));
  }
  return {
    path,
    /** With a name: the object, or undefined. Without: an array, from all namespaces unless one is given. */
    async get(kind: string, name?: string, namespace?: string) {
      const found = (await find(kind)) && (await api.get(await path(kind, name, namespace)));
      return name ? found : (found?.items ?? []);
    },
    /** Applies one object or several, in order and on the server side. Gives what the server stored. */
    async apply(objects) {
      const stored = [];
      for (const object of [objects].flat()) {
        const { kind, apiVersion, metadata } = object;
        stored.push(await api.patch(await path(kind, metadata.name, metadata.namespace, apiVersion), object, "apply"));
      }
      return Array.isArray(objects) ? stored : stored[0];
    },
    /** A merge patch. A name such as `web/status` reaches a subresource. */
    patch: async (kind: string, name: string, namespace: string | undefined, body: object) =>
      api.patch(await path(kind, name, namespace), body),
    remove: async (kind: string, name: string, namespace?: string) => api.remove(await path(kind, name, namespace)),
  };
}

export type Sandbox = Awaited<ReturnType<typeof startSandbox>>;

/** Starts a sandbox that ends with `stop()`, or else with this process. */
export async function startSandbox(options: SandboxOptions = {}) {
  const dir = mkdtempSync(join(tmpdir(), "keelson-test-"));
  const [olmCrds, olmV1Crds] = ["olm/crds", "olm-v1/crds"]
    .map((path) => join(SHARED, path))
    .map((path) => (existsSync(path) ? path : undefined));
  const supervisor = await start(dir, {
    olmCrds,
    olmV1Crds,
    ...options,
    catalogs: options.catalogs?.map((catalog) => resolve(ROOT, catalog)),
  });
  const files = filesOf(dir);
  const env = environmentOf(dir);
  const api = connect(files.systemKubeconfig);
  /** Gives the tool's standard output, and throws if it fails. */
  const tool =
    (program: string) =>
    async (...args: string[]) =>
      (await promisify(execFile)(program, args, { env, cwd: ROOT, maxBuffer: 2 ** 28, timeout: 300_000 })).stdout;
  return {
    dir,
    env,
    kubeconfig: files.kubeconfig,
    context: CONTEXT,
    api,
    ...objectHelpers(api),
    kubectl: tool("kubectl"),
    helm: tool("helm"),
    stopApiServer: () => supervisor.ask("stopApiServer"),
    startApiServer: () => supervisor.ask("startApiServer"),
    /** For real nodes. One that is powered on again has an empty disk. */
    powerOff: (node: string) => supervisor.ask({ power: "powerOff", node }),
    powerOn: (node: string) => supervisor.ask({ power: "powerOn", node }),
    /** With `audit: true`: the requests so far, without those of the sandbox itself and of the helpers above. */
    auditEvents: () =>
      readFileSync(files.auditLog, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    async stop() {
      api.close();
      await stop(dir);
    },
  };
}
