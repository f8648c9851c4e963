import { stringify } from "yaml";
import type { Values } from "../common/values.ts";

/** Keys as they go into a stack file, on lines of their own. */
export function asKeys(keys: Values): string {
  return `\n${stringify(keys, { version: "1.1", lineWidth: 0 }).trimEnd().replace(/^/gm, "  ")}`;
}
