import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { valueAt } from "../../base/values.ts";
import { optionalChart } from "../../helm/schema.ts";
import type { CniPlugin } from "../plugin.ts";
import { DEFAULT_POD_CIDR, FAMILIES, ofFamily, parseCidr, parseCidrs, texts } from "../rules/cidr.ts";
import { contradiction, faultIf, isOpaque, type KeyFault } from "../rules/validation.ts";
import type { CniSpec } from "../schema.ts";
import { CALICO_AGENT } from "./kinds.ts";
import { blockSizeFor, CALICO_POOLS, POOL_DEFAULTS, poolsInValues } from "./pools.ts";

/** The chart that holds Calico's CRDs from 3.32 on. */
export const CALICO_CRD_CHART = "crd.projectcalico.org.v1";
/** The one for a Calico that keeps its data in projectcalico.org/v3 CRDs. */
export const CALICO_V3_CRD_CHART = "projectcalico.org.v3";

const BLOCK_CURE = "must be 20 to 32 for IPv4 or 116 to 128 for IPv6, or a list with one of each";

const blockSize = z
  .int()
  .refine((size) => (size >= 20 && size <= 32) || (size >= 116 && size <= 128), { error: BLOCK_CURE, abort: true });

const keys = {
  encapsulation: z
    .enum(["VXLANCrossSubnet", "VXLAN", "IPIPCrossSubnet", "IPIP", "None"])
    .optional()
    .describe(`Calico only: how pod traffic crosses between nodes. Default: ${POOL_DEFAULTS.encapsulation}.`),
  blockSize: z
    .union([blockSize, z.array(blockSize).min(1, BLOCK_CURE)], { error: BLOCK_CURE })
    .optional()
    .describe(
      "Calico only: the prefix length of a node's address blocks, or a list for dual stack. " +
        `Default: ${POOL_DEFAULTS.blockSize[4]} for IPv4 and ${POOL_DEFAULTS.blockSize[6]} for IPv6.`,
    ),
  crdChart: optionalChart
    .unwrap()
    .optional()
    .describe(
      `Calico 3.32 and later: the chart with the CRDs. Default: ${CALICO_CRD_CHART}, or ${CALICO_V3_CRD_CHART} where the cluster has those, from beside chart.`,
    ),
};

export type CalicoSpec = CniSpec & z.output<z.ZodObject<typeof keys>>;

function calicoPoolContradictions(spec: CalicoSpec): KeyFault[] {
  const pools = poolsInValues(spec);
  if (pools === undefined || pools.some(({ cidr }) => isOpaque(cidr))) return [];
  const sorted = (value: unknown) => texts(parseCidrs(value)).sort();
  const otherRanges = !isDeepStrictEqual(sorted(pools.map(({ cidr }) => cidr)), sorted(spec.podCidr));
  const message = `contradicts podCidr, which is ${JSON.stringify(spec.podCidr)}; remove one of them`;
  return [
    ...faultIf(spec.podCidr !== undefined && otherRanges, ["values", ...CALICO_POOLS], message),
    ...pools.flatMap(({ cidr }, index) => {
      const at = (field: string) => [...CALICO_POOLS, index, field];
      return [
        ...faultIf(parseCidr(cidr) === undefined, ["values", ...at("cidr")], "must be a CIDR, such as 10.244.0.0/16"),
        ...contradiction(spec, "encapsulation", at("encapsulation"), spec.encapsulation),
        ...contradiction(spec, "blockSize", at("blockSize"), blockSizeFor(spec, parseCidr(cidr)?.family ?? 4)),
      ];
    }),
  ];
}

function calicoFaults(spec: CalicoSpec): KeyFault[] {
  const ranges = parseCidrs(poolsInValues(spec)?.map(({ cidr }) => cidr) ?? spec.podCidr ?? DEFAULT_POD_CIDR);
  const sizes = [spec.blockSize ?? []].flat();
  const usedSizes = FAMILIES.filter((family) => blockSizeFor(spec, family) && ofFamily(ranges, family).length > 0);
  const ipipOverIpv6 = (spec.encapsulation?.startsWith("IPIP") ?? false) && ofFamily(ranges, 6).length > 0;
  const tooNarrow = (poolsInValues(spec) ? [] : ranges).flatMap(({ family, prefix, text }) => {
    const size = blockSizeFor(spec, family) ?? POOL_DEFAULTS.blockSize[family];
    return faultIf(size < prefix, ["podCidr"], `must hold at least one /${size} block, and ${text} does not; widen it`);
  });
  return [
    ...faultIf(usedSizes.length < sizes.length, ["blockSize"], "must hold at most one size for each family in podCidr"),
    ...faultIf(ipipOverIpv6, ["encapsulation"], "carries IPv4 only; use VXLAN, VXLANCrossSubnet or None with IPv6"),
    ...faultIf(
      valueAt(spec.values, ["installation", "enabled"]) === false,
      ["values", "installation", "enabled"],
      "must stay true: without an Installation the operator starts no network",
    ),
    ...tooNarrow,
    ...calicoPoolContradictions(spec),
  ];
}

export const calico: CniPlugin<"calico"> = {
  name: "calico",
  namespace: "tigera-operator",
  chart: { repo: "https://docs.tigera.io/calico/charts", name: "tigera-operator", version: "v3.32.1" },
  keys,
  faults: calicoFaults,
  agents: CALICO_AGENT,
  agentPattern: /^calico-node$/,
  operatorLabels: { "k8s-app": "tigera-operator" },
  policyKinds: ["crd.projectcalico.org", "projectcalico.org"].flatMap((group) =>
    ["NetworkPolicy", "GlobalNetworkPolicy"].map((kind) => ({ group, kind })),
  ),
  advice: async (...args) => (await import("./survey.ts")).calicoAdvice(...args),
  survey: async (...args) => (await import("./survey.ts")).surveyCalico(...args),
};
