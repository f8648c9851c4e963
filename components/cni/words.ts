import { stringify } from "yaml";
import type { Values } from "../common/values.ts";

const SHOWN = 5;

/** A list that stays short on a large cluster. */
export function some(items: readonly string[]): string {
  const rest = items.length - SHOWN;
  return items.slice(0, SHOWN).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

export function count(amount: number | bigint, noun: string): string {
  return `${amount} ${noun}${Number(amount) === 1 ? "" : "s"}`;
}

/** Keys as they go into a stack file, on lines of their own. */
export function asKeys(keys: Values): string {
  return `\n${stringify(keys, { version: "1.1", lineWidth: 0 }).trimEnd().replace(/^/gm, "  ")}`;
}
