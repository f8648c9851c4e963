import type { z } from "zod";
import type { cniSchema } from "./schema.ts";

type Keys = z.input<typeof cniSchema>;

/** The keys of `keelson:cni`. docs/network.md explains them, and docs/reference.md gives their defaults. */
export interface CniArgs extends Keys {
  /** The pod network to install. It cannot be changed on a live cluster. */
  plugin: Keys["plugin"];
  /** The pods' address range, or a list for dual stack. */
  podCidr?: Keys["podCidr"];
  /** Where the chart comes from: `{ repo, name, version }`, `{ name: "oci://…", version }` or `{ path }`. */
  chart?: Keys["chart"];
  /** YAML files of Helm values, relative to the program. Later files win. */
  valuesFiles?: Keys["valuesFiles"];
  /** Helm values, merged over the preset and the files: maps merge, lists replace. */
  values?: Keys["values"];
  /** The Helm release's name, where it is not the plugin's. */
  release?: Keys["release"];
  /** The release's namespace, where it is not the plugin's usual one. */
  namespace?: Keys["namespace"];
  /** Cilium only: the values that Talos, k3s, or kubeadm without kube-proxy needs. */
  preset?: Keys["preset"];
  /** Cilium only: use each node's podCIDR, or let Cilium divide `podCidr`. */
  ipam?: Keys["ipam"];
  /** Cilium only: when to recreate the Secret hubble-server-certs. */
  hubbleSecretRepair?: Keys["hubbleSecretRepair"];
  /** Calico only: how pod traffic crosses between nodes. */
  encapsulation?: Keys["encapsulation"];
  /** Calico only: the prefix length of a node's address blocks, or a list for dual stack. */
  blockSize?: Keys["blockSize"];
  /** Calico 3.32 and later: the chart with the CRDs, where it is not beside `chart`. */
  crdChart?: Keys["crdChart"];
  /** flannel only: how pod traffic crosses between nodes. */
  backend?: Keys["backend"];
}
