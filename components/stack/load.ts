import { z } from "zod";
import { fromSettings, isMap, mergeValues, type Path, type Values, valueAt } from "../base/values.ts";
import { below, ConfigError, collecting, type Fault, keyText, layered, type Sourced } from "../config/faults.ts";
import { inlineFiles } from "../config/inline-files.ts";
import { parseSourced } from "../config/parse.ts";
import { addonKeys, addonName } from "../config/schema.ts";
import { ciphertextIn, ENCRYPTED } from "../config/sops.ts";
import { closest } from "../config/suggest.ts";
import { releaseSchema } from "../helm/schema.ts";
import { manifestsSchema } from "../manifests/schema.ts";
import { checkClaims } from "./claims.ts";
import { layersOf } from "./extends.ts";
import { Interpolator } from "./interpolate.ts";
import { isSection, isSingle, KINDS, kindOf } from "./kinds.ts";
import { checkLocalCharts } from "./local-charts.ts";
import { type Blame, checkDependencies, keptWhileDisabled, type Listed, listing, ordered } from "./order.ts";
import { concealed, knownSettings, settingName } from "./raw.ts";
import { type Addon, pathOf, prefixed, STACK_KEYS, type Stack } from "./schema.ts";
import { unsetKeys, withoutUnset } from "./unset.ts";

export { rawFromPulumi } from "./raw.ts";
export type { Addon, Stack } from "./schema.ts";

interface LoadOptions {
  /** The project's directory, where relative paths start. */
  directory: string;
  /** The keys that Pulumi marks secret, with or without the prefix. */
  secretKeys?: Iterable<string>;
  /** Finds a path of `raw` in the stack file, so that faults can point there. */
  locate?: Sourced["locate"];
}

const addonMap = z.record(addonName, z.unknown(), {
  error: ({ code }) => (code === "invalid_type" ? "must be a map from add-on names to their settings" : undefined),
});

const manifest = manifestsSchema.shape.patches.unwrap().element;

/** The settings after `extends`, and what it takes to read parts of them. */
class Settings {
  readonly faults: Fault[] = [];
  readonly merged: Sourced<Values>;
  readonly sharedFiles: string[];
  readonly #directory: string;
  readonly #secretKeys: Set<string>;
  readonly #interpolator: Interpolator;
  /** Each add-on's settings with its files read in, by key. */
  readonly #inlined = new Map<string, Sourced>();

  constructor(raw: Values, { directory, secretKeys = [], locate = () => undefined }: LoadOptions) {
    this.#directory = directory;
    this.#secretKeys = new Set([...secretKeys].map((key) => settingName(key) ?? key));
    const encrypted = ciphertextIn(raw);
    // Most of the other values would look wrong too.
    if (encrypted)
      throw new ConfigError([{ path: prefixed(encrypted), message: ENCRYPTED, place: locate(encrypted)?.place }]);
    const known = knownSettings({ value: raw, locate }, this.faults);
    const own = { ...known, value: concealed(known.value, this.#secretKeys) };
    const ownVariables = new Interpolator(own, this.faults);
    const fill = (files: Sourced): Sourced => ownVariables.fill(files, (path) => prefixed(["extends", ...path]));
    const { layers, files, complete } = layersOf(own, { directory, faults: this.faults, fill });
    // Without one of its files, most of what is left would look wrong.
    if (!complete) throw new ConfigError(this.faults);
    this.sharedFiles = files;
    this.merged = layered(layers, mergeValues(...layers.map(({ value }) => value)));
    this.#interpolator = new Interpolator(this.merged, this.faults);
  }

  at(path: Path): Sourced {
    return below(this.merged, path, valueAt(this.merged.value, path));
  }

  filled(path: Path, source: Sourced = this.at(path)): Sourced {
    return this.#interpolator.fill(source, (inner) => prefixed([...path, ...inner]));
  }

  /** An add-on's own keys, filled in as far as can be, without faults. Maps such as its values are left out. */
  unchecked(path: Path): Values {
    const source = this.at(path);
    const light = ([, item]: [string, unknown]): boolean => ![item].flat().some(isMap);
    const value = isMap(source.value) ? Object.fromEntries(Object.entries(source.value).filter(light)) : source.value;
    const filled = new Interpolator(this.merged, []).fill({ ...source, value }, () => []).value;
    const keys = Object.entries(isMap(filled) ? filled : {});
    return Object.fromEntries(keys.filter(([, item]) => item !== null && item !== ""));
  }

  /** Only what is written as empty unsets a key. A variable that is empty is more likely one that nobody set. */
  checkEmptied(schema: z.ZodType, source: Sourced, keyOf: (path: Path) => Path): void {
    for (const { map, path } of unsetKeys(schema, source.value)) {
      const key = String(path.at(-1));
      const written = this.#interpolator.emptiedBy(map, key);
      if (written === undefined) continue;
      const message = `${written} is empty, which would leave ${key} unset. Give the variable a value, or write ${key}: null to unset it on purpose`;
      this.faults.push({ path: keyOf(path), message, place: source.locate(path)?.place });
    }
  }

  withFiles(schema: z.ZodType, source: Sourced, path: Path): Sourced {
    const inlined = inlineFiles(source, {
      schema,
      key: prefixed(path),
      directory: this.#directory,
      faults: this.faults,
      prepare: (document, key) => {
        const filled = this.#interpolator.fill(document, () => key);
        if (key.at(-2) !== "valuesFiles") this.checkEmptied(manifest, filled, () => key);
        return filled;
      },
    });
    this.#inlined.set(keyText(path), inlined);
    return inlined;
  }

  /** Fills in and parses a part that names no files. */
  read<Schema extends z.ZodType>(
    schema: Schema,
    path: Path,
    source: Sourced = this.at(path),
  ): z.output<Schema> | undefined {
    const filled = this.filled(path, source);
    this.checkEmptied(schema, filled, (inner) => prefixed([...path, ...inner]));
    return this.parse(schema, filled, path);
  }

  /** Undefined when the part is absent or at fault. A value that is already at fault is not blamed again. */
  parse<Schema extends z.ZodType>(schema: Schema, source: Sourced, path: Path): z.output<Schema> | undefined {
    if (source.value === undefined) return undefined;
    const stated = { ...source, value: withoutUnset(schema, source.value) };
    const secret = this.#secretKeys.has(String(path[0]));
    const faults: Fault[] = [];
    const spec = collecting(faults, () => parseSourced(schema, stated, prefixed(path), { secret }));
    const blamed = new Set(faults.length > 0 ? this.faults.map((fault) => keyText(fault.path)) : []);
    for (const fault of faults) if (!blamed.has(keyText(fault.path))) this.faults.push(fault);
    return spec;
  }

  resolve(entry: Pick<Addon, "section" | "name">, spec: Addon["spec"] | undefined): Addon["spec"] | undefined {
    const [{ resolve }, path] = [kindOf(entry), pathOf(entry)];
    if (!spec || !resolve) return spec;
    const locate = (fault: Fault): Fault => ({
      ...fault,
      path: prefixed([...path, ...fault.path]),
      place: fault.place ?? this.merged.locate(path)?.place,
    });
    return collecting(this.faults, () => resolve(spec, this.#directory), locate);
  }

  /** A key that is no section: defaults for a kind, without the single add-ons that lie below it. */
  readShared(key: string): Values | undefined {
    const source = this.at([key]);
    const isOwn = ([inner]: [string, unknown]): boolean => !isSection(`${key}.${inner}`);
    const value = isMap(source.value) ? Object.fromEntries(Object.entries(source.value).filter(isOwn)) : source.value;
    return this.read((STACK_KEYS as Values)[key] as z.ZodObject, [key], { ...source, value });
  }

  readonly blame: Blame = (path, message) => {
    const depth = isSingle(String(path[0])) ? 1 : 2;
    const addon = path.length > depth ? this.#inlined.get(keyText(path.slice(0, depth))) : undefined;
    const found = addon ? addon.locate(path.slice(depth)) : this.merged.locate(path);
    this.faults.push({ path: prefixed(path), message, place: found?.place });
  };
}

function entriesOf(settings: Settings): Pick<Addon, "section" | "name">[] {
  const entries = KINDS.flatMap(({ section, name = section }) => {
    const source = settings.at(section.split("."));
    if (source.value === undefined) return [];
    if (!isSingle(section)) settings.parse(addonMap, source, [section]);
    const names = isSingle(section) ? [name] : Object.keys(isMap(source.value) ? source.value : {});
    return names.sort().map((name) => ({ section, name }));
  });
  const owners = new Map(KINDS.filter(({ single }) => single).map(({ section }) => [section, section]));
  return entries.filter(({ section, name }) => {
    const owner = owners.get(name) ?? section;
    owners.set(name, owner);
    const clash = `the name belongs to keelson:${owner}, and all add-ons share one set of names; rename this one`;
    if (owner !== section) settings.blame(pathOf({ section, name }), clash);
    return owner === section;
  });
}

const removalKeys = z.object({ onRemove: addonKeys([]).onRemove, manage: releaseSchema.shape.manage });
const keeperKeys = z.object({ dependsOn: addonKeys([]).dependsOn });

/** Of a disabled add-on, only the keys that decide what stays on the cluster are checked. */
function readDisabled(settings: Settings, entry: Pick<Addon, "section" | "name">, defaults: Values): Listed {
  const path = pathOf(entry);
  const keys = settings.unchecked(path);
  const check = (schema: z.ZodObject): void => {
    const source = settings.at(path);
    const stated = isMap(source.value) ? source.value : keys;
    const value = Object.fromEntries(Object.entries(stated).filter(([key]) => Object.hasOwn(schema.shape, key)));
    settings.read(schema, path, { ...source, value });
  };
  const listed = listing(entry, { ...defaults, ...keys, enabled: false });
  check(removalKeys);
  if (listed.kept) check(keeperKeys);
  if (listed.kept && keys.onRemove === "delete")
    settings.blame([...path, "onRemove"], '"delete" does not go with manage: bootstrap; remove one of them');
  for (const key of Object.keys(keys).filter((each) => each !== "onRemove" && closest(each, ["onRemove"])))
    settings.blame([...path, key], 'is not a known key. Did you mean "onRemove"?');
  return listed;
}

function readAddon(
  settings: Settings,
  entry: Pick<Addon, "section" | "name">,
  defaults: Values,
): { listed: Listed; addon?: Addon; stated?: unknown } {
  const path = pathOf(entry);
  if (settings.unchecked(path).enabled === false) return { listed: readDisabled(settings, entry, defaults) };
  const source = settings.filled(path);
  const keys = withoutUnset(kindOf(entry).schema, source.value);
  const listed = listing(entry, { ...defaults, ...(isMap(keys) && keys) });
  if (source.value === null) {
    settings.blame(path, "is empty; give its settings, or enabled: false to leave it out");
    return { listed };
  }
  const schema = kindOf(entry).schema;
  // Before the files are read in, which makes new maps.
  settings.checkEmptied(schema, source, (inner) => prefixed([...path, ...inner]));
  const inlined = settings.withFiles(schema, { ...source, value: keys }, path);
  const spec = settings.resolve(entry, settings.parse(schema, inlined, path));
  const addon = spec && { ...entry, spec: { ...defaults, ...spec } };
  return { listed, stated: keys, ...(addon && { addon }) };
}

export interface Resolved {
  stack: Stack;
  /** What is stated, after `extends` and with variables filled in. */
  settings: Values;
  sharedFiles: string[];
}

/** Like `loadStack`, with what led to the result. */
export function resolveStack(raw: Values, options: LoadOptions): Resolved {
  const settings = new Settings(raw, options);
  for (const key of ["vars", "secrets"] as const) {
    const { value } = settings.at([key]);
    if (value !== undefined && !isMap(value)) settings.blame([key], "must be a map from names to values");
  }
  const clusterId = settings.read(STACK_KEYS.clusterId, ["clusterId"]);
  const shared = KINDS.flatMap(({ defaults, section }) => defaults?.key ?? section.split(".").slice(0, -1));
  const inherited = Object.fromEntries([...new Set(shared)].map((key) => [key, settings.readShared(key)]));
  const read = entriesOf(settings).map((entry) =>
    readAddon(settings, entry, inherited[kindOf(entry).defaults?.key ?? ""] ?? {}),
  );
  const listed = read.map((each) => each.listed);
  const sound = read.flatMap(({ addon }) => addon ?? []);
  checkDependencies(listed, settings.blame);
  checkClaims(sound, settings.blame);
  checkLocalCharts(sound, options.directory, settings.blame);
  const addons = ordered(listed, sound, settings.blame);
  if (settings.faults.length > 0) throw new ConfigError(settings.faults);
  const stated = read
    .filter((each) => each.listed.enabled)
    .map((each) => ({ path: pathOf(each.listed), value: each.stated }));
  return {
    stack: { ...(clusterId !== undefined && { clusterId }), addons, keptWhileDisabled: keptWhileDisabled(listed) },
    settings: mergeValues({ clusterId, ...inherited }, fromSettings(stated)),
    sharedFiles: settings.sharedFiles,
  };
}

/** The add-ons that a stack's settings ask for. `raw` has the keys without their prefix. Throws one ConfigError. */
export function loadStack(raw: Values, options: LoadOptions): Stack {
  return resolveStack(raw, options).stack;
}
