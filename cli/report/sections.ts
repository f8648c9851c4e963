import { styleText } from "node:util";
import type { FindingData, Topic } from "../../components/base/findings.ts";

/** A report's sections, in the order in which a reviewer should meet them. The keys are those of `--json`. */
export const SECTIONS = {
  refusals: "Refused",
  errors: "Errors",
  deletions: "Deletions",
  repairs: "Repairs",
  adoptions: "Adoptions",
  restarts: "Restarts",
  warnings: "Warnings",
  drift: "Drift",
  operators: "Operators",
  releases: "Releases",
  crds: "CRDs",
  hooks: "Helm hooks",
  objects: "Objects",
  kept: "Left in the cluster, no longer managed",
} as const;

export type Section = keyof typeof SECTIONS;

/** Where each tag of a finding goes. */
export const TAGS: Record<Topic | "refused" | "warning", Section> = {
  refused: "refusals",
  warning: "warnings",
  delete: "deletions",
  keep: "kept",
  repair: "repairs",
  adopt: "adoptions",
  restart: "restarts",
  drift: "drift",
  operator: "operators",
  release: "releases",
  crd: "crds",
  hook: "hooks",
  object: "objects",
};

export interface Entry extends Pick<FindingData, "operator"> {
  /** The add-on's config key, where there is one. */
  addon?: string | undefined;
  text: string;
  details: string[];
}

export type Placed = Entry & FindingData & { section: Section };

export interface Report extends Record<Section, Entry[]> {
  stack: string | null;
  verdict: "unchanged" | "changes" | "refused" | "failed";
  summary: string;
}

export function entry(section: Section, addon: string | undefined, text: string, details: string[] = []): Placed {
  return { section, addon, text, details };
}

/** Whether a finding in one of these sections speaks for what has this title. */
export function isCovered(findings: Placed[], title: string, ...sections: Section[]): boolean {
  return findings.some(({ section, about }) => sections.includes(section) && about?.includes(title));
}

/** The sections that have entries. */
export function sectionsOf(report: Report): { section: Section; title: string; entries: Entry[] }[] {
  return (Object.keys(SECTIONS) as Section[])
    .map((section) => ({ section, title: SECTIONS[section], entries: report[section] }))
    .filter(({ entries }) => entries.length > 0);
}

/** Without control characters, and those that reorder or hide text. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, " ");
}

const RED: Section[] = ["refusals", "errors", "deletions"];
const YELLOW: Section[] = ["repairs", "adoptions", "restarts", "warnings", "drift"];

export function linesOf({ addon, text, details }: Entry, indent: string): string[] {
  return [addon === undefined ? text : `${addon}: ${text}`, ...details.map((line) => indent + line)].map(printable);
}

/** Colours are left out where standard output is no terminal, or NO_COLOR is set. */
export function toTerminal(report: Report): string {
  const verdict = styleText("bold", printable(`${report.stack ? `${report.stack}: ` : ""}${report.summary}`));
  const sections = sectionsOf(report).map(({ section, title, entries }) => {
    const colour = RED.includes(section) ? "red" : YELLOW.includes(section) ? "yellow" : "bold";
    const lines = entries.flatMap((each) => linesOf(each, "    ")).map((line) => `  ${line}`);
    return [styleText(colour, title), ...lines].join("\n");
  });
  return [verdict, ...sections].join("\n\n");
}
