// Reads what a ClusterCatalog offers from catalogd, through the API server's service proxy. A real catalog is
// hundreds of megabytes, mostly icons and descriptions, so it is read line by line and only its graph is kept.
import { pipeline, type Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import validVersion from "semver/functions/valid.js";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { type Client, hasStatus } from "../kube/client.ts";
import type { ClusterCatalog } from "./kinds.ts";
import type { Api, Bundle, ChannelEntry, Package } from "./rules/graph.ts";

export type Packages = Map<string, Package>;

interface Property {
  type: string;
  value: Partial<Api> & {
    packageName?: string;
    installModes?: { type: string; supported: boolean }[];
    apiServiceDefinitions?: { owned?: unknown[] };
  };
}

interface Blob {
  schema: string;
  name: string;
  package?: string;
  defaultChannel?: string;
  entries?: unknown[];
  properties?: Property[];
}

/** Of several catalogd replicas only the leader answers, and the proxy picks one at random. */
const ATTEMPTS = 6;
const PAUSE_MS = 250;

function whyUnsupported({ type, value }: Property): string | undefined {
  if (type === "olm.package.required") return `it depends on the package ${value.packageName}`;
  if (type === "olm.gvk.required") return `it depends on the API ${value.kind}.${value.group}`;
  if (type === "olm.constraint") return "it depends on another operator";
  if (type !== "olm.csv.metadata") return undefined;
  if (value.apiServiceDefinitions?.owned?.length) return "it serves an APIService";
  const modes = value.installModes?.filter(({ supported }) => supported).map((mode) => mode.type);
  return modes?.length && !modes.includes("AllNamespaces")
    ? `it cannot watch all namespaces, and supports only ${modes.join(", ")}`
    : undefined;
}

function bundleOf({ name, properties = [] }: Blob): Bundle | undefined {
  const valuesOf = (wanted: string) => properties.filter(({ type }) => type === wanted).map(({ value }) => value);
  const version = valuesOf("olm.package")[0]?.version;
  if (!version || !validVersion(version)) return undefined;
  return {
    name,
    version,
    apis: valuesOf("olm.gvk") as Api[],
    unsupported: properties.map(whyUnsupported).find(Boolean),
  };
}

function add(packages: Packages, blob: Blob): void {
  const name = blob.schema === "olm.package" ? blob.name : blob.package;
  if (!name) return;
  const known: Package = packages.get(name) ?? {
    name,
    defaultChannel: "",
    channels: new Map(),
    bundles: new Map(),
    deprecations: [],
  };
  packages.set(name, known);
  if (blob.schema === "olm.package") known.defaultChannel = blob.defaultChannel ?? "";
  if (blob.schema === "olm.channel") known.channels.set(blob.name, (blob.entries ?? []) as ChannelEntry[]);
  if (blob.schema === "olm.deprecations") known.deprecations = (blob.entries ?? []) as Package["deprecations"];
  const bundle = blob.schema === "olm.bundle" && bundleOf(blob);
  if (bundle) known.bundles.set(bundle.name, bundle);
}

/** Takes JSON lines. Not with readline, which also ends a line at U+2028 inside a description. */
export async function parseCatalog(stream: Readable): Promise<Packages> {
  const packages: Packages = new Map();
  let rest = "";
  for await (const chunk of stream.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.trim()) add(packages, JSON.parse(line));
  }
  if (rest.trim()) add(packages, JSON.parse(rest));
  return packages;
}

async function download(client: Client, { metadata, status }: ClusterCatalog): Promise<Packages> {
  const title = `ClusterCatalog ${metadata.name}`;
  const base = URL.parse(status?.urls?.base ?? "");
  if (!base) throw new KeelsonError(`${title} is not being served.`);
  const [service, namespace] = base.hostname.split(".");
  const port = base.port || (base.protocol === "https:" ? 443 : 80);
  const path = `/api/v1/namespaces/${namespace}/services/${base.protocol}${service}:${port}/proxy${base.pathname}/api/v1/all`;
  const action = `read ${title} (get services/proxy in namespace ${namespace})`;
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await client.stream(path, action, { "Accept-Encoding": "gzip" });
      return await parseCatalog(
        response.headers["content-encoding"] === "gzip" ? pipeline(response, createGunzip(), () => {}) : response,
      );
    } catch (error) {
      // Where the API server cannot reach pods, each attempt lasts until a timeout.
      if (attempt < ATTEMPTS && !hasStatus(error, 0, 401, 403)) await sleep(PAUSE_MS * attempt);
      else throw error instanceof KeelsonError ? error : new KeelsonError(`Cannot read ${title}: ${messageOf(error)}.`);
    }
  }
}

const downloads = new WeakMap<Client, Map<string, Promise<Packages>>>();

/** One download serves all extensions of a catalog. It throws a KeelsonError that says why it cannot be read. */
export function readCatalog(client: Client, catalog: ClusterCatalog): Promise<Packages> {
  const known = downloads.get(client) ?? new Map<string, Promise<Packages>>();
  const key = `${catalog.metadata.name} ${catalog.status?.resolvedSource?.image?.ref}`;
  const packages = known.get(key) ?? download(client, catalog);
  downloads.set(client, known.set(key, packages));
  packages.catch(() => known.delete(key));
  return packages;
}
