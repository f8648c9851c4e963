// A node that is down must not hold up a rollout on the others.
import { valueAt } from "../base/values.ts";
import { some } from "../base/words.ts";
import { NODE, type Node, type Pod, type Workload } from "../kube/kinds.ts";
import { canRunOn, tolerates } from "../kube/placement.ts";
import { type Reader, refText } from "../kube/types.ts";
import type { OwnPods } from "./pods.ts";
import { isPodReady } from "./rollout.ts";
import { conditionsOf } from "./status.ts";
import { ready, type Verdict, waiting } from "./verdict.ts";

/** Its kubelet has stopped reporting. A node that says it is NotReady, as all do before a CNI runs, is reachable. */
export function isUnreachable(node: Node): boolean {
  return (
    conditionsOf(node).some(({ type, status }) => type === "Ready" && status === "Unknown") ||
    (node.spec?.taints ?? []).some(({ key }) => key === "node.kubernetes.io/unreachable")
  );
}

export async function unreachableNodes(read: Reader): Promise<Set<string>> {
  return new Set((await read.list(NODE)).filter(isUnreachable).map(({ metadata }) => metadata.name));
}

/** A DaemonSet's pod names its node in its affinity before it is scheduled. */
export function nodeOf({ spec }: Pod): string | undefined {
  const terms = ["nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"];
  return spec.nodeName ?? (valueAt(spec.affinity, [...terms, 0, "matchFields", 0, "values", 0]) as string | undefined);
}

/** A DaemonSet counts a node as desired only while its pod could be scheduled there anew. */
function isDesired({ spec }: Pod, node: Node): boolean {
  return (node.spec?.taints ?? []).every((taint) => taint.effect === "PreferNoSchedule" || tolerates(spec, taint));
}

/** A replica that may not share a node with the others, and finds only tainted ones left. */
function needsAnotherNode(pod: Pod): boolean {
  const { status, message = "" } = conditionsOf(pod).find(({ type }) => type === "PodScheduled") ?? {};
  return status === "False" && /taint/.test(message) && /anti-affinity|free ports|topology spread/.test(message);
}

export function isAvailable(pod: Pod, { spec }: Workload): boolean {
  const since = Date.parse(conditionsOf(pod).find(({ type }) => type === "Ready")?.lastTransitionTime ?? "");
  return isPodReady(pod) && !(spec.minReadySeconds && Date.now() - since < spec.minReadySeconds * 1000);
}

/** How many pods may stay of an earlier template. */
function heldBack({ spec }: Workload): number {
  if (spec.paused || spec.updateStrategy?.type === "OnDelete") return Number.POSITIVE_INFINITY;
  return spec.updateStrategy?.rollingUpdate?.partition ?? 0;
}

/** How many of the wanted pods are excused by these, which cannot run. */
function excusedBy(stranded: Pod[], { kind }: Workload, down: Node[]): number {
  if (kind === "DaemonSet") {
    return down.filter((node) => stranded.some((pod) => nodeOf(pod) === node.metadata.name && isDesired(pod, node)))
      .length;
  }
  // A ReplicaSet replaces a terminating pod, and a StatefulSet does not.
  return stranded.filter(({ metadata }) => kind === "StatefulSet" || !metadata.deletionTimestamp).length;
}

/** Whether a reachable node that the DaemonSet belongs on has none of these pods. */
export function hasBareNode({ spec }: Workload, pods: Pod[], nodes: Node[]): boolean {
  const served = new Set(pods.map(nodeOf));
  return nodes.some(
    (node) => !served.has(node.metadata.name) && !isUnreachable(node) && canRunOn(spec.template.spec, node),
  );
}

/** Judges an unfinished rollout by its pods on the other nodes. Undefined when unreachable nodes are not what holds it. */
export function judgeWithoutUnreachable(workload: Workload, pods: OwnPods, nodes: Node[]): Verdict | undefined {
  const down = nodes.filter(isUnreachable);
  const isOnDownNode = (pod: Pod): boolean => down.some(({ metadata }) => metadata.name === nodeOf(pod));
  const unplaced = workload.kind === "DaemonSet" ? [] : pods.current.filter(needsAnotherNode).slice(0, down.length);
  const stranded = [...pods.all.filter(isOnDownNode), ...unplaced];
  if (stranded.length === 0) return undefined;
  const title = `${workload.kind} ${refText(workload.metadata)}`;
  const names = down
    .map(({ metadata }) => metadata.name)
    .filter((name) => unplaced.length > 0 || stranded.some((pod) => nodeOf(pod) === name));
  const unreachable = `unreachable ${names.length === 1 ? "node" : "nodes"} ${some(names)}`;
  const rest = pods.all.filter(
    (pod) => !stranded.includes(pod) && !pod.metadata.deletionTimestamp && pod.status?.phase !== "Failed",
  );
  if (rest.length === 0) return waiting(`${title} has no pod that runs, because of the ${unreachable}`);
  const wanted = workload.status?.desiredNumberScheduled ?? workload.spec.replicas ?? 1;
  // A DaemonSet does not count its nodes again when one is tainted, so it may still want a pod on each that is down.
  const isCountStale =
    workload.kind === "DaemonSet" && rest.length >= wanted - names.length && !hasBareNode(workload, rest, nodes);
  const isShort = rest.length < wanted - excusedBy(stranded, workload, down) && !isCountStale;
  if (isShort || !rest.every((pod) => isAvailable(pod, workload))) return undefined;
  const current = new Set(pods.current);
  const old = rest.filter((pod) => !current.has(pod)).length;
  if (old > heldBack(workload)) {
    return waiting(
      `${title}: ${old} of ${rest.length} pods are still old, and the ${unreachable} may use up maxUnavailable. ` +
        "Bring back or delete what is unreachable, or raise maxUnavailable",
    );
  }
  return { ...ready(), settle: true, warnings: [`${title} is ready except on the ${unreachable}.`] };
}
