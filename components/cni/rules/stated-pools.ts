// Helm passes over a value that its chart does not read, and a network's addresses cannot be corrected afterwards.

import { isDeepStrictEqual } from "node:util";
import type { Finding } from "../../base/findings.ts";
import { mapLeaves, type Path, revealed, type Values, valueAt } from "../../base/values.ts";
import { refusalUnlessLive } from "./addresses.ts";
import { type Cidr, parseCidrs } from "./cidr.ts";

export interface StatedPool {
  path: Path;
  /** As the message prints it. */
  text: string;
  range?: Cidr;
}

const POOL_KEY = /pod.?(cidr|subnet|network)|pool|^(ipv6)?network$/i;

/** The ranges under keys that speak of the pods' addresses, also where a key is misspelt or misplaced. */
export function statedPools(values: Values): StatedPool[] {
  const found: StatedPool[] = [];
  mapLeaves(values, (leaf, path) => {
    if (!path.some((step) => POOL_KEY.test(String(step)))) return;
    for (const range of parseCidrs(revealed(leaf)))
      found.push({ path, range, text: typeof leaf === "string" ? range.text : "a secret" });
  });
  return found;
}

export const isAmong = ({ range }: StatedPool, used: Cidr[]): boolean => used.some(({ text }) => text === range?.text);

/** `ignoring` is the values of the installed release, if that does without these pools too. */
export function unusedPoolFinding(
  pool: StatedPool,
  values: Values,
  ignoring: Values | undefined,
  cure: string,
): Finding {
  const key = pool.path.filter((step) => typeof step === "string").join(".");
  const live = isDeepStrictEqual(valueAt(ignoring, pool.path), revealed(valueAt(values, pool.path)));
  const message = `values.${key} states ${pool.text}, which the network does not use. ${cure}`;
  return refusalUnlessLive({ guard: "unused-pool", message, live });
}

/** Refuses each range in `values` that is not among those that the rendered chart uses. */
export function unusedPools(values: Values, used: Cidr[], installed: Values | undefined, cure: string): Finding[] {
  return statedPools(values)
    .filter((pool) => !isAmong(pool, used))
    .map((pool) => unusedPoolFinding(pool, values, installed, cure));
}
