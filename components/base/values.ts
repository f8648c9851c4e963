import { isDeferred, SecretText } from "./secrets.ts";

/** Free-form data such as Helm values. Secrets and Pulumi Outputs may stand in it as opaque leaves. */
export type Values = Record<string, unknown>;

export type Path = readonly (string | number)[];

export function isMap(value: unknown): value is Values {
  if (typeof value !== "object" || value === null || isDeferred(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** Undefined for anything but valid JSON. */
export function parseJson(text: unknown): unknown {
  try {
    return typeof text === "string" ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** Later layers win. Maps merge; lists and everything else replace. A null stays, since Helm gives it a meaning. */
export function mergeValues(...layers: (Values | undefined)[]): Values {
  const stated = layers.flatMap((layer) => Object.entries(layer ?? {})).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    Array.from(
      Map.groupBy(stated, ([key]) => key),
      ([key, entries]) => {
        const values = entries.map(([, value]) => value);
        const maps = values.slice(values.findLastIndex((value) => !isMap(value)) + 1) as Values[];
        return [key, maps.length > 0 ? mergeValues(...maps) : values.at(-1)];
      },
    ),
  );
}

export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const step of path) {
    if (!(isMap(value) || Array.isArray(value)) || !Object.hasOwn(value, step)) return undefined;
    value = (value as Record<string | number, unknown>)[step];
  }
  return value;
}

/** A copy with every leaf, those inside lists too, passed through `change`. */
export function mapLeaves(value: unknown, change: (leaf: unknown, path: Path) => unknown, path: Path = []): unknown {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, change, [...path, index]));
  if (!isMap(value)) return change(value, path);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, change, [...path, key])]));
}

export function withoutNulls<T>(value: T): T {
  if (!someLeaf(value, (leaf) => leaf === null || leaf === undefined)) return value;
  if (Array.isArray(value)) return value.map(withoutNulls) as T;
  if (!isMap(value)) return value;
  const stated = Object.entries(value).filter(([, item]) => item !== null && item !== undefined);
  return Object.fromEntries(stated.map(([key, item]) => [key, withoutNulls(item)])) as T;
}

/** The settings of a map as a merge sees them: a list is one setting, and an empty map is none. */
export function settingsOf(values: Values, path: string[] = []): { path: string[]; value: unknown }[] {
  return Object.entries(values).flatMap(([key, value]) =>
    isMap(value) ? settingsOf(value, [...path, key]) : [{ path: [...path, key], value }],
  );
}

/** The map that holds exactly these settings. */
export function fromSettings(settings: { path: Path; value: unknown }[]): Values {
  return mergeValues(
    ...settings.map(({ path, value }) => path.reduceRight((inner, key) => ({ [key]: inner }), value) as Values),
  );
}

/** The value with its secrets in clear, for comparing. Never print it. */
export function revealed<T>(value: T): T {
  if (!someLeaf(value, (leaf) => leaf instanceof SecretText)) return value;
  return mapLeaves(value, (leaf) => (leaf instanceof SecretText ? leaf.revealTyped() : leaf)) as T;
}

export function someLeaf(value: unknown, test: (leaf: unknown) => boolean): boolean {
  if (Array.isArray(value)) return value.some((item) => someLeaf(item, test));
  return isMap(value) ? Object.values(value).some((item) => someLeaf(item, test)) : test(value);
}

/** Whether `whole` holds all that `part` states. Items of a list may stand in any order. */
export function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part)) {
    const items: unknown[] = Array.isArray(whole) ? whole : [];
    return part.every((item) => items.some((other) => contains(other, item)));
  }
  if (!isMap(part)) return (whole ?? null) === (part ?? null);
  return Object.entries(part).every(([key, item]) => contains(valueAt(whole, [key]), item));
}

/** Takes the secrets of `values` out of a message. */
export function masked(message: string, values: unknown): string {
  const forms: string[] = [];
  mapLeaves(values, (leaf) => {
    const text = leaf instanceof SecretText ? leaf.reveal() : "";
    // Charts quote secrets and encode them.
    if (text) forms.push(text, JSON.stringify(text).slice(1, -1), Buffer.from(text).toString("base64"));
  });
  return forms.sort((a, b) => b.length - a.length).reduce((text, form) => text.replaceAll(form, "[secret]"), message);
}
