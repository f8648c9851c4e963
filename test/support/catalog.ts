// Builds file-based catalogs for the OLM simulator. docs/development/simulator.md has examples.
import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type KubeObject } from "../../sandbox/api.ts";
import { inventManifests } from "../../sandbox/olm/catalog/invent.ts";
import { DEFAULT_IMAGE, LAYER_LABEL, SERVED, UNPACK_PROPERTY } from "../../sandbox/olm/knobs.ts";

/** Given for a package, these hold for each of its versions. */
export interface BundleOptions {
  /** Kinds of the CRDs it owns: `Widget` (in example.com, v1), `Widget.acme.io`, or `{ kind, scope: "Cluster" }`. */
  owns?: (string | { kind: string; scope: string })[];
  /** Kinds that another operator must provide. */
  needs?: string[];
  /** Packages that it requires, each with a version range. */
  requires?: Record<string, string>;
  installModes?: string[];
  annotations?: Record<string, string>;
  /** The operator's container image. */
  image?: string;
  readyAfter?: number | "never";
  /** Seconds after which an unready Deployment fails the CSV. */
  progressDeadline?: number;
  /** Makes it an image bundle, as real ones are: seconds that unpacking takes, `never`, or `fail`. */
  unpack?: number | "never" | "fail";
  /** Owns a CRD that the API server refuses, which fails the InstallPlan. */
  planFails?: boolean;
  /** More manifests for the bundle. */
  objects?: KubeObject[];
}

export interface VersionOptions extends BundleOptions {
  version: string;
  /** `<package>.v<version>` by default. */
  csv?: string;
  /** A version. By default the one before it in the channel; null for none. */
  replaces?: string | null;
  skips?: string[];
  skipRange?: string;
  deprecated?: string;
}

export interface PackageOptions extends BundleOptions {
  /** Oldest first. By default 1.0.0. */
  versions?: (string | VersionOptions)[];
  /** The versions of each channel, oldest first. By default `stable` has them all. */
  channels?: Record<string, string[]>;
  /** By default the first. */
  defaultChannel?: string;
  deprecated?: string;
  deprecatedChannels?: Record<string, string>;
}

/** The blobs of one package. */
export type Package = KubeObject[];

function toGvk(api: string | { kind: string; scope: string }) {
  const { kind: qualified, ...rest } = typeof api === "string" ? { kind: api } : api;
  const [kind = "", ...group] = qualified.split(".");
  return { kind, group: group.join(".") || "example.com", version: "v1", ...rest };
}

function bundle(packageName: string, name: string, options: VersionOptions): KubeObject {
  const { version, readyAfter, unpack } = options;
  const refused = options.planFails ? [{ kind: `Refused.${packageName}.example.com`, scope: "Nowhere" }] : [];
  const owns = [...(options.owns ?? []), ...refused].map(toGvk);
  const needs = (options.needs ?? []).map(toGvk);
  const env = readyAfter === undefined ? undefined : [{ name: "READY_AFTER", value: String(readyAfter) }];
  const progressDeadlineSeconds = options.progressDeadline;
  const manifests = inventManifests({
    ...options,
    package: packageName,
    name,
    owns,
    needs,
    env,
    progressDeadlineSeconds,
  });
  const properties = [
    { type: "olm.package", value: { packageName, version } },
    ...owns.map(({ group, kind, version }) => ({ type: "olm.gvk", value: { group, kind, version } })),
    ...needs.map((value) => ({ type: "olm.gvk.required", value })),
    ...Object.entries(options.requires ?? {}).map(([packageName, versionRange]) => ({
      type: "olm.package.required",
      value: { packageName, versionRange },
    })),
    ...(unpack === undefined ? [] : [{ type: UNPACK_PROPERTY, value: unpack }]),
    ...[...manifests, ...(options.objects ?? [])].map((manifest) => ({
      type: "olm.bundle.object",
      value: { data: Buffer.from(JSON.stringify(manifest)).toString("base64") },
    })),
  ];
  const image = unpack === undefined ? "" : `images.invalid/${packageName}-bundle:${version.replace("+", "-")}`;
  return { schema: "olm.bundle", package: packageName, name, image, properties };
}

export function operator(name: string, options: PackageOptions = {}): Package {
  const listed = options.versions ?? [...new Set(Object.values(options.channels ?? { stable: ["1.0.0"] }).flat())];
  const versions = listed.map((entry): VersionOptions => (typeof entry === "string" ? { version: entry } : entry));
  const channels = options.channels ?? { stable: versions.map(({ version }) => version) };
  const optionsOf = (version: string) => versions.find((entry) => entry.version === version);
  const csvOf = (version: string) => optionsOf(version)?.csv ?? `${name}.v${version}`;
  const entry = (version: string, index: number, channel: string[]) => {
    const { replaces = channel[index - 1], skips, skipRange } = optionsOf(version) ?? {};
    return {
      name: csvOf(version),
      replaces: replaces ? csvOf(replaces) : undefined,
      skips: skips?.map(csvOf),
      skipRange,
    };
  };
  const notices = [
    { reference: { schema: "olm.package" }, message: options.deprecated },
    ...Object.entries(options.deprecatedChannels ?? {}).map(([name, message]) => ({
      reference: { schema: "olm.channel", name },
      message,
    })),
    ...versions.map(({ version, deprecated }) => ({
      reference: { schema: "olm.bundle", name: csvOf(version) },
      message: deprecated,
    })),
  ].filter(({ message }) => message);
  return [
    { schema: "olm.package", name, defaultChannel: options.defaultChannel ?? Object.keys(channels)[0] },
    ...Object.entries(channels).map(([channel, members]) => ({
      schema: "olm.channel",
      package: name,
      name: channel,
      entries: members.map(entry),
    })),
    ...versions.map((version) => bundle(name, csvOf(version.version), { ...options, ...version })),
    ...(notices.length > 0 ? [{ schema: "olm.deprecations", package: name, entries: notices }] : []),
  ];
}

const toJsonLines = (blobs: Package) => blobs.map((blob) => `${JSON.stringify(blob)}\n`).join("");

const temporaryDirs: string[] = [];
process.once("exit", () => {
  for (const dir of temporaryDirs) rmSync(dir, { recursive: true, force: true });
});

function temporaryDir(): string {
  const dir = mkdtempSync(join(tmpdir(), "keelson-catalog-"));
  temporaryDirs.push(dir);
  return dir;
}

/** Writes a catalog directory to start a sandbox with, by default one that goes with the process. */
export function writeCatalog(packages: Package[], dir = temporaryDir()): string {
  mkdirSync(dir, { recursive: true });
  for (const blobs of packages) writeFileSync(join(dir, `${blobs[0]?.name}.json`), toJsonLines(blobs));
  return dir;
}

export interface PublishOptions {
  /** The catalog image. By default that of the sandbox's own CatalogSource. */
  image?: string;
  /** What the package server says of these packages instead: older versions make it stale, `[]` makes them missing. */
  advertised?: Package[];
  /** Seconds that a registry pod of this image takes to start. */
  readyAfter?: number | "never";
}

/** Adds packages to a catalog image of a running sandbox, in place of any of the same name. Resolves once they count. */
export async function publish(sandbox: { kubeconfig: string }, packages: Package[], options: PublishOptions = {}) {
  const { image = DEFAULT_IMAGE, advertised, readyAfter } = options;
  const api = connect(sandbox.kubeconfig);
  const deadline = Date.now() + 60_000;
  const push = async (blobs: Package) => {
    const name = `catalog-${createHash("sha256").update(`${image} ${blobs[0]?.name}`).digest("hex").slice(0, 16)}`;
    const path = `/api/v1/namespaces/kube-public/configmaps/${name}`;
    const data = {
      image,
      revision: randomUUID(),
      catalog: toJsonLines(blobs),
      advertised: advertised && toJsonLines(advertised.find(([other]) => other?.name === blobs[0]?.name) ?? []),
      readyAfter: readyAfter?.toString(),
    };
    const metadata = { name, labels: { [LAYER_LABEL]: "" } };
    await api.patch(path, { apiVersion: "v1", kind: "ConfigMap", metadata, data }, "apply");
    for (; Date.now() < deadline; await sleep(25)) {
      const [revision, fault] = (await api.get(path))?.metadata.annotations?.[SERVED]?.split("\n") ?? [];
      if (revision !== data.revision) continue;
      if (fault) throw new Error(fault);
      return;
    }
    throw new Error(`The simulator did not take up package ${blobs[0]?.name}. Does this sandbox run OLM?`);
  };
  await Promise.all(packages.map(push)).finally(() => api.close());
}
