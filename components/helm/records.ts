import { gunzipSync, gzipSync } from "node:zlib";
import { KeelsonError } from "../base/errors.ts";
import type { Values } from "../base/values.ts";
import type { Client } from "../kube/client.ts";
import { type DataObject, SECRET } from "../kube/kinds.ts";
import type { Kind, KubeObject, Reader } from "../kube/types.ts";
import { type ChartObject, parseManifest } from "./manifest.ts";

// Helm keeps each revision of a release in a Secret, as gzipped JSON in base64.

export interface ReleaseRef {
  namespace: string;
  name: string;
}

export interface HelmRecord {
  name: string;
  namespace: string;
  version: number;
  info: { status: string; description?: string; first_deployed?: string; last_deployed?: string };
  chart?: { metadata?: { name?: string; version?: string; appVersion?: string }; values?: Values | null };
  config?: Values | null;
  manifest?: string;
  hooks?: { events?: string[]; manifest: string; last_run?: { phase?: string } }[];
  apply_method?: string;
}

/** One revision of a release. */
export interface LiveRelease extends ReleaseRef {
  revision: number;
  /** The UID of its record. */
  uid: string;
  /** When Helm began the revision. */
  created: string;
  status: string;
  description: string;
  chartName: string;
  chartVersion: string;
  appVersion: string;
  /** Helm 4 applied it on the server side. */
  serverSide: boolean;
  /** What was given to Helm. */
  values: Values;
  /** The chart's own defaults. */
  chartValues: Values;
  /** What the chart rendered, without hooks and crds/. An object may leave its namespace unsaid. */
  readonly objects: ChartObject[];
  readonly hooks: ChartObject[];
  /** It is an install, and no upgrade or rollback. */
  isInstall: boolean;
  /** The events that have a hook which has not succeeded in this revision. */
  openEvents: string[];
}

const RECORD_INDEX: Kind = { ...SECRET, selector: "owner=helm", metadataOnly: true };
export const RECORD: Kind<DataObject> = { ...SECRET, watch: "never" };

/** Keelson keeps this many revisions, and looks no further back. */
export const MAX_HISTORY = 10;

const decoded = new Map<string, Promise<LiveRelease | undefined>>();

export function recordName(release: string, revision: number): string {
  return `sh.helm.release.v1.${release}.v${revision}`;
}

export function decodeRecord({ data, metadata }: DataObject): HelmRecord {
  try {
    const bytes = Buffer.from(Buffer.from(data?.release ?? "", "base64").toString(), "base64");
    return JSON.parse((bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString());
  } catch {
    throw new KeelsonError(
      `Helm's record ${metadata.namespace}/${metadata.name} is damaged. Restore that Secret, or delete it.`,
    );
  }
}

export function encodeRecord(record: HelmRecord): Record<string, string> {
  return { release: Buffer.from(gzipSync(JSON.stringify(record)).toString("base64")).toString("base64") };
}

/** The Secret that holds this record. */
export function recordSecret(record: HelmRecord): KubeObject {
  const { name, namespace, version, info } = record;
  const labels = { owner: "helm", name, status: info.status, version: String(version) };
  const metadata = { name: recordName(name, version), namespace, labels };
  return Object.assign({ metadata }, { type: "helm.sh/release.v1", data: encodeRecord(record) });
}

export function revisionIn(secret: DataObject): LiveRelease {
  const {
    name,
    namespace,
    version,
    info,
    chart,
    config,
    manifest = "",
    hooks = [],
    apply_method,
  } = decodeRecord(secret);
  let objects: ChartObject[] | undefined;
  return {
    name,
    namespace,
    revision: version,
    uid: secret.metadata.uid ?? "",
    created: secret.metadata.creationTimestamp ?? "",
    status: info.status,
    description: info.description ?? "",
    chartName: chart?.metadata?.name ?? "",
    chartVersion: chart?.metadata?.version ?? "",
    appVersion: chart?.metadata?.appVersion ?? "",
    serverSide: apply_method === "ssa",
    values: config ?? {},
    chartValues: chart?.values ?? {},
    get objects() {
      objects ??= parseManifest(manifest, `the manifest of release ${name}`);
      return objects;
    },
    get hooks() {
      return hooks.flatMap((hook) => parseManifest(hook.manifest, `a hook of release ${name}`));
    },
    isInstall: info.first_deployed === info.last_deployed,
    openEvents: hooks.flatMap(({ events = [], last_run }) => (last_run?.phase === "Succeeded" ? [] : events)),
  };
}

const revisionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version);
const statusOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.status;

/** Records are large, so each version of one is fetched once. */
function open(read: Reader, entry: KubeObject | undefined): Promise<LiveRelease | undefined> {
  if (!entry) return Promise.resolve(undefined);
  const key = `${entry.metadata.uid} ${entry.metadata.resourceVersion}`;
  const release = decoded.get(key) ?? read.get(RECORD, entry.metadata).then((secret) => secret && revisionIn(secret));
  decoded.set(key, release);
  release.catch(() => decoded.delete(key));
  return release;
}

/** The records of a release, newest first, without their bodies. */
export async function historyOf(read: Reader, { namespace, name }: ReleaseRef): Promise<KubeObject[]> {
  const entries = await read.list(RECORD_INDEX, { namespace, labels: { name } });
  return entries.toSorted((a, b) => revisionOf(b) - revisionOf(a));
}

/** The latest revision, or the one asked for. A release that was uninstalled with its history kept is absent. */
export async function readRelease(read: Reader, ref: ReleaseRef, revision?: number): Promise<LiveRelease | undefined> {
  const entry = (await historyOf(read, ref)).find((each) => revision === undefined || revisionOf(each) === revision);
  return entry && statusOf(entry) !== "uninstalled" ? open(read, entry) : undefined;
}

/** The last revision that Helm completed. */
export async function readDeployed(read: Reader, ref: ReleaseRef): Promise<LiveRelease | undefined> {
  return open(
    read,
    (await historyOf(read, ref)).find((entry) => statusOf(entry) === "deployed"),
  );
}

/** The revision that was deployed before that one. */
export async function readSuperseded(read: Reader, ref: ReleaseRef): Promise<LiveRelease | undefined> {
  return open(
    read,
    (await historyOf(read, ref)).find((entry) => statusOf(entry) === "superseded"),
  );
}

/** The revisions before `before` that Helm began and did not complete, back to the last one that it did. */
export async function readFailed(read: Reader, ref: ReleaseRef, before = Infinity): Promise<LiveRelease[]> {
  const earlier = (await historyOf(read, ref)).filter((entry) => revisionOf(entry) < before);
  const end = earlier.findIndex((entry) => !/^(failed|pending-)/.test(statusOf(entry) ?? ""));
  const failed = await Promise.all(earlier.slice(0, end < 0 ? undefined : end).map((entry) => open(read, entry)));
  return failed.filter((release) => release !== undefined);
}

export function readRecordSecret(read: Reader, live: LiveRelease): Promise<DataObject | undefined> {
  return read.get(RECORD, { namespace: live.namespace, name: recordName(live.name, live.revision) });
}

export function setStatus(client: Client, live: LiveRelease, status: string): Promise<void> {
  return editRecord(client, live, (record) => ({ ...record, info: { ...record.info, status } }));
}

export async function editRecord(
  client: Client,
  live: LiveRelease,
  edit: (record: HelmRecord) => HelmRecord,
): Promise<void> {
  const secret = await readRecordSecret(client, live);
  if (!secret) return;
  const record = edit(decodeRecord(secret));
  const metadata = { resourceVersion: secret.metadata.resourceVersion, labels: { status: record.info.status } };
  await client.patch(RECORD, secret.metadata, { metadata, data: encodeRecord(record) });
}

/** What Keelson writes as a revision's description. A change of `digest` or `mark` forces an upgrade. */
export function describeRevision(owner: string, digest: string, mark: string): string {
  return `Keelson ${owner} ${digest} ${mark}`;
}

export function parseDescription(description: string): { owner: string; digest: string; mark: string } | undefined {
  const [, owner, digest, mark] = /^Keelson (\S+) (\S+) (\S+)$/.exec(description) ?? [];
  return owner && digest && mark ? { owner, digest, mark } : undefined;
}

/** Starts the mark of a revision that `onFailure: rollback` made. */
export const ROLLBACK_MARK = "rollback-to-";

/** The description of the last revision that Keelson wrote, even if someone has upgraded the release by hand since. */
export async function readWritten(read: Reader, ref: ReleaseRef): Promise<ReturnType<typeof parseDescription>> {
  for (const entry of (await historyOf(read, ref)).slice(0, MAX_HISTORY)) {
    if (statusOf(entry) === "uninstalled") break;
    const written = parseDescription((await open(read, entry))?.description ?? "");
    if (written) return written;
  }
  return undefined;
}

/** The stack that a release belongs to. */
export async function readOwner(read: Reader, ref: ReleaseRef): Promise<string | undefined> {
  return (await readWritten(read, ref))?.owner;
}

/** The latest revision of every release in the cluster. */
export async function listReleases(read: Reader): Promise<LiveRelease[]> {
  const entries = (await read.list(RECORD_INDEX)).toSorted((a, b) => revisionOf(a) - revisionOf(b));
  const latest = new Map(entries.map((entry) => [`${entry.metadata.namespace}/${entry.metadata.labels?.name}`, entry]));
  const installed = [...latest.values()].filter((entry) => statusOf(entry) !== "uninstalled");
  return (await Promise.all(installed.map((entry) => open(read, entry)))).filter((release) => release !== undefined);
}
