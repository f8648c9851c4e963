/** What a run is about to do that a reviewer should hear of. */
export type Topic =
  "adopt" | "repair" | "restart" | "delete" | "keep" | "operator" | "release" | "crd" | "hook" | "object" | "drift";

/** What `keelson report` needs to know of a notice beside its words. */
export interface FindingData {
  /**
   * The titles of what it speaks for, such as `ConfigMap web/settings` or `Helm release web/app`. The report then
   * leaves out what Pulumi's steps say of them.
   */
  about?: string[];
  /** It speaks for all that its add-on holds. */
  wholeAddon?: boolean;
  /** An operator's move. `from` is null when it is not installed. */
  operator?: { package: string; namespace: string; from: string | null; to: string };
}

/** The result of looking at the cluster before anything changes. A message names what was found and the cure. */
export type Finding =
  | { level: "refuse"; message: string; guard?: string }
  | { level: "warn"; message: string }
  | { level: "notice"; message: string; topic: Topic; data?: FindingData };

/** The guard that every add-on has: an object is marked as another stack's. */
export const OTHER_STACK = "other-stack";

/** The guard of every add-on that can delete what holds data. */
export const DELETE_DATA = "delete-data";

/** The guard against a field that would not reach the cluster. */
export const UNKNOWN_FIELDS = "unknown-fields";

/** Stops the run. With a `guard`, users can pass it by naming that in the add-on's `allow`. */
export function refusal(message: string, guard?: string): Finding {
  return { level: "refuse", message, guard };
}

export function warning(message: string): Finding {
  return { level: "warn", message };
}

export function notice(topic: Topic, message: string, data?: FindingData): Finding {
  return { level: "notice", topic, message, ...(data && { data }) };
}

/** Turns a refusal into a warning when its guard is allowed, and otherwise says how to allow it. */
export function applyAllow(finding: Finding, allow: readonly string[]): Finding {
  if (finding.level !== "refuse" || finding.guard === undefined) return finding;
  if (allow.includes(finding.guard)) return warning(`Allowed (${finding.guard}): ${finding.message}`);
  // It goes before indented details, which may be many, unless a colon introduces them.
  const hint = `\nTo go ahead all the same, add "${finding.guard}" to allow.`;
  return refusal(finding.message.replace(/(?<=\.)(?=\n {2})|$/, hint), finding.guard);
}

export function tagOf(finding: Finding): Topic | "refused" | "warning" {
  return finding.level === "notice" ? finding.topic : finding.level === "warn" ? "warning" : "refused";
}

/** Starts the last line of a finding that is printed with its data. */
export const DATA_LINE = "\n[data] ";

/** A finding as it prints. `keelson report` sets KEELSON_FINDINGS to get the data too, which people need not see. */
export function formatFinding(
  key: string,
  finding: Finding,
  withData = process.env.KEELSON_FINDINGS === "data",
): string {
  const data = withData && finding.level === "notice" ? DATA_LINE + JSON.stringify(finding.data ?? {}) : "";
  return `[${tagOf(finding)}] ${key}: ${finding.message}${data}`;
}
