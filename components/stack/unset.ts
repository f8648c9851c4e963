import type { z } from "zod";
import { isMap, type Path, type Values } from "../base/values.ts";

function unwrapped(schema: z.ZodType): z.ZodType {
  return "innerType" in schema.def ? unwrapped(schema.def.innerType as z.ZodType) : schema;
}

function fieldOf(schema: z.ZodType, key: string): z.ZodType | undefined {
  const { def } = unwrapped(schema);
  if ("options" in def) return (def.options as z.ZodType[]).map((option) => fieldOf(option, key)).find(Boolean);
  const shape = "shape" in def ? (def.shape as Record<string, z.ZodType>) : {};
  return Object.hasOwn(shape, key) ? shape[key] : undefined;
}

function isUnset(field: z.ZodType, item: unknown): boolean {
  return item === null || (item === "" && !field.safeParse("").success);
}

/**
 * A copy without the typed keys that are null, or empty text where that is no value. That is how a stack takes back
 * what it inherits. Free-form maps stay as they are: a null means something to Helm.
 */
export function withoutUnset(schema: z.ZodType, value: unknown): unknown {
  const { def } = unwrapped(schema);
  if (Array.isArray(value) && "element" in def)
    return value.map((item) => withoutUnset(def.element as z.ZodType, item));
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => {
      const field = fieldOf(schema, key);
      if (!field) return [[key, item]];
      return isUnset(field, item) ? [] : [[key, withoutUnset(field, item)]];
    }),
  );
}

/** Keys whose default neither moves, upgrades, widens nor removes anything. An empty variable may unset them. */
const HARMLESS = new Set([
  "timeout",
  "wait",
  "allow",
  "pollInterval",
  "displayName",
  "publisher",
  "retries",
  "retryDelay",
  "username",
  "password",
  "caFile",
  "pullSecrets",
  "privateKey",
  "knownHostsFile",
  "bastion",
  "user",
  "port",
  "sudo",
]);

/** The keys that `withoutUnset` drops and whose default means something else, each with the map that it stands in. */
export function unsetKeys(schema: z.ZodType, value: unknown, path: Path = []): { map: Values; path: Path }[] {
  const { def } = unwrapped(schema);
  if (Array.isArray(value) && "element" in def)
    return value.flatMap((item, index) => unsetKeys(def.element as z.ZodType, item, [...path, index]));
  if (!isMap(value)) return [];
  return Object.entries(value).flatMap(([key, item]) => {
    const field = fieldOf(schema, key);
    if (!field) return [];
    if (!isUnset(field, item)) return unsetKeys(field, item, [...path, key]);
    return HARMLESS.has(key) ? [] : [{ map: value, path: [...path, key] }];
  });
}
