/** What a run is about to do that a reviewer should hear of. */
export type Topic = "adopt" | "repair" | "restart" | "delete" | "keep" | "operator" | "release" | "drift";

/** The result of looking at the cluster before anything changes. A message names what was found and the cure. */
export type Finding =
  | { level: "refuse"; message: string; guard?: string }
  | { level: "warn"; message: string }
  | { level: "notice"; message: string; topic: Topic };

/** The guard that every add-on has: an object is marked as another stack's. */
export const OTHER_STACK = "other-stack";

/** The guard of every add-on that can delete what holds data. */
export const DELETE_DATA = "delete-data";

/** Stops the run. With a `guard`, users can pass it by naming that in the add-on's `allow`. */
export function refusal(message: string, guard?: string): Finding {
  return { level: "refuse", message, guard };
}

export function warning(message: string): Finding {
  return { level: "warn", message };
}

export function notice(topic: Topic, message: string): Finding {
  return { level: "notice", topic, message };
}

/** Turns a refusal into a warning when its guard is allowed, and otherwise says how to allow it. */
export function applyAllow(finding: Finding, allow: readonly string[]): Finding {
  if (finding.level !== "refuse" || finding.guard === undefined) return finding;
  return allow.includes(finding.guard)
    ? warning(`Allowed (${finding.guard}): ${finding.message}`)
    : refusal(`${finding.message}\nTo go ahead all the same, add "${finding.guard}" to allow.`, finding.guard);
}

/** The line that a finding prints as. `keelson report` reads these lines back from a preview. */
export function formatFinding(key: string, finding: Finding): string {
  const tag = finding.level === "notice" ? finding.topic : { refuse: "refused", warn: "warning" }[finding.level];
  return `[${tag}] ${key}: ${finding.message}`;
}
