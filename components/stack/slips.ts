import { isMap, type Path, type Values } from "../base/values.ts";
import type { Fault, Sourced } from "../config/faults.ts";
import { closest, suggest } from "../config/suggest.ts";
import { isSection, isSingle, KINDS } from "./kinds.ts";
import { settingName } from "./raw.ts";
import { PREFIX, STACK_KEYS } from "./schema.ts";

// Pulumi passes over what is indented wrongly, and an add-on that the program does not get is removed.

const TOP_KEYS = ["config", "environment", "secretsprovider", "encryptionsalt", "encryptedkey"];
const KEYS = Object.keys(STACK_KEYS);
const ADDON_KEYS = new Set(KINDS.flatMap(({ schema }) => Object.keys(schema.shape)));
const KEY_LINE = new RegExp(`^\\s*["']?(${PREFIX}(?:${KEYS.join("|")}))["']?:(\\s|$)`, "m");

export const ON_PURPOSE =
  "To remove an add-on on purpose, delete its lines or set enabled: false; to remove them all, run pulumi destroy";

const isOurs = (key: string): boolean => KEYS.includes(settingName(key.trim())?.replace(/^.*:/, "") ?? "");

/** A map that has an add-on's keys, and no others. */
function isAddonLike(value: unknown): boolean {
  const keys = Object.keys(isMap(value) ? value : {});
  return keys.length > 0 && keys.every((key) => ADDON_KEYS.has(key));
}

const namesWhatToInstall = (value: unknown): boolean =>
  isMap(value) && (isMap(value.chart) || [value.files, value.objects, value.patches].some(Array.isArray));

function slip(source: Sourced, path: Path, key: string, problem: string): Fault {
  return { path: [key.trim()], message: `${problem} ${ON_PURPOSE}`, place: source.locate(path, "key")?.place };
}

/** An object, a chart or an environment may carry the config of some stack as data. */
function isCarried(path: Path): boolean {
  const inData = path.some((step) => ["objects", "patches", "values"].includes(String(step)));
  return inData && ["config", "pulumiConfig"].includes(String(path.at(-1)));
}

/** Keelson's keys inside `value`, which stands at `path`: as keys, or as lines that a block of text has swallowed. */
export function buriedKeys(source: Sourced, value: unknown, path: Path): Fault[] {
  const cure = "so it would not be read. Indent it like the other keys directly under config.";
  if (typeof value === "string") {
    const line = KEY_LINE.exec(value);
    if (!line?.[1] || /^\s*(config|pulumiConfig):/m.test(value.slice(0, line.index))) return [];
    return [slip(source, path, line[1], `is part of the text of ${path.at(-1)}, which starts here, ${cure}`)];
  }
  if (Array.isArray(value)) return value.flatMap((item, index) => buriedKeys(source, item, [...path, index]));
  if (!isMap(value) || isCarried(path)) return [];
  const parent = path.findLast((step) => typeof step === "string");
  return Object.entries(value).flatMap(([key, item]) =>
    isOurs(key)
      ? [slip(source, [...path, key], key, `is indented under ${parent}, ${cure}`)]
      : buriedKeys(source, item, [...path, key]),
  );
}

/** The other keys of a disabled add-on are not checked, so an entry that slid under one would go unnoticed. */
export function underDisabled(source: Sourced, section: string | undefined, value: unknown, path: Path): Fault[] {
  if (!isSection(section) || isSingle(section) || !isMap(value)) return [];
  return Object.entries(value).flatMap(([name, entry]) =>
    Object.entries(isMap(entry) && entry.enabled === false ? entry : {})
      .filter(([key, item]) => !ADDON_KEYS.has(key) && isAddonLike(item))
      .map(([key]) => {
        const problem = `is indented under ${name}, which is disabled, so it would not be read. Indent it like ${name}.`;
        return slip(source, [...path, name, key], key, problem);
      }),
  );
}

function outsideConfig(document: Sourced<Values>, strict: boolean): Fault[] {
  const keys = Object.keys(document.value);
  const config = isMap(document.value.config) ? document.value.config : {};
  const lineOf = (key: string): number => document.locate([key], "key")?.place.line ?? 0;
  return keys.flatMap((key) => {
    if (key === "config") return [];
    const value = document.value[key];
    // What an alias has brought into the config is read after all.
    const buried = buriedKeys(document, value, [key]).filter(({ path }) => !Object.hasOwn(config, String(path[0])));
    if (TOP_KEYS.includes(key)) return buried;
    const belongsInConfig = key.includes(":") || KEYS.includes(key.trim());
    const misspelt = closest(key, TOP_KEYS) !== undefined;
    // A key above config: cannot have slid out of it. That is where people keep anchors.
    const above = keys.includes("config") && lineOf(key) < lineOf("config");
    if (above && !strict && !belongsInConfig && !(misspelt && buried.length > 0)) return buried;
    let cure = "Indent it to where it belongs under config, or remove it.";
    if (belongsInConfig) cure = "Indent it under config.";
    else if (misspelt) cure = suggest(key, TOP_KEYS, "keys of a stack file");
    else if (isAddonLike(value)) cure = "If it is an add-on, indent it under its section.";
    if (key.startsWith("\u00A0")) cure = "It is indented with no-break spaces; replace them with spaces.";
    return [slip(document, [key], key, `would not be read by Pulumi. ${cure}`)];
  });
}

function insideConfig(document: Sourced<Values>, key: string, value: unknown, project: string): Fault[] {
  const path = ["config", key];
  const bare = !key.includes(":");
  const name = settingName(bare ? `${project}:${key}` : key);
  const known = name !== undefined && KEYS.includes(name);
  if (bare && name === undefined && isSection(key))
    return [slip(document, path, key, `would belong to the project ${project}. Write ${PREFIX}${key}.`)];
  // An add-on may well be called secrets.
  if (bare && isAddonLike(value) && (!known || (!isSection(name) && namesWhatToInstall(value))))
    return [
      slip(document, path, key, "stands directly under config. If it is an add-on, indent it under its section."),
    ];
  const sections = Object.entries(name === undefined && isMap(value) ? value : {})
    .filter(([inner, item]) => isSection(inner) && isMap(item) && [item, ...Object.values(item)].some(isAddonLike))
    .map(([inner]) => {
      const problem = `is indented under ${key}, so it would not be read. Put it directly under config.`;
      return slip(document, [...path, inner], inner, problem);
    });
  return [...sections, ...buriedKeys(document, value, path), ...underDisabled(document, name, value, path)];
}

/**
 * What a stack file holds in a place where it would not be read. `project` is the namespace of keys that have none.
 * With `strict`, a key that Pulumi does not know is a fault even where it can do no harm.
 */
export function slipsIn(document: Sourced<Values>, project: string, { strict = false } = {}): Fault[] {
  const config = isMap(document.value.config) ? document.value.config : {};
  return [
    ...outsideConfig(document, strict),
    ...Object.entries(config).flatMap(([key, value]) => insideConfig(document, key, value, project)),
  ];
}

/** The sections that are written with nothing after them, by their keys as written. */
export function emptySections(document: Sourced<Values>, project: string): { key: string; section: string }[] {
  return Object.entries(isMap(document.value.config) ? document.value.config : {}).flatMap(([key, value]) => {
    const section = settingName(key.includes(":") ? key : `${project}:${key}`);
    return isSection(section) && (value === null || value === "") ? [{ key, section }] : [];
  });
}
