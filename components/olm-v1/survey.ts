import { OWNER_ANNOTATION } from "../addon/annotations.ts";
import type { Surveyed, Versions } from "../addon/kind.ts";
import { KeelsonError } from "../base/errors.ts";
import type { View } from "../kube/view.ts";
import type { Verdict } from "../wait/verdict.ts";
import { readCatalog } from "./content.ts";
import { judgeExtension } from "./health.ts";
import {
  CLUSTER_CATALOG,
  CLUSTER_EXTENSION,
  type ClusterExtension,
  installedVersion,
  selectedCatalog,
} from "./kinds.ts";
import { catalogKeys, chooseCatalog, isPlatforms, noSuchCatalog } from "./rules/catalogs.ts";
import type { Wanted } from "./rules/extension.ts";
import { findPath, fits, isExact, isSameVersion, newestBundle, type Package, type Release } from "./rules/graph.ts";
import { judgeCatalog } from "./rules/status.ts";

const healthOf = (verdict: Verdict, fine: string): Surveyed["health"] =>
  verdict.state === "ready"
    ? { ready: true, message: fine }
    : { ready: false, message: verdict.message.split("\n")[0] ?? "" };

export async function surveyCatalogs(read: View): Promise<Surveyed[]> {
  return (await read.list(CLUSTER_CATALOG))
    .filter(({ metadata }) => metadata.annotations?.[OWNER_ANNOTATION] || !isPlatforms(metadata.name))
    .map((live) => {
      const { name } = live.metadata;
      const isOff = live.spec.availabilityMode === "Unavailable";
      const config = { ...catalogKeys(live), ...(isOff && { enabled: false }) };
      const notes = isOff ? ["It is Unavailable, and enabling it makes it Available."] : undefined;
      return { section: "clusterCatalogs", name, config, notes, health: healthOf(judgeCatalog(name, live), "Serving") };
    });
}

async function packageOf(
  read: View,
  wanted: Pick<Wanted, "package" | "catalog">,
  live?: ClusterExtension,
): Promise<Package> {
  const catalogs = await read.list(CLUSTER_CATALOG);
  const names = catalogs.map(({ metadata }) => metadata.name);
  const name = chooseCatalog(wanted, live, names);
  const catalog = catalogs[names.indexOf(name)];
  if (!catalog) throw new KeelsonError(noSuchCatalog(name, names));
  const known = (await readCatalog(read.client, catalog)).get(wanted.package);
  if (!known) throw new KeelsonError(`ClusterCatalog ${name} has no package "${wanted.package}".`);
  return known;
}

/** The newest bundle that the channel's upgrade graph leads to. */
function upgradeOf(known: Package, channel: string | undefined, from: Release): Release | undefined {
  const { hops, selfCertified } = findPath(known, { channel }, from);
  return selfCertified ? undefined : hops.at(-1);
}

/** An account that may not read the catalog still gets the rest. */
async function waitingUpgrade(read: View, live: ClusterExtension): Promise<Pick<Surveyed, "waitingUpgrade">> {
  const { packageName, channels } = live.spec.source.catalog;
  const installed = live.status?.install?.bundle;
  if (!installed) return {};
  return packageOf(read, { package: packageName }, live).then(
    (known) => ({ waitingUpgrade: upgradeOf(known, channels?.[0], installed)?.name }),
    (error) => (error instanceof KeelsonError ? {} : Promise.reject(error)),
  );
}

async function surveyExtension(read: View, live: ClusterExtension): Promise<Surveyed> {
  const { metadata, spec } = live;
  const { packageName, version: range, channels = [], upgradeConstraintPolicy } = spec.source.catalog;
  const version = installedVersion(live);
  const keys = {
    package: packageName !== metadata.name && packageName,
    namespace: spec.namespace,
    catalog: selectedCatalog(live),
    channel: channels[0],
    version: version ?? (isExact(range) && range),
    serviceAccount: spec.serviceAccount?.name,
    crdUpgradeSafety: spec.install?.preflight?.crdUpgradeSafety?.enforcement === "None" && "None",
  };
  const notes = [
    !version && "It is not installed, so its entry is disabled.",
    version &&
      !isExact(range) &&
      `It upgrades itself${range ? ` within ${range}` : ""}. Keelson pins it, and upgrades only in \`pulumi up\`.`,
    !keys.catalog && "It names no one catalog. Set catalog, unless the cluster has only one.",
    channels.length > 1 && `It follows the channels ${channels.join(", ")}, and Keelson follows one.`,
    upgradeConstraintPolicy === "SelfCertified" && "It ignores the upgrade graph, and Keelson follows it.",
    spec.config !== undefined && "Its spec.config has no key here, and stays as it is.",
  ].filter((note): note is string => !!note);
  return {
    section: "extensions",
    name: metadata.name,
    config: {
      ...Object.fromEntries(Object.entries(keys).filter(([, value]) => value)),
      ...(!version && { enabled: false }),
    },
    health: healthOf(await judgeExtension(read, live), "Succeeded"),
    version,
    ...(await waitingUpgrade(read, live)),
    notes: notes.length > 0 ? notes : undefined,
  };
}

export async function surveyExtensions(read: View): Promise<Surveyed[]> {
  return Promise.all((await read.list(CLUSTER_EXTENSION)).map((live) => surveyExtension(read, live)));
}

export async function versionsOf(read: View, wanted: Wanted): Promise<Versions[]> {
  const live = await read.get(CLUSTER_EXTENSION, wanted);
  const known = await packageOf(read, wanted, live);
  const installed = live?.status?.install?.bundle;
  const pinned = [...known.bundles.values()].find(({ version }) => isSameVersion(version, wanted.version));
  const from = pinned ?? installed ?? findPath(known, wanted).hops.at(-1);
  const safe = from && upgradeOf(known, wanted.channel, from)?.version;
  const newest = newestBundle(known)?.version;
  const notes = [
    safe && !isExact(wanted.version) && fits(safe, wanted.version) && `the next pulumi up moves to ${safe}`,
    newest !== (safe ?? from?.version) &&
      `the channel ${wanted.channel ?? known.defaultChannel} does not lead to ${newest}`,
  ];
  const current = isExact(wanted.version) ? wanted.version : from?.version;
  return [{ source: wanted.package, current, safe, newest, note: notes.filter(Boolean).join("; ") || undefined }];
}
