import { CONTROLLER_REVISION, POD, type Pod, REPLICA_SET, type Workload } from "../kube/kinds.ts";
import type { KubeObject, Reader } from "../kube/types.ts";

const REVISION = "deployment.kubernetes.io/revision";
const HASH = "controller-revision-hash";

export const isOwnedBy = ({ metadata }: KubeObject, owner: KubeObject): boolean =>
  metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;

function queryOf({ metadata, spec }: Workload) {
  return { namespace: metadata.namespace, labels: spec.selector?.matchLabels ?? spec.template.metadata?.labels };
}

/** The pods that a workload or a Job selects. */
export function selectedPods(read: Reader, workload: Workload): Promise<Pod[]> {
  return read.list(POD, queryOf(workload));
}

export async function replicaSetsOf(read: Reader, deployment: Workload): Promise<KubeObject[]> {
  return (await read.list(REPLICA_SET, queryOf(deployment))).filter((set) => isOwnedBy(set, deployment));
}

export interface OwnPods {
  all: Pod[];
  /** Those of the present template. */
  current: Pod[];
}

/** Whether a pod of a DaemonSet or StatefulSet is of its present template. A Job has only one. */
export function isCurrent({ kind, metadata, status }: Workload, { metadata: { labels = {} } }: Pod): boolean {
  if (kind === "StatefulSet") return labels[HASH] === status?.updateRevision;
  return labels["pod-template-generation"] === metadata.annotations?.["deprecated.daemonset.template.generation"];
}

/** After a revert, a DaemonSet keeps the pods of an earlier generation that have its template's hash. */
async function currentOf(read: Reader, workload: Workload, pods: Pod[]): Promise<Pod[]> {
  const current = pods.filter((pod) => isCurrent(workload, pod));
  if (workload.kind !== "DaemonSet" || current.length === pods.length) return current;
  const [newest] = (await read.list(CONTROLLER_REVISION, queryOf(workload)))
    .filter((revision) => isOwnedBy(revision, workload))
    .sort((a, b) => b.revision - a.revision);
  const hash = newest?.metadata.labels?.[HASH];
  return pods.filter((pod) => isCurrent(workload, pod) || (hash !== undefined && pod.metadata.labels?.[HASH] === hash));
}

export async function ownPods(read: Reader, workload: Workload): Promise<OwnPods> {
  const isDeployment = workload.kind === "Deployment";
  const [selected, owners] = await Promise.all([
    selectedPods(read, workload),
    isDeployment ? replicaSetsOf(read, workload) : [workload],
  ]);
  const all = selected.filter((pod) => owners.some((owner) => isOwnedBy(pod, owner)));
  if (!isDeployment) return { all, current: await currentOf(read, workload, all) };
  const revision = workload.metadata.annotations?.[REVISION];
  const newest = owners.find(({ metadata }) => metadata.annotations?.[REVISION] === revision);
  return { all, current: all.filter((pod) => newest && isOwnedBy(pod, newest)) };
}
