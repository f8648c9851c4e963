// What a preview says of the API server's answers.
import { type Finding, refusal, UNKNOWN_FIELDS, warning } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import { isBuiltIn, titleOf } from "../../kube/types.ts";
import { EarlierWrites, type Position } from "./earlier-writes.ts";
import type { Answer } from "./request.ts";

export interface CheckOptions<A extends Answer> extends Position {
  unknownFields: "refuse" | "warn";
  /** The add-on's custom resources are written once its workloads have been. */
  staged?: boolean;
  /** In place of the usual last sentence of a refusal. */
  cure?: (answer: A) => string | undefined;
}

function cureFor({ ref: { apiVersion, namespace }, rejection }: Answer): string {
  switch (rejection?.reason) {
    case "immutable":
      return "Revert that change, give the object another name, or delete it yourself and run again.";
    case "admission":
      return "Change the object so that it is admitted, or ask whoever owns that policy for an exception.";
    case "quota":
      return `Ask for less, or raise the quota: kubectl -n ${namespace} describe resourcequota`;
    case "unserved":
      return isBuiltIn(apiVersion)
        ? "Check the spelling, and use an API version that `kubectl api-resources` lists."
        : "Check the spelling. Install its CRD first, and name the add-on that does so in dependsOn.";
    case "no-namespace":
      return `List Namespace ${namespace} in a manifest, or name the add-on that creates it in dependsOn.`;
    case "terminating":
      return `Wait until it is gone; kubectl describe namespace ${namespace} shows what holds it.`;
    case "webhook-down":
      return "Repair that webhook's server first. If this stack installs it, name that add-on in dependsOn.";
    default:
      return "Correct that.";
  }
}

function checkFields(answer: Answer, unknown: string[], level: "refuse" | "warn"): Finding[] {
  const { ref, droppedFields } = answer;
  const messages = [
    unknown.length > 0 &&
      `${titleOf(ref)} sets ${some(unknown)}, which ${ref.kind} of ${ref.apiVersion} does not have on this cluster. ` +
        "Check the spelling and the indentation, or remove it.",
    droppedFields.length > 0 &&
      `${titleOf(ref)} sets ${some(droppedFields)}, which the API server drops: its feature gate is off, or a webhook ` +
        "removes it. Turn the feature on, or remove the field.",
  ].filter((message) => message !== false);
  // A custom resource with an unknown field cannot be applied at all.
  const guard = isBuiltIn(ref.apiVersion) ? UNKNOWN_FIELDS : undefined;
  return messages.map((message) => (level === "warn" ? warning(message) : refusal(message, guard)));
}

/** What is missing is said once for all the objects that miss it. */
function causeOf({ ref, rejection }: Answer, index: number): unknown {
  const { reason } = rejection ?? {};
  if (reason === "no-namespace" || reason === "terminating") return ref.namespace;
  return reason === "unserved" || reason === "webhook-down" ? rejection?.message : index;
}

const titlesOf = (answers: Answer[]): string => some(answers.map(({ ref }) => titleOf(ref)));

/** Refuses what the API server would reject, unless an earlier write of the run may cure it. */
export function checkAnswers<A extends Answer>(answers: A[], options: CheckOptions<A>): Finding[] {
  const earlier = new EarlierWrites(options, options.staged ?? false);
  const rejected = answers.filter((answer) => answer.rejection && !earlier.mayCure(answer));
  const refusals = Array.from(Map.groupBy(rejected, causeOf).values(), (group) => {
    const first = group[0] as A;
    const cure = options.cure?.(first) ?? cureFor(first);
    return refusal(`The API server would reject ${titlesOf(group)}: ${first.rejection?.message}. ${cure}`);
  });
  const fields = answers.flatMap((answer) => checkFields(answer, earlier.unknownFields(answer), options.unknownFields));
  return [...refusals, ...fields];
}
