import { fstatSync } from "node:fs";
import { defineCommand, EXIT, JSON_OPTION, print, printJson, UsageError } from "../command.ts";
import { RUN_OPTIONS } from "../pulumi.ts";
import { MIN_LENGTH, toMarkdown } from "./markdown.ts";
import { buildReport } from "./report.ts";
import { toTerminal } from "./sections.ts";
import { readPreview, runPreview, STDIN } from "./source.ts";

const EXIT_CHANGES = 3;
/** GitHub takes 65,536 characters, and a workflow may add some of its own. */
const COMMENT_LENGTH = 60_000;

function maxLengthOf(stated: string | undefined): number {
  const length = Number(stated ?? COMMENT_LENGTH);
  if (stated === "0") return Number.POSITIVE_INFINITY;
  if (Number.isInteger(length) && length >= MIN_LENGTH) return length;
  throw new UsageError(`--max-length is "${stated}". Give a number from ${MIN_LENGTH} up, or 0 for no limit.`);
}

function formatOf(stated: string | undefined, json: boolean | undefined): string {
  if (stated !== undefined && json) throw new UsageError("--format does not go with --json. Leave one out.");
  const format = stated ?? (process.stdout.isTTY ? "terminal" : "markdown");
  if (format === "terminal" || format === "markdown") return format;
  throw new UsageError(`--format is "${format}". Give markdown or terminal, or use --json.`);
}

function isPiped(): boolean {
  const stdin = fstatSync(0);
  return stdin.isFIFO() || stdin.isFile();
}

export const command = defineCommand({
  operands: "[FILE]",
  description: `Says what \`pulumi up\` would delete, repair, adopt, restart and upgrade. It changes nothing.
It runs a preview, or reads the output of \`pulumi preview --json\` from FILE or a pipe.
Exit codes: 0 the preview succeeded, 1 it failed or was refused, 3 changes with --expect-no-changes.`,
  options: {
    ...RUN_OPTIONS,
    "expect-no-changes": { type: "boolean", help: "Exit with 3 if there are changes or drift." },
    format: { type: "string", placeholder: "FORM", help: "markdown or terminal. Default: terminal on a terminal." },
    "max-length": {
      type: "string",
      placeholder: "N",
      help: `Cut Markdown to N bytes; 0 never cuts. Default: ${COMMENT_LENGTH}.`,
    },
    ...JSON_OPTION,
  },
  async run(flags, [stated, ...more]) {
    const [format, maxLength] = [formatOf(flags.format, flags.json), maxLengthOf(flags["max-length"])];
    const runs = (["stack", "project", "refresh"] as const).find((flag) => flags[flag] !== undefined);
    if (more.length > 0) throw new UsageError("A report is of one preview. Name one file.");
    if (runs && stated !== undefined)
      throw new UsageError(`--${runs} is for running a preview, and ${stated} is one already.`);
    if (flags.stack === "") throw new UsageError("--stack is empty. Name the stack.");
    const file = stated ?? (!runs && isPiped() ? STDIN : undefined);
    const report = buildReport(await (file === undefined ? runPreview(flags) : readPreview(file)), flags.stack);

    if (flags.json) printJson(report);
    else print(format === "markdown" ? toMarkdown(report, maxLength) : toTerminal(report));
    if (report.verdict === "refused" || report.verdict === "failed") return EXIT.failure;
    return report.verdict === "changes" && flags["expect-no-changes"] ? EXIT_CHANGES : EXIT.ok;
  },
});
