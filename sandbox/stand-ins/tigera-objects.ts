// What the Tigera operator makes of an Installation.
import type { KubeObject } from "../api.ts";

export const NAMESPACE = "calico-system";

/** The Calico release that an operator release installs. Others are told by their minor version. */
const RELEASES: Record<string, string> = { "v1.36.7": "v3.29.3", "v1.38.6": "v3.30.3", "v1.42.3": "v3.32.1" };

export function calicoVersion(operatorImage: string): string {
  const tag = operatorImage.slice(operatorImage.lastIndexOf(":") + 1);
  return RELEASES[tag] ?? `v3.${Math.floor(Number(tag.split(".")[1]) / 2) + 11}.0`;
}

/** The operator writes these defaults back into the Installation. */
export function poolsWithDefaults(spec: KubeObject): KubeObject[] {
  return (spec.calicoNetwork?.ipPools ?? [{ cidr: "192.168.0.0/16" }]).map((pool: KubeObject, index: number) => {
    const ipv6 = pool.cidr.includes(":");
    return {
      name: index === 0 || ipv6 ? `default-ipv${ipv6 ? 6 : 4}-ippool` : pool.cidr.replace("/", "-"),
      blockSize: ipv6 ? 122 : 26,
      encapsulation: ipv6 ? "None" : "IPIP",
      natOutgoing: ipv6 ? "Disabled" : "Enabled",
      nodeSelector: "all()",
      allowedUses: ["Workload", "Tunnel"],
      ...pool,
    };
  });
}

export function ipPool({ name, cidr, blockSize, encapsulation, natOutgoing, nodeSelector }: KubeObject) {
  const mode = (tunnel: string) =>
    ({ [tunnel]: "Always", [`${tunnel}CrossSubnet`]: "CrossSubnet" })[encapsulation] ?? "Never";
  return {
    apiVersion: "crd.projectcalico.org/v1",
    kind: "IPPool",
    metadata: { name, labels: { "app.kubernetes.io/managed-by": "tigera-operator" } },
    spec: {
      cidr,
      blockSize,
      nodeSelector,
      ipipMode: mode("IPIP"),
      vxlanMode: mode("VXLAN"),
      natOutgoing: natOutgoing === "Enabled",
    },
  };
}

/** `calico-node` is a DaemonSet, and the rest are Deployments. */
export function workload(name: string, spec: KubeObject, version: string) {
  const labels = { "k8s-app": name };
  const agent = name === "calico-node";
  const container = {
    name,
    image: `${spec.registry ?? "quay.io/"}calico/${name.replace("calico-", "")}:${version}`,
    env: agent && spec.calicoNetwork?.mtu ? [{ name: "FELIX_VXLANMTU", value: String(spec.calicoNetwork.mtu) }] : [],
  };
  return {
    apiVersion: "apps/v1",
    kind: agent ? "DaemonSet" : "Deployment",
    metadata: { name, namespace: NAMESPACE, labels },
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: { hostNetwork: agent, tolerations: [{ operator: "Exists" }], containers: [container] },
      },
    },
  };
}

/** What keeps a workload from being available, in the operator's manner. */
export function progressOf({ kind, metadata, status = {} }: KubeObject): string | undefined {
  const subject = `${kind} "${metadata.namespace}/${metadata.name}"`;
  if (status.observedGeneration !== metadata.generation) return `${subject} update is being processed`;
  const [wanted, updated = 0, available = 0] =
    kind === "DaemonSet"
      ? [status.desiredNumberScheduled, status.updatedNumberScheduled, status.numberAvailable]
      : [status.replicas, status.updatedReplicas, status.availableReplicas];
  return wanted > 0 && updated === wanted && available === wanted
    ? undefined
    : `${subject} is not available (${updated} of ${wanted} updated, ${available} available)`;
}

export function conditionsOf(observedGeneration: number, progress?: string, degraded?: string): KubeObject[] {
  const condition = (type: string, holds: boolean, reason: string, message = "") => ({
    type,
    status: holds ? "True" : "False",
    reason: holds ? reason : "Unknown",
    message,
    observedGeneration,
    lastTransitionTime: "2026-01-01T00:00:00Z",
  });
  return [
    condition("Available", !progress && !degraded, "AllObjectsAvailable"),
    condition("Progressing", Boolean(progress), "ResourceNotReady", progress),
    condition("Degraded", Boolean(degraded), "ResourceUpdateError", degraded),
  ];
}
