// What the API server's refusal of a write means. Its messages quote the object, secrets included.
import { SecretText } from "../../base/secrets.ts";
import { mapLeaves, masked, revealed, valueAt } from "../../base/values.ts";
import type { ApiError } from "../../kube/client.ts";
import { isSecret, type StatedObject, withStringDataEncoded } from "./changes.ts";

export interface Rejection {
  reason:
    | "immutable"
    | "invalid"
    | "admission"
    | "quota"
    | "unserved"
    | "no-namespace"
    | "terminating"
    | "webhook-down";
  /** The fields at fault, where the server names them. */
  fields: string[];
  /** Safe to print. */
  message: string;
}

const IMMUTABLE = /immutable|updates to .* are forbidden|(may not|cannot|can not) (be )?(changed?|updated)\b/i;
const BY_ADMISSION = /admission webhook ".*" denied|ValidatingAdmissionPolicy '.*' with binding/;
const NOT_DECLARED = /(?:^|\s)\.(\S+): field not declared in schema/g;
const CAUSE_WITH_VALUE = /^(Invalid value|Unsupported value|Duplicate value|Not found): (.*)$/;
const SCALAR = /^("(?:[^"\\]|\\.)*"|[\w.+-]+)(?=: |$)/;
const LONGEST_VALUE = 80;

/** The account may not make this write, or may not try it: the answer says nothing of the object. */
export function isDenied({ status, reason }: ApiError): boolean {
  if (status === 403) return /User ".*" cannot \w+ resource|attempting to grant RBAC permissions/.test(reason);
  return status === 400 && /does not support dry run/.test(reason);
}

/** The unknown fields that stopped a server-side apply. */
export function undeclaredFields({ reason }: ApiError): string[] {
  return Array.from(reason.matchAll(NOT_DECLARED), ([, field = ""]) => field);
}

/** A cause without its value, unless that is a short scalar. Later lines hold a diff of the object. */
function causeText({ field, message = "" }: ApiError["causes"][number], showValues: boolean): string {
  const [line = ""] = message.split("\n");
  const [, type, rest = ""] = CAUSE_WITH_VALUE.exec(line) ?? [];
  const at = field && field !== "patch" ? `${field}: ` : "";
  if (!type) return at + line;
  const [value] = SCALAR.exec(rest) ?? [];
  const detail = value === undefined ? (/^.*[}\])](: .*)$/.exec(rest)?.[1] ?? "") : rest.slice(value.length);
  return `${at}${type}${value && showValues && value.length <= LONGEST_VALUE ? ` ${value}` : ""}${detail}`;
}

function textOf({ reason, causes }: ApiError, showValues: boolean): string {
  const faults = BY_ADMISSION.test(reason) ? [] : causes.filter(({ field }) => field);
  if (faults.length > 0) return faults.map((cause) => causeText(cause, showValues)).join("; ");
  return reason
    .replace(
      /^(Internal error occurred: )?(failed to create typed patch object \(.*?\): )?(\S+ ".*?" is forbidden: )?/,
      "",
    )
    .replace(/, got &.*/g, "")
    .replace(/\s+/g, " ");
}

function reasonFor({ status, reason, causes }: ApiError): Rejection["reason"] | undefined {
  if (/failed calling webhook|conversion webhook .* failed/.test(reason)) return "webhook-down";
  if (BY_ADMISSION.test(reason)) return "admission";
  if (status === 403) return /(exceeded|failed|insufficient) quota/.test(reason) ? "quota" : "admission";
  if (status === 422) return causes.some(({ message = "" }) => IMMUTABLE.test(message)) ? "immutable" : "invalid";
  const isMalformed =
    status === 400 || status === 413 || /failed to (create typed patch|convert new) object/.test(reason);
  return isMalformed ? "invalid" : undefined;
}

/** Written out in the config or not, a Secret's data is secret. */
function dataOf(object: StatedObject): unknown {
  const data = isSecret(object) ? valueAt(withStringDataEncoded(revealed(object)), ["data"]) : undefined;
  return mapLeaves(data ?? {}, (encoded) => new SecretText(Buffer.from(String(encoded), "base64").toString()));
}

/** Undefined for an error that is not about the object, such as an outage. */
export function rejectionOf(error: ApiError, object: StatedObject, secrets?: unknown): Rejection | undefined {
  const reason = reasonFor(error);
  if (!reason) return undefined;
  const atFault = error.causes.filter(({ message = "" }) => reason !== "immutable" || IMMUTABLE.test(message));
  const message = masked(textOf(error, !isSecret(object)), [object, secrets, dataOf(object)]).replace(/\.$/, "");
  return { reason, fields: [...new Set(atFault.flatMap(({ field }) => field || []))], message };
}
