// Which release an object belongs to, and what the plan is told of a release.

import { annotatedHolder } from "../addon/annotations.ts";
import type { Holder } from "../addon/plan/fates.ts";
import type { HolderRecord } from "../addon/plan/holders.ts";
import type { Declaration } from "../addon/plan/plan.ts";
import { contains } from "../base/values.ts";
import { groupKindOf, type KubeObject, type ObjectRef, objectId, type Reader, refText } from "../kube/types.ts";
import type { ChartObject } from "./manifest.ts";
import { type LiveRelease, type ReleaseRef, readRelease } from "./records.ts";

const MANAGED_BY = "app.kubernetes.io/managed-by";
export const RELEASE_NAME = "meta.helm.sh/release-name";
export const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";
export const RESOURCE_POLICY = "helm.sh/resource-policy";

export interface ReleaseRecord extends HolderRecord {
  release: ReleaseRef;
  /** State format 1 does not tell whether it is retained, so its uninstall cannot be refused ahead. */
  mayKeep?: boolean;
}

export const releaseId = (release: ReleaseRef): string => `Helm release ${refText(release)}`;

export function helmOwnership({ name, namespace }: ReleaseRef): Pick<KubeObject["metadata"], "labels" | "annotations"> {
  return { labels: { [MANAGED_BY]: "Helm" }, annotations: { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } };
}

/** The object as Helm sends it to the API server. */
export function asSent(object: ChartObject, release: ReleaseRef): ChartObject {
  const { labels, annotations } = helmOwnership(release);
  const { metadata } = object;
  const marks = { labels: { ...metadata.labels, ...labels }, annotations: { ...metadata.annotations, ...annotations } };
  return { ...object, metadata: { ...metadata, ...marks } };
}

export function isOwnedByRelease(live: KubeObject, release: ReleaseRef): boolean {
  return contains(live.metadata, helmOwnership(release));
}

export function isKeptByHelm({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[RESOURCE_POLICY] === "keep";
}

/** The release that the object's annotations name. It may be long gone. */
export function annotatedRelease({ metadata }: KubeObject): ReleaseRef | undefined {
  const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } = metadata.annotations ?? {};
  return name && namespace ? { name, namespace } : undefined;
}

/** `ref` names no namespace where its kind has none. */
function findIn({ objects, namespace }: LiveRelease, ref: ObjectRef): KubeObject | undefined {
  return objects.find(
    (object) =>
      object.metadata.name === ref.name &&
      groupKindOf(object) === groupKindOf(ref) &&
      (!ref.namespace || refOf(object, namespace).namespace === ref.namespace),
  );
}

/** The installed release that this live object is a part of. */
export async function releaseHolding(read: Reader, live: KubeObject, ref: ObjectRef): Promise<LiveRelease | undefined> {
  const named = annotatedRelease(live);
  const release = named && (await readRelease(read, named));
  return release && findIn(release, ref) ? release : undefined;
}

export function releaseHolder(record: Omit<ReleaseRecord, "type" | "id">, route: Holder["route"]): Holder {
  const { release, addon, keep, deletesData, mayKeep } = record;
  return { id: releaseId(release), addon, route, keep, deletesData, mayKeep };
}

/** An upgrade goes by the live object's resource policy. An uninstall goes by the record's, which is made to agree. */
export function releaseOwnership(
  owner: string,
  release: LiveRelease,
  route: Holder["route"],
): Declaration["readOwnership"] {
  return async (_read, live, ref) => {
    const named = annotatedRelease(live);
    const otherRelease = named && releaseId(named) !== releaseId(release) ? releaseId(named) : undefined;
    const recorded = route === "uninstall" ? findIn(release, ref) : undefined;
    const kept = isKeptByHelm(live) || (recorded !== undefined && isKeptByHelm(recorded));
    return {
      takenBy: otherRelease ?? annotatedHolder(live, owner),
      keptBecause: kept ? `${RESOURCE_POLICY} is keep` : undefined,
    };
  };
}

/** `after` is what the release lists once the run is over. */
export function declareRelease(
  owner: string,
  holder: Holder,
  live: LiveRelease | undefined,
  after: ObjectRef[],
): Declaration {
  return {
    holder,
    before: live?.objects.map((object) => refOf(object, live.namespace)) ?? [],
    after,
    readOwnership: live ? releaseOwnership(owner, live, holder.route) : async () => ({}),
  };
}

/** `namespace` is the release's. Reads of a kind that has no namespaces ignore it. */
export function refOf({ apiVersion, kind, metadata }: ChartObject, namespace: string): ObjectRef {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace || namespace };
}

/** Names a chart's object whatever its API version, and whether or not it spells out the release's namespace. */
export function objectKey(object: ChartObject, namespace: string): string {
  return objectId(refOf(object, namespace));
}

export function byKey(objects: ChartObject[], namespace: string): Map<string, ChartObject> {
  return new Map(objects.map((object) => [objectKey(object, namespace), object]));
}
