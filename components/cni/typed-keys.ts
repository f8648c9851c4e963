// Which Helm values each typed key stands for.
import { isDeferred, SecretText } from "../base/secrets.ts";
import { fromSettings, isMap, revealed, type Values, valueAt } from "../base/values.ts";
import { FAMILIES, type Family, ofFamily, parseCidrs, texts } from "./cidr.ts";
import type { CniSpec } from "./schema.ts";

interface TypedSetting {
  key: keyof CniSpec;
  path: string[];
  value: unknown;
}

export const CALICO_POOLS = ["installation", "calicoNetwork", "ipPools"];
export const FLANNEL_RANGE = { 4: "podCidr", 6: "podCidrv6" } as const;
export const ciliumPool = (family: Family): string[] => ["ipam", "operator", `clusterPoolIPv${family}PodCIDRList`];

/** Whether a value is there but cannot be read yet, or must not be printed. */
export const isOpaque = (value: unknown): boolean => isDeferred(value) || value instanceof SecretText;

/** The IPAM mode that the user chose, by key, by values or by preset. */
export function statedIpam(spec: CniSpec): unknown {
  const inValues = revealed(valueAt(spec.values, ["ipam", "mode"]));
  return spec.ipam ?? inValues ?? (spec.preset === "k3s" ? "cluster-pool" : undefined);
}

export function blockSizeFor(spec: CniSpec, family: Family): number | undefined {
  return [spec.blockSize ?? []].flat().find((size) => size > 32 === (family === 6));
}

/** Calico's pools where `values` spell them out. */
export function poolsInValues(spec: CniSpec): Values[] | undefined {
  const pools = valueAt(spec.values, CALICO_POOLS);
  return Array.isArray(pools) ? pools.filter(isMap) : undefined;
}

function ciliumSettings(spec: CniSpec): TypedSetting[] {
  const settings: TypedSetting[] = spec.ipam ? [{ key: "ipam", path: ["ipam", "mode"], value: spec.ipam }] : [];
  if (statedIpam(spec) !== "cluster-pool") return settings;
  for (const family of FAMILIES) {
    const value = texts(ofFamily(parseCidrs(spec.podCidr), family));
    if (value.length > 0) settings.push({ key: "podCidr", path: ciliumPool(family), value });
  }
  return settings;
}

function flannelSettings(spec: CniSpec): TypedSetting[] {
  const ranges = parseCidrs(spec.podCidr);
  const settings = (ranges.length > 0 ? FAMILIES : []).map(
    (family): TypedSetting => ({
      key: "podCidr",
      path: [FLANNEL_RANGE[family]],
      value: ofFamily(ranges, family)[0]?.text ?? "",
    }),
  );
  return spec.backend ? [...settings, { key: "backend", path: ["flannel", "backend"], value: spec.backend }] : settings;
}

/** Calico has none: its typed keys are fields of the pools, which are one list. */
export function typedSettings(spec: CniSpec): TypedSetting[] {
  return { cilium: ciliumSettings, flannel: flannelSettings, calico: () => [] }[spec.plugin](spec);
}

export function typedValues(spec: CniSpec): Values {
  return fromSettings(typedSettings(spec));
}
