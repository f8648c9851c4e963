import { z } from "zod";
import { addonKeys, dnsLabel } from "../config/schema.ts";
import { type DefaultChart, HELM_GUARDS, optionalChart, releaseName, valuesKeys } from "../helm/schema.ts";
import { podRangeFault } from "./cidr.ts";
import { specFaults } from "./schema-faults.ts";

export const PLUGINS = ["cilium", "calico", "flannel"] as const;
export type Plugin = (typeof PLUGINS)[number];

const CNI_GUARDS = [
  "second-cni",
  "plugin-change",
  "cidr-overlap",
  "cidr-too-small",
  "node-cidrs",
  "fixed-setting",
  "downgrade",
  "skip-minor",
  "operator-replicas",
] as const;
export type CniGuard = (typeof CNI_GUARDS)[number];

// The keys below stay unset in a parsed spec, so that a takeover can tell a default from a stated value.

export const DEFAULTS = {
  podCidr: "10.244.0.0/16",
  ipam: "kubernetes",
  hubbleSecretRepair: "auto",
  encapsulation: "VXLANCrossSubnet",
  blockSize: { 4: 26, 6: 122 },
  backend: "host-gw",
} as const;

export const PLUGIN_DEFAULTS: Record<Plugin, { release: string; namespace: string; chart: DefaultChart }> = {
  cilium: {
    release: "cilium",
    namespace: "kube-system",
    chart: { repo: "https://helm.cilium.io", name: "cilium", version: "1.19.4" },
  },
  calico: {
    release: "calico",
    namespace: "tigera-operator",
    chart: { repo: "https://docs.tigera.io/calico/charts", name: "tigera-operator", version: "v3.32.1" },
  },
  flannel: {
    release: "flannel",
    namespace: "kube-flannel",
    chart: { repo: "https://flannel-io.github.io/flannel", name: "flannel", version: "v0.28.9" },
  },
};

/** The chart that holds Calico's CRDs from 3.32 on. */
export const CALICO_CRD_CHART = "crd.projectcalico.org.v1";

const CIDR_CURE = "must be a CIDR such as 10.244.0.0/16, or a list of them";
const BLOCK_CURE = "must be 20 to 32 for IPv4 or 116 to 128 for IPv6, or a list with one of each";

const cidr = z.string().superRefine((text, context) => {
  const message = podRangeFault(text);
  if (message) context.addIssue({ code: "custom", message });
});

const blockSize = z
  .int()
  .refine((size) => (size >= 20 && size <= 32) || (size >= 116 && size <= 128), { error: BLOCK_CURE, abort: true });

const cniKeys = z.strictObject({
  ...addonKeys([...HELM_GUARDS, ...CNI_GUARDS]),
  plugin: z.enum(PLUGINS).describe("The pod network to install."),
  podCidr: z
    .union([cidr, z.array(cidr).min(1, CIDR_CURE)], { error: CIDR_CURE })
    .optional()
    .describe(
      `The pods' address range, or a list for dual stack. Default: ${DEFAULTS.podCidr}. ` +
        "Cilium with ipam kubernetes has no default, and only checks it against the nodes.",
    ),
  release: releaseName.optional().describe("The Helm release's name. Default: the plugin's name."),
  namespace: dnsLabel
    .optional()
    .describe("The release's namespace. Default: kube-system, tigera-operator or kube-flannel."),
  chart: optionalChart,
  ...valuesKeys,
  preset: z
    .enum(["talos", "k3s", "kubeadm"])
    .optional()
    .describe("Cilium only: the values that Talos, k3s, or kubeadm without kube-proxy needs."),
  ipam: z
    .enum(["kubernetes", "cluster-pool"])
    .optional()
    .describe(`Cilium only: use each node's podCIDR, or let Cilium divide podCidr. Default: ${DEFAULTS.ipam}.`),
  hubbleSecretRepair: z
    .enum(["auto", "always", "off"])
    .optional()
    .describe(
      "Cilium only: when to recreate the Secret hubble-server-certs: when Argo CD manages it (auto), " +
        `also when an earlier repair did not make it (always), or never (off). Default: ${DEFAULTS.hubbleSecretRepair}.`,
    ),
  encapsulation: z
    .enum(["VXLANCrossSubnet", "VXLAN", "IPIPCrossSubnet", "IPIP", "None"])
    .optional()
    .describe(`Calico only: how pod traffic crosses between nodes. Default: ${DEFAULTS.encapsulation}.`),
  blockSize: z
    .union([blockSize, z.array(blockSize).min(1, BLOCK_CURE)], { error: BLOCK_CURE })
    .optional()
    .describe(
      "Calico only: the prefix length of a node's address blocks, or a list for dual stack. " +
        `Default: ${DEFAULTS.blockSize[4]} for IPv4 and ${DEFAULTS.blockSize[6]} for IPv6.`,
    ),
  crdChart: optionalChart
    .unwrap()
    .optional()
    .describe(`Calico 3.32 and later: the chart with the CRDs. Default: ${CALICO_CRD_CHART}, from beside chart.`),
  backend: z
    .enum(["host-gw", "vxlan", "wireguard", "udp"])
    .optional()
    .describe(`flannel only: host-gw needs all nodes on one layer 2 network. Default: ${DEFAULTS.backend}.`),
});

export type CniSpec = z.output<typeof cniKeys>;

export const cniSchema = cniKeys.superRefine((spec, context) => {
  for (const fault of specFaults(spec, DEFAULTS)) context.addIssue({ code: "custom", ...fault });
});

/** Where the plugin's Helm release lives. */
export function releaseOf(spec: CniSpec): { name: string; namespace: string } {
  const { release, namespace } = PLUGIN_DEFAULTS[spec.plugin];
  return { name: spec.release ?? release, namespace: spec.namespace ?? namespace };
}
