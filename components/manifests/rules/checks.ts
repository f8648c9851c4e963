import { valueAt } from "../../base/values.ts";
import { type Workload, workloadKind } from "../../kube/kinds.ts";
import { type Condition, isBuiltIn, type KubeObject, refText } from "../../kube/types.ts";
import { judgeRollout } from "../../wait/rollout.ts";
import { failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import type { Manifest, ReadyCheck } from "../schema.ts";
import { parseJsonPath } from "./json-path.ts";

/** Objects are applied stage by stage, and removed in reverse: a custom resource goes before what serves it. */
export const STAGES = ["definitions", "built-in", "interceptors", "custom"] as const;

export function stageOf({ apiVersion, kind }: Pick<Manifest, "apiVersion" | "kind">): (typeof STAGES)[number] {
  if (!isBuiltIn(apiVersion)) return "custom";
  if (kind === "Namespace" || kind === "CustomResourceDefinition") return "definitions";
  // Until their server runs, these would reject the objects that start it.
  return /WebhookConfiguration$|^APIService$/.test(kind) ? "interceptors" : "built-in";
}

/** Without what the API server sets, which a file saved from `kubectl get` still holds. */
export function applicable({ status: _status, metadata, ...rest }: Manifest): Manifest {
  const serverSet = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];
  const stated = Object.fromEntries(Object.entries(metadata).filter(([key]) => !serverSet.includes(key)));
  return { ...rest, metadata: { ...stated, name: metadata.name } };
}

/** The check that names this object, and asks nothing more of it. */
export function checkOf({ apiVersion, kind, metadata: { name, namespace } }: Manifest): ReadyCheck {
  return { apiVersion, kind, name, namespace };
}

/** Workloads must roll out, Jobs complete and CRDs be established, whatever other checks are stated. */
export function impliedChecks(objects: Manifest[]): ReadyCheck[] {
  return objects.flatMap(({ apiVersion, kind, metadata: { name, namespace }, spec }): ReadyCheck[] => {
    if (kind === "CustomResourceDefinition") return [{ apiVersion, kind, name, condition: "Established" }];
    if (apiVersion === "batch/v1" && kind === "Job" && valueAt(spec, ["suspend"]) !== true) {
      return [{ apiVersion, kind, name, namespace, condition: "Complete" }];
    }
    return workloadKind({ apiVersion, kind }) ? [{ apiVersion, kind, name, namespace }] : [];
  });
}

function conditionsOf(object: KubeObject): Condition[] {
  const conditions = valueAt(object, ["status", "conditions"]);
  return Array.isArray(conditions) ? conditions : [];
}

/** A status written for an earlier spec says nothing of this one. Not every controller tells which it saw. */
function isStale(object: KubeObject, condition?: Condition): boolean {
  const seen = Number(condition?.observedGeneration ?? valueAt(object, ["status", "observedGeneration"]));
  return seen < (object.metadata.generation ?? 0);
}

function judgeCondition(title: string, type: string, object: KubeObject): Verdict {
  const conditions = conditionsOf(object);
  const condition = conditions.find((each) => each.type === type);
  if (!condition) {
    const others = conditions.length > 0 ? ` (it has ${conditions.map((each) => each.type).join(", ")})` : "";
    return waiting(`${title} has no condition ${type}${others}`);
  }
  if (isStale(object, condition))
    return waiting(`${title}: condition ${type} is from before generation ${object.metadata.generation}`);
  if (String(condition.status).toLowerCase() === "true") return ready();
  const reason = [condition.reason, condition.message].filter(Boolean).join(": ");
  return waiting(`${title}: ${type} is ${condition.status}${reason && ` (${reason})`}`);
}

function judgeField(title: string, { jsonPath = "", equals, kind }: ReadyCheck, object: KubeObject): Verdict {
  if (isStale(object)) return waiting(`${title}: its status is from before generation ${object.metadata.generation}`);
  const found = parseJsonPath(jsonPath)?.(object) ?? [];
  if (found.length > 0 && found.every((value) => String(value) === String(equals))) return ready();
  if (kind === "Secret") return waiting(`${title}: ${jsonPath} does not hold the expected value`);
  const seen =
    found.length === 0
      ? "unset"
      : found
          .map((value) => JSON.stringify(value))
          .join(", ")
          .slice(0, 200);
  return waiting(`${title}: ${jsonPath} is ${seen}, not ${JSON.stringify(equals)}`);
}

export function judgeCheck(check: ReadyCheck, object: KubeObject | undefined): Verdict {
  const title = `${check.kind} ${refText(check)}`;
  if (!object) return waiting(`${title} does not exist`);
  if (object.metadata.deletionTimestamp) return waiting(`${title} is being deleted`);
  const gaveUp =
    check.kind === "Job" && conditionsOf(object).find(({ type, status }) => type === "Failed" && status === "True");
  if (gaveUp && check.condition === "Complete")
    return failed(`${title} failed: ${gaveUp.message}. Fix the cause and delete the Job.`);
  if (check.condition !== undefined) return judgeCondition(title, check.condition, object);
  if (check.jsonPath !== undefined) return judgeField(title, check, object);
  return workloadKind(object) ? judgeRollout(object as Workload) : ready();
}
