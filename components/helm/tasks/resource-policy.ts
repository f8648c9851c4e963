// An upgrade deletes what the chart no longer renders, and a rendering made ahead can miss that: it has no `lookup`.
// So all that must outlive the upgrade bears Helm's resource policy while it runs.

import { fateOf, type Holder } from "../../addon/plan/fates.ts";
import { observe } from "../../addon/plan/plan.ts";
import { counted } from "../../base/words.ts";
import type { Client } from "../../kube/client.ts";
import { annotate, readObject, resolveRefs } from "../../kube/lookup.ts";
import { Snapshot } from "../../kube/snapshot.ts";
import { type KubeObject, type ObjectRef, objectId } from "../../kube/types.ts";
import { type Memory, writeOnce } from "../../wait/task.ts";
import type { Verdict } from "../../wait/verdict.ts";
import { isKeptByHelm, RESOURCE_POLICY, refOf, releaseOwnership } from "../ownership.ts";
import { type LiveRelease, type ReleaseRef, readDeployed, readRelease, readSuperseded } from "../records.ts";
import { readFailedBefore } from "./leftovers.ts";

/** Says that the resource policy is Keelson's, and is to be taken off again. */
const TEMPORARY = "keelson/temporary-resource-policy";

function refsIn(revisions: (LiveRelease | undefined)[]): ObjectRef[] {
  const refs = revisions.flatMap((one) => one?.objects.map((object) => refOf(object, one.namespace)) ?? []);
  return [...new Map(refs.map((ref) => [objectId(ref), ref])).values()];
}

interface Upgrade {
  owner: string;
  holder: Holder;
  release: ReleaseRef;
  /** The ids of the objects that the plan keeps or hands over. */
  spared: string[];
}

async function findUnprotected(client: Client, { owner, holder, release, spared }: Upgrade): Promise<KubeObject[]> {
  const read = new Snapshot(client);
  const live = (await readDeployed(read, release)) ?? (await readRelease(read, release));
  if (!live) return [];
  const found = (await resolveRefs(client, refsIn([live, ...(await readFailedBefore(read, release))]))).map(
    async (ref) => {
      const observed = await observe(read, ref, releaseOwnership(owner, live, "upgrade"));
      if (!observed || isKeptByHelm(observed.live)) return [];
      const { fate, refused } = fateOf(holder, ref, observed);
      return fate !== "deleted" || refused || spared.includes(objectId(ref)) ? [observed.live] : [];
    },
  );
  return (await Promise.all(found)).flat();
}

export function protectFromUpgrade(client: Client, memory: Memory, upgrade: Upgrade): Promise<Verdict> {
  return writeOnce(memory, {
    find: () => findUnprotected(client, upgrade),
    message: (objects) => `keeping ${counted(objects.length, "object")} of ${upgrade.holder.id} from being deleted`,
    write: (object) => annotate(client, object, { [RESOURCE_POLICY]: "keep", [TEMPORARY]: "true" }),
  });
}

async function findProtected(client: Client, release: ReleaseRef): Promise<{ live: KubeObject; stays: boolean }[]> {
  const read = new Snapshot(client);
  const [latest, previous] = await Promise.all([readRelease(read, release), readSuperseded(read, release)]);
  // The new chart may have the policy of its own.
  const own = new Set(latest && refsIn([{ ...latest, objects: latest.objects.filter(isKeptByHelm) }]).map(objectId));
  const failed = await readFailedBefore(read, release, latest?.revision);
  const found = refsIn([latest, previous, ...failed]).map(async (ref) => {
    const live = await readObject(read, ref);
    return live?.metadata.annotations?.[TEMPORARY] ? [{ live, stays: own.has(objectId(ref)) }] : [];
  });
  return (await Promise.all(found)).flat();
}

export function liftProtection(client: Client, memory: Memory, release: ReleaseRef): Promise<Verdict> {
  return writeOnce(memory, {
    find: () => findProtected(client, release),
    message: (objects) => `taking the temporary ${RESOURCE_POLICY} off ${counted(objects.length, "object")}`,
    write: ({ live, stays }) => annotate(client, live, { [RESOURCE_POLICY]: stays ? "keep" : null, [TEMPORARY]: null }),
  });
}
