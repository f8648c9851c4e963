import { ADDON_ANNOTATION, OWNER_ANNOTATION } from "../../addon/annotations.ts";
import type { Condition, KubeObject } from "../../kube/types.ts";
import type { Csv, InstallPlan, NamespaceState, Subscription } from "../kinds.ts";
import { annotationOf, GENERATED_BY } from "./annotations.ts";
import { csvNamesIn, csvsOfPackage, memo } from "./bundles.ts";
import { compareReleases, csvRelease } from "./versions.ts";

export function isOwnedBy(owner: string, { metadata }: KubeObject): boolean {
  return metadata.annotations?.[OWNER_ANNOTATION] === owner;
}

/** A manifest of the same stack may hold a Subscription or an OperatorGroup too, and that is not an operator's to delete. */
export function isOperatorsOwn(owner: string, object: KubeObject): boolean {
  const addon = object.metadata.annotations?.[ADDON_ANNOTATION];
  return isOwnedBy(owner, object) && (addon === undefined || addon.startsWith("keelson:operators."));
}

export function isGenerated({ metadata }: Subscription): boolean {
  return metadata.annotations?.[GENERATED_BY] !== undefined;
}

/** OLM takes every other spelling for Automatic. */
export function isManual({ spec }: Subscription): boolean {
  return spec.installPlanApproval === "Manual";
}

/** A package's Subscriptions, whatever their names: this stack's first, and those that OLM generated last. */
export function subscriptionsTo(ns: Pick<NamespaceState, "subscriptions">, name: string, owner = ""): Subscription[] {
  const rank = (each: Subscription) => (isOwnedBy(owner, each) ? 0 : 1 + Number(isGenerated(each)));
  return ns.subscriptions.filter(({ spec }) => spec?.name === name).sort((a, b) => rank(a) - rank(b));
}

const byName = memo((csvs: Csv[]) => new Map(csvs.map((csv) => [csv.metadata.name, csv])));

export function csvNamed(ns: NamespaceState, name: string | undefined): Csv | undefined {
  return name === undefined ? undefined : byName(ns.csvs).get(name);
}

/** `installedCSV` outlives the CSV that it names. */
export function installedCsv(ns: NamespaceState, subscription: Subscription): Csv | undefined {
  return csvNamed(ns, subscription.status?.installedCSV);
}

export function isBeingReplaced({ status }: Csv): boolean {
  return status?.phase === "Replacing" || status?.phase === "Deleting";
}

/** The newest CSV of a package, whether or not a Subscription names it. */
export function newestCsv(ns: NamespaceState, name: string, subscription?: Subscription): Csv | undefined {
  const csvs = csvsOfPackage(ns, name, subscription);
  return csvs.sort((a, b) => compareReleases(csvRelease(b), csvRelease(a)) ?? 0)[0];
}

/** The CSV that OLM wants to install next and that does not exist yet. */
export function pendingCsv(ns: NamespaceState, { status }: Subscription): string | undefined {
  return status?.currentCSV && !csvNamed(ns, status.currentCSV) ? status.currentCSV : undefined;
}

export function trueCondition({ status }: Subscription, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type && condition.status === "True");
}

export function isWaiting({ spec, status }: InstallPlan): boolean {
  return !spec.approved && status?.phase === "RequiresApproval";
}

export function isRunning({ spec, status }: InstallPlan): boolean {
  return spec.approved === true && status?.phase !== "Complete" && status?.phase !== "Failed";
}

/** Newest first. */
export function plansWith(ns: NamespaceState, csv: string | undefined): InstallPlan[] {
  return ns.plans
    .filter((plan) => csv !== undefined && csvNamesIn(plan).includes(csv))
    .sort((a, b) => (b.spec.generation ?? 0) - (a.spec.generation ?? 0));
}

/** Whether OLM's resolver names this very Subscription as one that nothing can satisfy. */
export function isBlamed(subscription: Subscription): boolean {
  const clauses = trueCondition(subscription, "ResolutionFailed")?.message?.split(", ") ?? [];
  return clauses.some((clause) => clause.endsWith(`referenced by subscription ${subscription.metadata.name}`));
}

/**
 * This stack's Subscriptions that have left its config and stand in the way of the others.
 * Pulumi deletes only after a green run, which they would prevent for ever.
 */
export function abandonedIn(ns: NamespaceState, owner: string, wanted: readonly string[]): Subscription[] {
  const packages = new Set(wanted);
  return ns.subscriptions.filter(
    (each) =>
      isOperatorsOwn(owner, each) &&
      !packages.has(each.spec.name) &&
      !annotationOf(each).kept &&
      (isBlamed(each) || !newestCsv(ns, each.spec.name, each)),
  );
}
