import { isDeferred } from "../../base/secrets.ts";
import { fromSettings, mergeValues, revealed, type Values, valueAt } from "../../base/values.ts";
import { FAMILIES, ofFamily, parseCidrs } from "../cidr.ts";
import { type CniSpec, DEFAULTS } from "../schema.ts";
import { ciliumPool, statedIpam, typedValues } from "../typed-keys.ts";

// Talos lets no workload load kernel modules, so SYS_MODULE is missing from both lists.
const TALOS_CAPABILITIES = {
  ciliumAgent: [
    "CHOWN",
    "KILL",
    "NET_ADMIN",
    "NET_RAW",
    "IPC_LOCK",
    "SYS_ADMIN",
    "SYS_RESOURCE",
    "DAC_OVERRIDE",
    "FOWNER",
    "SETGID",
    "SETUID",
  ],
  cleanCiliumState: ["NET_ADMIN", "SYS_ADMIN", "SYS_RESOURCE"],
};

/** Charts take both the boolean and the text. */
function textAt(values: Values, path: string[]): string | undefined {
  const value = revealed(valueAt(values, path));
  return isDeferred(value) ? undefined : String(value);
}

export const isOn = (values: Values, ...path: string[]): boolean => textAt(values, path) === "true";
export const isOff = (values: Values, ...path: string[]): boolean => textAt(values, path) === "false";

const PRESETS: Record<NonNullable<CniSpec["preset"]>, (values: Values) => Values> = {
  talos: (values) => ({
    ipam: { mode: "kubernetes" },
    cgroup: { autoMount: { enabled: false }, hostRoot: "/sys/fs/cgroup" },
    securityContext: { capabilities: TALOS_CAPABILITIES },
    // KubePrism, the API server's proxy on every Talos node.
    kubeProxyReplacement: true,
    k8sServiceHost: "localhost",
    k8sServicePort: 7445,
    // Talos forwards DNS through the host, which eBPF host routing would bypass.
    ...(isOn(values, "bpf", "masquerade") && { bpf: { hostLegacyRouting: true } }),
  }),
  k3s: (values) => ({
    ipam: { mode: "cluster-pool", operator: { clusterPoolIPv4PodCIDRList: ["10.42.0.0/16"] } },
    // Every k3s node, server or agent, reaches the API server on this port.
    ...(isOn(values, "kubeProxyReplacement") && { k8sServiceHost: "127.0.0.1", k8sServicePort: 6444 }),
  }),
  // The API server's address comes from the cluster.
  kubeadm: () => ({ kubeProxyReplacement: true }),
};

/** All that the user stated: the preset, then the typed keys and the values. */
export function ciliumValues(spec: CniSpec): Values {
  return mergeValues(spec.preset && PRESETS[spec.preset](spec.values), typedValues(spec), spec.values);
}

/** The defaults that do not depend on the cluster. */
export function ciliumDefaults(spec: CniSpec): Values {
  const ranges = parseCidrs(spec.podCidr);
  const [ipv4, ipv6] = FAMILIES.map((family) => ofFamily(ranges, family).length > 0);
  const needsPool =
    statedIpam(spec) === "cluster-pool" && ranges.length === 0 && !isOff(spec.values, "ipv4", "enabled");
  return mergeValues(
    { ipam: { mode: DEFAULTS.ipam } },
    needsPool ? fromSettings([{ path: ciliumPool(4), value: [DEFAULTS.podCidr] }]) : {},
    ipv6 ? { ipv6: { enabled: true } } : {},
    ipv6 && !ipv4 ? { ipv4: { enabled: false } } : {},
  );
}
