import { isMap, type Path, type Values } from "../../base/values.ts";
import { ConfigError, type Fault, type Place, type Sourced } from "../faults.ts";
import { type Dialect, INEXACT_INTEGER, mayBeRounded } from "./scalars.ts";
import { LIMITS, NO_BREAK_SPACE, type Node, TOO_DEEP, type Tree } from "./syntax.ts";

export interface Reading {
  dialect: Dialect;
  /** Lets the last of two equal keys win and rounds huge integers, as Helm does. */
  lenient?: boolean;
  /** Keeps empty documents, as nulls. */
  keepEmpty?: boolean;
  /** Gives a value to a node with a tag of the caller's, such as `!vault`. */
  tagged?: (tag: string, value: unknown) => unknown;
  /** Gives a value to `{{ template }}`, which is a map that has a map for a key. */
  template?: () => unknown;
}

/** What the documents of one file share. */
export interface Tally {
  faults: Fault[];
  aliasedValues: number;
  aliasedCharacters: number;
}

type Pair = [key: Node, value: Node];

/** Past this many, a file is hardly what it was taken for, and finding the lines of more would only cost time. */
const MOST_FAULTS = 100;

const isMergeKey = ({ kind, text }: Node): boolean => kind === "plain" && text === "<<";

function* pairsOf({ children }: Node): Generator<Pair> {
  for (let index = 0; index < children.length; index += 2) yield [children[index], children[index + 1]] as Pair;
}

/** One document as plain data, within the limits. */
export class YamlDocument implements Sourced {
  readonly value: unknown;
  readonly #tree: Tree;
  readonly #reading: Reading;
  readonly #tally: Tally;
  readonly #open = new Set<Node>();
  #outerAlias: Node | undefined;

  constructor(tree: Tree, reading: Reading, tally: Tally) {
    this.#tree = tree;
    this.#reading = reading;
    this.#tally = tally;
    this.value = this.#read(tree.root);
  }

  readonly locate = (path: Path, part = "value"): { place: Place; depth: number } => {
    let found: Pair = [this.#tree.root, this.#tree.root];
    let depth = 0;
    for (const step of path) {
      const node = found[1].target ?? found[1];
      const item = node.kind === "list" && typeof step === "number" ? node.children[step] : undefined;
      const next: Pair | undefined = item ? [item.offset < 0 ? node : item, item] : this.#pairOf(node, String(step));
      if (!next) break;
      found = next;
      depth++;
    }
    const [key, value] = found;
    const atValue = part === "value" && depth === path.length && value.children.length === 0 && value.offset >= 0;
    return { place: this.#tree.placeAt((atValue ? value : key).offset), depth };
  };

  #pairOf(node: Node, name: string): Pair | undefined {
    const pairs = node.kind === "map" ? [...pairsOf(node)] : [];
    const nameOf = ({ kind, text }: Node): string => (kind === "plain" ? String(this.#reading.dialect(text)) : text);
    return (
      pairs.findLast(([key]) => nameOf(key.target ?? key) === name) ??
      pairs
        .filter(([key]) => isMergeKey(key))
        .flatMap(([, value]) => (value.kind === "list" ? value.children : [value]))
        .map((source) => this.#pairOf(source.target ?? source, name))
        .find(Boolean)
    );
  }

  #fault(node: Node, message: string): void {
    this.#tally.faults.push({ path: [], message, place: this.#tree.placeAt(node.offset) });
    if (this.#tally.faults.length > MOST_FAULTS) throw new ConfigError(this.#tally.faults);
  }

  #stop(node: Node, message: string): never {
    this.#fault(node, message);
    throw new ConfigError(this.#tally.faults);
  }

  #read(node: Node, key = ""): unknown {
    if (this.#outerAlias) this.#charge(node, this.#outerAlias);
    if (node.kind === "alias") return this.#alias(node, key);
    const value = node.kind === "list" || node.kind === "map" ? this.#collection(node) : this.#scalar(node, key);
    if (node.tag === undefined || node.tag === "!" || node.tag.startsWith("!!")) return value;
    if (this.#reading.tagged) return this.#reading.tagged(node.tag, value);
    if (!this.#reading.lenient) this.#fault(node, "has a tag, which nothing here reads; if it is text, quote it");
    return value;
  }

  #charge(node: Node, alias: Node): void {
    const tally = this.#tally;
    tally.aliasedValues++;
    tally.aliasedCharacters += node.text.length;
    if (tally.aliasedValues <= LIMITS.aliasedValues && tally.aliasedCharacters <= LIMITS.aliasedCharacters) return;
    const limit = `${LIMITS.aliasedValues} values or ${LIMITS.aliasedCharacters / 2 ** 20} MiB`;
    this.#stop(alias, `aliases expand to more than ${limit}, which is the limit`);
  }

  #alias(alias: Node, key: string): unknown {
    if (!alias.target)
      this.#stop(alias, "is an alias with no anchor above it in its document; if it is text, quote it");
    if (this.#open.has(alias.target)) this.#stop(alias, `the alias *${alias.text} stands inside its own anchor`);
    const outer = this.#outerAlias;
    this.#outerAlias ??= alias;
    const value = this.#read(alias.target, key);
    this.#outerAlias = outer;
    return value;
  }

  #scalar(node: Node, key: string): unknown {
    const { tag, text } = node;
    if (tag === "!!binary") return Buffer.from(text, "base64").toString();
    const typed = tag === undefined ? node.kind === "plain" : /^!!(int|float|bool|null)$/.test(tag);
    const value = typed ? this.#reading.dialect(text) : text;
    if (Number.isNaN(value) && !this.#reading.lenient)
      this.#fault(node, `${text} is not a number that JSON can hold; quote it`);
    if (typeof value !== "bigint") return value;
    if (!this.#reading.lenient && !mayBeRounded(key)) this.#fault(node, INEXACT_INTEGER);
    return Number(value);
  }

  #collection(node: Node): unknown {
    if (this.#reading.template && node.kind === "map" && node.children[0]?.kind === "map")
      return this.#reading.template();
    if (this.#open.size >= LIMITS.nesting) this.#stop(node, TOO_DEEP);
    this.#open.add(node);
    const value = node.kind === "list" ? node.children.map((item) => this.#read(item)) : this.#map(node);
    this.#open.delete(node);
    return value;
  }

  #key(node: Node): string {
    // Indented with those, a line would silently become a key of the level above.
    if (node.kind === "plain" && node.text.startsWith("\u00A0") && !this.#reading.lenient)
      this.#stop(node, NO_BREAK_SPACE);
    const key = this.#read(node);
    const unfit = Array.isArray(key) || isMap(key);
    return unfit
      ? this.#stop(node, "a key must be text; if this is a {{ template }}, quote or render it")
      : String(key);
  }

  #map(node: Node): Values {
    const entries = new Map<string, unknown>();
    const stated = new Map<string, Node>();
    for (const [keyNode, valueNode] of pairsOf(node)) {
      if (isMergeKey(keyNode)) {
        for (const [key, value] of this.#merged(keyNode, valueNode)) if (!entries.has(key)) entries.set(key, value);
        continue;
      }
      const key = this.#key(keyNode);
      const first = stated.get(key);
      if (first && !this.#reading.lenient) {
        const { line } = this.#tree.placeAt(first.offset);
        this.#fault(keyNode, `the key "${key}" is already set in line ${line}; keep one of the two`);
      }
      stated.set(key, keyNode);
      entries.set(key, this.#read(valueNode, key));
    }
    return Object.fromEntries(entries);
  }

  #merged(key: Node, value: Node): [string, unknown][] {
    const sources = [this.#read(value)].flat();
    if (!sources.every(isMap)) this.#stop(key, "<< must be given a map, or a list of maps");
    return sources.flatMap((source) => Object.entries(source));
  }
}
