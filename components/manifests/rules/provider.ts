// What Pulumi's Kubernetes provider does to an object on its own, whatever the API server would allow.
import { lt } from "semver";
import { comparable, type FieldChange, isBlank, isWithin, type StatedObject } from "../../addon/dry-run/changes.ts";
import { SecretText } from "../../base/secrets.ts";
import { isMap, mapLeaves, mergeValues, type Path, type Values, valueAt } from "../../base/values.ts";
import { keyText } from "../../config/faults.ts";
import { groupKindOf, isBuiltIn } from "../../kube/types.ts";

/** The keys of `spec` at whose change it replaces the object. */
const REPLACING_KEYS: Record<string, string[]> = {
  "DaemonSet.apps": ["selector"],
  "Deployment.apps": ["selector"],
  "Job.batch": ["completions", "parallelism", "selector", "template"],
  ResourceQuota: ["scopes"],
  Service: ["clusterIP"],
  "StatefulSet.apps": [
    "podManagementPolicy",
    "revisionHistoryLimit",
    "selector",
    "serviceName",
    "volumeClaimTemplates",
  ],
};

function replacingKeys(object: StatedObject, previous?: StatedObject): string[] {
  if (groupKindOf(object) !== "Pod") return REPLACING_KEYS[groupKindOf(object)] ?? [];
  const keys = [object, previous].flatMap((pod) => Object.keys(valueAt(pod, ["spec"]) ?? {}));
  return [...new Set(keys)].filter((key) => !/^(activeDeadlineSeconds|schedulingGates|tolerations)$/.test(key));
}

export function replacingFields(object: StatedObject, changes: FieldChange[]): string[] {
  const fields = replacingKeys(object).map((key) => `spec.${key}`);
  return fields.filter((field) => changes.some(({ path }) => isWithin(path, field)));
}

/**
 * The spec with its replacing keys spelled as they were last time. The provider compares inputs, so it would run a Job
 * again for spelling out a default. Only for an object whose dry run shows no change to those keys.
 */
export function specAsBefore(object: StatedObject, previous: StatedObject): unknown {
  const spec = valueAt(object, ["spec"]);
  const keys = replacingKeys(object, previous);
  if (!isMap(spec) || keys.length === 0) return spec;
  const secrets = new Map<unknown, SecretText>();
  mapLeaves(spec, (leaf) => leaf instanceof SecretText && secrets.set(leaf.revealTyped(), leaf));
  const before = keys.map((key) => [key, mapLeaves(valueAt(previous, ["spec", key]), (it) => secrets.get(it) ?? it)]);
  return { ...spec, ...Object.fromEntries(before) };
}

/**
 * `stated`, with each blank as the API server has stored it: dropped, or for `rules: []` as null. The provider compares
 * its inputs with the stored object, so each would be an update in every preview.
 */
export function withBlanksAsStored<T>(stated: T, stored: unknown): T {
  if (Array.isArray(stated) && Array.isArray(stored) && stated.length === stored.length)
    return stated.map((item, index) => withBlanksAsStored(item, stored[index])) as T;
  if (!isMap(stated) || !isMap(stored)) return stated;
  const fields = Object.entries(stated).map(([key, item]) => {
    const isDropped = (stored[key] ?? null) === null && isBlank(item) && key !== "stringData";
    return [key, isDropped ? stored[key] : withBlanksAsStored(item, stored[key])];
  });
  return Object.fromEntries(fields.filter(([, item]) => item !== undefined)) as T;
}

const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";
const RESTART_PATH = ["spec", "template", "metadata", "annotations", RESTARTED_AT];

/** An update removes what kubectl set and the inputs lack. Losing the note of a `rollout restart` restarts the pods. */
export function withRestartOf<T extends StatedObject>(object: T, source: unknown): T {
  const restartedAt = valueAt(source, RESTART_PATH);
  if (!restartedAt || !object.apiVersion.startsWith("apps/") || valueAt(object, RESTART_PATH)) return object;
  const note = { spec: { template: { metadata: { annotations: { [RESTARTED_AT]: restartedAt } } } } };
  return mergeValues(object as object as Values, note) as unknown as T;
}

/** It passes built-in kinds through Kubernetes' Go types. These fields are in them from that provider version on. */
const NEWER_FIELDS = {
  "4.26.0":
    /(^|\.)spec\.(hostnameOverride|workloadRef)$|[cC]ontainers\[\d+\]\.restartPolicyRules$|\.valueFrom\.fileKeyRef$|\.projected\.sources\[\d+\]\.podCertificate$|^spec\.serviceAccountTokenInSecrets$/,
  "4.30.0": /(^|\.)spec\.schedulingGroup$|^spec\.preventPodSchedulingIfMissing$/,
};
const NEWER_IN_DRA_BETA =
  /\.(extendedResourceName|distinctAttribute|requestPolicy|allowMultipleAllocations|bindsToNode|binding(Failure)?Conditions)$|\.requests\[\d+\](\.exactly|\.firstAvailable\[\d+\])?\.capacity$/;

function fieldsOf(value: unknown, path: Path): Path[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => fieldsOf(item, [...path, index]));
  return Object.entries(isMap(value) ? value : {}).flatMap(([key, item]) => [
    [...path, key],
    ...fieldsOf(item, [...path, key]),
  ]);
}

/** The fields that the provider would leave out without a word. */
export function fieldsLostByProvider(object: StatedObject, version: string): string[] {
  if (!isBuiltIn(object.apiVersion) || object.kind === "CustomResourceDefinition") return [];
  const newer = object.apiVersion.startsWith("resource.k8s.io/v1beta") ? { "4.26.0": NEWER_IN_DRA_BETA } : NEWER_FIELDS;
  const patterns = Object.entries(newer).flatMap(([since, pattern]) => (lt(version, since) ? [pattern] : []));
  const fields = fieldsOf(comparable(object).spec, ["spec"]).map(keyText);
  return fields.filter((field) => patterns.some((pattern) => pattern.test(field)));
}
