// What an object's own status says of its health, read in kstatus's order.
import { valueAt } from "../base/values.ts";
import { type Pod, type Workload, workloadKind } from "../kube/kinds.ts";
import { type Condition, groupKindOf, isBuiltIn, type KubeObject, type ObjectRef, refText } from "../kube/types.ts";
import { judgeRollout, podTrouble } from "./rollout.ts";
import { failed, ready, type Verdict, waiting } from "./verdict.ts";

/** After a fix, a controller takes a moment to withdraw its condition. */
const STALLED_GRACE_MS = 10_000;

export function conditionsOf(object: KubeObject): Condition[] {
  const conditions = valueAt(object, ["status", "conditions"]);
  return Array.isArray(conditions) ? conditions.filter((condition) => typeof condition?.type === "string") : [];
}

const conditionOf = (object: KubeObject, type: string): Condition | undefined =>
  conditionsOf(object).find((condition) => condition.type === type);

const isTrue = (condition: Condition | undefined): boolean => String(condition?.status).toLowerCase() === "true";

function reasonOf({ reason, message }: Partial<Condition> = {}): string {
  return reason || message ? ` (${[reason, message].filter(Boolean).join(": ")})` : "";
}

/** A status written for an earlier spec says nothing of this one. Not every controller tells which it saw. */
export function isStale(object: KubeObject, condition?: Condition): boolean {
  const seen = Number(condition?.observedGeneration ?? valueAt(object, ["status", "observedGeneration"]) ?? Number.NaN);
  return seen < (object.metadata.generation ?? 0);
}

export function judgeCondition(title: string, type: string, object: KubeObject): Verdict {
  const condition = conditionOf(object, type);
  if (!condition) {
    const others = conditionsOf(object).map((each) => each.type);
    return waiting(`${title} has no condition ${type}${others.length > 0 ? ` (it has ${others.join(", ")})` : ""}`);
  }
  if (isStale(object, condition))
    return waiting(`${title}: condition ${type} is from before generation ${object.metadata.generation}`);
  return isTrue(condition) ? ready() : waiting(`${title}: ${type} is ${condition.status}${reasonOf(condition)}`);
}

type Rule = (title: string, object: KubeObject) => Verdict;

const isSuspended = (object: KubeObject): boolean => valueAt(object, ["spec", "suspend"]) === true;

export const judgeJob: Rule = (title, job) => {
  const failure = conditionOf(job, "Failed");
  if (isTrue(failure)) return failed(`${title} failed${reasonOf(failure)}. Fix the cause and delete the Job.`);
  return isTrue(conditionOf(job, "Complete")) || isSuspended(job) ? ready() : waiting(`${title} has not completed`);
};

const judgePod: Rule = (title, object) => {
  const pod = object as Pod;
  if (pod.status?.phase === "Succeeded") return ready();
  const trouble = podTrouble(pod);
  if (pod.status?.phase === "Failed") return failed(`${title} failed (${trouble}). Fix the cause and delete the Pod.`);
  return trouble ? waiting(`${title}: ${trouble}`) : { ...ready(), settle: true };
};

const judgeClaim: Rule = (title, claim) => {
  const phase = valueAt(claim, ["status", "phase"]) ?? "Pending";
  if (phase === "Lost") return failed(`${title} has lost its volume. Restore the PersistentVolume.`, STALLED_GRACE_MS);
  return phase === "Bound" ? ready() : waiting(`${title} is ${phase}`);
};

const judgeCrd: Rule = (title, crd) => {
  const names = conditionOf(crd, "NamesAccepted");
  return names?.status === "False"
    ? failed(`${title}: its names are taken${reasonOf(names)}. Remove one of the two CRDs.`, STALLED_GRACE_MS)
    : judgeCondition(title, "Established", crd);
};

const judgeReplicas: Rule = (title, object) => {
  const { spec, status } = object as Workload;
  const [wanted, available] = [spec.replicas ?? 1, status?.availableReplicas ?? 0];
  return available < wanted ? waiting(`${title}: ${available} of ${wanted} pods ready`) : { ...ready(), settle: true };
};

function judgeWorkload(title: string, workload: Workload): Verdict {
  const verdict = judgeRollout(workload);
  if (verdict.state !== "ready") return verdict;
  if (workload.kind === "DaemonSet" && !workload.status?.desiredNumberScheduled) {
    return {
      ...verdict,
      warnings: [`${title} matches no node. If it should, check its node selector and tolerations.`],
    };
  }
  const warnings = workload.spec.paused ? [`${title} is paused, so its pods may be of an earlier template.`] : [];
  return { ...verdict, warnings, settle: workload.spec.replicas !== 0 };
}

const judgeCustom: Rule = (title, object) => {
  if (isSuspended(object)) return ready();
  if (isStale(object)) {
    return waiting(`${title}: its controller has not seen generation ${object.metadata.generation} yet`);
  }
  const [reconciling, stalled] = [conditionOf(object, "Reconciling"), conditionOf(object, "Stalled")];
  if (isTrue(stalled) && !isStale(object, stalled)) {
    return failed(`${title} is stalled${reasonOf(stalled)}. Fix the cause or revert the change.`, STALLED_GRACE_MS);
  }
  if (isTrue(reconciling)) return waiting(`${title} is reconciling${reasonOf(reconciling)}`);
  const verdict = conditionOf(object, "Ready") ? judgeCondition(title, "Ready", object) : ready();
  // Its controller may not have written a status yet, and nothing tells whether it ever will.
  return verdict.state === "ready" ? { ...verdict, settle: true } : verdict;
};

const RULES: Partial<Record<string, Rule>> = {
  Pod: judgePod,
  PersistentVolumeClaim: judgeClaim,
  ReplicationController: judgeReplicas,
  "ReplicaSet.apps": judgeReplicas,
  "Job.batch": judgeJob,
  "CustomResourceDefinition.apiextensions.k8s.io": judgeCrd,
  "APIService.apiregistration.k8s.io": (title, object) => judgeCondition(title, "Available", object),
};

function ruleFor(type: Pick<ObjectRef, "apiVersion" | "kind">): Rule | undefined {
  if (workloadKind(type)) return (title, object) => judgeWorkload(title, object as Workload);
  return isBuiltIn(type.apiVersion) ? RULES[groupKindOf(type)] : judgeCustom;
}

/** False for kinds that are healthy by being there, such as a ConfigMap. */
export function reportsHealth(type: Pick<ObjectRef, "apiVersion" | "kind">): boolean {
  return ruleFor(type) !== undefined;
}

export function judgeStatus(object: KubeObject): Verdict {
  const { apiVersion = "", kind = "", metadata } = object;
  const title = `${kind} ${refText(metadata)}`;
  if (metadata.deletionTimestamp) {
    const held = metadata.finalizers?.length ? `, and is held by the finalizer ${metadata.finalizers.join(", ")}` : "";
    return waiting(`${title} is being deleted${held}`);
  }
  return ruleFor({ apiVersion, kind })?.(title, object) ?? ready();
}
