import type { Pod, Workload } from "../kube/kinds.ts";
import { refText } from "../kube/types.ts";
import { failed, ready, type Verdict, waiting } from "./verdict.ts";

/** After a fix, the controller takes a moment to withdraw ProgressDeadlineExceeded. */
const STALLED_GRACE_MS = 10_000;

function shortfall(wanted: number, counts: Record<string, number | undefined>): string | undefined {
  const behind = Object.entries(counts).find(([, count = 0]) => count < wanted);
  return behind && `${behind[1] ?? 0} of ${wanted} pods ${behind[0]}`;
}

function lag({ kind, spec, status = {} }: Workload): string | undefined {
  // Such pods are replaced by hand, so no wait would see them updated.
  const byHand = spec.updateStrategy?.type === "OnDelete" || spec.paused;
  if (kind === "DaemonSet") {
    const nodes = status.desiredNumberScheduled ?? 0;
    return shortfall(nodes, { updated: byHand ? nodes : status.updatedNumberScheduled, ready: status.numberAvailable });
  }
  const wanted = spec.replicas ?? 1;
  const held = byHand ? wanted : (spec.updateStrategy?.rollingUpdate?.partition ?? 0);
  const surplus = (status.replicas ?? 0) - wanted;
  return (
    shortfall(wanted - held, { updated: status.updatedReplicas }) ??
    shortfall(wanted, { ready: status.availableReplicas }) ??
    (surplus > 0 ? `${surplus} old ${surplus === 1 ? "pod is" : "pods are"} still running` : undefined)
  );
}

/**
 * Ready only when every pod is of the current generation and available. Helm's own wait passes with
 * `maxUnavailable` pods missing, which on a small cluster is all of them.
 */
export function judgeRollout(workload: Workload): Verdict {
  const { metadata, status } = workload;
  const title = `${workload.kind} ${refText(metadata)}`;
  if (metadata.deletionTimestamp) return waiting(`${title} is being deleted`);
  if ((status?.observedGeneration ?? 0) < (metadata.generation ?? 1)) {
    return waiting(`${title}: its controller has not seen generation ${metadata.generation ?? 1} yet`);
  }
  const behind = lag(workload);
  if (behind === undefined) return ready();
  const stalled = status?.conditions?.some(({ reason }) => reason === "ProgressDeadlineExceeded");
  return stalled
    ? failed(
        `${title} passed its progress deadline with ${behind}. Fix its pods or revert the change.`,
        STALLED_GRACE_MS,
      )
    : waiting(`${title}: ${behind}`);
}

export function isPodReady(pod: Pod): boolean {
  const conditions = pod.status?.conditions ?? [];
  return (
    !pod.metadata.deletionTimestamp && conditions.some(({ type, status }) => type === "Ready" && status === "True")
  );
}

/** Why a pod is not ready, in the kubelet's or the scheduler's words. Undefined when it is ready. */
export function podTrouble(pod: Pod): string | undefined {
  if (isPodReady(pod)) return undefined;
  if (pod.metadata.deletionTimestamp) return "terminating";
  const { conditions = [], initContainerStatuses = [], containerStatuses = [], phase = "Pending" } = pod.status ?? {};
  const unscheduled = conditions.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled) return `not scheduled: ${unscheduled.message ?? unscheduled.reason}`;
  for (const { name, state } of [...initContainerStatuses, ...containerStatuses]) {
    const stuck = state?.waiting ?? (state?.terminated?.exitCode ? state.terminated : undefined);
    if (stuck && stuck.reason !== "PodInitializing") {
      // A termination message is the container's own text, and may hold secrets.
      const detail = stuck === state?.waiting ? stuck.message : `exit code ${stuck.exitCode}`;
      return `container ${name}: ${[stuck.reason, detail].filter(Boolean).join(": ")}`;
    }
  }
  return `${phase}, not ready`;
}
