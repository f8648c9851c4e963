import type { Condition, Kind, KubeObject } from "./types.ts";

// Only the fields that Keelson reads.

export interface Container {
  name: string;
  image?: string;
  imagePullPolicy?: string;
  args?: string[];
  command?: string[];
  env?: { name: string; value?: string }[];
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
}

export interface PodSpec {
  nodeName?: string;
  nodeSelector?: Record<string, string>;
  affinity?: unknown;
  tolerations?: Toleration[];
  hostNetwork?: boolean;
  imagePullSecrets?: { name: string }[];
  containers: Container[];
  initContainers?: Container[];
}

type ContainerState = Partial<
  Record<"waiting" | "running" | "terminated", { reason?: string; message?: string; exitCode?: number }>
>;

export interface ContainerStatus {
  name: string;
  ready?: boolean;
  image?: string;
  imageID?: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface Node extends KubeObject {
  spec?: {
    podCIDR?: string;
    podCIDRs?: string[];
    unschedulable?: boolean;
    taints?: Taint[];
  };
  status?: { addresses?: { type: string; address: string }[]; conditions?: Condition[] };
}

export interface Event extends KubeObject {
  type?: string;
  reason?: string;
  message?: string;
  lastTimestamp?: string;
  involvedObject: { kind?: string; name?: string; uid?: string };
}

export interface DataObject extends KubeObject {
  type?: string;
  data?: Record<string, string>;
}

export interface Service extends KubeObject {
  spec?: { clusterIP?: string; clusterIPs?: string[] };
}

/** A DaemonSet, Deployment or StatefulSet. */
export interface Workload extends KubeObject {
  spec: {
    replicas?: number;
    paused?: boolean;
    minReadySeconds?: number;
    selector: { matchLabels?: Record<string, string>; matchExpressions?: unknown[] };
    template: { metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> }; spec: PodSpec };
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number; maxUnavailable?: number | string } };
  };
  status?: {
    observedGeneration?: number;
    conditions?: Condition[];
    replicas?: number;
    updateRevision?: string;
    updatedReplicas?: number;
    readyReplicas?: number;
    availableReplicas?: number;
    desiredNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberReady?: number;
    numberAvailable?: number;
  };
}

export interface Crd extends KubeObject {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: { name: string; served: boolean; storage: boolean }[];
  };
  status?: { conditions?: Condition[] };
}

function namespaced<T extends KubeObject>(apiVersion: string, kind: string): Kind<T> {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}

export const NAMESPACE: Kind = { ...namespaced("v1", "Namespace"), namespaced: false, watch: "cluster" };
export const NODE: Kind<Node> = { ...namespaced<Node>("v1", "Node"), namespaced: false, watch: "cluster" };
export const POD = namespaced<Pod>("v1", "Pod");
export const EVENT: Kind<Event> = { ...namespaced<Event>("v1", "Event"), watch: "never" };
export const SECRET = namespaced<DataObject>("v1", "Secret");
export const CONFIG_MAP = namespaced<DataObject>("v1", "ConfigMap");
export const CLAIM = namespaced("v1", "PersistentVolumeClaim");
export const SERVICE = namespaced<Service>("v1", "Service");
export const DAEMON_SET = namespaced<Workload>("apps/v1", "DaemonSet");
export const DEPLOYMENT = namespaced<Workload>("apps/v1", "Deployment");
export const STATEFUL_SET = namespaced<Workload>("apps/v1", "StatefulSet");
export const REPLICA_SET: Kind = { ...namespaced("apps/v1", "ReplicaSet"), metadataOnly: true };
export const CONTROLLER_REVISION = namespaced<KubeObject & { revision: number }>("apps/v1", "ControllerRevision");
export const STORAGE_CLASS: Kind = {
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  plural: "storageclasses",
  namespaced: false,
};
export const CRD: Kind<Crd> = {
  ...namespaced<Crd>("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
  namespaced: false,
};

/** The kind of a workload; undefined for any other object. */
export function workloadKind(object: Pick<KubeObject, "apiVersion" | "kind">): Kind<Workload> | undefined {
  return [DAEMON_SET, DEPLOYMENT, STATEFUL_SET].find(
    ({ apiVersion, kind }) => apiVersion === object.apiVersion && kind === object.kind,
  );
}
