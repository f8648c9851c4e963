// Cilium's addressing and what is fixed about it, from Helm values and from the agents' live ConfigMap.

import { isDeepStrictEqual } from "node:util";
import { type Finding, refusal } from "../../base/findings.ts";
import { type Values, valueAt } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import type { Addressing, Pool } from "../rules/addresses.ts";
import { fixedPools, fixedSetting } from "../rules/changes.ts";
import { FAMILIES, type Family, parseCidrs } from "../rules/cidr.ts";
import { isOpaque } from "../rules/validation.ts";
import { ciliumPool, isOff, isOn } from "./values.ts";

export const CILIUM_AGENT = "cilium";
export const CILIUM_CONFIG = "cilium-config";

interface CiliumAddressing extends Addressing {
  ipam: string | undefined;
}

/** What the chart uses where values say nothing. */
export const CHART_POOL = { 4: { ranges: "10.0.0.0/8", mask: 24 }, 6: { ranges: "fd00::/104", mask: 120 } };

export const maskKey = (family: Family) => ["ipam", "operator", `clusterPoolIPv${family}MaskSize`];

function addressingOf(ipam: unknown, families: Family[], pool: (family: Family) => [ranges: unknown, mask: unknown]) {
  const poolsOf = (family: Family): Pool[] => {
    const [ranges, mask] = pool(family);
    const blockSize = Number.parseInt(String(mask ?? CHART_POOL[family].mask), 10) || undefined;
    return parseCidrs(ranges ?? CHART_POOL[family].ranges).map((range) => ({ range, blockSize }));
  };
  return {
    ipam: typeof ipam === "string" ? ipam : undefined,
    pools: ipam === "cluster-pool" ? families.flatMap(poolsOf) : [],
    nodeFamilies: ipam === "kubernetes" ? families : [],
  };
}

/** For where the chart cannot be rendered ahead. */
export function ciliumAddressing(values: Values, podCidr: unknown): CiliumAddressing {
  const families = FAMILIES.filter((family) =>
    family === 4 ? !isOff(values, "ipv4", "enabled") : isOn(values, "ipv6", "enabled"),
  );
  const mode = valueAt(values, ["ipam", "mode"]);
  const addressing = addressingOf(mode, families, (family) => {
    const mask = valueAt(values, maskKey(family));
    return [valueAt(values, ciliumPool(family)), isOpaque(mask) ? "" : mask];
  });
  return withPodCidr(addressing, podCidr);
}

/** Outside cluster-pool mode, `podCidr` is what the user says that the pods' addresses lie in. */
export function withPodCidr(addressing: CiliumAddressing, podCidr: unknown): CiliumAddressing {
  return addressing.ipam === "cluster-pool"
    ? addressing
    : { ...addressing, pools: parseCidrs(podCidr).map((range) => ({ range })) };
}

/** Takes the data of the ConfigMap cilium-config. */
export function liveCiliumAddressing(config: Record<string, string>): CiliumAddressing {
  const families = FAMILIES.filter((family) => String(config[`enable-ipv${family}`] ?? family === 4) === "true");
  return addressingOf(config.ipam, families, (family) => [
    config[`cluster-pool-ipv${family}-cidr`],
    config[`cluster-pool-ipv${family}-mask-size`],
  ]);
}

export function ciliumChanges(live: CiliumAddressing, wanted: CiliumAddressing): Finding[] {
  if (live.ipam !== wanted.ipam) {
    const key = live.ipam === "kubernetes" || live.ipam === "cluster-pool" ? "ipam" : "values.ipam.mode";
    const pool = live.pools.length > 0 ? ` and podCidr to ${live.pools.map(({ range }) => range.text).join(", ")}` : "";
    return fixedSetting("Cilium's IPAM mode", live.ipam, wanted.ipam, `set ${key} to ${live.ipam}${pool}`);
  }
  return fixedPools("Cilium's", live.pools, wanted.pools, ({ range }) => `values.${maskKey(range.family).join(".")}`);
}

/** Without a Helm release nothing records the values that a running Cilium was made with, so its config must tell. */
export function changedByAdoption(live: Record<string, string>, wanted: Record<string, unknown>): Finding[] {
  const changed = Object.keys(wanted).filter((key) => key in live && live[key] !== String(wanted[key] ?? ""));
  if (changed.length === 0) return [];
  const message =
    `Adopting this Cilium would change ${some(changed)} in its ${CILIUM_CONFIG}. ` +
    "Give the values that it was rendered with.";
  return [refusal(message, "adopt-changes")];
}

/** Takes the data of two ConfigMaps. Versions of Helm differ in which empty settings they render. */
export function sameSettings(a: Values = {}, b: Values = {}): boolean {
  const set = (data: Values) => Object.fromEntries(Object.entries(data).filter(([, value]) => (value ?? "") !== ""));
  return isDeepStrictEqual(set(a), set(b));
}
