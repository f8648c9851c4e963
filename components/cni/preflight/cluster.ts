// What every plugin's guards need to know about the cluster.

import { CONFIG_MAP, DAEMON_SET, DEPLOYMENT, NODE, SERVICE, type Workload } from "../../kube/kinds.ts";
import { type Kind, type KubeObject, type Reader, refText } from "../../kube/types.ts";
import { PLUGINS } from "../plugin.ts";
import type { ClusterAddresses } from "../rules/addresses.ts";
import { type Cidr, parseAddress, parseCidrs } from "../rules/cidr.ts";
import { findInstalled, type Installed } from "../rules/installed.ts";

const serviceCidrs = (version: string): Kind<KubeObject & { spec?: { cidrs?: string[] } }> => ({
  apiVersion: `networking.k8s.io/${version}`,
  kind: "ServiceCIDR",
  plural: "servicecidrs",
  namespaced: false,
  watch: "never",
});

export async function readInstalled(read: Reader): Promise<Installed[]> {
  const [daemonSets, operators, nodes] = await Promise.all([
    read.list(DAEMON_SET),
    Promise.all(PLUGINS.flatMap(({ operatorLabels: labels }) => (labels ? read.list(DEPLOYMENT, { labels }) : []))),
    read.list(NODE),
  ]);
  return findInstalled(daemonSets, operators.flat(), nodes);
}

/** Empty on a cluster that kubeadm did not make. */
export async function readKubeadmSubnet(read: Reader, key: "podSubnet" | "serviceSubnet"): Promise<Cidr[]> {
  const config = await read.get(CONFIG_MAP, { namespace: "kube-system", name: "kubeadm-config" });
  return parseCidrs(
    new RegExp(`^\\s*${key}:[ "']*([^\\s"']*)`, "m").exec(config?.data?.ClusterConfiguration ?? "")?.[1],
  );
}

/** Kubernetes names its service range from 1.33 on. Before that kubeadm may, or else only the Services tell. */
async function readServiceRanges(read: Reader): Promise<ClusterAddresses["taken"]> {
  const listed = async (version: string) =>
    parseCidrs((await read.list(serviceCidrs(version))).flatMap(({ spec }) => spec?.cidrs ?? []));
  for (const source of [() => listed("v1"), () => listed("v1beta1"), () => readKubeadmSubnet(read, "serviceSubnet")]) {
    const ranges = await source();
    if (ranges.length > 0) return ranges.map((range) => ({ range, what: "the service range" }));
  }
  return (await read.list(SERVICE)).flatMap(({ metadata, spec }) =>
    (spec?.clusterIPs ?? [])
      .flatMap((address) => parseAddress(address) ?? [])
      .map((range) => ({ range, what: `Service ${refText(metadata)} at` })),
  );
}

export async function readAddresses(read: Reader): Promise<ClusterAddresses> {
  const [nodes, taken] = await Promise.all([read.list(NODE), readServiceRanges(read)]);
  return {
    taken,
    nodes: nodes.map(({ metadata, spec, status }) => ({
      name: metadata.name,
      addresses: (status?.addresses ?? []).flatMap(({ address }) => parseAddress(address) ?? []),
      podCidrs: parseCidrs(spec?.podCIDRs ?? spec?.podCIDR),
    })),
  };
}

/** Distributions name their DNS workload as they like, but label it in one of these ways. A tenant's is elsewhere. */
const KUBE_DNS = "k8s-app in (kube-dns,coredns)";
const DNS = [
  { kind: { ...DEPLOYMENT, selector: KUBE_DNS }, namespace: "kube-system" },
  { kind: { ...DAEMON_SET, selector: KUBE_DNS }, namespace: "kube-system" },
  { kind: { ...DAEMON_SET, selector: "dns.operator.openshift.io/owning-dns=default" }, namespace: "openshift-dns" },
];

export async function readDns(read: Reader): Promise<Workload[]> {
  return (await Promise.all(DNS.map(({ kind, namespace }) => read.list(kind, { namespace })))).flat();
}
