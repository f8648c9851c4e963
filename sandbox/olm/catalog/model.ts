// Turns blobs into packages, and refuses the catalogs that `opm validate` would.
import semver from "semver";
import type { KubeObject } from "../../api.ts";
import { UNPACK_PROPERTY } from "../knobs.ts";
import { inventManifests } from "./invent.ts";
import type { Blob } from "./parse.ts";

export interface Property {
  type: string;
  value: KubeObject;
}

export interface Bundle {
  name: string;
  version: string;
  /** Empty for an inline bundle, which needs no unpacking. */
  image: string;
  unpack: number | "never" | "fail" | "crash";
  properties: Property[];
  csv: KubeObject;
  manifests: KubeObject[];
  deprecation?: string;
}

export interface Entry {
  name: string;
  replaces?: string;
  skips?: string[];
  skipRange?: string;
  bundle: Bundle;
}

export interface Channel {
  name: string;
  entries: Entry[];
  /** From the head down the `replaces` edges, without the entries that another one skips. */
  chain: Entry[];
  deprecation?: string;
}

export interface Package {
  name: string;
  defaultChannel: string;
  /** The default channel first, then by name. */
  channels: Channel[];
  deprecation?: string;
}

export type Packages = ReadonlyMap<string, Package>;

const BULKY = ["olm.bundle.object", "olm.csv.metadata", UNPACK_PROPERTY];

export const valuesOf = (properties: Property[], type: string): KubeObject[] =>
  properties.filter((property) => property.type === type).map(({ value }) => value);

function manifestsOf(blob: Blob, version: string): KubeObject[] {
  const values = (type: string) => valuesOf(blob.properties, type);
  const inline = values("olm.bundle.object").map(({ data }) => JSON.parse(Buffer.from(data, "base64").toString()));
  if (inline.length > 0) return inline;
  const [described] = values("olm.csv.metadata");
  return inventManifests({
    package: blob.package,
    name: blob.name,
    version,
    owns: values("olm.gvk").map(({ group, version, kind }) => ({ group, version, kind })),
    needs: values("olm.gvk.required").map(({ group, version, kind }) => ({ group, version, kind })),
    annotations: described?.annotations,
    installModes: described?.installModes?.flatMap(({ type, supported }: KubeObject) => (supported ? [type] : [])),
  });
}

function toBundle(blob: Blob, deprecation?: string): Bundle {
  const { name, image = "" } = blob;
  const properties: Property[] = blob.properties ?? [];
  const version = valuesOf(properties, "olm.package")[0]?.version;
  if (!semver.valid(version)) throw new Error(`bundle ${name} needs an olm.package property with a version like 1.2.3`);
  const manifests = manifestsOf(blob, version);
  const csv = manifests.find(({ kind }) => kind === "ClusterServiceVersion");
  if (!csv) throw new Error(`bundle ${name} has no ClusterServiceVersion among its objects`);
  const unpack = blob.properties.find(({ type }: Property) => type === UNPACK_PROPERTY)?.value ?? 0;
  const facts = properties.filter(({ type }) => !BULKY.includes(type));
  return { name, version, image, unpack, properties: facts, csv, manifests, deprecation };
}

function toChannel({ name, entries: listed = [] }: Blob, bundles: Map<string, Bundle>, deprecation?: string): Channel {
  if (typeof name !== "string") throw new Error(`channel name ${name} is not text: put it in quotes`);
  const entries = (listed as Entry[]).map((entry) => {
    const bundle = bundles.get(entry.name);
    if (!bundle) throw new Error(`channel ${name} lists ${entry.name}, which is not one of its bundles`);
    return { ...entry, bundle };
  });
  const skipped = new Set(entries.flatMap(({ skips = [] }) => skips));
  const replaced = new Set(entries.map(({ replaces }) => replaces));
  const heads = entries.filter((entry) => !skipped.has(entry.name) && !replaced.has(entry.name));
  if (heads.length !== 1) {
    const found = heads.map((head) => head.name).join(", ") || "none";
    throw new Error(`channel ${name} needs exactly one entry that no other replaces or skips, and has: ${found}`);
  }
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  const chain = new Set<Entry>();
  for (let entry = heads[0]; entry && !chain.has(entry); entry = byName.get(entry.replaces ?? "")) chain.add(entry);
  return { name, entries, chain: [...chain].filter((entry) => !skipped.has(entry.name)), deprecation };
}

function toPackage(name: string, blobs: Blob[]): Package {
  const all = (schema: string) => blobs.filter((blob) => blob.schema === schema);
  const notices: KubeObject[] = all("olm.deprecations").flatMap(({ entries }) => entries);
  const notice = (schema: string, of?: string) =>
    notices.find(({ reference }) => reference.schema === schema && reference.name === of)?.message;
  const declarations = all("olm.package");
  if (declarations.length !== 1) throw new Error(`needs one olm.package entry, and has ${declarations.length}`);
  if (all("olm.channel").length === 0) throw new Error("no olm.channel entry names it as its package");
  const defaultChannel = declarations[0]?.defaultChannel;
  const bundles = new Map(all("olm.bundle").map((blob) => [blob.name, toBundle(blob, notice(blob.schema, blob.name))]));
  const rank = (channel: Channel) => (channel.name === defaultChannel ? "" : channel.name);
  const channels = all("olm.channel")
    .map((blob) => toChannel(blob, bundles, notice(blob.schema, blob.name)))
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  if (!channels[0] || rank(channels[0])) throw new Error(`defaultChannel ${defaultChannel} is not one of its channels`);
  return { name, defaultChannel, channels, deprecation: notice("olm.package") };
}

export function toPackages(blobs: Blob[]): Packages {
  const known = blobs.filter(({ schema }) => /^olm\.(package|channel|bundle|deprecations)$/.test(schema));
  const packages = new Map<string, Package>();
  for (const [name, own] of Map.groupBy(known, (blob) => (blob.schema === "olm.package" ? blob.name : blob.package))) {
    try {
      packages.set(name, toPackage(name, own));
    } catch (error) {
      throw new Error(`package ${name}: ${(error as Error).message}`);
    }
  }
  return packages;
}
