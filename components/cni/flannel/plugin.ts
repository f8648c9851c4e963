import { z } from "zod";
import type { CniPlugin } from "../plugin.ts";
import { FAMILIES, ofFamily, parseCidrs } from "../rules/cidr.ts";
import { contradictions, faultIf, type KeyFault, rangesInValues } from "../rules/validation.ts";
import type { CniSpec } from "../schema.ts";
import { FLANNEL_AGENT, FLANNEL_DEFAULTS, FLANNEL_RANGE, flannelSettings } from "./rules.ts";

const keys = {
  backend: z
    .enum(["host-gw", "vxlan", "wireguard", "udp"])
    .optional()
    .describe(
      `flannel only: host-gw needs all nodes on one layer 2 network. Default: ${FLANNEL_DEFAULTS.flannel.backend}.`,
    ),
};

export type FlannelSpec = CniSpec & z.output<z.ZodObject<typeof keys>>;

function flannelFaults(spec: FlannelSpec): KeyFault[] {
  const ranges = parseCidrs(spec.podCidr);
  const doubled = FAMILIES.some((family) => ofFamily(ranges, family).length > 1);
  const udpOverIpv6 = spec.backend === "udp" && ofFamily(ranges, 6).length > 0;
  return [
    ...contradictions(spec, flannelSettings(spec)),
    ...faultIf(doubled, ["podCidr"], "must hold at most one IPv4 and one IPv6 range for flannel"),
    ...faultIf(udpOverIpv6, ["backend"], "carries IPv4 only; use vxlan, host-gw or wireguard with an IPv6 podCidr"),
    ...rangesInValues(spec, [[FLANNEL_RANGE[4]], [FLANNEL_RANGE[6]]]),
  ];
}

export const flannel: CniPlugin<"flannel"> = {
  name: "flannel",
  namespace: "kube-flannel",
  chart: { repo: "https://flannel-io.github.io/flannel", name: "flannel", version: "v0.28.9" },
  keys,
  faults: flannelFaults,
  agents: { name: FLANNEL_AGENT },
  agentPattern: /^(flannel|kube-flannel(-ds(-\w+)?)?)$/,
  advice: async (...args) => (await import("./survey.ts")).flannelAdvice(...args),
  survey: async (...args) => (await import("./survey.ts")).surveyFlannel(...args),
};
