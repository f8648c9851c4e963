// Calico's IP pools: as the config states them, and as the cluster has them.

import { isDeepStrictEqual } from "node:util";
import { type Finding, refusal } from "../../base/findings.ts";
import { fromSettings, isMap, mergeValues, revealed, type Values, valueAt } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { asKeys } from "../../config/yaml/print.ts";
import type { Addressing, Pool } from "../rules/addresses.ts";
import { type Cidr, covers, DEFAULT_POD_CIDR, type Family, parseCidr, parseCidrs, texts } from "../rules/cidr.ts";
import type { CalicoSpec } from "./plugin.ts";

export const POOL_DEFAULTS = { encapsulation: "VXLANCrossSubnet", blockSize: { 4: 26, 6: 122 } } as const;
export const CALICO_POOLS = ["installation", "calicoNetwork", "ipPools"];

export function blockSizeFor(spec: CalicoSpec, family: Family): number | undefined {
  return [spec.blockSize ?? []].flat().find((size) => size > 32 === (family === 6));
}

/** Calico's pools where `values` spell them out. */
export function poolsInValues(spec: CalicoSpec): Values[] | undefined {
  const pools = valueAt(spec.values, CALICO_POOLS);
  return Array.isArray(pools) ? pools.filter(isMap) : undefined;
}

const familyOf = (pool: Values): Family => parseCidr(revealed(pool.cidr))?.family ?? 4;
export const sameRange = (a: Values, b: Values): boolean => parseCidr(a.cidr)?.text === parseCidr(b.cidr)?.text;

/** What the operator fills in. A pool's name is left to it too: it reuses the name of the live pool. */
function operatorDefaults(family: Family): Values {
  return {
    blockSize: POOL_DEFAULTS.blockSize[family],
    encapsulation: family === 4 ? "IPIP" : "None",
    natOutgoing: family === 4 ? "Enabled" : "Disabled",
    nodeSelector: "all()",
    allowedUses: ["Workload", "Tunnel"],
    assignmentMode: "Automatic",
    disableBGPExport: false,
    disableNewAllocations: false,
  };
}

/** Undefined where Calico only enforces policy, on a network whose addresses come from a cloud. */
export function calicoPools(spec: CalicoSpec): Values[] | undefined {
  const typed = (pool: Values) => ({
    encapsulation: spec.encapsulation,
    blockSize: blockSizeFor(spec, familyOf(pool)),
  });
  const listed = poolsInValues(spec);
  if (listed) return listed.map((pool) => mergeValues(typed(pool), pool));
  const network = valueAt(spec.values, ["installation", "cni", "type"]) ?? "Calico";
  if (network !== "Calico" && spec.podCidr === undefined) return undefined;
  return parseCidrs(spec.podCidr ?? DEFAULT_POD_CIDR).map(({ text: cidr, family }) =>
    mergeValues(
      { cidr, encapsulation: POOL_DEFAULTS.encapsulation, blockSize: POOL_DEFAULTS.blockSize[family] },
      typed({ cidr }),
    ),
  );
}

/** The pools are one list to Helm, so defaults within it cannot be told apart there: `changedByDefaults` does that. */
export function calicoValues(spec: CalicoSpec): Values {
  const pools = calicoPools(spec);
  return mergeValues(spec.values, pools && fromSettings([{ path: CALICO_POOLS, value: pools }]));
}

/** Takes an Installation's pools, or the specs of IPPools. */
export function poolsOf(pools: Values[]): Pool[] {
  return pools.flatMap(({ cidr, blockSize }) => {
    const range = parseCidr(cidr);
    return range
      ? { range, blockSize: typeof blockSize === "number" ? blockSize : POOL_DEFAULTS.blockSize[range.family] }
      : [];
  });
}

export function calicoAddressing(installation: unknown, listed: Values[]): Addressing {
  const pools = poolsOf(listed);
  const hostLocal = valueAt(installation, ["cni", "ipam", "type"]) === "HostLocal";
  return { pools, nodeFamilies: hostLocal ? pools.map(({ range }) => range.family) : [] };
}

/** The keys that describe these live pools: typed ones where they say it all. */
export function keysForPools(pools: Values[]): Values {
  const [first] = pools;
  const plain = pools.every(
    (pool) =>
      pool.encapsulation === first?.encapsulation &&
      pools.every((other) => familyOf(other) !== familyOf(pool) || other.blockSize === pool.blockSize) &&
      unusualFields(pool).every((field) => field === "encapsulation" || field === "blockSize"),
  );
  if (first === undefined || !plain) return { values: fromSettings([{ path: CALICO_POOLS, value: pools }]) };
  const oneOrAll = (items: unknown[]) => (items.length > 1 ? items : items[0]);
  return mergeValues({
    podCidr: oneOrAll(pools.map(({ cidr }) => cidr)),
    encapsulation: first.encapsulation ?? operatorDefaults(familyOf(first)).encapsulation,
    blockSize: oneOrAll([...new Set(poolsOf(pools).map(({ blockSize }) => blockSize))]),
  });
}

function unusualFields(pool: Values): string[] {
  const usual = operatorDefaults(familyOf(pool));
  return Object.keys(usual).filter((field) => field in pool && !isDeepStrictEqual(pool[field], usual[field]));
}

/** Refuses where a key that is unset would change the pools of a running Installation. */
export function changedByDefaults(spec: CalicoSpec, live: Values[]): Finding[] {
  const wanted = calicoPools(spec);
  if (poolsInValues(spec) || wanted === undefined) return [];
  const changed = wanted.flatMap((pool) => {
    const running = live.find((other) => sameRange(pool, other));
    if (running === undefined) return spec.podCidr === undefined && live.length === 0 ? ["list"] : [];
    const usual = operatorDefaults(familyOf(pool));
    return Object.keys(usual)
      .filter((field) => field !== "blockSize" && !(field === "encapsulation" && spec.encapsulation))
      .filter((field) => !isDeepStrictEqual(running[field] ?? usual[field], pool[field] ?? usual[field]));
  });
  if (changed.length === 0) return [];
  const message = `A default would change the ${some([...new Set(changed)])} of Calico's pools. To keep them, add:`;
  return [refusal(message + asKeys(keysForPools(live)), "adopt-changes")];
}

/** The operator makes no first pool outside kubeadm's podSubnet, and says so only in its status. */
export function outsideKubeadmSubnet(pools: Pool[], podSubnet: Cidr[]): Finding[] {
  const strays = pools.map(({ range }) => range).filter((range) => !podSubnet.some((outer) => covers(outer, range)));
  if (podSubnet.length === 0 || strays.length === 0) return [];
  const message =
    `The pod range ${some(texts(strays))} is not within kubeadm's podSubnet ${some(texts(podSubnet))}, ` +
    "which Calico's operator insists on. Set podCidr to that subnet.";
  return [refusal(message, "node-cidrs")];
}
