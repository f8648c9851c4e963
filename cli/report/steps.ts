// What Pulumi's steps add to Keelson's findings. They name fields, and never their values.

import { isDeepStrictEqual } from "node:util";
import type { TaskStep } from "../../components/addon/kind.ts";
import { tagOf } from "../../components/base/findings.ts";
import { isMap } from "../../components/base/values.ts";
import { some } from "../../components/base/words.ts";
import { KINDS } from "../../components/stack/kinds.ts";
import { type Change, isNew, RELEASE, taskOf, textAt, titleOf } from "./changes.ts";
import { entry, isCovered, type Placed, TAGS } from "./sections.ts";

const FIELDS_SHOWN = 8;
const INSTANCE = "keelson/instance";
const BOOKKEEPING = /^metadata\.annotations(\["|\.)(keelson|pulumi\.com)\//;
const WORKLOAD = /^kubernetes:apps\/v1:(DaemonSet|Deployment|StatefulSet)$/;
const TASK_WORDING = new Map(KINDS.flatMap(({ report }) => Object.entries(report?.tasks ?? {})));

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

function asTaskStep(change: Change): TaskStep {
  const { name, op, state } = change;
  return { task: taskOf(change) ?? "", name, op, inputs: state.inputs, retained: state.retainOnDelete };
}

function describeTask(change: Change, task: string, all: Change[], findings: Placed[]): Placed[] {
  const { addon, op, state, oldState } = change;
  const [from, to] = [oldState, state].map((each) => textAt(each?.inputs, "clusterId"));
  if (task === "Identity" && op === "update" && from !== to)
    return [entry("warnings", addon, `The stack moves from cluster ${from} to cluster ${to}.`)];
  return (TASK_WORDING.get(task)?.(asTaskStep(change), all.map(asTaskStep)) ?? []).flatMap((finding) => {
    const section = TAGS[tagOf(finding)];
    const about = (finding.level === "notice" && finding.data?.about) || [];
    const rivals = op === "delete" ? (["kept", "deletions"] as const) : [section];
    return about.some((title) => isCovered(findings, title, ...rivals)) ? [] : [entry(section, addon, finding.message)];
  });
}

function describeUninstall(change: Change, findings: Placed[]): Placed {
  // A chart may leave the namespace of its objects unsaid.
  const { resourceNames, namespace } = change.state.outputs;
  const objects = Object.entries(isMap(resourceNames) ? resourceNames : {})
    .flatMap(([type, names]) => [names].flat().map((name) => `${type.replace(/[./].*/, "")} ${name}`))
    .filter((title) => ![title, title.replace(" ", ` ${namespace}/`)].some((each) => isCovered(findings, each, "kept")))
    .map((title) => `- ${title}`);
  const text = `${titleOf(change)} is uninstalled, with its objects and their pods. ${change.wording?.uninstallNote ?? ""}`;
  return entry("deletions", change.addon, text.trim(), objects);
}

function describeRemoval(change: Change, findings: Placed[]): Placed[] {
  const { addon, type, state } = change;
  const title = titleOf(change);
  if (isCovered(findings, title, "kept", "deletions")) return [];
  if (state.retainOnDelete) return [entry("kept", addon, `${title} stays.`)];
  if (type === RELEASE) return [describeUninstall(change, findings)];
  const data = type.endsWith(":PersistentVolumeClaim") ? " Its volume's data may go with it." : "";
  return [entry("deletions", addon, `${title} is deleted.${data}`)];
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

function describeCreation(change: Change): Placed[] {
  const { addon, op, type, state } = change;
  const marked = textAt(state.inputs, "metadata", "annotations", INSTANCE) !== undefined;
  const exists = op === "import" || (marked && !isMissing(change));
  if (!exists) return [entry("objects", addon, `${titleOf(change)} is created.`)];
  return type.endsWith(":Namespace") ? [] : [entry("adoptions", addon, `${titleOf(change)} is managed from now on.`)];
}

function describeChange(change: Change, all: Change[], findings: Placed[]): Placed[] {
  const { addon, op, type } = change;
  const task = taskOf(change);
  const own = findings.filter((each) => each.addon === addon);
  const isOperator = type.endsWith(`:${change.wording?.operatorObject}`);
  if (op === "delete" && (isOperator || own.some(({ wholeAddon }) => wholeAddon))) return [];
  if (type.startsWith("pulumi:providers:")) return [];
  if (task) return describeTask(change, task, all, findings);
  if (op === "delete") return describeRemoval(change, findings);
  if (isOperator && isNew(change) && !wasRemovedByHand(change) && own.some(({ operator }) => operator)) return [];
  return describeWrite(change, findings).filter(({ section }) => !isCovered(findings, titleOf(change), section));
}

function describeWrite(change: Change, findings: Placed[]): Placed[] {
  const { addon, op, type } = change;
  const title = titleOf(change);
  if (wasRemovedByHand(change)) {
    return [entry("repairs", addon, `${title} was removed outside Keelson, and is created again.`)];
  }
  if (op === "replace") {
    const fields = some(change.replaceReasons ?? fieldsOf(change), FIELDS_SHOWN);
    return [
      entry("deletions", addon, `${title} is deleted and created again, since ${fields} cannot change in place.`),
    ];
  }
  if (type === RELEASE) return [describeRelease(change)];
  if (op === "update") return describeUpdate(change);
  if (!isNew(change)) return [entry("objects", addon, `${title}: Pulumi's step is "${op}".`)];
  return isCovered(findings, title, "adoptions") ? [] : describeCreation(change);
}

/** Pulumi's steps come in the order in which they happened to be ready, which would reshuffle a comment. */
export function describeChanges(changes: Change[], findings: Placed[]): Placed[] {
  return changes
    .flatMap((change) => describeChange(change, changes, findings))
    .toSorted((a, b) => `${a.addon ?? ""} ${a.text}`.localeCompare(`${b.addon ?? ""} ${b.text}`, "en"));
}
