// Whether the live Installation holds what the config states, and the patch that makes it so.
import { contains, isMap, settingsOf, type Values, valueAt } from "../../base/values.ts";
import { CALICO_POOLS, sameRange } from "./pools.ts";

/** The part of the Installation's spec that the config states, and that the chart passes on as it is. */
export function statedSpec({ installation, imagePullSecrets }: Values): Values {
  const rewritten = ["enabled", ...(imagePullSecrets ? ["imagePullSecrets"] : [])];
  return Object.fromEntries(
    Object.entries(isMap(installation) ? installation : {}).filter(([key]) => !rewritten.includes(key)),
  );
}

const isEmpty = (value: unknown): boolean =>
  value === undefined || value === null || value === "" || (Array.isArray(value) && value.length === 0);

/** The fields in which the live spec lacks what is stated. What the operator added to it does not count. */
export function lackingFields(stated: Values, live: unknown, at = "spec"): string[] {
  return settingsOf(stated).flatMap(({ path, value }) => {
    const [field, held] = [[at, ...path].join("."), valueAt(live, path)];
    // The operator answers an empty setting with its default, and ends a registry with a slash.
    if (isEmpty(value) || (field === "spec.registry" && held === `${value}/`)) return [];
    if (Array.isArray(value) && value.length !== (held as unknown[] | undefined)?.length) return [field];
    if (Array.isArray(value) && value.every(isMap))
      return value.flatMap((item, index) => lackingFields(item, valueAt(held, [index]), `${field}[${index}]`));
    return contains(held, value) ? [] : [field];
  });
}

/** A merge patch replaces a list whole, so each pool takes along what the operator filled in. */
export function installationPatch(stated: Values, live: Values): Values {
  const [wanted, running] = [stated, live].map((spec) => valueAt(spec, CALICO_POOLS.slice(1)));
  if (!Array.isArray(wanted) || !Array.isArray(running)) return stated;
  const ipPools = wanted.map((pool) => ({ ...running.find((other) => sameRange(pool, other)), ...pool }));
  return { ...stated, calicoNetwork: { ...(stated.calicoNetwork as Values), ipPools } };
}
