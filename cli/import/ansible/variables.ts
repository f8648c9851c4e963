import { isDeepStrictEqual } from "node:util";
import { isMap } from "../../../components/base/values.ts";
import { placeText } from "../../../components/config/faults.ts";
import { helmDialect } from "../../../components/config/yaml/scalars.ts";
import { literal, type Note } from "../output.ts";
import { Plain, Sealed, VAULT, Verbatim } from "./files.ts";
import type { Found } from "./found.ts";

const JINJA = /\{\{.*?\}\}|\{%.*?%\}/s;
const REFERENCE = /\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}/g;
const MOST_HOPS = 8;
/** References can multiply as aliases do. Past this many characters they are listed, not followed. */
const MOST_REFERRED = 500_000;

const isText = (value: unknown): boolean => typeof value === "string" || value instanceof String;
const isEmpty = (value: unknown): boolean =>
  value === undefined || value === null || (isText(value) && String(value) === "");
const hasJinja = (value: unknown): boolean =>
  isText(value) && !(value instanceof Verbatim) && JINJA.test(String(value));
const where = ({ place }: Found): string => (place ? placeText({ file: place.file, line: place.line ?? 1 }) : "");

/** Reads Ansible's variables for a stack file, and keeps a note of all that it cannot carry over as it is. */
export class Variables {
  readonly notes: Note[];
  readonly #definitions: Map<string, Found[]>;
  readonly #used = new Set<string>();
  readonly #gaps = new Map<string, unknown>();
  #referred = 0;

  constructor(definitions: Found[], notes: Note[]) {
    this.#definitions = Map.groupBy(definitions, ({ key }) => key);
    this.notes = notes;
  }

  note(about: Found | string, message: string): undefined {
    this.notes.push(
      typeof about === "string" ? { subject: about, message } : { subject: about.name, message, place: about.place },
    );
  }

  /** Every definition of a variable. */
  all(name: string): Found[] {
    this.markUsed(name);
    return this.#definitions.get(name) ?? [];
  }

  markUsed(name: string): void {
    this.#used.add(name);
  }

  unused(): Found[] {
    return [...this.#definitions].filter(([name]) => !this.#used.has(name)).flatMap(([, found]) => found);
  }

  /** The definition that counts: the last one, unless an earlier one in its file is for a narrower group or a host. */
  get(name: string): Found | undefined {
    const all = this.all(name);
    const rank = ({ path }: Found): number => (path.includes("hosts") ? 1000 : 0) + path.length;
    const lastFile = all.filter(({ place }) => place?.file === all.at(-1)?.place?.file);
    const chosen = lastFile.toSorted((a, b) => rank(a) - rank(b)).at(-1);
    for (const other of all.filter(({ value }) => !isDeepStrictEqual(value, chosen?.value))) {
      this.note(
        other,
        `is left out for the different value at ${where(chosen as Found)}; check that this is the right one`,
      );
    }
    return chosen && this.#followed(chosen);
  }

  /** What `{{ a.b }}` stands for, if the files given leave no doubt of it. */
  #target(reference: string): Found | undefined {
    const [name = "", ...steps] = reference.split(".");
    const [first, ...others] = this.#definitions.get(name) ?? [];
    if (this.#referred > MOST_REFERRED) return undefined;
    if (!first || others.some(({ value }) => !isDeepStrictEqual(value, first.value))) return undefined;
    const target = first.at(...steps);
    if (target.value === undefined) return undefined;
    if (steps.length === 0) this.markUsed(name);
    this.#referred += JSON.stringify(target.value).length;
    return target;
  }

  /** `found`, or what it refers to when it is nothing but a reference. */
  #followed(found: Found, hops = 0): Found {
    const [match] = hasJinja(found.value) && hops < MOST_HOPS ? String(found.value).matchAll(REFERENCE) : [];
    const target = match?.[0] === String(found.value) ? this.#target(match[1] ?? "") : undefined;
    if (!target || target.path.every((step, index) => step === found.path[index])) return found;
    this.note(found, `${match?.[0]} is filled in from ${where(target)}`);
    return this.#followed(target, hops + 1);
  }

  /** A reference to a variable or a secret that is not defined, so that the stack cannot run with the gap in it. */
  #gap(
    found: Found,
    table: "vars" | "secrets",
    why: string,
    hint = found.path.findLast((step) => typeof step === "string"),
  ): string {
    const stem = String(hint).replace(/\W+/g, "_");
    const meaning = hasJinja(found.value) ? String(found.value) : `${where(found)} ${found.name}`;
    let name = stem;
    for (let count = 2; (this.#gaps.get(name) ?? meaning) !== meaning; count++) name = `${stem}${count}`;
    this.#gaps.set(name, meaning);
    this.note(found, `${why}; it stands as \${${table}.${name}}, to be set in keelson:${table}`);
    return `\${${table}.${name}}`;
  }

  #filled(found: Found, hops = 0): string | undefined {
    if (!hasJinja(found.value)) return isText(found.value) ? String(found.value) : undefined;
    const filled = String(found.value).replace(REFERENCE, (whole, reference: string) => {
      const target = hops < MOST_HOPS ? this.#target(reference) : undefined;
      const text = target && this.#filled(target, hops + 1);
      if (target && text !== undefined) this.note(found, `${whole} is filled in from ${where(target)}`);
      return text ?? whole;
    });
    return JINJA.test(filled) ? undefined : filled;
  }

  /** Why only Ansible could tell the value, if that is so. */
  obstacle({ value }: Found): string | undefined {
    if (value instanceof Sealed) return value.what;
    if (!hasJinja(value)) return undefined;
    const expression = String(value).length > 120 ? `${String(value).slice(0, 120)}…` : String(value);
    return JINJA.test(String(value).replace(REFERENCE, ""))
      ? `is the Jinja expression ${expression}`
      : `is ${expression}, which is defined elsewhere, or has no single plain value`;
  }

  /** Text exactly as it was written. Undefined when it is absent, null or empty. */
  text(given: Found | undefined, table: "vars" | "secrets" = "vars"): string | undefined {
    const found = given && this.#followed(given);
    if (!found || isEmpty(found.value)) return undefined;
    const filled = this.#filled(found);
    if (filled !== undefined) return literal(filled);
    const [, variable] = /^\{\{\s*([\w.]+)\s*\}\}$/.exec(String(found.value)) ?? [];
    return this.#gap(found, found.value === VAULT ? table : "vars", this.obstacle(found) ?? "is not text", variable);
  }

  /** As Ansible's `bool` filter reads it. */
  flag(found: Found | undefined): boolean | undefined {
    if (found?.value === undefined) return undefined;
    const obstacle = this.obstacle(found);
    if (obstacle) return this.note(found, `${obstacle}, so it is not carried over`);
    const text = String(found.value ?? "");
    if (!/^(yes|on|true|1|no|off|false|0|)$/i.test(text))
      this.note(found, "is neither true nor false; Ansible treats it as false");
    return /^(yes|on|true|1)$/i.test(text);
  }

  /** A list or a map, or else nothing, with a note unless it is simply empty. */
  container(given: Found | undefined, shape: "list" | "map"): Found | undefined {
    const found = given && this.#followed(given);
    if (!found || isEmpty(found.value)) return undefined;
    if (shape === "list" ? Array.isArray(found.value) : isMap(found.value)) return found;
    return this.note(found, `${this.obstacle(found) ?? `is not a ${shape}`}, so it is not carried over`);
  }

  /** A list or a map of texts. One that cannot be read leaves a gap. */
  texts(given: Found): unknown {
    const found = this.#followed(given);
    const entries = found.children().map((child) => [child.key, this.text(child) ?? ""] as const);
    if (!(Array.isArray(found.value) || isMap(found.value))) return this.text(found);
    if (entries.length === 0) return undefined;
    return Array.isArray(found.value) ? entries.map(([, text]) => text) : Object.fromEntries(entries);
  }

  /** Free-form data, with the types that Ansible gives it. */
  data(given: Found, depth = 0): unknown {
    const found = depth < 50 ? this.#followed(given) : given;
    const { value } = found;
    if (Array.isArray(value)) return found.children().map((child) => this.data(child, depth + 1));
    if (isMap(value))
      return Object.fromEntries(found.children().map((child) => [literal(child.key), this.data(child, depth + 1)]));
    if (value instanceof Plain && !hasJinja(value)) return this.#typed(found);
    return value === null ? null : (this.text(found, "secrets") ?? "");
  }

  #typed(found: Found): unknown {
    const text = String(found.value);
    // To Ansible y, n and 1e3 are text.
    const value = /^([yn]|[-+]?\d+e.*|0o.*|0\d*[89]\d*)$/i.test(text) ? text : helmDialect(text);
    const exact = typeof value !== "number" || String(value) === text || /^[-+]?(0[0-7xb]|\d+_)[^.]*$/.test(text);
    if (exact && typeof value !== "bigint") return typeof value === "string" ? literal(value) : value;
    this.note(found, `${text} is kept as text, since it would lose digits as a number`);
    return text;
  }

  /** Notes the entries of a map that are not among `read`. */
  noteOthers(map: Found, read: readonly string[], why: string): void {
    const others = map.children().filter(({ key }) => !read.includes(key));
    if (others.length > 0) this.note(map, `${why}: ${others.map(({ key }) => key).join(", ")}`);
  }
}
