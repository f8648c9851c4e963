import { isBuiltIn, type KubeObject, refText } from "../../kube/types.ts";
import { isStale, judgeCondition, judgeJob, reportsHealth } from "../../wait/status.ts";
import { ready, type Verdict, waiting } from "../../wait/verdict.ts";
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

/** Every object that has a health to report must be healthy, whatever other checks are stated. */
export function impliedChecks(objects: Manifest[]): ReadyCheck[] {
  return objects.filter(reportsHealth).map(checkOf);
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

/** What the check itself states. One that states nothing asks for health, which takes further reads. */
export function judgeCheck(check: ReadyCheck, object: KubeObject | undefined): Verdict {
  const title = `${check.kind} ${refText(check)}`;
  if (!object) return waiting(`${title} does not exist`);
  if (object.metadata.deletionTimestamp) return waiting(`${title} is being deleted`);
  if (check.kind === "Job" && check.condition === "Complete" && judgeJob(title, object).state === "failed")
    return judgeJob(title, object);
  if (check.condition !== undefined) return judgeCondition(title, check.condition, object);
  if (check.jsonPath !== undefined) return judgeField(title, check, object);
  return ready();
}
