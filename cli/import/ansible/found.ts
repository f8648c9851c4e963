import { isMap, type Path, valueAt } from "../../../components/base/values.ts";
import { keyText, type Place, type Sourced } from "../../../components/config/faults.ts";

/** A value somewhere in an Ansible file. */
export class Found {
  readonly value: unknown;
  readonly path: Path;
  readonly #document: Sourced;

  constructor(document: Sourced, path: Path = []) {
    this.#document = document;
    this.path = path;
    this.value = valueAt(document.value, path);
  }

  get key(): string {
    return String(this.path.at(-1) ?? "");
  }

  get name(): string {
    return keyText(this.path);
  }

  get place(): Place | undefined {
    return this.#document.locate(this.path)?.place;
  }

  get parent(): Found | undefined {
    return this.path.length > 0 ? new Found(this.#document, this.path.slice(0, -1)) : undefined;
  }

  at(...steps: Path): Found {
    return new Found(this.#document, [...this.path, ...steps]);
  }

  children(): Found[] {
    if (Array.isArray(this.value)) return this.value.map((_, index) => this.at(index));
    return isMap(this.value) ? Object.keys(this.value).map((key) => this.at(key)) : [];
  }
}

const PLAY_PART = /^(vars|(ansible\.builtin\.)?set_fact)$/;
const INVENTORY_PART = /^(hosts|group_vars|host_vars)$/;

const isGroup = (value: unknown): boolean =>
  isMap(value) && ["hosts", "children", "vars"].some((key) => isMap(value[key]) || value[key] === null);

/** Whether a map's entry is a variable, and not a part of one or of the file's structure. */
function isVariable(entry: Found): boolean {
  const { path } = entry;
  if (typeof path.at(-1) === "number") return false;
  if (path.length === 1) return !isGroup(entry.value) && !PLAY_PART.test(entry.key);
  return PLAY_PART.test(String(path.at(-2))) || INVENTORY_PART.test(String(path.at(-3)));
}

/** Every definition of a variable, in order. One that is `known` counts wherever it stands. */
export function definitionsIn(found: Found, known: (entry: Found) => boolean, inVariable = false): Found[] {
  return found.children().flatMap((entry) => {
    if (known(entry)) return [entry];
    const variable = !inVariable && isVariable(entry);
    const inner = definitionsIn(entry, known, inVariable || variable);
    // What holds known variables is a host or a section of some tool's file, so its other entries are variables too.
    if (variable && inner.length > 0) return definitionsIn(entry, known);
    return variable ? [entry] : inner;
  });
}
