// What can be told of a write without the API server's answer.
import { isMap, type Path, revealed, valueAt } from "../../base/values.ts";
import { keyText } from "../../config/faults.ts";
import { groupKindOf, type KubeObject } from "../../kube/types.ts";
import { type FieldChange, isWithin, type StatedObject } from "./changes.ts";
import type { Rejection } from "./rejection.ts";

const inSpec = (...keys: string[]): string[] => keys.map((key) => `spec.${key}`);

const IMMUTABLE: Record<string, string[]> = {
  "ClusterRoleBinding.rbac.authorization.k8s.io": ["roleRef"],
  "CustomResourceDefinition.apiextensions.k8s.io": inSpec("scope"),
  "DaemonSet.apps": inSpec("selector"),
  "Deployment.apps": inSpec("selector"),
  "IngressClass.networking.k8s.io": inSpec("controller"),
  "Job.batch": inSpec("template", "selector", "completions", "completionMode", "podFailurePolicy"),
  PersistentVolumeClaim: inSpec("accessModes", "selector", "storageClassName", "volumeMode", "volumeName"),
  "PriorityClass.scheduling.k8s.io": ["value", "preemptionPolicy"],
  "ReplicaSet.apps": inSpec("selector"),
  ResourceQuota: inSpec("scopes"),
  "RoleBinding.rbac.authorization.k8s.io": ["roleRef"],
  "RuntimeClass.node.k8s.io": ["handler"],
  Secret: ["type"],
  Service: inSpec("clusterIP"),
  "StatefulSet.apps": inSpec("selector", "serviceName", "volumeClaimTemplates", "podManagementPolicy"),
  "StorageClass.storage.k8s.io": ["parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"],
};

/** The well-known immutable fields among the changes. */
export function immutableAmong(changes: FieldChange[], object: StatedObject, live: KubeObject): string[] {
  const sealed = valueAt(live, ["immutable"]) === true ? ["data", "binaryData", "immutable"] : [];
  const fields = [...(IMMUTABLE[groupKindOf(object)] ?? []), ...sealed];
  return fields.filter((field) => changes.some(({ path }) => isWithin(path, field)));
}

/** YAML reads `5432` and `yes` as no strings. The server's own message would quote the value, and not the key. */
export function checkStrings(object: StatedObject): Rejection | undefined {
  const holdsText = object.apiVersion === "v1" && /^(Secret|ConfigMap)$/.test(object.kind);
  const maps = [["metadata", "labels"], ["metadata", "annotations"], ...(holdsText ? [["data"], ["stringData"]] : [])];
  const faults = maps.flatMap((path) => {
    const map = revealed(valueAt(object, path));
    const others = Object.entries(isMap(map) ? map : {}).filter(([, value]) => typeof (value ?? "") !== "string");
    return others.map(([key, value]) => ({ field: keyText([...path, key]), type: typeof value }));
  });
  if (faults.length === 0) return undefined;
  const lines = faults.map(({ field, type }) => `${field} is a ${type === "object" ? "list or map" : type}`);
  const message = `${lines.join(", ")}, where only a string may stand: quote the value`;
  return { reason: "invalid", fields: faults.map(({ field }) => field), message };
}

function notInSchema(value: unknown, schema: unknown, path: Path): Path[] {
  if (!isMap(schema)) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => notInSchema(item, schema.items, [...path, index]));
  const isResource = path.length === 0 || schema["x-kubernetes-embedded-resource"] === true;
  return Object.entries(isMap(value) ? value : {}).flatMap(([key, item]) => {
    if (item === null || (isResource && /^(apiVersion|kind|metadata)$/.test(key))) return [];
    const known = valueAt(schema, ["properties", key]) ?? schema.additionalProperties;
    if (known) return notInSchema(item, known, [...path, key]);
    return schema["x-kubernetes-preserve-unknown-fields"] === true ? [] : [[...path, key]];
  });
}

/** The version of `crd` that serves the object's kind and API version. */
export function versionIn(crd: unknown, { apiVersion, kind }: StatedObject): unknown {
  const spec = valueAt(crd, ["spec"]);
  const versions = valueAt(spec, ["versions"]);
  if (valueAt(spec, ["names", "kind"]) !== kind || !Array.isArray(versions)) return undefined;
  return versions.find((version) => version?.served && `${valueAt(spec, ["group"])}/${version.name}` === apiVersion);
}

/** The fields of a custom resource that a version of a CRD does not declare. */
export function fieldsNotIn(version: unknown, object: StatedObject): string[] {
  return notInSchema(object, valueAt(version, ["schema", "openAPIV3Schema"]), []).map(keyText);
}
