// What is wrong between the keys of a CNI's config, as far as can be told without a cluster.
import { isDeepStrictEqual } from "node:util";
import { someLeaf, valueAt } from "../base/values.ts";
import { FAMILIES, ofFamily, overlaps, parseCidr, parseCidrs, podRangeFault, texts } from "./cidr.ts";
import type { CniSpec, DEFAULTS, Plugin } from "./schema.ts";
import {
  blockSizeFor,
  CALICO_POOLS,
  ciliumPool,
  FLANNEL_RANGE,
  isOpaque,
  poolsInValues,
  typedSettings,
} from "./typed-keys.ts";

interface Fault {
  path: (string | number)[];
  message: string;
}

const OWN_KEYS: Record<Plugin, (keyof CniSpec)[]> = {
  cilium: ["preset", "ipam", "hubbleSecretRepair"],
  calico: ["encapsulation", "blockSize", "crdChart"],
  flannel: ["backend"],
};

const when = (broken: boolean, path: Fault["path"], message: string): Fault[] => (broken ? [{ path, message }] : []);

function foreignKeys(spec: CniSpec): Fault[] {
  return Object.entries(OWN_KEYS)
    .filter(([plugin]) => plugin !== spec.plugin)
    .flatMap(([plugin, keys]) =>
      keys.flatMap((key) =>
        when(spec[key] !== undefined, [key], `is for ${plugin} only, and plugin is ${spec.plugin}; remove it`),
      ),
    );
}

/** A fault where `values` hold something else at `path` than the typed key says. */
function contradiction(spec: CniSpec, key: keyof CniSpec, path: Fault["path"], typed: unknown): Fault[] {
  const stated = valueAt(spec.values, path);
  if (stated === undefined || typed === undefined || someLeaf(stated, isOpaque)) return [];
  const comparable = (value: unknown) => (key === "podCidr" ? texts(parseCidrs(value)) : value);
  const message = `contradicts ${key}, which is ${JSON.stringify(spec[key])}; remove one of them`;
  return when(!isDeepStrictEqual(comparable(stated), comparable(typed)), ["values", ...path], message);
}

function rangeFaults(spec: CniSpec): Fault[] {
  const ranges = parseCidrs(spec.podCidr);
  return ranges.flatMap((range, index) => {
    const earlier = ranges.slice(0, index).find((other) => overlaps(range, other));
    return when(earlier !== undefined, ["podCidr", index], `overlaps ${earlier?.text}; list each range once`);
  });
}

/** Ranges in `values` reach the agents unchecked by any chart, and a bad one stops them all. */
function rangesInValues(spec: CniSpec, paths: Fault["path"][]): Fault[] {
  return paths.flatMap((path) => {
    const words = [valueAt(spec.values, path)]
      .flat()
      .flatMap((item) => (typeof item === "string" ? (item.match(/\S+/g) ?? []) : []));
    const bad = words.find((word) => parseCidr(word) === undefined);
    return bad === undefined ? [] : [{ path: ["values", ...path], message: podRangeFault(bad) ?? "" }];
  });
}

function ciliumFaults(spec: CniSpec): Fault[] {
  const ranges = parseCidrs(spec.podCidr);
  const switchedOff = FAMILIES.flatMap((family) =>
    when(
      ofFamily(ranges, family).length > 0 && valueAt(spec.values, [`ipv${family}`, "enabled"]) === false,
      ["values", `ipv${family}`, "enabled"],
      `contradicts podCidr, which has an IPv${family} range; remove one of them`,
    ),
  );
  return [...switchedOff, ...rangesInValues(spec, FAMILIES.map(ciliumPool))];
}

function flannelFaults(spec: CniSpec): Fault[] {
  const ranges = parseCidrs(spec.podCidr);
  const doubled = FAMILIES.some((family) => ofFamily(ranges, family).length > 1);
  const udpOverIpv6 = spec.backend === "udp" && ofFamily(ranges, 6).length > 0;
  return [
    ...when(doubled, ["podCidr"], "must hold at most one IPv4 and one IPv6 range for flannel"),
    ...when(udpOverIpv6, ["backend"], "carries IPv4 only; use vxlan, host-gw or wireguard with an IPv6 podCidr"),
    ...rangesInValues(spec, [[FLANNEL_RANGE[4]], [FLANNEL_RANGE[6]]]),
  ];
}

function calicoPoolContradictions(spec: CniSpec): Fault[] {
  const pools = poolsInValues(spec);
  if (pools === undefined || pools.some(({ cidr }) => isOpaque(cidr))) return [];
  const sorted = (value: unknown) => texts(parseCidrs(value)).sort();
  const otherRanges = !isDeepStrictEqual(sorted(pools.map(({ cidr }) => cidr)), sorted(spec.podCidr));
  const message = `contradicts podCidr, which is ${JSON.stringify(spec.podCidr)}; remove one of them`;
  return [
    ...when(spec.podCidr !== undefined && otherRanges, ["values", ...CALICO_POOLS], message),
    ...pools.flatMap(({ cidr }, index) => {
      const at = (field: string) => [...CALICO_POOLS, index, field];
      return [
        ...when(parseCidr(cidr) === undefined, ["values", ...at("cidr")], "must be a CIDR, such as 10.244.0.0/16"),
        ...contradiction(spec, "encapsulation", at("encapsulation"), spec.encapsulation),
        ...contradiction(spec, "blockSize", at("blockSize"), blockSizeFor(spec, parseCidr(cidr)?.family ?? 4)),
      ];
    }),
  ];
}

function calicoFaults(spec: CniSpec, defaults: typeof DEFAULTS): Fault[] {
  const ranges = parseCidrs(poolsInValues(spec)?.map(({ cidr }) => cidr) ?? spec.podCidr ?? defaults.podCidr);
  const sizes = [spec.blockSize ?? []].flat();
  const usedSizes = FAMILIES.filter((family) => blockSizeFor(spec, family) && ofFamily(ranges, family).length > 0);
  const ipipOverIpv6 = (spec.encapsulation?.startsWith("IPIP") ?? false) && ofFamily(ranges, 6).length > 0;
  const tooNarrow = (poolsInValues(spec) ? [] : ranges).flatMap(({ family, prefix, text }) => {
    const size = blockSizeFor(spec, family) ?? defaults.blockSize[family];
    return when(size < prefix, ["podCidr"], `must hold at least one /${size} block, and ${text} does not; widen it`);
  });
  return [
    ...when(usedSizes.length < sizes.length, ["blockSize"], "must hold at most one size for each family in podCidr"),
    ...when(ipipOverIpv6, ["encapsulation"], "carries IPv4 only; use VXLAN, VXLANCrossSubnet or None with IPv6"),
    ...when(
      valueAt(spec.values, ["installation", "enabled"]) === false,
      ["values", "installation", "enabled"],
      "must stay true: without an Installation the operator starts no network",
    ),
    ...tooNarrow,
    ...calicoPoolContradictions(spec),
  ];
}

export function specFaults(spec: CniSpec, defaults: typeof DEFAULTS): Fault[] {
  return [
    ...foreignKeys(spec),
    ...rangeFaults(spec),
    ...typedSettings(spec).flatMap(({ key, path, value }) => contradiction(spec, key, path, value)),
    ...{ cilium: ciliumFaults, calico: calicoFaults, flannel: flannelFaults }[spec.plugin](spec, defaults),
  ];
}
