// What is wrong between the keys of a CNI's config, as far as can be told without a cluster.
import { isDeepStrictEqual } from "node:util";
import { isDeferred, SecretText } from "../../base/secrets.ts";
import { someLeaf, type Values, valueAt } from "../../base/values.ts";
import type { CniPlugin } from "../plugin.ts";
import type { CniSpec } from "../schema.ts";
import { overlaps, parseCidr, parseCidrs, podRangeFault, texts } from "./cidr.ts";

export interface KeyFault {
  path: (string | number)[];
  message: string;
}

export const faultIf = (broken: boolean, path: KeyFault["path"], message: string): KeyFault[] =>
  broken ? [{ path, message }] : [];

/** A fault where `values` hold something else at `path` than the typed key says. */
export function contradiction<Spec extends CniSpec>(
  spec: Spec,
  key: keyof Spec & string,
  path: KeyFault["path"],
  typed: unknown,
): KeyFault[] {
  const stated = valueAt(spec.values, path);
  if (stated === undefined || typed === undefined || someLeaf(stated, isOpaque)) return [];
  const comparable = (value: unknown) => (key === "podCidr" ? texts(parseCidrs(value)) : value);
  const message = `contradicts ${key}, which is ${JSON.stringify(spec[key])}; remove one of them`;
  return faultIf(!isDeepStrictEqual(comparable(stated), comparable(typed)), ["values", ...path], message);
}

function rangeFaults(spec: CniSpec): KeyFault[] {
  const ranges = parseCidrs(spec.podCidr);
  return ranges.flatMap((range, index) => {
    const earlier = ranges.slice(0, index).find((other) => overlaps(range, other));
    return faultIf(earlier !== undefined, ["podCidr", index], `overlaps ${earlier?.text}; list each range once`);
  });
}

/** Ranges in `values` reach the agents unchecked by any chart, and a bad one stops them all. */
export function rangesInValues(spec: CniSpec, paths: KeyFault["path"][]): KeyFault[] {
  return paths.flatMap((path) => {
    const words = [valueAt(spec.values, path)]
      .flat()
      .flatMap((item) => (typeof item === "string" ? (item.match(/\S+/g) ?? []) : []));
    const bad = words.find((word) => parseCidr(word) === undefined);
    return bad === undefined ? [] : [{ path: ["values", ...path], message: podRangeFault(bad) ?? "" }];
  });
}

/** Whether a value is there but cannot be read yet, or must not be printed. */
export const isOpaque = (value: unknown): boolean => isDeferred(value) || value instanceof SecretText;

/** The Helm value that a key of Keelson's stands for. */
export interface KeySetting<Spec> {
  key: keyof Spec & string;
  path: string[];
  value: unknown;
}

export function contradictions<Spec extends CniSpec>(spec: Spec, settings: KeySetting<Spec>[]): KeyFault[] {
  return settings.flatMap(({ key, path, value }) => contradiction(spec, key, path, value));
}

export function specFaults(spec: CniSpec, plugin: CniPlugin, all: CniPlugin[]): KeyFault[] {
  const foreign = all
    .filter((other) => other !== plugin)
    .flatMap(({ name, keys }) =>
      Object.keys(keys).flatMap((key) =>
        faultIf(
          (spec as Values)[key] !== undefined,
          [key],
          `is for ${name} only, and plugin is ${plugin.name}; remove it`,
        ),
      ),
    );
  const unwaited = "is require, but with wait: false the network cannot be tested; change one of them";
  return [
    ...foreign,
    ...faultIf(spec.verify.mode === "require" && !spec.wait, ["verify", "mode"], unwaited),
    ...rangeFaults(spec),
    ...plugin.faults(spec),
  ];
}
