// A dry run meets the cluster as it is now. The real write comes after other writes of the same run.
import { valueAt } from "../../base/values.ts";
import { groupKindOf, isBuiltIn, objectId } from "../../kube/types.ts";
import { CRD_KIND } from "../plan/fates.ts";
import type { ObjectPlan } from "../plan/plan.ts";
import type { StatedObject } from "./changes.ts";
import type { Answer } from "./request.ts";
import { fieldsNotIn, versionIn } from "./rules.ts";

const RUNS_PODS = /^(Deployment|DaemonSet|StatefulSet|Job|Pod)$/;
const DECIDES_ADMISSION = /WebhookConfiguration$|AdmissionPolicy(Binding)?$/;

/** Where an add-on stands in a run. */
export interface Position {
  plan: Pick<ObjectPlan, "writes" | "writesOf" | "brings">;
  scope: { key: string; dependencies: string[] };
}

function listAt(object: unknown, ...path: string[]): unknown[] {
  const list = valueAt(object, path);
  return Array.isArray(list) ? list : [];
}

function mayCreateCrds(role: StatedObject): boolean {
  const names = (rule: unknown, list: string, name: string) =>
    listAt(rule, list).some((it) => it === name || it === "*");
  return (
    valueAt(role, ["roleRef", "name"]) === "cluster-admin" ||
    listAt(role, "rules").some(
      (rule) => names(rule, "resources", "customresourcedefinitions") && names(rule, "verbs", "create"),
    )
  );
}

/** What the run does before one add-on's objects are written. */
export class EarlierWrites {
  readonly #plan: Position["plan"];
  /** Dependencies that change in a way that cannot be told ahead, as an operator does. */
  readonly #opaque: string[];
  /** Add-ons whose pods or custom resources come first. Those may create CRDs and namespaces of their own. */
  readonly #starting: string[];

  constructor({ plan, scope }: Position, staged: boolean) {
    this.#plan = plan;
    this.#opaque = scope.dependencies.filter((key) => plan.writesOf(key) === undefined);
    const acts = ({ apiVersion, kind }: StatedObject) => RUNS_PODS.test(kind) || !isBuiltIn(apiVersion);
    const own = staged && plan.writesOf(scope.key)?.some(mayCreateCrds) ? [scope.key] : [];
    this.#starting = [...scope.dependencies.filter((key) => plan.writesOf(key)?.some(acts) ?? true), ...own];
  }

  /** The version of a CRD that this run writes, and that will define the object's kind. */
  #definitionOf(object: StatedObject): unknown {
    const crds = isBuiltIn(object.apiVersion) ? [] : this.#plan.writes.filter((it) => groupKindOf(it) === CRD_KIND);
    return crds.map((crd) => versionIn(crd, object)).find(Boolean);
  }

  /** The fields that will still be unknown when the object is written. */
  unknownFields({ object, unknownFields }: Answer): string[] {
    const definition = this.#definitionOf(object);
    if (definition) return fieldsNotIn(definition, object);
    return !isBuiltIn(object.apiVersion) && this.#opaque.length > 0 ? [] : unknownFields;
  }

  /** The add-ons that may yet bring a kind or a namespace which no object of the run defines. */
  mayBring({ object, ref, rejection }: Answer): string[] {
    const isMissing =
      rejection?.reason === "unserved"
        ? !isBuiltIn(object.apiVersion) && !this.#definitionOf(object)
        : rejection?.reason === "no-namespace" && !this.#plan.brings(ref.namespace ?? "");
    return isMissing ? this.#starting : [];
  }

  /** Whether the rejection may no longer hold when the object's turn comes. */
  mayCure(answer: Answer): boolean {
    const { object, ref, rejection } = answer;
    const others = this.#plan.writes.filter((it) => objectId({ ...it, ...it.metadata }) !== objectId(ref));
    const isRedefined = !isBuiltIn(object.apiVersion) && (!!this.#definitionOf(object) || this.#opaque.length > 0);
    switch (rejection?.reason) {
      case "unserved":
        return (
          !!this.#definitionOf(object) || this.mayBring(answer).length > 0 || others.some((it) => serves(it, object))
        );
      case "no-namespace":
        return this.#plan.brings(ref.namespace ?? "") || this.#starting.length > 0;
      case "quota":
        return others.some(({ kind, metadata }) => kind === "ResourceQuota" && metadata.namespace === ref.namespace);
      case "webhook-down":
        return (
          this.#opaque.length > 0 ||
          others.some((it) => answers(it, rejection.message) || isNamed(it, rejection.message))
        );
      case "admission":
        return isRedefined || others.some((it) => isNamed(it, rejection.message));
      case "invalid":
      case "immutable":
        return isRedefined;
      default:
        return false;
    }
  }
}

function serves({ kind, metadata }: StatedObject, { apiVersion }: StatedObject): boolean {
  return kind === "APIService" && metadata.name === apiVersion.split("/").reverse().join(".");
}

/** Whether the object may be the server of the webhook whose address the message holds. */
function answers({ kind, metadata }: StatedObject, message: string): boolean {
  return (RUNS_PODS.test(kind) || kind === "Service") && message.includes(`.${metadata.namespace}.svc`);
}

/** Whether a denial names the object: as the policy that denied, or as something that it missed. */
function isNamed(object: StatedObject, message: string): boolean {
  const { kind, metadata } = object;
  const words = message.split(/[^\w.-]+/).map((word) => word.replace(/\.$/, ""));
  const webhooks = listAt(object, "webhooks").map((webhook) => String(valueAt(webhook, ["name"])));
  if (DECIDES_ADMISSION.test(kind)) return [metadata.name, ...webhooks].some((name) => words.includes(name));
  if (kind === "Namespace" && /violates PodSecurity/.test(message)) return true;
  const isMissed = /not found|not exist|no \w+ with name|missing/i.test(message);
  return words.includes(metadata.name) && (isMissed || /Policy$/.test(kind));
}
