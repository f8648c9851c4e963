// A Subscription's next status. Each rule gives the status unchanged when it has nothing to add.
import type { KubeObject } from "../../api.ts";
import type { Package } from "../catalog/model.ts";
import { conditionOf, referenceTo, same, timestamp } from "./objects.ts";

type Status = KubeObject;
export type Condition = { type: string; status?: string; reason?: string; message?: string };

export const GENERATED_BY = "olm.generated-by";
const PLAN_CONDITIONS = ["InstallPlanMissing", "InstallPlanPending", "InstallPlanFailed"];
const DEPRECATIONS = ["Deprecated", "PackageDeprecated", "ChannelDeprecated", "BundleDeprecated"];

/** Sets `wanted`, true unless they say otherwise, and removes the other conditions of the `cleared` types. */
export function withConditions(status: Status, wanted: Condition[], cleared: string[] = []): Status {
  const conditions = new Map<string, KubeObject>((status.conditions ?? []).map((each: Condition) => [each.type, each]));
  for (const type of cleared) if (!wanted.some((each) => each.type === type)) conditions.delete(type);
  for (const each of wanted) {
    const lastTransitionTime = conditions.get(each.type)?.lastTransitionTime;
    const condition = { status: "True", ...each, lastTransitionTime };
    if (!same(condition, conditions.get(each.type)))
      conditions.set(each.type, { ...condition, lastTransitionTime: timestamp() });
  }
  return { ...status, conditions: conditions.size > 0 ? [...conditions.values()] : undefined };
}

/** Even a catalog that cannot be reached counts as healthy; only resolution finds out. */
export function withCatalogHealth(status: Status, spec: KubeObject, visible: KubeObject[]): Status {
  const catalogHealth = visible.map((source) => ({
    catalogSourceRef: referenceTo(source),
    healthy: true,
    lastUpdated: source.metadata.creationTimestamp,
  }));
  const found = visible.some(
    ({ metadata }) => metadata.name === spec.source && metadata.namespace === spec.sourceNamespace,
  );
  const condition = found
    ? { status: "False", reason: "AllCatalogSourcesHealthy", message: "all available catalogsources are healthy" }
    : {
        reason: "UnhealthyCatalogSourceFound",
        message: `targeted catalogsource ${spec.sourceNamespace}/${spec.source} missing`,
      };
  return withConditions({ ...status, catalogHealth }, [{ type: "CatalogSourcesUnhealthy", ...condition }]);
}

export function withDeprecations(status: Status, channelName?: string, known?: Package): Status {
  if (!status.installedCSV || !known) return status;
  const channel = known.channels.find(({ name }) => name === channelName);
  const entry = known.channels.flatMap(({ entries }) => entries).find(({ name }) => name === status.installedCSV);
  const notices = [
    ["PackageDeprecated", `olm.package/${known.name}`, known.deprecation],
    ["ChannelDeprecated", `olm.channel/${channelName}`, channel?.deprecation],
    ["BundleDeprecated", `olm.bundle/${status.installedCSV}`, entry?.bundle.deprecation],
  ].flatMap(([type = "", subject, notice]) => (notice ? [{ type, message: `${subject}: ${notice}` }] : []));
  const summary = { type: "Deprecated", message: notices.map(({ message }) => message).join("; ") };
  return withConditions(status, notices.length > 0 ? [summary, ...notices] : [], DEPRECATIONS);
}

function planCondition(plan: KubeObject): Condition[] {
  const { phase = "InstallPlanNotYetReconciled" } = plan.status ?? {};
  const { reason, message } = conditionOf(plan, "Installed") ?? {};
  if (phase === "Complete") return [];
  if (phase === "Failed") return [{ type: "InstallPlanFailed", reason: reason ?? "InstallPlanFailed", message }];
  return [{ type: "InstallPlanPending", reason: phase, message }];
}

/** Mirrors the referenced plan. Losing it starts over, but OLM saves that only if a condition changes too. */
export function withPlanState(status: Status, plan?: KubeObject): Status {
  if (!status.installPlanRef) return status;
  if (plan) return withConditions(status, planCondition(plan), PLAN_CONDITIONS);
  if (status.state !== "UpgradePending") {
    const missing = { type: "InstallPlanMissing", reason: "ReferencedInstallPlanNotFound" };
    return withConditions(status, [missing], PLAN_CONDITIONS);
  }
  const cleared = withConditions(status, [], ["InstallPlanPending", "InstallPlanFailed"]);
  if (same(cleared, status)) return status;
  return { ...cleared, installPlanRef: undefined, installplan: undefined, currentCSV: undefined, state: undefined };
}

export function awaiting(status: Status, currentCSV: string, plan: KubeObject): Status {
  const { apiVersion, kind, name, uid } = referenceTo(plan);
  const installplan = { apiVersion, kind, name, uuid: uid };
  return { ...status, state: "UpgradePending", currentCSV, installPlanRef: referenceTo(plan), installplan };
}

/** `installedCSV` follows `currentCSV` once an object of that name exists, in any phase, and is never cleared. */
export function withCsvState(status: Status, currentExists: boolean): Status {
  const state = currentExists ? "AtLatestKnown" : "UpgradePending";
  if (!status.currentCSV || status.state === state) return status;
  return { ...status, state, installedCSV: currentExists ? status.currentCSV : status.installedCSV };
}

/** While this holds for all of a namespace's Subscriptions, OLM ignores edits to them. */
export const waitsForPlan = ({ status }: KubeObject): boolean =>
  status?.state === "UpgradePending" && status.installPlanRef !== undefined;
