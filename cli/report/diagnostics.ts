// Reads Keelson's findings, and everyone else's errors and warnings, back from a preview's diagnostics.
import { stripVTControlCharacters } from "node:util";
import { DATA_LINE, type FindingData, type Topic } from "../../components/base/findings.ts";
import { type Diagnostic, parseUrn } from "./preview.ts";
import { entry, type Placed, type Section, TAGS } from "./sections.ts";

const FINDING = new RegExp(`^\\[(${Object.keys(TAGS).join("|")})\\] ([^\\n]+?): (.*)$`, "s");
/** Pulumi may wrap what a task threw. */
const TASK_ERROR = /^(?:\d+ errors? occurred:\s+\* )?(keelson:\S+): (.+)$/s;

/** Lines that only say that there was an error, or where a plugin was found. */
const NO_NEWS =
  /^((preview|update) (failed|canceled)|Keelson refused .*, and changed nothing\.|an unhandled error occurred: Program exited with .*|using pulumi-\S+ from \$PATH .*)$/;

/** A backend's address may hold its password, and a comment is not masked as a job's log is. */
function withoutPasswords(message: string): string {
  return message.replace(/(:\/\/[^\s/:@]*:)\S+@/g, "$1[secret]@").replace(/\b(\w*password=)[^\s&"]+/gi, "$1[secret]");
}

function split(section: Section, addon: string | undefined, message: string): Placed {
  const [text = "", ...rest] = message.split(/\r?\n/).filter((line) => line.trim() !== "");
  const indent = rest.reduce((least, line) => Math.min(least, line.search(/\S/)), Number.POSITIVE_INFINITY);
  const details = rest.map((line) => line.slice(indent).trimEnd());
  return entry(section, addon, text.trim(), details);
}

/** The data of a finding in a preview that has none: one from version 0.1, or one run without KEELSON_FINDINGS. */
function dataFromWords({ section, text, details }: Placed): FindingData {
  const [, name, namespace = "", from = "", to = ""] =
    /^(\S+) in (\S+): (.+?)(?: \(\S+\))? -> (.+?)(?: \(\S+\))?\.(?: |$)/.exec(text) ?? [];
  if (section === "operators" && name)
    return { operator: { package: name, namespace, from: from === "not installed" ? null : from, to } };
  const titles = [text, ...details].flatMap((line) => /^(Helm release|[A-Z]\w+) \S+?(?=:? |$)/.exec(line)?.[0] ?? []);
  const [, operator] = /^(\S+?)\.\S+ has left the stack/.exec(text) ?? [];
  return {
    about: operator ? [`Subscription ${operator}`] : titles,
    wholeAddon: section === "kept" && text.startsWith("All of "),
  };
}

function readFinding(section: Section, addon: string | undefined, message: string): Placed {
  const [words = "", data = ""] = message.split(DATA_LINE);
  const placed = split(section, addon, words);
  try {
    return { ...placed, ...JSON.parse(data) };
  } catch {
    return { ...placed, ...dataFromWords(placed) };
  }
}

function entriesOf({ severity, urn, message: raw }: Diagnostic): Placed[] {
  const message = withoutPasswords(stripVTControlCharacters(raw))
    .trim()
    .replace(/^(error|warning): /, "");
  // Providers print drift and warnings to their standard output, which Pulumi may hand on several lines at a time.
  const parts = message.split(/\n(?=\[(?:drift|warning)\] keelson)/);
  const findings = parts.flatMap((part) => {
    const [, tag, key, text = ""] = FINDING.exec(part) ?? [];
    return tag ? [readFinding(TAGS[tag as Topic], key, text)] : [];
  });
  if (findings.length > 0) return findings;
  if (NO_NEWS.test(message) || message === "" || !/^(error|warning)$/.test(severity)) return [];
  const [, key, text] = TASK_ERROR.exec(message) ?? [];
  if (text && severity === "error") return [split("errors", key, text)];
  const { type, name } = parseUrn(urn ?? "");
  const subject = type === "" || type === "pulumi:pulumi:Stack" ? "" : `${type.split(":").at(-1)} ${name}: `;
  if (severity === "warning") return [split("warnings", undefined, subject + message)];
  // Version 0.1 printed this refusal without a tag.
  return [split(message.includes("Wrong cluster: ") ? "refusals" : "errors", undefined, subject + message)];
}

/** What the program or a plugin wrote to its standard error, which is where a crash shows. */
export const isStderr = ({ severity }: Diagnostic): boolean => severity === "info#err";

export function readDiagnostics(diagnostics: Diagnostic[]): Placed[] {
  return diagnostics.flatMap(entriesOf);
}
