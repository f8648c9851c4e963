// Whether the live Installation holds what the config states, and the patch that makes it so.
import { isDeepStrictEqual } from "node:util";
import { isMap, type Values, valueAt } from "../../base/values.ts";
import { CALICO_POOLS } from "../typed-keys.ts";
import { sameRange } from "./pools.ts";

/** The part of the Installation's spec that the config states, and that the chart passes on as it is. */
export function statedSpec({ installation, imagePullSecrets }: Values): Values {
  const rewritten = ["enabled", ...(imagePullSecrets ? ["imagePullSecrets"] : [])];
  return Object.fromEntries(
    Object.entries(isMap(installation) ? installation : {}).filter(([key]) => !rewritten.includes(key)),
  );
}

const isEmpty = (value: unknown): boolean =>
  value === undefined || value === null || value === "" || (Array.isArray(value) && value.length === 0);

/** The paths at which the live value lacks what is stated. What the operator added to it does not count. */
export function unmet(stated: unknown, live: unknown, path = "spec"): string[] {
  if (isMap(stated))
    return Object.entries(stated).flatMap(([key, value]) => unmet(value, valueAt(live, [key]), `${path}.${key}`));
  // The operator answers an empty setting with its default.
  if (isEmpty(stated)) return [];
  if (Array.isArray(stated) && Array.isArray(live) && stated.length === live.length)
    return stated.flatMap((item, index) => unmet(item, live[index], `${path}[${index}]`));
  const completed = path === "spec.registry" && live === `${stated}/`;
  return completed || isDeepStrictEqual(stated, live) ? [] : [path];
}

/** A merge patch replaces a list whole, so each pool takes along what the operator filled in. */
export function installationPatch(stated: Values, live: Values): Values {
  const [wanted, running] = [stated, live].map((spec) => valueAt(spec, CALICO_POOLS.slice(1)));
  if (!Array.isArray(wanted) || !Array.isArray(running)) return stated;
  const ipPools = wanted.map((pool) => ({ ...running.find((other) => sameRange(pool, other)), ...pool }));
  return { ...stated, calicoNetwork: { ...(stated.calicoNetwork as Values), ipPools } };
}
