import { z } from "zod";
import { valueAt } from "../../base/values.ts";
import type { CniPlugin } from "../plugin.ts";
import { FAMILIES, ofFamily, parseCidrs } from "../rules/cidr.ts";
import { contradictions, faultIf, type KeyFault, rangesInValues } from "../rules/validation.ts";
import type { CniSpec } from "../schema.ts";
import { CILIUM_AGENT } from "./rules.ts";
import { CILIUM_DEFAULTS, ciliumPool, ciliumSettings } from "./values.ts";

const keys = {
  preset: z
    .enum(["talos", "k3s", "kubeadm"])
    .optional()
    .describe("Cilium only: the values that Talos, k3s, or kubeadm without kube-proxy needs."),
  ipam: z
    .enum(["kubernetes", "cluster-pool"])
    .optional()
    .describe(`Cilium only: use each node's podCIDR, or let Cilium divide podCidr. Default: ${CILIUM_DEFAULTS.ipam}.`),
  hubbleSecretRepair: z
    .enum(["auto", "always", "off"])
    .optional()
    .describe(
      "Cilium only: when to recreate the Secret hubble-server-certs: when Argo CD manages it (auto), " +
        `also when an earlier repair did not make it (always), or never (off). Default: ${CILIUM_DEFAULTS.hubbleSecretRepair}.`,
    ),
};

export type CiliumSpec = CniSpec & z.output<z.ZodObject<typeof keys>>;

function ciliumFaults(spec: CiliumSpec): KeyFault[] {
  const ranges = parseCidrs(spec.podCidr);
  const switchedOff = FAMILIES.flatMap((family) =>
    faultIf(
      ofFamily(ranges, family).length > 0 && valueAt(spec.values, [`ipv${family}`, "enabled"]) === false,
      ["values", `ipv${family}`, "enabled"],
      `contradicts podCidr, which has an IPv${family} range; remove one of them`,
    ),
  );
  return [
    ...contradictions(spec, ciliumSettings(spec)),
    ...switchedOff,
    ...rangesInValues(spec, FAMILIES.map(ciliumPool)),
  ];
}

export const cilium: CniPlugin<"cilium"> = {
  name: "cilium",
  namespace: "kube-system",
  chart: { repo: "https://helm.cilium.io", name: "cilium", version: "1.19.4" },
  keys,
  faults: ciliumFaults,
  agents: { name: CILIUM_AGENT },
  agentPattern: /^cilium$/,
  oneMinorAtATime: true,
  policyKinds: ["CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"].map((kind) => ({ group: "cilium.io", kind })),
  isChainedTo: async (...args) => (await import("./survey.ts")).isCiliumChainedTo(...args),
  advice: async (...args) => (await import("./survey.ts")).ciliumAdvice(...args),
  survey: async (...args) => (await import("./survey.ts")).surveyCilium(...args),
};
