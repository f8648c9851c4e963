import type { z } from "zod";
import { isMap } from "../common/values.ts";

function unwrapped(schema: z.ZodType): z.ZodType {
  return "innerType" in schema.def ? unwrapped(schema.def.innerType as z.ZodType) : schema;
}

function fieldOf(schema: z.ZodType, key: string): z.ZodType | undefined {
  const { def } = unwrapped(schema);
  if ("options" in def) return (def.options as z.ZodType[]).map((option) => fieldOf(option, key)).find(Boolean);
  const shape = "shape" in def ? (def.shape as Record<string, z.ZodType>) : {};
  return Object.hasOwn(shape, key) ? shape[key] : undefined;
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
      return item === null || (item === "" && !field.safeParse("").success) ? [] : [[key, withoutUnset(field, item)]];
    }),
  );
}
