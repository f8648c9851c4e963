// What `pulumi preview --json` prints, as far as a report needs it.
import { z } from "zod";
import { KeelsonError, messageOf } from "../../components/base/errors.ts";

const map = z.record(z.string(), z.unknown());

const stateSchema = z.object({
  urn: z.string().optional(),
  dependencies: z.array(z.string()).default([]),
  custom: z.boolean().default(false),
  parent: z.string().default(""),
  inputs: map.default({}),
  outputs: map.default({}),
  retainOnDelete: z.boolean().default(false),
  replaceOnChanges: z.array(z.string()).default([]),
});

const stepSchema = z.object({
  op: z.string(),
  urn: z.string().startsWith("urn:pulumi:"),
  oldState: stateSchema.nullish(),
  newState: stateSchema.nullish(),
  diffReasons: z.array(z.string()).nullish(),
  replaceReasons: z.array(z.string()).nullish(),
  detailedDiff: map.nullish(),
});

export const diagnosticSchema = z.object({
  urn: z.string().optional(),
  message: z.string().default(""),
  severity: z.string().default("info"),
});

const digestSchema = z.object({
  steps: z.array(stepSchema).default([]),
  diagnostics: z.array(diagnosticSchema).default([]),
  changeSummary: map.optional(),
});

export type State = z.output<typeof stateSchema>;
export type Step = z.output<typeof stepSchema>;
export type Diagnostic = z.output<typeof diagnosticSchema>;

export interface Preview {
  steps: Step[];
  diagnostics: Diagnostic[];
  /** Pulumi got as far as its summary. */
  finished: boolean;
  /** What Pulumi said as it failed, where this command ran it. */
  failure?: string | undefined;
}

export function parseUrn(urn: string): { stack: string; types: string[]; type: string; name: string } {
  const [stack = "", , path = "", ...name] = urn.replace(/^urn:pulumi:/, "").split("::");
  const types = path.split("$");
  return { stack, types, type: types.at(-1) ?? "", name: name.join("::") };
}

/** A preview that failed before it began, such as on an unknown stack. */
export function failedPreview(message: string): Preview {
  return { steps: [], diagnostics: [{ severity: "error", message }], finished: false };
}

/** Pulumi prints its own errors as text, which `2>&1` puts around the JSON or in its place. */
function errorsIn(text: string): Diagnostic[] {
  const start = text.search(/^error: /m);
  return start < 0 ? [] : [{ severity: "error", message: text.slice(start) }];
}

function parseDigest(json: string, source: string): z.output<typeof digestSchema> {
  const refuse = (problem: string) =>
    new KeelsonError(`${source} ${problem}. Give the whole output of one \`pulumi preview --json\`.`);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    // The parser's own message quotes the text, and a stray file may be a credential.
    const place = /line \d+ column \d+/.exec(messageOf(error));
    throw refuse(`is not valid JSON${place ? ` at ${place[0]}` : ""}`);
  }
  const { data, error } = digestSchema.safeParse(value);
  const [issue] = error?.issues ?? [];
  if (!data) throw refuse(`is not a preview: ${issue?.path.join(".")}: ${issue?.message}`);
  if (data.steps.length + data.diagnostics.length === 0 && !data.changeSummary) throw refuse("is not a preview");
  return data;
}

export function parsePreview(text: string, source: string): Preview {
  if (text.trim() === "") return failedPreview(`${source} is empty: Pulumi printed no preview. Its log says why.`);
  const start = text.search(/^\s*\{\s*("|$)/m);
  const before = text.slice(0, Math.max(start, 0));
  const stray = errorsIn(start < 0 ? text : before);
  if (start < 0 && stray.length > 0) return { steps: [], diagnostics: stray, finished: false };
  const [json = "", ...trailer] = text.slice(before.length).split(/^(?=error: |warning: )/m);
  // Blank lines in place of what came first keep the line numbers of a syntax error true.
  const { steps, diagnostics, changeSummary } = parseDigest(before.replace(/[^\n]/g, "") + json, source);
  return {
    steps,
    diagnostics: [...diagnostics, ...stray, ...errorsIn(trailer.join(""))],
    finished: changeSummary !== undefined,
  };
}
