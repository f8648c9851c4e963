import { counted } from "../../components/base/words.ts";
import { changesOf } from "./changes.ts";
import { isStderr, readDiagnostics } from "./diagnostics.ts";
import { type Preview, parseUrn } from "./preview.ts";
import { type Entry, entry, type Placed, type Report, SECTIONS, type Section } from "./sections.ts";
import { describeChanges } from "./steps.ts";

type Sections = Record<Section, Entry[]>;

function bySection(placed: Placed[]): Sections {
  const shown = placed.map(({ about, wholeAddon, ...rest }) => rest);
  const distinct = [...new Map(shown.map((one) => [JSON.stringify(one), one])).values()];
  const sections = Object.keys(SECTIONS).map((name) => [
    name,
    distinct.filter(({ section }) => section === name).map(({ section, ...rest }) => rest),
  ]);
  return Object.fromEntries(sections);
}

function counts(nouns: Record<string, number>): string {
  return Object.entries(nouns)
    .filter(([, count]) => count > 0)
    .map(([noun, count]) => counted(count, noun))
    .join(", ");
}

const listedIn = (entries: Entry[]): number => entries.reduce((sum, { details }) => sum + (details.length || 1), 0);

function summaryOf(sections: Sections): string {
  const { deletions, repairs, adoptions, restarts, drift, operators, releases, crds, objects, kept } = sections;
  const changed = counts({
    operator: operators.length,
    release: new Set(releases.map(({ addon }) => addon)).size,
    CRD: listedIn(crds),
    object: listedIn(objects),
  });
  const risks = counts({
    deletion: deletions.length,
    repair: repairs.length,
    adoption: adoptions.length,
    restart: restarts.length,
  });
  const sentences = [
    risks && `${risks}.`,
    drift.length > 0 && "The cluster has drifted.",
    changed && `Changes ${changed}.`,
    kept.length > 0 && `Stops managing ${counts({ item: kept.length })}.`,
  ];
  return sentences.filter(Boolean).join(" ") || "Only Keelson's own checks and records change.";
}

function judge(sections: Sections, changes: number): Pick<Report, "verdict" | "summary"> {
  const { refusals, errors, warnings, drift } = sections;
  if (refusals.length > 0) {
    return {
      verdict: "refused",
      summary: `Refused, for ${counts({ reason: refusals.length })}. Nothing would change.`,
    };
  }
  if (errors.length > 0) return { verdict: "failed", summary: "The preview failed, so this report is incomplete." };
  const warned = warnings.length > 0 ? ` ${counts({ warning: warnings.length })}.` : "";
  if (changes + drift.length === 0) return { verdict: "unchanged", summary: `No changes.${warned}` };
  return { verdict: "changes", summary: summaryOf(sections) + warned };
}

/** For a failure that no error explains: whatever else Pulumi and the program said. */
function lastWords({ diagnostics, failure }: Preview): Placed[] {
  const message = [failure ?? [], diagnostics.filter(isStderr).map(({ message }) => message)].flat().join("\n");
  const said = readDiagnostics([{ severity: "error", message }]);
  return said.length > 0 ? said : [entry("errors", undefined, "Pulumi stopped without saying why.")];
}

/** `without` holds the keys of add-ons whose findings are left out. */
export function buildReport(preview: Preview, statedStack?: string, without = new Set<string>()): Report {
  const { steps, diagnostics, finished } = preview;
  const findings = readDiagnostics(diagnostics).filter(({ addon = "" }) => !without.has(addon));
  const explained = findings.some(({ section }) => section === "refusals" || section === "errors");
  const failed = !finished || diagnostics.some(({ severity }) => severity === "error");
  const unexplained = failed && !explained ? lastWords(preview) : [];
  const changes = changesOf(steps);
  const sections = bySection([...findings, ...unexplained, ...describeChanges(changes, findings)]);
  const urn = [...steps, ...diagnostics].find((each) => each.urn)?.urn;
  const stack = urn ? parseUrn(urn).stack : (statedStack ?? null);
  return { stack, ...judge(sections, changes.length), ...sections };
}
