// Names and messages come from charts, clusters and pull requests. Escaping would not stop GitHub from turning them
// into mentions and links, so every word that is not plainly harmless becomes code.
import { type Entry, printable, type Report, type Section, sectionsOf } from "./sections.ts";

const HARMLESS = /^[A-Za-z\d]+([-/'][A-Za-z\d]+|\.\d+)*%?$/;
/** GitHub links these to issues and commits. */
const REFERENCE = /\bGH-\d|\b[\da-f]{7,}\b/i;
const WORD = /`[^`]+`[.,;:]?(?= |$)|[^ ]+/g;
const WITH_DIFFS: Section[] = ["releases", "crds", "deletions"];

/** How much of each entry is shown, from all of it down to the start of its first line. */
const ALLOWANCES = [
  { lines: Number.POSITIVE_INFINITY, width: Number.POSITIVE_INFINITY },
  { lines: 40, width: 2000 },
  { lines: 10, width: 1000 },
  { lines: 3, width: 500 },
  { lines: 0, width: 300 },
] as const;

type Allowance = (typeof ALLOWANCES)[number];

function fenceFor(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

function code(text: string): string {
  const fence = fenceFor(text, 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : `${fence}${text}${fence}`;
}

function word(token: string, offset: number): string {
  if (token === "->") return "→";
  const [, open = "", core = "", close = ""] = /^(\(?)(.+?)(\)?[.,;:]?)$/s.exec(token) ?? [];
  const startsList = offset === 0 && /^\d+$/.test(core);
  if (HARMLESS.test(core) && !REFERENCE.test(core) && !startsList) return token;
  return open + code(core.replace(/^`([^`]+)`$/, "$1")) + close;
}

function prose(text: string): string {
  return printable(text).trim().replace(/\s+/g, " ").replace(WORD, word);
}

function clipped(text: string, width: number): string {
  return text.length > width ? `${text.slice(0, width).toWellFormed()}…` : text;
}

function item({ addon, text, details }: Entry, section: Section, { lines, width }: Allowance): string {
  const label = addon ? `${code(printable(clipped(addon, width)))} ` : "";
  const line = `- ${label}${prose(clipped(text, width)) || "…"}`;
  const shown = details.slice(0, lines).map((detail) => printable(clipped(detail, width)));
  if (shown.length === 0) return line;
  if (details.length > lines) shown.push(`… and ${details.length - lines} more`);
  const fence = fenceFor(shown.join("\n"), 3);
  return [line, fence + (WITH_DIFFS.includes(section) ? "diff" : "text"), ...shown, fence].join("\n  ");
}

/** With the first `count` entries. Every section keeps its heading. */
function render(report: Report, allowance: Allowance, count: number): string {
  const stack = report.stack ? `${code(printable(clipped(report.stack, 100)))}: ` : "";
  let left = count;
  const sections = sectionsOf(report).map(({ section, title, entries }) => {
    const items = entries.slice(0, left).map((entry) => item(entry, section, allowance));
    left -= items.length;
    const rest = entries.length - items.length;
    return [`#### ${title}`, ...items, ...(rest > 0 ? [`- … ${rest} not shown`] : [])].join("\n");
  });
  const cut = "**This report was cut to fit a comment.** `keelson report --max-length 0` prints all of it.";
  const blocks = [`### ${stack}${report.summary}`, ...(allowance === ALLOWANCES[0] ? [] : [cut]), ...sections];
  return `${blocks.join("\n\n")}\n`;
}

/** Room for the verdict and every heading. */
export const MIN_LENGTH = 2000;

/** At most `maxLength` bytes. Details go first, then entries from the end, so the risks are the last to go. */
export function toMarkdown(report: Report, maxLength = Number.POSITIVE_INFINITY): string {
  const fits = (text: string): boolean => Buffer.byteLength(text) <= maxLength;
  const total = sectionsOf(report).reduce((sum, { entries }) => sum + entries.length, 0);
  for (const allowance of ALLOWANCES) {
    const text = render(report, allowance, total);
    if (fits(text)) return text;
  }
  const least = ALLOWANCES[4];
  let [fitting, tooMany] = [0, total];
  while (tooMany - fitting > 1) {
    const middle = (fitting + tooMany) >> 1;
    if (fits(render(report, least, middle))) fitting = middle;
    else tooMany = middle;
  }
  return render(report, least, fitting);
}
