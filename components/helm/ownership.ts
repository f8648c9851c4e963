// Which release an object belongs to, and what the plan is told of a release.
import { contains } from "../common/values.ts";
import { annotatedHolder } from "../kube/ownership.ts";
import { groupKindOf, type KubeObject, type ObjectRef, type Reader } from "../kube/types.ts";
import type { Holder } from "../plan/fates.ts";
import { type ReleaseRecord, releaseId } from "../plan/holders.ts";
import type { Declaration } from "../plan/plan.ts";
import { refOf } from "./objects.ts";
import { type LiveRelease, type ReleaseRef, readRelease } from "./records.ts";

const MANAGED_BY = "app.kubernetes.io/managed-by";
const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";
export const RESOURCE_POLICY = "helm.sh/resource-policy";

export function helmMarks({ name, namespace }: ReleaseRef): Pick<KubeObject["metadata"], "labels" | "annotations"> {
  return { labels: { [MANAGED_BY]: "Helm" }, annotations: { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } };
}

export function isMarked(live: KubeObject, release: ReleaseRef): boolean {
  return contains(live.metadata, helmMarks(release));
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

export function releaseHolder(record: Omit<ReleaseRecord, "type">, route: Holder["route"]): Holder {
  const { release, addon, keep, deletesData, mayKeep } = record;
  return { id: releaseId(release), addon, route, keep, deletesData, mayKeep };
}

/** An upgrade goes by the live object's resource policy. An uninstall goes by the record's, which is made to agree. */
export function releaseMarks(owner: string, release: LiveRelease, route: Holder["route"]): Declaration["readMarks"] {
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
    readMarks: live ? releaseMarks(owner, live, holder.route) : async () => ({}),
  };
}
