// What an upgrade changes in a release's objects. A chart is rendered ahead without the cluster, so what it generates
// or looks up always differs from Helm's record. Two more renderings tell those fields from real changes.
import { isDeepStrictEqual } from "node:util";
import { holdsData } from "../../addon/plan/data.ts";
import { isMap, mapLeaves, valueAt } from "../../base/values.ts";
import { keyText } from "../../config/faults.ts";
import type { ChartObject } from "../manifest.ts";
import { objectKey } from "../ownership.ts";

export interface Renderings<T = ChartObject[]> {
  /** What Helm's record holds. */
  live: T;
  wanted: T;
  /** The same rendering once more: what differs is generated. */
  again: T;
  /** The installed chart and values, rendered the same way: what differs from `live` came from the cluster. */
  baseline?: T;
}

export interface FieldChange {
  /** Such as `spec.template.spec.containers[agent].image`. */
  path: string;
  cause: "config" | "generated" | "cluster";
  before: unknown;
  after: unknown;
}

export interface ObjectChange {
  live: ChartObject;
  wanted: ChartObject;
  again?: ChartObject | undefined;
  /** `wanted`, with Helm's record in the fields that only the upgrade itself can compute. */
  expected: ChartObject;
  fields: FieldChange[];
}

export interface ReleaseDiff {
  added: ChartObject[];
  /** The objects that stay, whether or not a field of theirs differs. */
  staying: ObjectChange[];
  dropped: ChartObject[];
}

function namesOf(list: unknown[]): string[] | undefined {
  const names = list.map((item) => (isMap(item) ? item.name : undefined));
  const plain = names.every((name) => typeof name === "string" && /^[\w.-]+$/.test(name));
  return plain && new Set(names).size === names.length ? (names as string[]) : undefined;
}

/** By their step in a path. A list's items go by name where they have one, so that an insertion is one change. */
function partsOf(value: unknown): Map<string, unknown> | undefined {
  if (isMap(value)) return new Map(Object.entries(value).map(([key, part]) => [keyText(["", key]), part ?? undefined]));
  if (!Array.isArray(value)) return undefined;
  const names = namesOf(value);
  return new Map(value.map((item, index) => [`[${names?.[index] ?? index}]`, item ?? undefined]));
}

/** A file with a generated password in it has changed all the same when one of its other lines has. */
function hasNewLine({ live, wanted, again, baseline }: Renderings<unknown>): boolean {
  const [known, stable] = [`${live}\n${baseline}`, String(again)].map((text) => new Set(text.split("\n")));
  return typeof wanted === "string" && wanted.split("\n").some((line) => stable?.has(line) && !known?.has(line));
}

function causeOf(field: Renderings<unknown>): FieldChange["cause"] {
  const { live, wanted, again, baseline } = field;
  const compared = "baseline" in field;
  if (live === undefined || wanted === undefined) {
    if ((wanted === undefined) !== (again === undefined)) return "generated";
    return compared && (wanted === undefined) === (baseline === undefined) ? "cluster" : "config";
  }
  if (!isDeepStrictEqual(wanted, again)) return hasNewLine(field) ? "config" : "generated";
  return compared && isDeepStrictEqual(wanted, baseline) ? "cluster" : "config";
}

function each<From, To>(all: Renderings<From>, pick: (one: From) => To): Renderings<To> {
  const picked = Object.entries(all).map(([name, one]) => [name, pick(one)]);
  return Object.fromEntries(picked);
}

function compare(field: Renderings<unknown>, path: string): FieldChange[] {
  const { live: before, wanted: after } = field;
  if (isDeepStrictEqual(before, after)) return [];
  const parts = each(field, partsOf);
  const { live, wanted } = parts;
  if (!live || !wanted) return [{ path, cause: causeOf(field), before, after }];
  const steps = [...new Set([...wanted.keys(), ...live.keys()])];
  const changes = steps.flatMap((step) =>
    compare(
      each(parts, (one) => one?.get(step)),
      path + step,
    ),
  );
  if (!Array.isArray(after)) return changes;
  const shared = (one: Map<string, unknown> | undefined) =>
    [...(one?.keys() ?? [])].filter((step) => live.has(step) && wanted.has(step));
  return [...changes, ...compareOrder(each(parts, shared), path)];
}

function expectedOf(field: Renderings<unknown>): unknown {
  const { live, wanted } = field;
  if (isDeepStrictEqual(live, wanted)) return wanted;
  if (isMap(live) && isMap(wanted)) {
    const keys = Object.keys({ ...wanted, ...live });
    const entries = keys.map((key) => [key, expectedOf(each(field, (one) => valueAt(one, [key]) ?? undefined))]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  if (!Array.isArray(live) || !Array.isArray(wanted)) return causeOf(field) === "config" ? wanted : live;
  const parts = each(field, partsOf);
  const steps = new Set([...(parts.wanted?.keys() ?? []), ...(parts.live?.keys() ?? [])]);
  return [...steps]
    .map((step) => expectedOf(each(parts, (one) => one?.get(step))))
    .filter((item) => item !== undefined);
}

function compareOrder(order: Renderings<string[]>, path: string): FieldChange[] {
  const { live: before, wanted: after } = order;
  return isDeepStrictEqual(before, after) ? [] : [{ path: `${path} (order)`, cause: causeOf(order), before, after }];
}

/** A rendering spells out the release's namespace, and a ConfigMap's empty values, where Helm's record may not. */
function comparable(object: ChartObject | undefined): unknown {
  if (!object) return undefined;
  const data = object.kind === "ConfigMap" && object.data ? mapLeaves(object.data, (leaf) => leaf ?? "") : object.data;
  return { ...object, data, metadata: { ...object.metadata, namespace: undefined } };
}

export function diffRelease({ baseline, ...certain }: Renderings, namespace: string): ReleaseDiff {
  const byKey = each(
    baseline ? { ...certain, baseline } : certain,
    (objects) => new Map(objects.map((object) => [objectKey(object, namespace), object])),
  );
  const diff: ReleaseDiff = { added: [], staying: [], dropped: [] };
  for (const key of new Set([...byKey.wanted.keys(), ...byKey.live.keys()])) {
    const object = each(byKey, (objects) => objects.get(key));
    const { live, wanted, again } = object;
    if (live && wanted) {
      const fields = compare(each(object, comparable), "").map((field) => ({ ...field, path: field.path.slice(1) }));
      const computed = fields.some(({ cause }) => cause !== "config");
      const expected = computed ? (expectedOf(each(object, comparable)) as ChartObject) : wanted;
      const metadata = { ...expected.metadata, namespace: wanted.metadata.namespace };
      diff.staying.push({ live, wanted, again, expected: { ...expected, metadata }, fields });
    } else if (wanted && causeOf(object) === "config") {
      diff.added.push(wanted);
    } else if (live && (causeOf(object) === "config" || holdsData(live))) {
      // Some charts leave a CRD out once the cluster serves it, and Helm then deletes it.
      diff.dropped.push(live);
    }
  }
  return diff;
}

export function configured({ fields }: ObjectChange): FieldChange[] {
  return fields.filter(({ cause }) => cause === "config");
}
