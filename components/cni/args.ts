import type { AddonArgs, GuardOf } from "../config/schema.ts";
import type { ChartValuesArgs } from "../helm/schema.ts";
import type { CniSpec } from "./schema.ts";

/** The keys of `keelson:cni`. */
export interface CniArgs extends AddonArgs<GuardOf<CniSpec>>, ChartValuesArgs {
  plugin: CniSpec["plugin"];
  /** The pods' address range, or a list for dual stack. Cilium with `ipam: "kubernetes"` only checks it against the nodes. */
  podCidr?: string | string[] | undefined;
  /** The Helm release's name. Default: the plugin's. */
  release?: string | undefined;
  /** Default: `kube-system`, `tigera-operator` or `kube-flannel`. */
  namespace?: string | undefined;
  /** Cilium: the values that Talos, k3s, or kubeadm without kube-proxy needs. */
  preset?: CniSpec["preset"];
  /** Cilium: use each node's own range (the default), or let Cilium divide `podCidr`. */
  ipam?: CniSpec["ipam"];
  /** Cilium: when to recreate `hubble-server-certs`. Default: `auto`, when Argo CD manages it. */
  hubbleSecretRepair?: CniSpec["hubbleSecretRepair"];
  /** Calico: how pod traffic crosses between nodes. Default: `VXLANCrossSubnet`. */
  encapsulation?: CniSpec["encapsulation"];
  /** Calico: the prefix length of a node's address blocks, or a list for dual stack. */
  blockSize?: CniSpec["blockSize"];
  /** Calico 3.32 and later: the chart with the CRDs. Default: the one beside `chart`. */
  crdChart?: CniSpec["crdChart"];
  /** flannel. Default: `host-gw`, which needs all nodes on one layer 2 network. */
  backend?: CniSpec["backend"];
}
