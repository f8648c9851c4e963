// Small facts about Kubernetes and OLM objects that several rules need.
import { createHash } from "node:crypto";
import type { KubeObject } from "../../api.ts";

export const PROPERTIES = "operatorframework.io/properties";
export const COPIED_FROM = "olm.copiedFrom";
export const MANAGED = { "olm.managed": "true" };

export const isCopy = (csv: KubeObject): boolean => csv.metadata.labels?.[COPIED_FROM] !== undefined;

export const conditionOf = (object: KubeObject | undefined, type: string): KubeObject | undefined =>
  object?.status?.conditions?.find((condition: KubeObject) => condition.type === type);

export const holds = (object: KubeObject | undefined, type: string): boolean =>
  conditionOf(object, type)?.status === "True";

export const timestamp = (ms = Date.now()): string => new Date(ms).toISOString().replace(/\.\d+/, "");

const sortedKeys = (_: string, value: unknown) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

const canonical = (value: unknown): string => JSON.stringify(value, sortedKeys) ?? "";

/** Equality as the API server sees it: neither the order of keys nor undefined values count. */
export const same = (a: unknown, b: unknown): boolean => canonical(a) === canonical(b);

export const hash = (value: unknown): string => createHash("sha1").update(canonical(value)).digest("hex");

export const referenceTo = ({ apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject) => ({
  apiVersion,
  kind,
  name,
  namespace,
  uid,
});

export const ownerReferenceTo = ({ apiVersion, kind, metadata: { name, uid } }: KubeObject) => ({
  apiVersion,
  kind,
  name,
  uid,
  controller: false,
  blockOwnerDeletion: false,
});

/** How OLM marks what belongs to a CSV, cluster-wide objects included. */
export const ownerLabels = ({ metadata }: KubeObject) => ({
  ...MANAGED,
  "olm.owner": metadata.name,
  "olm.owner.kind": "ClusterServiceVersion",
  "olm.owner.namespace": metadata.namespace,
});

/** The label of everything that belongs to a Subscription's operator, cut to the length of a label name. */
export function operatorLabel({ metadata, spec }: KubeObject): string {
  return `operators.coreos.com/${`${spec.name}.${metadata.namespace}`.slice(0, 63).replace(/[-_.]+$/, "")}`;
}

const OPERATORS: Record<string, (value: string | undefined, values: string[]) => boolean> = {
  In: (value, values) => value !== undefined && values.includes(value),
  NotIn: (value, values) => value === undefined || !values.includes(value),
  Exists: (value) => value !== undefined,
  DoesNotExist: (value) => value === undefined,
};

export function selects(selector: KubeObject, labels: Record<string, string> = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }: KubeObject) => OPERATORS[operator]?.(labels[key], values))
  );
}
