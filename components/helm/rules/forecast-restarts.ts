// Which workloads an upgrade restarts, and on how many nodes.

import { type Finding, notice } from "../../base/findings.ts";
import { someLeaf, valueAt } from "../../base/values.ts";
import { counted } from "../../base/words.ts";
import type { Pod, Workload } from "../../kube/kinds.ts";
import { refText } from "../../kube/types.ts";
import type { FieldChange, ObjectChange } from "./forecast-diff.ts";

export interface WorkloadChange extends ObjectChange {
  /** As it is in the cluster. */
  running: Workload;
  /** Those that its selector matches. */
  pods: Pod[];
  /** The fields that the last upgrade changed. Undefined when there has been none. */
  lastChanged: string[] | undefined;
  /** A ConfigMap or Secret of the release changes, and with it any checksum that covers one. */
  settingsChange: boolean;
  /** Someone else wrote the live revision, perhaps through a post-renderer. */
  foreign: boolean;
}

/** The API server stores an empty value as it stores none. */
function isEffective({ before, after, cause }: FieldChange): boolean {
  return cause === "config" || someLeaf([before, after], (leaf) => (leaf ?? "") !== "");
}

function below(prefix: string, { fields }: ObjectChange): FieldChange[] {
  return fields.filter((field) => field.path.startsWith(prefix) && isEffective(field));
}

function ownPods(change: WorkloadChange): Pod[] {
  const { wanted, running, pods } = change;
  const isOwn = (pod: Pod) =>
    pod.metadata.ownerReferences?.some(({ uid, name }) =>
      wanted.kind === "Deployment"
        ? name === `${running.metadata.name}-${pod.metadata.labels?.["pod-template-hash"]}`
        : uid === running.metadata.uid,
    );
  const isOver = ({ metadata, status }: Pod) =>
    metadata.deletionTimestamp || /Succeeded|Failed/.test(status?.phase ?? "");
  const partition = workloadSpec(change).updateStrategy?.rollingUpdate?.partition ?? 0;
  const isHeld = (pod: Pod) => partition > 0 && Number(pod.metadata.name.split("-").at(-1)) < partition;
  return pods.filter((pod) => isOwn(pod) && !isOver(pod) && !isHeld(pod));
}

function workloadSpec({ wanted }: WorkloadChange): Workload["spec"] {
  return wanted.spec as Workload["spec"];
}

function paceOf(change: WorkloadChange): string {
  const { updateStrategy, paused } = workloadSpec(change);
  if (updateStrategy?.type === "OnDelete") return ", each only when you delete it";
  if (paused ?? change.running.spec.paused) return ", once it is no longer paused";
  if (valueAt(change.wanted, ["spec", "strategy", "type"]) === "Recreate") return ", all at once";
  if (change.wanted.kind === "Deployment") return "";
  const { maxUnavailable = 1 } = updateStrategy?.rollingUpdate ?? {};
  if (/^0%?$/.test(String(maxUnavailable))) return ", each once its successor is ready";
  return String(maxUnavailable) === "1" ? ", one at a time" : `, up to ${maxUnavailable} at a time`;
}

/** Why a workload whose configured fields stay the same may restart all the same. */
function doubtOf(change: WorkloadChange, fields: FieldChange[]): string | undefined {
  const { lastChanged, settingsChange } = change;
  const moving = fields.find(
    ({ path, cause }) => lastChanged?.includes(path) || (cause === "generated" && (!lastChanged || settingsChange)),
  );
  if (moving) return `the chart computes ${moving.path} during the upgrade`;
  const [unexplained] = change.foreign ? fields.filter(({ cause }) => cause === "cluster") : [];
  return unexplained && `${unexplained.path} was looked up in the cluster, or patched in after rendering`;
}

export function forecastRestart(change: WorkloadChange): Finding[] {
  const title = `${change.wanted.kind} ${refText(change.running.metadata)}`;
  const pods = ownPods(change);
  if (pods.length === 0) return [];
  const nodes = new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []));
  const extent = `${counted(pods.length, "pod")} on ${counted(nodes.size, "node")}${paceOf(change)}`;
  const fields = below("spec.template", change);
  if (fields.some(({ cause }) => cause === "config")) return [notice("restart", `${title} restarts ${extent}.`)];
  const doubt = doubtOf(change, fields);
  return doubt ? [notice("restart", `${title} may restart ${extent}: ${doubt}.`)] : [];
}
