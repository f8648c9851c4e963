import { isMap, parseJson } from "../../base/values.ts";
import type { KubeObject } from "../../kube/types.ts";
import type { Release } from "./versions.ts";

/** Written with the Subscription's spec, so that an edit and what it calls for are one write. */
export const OPERATOR_ANNOTATION = "keelson/operator";
/** Written by the waits: the id of the last change whose stale plans are gone, and of the last that is complete. */
export const REPLANNED = "keelson/replanned";
export const COMPLETED = "keelson/completed";
/** Any write to a Subscription makes OLM resolve its namespace again. */
export const NUDGED = "keelson/nudged";
/** On a plan: the CSVs that were taken out of it. */
export const TRIMMED = "keelson/trimmed";
/** OLM's own mark on the Subscription of a dependency. */
export const GENERATED_BY = "olm.generated-by";

/** OLM has no observedGeneration. An edit is therefore recorded, and counts as pending until a wait has seen it through. */
export interface Change {
  id: number;
  /** Waiting plans were made for the old spec. `source`: the channel or the catalog is among what changed. */
  replan?: "source" | "terms" | undefined;
  /** An Automatic operator has to climb to this release first. Empty when the catalog does not tell which. */
  head?: Release | undefined;
  /** `config` changed while the operator's Deployments were at these generations. */
  deployments?: Record<string, number> | undefined;
}

export interface OperatorAnnotation {
  pin?: Release | undefined;
  /** The Subscription outlives its entry in the stack, so it is never taken for abandoned. */
  kept?: true | undefined;
  /** The channel was the package's default when it was chosen. It does not follow a catalog that changes its mind. */
  defaultChannel?: true | undefined;
  /** The upgrade that was waiting when the Subscription was taken over. */
  leftWaiting?: string | undefined;
  /** How many settings `config` stated, by which the removal of one is noticed. */
  settings?: number | undefined;
  change?: Change | undefined;
}

export function annotationOf(subscription: KubeObject | undefined): OperatorAnnotation {
  const annotation = parseJson(subscription?.metadata.annotations?.[OPERATOR_ANNOTATION]);
  return isMap(annotation) ? annotation : {};
}

/** The recorded change, unless it has reached `stage`. */
export function changeBefore(stage: typeof REPLANNED | typeof COMPLETED, subscription: KubeObject): Change | undefined {
  const { change } = annotationOf(subscription);
  return change && subscription.metadata.annotations?.[stage] !== String(change.id) ? change : undefined;
}
