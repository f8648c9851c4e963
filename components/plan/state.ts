// What the stack's state says that it holds. The config no longer tells of an add-on that was removed.
import { type Values, valueAt } from "../common/values.ts";
import { ADDON_ANNOTATION } from "../kube/ownership.ts";
import { type ObjectRef, objectId } from "../kube/types.ts";
import { type HolderRecord, holderId, type ObjectsRecord, type ReleaseRecord } from "./holders.ts";

export interface StoredResource {
  urn: string;
  type: string;
  outputs: Values;
}

/** An object of state format 1, which Pulumi's provider would delete without a look. */
export interface UnguardedObject {
  urn: string;
  ref: ObjectRef;
}

const TASK = "pulumi-nodejs:dynamic/keelson/";

export const nameOf = (urn: string): string => urn.split("::").slice(3).join("::");

export function tasksOf(resources: StoredResource[], kind: string): StoredResource[] {
  return resources.filter(({ type }) => type === TASK + kind);
}

function releasesIn(resources: StoredResource[]): ReleaseRecord[] {
  const byName = (kind: string) => new Map(tasksOf(resources, kind).map(({ urn, outputs }) => [nameOf(urn), outputs]));
  const [guards, groundwork] = [byName("helm:UninstallGuard"), byName("helm:Groundwork")];
  return resources
    .filter(({ type }) => type === "kubernetes:helm.sh/v3:Release")
    .flatMap(({ urn }): ReleaseRecord[] => {
      const stored = guards.get(nameOf(urn)) ?? groundwork.get(nameOf(urn));
      if (!stored) return [];
      const [addon, deletesData] = [String(stored.label), stored.deletesData === true];
      const isKeptByDefault = !addon.startsWith("keelson:releases.");
      const keep = (stored.keep as boolean | undefined) ?? (isKeptByDefault && !deletesData);
      const mayKeep = stored.keep === undefined && !deletesData;
      const release = stored.release as ReleaseRecord["release"];
      return [{ type: "release", addon, release, keep, deletesData, mayKeep, unguarded: !guards.has(nameOf(urn)) }];
    });
}

/** After a run that failed, an earlier Prune still lists what that run dropped. */
function inventoriesIn(resources: StoredResource[]): ObjectsRecord[] {
  const prunes = Map.groupBy(tasksOf(resources, "manifests:Prune"), ({ outputs }) => outputs.label);
  return tasksOf(resources, "manifests:Inventory").map((inventory) => {
    const { label, keep, deletesData } = inventory.outputs;
    const refs = [inventory, ...(prunes.get(label) ?? [])].flatMap(({ outputs }) => outputs.objects as ObjectRef[]);
    const objects = [...new Map(refs.map((ref) => [objectId(ref), ref])).values()];
    return { type: "objects", addon: String(label), keep: keep === true, deletesData: deletesData === true, objects };
  });
}

export function holdersIn(resources: StoredResource[]): Map<string, HolderRecord> {
  const operators = tasksOf(resources, "olm:Owner").map(({ outputs }): HolderRecord => {
    const stored = outputs as { label: string; namespace: string; package: string; allow: string[] };
    const { label: addon, namespace, allow } = stored;
    return { type: "operator", addon, namespace, package: stored.package, allow, keep: false, deletesData: false };
  });
  const records = [...releasesIn(resources), ...inventoriesIn(resources), ...operators];
  return new Map(records.map((record) => [holderId(record), record]));
}

/** Those that the last run retained are left out: they can leave the state unharmed. */
export function unguardedObjectsIn(resources: StoredResource[]): UnguardedObject[] {
  const retained = new Set(tasksOf(resources, "stack:RemovalGuard").flatMap(({ outputs }) => outputs.retained));
  return resources.flatMap(({ urn, outputs }) => {
    if (!/::keelson:index:(Manifests|Catalog)\$kubernetes:/.test(urn) || retained.has(urn)) return [];
    if (valueAt(outputs, ["__inputs", "metadata", "annotations", ADDON_ANNOTATION])) return [];
    const { apiVersion, kind, metadata } = outputs as Pick<ObjectRef, "apiVersion" | "kind"> & { metadata: ObjectRef };
    return [{ urn, ref: { apiVersion, kind, name: metadata.name, namespace: metadata.namespace } }];
  });
}
