// OLM refuses to install over an object that exists, and names one such object at a time.

import { applyAllow } from "../../base/findings.ts";
import { isOwnedByRelease } from "../../helm/ownership.ts";
import type { Kind } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { readNamespace } from "../../olm/kinds.ts";
import { csvsOfPackage } from "../../olm/rules/bundles.ts";
import { judgeRemoval } from "../../olm/rules/removal.ts";
import { subscriptionsTo } from "../../olm/rules/status.ts";
import { toVerdict } from "../../olm/tasks/perform.ts";
import type { Memory } from "../../wait/task.ts";
import { acting, failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { addHelmMarks, checkAdoption } from "../crds.ts";
import { CLUSTER_EXTENSION, type ClusterExtension, CRD_METADATA, installedVersion } from "../kinds.ts";
import type { Goal, Steps } from "../rules/extension.ts";
import { isSameVersion } from "../rules/graph.ts";
import { conflictIn, failureOf, judgeProgress } from "../rules/status.ts";

/** OLM's retries back off to minutes, and any write to the extension brings the next at once. Once for each `cause`. */
export function retry(live: ClusterExtension, memory: Memory, cause: string): Verdict<never> | undefined {
  if (memory.has(`retried ${cause}`)) return undefined;
  return acting(`asking OLM to try ${live.metadata.name} again`, async (client) => {
    const metadata = { uid: live.metadata.uid, annotations: { "keelson/retried": new Date().toISOString() } };
    await client.patch(CLUSTER_EXTENSION, live.metadata, { metadata });
    memory.set(`retried ${cause}`, true);
  });
}

/**
 * Uninstalls the operator from OLM v0, but only once OLM v1 has pulled and rendered its bundle, and finds nothing in
 * the way but the operator itself. Any other failure leaves it running.
 */
export async function judgeOlmV0(read: View, goal: Goal, live: ClusterExtension): Promise<Verdict> {
  const ns = await readNamespace(read, goal.namespace);
  const [subscription] = subscriptionsTo(ns, goal.package, goal.owner);
  const csvs = csvsOfPackage(ns, goal.package, subscription);
  const running = csvs.filter(({ metadata }) => !metadata.deletionTimestamp);
  if (running.some(({ spec }) => !isSameVersion(spec.version, live.spec.source.catalog.version)))
    return failed(`OLM v0 has begun to upgrade ${goal.package}. Run \`pulumi up\` again once it has finished.`);
  const progress = judgeProgress(live);
  if (running.length === 0 || progress.state === "ready" || conflictIn(failureOf(live)))
    return toVerdict(judgeRemoval(goal, ns));
  return progress.state === "failed"
    ? { ...progress, message: `${progress.message}\n${goal.package} still runs under OLM v0.` }
    : progress;
}

/** Marks the CRDs that the preview announced. */
export async function adoptCrds(read: View, goal: Goal, { adopts }: Steps): Promise<Verdict> {
  const crds = adopts.length > 0 ? await read.list(CRD_METADATA) : [];
  const due = crds.filter((crd) => adopts.includes(crd.metadata.name) && !isOwnedByRelease(crd, goal));
  if (due.length === 0) return ready();
  return acting(`adopting ${due.map(({ metadata }) => metadata.name).join(", ")}`, (client) =>
    Promise.all(due.map((crd) => addHelmMarks(client, CRD_METADATA, goal, crd))),
  );
}

/** Adopts a CRD that the catalog did not list, or what OLM v0 left behind. Undefined where the failure stands. */
export async function resolveConflict(
  read: View,
  goal: Goal,
  steps: Steps,
  live: ClusterExtension,
  memory: Memory,
): Promise<Verdict | undefined> {
  const conflict = conflictIn(failureOf(live));
  const isCrd = conflict?.kind === CRD_METADATA.kind;
  const migrates = steps.migrates && !installedVersion(live);
  if (!conflict || !(isCrd || migrates)) return undefined;
  if (!memory.has(conflict.kind))
    memory.set(conflict.kind, isCrd ? CRD_METADATA : await read.client.resolveKind({ kind: conflict.kind }));
  const kind = memory.get(conflict.kind) as Kind | undefined;
  if (!kind) return undefined;
  const title = `${conflict.kind} ${conflict.name}`;
  const object = await read.get({ ...kind, metadataOnly: true, watch: "never" }, conflict);
  if (!object || isOwnedByRelease(object, goal))
    return retry(live, memory, title) ?? waiting(`OLM has not retried since ${title} made way`);
  if (object.metadata.ownerReferences?.some((owner) => owner.kind === "ClusterServiceVersion"))
    return waiting(`${title} of OLM v0 is being deleted`);
  const refused = (await checkAdoption(read, goal, object, migrates ? [] : undefined))
    .map((finding) => applyAllow(finding, goal.allow))
    .find(({ level }) => level === "refuse");
  if (refused) return failed(refused.message);
  return acting(`adopting ${title}`, (client) => addHelmMarks(client, kind, goal, object));
}
