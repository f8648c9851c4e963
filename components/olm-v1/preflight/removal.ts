// What becomes of an extension's objects when it leaves the stack. The preview and the deletion both decide here.
import { annotatedHolder } from "../../addon/annotations.ts";
import { fateOf, type Holder } from "../../addon/plan/fates.ts";
import { type HolderRecord, type HolderType, type Removal, tasksOf } from "../../addon/plan/holders.ts";
import { type Declaration, observe } from "../../addon/plan/plan.ts";
import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import { hasStatus } from "../../kube/client.ts";
import { type KubeObject, type ObjectRef, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { instancesOf } from "../../olm/custom-resources.ts";
import { csvsOwning } from "../crds.ts";
import {
  CLUSTER_EXTENSION,
  type ClusterExtension,
  CRD_METADATA,
  crdsOf,
  installedVersion,
  isDependent,
  refTo,
} from "../kinds.ts";
import { GUARD, isExtensionsOwn } from "../rules/extension.ts";

export interface ExtensionRecord extends HolderRecord {
  name: string;
  allow: string[];
}

export const extensionId = (name: string): string => `extension ${name}`;
export const extensionRef = (name: string): ObjectRef => refTo(CLUSTER_EXTENSION, { metadata: { name } });

export function extensionRecord({
  name,
  addon,
  keep,
  deletesData,
  allow,
}: Omit<ExtensionRecord, "type" | "id">): ExtensionRecord {
  return { type: "extension", id: extensionId(name), name, addon, keep, deletesData, allow };
}

export function holderOf({ id, addon, keep, deletesData }: ExtensionRecord, route: Holder["route"]): Holder {
  return { id, addon, route, keep, deletesData };
}

function ownership(owner: string, extension: KubeObject): Declaration["readOwnership"] {
  return async (read, live, ref) => {
    if (ref.kind === CLUSTER_EXTENSION.kind)
      return isExtensionsOwn(owner, live) ? {} : { takenBy: annotatedHolder(live, owner) ?? "whoever created it" };
    if (!isDependent(live, extension)) return { keptBecause: "its bundle says to keep it" };
    const [csv] = await csvsOwning(read, live);
    return csv ? { keptBecause: `${csv.metadata.name} of OLM v0 uses it` } : {};
  };
}

/** What the removal does to the extension itself, or to one of its CRDs, going by the live object. */
export async function isDeleted(
  read: View,
  owner: string,
  record: ExtensionRecord,
  extension: KubeObject,
  ref: ObjectRef,
): Promise<boolean> {
  const observed = await observe(read, ref, ownership(owner, extension));
  return observed !== undefined && fateOf(holderOf(record, "prune"), ref, observed).fate === "deleted";
}

async function declareRemoval(read: View, owner: string, record: ExtensionRecord): Promise<Declaration> {
  const holder = holderOf(record, "prune");
  const ref = extensionRef(record.name);
  const live = await read.get(CLUSTER_EXTENSION, ref);
  if (!live) return { holder, before: [], after: [], readOwnership: async () => ({}) };
  const crds = (await isDeleted(read, owner, record, live, ref)) ? await crdsOf(read, live) : [];
  return {
    holder,
    before: [ref, ...crds.map((crd) => refTo(CRD_METADATA, crd))],
    after: [],
    readOwnership: ownership(owner, live),
  };
}

/** The custom resources of the CRDs that stay, which nothing would look after. */
export async function orphanedBy(
  read: View,
  record: ExtensionRecord,
  live: ClusterExtension,
  kept: KubeObject[],
): Promise<KubeObject[]> {
  if (record.allow.includes(GUARD.customResources) || !installedVersion(live) || live.metadata.deletionTimestamp)
    return [];
  return (await Promise.all(kept.map(({ metadata }) => instancesOf(read, metadata.name)))).flat();
}

export function remainingText(name: string, remaining: KubeObject[]): string {
  const titles = some(
    remaining.map(({ kind, metadata }) => `${kind} ${refText(metadata)}`),
    10,
  );
  return (
    `${name} is not removed, since its custom resources remain: ${titles}. Delete them first. Or put the entry back with ` +
    `allow: [${GUARD.customResources}] to leave them, or with onRemove: delete to delete them, run pulumi up, and remove it again.`
  );
}

async function inspectRemoval(read: View, record: ExtensionRecord, { plan }: Removal): Promise<Finding[]> {
  const goes = (ref: ObjectRef) => plan.of(ref).some(({ fate }) => fate === "deleted");
  const live = goes(extensionRef(record.name)) ? await read.get(CLUSTER_EXTENSION, record) : undefined;
  if (!live) return [];
  const title = `ClusterExtension ${record.name}`;
  const uninstalled = notice(
    "delete",
    `${title} has left the stack and is uninstalled, with its Deployments and RBAC.`,
    { about: [title] },
  );
  const kept = (await crdsOf(read, live)).filter((crd) => !goes(refTo(CRD_METADATA, crd)));
  try {
    const lasting = (await orphanedBy(read, record, live, kept)).filter(({ apiVersion = "", kind = "", metadata }) => {
      const { name, namespace, deletionTimestamp, ownerReferences } = metadata;
      return !deletionTimestamp && !ownerReferences?.length && !goes({ apiVersion, kind, name, namespace });
    });
    return lasting.length > 0 ? [uninstalled, refusal(remainingText(record.name, lasting))] : [uninstalled];
  } catch (error) {
    // A preview's credentials need not reach every operator's kinds.
    if (!hasStatus(error, 403)) throw error;
    return [uninstalled, warning(`This account may not list the custom resources of ${record.name}.`)];
  }
}

export const EXTENSION_HOLDER: HolderType<ExtensionRecord> = {
  type: "extension",
  storedIn: (resources) =>
    tasksOf(resources, "olm-v1:ExtensionOwner").map(({ outputs }) =>
      extensionRecord({ ...(outputs as unknown as ExtensionRecord), addon: String(outputs.label) }),
    ),
  declareRemoval,
  inspectRemoval,
  keepers: async (_read, { name }) => [extensionRef(name)],
};
