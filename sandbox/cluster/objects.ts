// What a bare cluster holds before Keelson runs.
import { isIpv6, type Settings } from "../options.ts";
import { AWAITS_NETWORK } from "./stages.ts";

const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";
export const PROVISIONER = "sandbox.keelson.dev/volumes";

/** What an installer gives a node, fake or real. Nodes count from 1. */
export function nodeRole(number: number, settings: Pick<Settings, "taintedControlPlane">) {
  const name = `node-${number}`;
  const tainted = settings.taintedControlPlane && number === 1;
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name,
      labels: {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        openvswitch: "enabled",
        ...(number <= 3 && { "openstack-control-plane": "enabled" }),
        ...(number === 1 && { [CONTROL_PLANE]: "" }),
      },
    },
    spec: { taints: tainted ? [{ key: CONTROL_PLANE, effect: "NoSchedule" }] : [] },
  };
}

/** A fake node. Its addresses are from ranges that are reserved for tests and never routed. */
export function node(number: number, settings: Pick<Settings, "podCidrs" | "taintedControlPlane">, version: string) {
  const role = nodeRole(number, settings);
  const addresses = settings.podCidrs.map((cidr) => ({
    type: "InternalIP",
    address: isIpv6(cidr) ? `2001:db8::${number.toString(16)}` : `198.18.${number >> 8}.${number & 255}`,
  }));
  return {
    ...role,
    status: {
      addresses: [...addresses, { type: "Hostname", address: role.metadata.name }],
      nodeInfo: { kubeletVersion: version, operatingSystem: "linux", architecture: "amd64", osImage: "kwok" },
    },
  };
}

export const storageClass = {
  metadata: { name: "general", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  provisioner: PROVISIONER,
};

export function dnsDeployment({ network }: Settings) {
  const labels = { "k8s-app": "kube-dns" };
  return {
    metadata: { name: "coredns", labels },
    spec: {
      replicas: 2,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: network ? {} : { [AWAITS_NETWORK]: "true" } },
        spec: {
          tolerations: [{ key: CONTROL_PLANE, effect: "NoSchedule" }],
          containers: [{ name: "coredns", image: "registry.k8s.io/coredns/coredns:v1.12.1" }],
        },
      },
    },
  };
}
