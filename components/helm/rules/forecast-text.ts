// The words of a release's forecast. An old value is never shown: nothing says whether it was once a secret.

import { shortPath } from "../../addon/dry-run/changes.ts";
import { type Finding, notice } from "../../base/findings.ts";
import { SecretText } from "../../base/secrets.ts";
import { someLeaf, type Values } from "../../base/values.ts";
import { counted, some } from "../../base/words.ts";
import { refText } from "../../kube/types.ts";
import type { ChartObject } from "../manifest.ts";
import type { ReleaseRef } from "../records.ts";
import { credentialPaths } from "./credentials.ts";
import { configured, type FieldChange, type ObjectChange, type ReleaseDiff } from "./forecast-diff.ts";
import { sameVersion } from "./takeover.ts";

export interface Move {
  release: ReleaseRef;
  /** Unset for a first install. */
  from?: { name: string; version: string } | undefined;
  to: { name: string; version: string };
  values: Values;
}

const FIELDS_SHOWN = 6;
const VALUE_LENGTH = 100;
const VERSION_LABEL = /^metadata\.labels(\.chart|\["(helm\.sh\/chart|app\.kubernetes\.io\/version)"\])$/;

function titleOf({ kind, metadata: { name, namespace } }: ChartObject, { namespace: home }: ReleaseRef): string {
  return `${kind} ${namespace && namespace !== home ? `${namespace}/` : ""}${name}`;
}

/** A template can encode a secret in any way, so a release that is given one shows no value at all. */
function isConfidential(values: Values): boolean {
  return someLeaf(values, (leaf) => leaf instanceof SecretText) || credentialPaths(values).length > 0;
}

function fieldText({ path, before, after }: FieldChange, withValue: boolean): string {
  const field = shortPath(path);
  if (after === undefined) return `${field} removed`;
  const value = typeof after === "object" ? "" : String(after).replace(/(@sha256:\w{8})\w+/, "$1…");
  const readable = /^[ -~…]+$/.test(value) && value.length <= VALUE_LENGTH && !/^[\da-f]{32,}$/.test(value);
  if (withValue && readable) return `${field} = ${value}`;
  return before === undefined ? `${field} added` : field;
}

function changeLine(change: ObjectChange, { release }: Move, confidential: boolean): string {
  const withValues = !confidential && change.wanted.kind !== "Secret";
  const fields = configured(change).filter(({ path }) => !VERSION_LABEL.test(path));
  const texts = fields.map((field) => fieldText(field, withValues));
  return `~ ${titleOf(change.wanted, release)}: ${some(texts, FIELDS_SHOWN)}`;
}

function headline({ release, from, to }: Move): string {
  const title = `Helm release ${refText(release)}`;
  if (!from) return `${title}: not installed -> ${to.name} ${to.version}`;
  if (from.name !== to.name) return `${title}: ${from.name} ${from.version} -> ${to.name} ${to.version}`;
  return `${title}: ${to.name} ${sameVersion(from.version, to.version) ? "" : `${from.version} -> `}${to.version}`;
}

const dataOf = ({ release }: Move) => ({ about: [`Helm release ${refText(release)}`] });

export function describeInstall(move: Move, objects: ChartObject[]): Finding {
  return notice("release", `${headline(move)}, with ${counted(objects.length, "object")}.`, dataOf(move));
}

export function describeUpgrade(move: Move, { added, staying, dropped }: ReleaseDiff): Finding {
  const changed = staying.filter((change) => configured(change).length > 0);
  const notable = changed.filter((change) => configured(change).some(({ path }) => !VERSION_LABEL.test(path)));
  const relabelled = changed.length - notable.length;
  const confidential = isConfidential(move.values);
  const computed = staying.filter(({ fields }) => fields.some(({ cause }) => cause !== "config"));
  const unsure = computed
    .filter((change) => !changed.includes(change))
    .map(({ wanted }) => titleOf(wanted, move.release));
  const lines = [
    ...dropped.map((object) => `- ${titleOf(object, move.release)}`),
    ...notable.map((change) => changeLine(change, move, confidential)),
    ...added.map((object) => `+ ${titleOf(object, move.release)}`),
    ...(relabelled > 0 ? [`~ version labels only: ${counted(relabelled, "object")}`] : []),
    ...(unsure.length > 0 ? [`? the chart generates or looks up fields of: ${some(unsure, 10)}`] : []),
  ];
  const total = added.length + changed.length + dropped.length;
  const summary =
    [
      total > 0 && `${counted(total, "object")} change${total === 1 ? "s" : ""}`,
      unsure.length > 0 && `${counted(unsure.length, "object")} may change`,
    ]
      .filter(Boolean)
      .join(", and ") || "no object changes";
  return notice("release", [`${headline(move)}, ${summary}.`, ...lines].join("\n  "), dataOf(move));
}
