// Which changes cannot be made in place, and what is done about them.
import { comparable, type StatedObject } from "../../addon/dry-run/changes.ts";
import { type Finding, notice } from "../../base/findings.ts";
import { type Values, valueAt } from "../../base/values.ts";
import { isBuiltIn, type KubeObject, type ObjectRef, titleOf } from "../../kube/types.ts";

const PODS_RESTART = "Its pods are deleted, and new ones start.";

/** The kinds that a manifest describes in full, and what else their replacement does. */
const REPLACEABLE: Record<string, string> = {
  ClusterRoleBinding: "",
  ConfigMap: "",
  CSIDriver: "",
  DaemonSet: PODS_RESTART,
  Deployment: PODS_RESTART,
  IngressClass: "",
  Job: "It runs again.",
  Pod: "",
  PriorityClass: "",
  ReplicaSet: PODS_RESTART,
  ResourceQuota: "",
  RoleBinding: "",
  RuntimeClass: "",
  Secret: "",
  Service: "Its addresses may change.",
  StatefulSet: `${PODS_RESTART} Its claims stay as they are.`,
  StorageClass: "Existing volumes stay as they are.",
};

/** A custom resource never is: its controller may delete anything with it. */
export function isReplaceable({ apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">): boolean {
  return isBuiltIn(apiVersion) && Object.hasOwn(REPLACEABLE, kind);
}

export function describeReplacement(ref: ObjectRef, fields: string[]): Finding {
  const message = `${titleOf(ref)} is replaced, since ${fields.join(", ")} cannot change in place. ${REPLACEABLE[ref.kind]}`;
  return notice("object", message.trim(), { about: [titleOf(ref)] });
}

/** The keys of a live Secret or ConfigMap that someone else put there. */
export function keysOfOthers(live: KubeObject, ...stated: (StatedObject | undefined)[]): string[] {
  const keysOf = (object: Partial<StatedObject> = {}) => Object.keys(comparable(object).data ?? {});
  const own = new Set(stated.flatMap(keysOf));
  return keysOf(live).filter((key) => !own.has(key));
}

/**
 * The server fills in `rollingUpdate`, and rejects it beside any other type of strategy. An apply cannot remove a field
 * that it does not own, so this merge patch goes first.
 */
export function strategyPatch(object: StatedObject, live: KubeObject | undefined): Values | undefined {
  const key = object.kind === "Deployment" ? "strategy" : "updateStrategy";
  const { type, rollingUpdate } = (valueAt(object, ["spec", key]) ?? {}) as Values;
  const leaves = object.apiVersion === "apps/v1" && (type === "Recreate" || type === "OnDelete") && !rollingUpdate;
  const isRolling = valueAt(live, ["spec", key, "type"]) === "RollingUpdate";
  return leaves && isRolling ? { spec: { [key]: { type, rollingUpdate: null } } } : undefined;
}
