// What Pulumi's steps add to Keelson's findings. They name fields, and never their values.

import { isDeepStrictEqual } from "node:util";
import { some } from "../../components/base/words.ts";
import { type Change, objectTitle, RELEASE, taskOf, textAt, titleOf } from "./changes.ts";
import { describeRemoval } from "./removals.ts";
import { entry, type Placed, type Section } from "./sections.ts";

const FIELDS_SHOWN = 8;
const INSTANCE = "keelson/instance";
const BOOKKEEPING = /^metadata\.annotations(\["|\.)(keelson|pulumi\.com)\//;
const WORKLOAD = /^kubernetes:apps\/v1:(DaemonSet|Deployment|StatefulSet)$/;

function fieldsOf({ detailedDiff, diffReasons }: Change): string[] {
  const fields = detailedDiff ? Object.keys(detailedDiff) : (diffReasons ?? []);
  return fields.filter((field) => !BOOKKEEPING.test(field));
}

/** Keelson sets this option only when it found the thing absent from the cluster. */
function isMissing({ type, state }: Change): boolean {
  return state.replaceOnChanges.some((path) => path.includes(INSTANCE) || (type === RELEASE && path === "description"));
}

/** A refresh drops what is gone from the state, so Pulumi then creates it instead of replacing it. */
function wasRemovedByHand(change: Change): boolean {
  return change.op === "create" ? change.remembered !== undefined : change.op === "replace" && isMissing(change);
}

function wasEditedByHand({ remembered, oldState }: Change): boolean {
  return remembered !== undefined && !isDeepStrictEqual(remembered.inputs, oldState?.inputs);
}

function describeTask(change: Change, task: string): Placed[] {
  const { addon, op, state, oldState } = change;
  if (task === "CalicoCrds") return [entry("objects", addon, "Calico's CRDs are applied.")];
  if (task === "Patches") {
    const targets = [state.inputs.patches].flat().map((patch) => objectTitle(patch) || "a Secret");
    return [entry("objects", addon, `Fields are set on ${some([...new Set(targets)], FIELDS_SHOWN)}.`)];
  }
  const [from, to] = [oldState, state].map((each) => textAt(each?.inputs, "clusterId"));
  const moves = task === "Identity" && op === "update" && from !== to;
  return moves ? [entry("warnings", addon, `The stack moves from cluster ${from} to cluster ${to}.`)] : [];
}

function describeUpdate(change: Change): Placed[] {
  const { addon, type, remembered, state } = change;
  const [title, fields] = [titleOf(change), fieldsOf(change)];
  if (fields.length === 0) return [];
  const edited = wasEditedByHand(change);
  const configured = !edited || !isDeepStrictEqual(remembered?.inputs, state.inputs);
  const restarts = WORKLOAD.test(type) && fields.some((field) => field.startsWith("spec.template"));
  return [
    edited &&
      entry(
        "drift",
        addon,
        `${title} was edited outside Keelson. The config's values return: ${some(fields, FIELDS_SHOWN)}.`,
      ),
    configured && entry("objects", addon, `${title} changes: ${some(fields, FIELDS_SHOWN)}.`),
    restarts && entry("restarts", addon, `${title} restarts its pods.`),
  ].filter((each) => each !== false);
}

/** For a release without a forecast. A new description alone is how Keelson asks Helm to restore its objects. */
function describeRelease(change: Change): Placed {
  const action = change.op === "update" ? "upgraded" : "installed";
  const restores = String(change.diffReasons) === "description";
  const outcome = restores ? ", which restores its objects" : "; its objects could not be compared ahead";
  return entry("releases", change.addon, `${titleOf(change)} is ${action}${outcome}.`);
}

function describeNewcomer(change: Change): Placed[] {
  const { addon, op, type, state } = change;
  const marked = textAt(state.inputs, "metadata", "annotations", INSTANCE) !== undefined;
  const exists = op === "import" || (marked && !isMissing(change));
  if (!exists) return [entry("objects", addon, `${titleOf(change)} is created.`)];
  return type.endsWith(":Namespace") ? [] : [entry("adoptions", addon, `${titleOf(change)} is managed from now on.`)];
}

function describeChange(change: Change, all: Change[], findings: Placed[]): Placed[] {
  const { addon, op, type } = change;
  const [title, task] = [titleOf(change), taskOf(change)];
  const isTold = (section: Section, ...starts: string[]) =>
    findings.some((each) => each.section === section && starts.some((start) => each.text.startsWith(start)));
  // The inspection names an operator that leaves by its CSV, and knows more than the step does.
  if (task === "Owner" && isTold("deletions", `${change.name}.`)) return [];
  if (op === "delete") return describeRemoval(change, all, findings);
  if (task) return describeTask(change, task);
  if (type.startsWith("pulumi:providers:")) return [];
  if (wasRemovedByHand(change)) {
    return [entry("repairs", addon, `${title} was removed outside Keelson, and is created again.`)];
  }
  if (op === "replace") {
    const fields = some(change.replaceReasons ?? fieldsOf(change), FIELDS_SHOWN);
    return [
      entry("deletions", addon, `${title} is deleted and created again, since ${fields} cannot change in place.`),
    ];
  }
  if (type === RELEASE) return isTold("releases", `${title}:`) ? [] : [describeRelease(change)];
  if (op === "update") return describeUpdate(change);
  if (op !== "create" && op !== "import") return [entry("objects", addon, `${title}: Pulumi's step is "${op}".`)];
  const installs = type.endsWith(":Subscription") && findings.some((each) => each.operator && each.addon === addon);
  return installs || isTold("adoptions", `${title}:`, `${title} `) ? [] : describeNewcomer(change);
}

/** Pulumi's steps come in the order in which they happened to be ready, which would reshuffle a comment. */
export function describeChanges(changes: Change[], findings: Placed[]): Placed[] {
  return changes
    .flatMap((change) => describeChange(change, changes, findings))
    .toSorted((a, b) => `${a.addon ?? ""} ${a.text}`.localeCompare(`${b.addon ?? ""} ${b.text}`, "en"));
}
