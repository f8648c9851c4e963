import type { z } from "zod";
import { isDeferred, SecretText } from "../base/secrets.ts";
import { type Path, valueAt } from "../base/values.ts";
import { valueText } from "./faults.ts";
import { closest, suggest } from "./suggest.ts";

type Issue = z.core.$ZodIssue;

/** What a schema has against a value, in users' words. */
export interface Complaint {
  path: Path;
  message: string;
  part: "key" | "value";
  /** For an unknown key: the key that was probably meant, if any. */
  unknown?: { meant: string | undefined };
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map",
  record: "a map",
};

const oneOf = (values: readonly unknown[]): string =>
  values.length === 1 ? `must be ${String(values[0])}` : `must be one of ${values.map(String).join(", ")}`;

function typeMessage(expected: string, input: unknown): string {
  const scalar = typeof input === "number" || typeof input === "boolean";
  const wanted = `must be ${TYPE_NAMES[expected] ?? expected}`;
  if (expected === "string" && scalar) return `${wanted}: quote it`;
  if (expected === "array" && typeof input === "string" && input !== "") return `${wanted}: put it in [brackets]`;
  const quoted = typeof input === "string" && /^(true|false|-?\d+)$/.test(input);
  return quoted && /^(number|int|boolean)$/.test(expected) ? `${wanted}, without quotes` : wanted;
}

function boundMessage(side: string, bound: number | bigint, origin: string): string {
  if (origin !== "string" && origin !== "array") return `must be at ${side} ${bound}`;
  if (side === "least" && bound === 1) return "must not be empty";
  return `must have at ${side} ${bound} ${origin === "string" ? "characters" : "entries"}`;
}

/** Zod tells the error map which schema complained, but leaves that out of the finished issue. */
const knownKeys = new WeakMap<readonly string[], string[]>();

/** The wording for every issue to which its schema gives none. */
const defaultMessage: z.core.$ZodErrorMap = (issue) => {
  switch (issue.code) {
    case "invalid_type":
      return typeMessage(issue.expected, issue.input);
    case "invalid_value":
      return oneOf(issue.values);
    case "too_small":
      return boundMessage("least", issue.minimum, issue.origin);
    case "too_big":
      return boundMessage("most", issue.maximum, issue.origin);
    case "unrecognized_keys":
      knownKeys.set(issue.keys, Object.keys((issue.inst as z.ZodObject).shape));
      return "is not a known key.";
    case "invalid_union": {
      const choices = choicesOf(issue as Issue);
      const wanted = issue.errors.flat().map(({ message }) => message.replace(/^must be |: .*/g, ""));
      return choices.length > 0 ? oneOf(choices) : `must be ${[...new Set(wanted)].join(", or ")}`;
    }
    default:
      return undefined;
  }
};

function choicesOf(issue: Issue): string[] {
  if (issue.code === "invalid_value") return issue.values.map(String);
  return "options" in issue && Array.isArray(issue.options) ? issue.options.filter(Boolean).map(String) : [];
}

function valueMessage(issue: Issue, found: unknown, path: Path, secret: boolean): string {
  const { code, message } = issue;
  const choices = choicesOf(issue);
  if (found === undefined) {
    if (code === "custom") return message;
    return /^must be/.test(message) ? `is required, and ${message}` : "is required";
  }
  if (code !== "custom" && found instanceof SecretText) {
    return "cannot hold a secret, since it shows in names, previews and state; use plain text, or a variable from a keelson:vars without secrets";
  }
  if (code !== "custom" && isDeferred(found)) return "must be a plain value, not an Output or a promise";
  // A refinement on a whole map or list has said what it found.
  if (code === "custom" && typeof found === "object" && found !== null && !/^must be a (map|text)/.test(message))
    return message;
  const meant = typeof found === "string" ? closest(found, choices) : undefined;
  const shown = secret && typeof found === "string" ? "text that may be secret" : valueText(found, path);
  return `${message.replace(/\.$/, "")} (found ${shown})${meant ? `. Did you mean "${meant}"?` : ""}`;
}

const isWrongType = (issues: Issue[]): boolean =>
  issues.some(({ code, path }) => path.length === 0 && (code === "invalid_type" || code === "invalid_value"));

function complaintsOf(issue: Issue, input: unknown, base: Path, secret: boolean): Complaint[] {
  const path = [...base, ...(issue.path as Path)];
  if (issue.code === "unrecognized_keys") {
    const known = knownKeys.get(issue.keys);
    return issue.keys.map((key) => ({
      path: [...path, key],
      message: known ? `${issue.message} ${suggest(key, known, "keys here")}` : issue.message,
      part: "key",
      unknown: { meant: closest(key, known ?? []) },
    }));
  }
  if (issue.code === "invalid_key")
    return issue.issues.map(({ message }) => ({ path, message: `the key ${message}`, part: "key" }));
  if (issue.code === "invalid_union") {
    const [fitting, ...others] = issue.errors.filter((branch) => !isWrongType(branch));
    if (fitting && others.length === 0) return fitting.flatMap((inner) => complaintsOf(inner, input, path, secret));
  }
  return [{ path, message: valueMessage(issue, valueAt(input, path), path, secret), part: "value" }];
}

export function validate<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  secret: boolean,
): { spec: z.output<Schema> | undefined; complaints: Complaint[] } {
  const { data, error } = schema.safeParse(input, { error: defaultMessage });
  return { spec: data, complaints: (error?.issues ?? []).flatMap((issue) => complaintsOf(issue, input, [], secret)) };
}
