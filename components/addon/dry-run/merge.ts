// What a client-side upgrade makes of a live object: Helm's and kubectl's three-way merge.
import { isDeepStrictEqual } from "node:util";
import { isMap, type Values, valueAt, withoutNulls } from "../../base/values.ts";
import { isBuiltIn, type KubeObject } from "../../kube/types.ts";
import { isBlank, type StatedObject, withStringDataEncoded } from "./changes.ts";

/** The lists of built-in kinds whose items merge, and the field that identifies an item. Any other is replaced. */
const MERGE_KEYS: [list: RegExp, key: string][] = [
  [/^(containers|initContainers|env|volumes|imagePullSecrets|secrets|webhooks)$/, "name"],
  [/^(resourceClaims|schedulingGates|matchConditions|variables)$/, "name"],
  [/^ports$/, "containerPort"],
  [/^volumeMounts$/, "mountPath"],
  [/^volumeDevices$/, "devicePath"],
  [/^hostAliases$/, "ip"],
  [/^topologySpreadConstraints$/, "topologyKey"],
  [/^ownerReferences$/, "uid"],
];

/** Unions: a change to one of these drops the fields that it does not state. */
const RETAIN_KEYS = /^(strategy|volumes)$/;

interface Sides {
  previous: unknown;
  wanted: unknown;
  live: unknown;
}

interface Rules {
  kind: string;
  strategic: boolean;
  /** No server will fill in defaults or drop blanks afterwards, so take it that it did so before. */
  predictDefaults: boolean;
}

function identifier(list: string, { kind, strategic }: Rules): ((item: unknown) => string) | undefined {
  if (!strategic) return undefined;
  if (list === "finalizers") return String;
  const key = kind === "Service" && list === "ports" ? "port" : MERGE_KEYS.find(([name]) => name.test(list))?.[1];
  return key ? (item) => `${valueAt(item, [key])} ${valueAt(item, ["protocol"]) || "TCP"}` : undefined;
}

function mergeList({ previous, wanted, live }: Record<keyof Sides, unknown[]>, name: string, rules: Rules): unknown[] {
  const idOf = identifier(name, rules);
  const ids = wanted.map((item) => idOf?.(item));
  if (!idOf || ids.some((id) => id?.startsWith("undefined ")) || new Set(ids).size < ids.length) {
    if (!rules.predictDefaults || wanted.length !== live.length) return withoutNulls(wanted);
    return wanted.map((item, at) => merge({ previous: previous[at], wanted: item, live: live[at] }, name, rules));
  }
  const find = (list: unknown[], item: unknown): unknown => list.find((other) => idOf(other) === idOf(item));
  const merged = wanted.map((item) =>
    merge({ previous: find(previous, item), wanted: item, live: find(live, item) }, name, rules),
  );
  // What others added keeps its place.
  for (const [index, item] of live.entries()) {
    if (find(wanted, item) === undefined && find(previous, item) === undefined) merged.splice(index, 0, item);
  }
  return merged;
}

function mergeMap({ previous, wanted, live }: Record<keyof Sides, Values>, name: string, rules: Rules): Values {
  const keys = [...new Set([...Object.keys(live), ...Object.keys(wanted)])];
  const fields = keys.map((key): [string, unknown] => {
    const [before, after, found] = [previous, wanted, live].map((side) => valueAt(side, [key]));
    if (after !== undefined) return [key, merge({ previous: before, wanted: after, live: found }, key, rules)];
    return [key, before === undefined || (rules.predictDefaults && isBlank(before) && !isBlank(found)) ? found : null];
  });
  const isUnion = rules.strategic && RETAIN_KEYS.test(name);
  const changes = isUnion && fields.some(([key, value]) => !isDeepStrictEqual(value ?? undefined, live[key]));
  const kept = fields.filter(([key, value]) => value !== null && value !== undefined && (!changes || key in wanted));
  return Object.fromEntries(kept);
}

function merge({ previous, wanted, live }: Sides, name: string, rules: Rules): unknown {
  if (rules.predictDefaults && isBlank(wanted) && (previous === undefined || isDeepStrictEqual(previous, wanted))) {
    const wasDropped = live === undefined && (previous !== undefined || !isMap(wanted));
    if (wasDropped || (previous !== undefined && (wanted === "" || wanted === null))) return live;
  }
  if (Array.isArray(wanted) && Array.isArray(live)) {
    return mergeList({ previous: Array.isArray(previous) ? previous : [], wanted, live }, name, rules);
  }
  if (isMap(wanted) && isMap(live))
    return mergeMap({ previous: isMap(previous) ? previous : {}, wanted, live }, name, rules);
  return withoutNulls(wanted);
}

/** An object as it was last written, as it is to be written, and as it is. Secrets stand in clear. */
export interface Upgrade {
  previous?: StatedObject | undefined;
  object: StatedObject;
  live: KubeObject;
}

/** What a write can change of an object. Dropping all its labels drops none of those that others set. */
function writable(object: StatedObject): Values {
  const {
    labels = {},
    annotations = {},
    finalizers,
    ownerReferences,
  } = withoutNulls(object.metadata as object) as Values;
  const { status: _status, ...rest } = object as object as Values;
  return { ...rest, metadata: withoutNulls({ labels, annotations, finalizers, ownerReferences }) };
}

function mergeObjects({ previous, object, live }: Upgrade, predictDefaults: boolean): KubeObject {
  const sides = { previous: previous && writable(previous), wanted: writable(withStringDataEncoded(object)), live };
  return merge(sides, "", {
    kind: object.kind,
    strategic: isBuiltIn(object.apiVersion),
    predictDefaults,
  }) as KubeObject;
}

/** `live` with the fields of `object`, and without those that only `previous` states. A null removes a field. */
export function mergedInto({ previous, ...rest }: Upgrade, predictDefaults = false): KubeObject {
  return mergeObjects({ ...rest, previous: previous && withStringDataEncoded(previous) }, predictDefaults);
}

/**
 * Helm patches a custom resource with what changed in the chart, whatever is live. A key that leaves a Secret's
 * `stringData` stays in its `data`.
 */
export function upgradedByHelm(upgrade: Upgrade, predictDefaults = false): KubeObject {
  const { object, previous = object, live } = upgrade;
  if (isBuiltIn(object.apiVersion)) return mergeObjects(upgrade, predictDefaults);
  const wanted = mergePatch(withoutNulls(writable(previous)), withoutNulls(writable(object)));
  const rules = { kind: object.kind, strategic: false, predictDefaults: false };
  return merge({ previous: undefined, wanted, live }, "", rules) as KubeObject;
}

/** The JSON merge patch from one value to the other. */
export function mergePatch(from: unknown, to: unknown): unknown {
  if (!isMap(from) || !isMap(to)) return to ?? null;
  const keys = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  const differing = keys.filter((key) => !isDeepStrictEqual(from[key], to[key]));
  return Object.fromEntries(differing.map((key) => [key, mergePatch(from[key], to[key])]));
}
