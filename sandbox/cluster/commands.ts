// The command line of each control-plane part. Paths are relative to the sandbox's directory.
import { ROUTER } from "../nodes/layout.ts";
import { isIpv6, type Settings, simulatesOlmV1 } from "../options.ts";

/** A Unix socket in the sandbox's directory: etcd checks no credentials, so it gets no port. */
const ETCD_SOCKET = "unix://etcd.sock:0";
const ETCD_PEER_SOCKET = "unix://etcd-peer.sock:0";

const CONTROLLERS = [
  "clusterrole-aggregation",
  "daemonset",
  "deployment",
  "endpoint",
  "garbagecollector",
  "job",
  "namespace",
  "nodeipam",
  "persistentvolume-binder",
  "podgc",
  "replicaset",
  "serviceaccount",
  "serviceaccount-token",
  "statefulset",
];

const REAL_NODE_CONTROLLERS = [
  "endpointslice",
  "nodelifecycle",
  "root-ca-cert-publisher",
  "taint-eviction-controller",
  "ttl-after-finished",
];

const CLIENT_FLAGS = [
  "--kubeconfig=system.kubeconfig",
  "--leader-elect=false",
  "--secure-port=0",
  "--kube-api-qps=2000",
  "--kube-api-burst=4000",
];

export const etcdFlags = (): string[] => [
  "--data-dir=etcd",
  `--listen-client-urls=${ETCD_SOCKET}`,
  `--advertise-client-urls=${ETCD_SOCKET}`,
  `--listen-peer-urls=${ETCD_PEER_SOCKET}`,
  `--initial-advertise-peer-urls=${ETCD_PEER_SOCKET}`,
  `--initial-cluster=default=${ETCD_PEER_SOCKET}`,
  "--enable-grpc-gateway=false",
  "--unsafe-no-fsync",
  "--snapshot-count=5000",
];

const fakeNodeFlags = ({ serviceCidrs }: Settings): string[] => [
  "--bind-address=127.0.0.1",
  `--advertise-address=${isIpv6(serviceCidrs[0] ?? "") ? "::1" : "127.0.0.1"}`,
  "--endpoint-reconciler-type=none",
  // The controllers that would undo these plugins' taints and finalizers do not run.
  "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection",
];

/** The server runs in the router's network namespace, and has only that one's addresses. */
const REAL_NODE_FLAGS = [
  "--bind-address=0.0.0.0",
  `--advertise-address=${ROUTER}`,
  "--kubelet-preferred-address-types=InternalIP",
  "--disable-admission-plugins=StorageObjectInUseProtection",
];

export const apiServerFlags = (settings: Settings, port: number): string[] => [
  `--etcd-servers=${ETCD_SOCKET}`,
  ...(settings.real ? REAL_NODE_FLAGS : fakeNodeFlags(settings)),
  `--secure-port=${port}`,
  "--cert-dir=pki",
  `--service-cluster-ip-range=${settings.serviceCidrs.join(",")}`,
  "--authorization-mode=RBAC",
  "--token-auth-file=tokens.csv",
  "--service-account-issuer=https://kubernetes.default.svc",
  "--service-account-key-file=service-accounts.key",
  "--service-account-signing-key-file=service-accounts.key",
  "--allow-privileged",
  // With the cache on, watches stall on etcd 3.4, which cannot report its progress.
  "--watch-cache=false",
  "--enable-priority-and-fairness=false",
  "--max-requests-inflight=0",
  "--max-mutating-requests-inflight=0",
  "--profiling=false",
  ...(simulatesOlmV1(settings) ? ["--egress-selector-config-file=egress.json"] : []),
  ...(settings.audit ? ["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.log"] : []),
];

/** The usual share of a pod range for each node, or a smaller one when the nodes would not fit. */
export function nodeMaskSize(cidr: string, nodes: number): number {
  const prefix = Number(cidr.split("/")[1]);
  const needed = prefix + Math.ceil(Math.log2(nodes + 1));
  // Kubernetes refuses to split a range into more than 2^16 parts.
  return Math.min(Math.max(isIpv6(cidr) ? 64 : 24, needed), prefix + 16);
}

export const controllerManagerFlags = ({ podCidrs, nodes, real }: Settings): string[] => [
  ...CLIENT_FLAGS,
  `--controllers=${[...CONTROLLERS, ...(real ? REAL_NODE_CONTROLLERS : [])].join(",")}`,
  "--node-monitor-grace-period=30s",
  "--service-account-private-key-file=service-accounts.key",
  "--root-ca-file=pki/apiserver.crt",
  "--allocate-node-cidrs",
  `--cluster-cidr=${podCidrs.join(",")}`,
  ...podCidrs.map((cidr) => `--node-cidr-mask-size-ipv${isIpv6(cidr) ? 6 : 4}=${nodeMaskSize(cidr, nodes)}`),
  "--flex-volume-plugin-dir=volume-plugins",
];

export const schedulerFlags = (): string[] => CLIENT_FLAGS;

export const kwokFlags = (): string[] => [
  "--kubeconfig=system.kubeconfig",
  "--config=kwok.yaml",
  "--manage-all-nodes",
  "--node-lease-duration-seconds=0",
];
