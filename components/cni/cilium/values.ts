import { isDeferred } from "../../base/secrets.ts";
import { fromSettings, mergeValues, revealed, type Values, valueAt } from "../../base/values.ts";
import { DEFAULT_POD_CIDR, FAMILIES, type Family, ofFamily, parseCidrs, texts } from "../rules/cidr.ts";
import type { KeySetting } from "../rules/validation.ts";
import type { CiliumSpec } from "./plugin.ts";

export const CILIUM_DEFAULTS = { ipam: "kubernetes", hubbleSecretRepair: "auto" } as const;

export const ciliumPool = (family: Family): string[] => ["ipam", "operator", `clusterPoolIPv${family}PodCIDRList`];

/** The IPAM mode that the user chose, by key, by values or by preset. */
function statedIpam(spec: CiliumSpec): unknown {
  const inValues = revealed(valueAt(spec.values, ["ipam", "mode"]));
  return spec.ipam ?? inValues ?? (spec.preset === "k3s" ? "cluster-pool" : undefined);
}

export function ciliumSettings(spec: CiliumSpec): KeySetting<CiliumSpec>[] {
  const settings: KeySetting<CiliumSpec>[] = spec.ipam
    ? [{ key: "ipam", path: ["ipam", "mode"], value: spec.ipam }]
    : [];
  if (statedIpam(spec) !== "cluster-pool") return settings;
  for (const family of FAMILIES) {
    const value = texts(ofFamily(parseCidrs(spec.podCidr), family));
    if (value.length > 0) settings.push({ key: "podCidr", path: ciliumPool(family), value });
  }
  return settings;
}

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

const PRESETS: Record<NonNullable<CiliumSpec["preset"]>, (values: Values) => Values> = {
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
export function ciliumValues(spec: CiliumSpec): Values {
  return mergeValues(spec.preset && PRESETS[spec.preset](spec.values), fromSettings(ciliumSettings(spec)), spec.values);
}

/** The defaults that do not depend on the cluster. */
export function ciliumDefaults(spec: CiliumSpec): Values {
  const ranges = parseCidrs(spec.podCidr);
  const [ipv4, ipv6] = FAMILIES.map((family) => ofFamily(ranges, family).length > 0);
  const needsPool =
    statedIpam(spec) === "cluster-pool" && ranges.length === 0 && !isOff(spec.values, "ipv4", "enabled");
  return mergeValues(
    { ipam: { mode: CILIUM_DEFAULTS.ipam } },
    needsPool ? fromSettings([{ path: ciliumPool(4), value: [DEFAULT_POD_CIDR] }]) : {},
    ipv6 ? { ipv6: { enabled: true } } : {},
    ipv6 && !ipv4 ? { ipv4: { enabled: false } } : {},
  );
}
