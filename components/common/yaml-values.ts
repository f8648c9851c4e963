import { isAlias, isMap, isScalar, isSeq, type Node, type Pair, type Scalar, type YAMLMap } from "yaml";
import { isMap as isValues, type Path, type Values } from "./values.ts";
import type { Dialect } from "./yaml-scalars.ts";

export const LIMITS = {
  fileBytes: 16 * 1024 * 1024,
  nesting: 200,
  /** What all the aliases of a file may add to it. */
  aliasedValues: 200_000,
  aliasedCharacters: 16 * 1024 * 1024,
} as const;

export const TOO_DEEP = `is nested more than ${LIMITS.nesting} levels deep, which is the limit`;

export interface Reading {
  dialect: Dialect;
  /** Lets the last of two equal keys win and rounds huge integers, as Helm does. */
  lenient?: boolean;
  /** Gives a value to a node with a tag of the caller's, such as `!vault`. */
  tagged?: (tag: string, value: unknown) => unknown;
}

interface Reporter {
  fault(offset: number, message: string): void;
  /** A fault after which reading must not go on. */
  stop(offset: number, message: string): never;
  lineOf(offset: number): number;
}

const CORE_TAG = "tag:yaml.org,2002:";
const offsetOf = (node: unknown): number => (node as Node | null)?.range?.[0] ?? 0;
const isMergeKey = (key: unknown): boolean => isScalar(key) && key.type === "PLAIN" && key.source === "<<";

/** Turns the nodes of one file into plain data, within the limits. */
export class ValueReader {
  readonly #reading: Reading;
  readonly #report: Reporter;
  readonly #anchors = new Map<string, Node>();
  readonly #targets = new Map<Node, Node | undefined>();
  readonly #keys = new Map<Pair, string>();
  readonly #open = new Set<Node>();
  readonly #aliased = { values: 0, characters: 0 };
  #outerAlias: Node | undefined;

  constructor(reading: Reading, report: Reporter) {
    this.#reading = reading;
    this.#report = report;
  }

  read(node: unknown, key = ""): unknown {
    if (isAlias(node)) return this.#alias(node, node.source, key);
    if (!(isScalar(node) || isMap(node) || isSeq(node))) return null;
    if (this.#outerAlias) this.#charge(node);
    else if (node.anchor) this.#anchors.set(node.anchor, node);
    const value = isScalar(node) ? this.#scalar(node, key) : this.#collection(node);
    if (node.tag === undefined || node.tag === "!" || node.tag.startsWith(CORE_TAG)) return value;
    if (this.#reading.tagged) return this.#reading.tagged(node.tag, value);
    if (!this.#reading.lenient)
      this.#report.fault(offsetOf(node), "has a tag, which nothing here reads; if the text starts with !, quote it");
    return value;
  }

  /** The offset of the deepest part of `path` that `root` holds. */
  find(root: unknown, path: Path, part: "key" | "value"): { offset: number; depth: number } {
    let found: { key: unknown; value: unknown } = { key: root, value: root };
    let depth = 0;
    for (const step of path) {
      const node = this.#followed(found.value);
      const item = isSeq(node) && typeof step === "number" ? node.items[step] : undefined;
      const next = item ? { key: item, value: item } : this.#pairOf(node, String(step));
      if (!next) break;
      found = next;
      depth++;
    }
    const atValue = part === "value" && depth === path.length && (isScalar(found.value) || isAlias(found.value));
    return { offset: offsetOf(atValue ? found.value : found.key), depth };
  }

  #followed(node: unknown): unknown {
    return isAlias(node) ? this.#targets.get(node) : node;
  }

  #pairOf(node: unknown, key: string): Pair | undefined {
    if (!isMap(node)) return undefined;
    const own = node.items.findLast((pair) => this.#keys.get(pair) === key);
    const merged = node.items
      .filter((pair) => isMergeKey(pair.key))
      .flatMap((pair) => (isSeq(pair.value) ? pair.value.items : [pair.value]));
    return own ?? merged.map((source) => this.#pairOf(this.#followed(source), key)).find(Boolean);
  }

  #charge(node: Node): void {
    this.#aliased.values++;
    this.#aliased.characters += isScalar(node) ? (node.source?.length ?? 0) : 0;
    if (this.#aliased.values <= LIMITS.aliasedValues && this.#aliased.characters <= LIMITS.aliasedCharacters) return;
    const limit = `${LIMITS.aliasedValues} values or ${LIMITS.aliasedCharacters / 2 ** 20} MiB`;
    this.#report.stop(offsetOf(this.#outerAlias), `aliases expand to more than ${limit}, which is the limit`);
  }

  #alias(alias: Node, name: string, key: string): unknown {
    if (!this.#targets.has(alias)) this.#targets.set(alias, this.#anchors.get(name));
    const target = this.#targets.get(alias);
    if (!target)
      return this.#report.stop(
        offsetOf(alias),
        "is an alias with no anchor above it; if the text starts with *, quote it",
      );
    if (this.#open.has(target))
      return this.#report.stop(offsetOf(alias), `the alias *${name} stands inside its own anchor`);
    const outer = this.#outerAlias;
    this.#outerAlias ??= alias;
    const value = this.read(target, key);
    this.#outerAlias = outer;
    return value;
  }

  #scalar(node: Scalar, key: string): unknown {
    const text = node.source ?? String(node.value ?? "");
    if (node.tag === `${CORE_TAG}binary`) return Buffer.from(text, "base64").toString();
    const typed = node.tag === undefined ? node.type === "PLAIN" : /:(int|float|bool|null)$/.test(node.tag);
    const value = typed ? this.#reading.dialect(text) : text;
    if (Number.isNaN(value)) this.#report.fault(offsetOf(node), `${text} is no number that JSON can hold; quote it`);
    if (typeof value !== "bigint") return value;
    // The bounds in a CRD's schema are floating-point numbers to Kubernetes too.
    if (!this.#reading.lenient && key !== "maximum" && key !== "minimum") {
      this.#report.fault(offsetOf(node), "is an integer beyond 2^53, which would lose digits on its way; quote it");
    }
    return Number(value);
  }

  #collection(node: Node): unknown {
    if (this.#open.size >= LIMITS.nesting) this.#report.stop(offsetOf(node), TOO_DEEP);
    this.#open.add(node);
    const value = isSeq(node) ? node.items.map((item) => this.read(item)) : this.#map(node as YAMLMap);
    this.#open.delete(node);
    return value;
  }

  #key(pair: Pair): string {
    const key = this.read(pair.key);
    if (typeof key === "object" && key !== null) {
      this.#report.stop(offsetOf(pair.key), "a key must be text; if this is a {{ template }}, quote or render it");
    }
    this.#keys.set(pair, String(key));
    return String(key);
  }

  #map(node: YAMLMap): Values {
    const entries = new Map<string, unknown>();
    const stated = new Map<string, Pair>();
    for (const pair of node.items) {
      if (isMergeKey(pair.key)) {
        for (const [key, value] of this.#merged(pair)) if (!entries.has(key)) entries.set(key, value);
        continue;
      }
      const key = this.#key(pair);
      const first = stated.get(key);
      if (first && !this.#reading.lenient) {
        const line = this.#report.lineOf(offsetOf(first.key));
        this.#report.fault(offsetOf(pair.key), `the key "${key}" is already set in line ${line}; keep one of the two`);
      }
      stated.set(key, pair);
      entries.set(key, this.read(pair.value, key));
    }
    return Object.fromEntries(entries);
  }

  #merged(pair: Pair): [string, unknown][] {
    const sources = [this.read(pair.value)].flat();
    if (!sources.every(isValues)) this.#report.stop(offsetOf(pair.key), "<< must be given a map, or a list of maps");
    return (sources as Values[]).flatMap((source) => Object.entries(source));
  }
}
