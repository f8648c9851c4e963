// Which objects hold data, and which changes to them would lose it.
import { isDeepStrictEqual } from "node:util";
import { isDeferred } from "../../base/secrets.ts";
import { contains, isMap, revealed, someLeaf, type Values, valueAt } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { hasStatus } from "../../kube/client.ts";
import { CLAIM } from "../../kube/kinds.ts";
import { readObject, servedKind } from "../../kube/lookup.ts";
import { groupKindOf, type Kind, type KubeObject, type ObjectRef, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { ADDON_ANNOTATION } from "../annotations.ts";
import { CRD_KIND, type Loss } from "./fates.ts";

type Type = Pick<ObjectRef, "apiVersion" | "kind">;
type Wanted = Type & { metadata: object; spec?: unknown };

const STATEFUL_SET = "StatefulSet.apps";
const SNAPSHOTS = "snapshot.storage.k8s.io/v1";
const DATA_KINDS = new Map([
  ["PersistentVolumeClaim", "it holds a volume's data"],
  ["PersistentVolume", "it holds a volume's data"],
  ["VolumeSnapshot.snapshot.storage.k8s.io", "it holds a snapshot"],
  ["VolumeSnapshotContent.snapshot.storage.k8s.io", "it holds a snapshot"],
  ["Namespace", "all that is in it would go too"],
  ["Project.project.openshift.io", "all that is in it would go too"],
  [CRD_KIND, "its custom resources would go too"],
]);

const retentionOf = (object: unknown, when: string): unknown =>
  valueAt(object, ["spec", "persistentVolumeClaimRetentionPolicy", when]);

/** As far as its manifest tells. */
export function holdsData(object: Type): boolean {
  return DATA_KINDS.has(groupKindOf(object)) || retentionOf(object, "whenDeleted") === "Delete";
}

/** An account that may not read something learns nothing from it. The run that deletes looks again. */
function unlessForbidden<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
}

/** An object's owners, and theirs. A pod's own claims are ephemeral volumes, which are meant to go with it. */
async function ownersOf(read: View, object: KubeObject): Promise<KubeObject[]> {
  const found = new Map([[object.metadata.uid, object]]);
  for (const { metadata } of found.values()) {
    for (const { uid, ...owner } of metadata.ownerReferences ?? []) {
      if (owner.kind === "Pod" || found.has(uid)) continue;
      const live = await unlessForbidden(readObject(read, { ...owner, namespace: metadata.namespace }));
      if (live?.metadata.uid === uid) found.set(uid, live);
    }
  }
  return [...found.values()].slice(1);
}

async function listAll(read: View, kind: Kind, namespace?: string): Promise<KubeObject[]> {
  return (await unlessForbidden(read.list({ ...kind, metadataOnly: true }, { namespace }))) ?? [];
}

const claimsByOwner = new WeakMap<View, Map<string | undefined, Promise<Map<unknown, KubeObject[]>>>>();

async function indexClaims(read: View, namespace: string | undefined): Promise<Map<unknown, KubeObject[]>> {
  const pairs = (await listAll(read, CLAIM, namespace)).map(async (claim) =>
    (await ownersOf(read, claim)).map(({ metadata }) => ({ uid: metadata.uid, claim })),
  );
  const groups = Map.groupBy((await Promise.all(pairs)).flat(), ({ uid }) => uid);
  return new Map([...groups].map(([uid, owned]) => [uid, owned.map(({ claim }) => claim)]));
}

/** The claims that the garbage collector would delete after this object. A view's answer never changes. */
async function claimsOwnedBy(read: View, { metadata: { uid, namespace } }: KubeObject): Promise<KubeObject[]> {
  const indexes = claimsByOwner.get(read) ?? new Map();
  const index = indexes.get(namespace) ?? indexClaims(read, namespace);
  claimsByOwner.set(read, indexes.set(namespace, index));
  return (await index).get(uid) ?? [];
}

/** The cluster's claims, volumes and snapshots, and all that owns one. */
export async function listDataHolders(read: View): Promise<KubeObject[]> {
  const types = [
    "v1 PersistentVolumeClaim",
    "v1 PersistentVolume",
    `${SNAPSHOTS} VolumeSnapshot`,
    `${SNAPSHOTS} VolumeSnapshotContent`,
  ];
  const lists = types.map(async (type) => {
    const [apiVersion = "", kind = ""] = type.split(" ");
    const served = await servedKind(read.client, { apiVersion, kind });
    return served ? listAll(read, served) : [];
  });
  const objects = (await Promise.all(lists)).flat();
  return [...objects, ...(await Promise.all(objects.map((object) => ownersOf(read, object)))).flat()];
}

/** Why deleting the live object would delete data; undefined when it would not. */
export async function dataIn(read: View, type: Type, live: KubeObject): Promise<string | undefined> {
  const reason = DATA_KINDS.get(groupKindOf(type));
  if (reason) return reason;
  // Only an entry of keelson:extensions frees the CRDs before it deletes their owner.
  const isEntry = live.metadata.annotations?.[ADDON_ANNOTATION]?.startsWith("keelson:extensions.");
  if (groupKindOf(type) === "ClusterExtension.olm.operatorframework.io" && !isEntry)
    return "its CRDs and their custom resources would go too";
  const claims = (await claimsOwnedBy(read, live)).map(({ metadata }) => refText(metadata));
  return claims.length > 0 ? `it owns the claim${claims.length > 1 ? "s" : ""} ${some(claims)}` : undefined;
}

/** The claims that a StatefulSet deletes when it is scaled down to what is wanted. */
export async function lossesByScaling(read: View, ref: ObjectRef, wanted: object): Promise<Loss[]> {
  if (groupKindOf(ref) !== STATEFUL_SET) return [];
  const replicas = revealed(valueAt(wanted, ["spec", "replicas"]));
  const live = await readObject(read, ref, { metadataOnly: false });
  if (!live || (retentionOf(wanted, "whenScaled") ?? retentionOf(live, "whenScaled")) !== "Delete") return [];
  const startOf = (set: unknown): number => Number(valueAt(set, ["spec", "ordinals", "start"]) ?? 0);
  const start = startOf(valueAt(wanted, ["spec", "ordinals"]) ? wanted : live);
  const running = Number(valueAt(live, ["spec", "replicas"]));
  const end = start + (typeof replicas === "number" ? replicas : running);
  const surplus = Array.from({ length: running }, (_, index) => startOf(live) + index).filter(
    (ordinal) => ordinal < start || ordinal >= end,
  );
  const templates = (valueAt(live, ["spec", "volumeClaimTemplates"]) ?? []) as KubeObject[];
  const cause = `StatefulSet ${refText(ref)} ${start === startOf(live) ? `is scaled down to ${end - start}` : "moves its ordinals"} with whenScaled: Delete`;
  return templates.flatMap(({ metadata }) =>
    surplus.map((ordinal): Loss => {
      const name = `${metadata.name}-${ref.name}-${ordinal}`;
      return { ref: { apiVersion: "v1", kind: CLAIM.kind, name, namespace: ref.namespace }, fate: "deleted", cause };
    }),
  );
}

const MUTABLE_IN_VOLUME =
  /^(accessModes|capacity|claimRef|mountOptions|nodeAffinity|persistentVolumeReclaimPolicy|storageClassName|volumeAttributesClassName)$/;

/** The keys of `spec` at whose change the Kubernetes provider replaces an object that may hold data. */
function replacingKeys(type: Type, specs: unknown[]): string[] {
  const volumeSources = specs.filter(isMap).flatMap((spec) => Object.keys(spec));
  const keys: Record<string, string[]> = {
    PersistentVolumeClaim: ["accessModes", "selector", "storageClassName", "volumeName"],
    PersistentVolume: [...new Set(volumeSources)].filter((key) => !MUTABLE_IN_VOLUME.test(key)),
    [STATEFUL_SET]: ["podManagementPolicy", "revisionHistoryLimit", "selector", "serviceName", "volumeClaimTemplates"],
  };
  return keys[groupKindOf(type)] ?? [];
}

export interface Replacement {
  /** Fields whose change replaces the object. */
  changed: string[];
  /** Fields that would replace it although the cluster has them as they are stated. */
  settled: string[];
}

/** Undefined for an object that holds no data, or that no change replaces. */
export async function findReplacement(read: View, ref: ObjectRef, wanted: Wanted): Promise<Replacement | undefined> {
  if (replacingKeys(ref, [wanted.spec]).length === 0 || someLeaf(wanted, isDeferred)) return undefined;
  const kind = await servedKind(read.client, ref);
  const live = kind && (await read.get(kind, ref));
  if (!live || !(await dataIn(read, ref, live))) return undefined;
  const specOf = (object: unknown): Values => (valueAt(object, ["spec"]) ?? {}) as Values;
  const keys = replacingKeys(ref, [specOf(live), wanted.spec]);
  const stated = specOf(revealed(wanted));
  let changed = keys.filter((key) => stated[key] !== undefined && !contains(specOf(live)[key], stated[key]));
  if (changed.length > 0) {
    // Only the server knows that 1024Mi is 1Gi.
    const answer = await read.client
      .patch(kind, ref, revealed(wanted), { type: "apply", dryRun: true })
      .catch((error) => (hasStatus(error, 400, 403, 422) ? undefined : Promise.reject(error)));
    if (answer) changed = changed.filter((key) => !isDeepStrictEqual(specOf(answer)[key], specOf(live)[key]));
  }
  const paths = (list: string[]): string[] => list.map((key) => `spec.${key}`);
  return { changed: paths(changed), settled: paths(keys.filter((key) => !changed.includes(key))) };
}
