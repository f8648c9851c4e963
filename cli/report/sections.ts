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
  objects: "Objects",
  kept: "Left in the cluster, no longer managed",
} as const;

export type Section = keyof typeof SECTIONS;

export interface Entry {
  /** The add-on's config key, where there is one. */
  addon?: string | undefined;
  text: string;
  details: string[];
  /** For an operator that moves. `from` is null when it is not installed. */
  operator?: { package: string; namespace: string; from: string | null; to: string };
}

export type Placed = Entry & { section: Section };

export interface Report extends Record<Section, Entry[]> {
  stack: string | null;
  verdict: "unchanged" | "changes" | "refused" | "failed";
  summary: string;
}

export function entry(section: Section, addon: string | undefined, text: string, details: string[] = []): Placed {
  return { section, addon, text, details };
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
