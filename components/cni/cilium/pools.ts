// Cilium reads a pool only in the IPAM mode that it belongs to, and only for an IP family that is on.
import type { Finding } from "../../base/findings.ts";
import { type Values, valueAt } from "../../base/values.ts";
import { FAMILIES, parseCidrs } from "../rules/cidr.ts";
import { isAmong, type StatedPool, statedPools, unusedPoolFinding } from "../rules/stated-pools.ts";
import { CHART_POOL, liveCiliumAddressing, maskKey } from "./rules.ts";
import { ciliumPool } from "./values.ts";

type Config = Record<string, string>;

const isUnder = ({ path }: StatedPool, key: string[]): boolean => key.every((step, index) => path[index] === step);

function isUsed(pool: StatedPool, config: Config): boolean {
  const { ipam, pools } = liveCiliumAddressing(config);
  if (pool.range === undefined) return pools.some(({ range }) => isUnder(pool, maskKey(range.family)));
  const multi = ipam === "multi-pool" ? config["auto-create-cilium-pod-ip-pools"] : undefined;
  const created = parseCidrs(multi?.split(/-cidrs:|;/));
  return isAmong(pool, [...pools.map(({ range }) => range), ...created]);
}

/** A copy of the chart's own values file states its pools, whatever mode was chosen there. */
function isChartDefault(pool: StatedPool, stated: Values): boolean {
  const isDefault = FAMILIES.some((family) => pool.text === CHART_POOL[family].ranges);
  return isDefault && valueAt(stated, ["ipam", "mode"]) !== undefined;
}

function cureFor(pool: StatedPool, ipam: string | undefined): string {
  const family = FAMILIES.find((each) => isUnder(pool, ciliumPool(each)) || isUnder(pool, maskKey(each)));
  const isMulti = pool.path.includes("autoCreateCiliumPodIPPools");
  const [needed, key] = isMulti ? ["multi-pool", "values.ipam.mode"] : ["cluster-pool", "ipam"];
  if (ipam !== needed) return `It needs ${key}: ${needed}, and the mode is ${ipam}. Set that, or remove the value.`;
  if (family === undefined) return "State the pool in podCidr, and remove the value.";
  return `Check that values.ipv${family}.enabled is true and that values.extraConfig names no other, or remove the value.`;
}

/** Takes what the user stated, and the data of cilium-config as it is rendered and as it is live. */
export function unusedCiliumPools(
  stated: Values,
  config: Config,
  live?: { config: Config | undefined; values: Values },
): Finding[] {
  const masks = FAMILIES.flatMap((family): StatedPool[] => {
    const mask = valueAt(stated, maskKey(family));
    const isOwn = ["number", "string"].includes(typeof mask) && Number(mask) !== CHART_POOL[family].mask;
    return isOwn ? [{ path: maskKey(family), text: String(mask) }] : [];
  });
  return [...statedPools(stated), ...masks]
    .filter((pool) => !isUsed(pool, config) && !isChartDefault(pool, stated))
    .map((pool) => {
      const ignoring = live?.config && isUsed(pool, live.config) ? undefined : live?.values;
      return unusedPoolFinding(pool, stated, ignoring, cureFor(pool, config.ipam));
    });
}
