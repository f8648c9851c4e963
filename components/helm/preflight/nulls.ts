// To Helm a null removes a default of the chart. Pulumi's Kubernetes provider drops nulls before its version 4.30, so
// there one that would change the outcome is refused, or has its effect patched into the rendered chart.
import { isDeepStrictEqual } from "node:util";
import { gte } from "semver";
import { PROVIDER_VERSION } from "../../addon/provider-version.ts";
import { type Finding, refusal } from "../../base/findings.ts";
import { isMap, type Path, settingsOf, type Values, valueAt, withoutNulls } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import type { ChartObject } from "../manifest.ts";
import { byKey } from "../ownership.ts";
import type { LiveRelease } from "../records.ts";

export const PATCH_NULLS = "patch-nulls";

export const passesNulls = (version: string): boolean => gte(version, "4.30.0-0");

export const PASSES_NULLS = passesNulls(PROVIDER_VERSION);

/** The values as they reach Helm. */
export function passedValues(values: Values): Values {
  return PASSES_NULLS ? values : withoutNulls(values);
}

export function nullPaths(values: Values): string[][] {
  return settingsOf(values).flatMap(({ path, value }) => (value === null ? [path] : []));
}

/** Whether the provider would lose a null that removes a default of this release's chart. */
export function losesNulls(values: Values, { chartValues }: Pick<LiveRelease, "chartValues">): boolean {
  return !PASSES_NULLS && nullPaths(values).some((path) => (valueAt(chartValues, path) ?? null) !== null);
}

/** What an imported entry needs beside these values, so that its nulls keep their effect. */
export function allowNulls(values: Values, live: Pick<LiveRelease, "values">): { allow?: string[] } {
  const kept = nullPaths(values).some((path) => valueAt(live.values, path) === null);
  return !PASSES_NULLS && kept ? { allow: [PATCH_NULLS] } : {};
}

/** The first step of its path is an object's key. Without a value it is a removal. */
export interface Edit {
  path: Path;
  value: unknown;
}

/** What differs between `actual` and `again`, two equal renderings, is generated and left as it is. */
function editsBetween(actual: unknown, again: unknown, meant: unknown, path: Path): Edit[] {
  if (isDeepStrictEqual(actual, meant)) return [];
  const lists = Array.isArray(actual) && Array.isArray(meant) && actual.length === meant.length;
  const steps = lists ? [...actual.keys()] : isMap(actual) && isMap(meant) && Object.keys({ ...actual, ...meant });
  if (!steps) return meant === undefined || isDeepStrictEqual(actual, again) ? [{ path, value: meant }] : [];
  return steps.flatMap((step) =>
    editsBetween(valueAt(actual, [step]), valueAt(again, [step]), valueAt(meant, [step]), [...path, step]),
  );
}

const keyed = (objects: ChartObject[], namespace: string) => Object.fromEntries(byKey(objects, namespace));

/** What the nulls in `values` do to the chart's objects. */
export async function editsOfNulls(
  values: Values,
  namespace: string,
  render: (values: Values, attempt?: number) => Promise<ChartObject[]>,
): Promise<Edit[]> {
  const [meant, actual] = await Promise.all([render(values), render(withoutNulls(values))]);
  if (isDeepStrictEqual(meant, actual)) return [];
  const again = await render(withoutNulls(values), 2);
  return editsBetween(keyed(actual, namespace), keyed(again, namespace), keyed(meant, namespace), []);
}

export function applyEdits(objects: ChartObject[], edits: Edit[], namespace: string): ChartObject[] {
  const all = structuredClone(keyed(objects, namespace));
  for (const { path, value } of edits) {
    const [parent, step = ""] = [valueAt(all, path.slice(0, -1)), path.at(-1)];
    if (typeof parent !== "object" || parent === null) continue;
    if (value === undefined) Reflect.deleteProperty(parent, step);
    else Reflect.set(parent, step, value);
  }
  return Object.values(all);
}

const pointerOf = (path: Path): string =>
  path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

function patchFor({ kind, metadata: { name } }: ChartObject, edits: Edit[]): Values {
  const operations = edits.map(({ path }) => ({ op: "remove", path: pointerOf(path.slice(1)) }));
  return { target: { kind, name }, patch: operations[0]?.path === "" ? { $patch: "delete" } : operations };
}

/** `objects` are what would be installed, with the release's patches. `patchable` says that it can have some. */
export function judgeNulls(
  values: Values,
  edits: Edit[],
  { objects, namespace, patchable }: { objects: ChartObject[]; namespace: string; patchable: boolean },
): Finding[] {
  const all = keyed(objects, namespace);
  const lost = edits.filter(({ path, value }) => !isDeepStrictEqual(valueAt(all, path), value));
  if (lost.length === 0) return [];
  const affected = [...Map.groupBy(lost, ({ path }) => String(path[0]))].map(([key, own]) => ({
    object: all[key] ?? (own[0]?.value as ChartObject),
    own,
  }));
  const keys = nullPaths(values).map((path) => path.join("."));
  const titles = affected.map(({ object }) => `${object.kind} ${object.metadata.name}`);
  // A new value could be a secret, so only removals are spelled out.
  const cure =
    patchable && lost.every(({ value }) => value === undefined)
      ? `Upgrade @pulumi/kubernetes, or remove the null and add:${asKeys({ patches: affected.map(({ object, own }) => patchFor(object, own)) })}`
      : "Upgrade @pulumi/kubernetes, or state the value that you want.";
  const message =
    `A null in values (${keys.join(", ")}) should remove a default of the chart from ${titles.join(", ")}, but Pulumi's Kubernetes provider drops nulls before 4.30. ${cure}\n` +
    "Keelson can also patch the rendered chart for you, so that it comes out as with the null.";
  return [refusal(message, PATCH_NULLS)];
}
