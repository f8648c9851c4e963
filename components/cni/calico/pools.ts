// Calico's IP pools: as the config states them, and as the cluster has them.

import { isDeepStrictEqual } from "node:util";
import { type Finding, refusal } from "../../base/findings.ts";
import { fromSettings, mergeValues, revealed, type Values, valueAt } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { asKeys } from "../../config/yaml/print.ts";
import type { AddressPlan, Pool } from "../address-rules.ts";
import { type Cidr, contains, type Family, parseCidr, parseCidrs, texts } from "../cidr.ts";
import { type CniSpec, DEFAULTS } from "../schema.ts";
import { blockSizeFor, CALICO_POOLS, poolsInValues } from "../typed-keys.ts";

const familyOf = (pool: Values): Family => parseCidr(revealed(pool.cidr))?.family ?? 4;
export const sameRange = (a: Values, b: Values): boolean => parseCidr(a.cidr)?.text === parseCidr(b.cidr)?.text;

/** What the operator fills in. A pool's name is left to it too: it reuses the name of the live pool. */
function operatorDefaults(family: Family): Values {
  return {
    blockSize: DEFAULTS.blockSize[family],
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
export function calicoPools(spec: CniSpec): Values[] | undefined {
  const typed = (pool: Values) => ({
    encapsulation: spec.encapsulation,
    blockSize: blockSizeFor(spec, familyOf(pool)),
  });
  const listed = poolsInValues(spec);
  if (listed) return listed.map((pool) => mergeValues(typed(pool), pool));
  const network = valueAt(spec.values, ["installation", "cni", "type"]) ?? "Calico";
  if (network !== "Calico" && spec.podCidr === undefined) return undefined;
  return parseCidrs(spec.podCidr ?? DEFAULTS.podCidr).map(({ text: cidr, family }) =>
    mergeValues(
      { cidr, encapsulation: DEFAULTS.encapsulation, blockSize: DEFAULTS.blockSize[family] },
      typed({ cidr }),
    ),
  );
}

/** The pools are one list to Helm, so defaults within it cannot be told apart there: `changedByDefaults` does that. */
export function calicoValues(spec: CniSpec): Values {
  const pools = calicoPools(spec);
  return mergeValues(spec.values, pools && fromSettings([{ path: CALICO_POOLS, value: pools }]));
}

/** Takes an Installation's pools, or the specs of IPPools. */
export function poolsOf(pools: Values[]): Pool[] {
  return pools.flatMap(({ cidr, blockSize }) => {
    const range = parseCidr(cidr);
    return range
      ? { range, blockSize: typeof blockSize === "number" ? blockSize : DEFAULTS.blockSize[range.family] }
      : [];
  });
}

export function calicoPlan(installation: unknown, listed: Values[]): AddressPlan {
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
export function changedByDefaults(spec: CniSpec, live: Values[]): Finding[] {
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
  const strays = pools.map(({ range }) => range).filter((range) => !podSubnet.some((outer) => contains(outer, range)));
  if (podSubnet.length === 0 || strays.length === 0) return [];
  const message =
    `The pod range ${some(texts(strays))} is not within kubeadm's podSubnet ${some(texts(podSubnet))}, ` +
    "which Calico's operator insists on. Set podCidr to that subnet.";
  return [refusal(message, "node-cidrs")];
}
