// Helm compares an upgrade with the last revision that it completed. What a failed one has added since, objects and
// fields, it never takes away. This does, from Helm's own records.

import { isDeepStrictEqual } from "node:util";
import { changesBetween } from "../../addon/dry-run/changes.ts";
import { mergedInto, mergePatch } from "../../addon/dry-run/merge.ts";
import { fateOf, type Holder } from "../../addon/plan/fates.ts";
import { observe } from "../../addon/plan/plan.ts";
import { withoutNulls } from "../../base/values.ts";
import type { Client } from "../../kube/client.ts";
import { resolveRefs, servedKind } from "../../kube/lookup.ts";
import { Snapshot } from "../../kube/snapshot.ts";
import type { KubeObject, Reader } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { Memory } from "../../wait/task.ts";
import { acting, ready, type Verdict } from "../../wait/verdict.ts";
import type { ChartObject } from "../manifest.ts";
import { asSent, byKey, isOwnedByRelease, objectKey, refOf, releaseId, releaseOwnership } from "../ownership.ts";
import {
  type LiveRelease,
  RECORD,
  type ReleaseRef,
  readFailed,
  readRecordSecret,
  readRelease,
  revisionIn,
  setStatus,
} from "../records.ts";

/** Installing anew clears Helm's history, so the record of the failed install waits here. */
const failedInstallOf = ({ name, namespace }: ReleaseRef) => ({ namespace, name: `keelson.failed-install.${name}` });

export async function forgetFailedInstall({ client }: View, release: ReleaseRef): Promise<Verdict> {
  const copy = await client.get({ ...RECORD, metadataOnly: true }, failedInstallOf(release));
  if (!copy) return ready();
  return acting(`forgetting the failed install of ${releaseId(release)}`, () => client.remove(RECORD, copy.metadata));
}

/** Helm would upgrade a failed install, and so never run its install hooks. One that is uninstalled it installs. */
export async function clearForInstall(read: Reader, release: ReleaseRef, revision: number): Promise<Verdict> {
  const live = await readRelease(read, release);
  if (live?.revision !== revision || live.status !== "failed") return ready();
  return acting(`clearing the record of the failed install of ${releaseId(release)}`, async (client) => {
    const metadata = failedInstallOf(release);
    const copy = { apiVersion: "v1", kind: "Secret", metadata, data: (await readRecordSecret(client, live))?.data };
    await client.patch(RECORD, metadata, copy, { type: "apply" });
    await setStatus(client, live, "uninstalled");
  });
}

/** The failed revisions that came just before `revision`, newest first. */
export async function readFailedBefore(read: Reader, release: ReleaseRef, revision?: number): Promise<LiveRelease[]> {
  const [failed, copy] = await Promise.all([
    readFailed(read, release, revision),
    read.get(RECORD, failedInstallOf(release)),
  ]);
  return copy ? [...failed, revisionIn(copy)] : failed;
}

/** `live` as `wanted` states it, without the fields that only an `earlier` version of it has. */
export function withoutLeftovers(
  live: KubeObject,
  wanted: ChartObject,
  earlier: ChartObject[],
  release: ReleaseRef,
): ChartObject {
  const stated = (object: ChartObject) => withoutNulls(asSent(object, release));
  return earlier.reduce(
    (merged, previous) => mergedInto({ previous: stated(previous), object: stated(wanted), live: merged }),
    live,
  ) as ChartObject;
}

export interface Restoring {
  owner: string;
  holder: Holder;
  to: LiveRelease;
  from: LiveRelease[];
  /** Also create the objects of `to` that are missing. */
  recreate: boolean;
}

async function restoreObject(client: Client, object: ChartObject, earlier: ChartObject[], { to, recreate }: Restoring) {
  const differing = earlier.filter((other) => !isDeepStrictEqual(other, object));
  const kind = (differing.length > 0 || recreate) && (await client.resolveKind(object));
  if (!kind) return;
  const ref = refOf(object, to.namespace);
  const live = (await client.get(kind, ref)) as ChartObject | undefined;
  if (!live) {
    const sent = asSent(object, to);
    const metadata = { ...sent.metadata, namespace: kind.namespaced ? ref.namespace : undefined };
    // A Job that has run and been cleaned up is not run again.
    const ranOnce = earlier.length > 0 && /^(Job|Pod)$/.test(object.kind);
    if (recreate && !ranOnce) await client.create(kind, { ...sent, metadata });
    return;
  }
  const restored = withoutLeftovers(live, object, differing, to);
  if (changesBetween(live, restored).length === 0) return;
  const unversioned = { ...live, metadata: { ...live.metadata, resourceVersion: undefined } };
  // With the live resourceVersion in it, the patch fails rather than undo what has changed since.
  await client.patch(kind, ref, mergePatch(unversioned, restored));
}

/** Makes the cluster hold the objects of `to`, and nothing that only `from` has. Data stays, as the plan has it. */
export async function restoreObjects(client: Client, restoring: Restoring): Promise<void> {
  const { owner, holder, to, from } = restoring;
  const keyOf = (object: ChartObject): string => objectKey(object, to.namespace);
  const earlier = Map.groupBy(
    from.flatMap(({ objects }) => objects),
    keyOf,
  );
  for (const object of to.objects) await restoreObject(client, object, earlier.get(keyOf(object)) ?? [], restoring);
  const staying = byKey(to.objects, to.namespace);
  const surplus = [...earlier].flatMap(([key, [object]]) =>
    object && !staying.has(key) ? refOf(object, to.namespace) : [],
  );
  const read = new Snapshot(client);
  for (const ref of await resolveRefs(client, surplus)) {
    const [observed, kind] = await Promise.all([
      observe(read, ref, releaseOwnership(owner, to, "upgrade")),
      servedKind(client, ref),
    ]);
    if (!observed || !kind || !isOwnedByRelease(observed.live, to)) continue;
    const { fate, refused } = fateOf(holder, ref, observed);
    if (fate === "deleted" && !refused) await client.remove(kind, ref, { uid: observed.live.metadata.uid });
  }
}

export async function removeLeftovers(
  read: View,
  memory: Memory,
  { release, owner, holder }: { release: ReleaseRef; owner: string; holder: Holder },
): Promise<Verdict> {
  const to = memory.has("leftovers") ? undefined : await readRelease(read, release);
  const from = to?.status === "deployed" ? await readFailedBefore(read, release, to.revision) : [];
  if (!to || from.length === 0) return ready();
  return acting(`removing what failed revisions of ${releaseId(release)} have left`, async (client) => {
    await restoreObjects(client, { owner, holder, to, from, recreate: false });
    memory.set("leftovers", true);
  });
}
