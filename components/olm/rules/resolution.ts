import { refText } from "../../kube/types.ts";
import type { CatalogSource, NamespaceState, Subscription } from "../kinds.ts";
import { act, type Decision, fail, type History, PATIENCE_MS, SILENCE_MS, wait } from "./decisions.ts";
import { isBeingReplaced, isBlamed, trueCondition } from "./status.ts";

const NUDGE_EVERY_MS = 5000;
/** A failure with a clear cause is final after this long, however busy OLM is elsewhere. */
const CERTAIN_MS = 22_000;

/** A CatalogSource, with what its pod shows. */
export interface CatalogState {
  source: CatalogSource;
  /** Not ready, but its pod is young and nothing is wrong with it. */
  starting: boolean;
  trouble?: string | undefined;
}

/** `transient` ends by itself. `unclear` may be left over from a cause that is gone. */
interface Obstacle {
  nature: "transient" | "unclear" | "clear";
  message: string;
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

function catalogObstacle({ source, starting, trouble }: CatalogState, own: Subscription, said: string): Obstacle {
  const title = `CatalogSource ${refText(source.metadata)}`;
  if (starting) return { nature: "transient", message: `${title} is starting` };
  if (isServing(source))
    return { nature: "unclear", message: `OLM cannot use ${title}: ${said}\nCheck its image and its pod's log.` };
  const unrelated = source.metadata.name !== own.spec.source || source.metadata.namespace !== own.spec.sourceNamespace;
  const bearing = unrelated ? " This operator does not come from it, but OLM resolves nothing without it." : "";
  const state = [connectionOf(source), trouble].filter(Boolean).join("; ");
  return {
    nature: "clear",
    message: `${title} is unreachable (${state}).${bearing} Repair or delete it.\nOLM: ${said}`,
  };
}

function resolutionObstacle(ns: NamespaceState, own: Subscription, catalogs: CatalogState[]): Obstacle | undefined {
  const failure = trueCondition(own, "ResolutionFailed");
  if (!failure) return undefined;
  const said = failure.message ?? failure.reason ?? "";
  const catalog = catalogIn(said, catalogs);
  if (catalog) return catalogObstacle(catalog, own, said);
  const title = `OLM cannot resolve namespace ${ns.namespace}: ${said}`;
  if (failure.reason !== "ConstraintsNotSatisfiable") {
    return { nature: "unclear", message: `${title}\nCheck the catalogs that the namespace sees.` };
  }
  // While one CSV replaces another, OLM takes the old one for an orphan.
  const upgrading = ns.csvs.find(isBeingReplaced);
  const aboutOrphan = said.includes("is not referenced by a subscription");
  if (aboutOrphan && upgrading) return { nature: "transient", message: `${upgrading.metadata.name} is being replaced` };
  const culprit = isBlamed(own) ? undefined : ns.subscriptions.find(isBlamed);
  const cure = culprit
    ? `The fault is in Subscription ${culprit.metadata.name}, which blocks the whole namespace. Correct or delete it.`
    : (CURES.find(([fragment]) => said.includes(fragment))?.[1] ?? "Change the operators that this names.");
  return { nature: aboutOrphan ? "unclear" : "clear", message: `${title}\n${cure}` };
}

function unpackObstacle(own: Subscription): Obstacle | undefined {
  const failure = trueCondition(own, "BundleUnpackFailed");
  if (failure?.reason === "EnsureInstallPlanFailed") return { nature: "transient", message: failure.message ?? "" };
  if (failure) {
    const cure =
      failure.reason === "ErrorPreventedUnpacking"
        ? "The bundle is broken: choose another version."
        : `Make the bundle's image pullable, then delete the failed Job and the ConfigMap of the same name in ${own.spec.sourceNamespace}.`;
    return { nature: "clear", message: `OLM could not unpack a bundle: ${failure.message ?? failure.reason}\n${cure}` };
  }
  const unpacking = trueCondition(own, "BundleUnpacking");
  return unpacking && { nature: "transient", message: `OLM is unpacking a bundle. ${unpacking.message ?? ""}`.trim() };
}

/**
 * What keeps OLM from planning. Its conditions can outlive their cause, so none is believed
 * until it has survived a fresh resolution.
 */
export function judgeResolution(
  ns: NamespaceState,
  subscription: Subscription,
  catalogs: CatalogState[],
  { quietMs, idleMs, sinceNudgeMs }: History,
): Decision | undefined {
  const obstacle = resolutionObstacle(ns, subscription, catalogs) ?? unpackObstacle(subscription);
  if (!obstacle) return undefined;
  const { nature, message } = obstacle;
  if (nature === "transient" || quietMs < PATIENCE_MS) return wait(message);
  const final = idleMs >= SILENCE_MS || (nature === "clear" && quietMs >= CERTAIN_MS);
  if (final && sinceNudgeMs < quietMs) return fail(message);
  if (sinceNudgeMs < NUDGE_EVERY_MS) return wait(message);
  return act("asking OLM to resolve again", { do: "nudge", subscription });
}
