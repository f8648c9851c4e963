// Which fields differ between two states of an object, leaving out what is only another spelling.
import { isDeepStrictEqual } from "node:util";
import { isMap, mapLeaves, type Path, type Values, valueAt, withoutNulls } from "../../base/values.ts";
import { keyText } from "../../config/faults.ts";
import { workloadKind } from "../../kube/kinds.ts";
import { isBuiltIn, type Ref } from "../../kube/types.ts";

/** An object as a manifest or a chart states it. */
export interface StatedObject {
  apiVersion: string;
  kind: string;
  metadata: Ref;
}

export interface FieldChange {
  /** Such as `spec.template.spec.containers[agent].image`. */
  path: string;
  /** In clear: never print them. */
  before: unknown;
  after: unknown;
}

/** Maps whose keys are the user's own, so that an empty string in them is a value. */
const FREE_MAP = /^(annotations|labels|data|binaryData|nodeSelector|matchLabels|parameters|volumeAttributes|options)$/;
const QUANTITY_MAP = /^(requests|limits|hard|capacity|max|min|default|defaultRequest|overhead|podFixed)$/;
const QUANTITY_FIELD = /^(sizeLimit|divisor|averageValue)$/;
const QUANTITY = /^([+-]?[\d.]+(?:e[+-]?\d+)?)(?:([numkMGTPE])|([KMGTPE])i)?$/;
const OWN_METADATA = ["labels", "annotations", "finalizers", "ownerReferences"];

export function isSecret({ apiVersion, kind }: Partial<StatedObject>): boolean {
  return apiVersion === "v1" && kind === "Secret";
}

/** Null, zero, false or empty. The API server drops most of these. */
export function isBlank(value: unknown): boolean {
  return isMap(value) ? Object.values(value).every(isBlank) : !value || (Array.isArray(value) && value.length === 0);
}

/** The API server stores a Secret's `stringData` in `data`. */
export function withStringDataEncoded<T extends Partial<StatedObject>>(object: T): T {
  const { stringData, ...rest } = object as Values;
  if (!isSecret(object) || !isMap(stringData)) return object;
  const encoded = mapLeaves(stringData, (text) => Buffer.from(String(text ?? "")).toString("base64")) as Values;
  return { ...rest, data: { ...(isMap(rest.data) && rest.data), ...encoded } } as unknown as T;
}

/** `1Gi` and `1024Mi` give one number. Undefined for what is no quantity. */
export function parseQuantity(value: unknown): number | undefined {
  const [, digits, decimal, binary] = QUANTITY.exec(String(value)) ?? [];
  const factor = binary ? 1024 ** ("KMGTPE".indexOf(binary) + 1) : 1000 ** ("num kMGTPE".indexOf(decimal ?? " ") - 3);
  const amount = Number(digits) * factor;
  return Number.isNaN(amount) ? undefined : Number(amount.toPrecision(15));
}

function isUnset(value: unknown, key: string, parent: string): boolean {
  if (isMap(value)) return Object.keys(value).length === 0 && (FREE_MAP.test(key) || key === "resources");
  if (Array.isArray(value)) return value.length === 0;
  if (key === "preserveUnknownFields") return value === false;
  return value === "" && !FREE_MAP.test(parent) && parent !== "selector" && key !== "storageClassName";
}

/** One spelling for the fields of a built-in kind. A `false` or a 0 stays: only the server knows where it counts. */
function respelled(value: unknown, key = "", parent = ""): unknown {
  if (key === "openAPIV3Schema") return value;
  if (Array.isArray(value)) return value.map((item) => respelled(item, key, parent));
  if (!isMap(value)) {
    const isQuantity = QUANTITY_MAP.test(parent) || (QUANTITY_FIELD.test(key) && !FREE_MAP.test(parent));
    return (isQuantity ? parseQuantity(value) : undefined) ?? value;
  }
  const fields = Object.entries(value).map(([name, item]) => [name, respelled(item, name, key)] as const);
  return Object.fromEntries(fields.filter(([name, item]) => !isUnset(item, name, key)));
}

/** An object without its status and the server's bookkeeping, in one spelling. */
export function comparable(object: Partial<StatedObject>): Values {
  const { apiVersion, kind: _kind, status: _status, ...rest } = withoutNulls(withStringDataEncoded(object)) as Values;
  const own = OWN_METADATA.map((key) => [key, valueAt(rest.metadata, [key])]);
  const metadata = respelled(withoutNulls(Object.fromEntries(own)));
  return { ...(isBuiltIn(String(apiVersion)) ? (respelled(rest) as Values) : rest), metadata };
}

/** By their step in a path. A list's items go by name where they have one, so that an insertion is one change. */
function partsOf(value: unknown): Map<string, unknown> | undefined {
  if (isMap(value)) return new Map(Object.entries(value).map(([key, part]) => [keyText(["", key]), part]));
  if (!Array.isArray(value)) return undefined;
  const names = value.map((item) => valueAt(item, ["name"]));
  const named = new Set(names.filter((name) => typeof name === "string")).size === value.length;
  return new Map(value.map((item, index) => [`[${named ? names[index] : index}]`, item]));
}

function compare(before: unknown, after: unknown, path: string): FieldChange[] {
  if (isDeepStrictEqual(before, after)) return [];
  const [earlier, later] = [partsOf(before), partsOf(after)];
  const changes =
    earlier && later
      ? [...new Set([...later.keys(), ...earlier.keys()])].flatMap((step) =>
          compare(earlier.get(step), later.get(step), path + step),
        )
      : [];
  // Lists whose items are the same differ in their order.
  return changes.length > 0 ? changes : [{ path: path.replace(/^\./, ""), before, after }];
}

/** The API server raises it with each change to a DaemonSet's pod template. */
const TEMPLATE_GENERATION = 'metadata.annotations["deprecated.daemonset.template.generation"]';

export function changesBetween(before: Partial<StatedObject>, after: Partial<StatedObject>): FieldChange[] {
  return compare(comparable(before), comparable(after), "").filter(({ path }) => path !== TEMPLATE_GENERATION);
}

/** A path without the steps that every pod template, or every schema of a CRD, has. */
export function shortPath(path: string): string {
  const [, version, rest] = /^spec\.versions\[(\w+)\](?:\.schema\.openAPIV3Schema)?(.*)$/.exec(path) ?? [];
  return rest === undefined
    ? path.replace(/^spec\.template\.spec\./, "")
    : version + rest.replaceAll(".properties.", ".");
}

/** Whether `path` is `field`, or lies within it. */
export function isWithin(path: string, field: string): boolean {
  return path === field || path.startsWith(`${field}.`) || path.startsWith(`${field}[`);
}

export function restartsPods(write: { object: StatedObject; changes: FieldChange[] } | undefined): boolean {
  return Boolean(
    write && workloadKind(write.object) && write.changes.some(({ path }) => isWithin(path, "spec.template")),
  );
}

function missingFrom(stated: unknown, kept: unknown[], path: Path): Path[] {
  if (kept.length === 1 && isDeepStrictEqual(stated, kept[0])) return [];
  // A webhook may add items, so a field counts as kept when any item has it.
  if (Array.isArray(stated)) return stated.flatMap((item, index) => missingFrom(item, kept.flat(), [...path, index]));
  const key = String(path.at(-1));
  if (!isMap(stated) || FREE_MAP.test(key) || QUANTITY_MAP.test(key)) return [];
  return Object.entries(stated).flatMap(([name, item]) => {
    const found = kept.map((one) => valueAt(one, [name])).filter((one) => one !== undefined);
    if (found.length > 0) return missingFrom(item, found, [...path, name]);
    return isBlank(item) ? [] : [[...path, name]];
  });
}

/** The fields that `stated` sets and `kept` lacks. */
export function fieldsMissingFrom(stated: Partial<StatedObject>, kept: Partial<StatedObject>): string[] {
  return missingFrom(comparable(stated), [comparable(kept)], []).map(keyText);
}
