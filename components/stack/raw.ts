import { SecretText } from "../base/secrets.ts";
import { isMap, mapLeaves, type Path, parseJson, type Values } from "../base/values.ts";
import type { Fault, Sourced } from "../config/faults.ts";
import { closest, suggest } from "../config/suggest.ts";
import { INEXACT_INTEGER, mayBeRounded } from "../config/yaml/scalars.ts";
import { isSection, isSingle, kindOf } from "./kinds.ts";
import { PREFIX, prefixed, STACK_KEYS } from "./schema.ts";

const KEYS = Object.keys(STACK_KEYS);

/**
 * A Pulumi key's name in the settings, or undefined when the key is someone else's. A misspelt prefix stays on, to be
 * refused: were the key passed over, its add-ons would be deleted.
 */
export function settingName(key: string): string | undefined {
  if (key.startsWith(PREFIX)) return key.slice(PREFIX.length);
  const [namespace = "", name = ""] = key.split(":");
  return KEYS.includes(name) && closest(namespace, ["keelson"]) ? key : undefined;
}

/** Pulumi hands over maps and lists as JSON, and everything else as bare text. */
export function fromPulumiText(text: string): unknown {
  return /^\s*[{[]/.test(text) ? (parseJson(text) ?? text) : text;
}

/** The stack's settings out of what `pulumi.runtime.allConfig()` gives. */
export function rawFromPulumi(allConfig: Record<string, string>): Values {
  return Object.fromEntries(
    Object.entries(allConfig).flatMap(([key, text]) => {
      const name = settingName(key);
      return name === undefined ? [] : [[name, fromPulumiText(text)]];
    }),
  );
}

const GO_TIME = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? [-+]\d{4} (UTC|[-+]\d{4})$/;

/** What Pulumi has done to a value on its way, if it is no longer what was written. */
function damageTo(leaf: unknown, path: Path): string | undefined {
  if (typeof leaf === "string" && GO_TIME.test(leaf)) {
    return 'is a date without quotes, which Pulumi rewrites; write it in quotes, as in "2025-01-31"';
  }
  const inexact = Number.isInteger(leaf) && !Number.isSafeInteger(leaf);
  return inexact && !mayBeRounded(path.at(-1)) ? INEXACT_INTEGER : undefined;
}

/** One file's settings without the keys that are unknown or empty. What is wrong with them goes to `faults`. */
export function knownSettings(layer: Sourced<Values>, faults: Fault[]): Sourced<Values> {
  const known = Object.entries(layer.value).filter(([key, value]) => {
    const fault = (message: string): void => {
      faults.push({
        path: [key.includes(":") ? key : PREFIX + key],
        message,
        place: layer.locate([key], "key")?.place,
      });
    };
    const empty = value === null || value === "" || value === undefined;
    if (!KEYS.includes(key)) {
      const cure = suggest(key.replace(/^.*:/, ""), KEYS, "keys").replace('mean "', `mean "${PREFIX}`);
      fault(`is not a known key. ${cure}`);
    } else if (empty && isSingle(key)) {
      fault("is empty; give its settings ({} for the defaults), or remove the key");
    }
    return KEYS.includes(key) && !empty;
  });
  const value = Object.fromEntries(known);
  mapLeaves({ ...value, secrets: undefined }, (leaf, path) => {
    const message = damageTo(leaf, path);
    if (message) faults.push({ path: prefixed(path), message, place: layer.locate(path)?.place });
  });
  return { ...layer, value };
}

const CREDENTIALS = new Set(["username", "password", "privateKey"]);
const IDENTITY = new Set(["apiVersion", "kind", "metadata.name", "metadata.namespace"]);

function mayBeSecret([key = "", ...below]: Path): boolean {
  if (key === "vars") return true;
  if (!isSection(key)) return false;
  const { single, freeFormKeys, objectKeys = [] } = kindOf({ section: key });
  const [setting, , ...inObject] = (single ? below : below.slice(1)).map(String);
  if (objectKeys.includes(setting ?? "")) return !IDENTITY.has(inObject.join("."));
  return freeFormKeys.includes(setting ?? "") || CREDENTIALS.has(String(below.at(-1)));
}

/** Pulumi tells which keys hold a secret, but not which of their values it is. So all that can be secret become so. */
export function concealed(settings: Values, secretKeys: ReadonlySet<string>): Values {
  return mapLeaves(settings, (leaf, path) =>
    typeof leaf === "string" && secretKeys.has(String(path[0])) && mayBeSecret(path) ? new SecretText(leaf) : leaf,
  ) as Values;
}

/** Whether a value is written as Pulumi writes an encrypted one. */
export function isEncrypted(value: unknown): boolean {
  return isMap(value) && Object.keys(value).length === 1 && typeof value.secure === "string";
}

/** A copy with `change` applied to every encrypted value. */
export function mapEncrypted(value: unknown, change: (path: Path) => unknown, path: Path = []): unknown {
  if (isEncrypted(value)) return change(path);
  if (Array.isArray(value)) return value.map((item, index) => mapEncrypted(item, change, [...path, index]));
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapEncrypted(item, change, [...path, key])]),
  );
}
