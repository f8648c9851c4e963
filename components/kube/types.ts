export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  generation?: number;
  resourceVersion?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  managedFields?: { manager?: string; operation?: string; time?: string; subresource?: string; fieldsV1?: object }[];
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

/** A kind of object, and how to read it cheaply. */
export interface Kind<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /**
   * `cluster`: one list and one watch serve every query. `query` (the default): one for each query.
   * `never`: the kind cannot be watched, or is read too rarely to be worth it.
   */
  watch?: "cluster" | "query" | "never";
  /** A label selector, in the API's syntax, that every list of the kind carries. */
  selector?: string;
  /** Read only `metadata`: it keeps large or secret bodies out of this process. */
  metadataOnly?: boolean;
  /** An aggregated API that may be down for long: its 503 is thrown at once instead of being waited out. */
  advisory?: boolean;
  /** Never set. It carries the type of the objects. */
  objects?: T;
}

export interface Ref {
  name: string;
  namespace?: string | undefined;
}

export interface Query {
  /** Unset: all namespaces. */
  namespace?: string | undefined;
  labels?: Record<string, string> | undefined;
  /** Field selectors, such as `{ "involvedObject.uid": uid }`. */
  fields?: Record<string, string> | undefined;
}

/**
 * Reads the cluster. An object that does not exist is undefined, and a kind that is not served has no objects.
 * Every other failure throws: it is never taken for absence. Treat the objects as read-only.
 */
export interface Reader {
  get<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined>;
  list<T extends KubeObject>(kind: Kind<T>, query?: Query): Promise<T[]>;
}

/** Which cluster to reach, in the terms of Pulumi's Kubernetes provider. */
export interface Connection {
  /** A path, or the kubeconfig itself. Unset: KUBECONFIG, then ~/.kube/config, then the pod's service account. */
  kubeconfig?: string | undefined;
  context?: string | undefined;
  /** Overrides the context's cluster. */
  cluster?: string | undefined;
}

/** `namespace/name`, or the name alone. */
export function refText({ name, namespace }: Ref): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.includes("/") ? apiVersion.slice(0, apiVersion.indexOf("/")) : "";
}

const BUILT_IN_GROUP =
  /^([a-z]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** Whether Kubernetes itself serves this API, rather than a CRD. */
export function isBuiltIn(apiVersion: string): boolean {
  return BUILT_IN_GROUP.test(groupOf(apiVersion));
}

export function hasLabels(object: KubeObject, labels: Record<string, string> = {}): boolean {
  return Object.entries(labels).every(([key, value]) => object.metadata.labels?.[key] === value);
}

export interface ObjectRef extends Ref {
  apiVersion: string;
  kind: string;
}

export function titleOf(ref: Omit<ObjectRef, "apiVersion">): string {
  return `${ref.kind} ${refText(ref)}`;
}

/** `Kind.group`, or the kind alone in the core group. */
export function groupKindOf({ apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">): string {
  return [kind, groupOf(apiVersion)].filter(Boolean).join(".");
}

/** The same for one object in every API version. */
export function objectId(ref: ObjectRef): string {
  return `${groupKindOf(ref)} ${refText(ref)}`;
}

/** People's tools. What a controller or a webhook changes it would change again, so that is no drift. */
const BY_HAND = /^(kubectl|oc$|k9s|Mozilla|node-fetch|dashboard)/;

export function isEditedByHand({ metadata }: KubeObject, since?: string): boolean {
  return (metadata.managedFields ?? []).some(
    ({ manager = "", time = "" }) => BY_HAND.test(manager) && (since === undefined || time > since),
  );
}
