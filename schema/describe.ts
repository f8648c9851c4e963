import { z } from "zod";
import { PREFIX, STACK_KEYS } from "../components/stack/schema.ts";

/** The parts of JSON Schema that zod writes for our schemas, and those that the editor schema adds. */
export interface Shape {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: Shape | boolean;
  items?: Shape;
  anyOf?: Shape[];
  [keyword: string]: unknown;
}

/** What users may write under each key of a stack. */
export function stackShapes(): Record<string, Shape> {
  const options = { io: "input", target: "draft-7", unrepresentable: "any" } as const;
  return Object.fromEntries(
    Object.entries(STACK_KEYS).map(([key, schema]) => {
      const { $schema: _, ...shape } = z.toJSONSchema(schema, options) as Shape;
      return [PREFIX + key, shape];
    }),
  );
}

/** For a map from names to add-ons, the shape of one add-on. */
export function entryOf({ additionalProperties: entry }: Shape): Shape | undefined {
  return typeof entry === "object" && entry.properties ? entry : undefined;
}
