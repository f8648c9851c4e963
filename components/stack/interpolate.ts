import { SecretText } from "../base/secrets.ts";
import { isMap, type Path, settingsOf, type Values, valueAt } from "../base/values.ts";
import { below, ConfigError, type Fault, type Sourced } from "../config/faults.ts";
import { suggest } from "../config/suggest.ts";
import { LIMITS } from "../config/yaml/syntax.ts";
import { prefixed } from "./schema.ts";

/** Dollars, the table and the name. Anything else, such as a shell's ${HOME}, is plain text. */
const REFERENCE = /(?<!\$)(\$+)\{\s*(vars?|secrets?)\.([^{}\s]*)\s*\}/g;

type Complain = (message: string) => undefined;

const textOf = (value: unknown): string => (value instanceof SecretText ? value.reveal() : String(value));

/** A name with dots is a key as it stands, or else a path. */
function pathIn(table: Values, name: string): Path | undefined {
  return [[name], name.split(".")].find((path) => valueAt(table, path) !== undefined);
}

/** Fills in `${vars.…}` and `${secrets.…}`. A reference that cannot be filled is a fault, and stays as it is. */
export class Interpolator {
  readonly #settings: Sourced<Values>;
  readonly #faults: Fault[];
  readonly #tables: { vars: Values; secrets: Values };
  readonly #resolving: string[] = [];
  readonly #spent = { values: 0, characters: 0 };
  /** For each map that was filled in, what was written under the keys that came out empty. */
  readonly #emptied = new WeakMap<Values, Map<string, string>>();

  constructor(settings: Sourced<Values>, faults: Fault[]) {
    const { vars, secrets } = settings.value;
    this.#settings = settings;
    this.#faults = faults;
    this.#tables = { vars: isMap(vars) ? vars : {}, secrets: isMap(secrets) ? secrets : {} };
  }

  /** `keyOf` gives the key under which a fault at a path of `source` is reported. */
  fill<T>(source: Sourced<T>, keyOf: (path: Path) => Path): Sourced<T> {
    const complainAt =
      (path: Path): Complain =>
      (message) => {
        this.#faults.push({ path: keyOf(path), message, place: source.locate(path)?.place });
      };
    return { ...source, value: this.#value(source.value, [], complainAt) as T };
  }

  /** The reference that left a key of a filled map empty. Undefined when the key was written so. */
  emptiedBy(map: Values, key: string): string | undefined {
    return this.#emptied.get(map)?.get(key);
  }

  #value(value: unknown, path: Path, complainAt: (path: Path) => Complain): unknown {
    if (this.#resolving.length > 0) this.#spend(value, path);
    if (Array.isArray(value)) return value.map((item, index) => this.#value(item, [...path, index], complainAt));
    if (typeof value === "string" || value instanceof SecretText) return this.#text(value, complainAt(path));
    if (!isMap(value)) return value;
    const entries = new Map<string, unknown>();
    const emptied = new Map<string, string>();
    for (const [key, item] of Object.entries(value)) {
      const complain = complainAt([...path, key]);
      const filled = this.#joined(key, complain);
      if (filled instanceof SecretText) complain("a key cannot hold a secret; only a value can");
      else if (entries.has(filled)) complain(`the key "${filled}" is set twice once its variables are filled in`);
      const name = filled instanceof SecretText ? key : filled;
      const result = this.#value(item, [...path, key], complainAt);
      entries.set(name, result);
      if (result !== item && (result === null || result === "")) emptied.set(name, textOf(item));
    }
    const map = Object.fromEntries(entries);
    if (emptied.size > 0) this.#emptied.set(map, emptied);
    return map;
  }

  /** Variables that use variables can multiply as aliases do, so they have the same limits. */
  #spend(value: unknown, path: Path): void {
    this.#spent.values++;
    this.#spent.characters += typeof value === "string" ? value.length : 0;
    const within = this.#spent.values <= LIMITS.aliasedValues && this.#spent.characters <= LIMITS.aliasedCharacters;
    if (within && this.#resolving.length + path.length <= LIMITS.nesting) return;
    const limit = `${LIMITS.aliasedValues} values, ${LIMITS.aliasedCharacters / 2 ** 20} MiB or ${LIMITS.nesting} levels`;
    const at = ["vars", this.#resolving[0] ?? ""];
    const message = `expands to more than ${limit}, which is the limit`;
    throw new ConfigError([...this.#faults, { path: prefixed(at), message, place: this.#settings.locate(at)?.place }]);
  }

  /** Text that is one reference and nothing else takes the variable's type. */
  #text(text: string | SecretText, complain: Complain): unknown {
    const [, name] = /^\$\{\s*vars\.([^{}\s]*)\s*\}$/.exec(textOf(text)) ?? [];
    if (name !== undefined) {
      const value = this.#variable(name, complain);
      if (value === undefined) return text;
      return text instanceof SecretText && typeof value === "string" ? new SecretText(value) : value;
    }
    const joined = this.#joined(textOf(text), complain);
    if (joined === textOf(text)) return text;
    return text instanceof SecretText ? new SecretText(textOf(joined)) : joined;
  }

  #joined(text: string, complain: Complain): string | SecretText {
    if (!text.includes("${")) return text;
    let secret = false;
    const joined = text.replace(REFERENCE, (whole, dollars: string, written: string, name: string) => {
      const table = written.startsWith("var") ? "vars" : "secrets";
      if (written !== table && !pathIn(this.#tables[table], name)) return whole;
      const literal = "$".repeat(Math.floor(dollars.length / 2));
      if (dollars.length % 2 === 0) return literal + whole.slice(dollars.length);
      if (written !== table)
        return complain(`\${${written}.${name}} is not filled in. Did you mean \${${table}.${name}}?`) ?? whole;
      const value = table === "vars" ? this.#inText(name, complain) : this.#secret(name, complain);
      secret ||= value instanceof SecretText;
      return value === undefined ? whole : literal + textOf(value);
    });
    return secret ? new SecretText(joined) : joined;
  }

  #inText(name: string, complain: Complain): unknown {
    const value = this.#variable(name, complain);
    if (typeof value === "number" && !Number.isInteger(value)) {
      return complain(`\${vars.${name}} is the number ${value}, which may have lost a zero; quote it in keelson:vars`);
    }
    const unfit = value === null || Array.isArray(value) || isMap(value);
    return unfit ? complain(`\${vars.${name}} is empty, a list or a map, so it cannot stand inside text`) : value;
  }

  #lookUp(table: "vars" | "secrets", name: string, complain: Complain): Path | undefined {
    const path = pathIn(this.#tables[table], name);
    if (path) return path;
    const names = settingsOf(this.#tables[table]).map((setting) => setting.path.join("."));
    const other = table === "vars" ? "secrets" : "vars";
    const cure = pathIn(this.#tables[other], name) ? `Did you mean \${${other}.${name}}?` : suggest(name, names, table);
    const add =
      table === "vars" ? "add it to keelson:vars" : `run pulumi config set --secret --path keelson:secrets.${name}`;
    return complain(
      `\${${table}.${name}} is not defined. ${cure} To define it, ${add}; for the text itself, start it with $$`,
    );
  }

  #secret(name: string, complain: Complain): SecretText | undefined {
    const path = this.#lookUp("secrets", name, complain);
    if (!path) return undefined;
    const value = valueAt(this.#tables.secrets, path);
    if (value === null || Array.isArray(value) || isMap(value)) return complain(`\${secrets.${name}} must be text`);
    return new SecretText(textOf(value));
  }

  #variable(name: string, complain: Complain): unknown {
    const path = this.#lookUp("vars", name, complain);
    if (!path) return undefined;
    if (this.#resolving.includes(name)) {
      const cycle = this.#resolving.slice(this.#resolving.indexOf(name));
      return complain(`variables go round in a cycle: ${[...cycle, name].join(" -> ")}`);
    }
    const at = ["vars", ...path];
    const source = below(this.#settings, at, valueAt(this.#tables.vars, path));
    this.#resolving.push(name);
    const { value } = this.fill(source, (inner) => prefixed([...at, ...inner]));
    this.#resolving.pop();
    return value;
  }
}
