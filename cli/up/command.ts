import { basename } from "node:path";
import { createInterface } from "node:readline/promises";
import { styleText } from "node:util";

import { counted, formatDuration } from "../../components/base/words.ts";
import { defineCommand, EXIT, oneStack, print, UsageError } from "../command.ts";
import { RUN_OPTIONS, type Run, runPulumi } from "../pulumi.ts";
import { isStderr, readDiagnostics } from "../report/diagnostics.ts";
import type { Diagnostic } from "../report/preview.ts";
import { buildReport } from "../report/report.ts";
import { type Entry, linesOf, printable, type Report, toTerminal } from "../report/sections.ts";
import { runPreview } from "../report/source.ts";
import { type Display, liveDisplay, plainDisplay } from "./display.ts";
import { type EngineEvent, eventSchema, Progress } from "./progress.ts";
import { activeSteps, isChange, refusePartialRemoval, type Selection, select } from "./selection.ts";

const REDRAW_MS = 250;
const LABELS: Record<string, string> = { errors: "error", refusals: "refused", warnings: "warning" };

async function confirm(stack: string | null): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question(`Apply this to ${stack}? [y/N] `).catch(() => print(""));
  terminal.close();
  return /^y(es)?$/i.test(answer?.trim() ?? "");
}

function eventIn(line: string): EngineEvent {
  try {
    return eventSchema.parse(JSON.parse(line));
  } catch {
    return line.trim() ? { stdoutEvent: { message: line } } : {};
  }
}

/** Says each error and each new warning once, however many resources Pulumi repeats it for. */
function problemPrinter(display: Display, report: Report): { hear(diagnostic: Diagnostic): void; errors(): number } {
  const said: Entry[] = [...report.warnings];
  let errors = 0;
  function hear(diagnostic: Diagnostic): void {
    for (const problem of readDiagnostics([diagnostic])) {
      const label = LABELS[problem.section];
      if (!label || said.some(({ addon, text }) => addon === problem.addon && text === problem.text)) continue;
      said.push(problem);
      if (label !== "warning") errors++;
      const [first, ...rest] = linesOf(problem, "  ");
      display.say([`${styleText(label === "warning" ? "yellow" : "red", `${label}:`)} ${first}`, ...rest].join("\n"));
    }
  }
  return { hear, errors: () => errors };
}

async function apply(run: Run, { steps, postponed }: Selection, report: Report): Promise<number> {
  const isLive = process.stdout.isTTY && process.env.TERM !== "dumb";
  const display = (isLive ? liveDisplay : plainDisplay)(process.stdout);
  const [progress, problems, startedAt] = [new Progress(steps), problemPrinter(display, report), Date.now()];
  const stderr: string[] = [];
  const targets = postponed.length > 0 ? new Set(activeSteps(steps).map(({ urn }) => `--target=${urn}`)) : [];
  const timer = setInterval(() => display.show(progress.lines(Date.now())), REDRAW_MS);
  const args = ["up", "--yes", "--skip-preview", ...targets];
  const { failure, interrupted } = await runPulumi(args, run, { KEELSON_PROGRESS: "live" }, (line) => {
    const event = eventIn(line);
    const { diagnosticEvent, stdoutEvent } = event;
    progress.take(event, Date.now());
    if (stdoutEvent) display.say(stdoutEvent.message.trim().split("\n").map(printable).join("\n"));
    if (diagnosticEvent && isStderr(diagnosticEvent)) stderr.push(diagnosticEvent.message);
    else if (diagnosticEvent) problems.hear(diagnosticEvent);
  }).finally(() => clearInterval(timer));
  if (failure && !interrupted && problems.errors() === 0)
    problems.hear({ severity: "error", message: [failure, ...stderr].join("\n") });
  const lines = progress.lines(Date.now(), failure ? "failed" : "succeeded");
  display.end(lines);
  const took = formatDuration(Date.now() - startedAt);
  const again = "What was done stays, and the next run goes on from there.";
  if (failure) print(`\n${report.stack}: ${interrupted ? "interrupted" : "failed"} after ${took}. ${again}`);
  else print(`\n${report.stack}: ${lines.length > 0 ? `${counted(lines.length, "add-on")} ` : ""}updated in ${took}.`);
  return failure ? EXIT.failure : EXIT.ok;
}

export const command = defineCommand({
  operands: "[STACK]",
  description: `Shows the report, asks, and runs \`pulumi up\` with one line for each add-on that changes.
Ctrl-C lets the steps under way finish, and a second one stops at once.`,
  options: {
    ...RUN_OPTIONS,
    only: {
      type: "string",
      multiple: true,
      variadic: true,
      placeholder: "NAME…",
      help: "Change these add-ons alone.",
    },
    yes: { type: "boolean", short: "y", help: "Do not ask. Needed without a terminal." },
  },
  async run(flags, operands) {
    const stated = oneStack(flags.stack, operands);
    const run = { ...flags, stack: /^Pulumi\.(.+)\.(ya?ml|json)$/.exec(basename(stated ?? ""))?.[1] ?? stated };
    if (!flags.yes && !(process.stdin.isTTY && process.stdout.isTTY))
      throw new UsageError("There is no terminal to ask on. Pass --yes, or use `keelson report` to only look.");
    if (process.stderr.isTTY) console.error(styleText("dim", "Running the preview…"));
    const preview = await runPreview(run, ["--show-sames"]);
    const whole = buildReport(preview, run.stack);
    if (whole.verdict === "refused" || whole.verdict === "failed") {
      print(toTerminal(whole));
      return EXIT.failure;
    }
    const selection = select(preview, flags.only?.flatMap((names) => names.split(",")) ?? []);
    const report = buildReport({ ...preview, steps: selection.steps }, run.stack, selection.others);
    refusePartialRemoval(
      selection,
      report.kept.map(({ addon }) => addon),
    );
    const changes = selection.steps.some(isChange);
    const onlyState = changes && report.verdict === "unchanged";
    print(toTerminal(onlyState ? { ...report, summary: "Only Pulumi's state changes." } : report));
    if (selection.postponed.length > 0) print(`\nLeft for a later run: ${selection.postponed.join(", ")}.`);
    if (!changes) return EXIT.ok;
    print("");
    if (flags.yes || (await confirm(report.stack))) return apply(run, selection, report);
    print("Nothing was changed.");
    return EXIT.failure;
  },
});
