import { refText } from "../../kube/types.ts";
import type { CatalogSource, Scene, Subscription } from "../kinds.ts";
import { isBeingReplaced, isBlamed, trueCondition } from "./standing.ts";
import { act, fail, type History, PATIENCE_MS, SILENCE_MS, type Step, wait } from "./steps.ts";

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

/** `passing` ends by itself. `unclear` may be left over from a cause that is gone. */
interface Setback {
  nature: "passing" | "unclear" | "clear";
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

function catalogSetback({ source, starting, trouble }: CatalogState, own: Subscription, said: string): Setback {
  const title = `CatalogSource ${refText(source.metadata)}`;
  if (starting) return { nature: "passing", message: `${title} is starting` };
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

function resolutionSetback(scene: Scene, own: Subscription, catalogs: CatalogState[]): Setback | undefined {
  const failure = trueCondition(own, "ResolutionFailed");
  if (!failure) return undefined;
  const said = failure.message ?? failure.reason ?? "";
  const catalog = catalogIn(said, catalogs);
  if (catalog) return catalogSetback(catalog, own, said);
  const title = `OLM cannot resolve namespace ${scene.namespace}: ${said}`;
  if (failure.reason !== "ConstraintsNotSatisfiable") {
    return { nature: "unclear", message: `${title}\nCheck the catalogs that the namespace sees.` };
  }
  // While one CSV replaces another, OLM takes the old one for an orphan.
  const upgrading = scene.csvs.find(isBeingReplaced);
  const aboutOrphan = said.includes("is not referenced by a subscription");
  if (aboutOrphan && upgrading) return { nature: "passing", message: `${upgrading.metadata.name} is being replaced` };
  const culprit = isBlamed(own) ? undefined : scene.subscriptions.find(isBlamed);
  const cure = culprit
    ? `The fault is in Subscription ${culprit.metadata.name}, which blocks the whole namespace. Correct or delete it.`
    : (CURES.find(([fragment]) => said.includes(fragment))?.[1] ?? "Change the operators that this names.");
  return { nature: aboutOrphan ? "unclear" : "clear", message: `${title}\n${cure}` };
}

function unpackSetback(own: Subscription): Setback | undefined {
  const failure = trueCondition(own, "BundleUnpackFailed");
  if (failure?.reason === "EnsureInstallPlanFailed") return { nature: "passing", message: failure.message ?? "" };
  if (failure) {
    const cure =
      failure.reason === "ErrorPreventedUnpacking"
        ? "The bundle is broken: choose another version."
        : `Make the bundle's image pullable, then delete the failed Job and the ConfigMap of the same name in ${own.spec.sourceNamespace}.`;
    return { nature: "clear", message: `OLM could not unpack a bundle: ${failure.message ?? failure.reason}\n${cure}` };
  }
  const unpacking = trueCondition(own, "BundleUnpacking");
  return unpacking && { nature: "passing", message: `OLM is unpacking a bundle. ${unpacking.message ?? ""}`.trim() };
}

/**
 * What keeps OLM from planning. Its conditions can outlive their cause, so none is believed
 * until it has survived a fresh resolution.
 */
export function judgeResolution(
  scene: Scene,
  subscription: Subscription,
  catalogs: CatalogState[],
  { quietMs, idleMs, sinceNudgeMs }: History,
): Step | undefined {
  const setback = resolutionSetback(scene, subscription, catalogs) ?? unpackSetback(subscription);
  if (!setback) return undefined;
  const { nature, message } = setback;
  if (nature === "passing" || quietMs < PATIENCE_MS) return wait(message);
  const final = idleMs >= SILENCE_MS || (nature === "clear" && quietMs >= CERTAIN_MS);
  if (final && sinceNudgeMs < quietMs) return fail(message);
  if (sinceNudgeMs < NUDGE_EVERY_MS) return wait(message);
  return act("asking OLM to resolve again", { do: "nudge", subscription });
}
