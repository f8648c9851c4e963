import type { z } from "zod";
import { isMap, mapLeaves, type Path, valueAt } from "../base/values.ts";
import { ConfigError, collecting, type Fault, keyText, type Sourced, unsourced } from "./faults.ts";
import { type Inlining, inlineFiles } from "./inline-files.ts";
import { type Complaint, validate } from "./parse-issues.ts";

function withoutUnknownKeys(input: unknown, unknown: Complaint[]): unknown {
  const copy = mapLeaves(input, (leaf) => leaf);
  for (const { path } of unknown) {
    const map = valueAt(copy, path.slice(0, -1));
    if (isMap(map)) delete map[String(path.at(-1))];
  }
  return copy;
}

/** An unknown key keeps refinements from running, and makes the key that was meant look forgotten. This undoes both. */
function allComplaints(schema: z.ZodType, input: unknown, first: Complaint[], secret: boolean): Complaint[] {
  const unknown = first.filter((complaint) => complaint.unknown);
  if (unknown.length === 0) return first;
  const meant = new Set(unknown.map(({ path, unknown }) => keyText([...path.slice(0, -1), unknown?.meant ?? ""])));
  const rest = validate(schema, withoutUnknownKeys(input, unknown), secret).complaints;
  return [...unknown, ...rest.filter(({ path }) => !meant.has(keyText(path)) || valueAt(input, path) !== undefined)];
}

/**
 * Checks data against a schema, and throws a ConfigError. `key` is where the data stands in the configuration. With
 * `secret`, faults show none of its text.
 */
export function parseSourced<Schema extends z.ZodType>(
  schema: Schema,
  source: Sourced,
  key: Path,
  { secret = false } = {},
): z.output<Schema> {
  const { spec, complaints } = validate(schema, source.value, secret);
  if (complaints.length === 0) return spec as z.output<Schema>;
  throw new ConfigError(
    allComplaints(schema, source.value, complaints, secret).map(
      ({ path, message, part }): Fault => ({
        path: [...key, ...path],
        message,
        place: source.locate(path, part)?.place,
      }),
    ),
  );
}

/**
 * An add-on's arguments as its schema shapes them, with `valuesFiles` read into `values` and `files` into `objects`.
 * Throws one ConfigError with every fault.
 */
export function parseArgs<Schema extends z.ZodType>(schema: Schema, args: unknown, key: string): z.output<Schema> {
  const inlining: Inlining = { schema, key: [key], directory: process.cwd(), faults: [] };
  const inlined = inlineFiles(unsourced(args), inlining);
  const spec = collecting(inlining.faults, () => parseSourced(schema, inlined, [key]));
  if (inlining.faults.length > 0) throw new ConfigError(inlining.faults);
  return spec as z.output<Schema>;
}
