// A DaemonSet counts its pod on an unreachable node against maxUnavailable. Once that is used up, it replaces no other.
import { valueAt } from "../base/values.ts";
import { NODE, type Node, POD, type Pod, type Workload } from "../kube/kinds.ts";
import { refText } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import { hasBareNode, isAvailable, isUnreachable, nodeOf } from "./nodes.ts";
import { type OwnPods, ownPods } from "./pods.ts";
import { isStale } from "./status.ts";
import { acting, ready, type Verdict } from "./verdict.ts";

function limitOf({ spec, status }: Workload, key: "maxUnavailable" | "maxSurge", otherwise: number): number {
  const limit = String(valueAt(spec.updateStrategy, ["rollingUpdate", key]) ?? otherwise);
  const count = Number.parseInt(limit, 10);
  return limit.endsWith("%") ? Math.ceil((count * (status?.desiredNumberScheduled ?? 0)) / 100) : count;
}

/** The old pod that may go now: the controller will take none, and every reachable node has an available one. */
export function nextToReplace(daemonSet: Workload, pods: OwnPods, nodes: Node[]): Pod | undefined {
  const { spec, metadata } = daemonSet;
  // A surge promises that no node is ever without a pod, which a deletion would break.
  const keepsPods = spec.updateStrategy?.type === "OnDelete" || limitOf(daemonSet, "maxSurge", 0) > 0;
  if (keepsPods || metadata.deletionTimestamp || isStale(daemonSet)) return undefined;
  const down = new Set(nodes.filter(isUnreachable).map((node) => node.metadata.name));
  const { stranded = [], rest = [] } = Object.groupBy(pods.all, (pod) =>
    down.has(nodeOf(pod) ?? "") ? "stranded" : "rest",
  );
  const lost = new Set(stranded.filter((pod) => !isAvailable(pod, daemonSet)).map(nodeOf));
  if (lost.size === 0 || lost.size < limitOf(daemonSet, "maxUnavailable", 1)) return undefined;
  if (hasBareNode(daemonSet, rest, nodes) || !rest.every((pod) => isAvailable(pod, daemonSet))) return undefined;
  const current = new Set(pods.current);
  return rest.find((pod) => !current.has(pod));
}

/** Were the controller to take a pod after all, it would do so within this time, and two would be down at once. */
const STALL_MS = 1_000;

function hasLasted({ memory }: View, key: string, uid: string | undefined): boolean {
  if (memory === undefined) return true;
  const seen = memory.get(key) as { uid: string | undefined; since: number } | undefined;
  if (seen && seen.uid === uid) return Date.now() - seen.since >= STALL_MS;
  memory.set(key, { uid, since: Date.now() });
  return false;
}

/** Moves such a rollout on, one node at a time. Ready means only that there is nothing to do now. */
export async function advanceStalled(read: View, workloads: (Workload | undefined)[]): Promise<Verdict> {
  const daemonSets = workloads.filter((workload): workload is Workload => workload?.kind === "DaemonSet");
  const nodes = daemonSets.length > 0 ? await read.list(NODE) : [];
  if (!nodes.some(isUnreachable)) return ready();
  for (const daemonSet of daemonSets) {
    const pod = nextToReplace(daemonSet, await ownPods(read, daemonSet), nodes);
    const title = `DaemonSet ${refText(daemonSet.metadata)}`;
    if (!hasLasted(read, `stalled ${title}`, pod?.metadata.uid) || pod === undefined) continue;
    return acting(
      `replacing the pod of ${title} on ${nodeOf(pod)}, since unreachable nodes stall its rollout`,
      (client) => client.remove(POD, pod.metadata, { uid: pod.metadata.uid }),
    );
  }
  return ready();
}
