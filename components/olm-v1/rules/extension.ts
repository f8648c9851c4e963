// What the stack wants of a ClusterExtension, and how the live one differs.
import { isDeepStrictEqual } from "node:util";
import { ADDON_ANNOTATION, OWNER_ANNOTATION } from "../../addon/annotations.ts";
import type { Values } from "../../base/values.ts";
import type { KubeObject } from "../../kube/types.ts";
import { CATALOG_LABEL, type ClusterExtension, type ExtensionSpec } from "../kinds.ts";

/** The names that an extension's `allow` takes. They stand apart from the schema, which the providers need not load. */
export const GUARD = {
  adoptCrds: "adopt-crds",
  customResources: "custom-resources",
  migrate: "migrate",
  skipUpgradeGraph: "skip-upgrade-graph",
  unhealthyUpgrade: "unhealthy-upgrade",
} as const;

/** Holds a deleted extension until its CRDs no longer name it as their owner. */
export const FINALIZER = "keelson/keep-crds";
/** On an extension whose operator is being migrated from OLM v0. With the pin, it is all that a later run needs. */
export const MIGRATING = "keelson/migrating";

/** An extension's settings, with its names filled in. */
export interface Wanted {
  name: string;
  package: string;
  namespace: string;
  catalog?: string | undefined;
  channel?: string | undefined;
  version?: string | undefined;
  serviceAccount?: string | undefined;
  crdUpgradeSafety?: string | undefined;
}

/** `label` is the add-on's config key. */
export type Goal = Wanted & { owner: string; label: string; allow: string[] };

/** What a run does to an extension. */
export interface Steps {
  catalog: string;
  /** The version that runs, or the first to install, and then each hop. */
  versions: string[];
  /** The last hop is no edge of the upgrade graph. */
  selfCertified?: boolean | undefined;
  /** CRDs that exist, and that the install takes over. */
  adopts: string[];
  /** CRDs that the upgrade may delete. */
  deletes: string[];
  /** The operator runs under OLM v0, or did until a run was interrupted. */
  migrates?: boolean | undefined;
}

export function wantedOf(addon: string, keys: Partial<Wanted> & Pick<Wanted, "namespace">): Wanted {
  const { name = addon, namespace, catalog, channel, version, serviceAccount, crdUpgradeSafety } = keys;
  return {
    name,
    package: keys.package ?? name,
    namespace,
    catalog,
    channel,
    version,
    serviceAccount,
    crdUpgradeSafety,
  };
}

/** A manifest of the same stack may hold a ClusterExtension too, and that is not an extension's to delete. */
export function isExtensionsOwn(owner: string, { metadata: { annotations } }: KubeObject): boolean {
  return (
    annotations?.[OWNER_ANNOTATION] === owner && !!annotations[ADDON_ANNOTATION]?.startsWith("keelson:extensions.")
  );
}

/** Always one exact version from one catalog: left to itself, OLM upgrades past broken versions. */
export function specFor(
  wanted: Wanted,
  catalog: string,
  version: string,
  selfCertified = false,
  live?: ExtensionSpec,
): ExtensionSpec {
  const source = {
    packageName: wanted.package,
    version,
    ...(wanted.channel && { channels: [wanted.channel] }),
    selector: { matchLabels: { [CATALOG_LABEL]: catalog } },
    upgradeConstraintPolicy: selfCertified ? "SelfCertified" : "CatalogProvided",
  };
  const { install: _, ...kept } = live ?? {};
  return {
    ...kept,
    namespace: wanted.namespace,
    source: { sourceType: "Catalog", catalog: source },
    ...(wanted.serviceAccount && { serviceAccount: { name: wanted.serviceAccount } }),
    ...(wanted.crdUpgradeSafety === "None" && {
      install: { preflight: { crdUpgradeSafety: { enforcement: "None" } } },
    }),
  };
}

/** Whether it is this add-on's, pinned to `version`, and with no step left over from an interrupted run. */
export function isAsWanted(goal: Goal, live: ClusterExtension, catalog: string, version: string): boolean {
  const { annotations = {}, finalizers = [], deletionTimestamp } = live.metadata;
  return (
    !deletionTimestamp &&
    !finalizers.includes(FINALIZER) &&
    annotations[MIGRATING] === undefined &&
    annotations[OWNER_ANNOTATION] === goal.owner &&
    annotations[ADDON_ANNOTATION] === goal.label &&
    isDeepStrictEqual(live.spec, specFor(goal, catalog, version, false, live.spec))
  );
}

/** The live values of the keys that the API server lets nobody change, where the stack wants others. */
export function immutableKeys(wanted: Wanted, { spec }: ClusterExtension): Record<string, string> {
  const live = {
    package: spec.source.catalog.packageName,
    namespace: spec.namespace,
    serviceAccount: spec.serviceAccount?.name,
  };
  const differs = ([key, value]: [string, string | undefined]) =>
    value !== undefined && (wanted[key as keyof Wanted] ?? value) !== value;
  return Object.fromEntries(Object.entries(live).filter(differs)) as Record<string, string>;
}

/** Live settings that a default would change. */
export function unstatedKeys(wanted: Wanted, { spec }: ClusterExtension): Values {
  const { version, channels: [channel] = [] } = spec.source.catalog;
  const enforcement = spec.install?.preflight?.crdUpgradeSafety?.enforcement;
  return {
    ...(channel && !wanted.channel && { channel }),
    ...(version && !wanted.version && { version }),
    ...(enforcement === "None" && !wanted.crdUpgradeSafety && { crdUpgradeSafety: enforcement }),
  };
}
