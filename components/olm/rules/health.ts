import type { Csv, NamespaceState } from "../kinds.ts";
import { bundleOf, dependenciesOf } from "./bundles.ts";
import { type Decision, fail, wait } from "./decisions.ts";
import { isSameSet, targetsOf } from "./groups.ts";

export const TARGETS = "olm.targetNamespaces";

/** These show for a moment while a new or edited group has no status yet. */
const GROUP_GRACE_MS = 12_000;

const BAD_BUNDLE = "The bundle is at fault: choose another version.";
const FINAL_CURES: Record<string, string> = {
  InstallComponentFailedNoRetry: "Give the OperatorGroup's service account the rights that the operator needs.",
  InvalidInstallStrategy: BAD_BUNDLE,
  InvalidInstallModes: BAD_BUNDLE,
  InvalidWebhookDescription: BAD_BUNDLE,
};

const GROUP_CURES: Record<string, string> = {
  NoOperatorGroup: "Run pulumi up again to restore the namespace's OperatorGroup.",
  TooManyOperatorGroups: "Delete all OperatorGroups of the namespace but one.",
  UnsupportedOperatorGroup: "Set targetNamespaces to an install mode that the operator supports.",
  NoTargetNamespaces: "Correct the OperatorGroup's selector, which matches no namespace.",
  InterOperatorGroupOwnerConflict:
    "An operator in another namespace provides the same APIs to some of the same namespaces. Remove one, or make their targetNamespaces disjoint.",
  CannotModifyStaticOperatorGroupProvidedAPIs: "Use a namespace whose OperatorGroup does not set staticProvidedAPIs.",
  OwnerConflict: "Another CSV in the namespace owns the same API. Remove that operator first.",
};

export function unmetRequirements({ status }: Csv): string[] {
  return (status?.requirementStatus ?? [])
    .filter((each) => each.status !== "Present" && each.status !== "Satisfied")
    .map(
      ({ kind, name, status, message }) =>
        `unmet requirement: ${kind} ${name} is ${status}${message ? ` (${message})` : ""}`,
    );
}

export function phaseText({ metadata, status }: Csv): string {
  if (metadata.deletionTimestamp) return `${metadata.name} is being deleted`;
  if (!status?.phase) return `${metadata.name} has no status yet`;
  return `${metadata.name} is ${status.phase} (${status.reason}${status.message ? `: ${status.message}` : ""})`;
}

export function isSucceeded(csv: Csv): boolean {
  return csv.status?.phase === "Succeeded" && !csv.metadata.deletionTimestamp;
}

/** OLM retries most failures, so only a few end the wait. Undefined for a healthy CSV. */
export function judgeCsv(csv: Csv): Decision | undefined {
  if (isSucceeded(csv)) return undefined;
  const { phase, reason = "", conditions = [] } = csv.status ?? {};
  if (phase === "Failed" && FINAL_CURES[reason]) return fail(`${phaseText(csv)}. ${FINAL_CURES[reason]}`);
  if (phase === "Failed" && GROUP_CURES[reason])
    return fail(`${phaseText(csv)}. ${GROUP_CURES[reason]}`, GROUP_GRACE_MS);
  // A broken CSV goes round Failed, Pending and Installing, and only Failed tells why.
  const lastOutcome = conditions.findLast((each) => each.phase === "Failed" || each.phase === "Succeeded");
  const earlier =
    phase !== "Failed" && lastOutcome?.phase === "Failed" ? `; it last failed with: ${lastOutcome.message}` : "";
  return wait(phaseText(csv) + earlier);
}

/** After a change of the group's targets, the CSV reads Succeeded until OLM gets to it. */
export function judgeTargets({ groups: [group] }: NamespaceState, csv: Csv): Decision | undefined {
  const served = csv.metadata.annotations?.[TARGETS];
  const wanted = group && targetsOf(group);
  if (served === undefined || !wanted || isSameSet(served.split(","), wanted)) return undefined;
  return wait(`${csv.metadata.name} does not serve the OperatorGroup's targets yet`);
}

/** A CSV can succeed before the operators that it needs even exist. */
export function judgeDependencies(ns: NamespaceState, csv: Csv): Decision | undefined {
  const dependencies = dependenciesOf(ns, csv);
  const present = dependencies.map((each) => bundleOf(each).package);
  for (const need of bundleOf(csv).needs) {
    if ("api" in need || present.includes(need.package)) continue;
    const message = `${csv.metadata.name} needs ${need.package}, which is not installed. Add it to the stack's operators, in ${ns.namespace}.`;
    return fail(message, GROUP_GRACE_MS);
  }
  const step = dependencies.map(judgeCsv).find((each) => each !== undefined);
  return step && step.state !== "ready" ? { ...step, message: `its dependency ${step.message}` } : undefined;
}
