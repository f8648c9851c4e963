import { POD, type Pod, REPLICA_SET, type Workload } from "../kube/kinds.ts";
import type { KubeObject, Reader } from "../kube/types.ts";

const REVISION = "deployment.kubernetes.io/revision";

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
  if (kind === "StatefulSet") return labels["controller-revision-hash"] === status?.updateRevision;
  return labels["pod-template-generation"] === metadata.annotations?.["deprecated.daemonset.template.generation"];
}

export async function ownPods(read: Reader, workload: Workload): Promise<OwnPods> {
  const isDeployment = workload.kind === "Deployment";
  const [selected, owners] = await Promise.all([
    selectedPods(read, workload),
    isDeployment ? replicaSetsOf(read, workload) : [workload],
  ]);
  const all = selected.filter((pod) => owners.some((owner) => isOwnedBy(pod, owner)));
  if (!isDeployment) return { all, current: all.filter((pod) => isCurrent(workload, pod)) };
  const revision = workload.metadata.annotations?.[REVISION];
  const newest = owners.find(({ metadata }) => metadata.annotations?.[REVISION] === revision);
  return { all, current: all.filter((pod) => newest && isOwnedBy(pod, newest)) };
}
