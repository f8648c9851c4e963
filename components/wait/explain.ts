import { some } from "../base/words.ts";
import { EVENT, POD, type Pod, type Workload } from "../kube/kinds.ts";
import { type KubeObject, type Reader, refText } from "../kube/types.ts";
import { judgeRollout, podTrouble } from "./rollout.ts";

const MOST_PODS = 10;
const MOST_EVENTS = 2;

async function warningsOf(read: Reader, { metadata }: KubeObject): Promise<string[]> {
  const fields = { "involvedObject.uid": metadata.uid ?? "", type: "Warning" };
  const events = await read.list(EVENT, { namespace: metadata.namespace, fields });
  return events
    .toSorted((a, b) => (a.lastTimestamp ?? "").localeCompare(b.lastTimestamp ?? ""))
    .slice(-MOST_EVENTS)
    .map(({ reason, message }) => `  event ${reason}: ${message}`);
}

/** A line for each pod that is not ready, with its node and its latest warnings. */
export async function explainPods(read: Reader, pods: Pod[]): Promise<string[]> {
  const troubled = pods.filter((pod) => podTrouble(pod) !== undefined);
  const lines = await Promise.all(
    troubled.slice(0, MOST_PODS).map(async (pod) => {
      const where = pod.spec.nodeName ? ` on node ${pod.spec.nodeName}` : "";
      return [`pod ${pod.metadata.name}${where}: ${podTrouble(pod)}`, ...(await warningsOf(read, pod))];
    }),
  );
  return [...lines.flat(), ...(troubled.length > MOST_PODS ? [`and ${troubled.length - MOST_PODS} more pods`] : [])];
}

/** The nodes whose ready pod is still of an earlier template. */
function outdatedNodes(workload: Workload, pods: Pod[]): string[] {
  const current = workload.metadata.annotations?.["deprecated.daemonset.template.generation"];
  if (current === undefined) return [];
  const nodes = pods
    .filter((pod) => podTrouble(pod) === undefined && pod.metadata.labels?.["pod-template-generation"] !== current)
    .flatMap((pod) => pod.spec.nodeName ?? []);
  return nodes.length > 0 ? [`old pods still run on ${some(nodes, MOST_PODS)}`] : [];
}

/** What holds a rollout back: its pods, their nodes, and why pods could not be made at all. */
export async function explainWorkload(read: Reader, workload: Workload): Promise<string[]> {
  const labels = workload.spec.selector.matchLabels ?? workload.spec.template.metadata?.labels;
  const pods = await read.list(POD, { namespace: workload.metadata.namespace, labels });
  const refused = (workload.status?.conditions ?? [])
    .filter(({ type, status }) => type === "ReplicaFailure" && status === "True")
    .map(({ message }) => `cannot create pods: ${message}`);
  const own = (await warningsOf(read, workload)).map((line) => line.trimStart());
  return [...refused, ...own, ...(await explainPods(read, pods)), ...outdatedNodes(workload, pods)];
}

/** The same for each workload that has not rolled out. */
export async function explainUnready(read: Reader, workloads: Workload[]): Promise<string[]> {
  const unready = workloads.filter((workload) => judgeRollout(workload).state !== "ready");
  return (await Promise.all(unready.map((workload) => explainWorkload(read, workload)))).flat();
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
