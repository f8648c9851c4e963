import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { SecretText } from "../base/secrets.ts";
import { isMap, type Path, type Values } from "../base/values.ts";
import { below, collecting, type Fault, type Sourced } from "../config/faults.ts";
import { onlyMaps, readText } from "../config/files.ts";
import { parseSourced } from "../config/parse.ts";
import { unencrypted } from "../config/sops.ts";
import { readDocuments } from "../config/yaml/documents.ts";
import { stackDialect } from "../config/yaml/scalars.ts";
import { knownSettings, mapEncrypted, settingName } from "./raw.ts";
import { PREFIX, prefixed, STACK_KEYS } from "./schema.ts";
import { buriedKeys, underDisabled } from "./slips.ts";

/** A map of Pulumi keys as settings. `nameOf` gives each key's name there, or undefined to leave it out. */
export function renamed(
  config: Sourced<Values>,
  nameOf: (key: string) => string | undefined,
  faults: Fault[],
): Sourced<Values> {
  const keys = new Map<string, string>();
  for (const key of Object.keys(config.value)) {
    const name = nameOf(key);
    if (name === undefined) continue;
    const place = config.locate([key], "key")?.place;
    if (keys.has(name)) faults.push({ path: [key], message: `is also set as ${keys.get(name)}; keep one`, place });
    keys.set(name, key);
  }
  return {
    value: Object.fromEntries([...keys].map(([name, key]) => [name, config.value[key]])),
    locate: ([name, ...rest], part) => config.locate([keys.get(String(name)) ?? "", ...rest], part),
  };
}

/** A shared file has the shape of a stack file. The `config:` line and the prefix may be left out. */
function sharedSettings(document: Sourced<Values>, faults: Fault[]): Sourced<Values> {
  const { config, ...beside } = document.value;
  const wrapped = config === null || isMap(config);
  const source = wrapped ? below(document, ["config"], (config ?? {}) as Values) : document;
  const notShared = (from: Sourced, key: string, message: string): undefined => {
    faults.push({ path: [key], message, place: from.locate([key], "key")?.place });
  };
  for (const key of wrapped ? Object.keys(beside) : []) notShared(document, key, "is not read: only config is shared");
  const nameOf = (key: string): string | undefined => {
    const name = key.includes(":") ? settingName(key) : key;
    return name === undefined || name === "secrets" || name === "clusterId"
      ? notShared(source, key, "cannot be shared; set it in each stack's own file")
      : name;
  };
  for (const [key, item] of Object.entries(source.value))
    faults.push(...buriedKeys(source, item, [key]), ...underDisabled(source, settingName(key) ?? key, item, [key]));
  const settings = renamed(source, nameOf, faults);
  const value = mapEncrypted(settings.value, (path) => {
    const message = "is encrypted, and Pulumi decrypts only the stack's own file; use ${secrets.<name>} here";
    faults.push({ path: prefixed(path), message, place: settings.locate(path)?.place });
    return new SecretText("");
  });
  return knownSettings({ ...settings, value: value as Values }, faults);
}

interface Extending {
  directory: string;
  faults: Fault[];
  /** Fills in the variables of a list of file names. */
  fill: (files: Sourced) => Sourced;
}

/**
 * The stack's own settings, after those of every file that it extends. A file that is reached twice counts once, at
 * its first place, so that it never overrides a file that builds on it. `complete` is false when a file was unreadable.
 */
export function layersOf(
  stack: Sourced<Values>,
  { directory, faults, fill }: Extending,
): { layers: Sourced<Values>[]; files: string[]; complete: boolean } {
  const layers: Sourced<Values>[] = [];
  const seen = new Map<string, string>();
  let complete = true;

  function visitFile(file: string, chain: Map<string, string>, blame: (fault: Fault) => Fault): void {
    const read = (): Sourced<Values>[] =>
      onlyMaps(
        unencrypted(readDocuments(readText(file, directory), file, { dialect: stackDialect })),
        "a map of settings",
      );
    const documents = collecting(faults, read, blame);
    // An emptied file would otherwise read as an order to delete the add-ons that it held.
    if (documents?.length === 0)
      faults.push(blame({ path: [], message: `${file} is empty; fill it, or take it off the list` }));
    if (!documents?.length) {
      complete = false;
      return;
    }
    const identity = realpathSync(resolve(directory, file));
    if (chain.has(identity)) {
      const cycle = [...chain.values(), file].slice([...chain.keys()].indexOf(identity)).join(" -> ");
      faults.push(blame({ path: [], message: `forms a cycle: ${cycle}. Remove one of these links` }));
    }
    if (seen.has(identity)) return;
    seen.set(identity, file);
    for (const document of documents) visit(sharedSettings(document, faults), new Map([...chain, [identity, file]]));
  }

  function visit(layer: Sourced<Values>, chain: Map<string, string>): void {
    const { extends: listed = [], ...own } = layer.value;
    const source = fill(below(layer, ["extends"], listed));
    const files = collecting(faults, () => parseSourced(STACK_KEYS.extends, source, [`${PREFIX}extends`]));
    complete &&= files !== undefined;
    for (const [index, file] of (files ?? []).entries()) {
      const path: Path = prefixed(["extends", index]);
      visitFile(file, chain, (fault) => ({ ...fault, path, place: fault.place ?? source.locate([index])?.place }));
    }
    layers.push({ ...layer, value: own });
  }

  visit(stack, new Map());
  return { layers, files: [...seen.values()], complete };
}
