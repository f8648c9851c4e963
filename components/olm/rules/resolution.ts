import { refText } from "../../kube/types.ts";
import type { CatalogSource, NamespaceState, Subscription } from "../kinds.ts";
import { act, type Decision, fail, type History, type Obstacle, PATIENCE_MS, SILENCE_MS, wait } from "./decisions.ts";
import { csvNamed, isBeingReplaced, isBlamed, trueCondition } from "./status.ts";
import { type Unpacking, unpackObstacle } from "./unpacking.ts";

const NUDGE_EVERY_MS = 30_000;
/** A lasting failure is final after this long, however busy OLM is elsewhere. */
const CERTAIN_MS = 22_000;

/** A CatalogSource, with what its pod shows. */
export interface CatalogState {
  source: CatalogSource;
  /** Not ready, but its pod is young and nothing is wrong with it. */
  starting: boolean;
  trouble?: string | undefined;
  /** OLM has connected to it so recently that it may still be listing it. */
  fresh?: boolean;
}

const CURES: [fragment: string, cure: string][] = [
  [
    "no operators found from catalog",
    "Set catalog and catalogNamespace to a catalog that exists, in the operator's namespace or the global one.",
  ],
  ["no operators found in package", "Correct package, or name a catalog that has it."],
  ["no operators found in channel", "Set channel to one that the package has."],
  ["no operators found with name", "Set csv to one that the channel holds."],
  ["is not referenced by a subscription", "Delete the CSV that has no Subscription, or add its operator to the stack."],
  ["requires an operator", "Add a catalog that has the missing dependency, or choose a version that does not need it."],
  [" provide ", "Two operators here provide the same API. Remove one first, in a run of its own."],
];

export function isServing({ status }: CatalogSource): boolean {
  return status?.connectionState?.lastObservedState === "READY";
}

export function connectionOf({ status }: CatalogSource): string {
  return status?.connectionState?.lastObservedState ?? status?.message ?? "not connected yet";
}

/** The catalog that OLM's message is about. */
function catalogIn(message: string, catalogs: CatalogState[]): CatalogState | undefined {
  const words = message.split(/[\s:,]+/);
  return catalogs.find(
    ({ source: { metadata } }) =>
      words.includes(refText(metadata)) ||
      message.includes(`${metadata.name}/${metadata.namespace}:`) ||
      message.includes(`from catalog ${metadata.name} in namespace ${metadata.namespace} `),
  );
}

const stale = (said: string): Obstacle => ({
  nature: "stale",
  message: `OLM still reports an error whose cause is gone: ${said}`,
});

function catalogObstacle({ source, starting, trouble }: CatalogState, own: Subscription, said: string): Obstacle {
  const title = `CatalogSource ${refText(source.metadata)}`;
  if (starting) return { nature: "transient", message: `${title} is starting` };
  if (isServing(source)) {
    const message = `${title} is READY, and OLM tries again to list it. If this lasts, check its pod's log. OLM last said: ${said}`;
    return { nature: "stale", message };
  }
  const unrelated = source.metadata.name !== own.spec.source || source.metadata.namespace !== own.spec.sourceNamespace;
  const bearing = unrelated ? " This operator does not come from it, but OLM resolves nothing without it." : "";
  const state = [connectionOf(source), trouble].filter(Boolean).join("; ");
  return {
    nature: "lasting",
    message: `${title} is unreachable (${state}).${bearing} Repair or delete it.\nOLM: ${said}`,
  };
}

/** Whether a clause of OLM's message is about a CSV or a Subscription that is no longer as it says. */
function isOutdated(clause: string, ns: NamespaceState): boolean {
  const [, orphan] = /clusterserviceversion (\S+) exists and is not referenced/.exec(clause) ?? [];
  if (orphan) {
    // While one CSV replaces another, OLM takes the old one for an orphan.
    const csv = csvNamed(ns, orphan);
    return !csv || isBeingReplaced(csv) || ns.subscriptions.some(({ status }) => status?.installedCSV === orphan);
  }
  const [, sought, name] = /no operators found (.*) referenced by subscription (\S+)$/.exec(clause) ?? [];
  if (!sought) return false;
  const spec = ns.subscriptions.find(({ metadata }) => metadata.name === name)?.spec;
  const now: Record<string, string | undefined> = {
    package: spec?.name,
    channel: spec?.channel,
    name: spec?.startingCSV,
    catalog: spec?.source,
    namespace: spec?.sourceNamespace,
  };
  const named = sought.matchAll(/\b(package|channel|name|catalog|namespace) (\S+)/g);
  return [...named].some(([, key = "", value]) => now[key] !== value);
}

function resolutionObstacle(ns: NamespaceState, own: Subscription, catalogs: CatalogState[]): Obstacle | undefined {
  const failure = trueCondition(own, "ResolutionFailed");
  if (!failure) return undefined;
  const said = failure.message ?? failure.reason ?? "";
  const catalog = catalogIn(said, catalogs);
  if (catalog) return catalogObstacle(catalog, own, said);
  const title = `OLM cannot resolve namespace ${ns.namespace}: ${said}`;
  if (failure.reason !== "ConstraintsNotSatisfiable") {
    const message = `${title}\nCorrect the catalog, or choose another channel.`;
    return /rpc error|deadline|cache|catalogsource/i.test(said) ? stale(said) : { nature: "lasting", message };
  }
  const upgrading = said.includes("is not referenced") && ns.csvs.find(isBeingReplaced);
  if (upgrading) return { nature: "transient", message: `${upgrading.metadata.name} is being replaced` };
  // A catalog that came after the Subscription may hold what was missing.
  const isNews = ({ source, fresh }: CatalogState) =>
    fresh && (source.status?.connectionState?.lastConnect ?? "") > (own.metadata.creationTimestamp ?? "");
  if (catalogs.some(isNews) || said.split(", ").some((clause) => isOutdated(clause, ns))) return stale(said);
  const culprit = isBlamed(own) ? undefined : ns.subscriptions.find(isBlamed);
  const cure = culprit
    ? `The fault is in Subscription ${culprit.metadata.name}, which blocks the whole namespace. Correct or delete it.`
    : (CURES.find(([fragment]) => said.includes(fragment))?.[1] ?? "Change the operators that this names.");
  return { nature: "lasting", message: `${title}\n${cure}` };
}

/**
 * What keeps OLM from planning. Its conditions outlive their cause, so one ends the wait only while that cause can
 * still be seen, and after OLM has been asked to resolve again.
 */
export function judgeResolution(
  subscription: Subscription,
  seen: Unpacking & { catalogs: CatalogState[]; history: History },
): Decision | undefined {
  const { quietMs, idleMs, sinceNudgeMs } = seen.history;
  const found = [resolutionObstacle(seen.ns, subscription, seen.catalogs), unpackObstacle(subscription, seen)];
  const obstacle = found.find((each) => each && each.nature !== "stale") ?? found.find(Boolean);
  if (!obstacle) return undefined;
  const { nature, message } = obstacle;
  if (nature === "transient" || quietMs < PATIENCE_MS) return wait(message);
  const nudged = sinceNudgeMs < quietMs;
  if (nature === "lasting" && nudged && (idleMs >= SILENCE_MS || quietMs >= CERTAIN_MS)) return fail(message);
  if (nudged && sinceNudgeMs < NUDGE_EVERY_MS) return wait(message);
  return act(`asking OLM to resolve again (${message.split("\n")[0]})`, { do: "nudge", subscription });
}
