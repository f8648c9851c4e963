// The details under a red wait: pods, their nodes, events and logs.
import { some } from "../base/words.ts";
import { EVENT, type Pod, type Workload, workloadKind } from "../kube/kinds.ts";
import { readObject } from "../kube/lookup.ts";
import { groupKindOf, type KubeObject, type ObjectRef, refText } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import { containerStatuses, lastLogLines } from "./logs.ts";
import { nodeOf, unreachableNodes } from "./nodes.ts";
import { isCurrent, selectedPods } from "./pods.ts";
import { podTrouble } from "./rollout.ts";
import { judgeStatus, reportsHealth } from "./status.ts";

const MOST = { pods: 10, events: 2, logs: 2 };

async function warningsOf(read: View, { metadata }: KubeObject): Promise<string[]> {
  const fields = { "involvedObject.uid": metadata.uid ?? "", type: "Warning" };
  const events = await read.list(EVENT, { namespace: metadata.namespace, fields });
  return events
    .toSorted((a, b) => (a.lastTimestamp ?? "").localeCompare(b.lastTimestamp ?? ""))
    .slice(-MOST.events)
    .map(({ reason, message }) => `event ${reason}: ${message}`);
}

function crashedContainer(pod: Pod): string | undefined {
  return containerStatuses(pod).find(
    ({ ready, state, lastState }) => !ready && (state?.terminated ?? lastState?.terminated)?.exitCode,
  )?.name;
}

async function logOf(read: View, pod: Pod): Promise<string[]> {
  const container = crashedContainer(pod) ?? "";
  const lines = await lastLogLines(read, pod, container);
  return lines.length > 0 ? [`last log lines of container ${container}:`, ...lines.map((line) => `  ${line}`)] : [];
}

/** A line for each pod that is not ready, with its node, its latest warnings, and the log of a crashed container. */
export async function explainPods(read: View, pods: Pod[]): Promise<string[]> {
  const troubled = pods.filter((pod) => podTrouble(pod) !== undefined && pod.status?.phase !== "Succeeded");
  if (troubled.length === 0) return [];
  const down = await unreachableNodes(read).catch(() => new Set<string>());
  const isDown = (pod: Pod): boolean => down.has(nodeOf(pod) ?? "");
  const crashed = troubled
    .filter((pod) => crashedContainer(pod) && !isDown(pod))
    .sort((a, b) => (b.metadata.creationTimestamp ?? "").localeCompare(a.metadata.creationTimestamp ?? ""));
  const blocks = [...new Set([...crashed, ...troubled])].slice(0, MOST.pods).map(async (pod, index) => {
    const title = `pod ${pod.metadata.name}${nodeOf(pod) ? ` on node ${nodeOf(pod)}` : ""}`;
    if (isDown(pod)) return [`${title}: the node is unreachable`];
    const hasLog = index < Math.min(crashed.length, MOST.logs);
    const details = await Promise.all([warningsOf(read, pod), hasLog ? logOf(read, pod) : []]);
    return [`${title}: ${podTrouble(pod)}`, ...details.flat().map((line) => `  ${line}`)];
  });
  const more = troubled.length > MOST.pods ? [`and ${troubled.length - MOST.pods} more pods`] : [];
  return [...(await Promise.all(blocks)).flat(), ...more];
}

/** The nodes whose ready pod is still of an earlier template. */
function outdatedNodes(workload: Workload, pods: Pod[]): string[] {
  if (workload.kind !== "DaemonSet") return [];
  const nodes = pods.filter((pod) => !podTrouble(pod) && !isCurrent(workload, pod)).flatMap((pod) => nodeOf(pod) ?? []);
  return nodes.length > 0 ? [`old pods still run on ${some(nodes, MOST.pods)}`] : [];
}

/** What holds a rollout or a Job back: its pods, their nodes, and why pods could not be made at all. */
export async function explainWorkload(read: View, workload: Workload): Promise<string[]> {
  const [pods, events] = await Promise.all([selectedPods(read, workload), warningsOf(read, workload)]);
  const refused = (workload.status?.conditions ?? [])
    .filter(({ type, status }) => type === "ReplicaFailure" && status === "True")
    .map(({ message }) => `cannot create pods: ${message}`);
  return [...refused, ...events, ...(await explainPods(read, pods)), ...outdatedNodes(workload, pods)];
}

async function explainObject(read: View, object: KubeObject): Promise<string[]> {
  const type = groupKindOf({ apiVersion: object.apiVersion ?? "", kind: object.kind ?? "" });
  if (type === "Pod") return explainPods(read, [object as Pod]);
  if (workloadKind(object) || ["Job.batch", "ReplicaSet.apps"].includes(type))
    return explainWorkload(read, object as Workload);
  return (await warningsOf(read, object)).map((line) => `${object.kind} ${refText(object.metadata)}: ${line}`);
}

/** The same for each object, of any kind, whose status is not ready. */
export async function explainUnready(read: View, objects: KubeObject[]): Promise<string[]> {
  const unready = objects.filter((object) => judgeStatus(object).state !== "ready");
  return (await Promise.all(unready.map((object) => explainObject(read, object)))).flat();
}

export async function explainObjects(read: View, refs: ObjectRef[]): Promise<string[]> {
  const reads = refs
    .filter(reportsHealth)
    .map((ref) => readObject(read, ref, { metadataOnly: false }).catch(() => undefined));
  return explainUnready(
    read,
    (await Promise.all(reads)).filter((object) => object !== undefined),
  );
}

/** For objects that were deleted and are still there. */
export function heldByFinalizers(objects: KubeObject[]): string {
  const lines = objects.map(({ kind, metadata }) => {
    const { finalizers = [] } = metadata;
    const cause = finalizers.length > 0 ? `is held by the finalizer ${finalizers.join(", ")}` : "is terminating";
    return `${kind} ${refText(metadata)} ${cause}`;
  });
  return some(lines, 10);
}
