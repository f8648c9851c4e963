import { KeelsonError } from "../base/errors.ts";
import { isDeferred, SecretText } from "../base/secrets.ts";
import type { Path } from "../base/values.ts";

export interface Place {
  file: string;
  line?: number;
  column?: number;
}

/** One thing that is wrong with the configuration. The message says what is expected, and the cure. */
export interface Fault {
  /** Starts with the stack key, such as `keelson:cni`. Empty when a whole file is at fault. */
  path: Path;
  message: string;
  place?: Place | undefined;
}

/** Data that knows where its parts were written. */
export interface Sourced<T = unknown> {
  value: T;
  /** The place of the deepest part of `path` that exists, and how many steps of the path lead there. */
  locate(path: Path, part?: "key" | "value"): { place: Place; depth: number } | undefined;
}

/** The part of `source` below `prefix`, with `value` as its content. */
export function below<T>(source: Sourced, prefix: Path, value: T): Sourced<T> {
  return {
    value,
    locate(path, part) {
      const found = source.locate([...prefix, ...path], part);
      return found && { place: found.place, depth: found.depth - prefix.length };
    },
  };
}

/** For `value`, merged from `layers`: the layer that holds most of a path wrote it, and the later of two equals. */
export function layered<T>(layers: Sourced[], value: T): Sourced<T> {
  return {
    value,
    locate: (path, part) =>
      layers
        .map((layer) => layer.locate(path, part))
        .reduce((best, found) => (found && found.depth >= (best?.depth ?? found.depth) ? found : best), undefined),
  };
}

export function unsourced<T>(value: T): Sourced<T> {
  return { value, locate: () => undefined };
}

export function keyText(path: Path): string {
  const step = (key: string | number): string =>
    typeof key === "string" && /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return `${path[0] ?? ""}${path.slice(1).map(step).join("")}`;
}

export function placeText({ file, line, column }: Place): string {
  return [file, line, column].filter((part) => part !== undefined).join(":");
}

export function formatFault({ path, message, place }: Fault): string {
  const line = [place && placeText(place), keyText(path), message].filter(Boolean).join(": ");
  return line.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

const MOST_FAULTS_SHOWN = 100;

export function formatFaults(faults: readonly Fault[]): string[] {
  const hidden = faults.length - MOST_FAULTS_SHOWN;
  return [...faults.slice(0, MOST_FAULTS_SHOWN).map(formatFault), ...(hidden > 0 ? [`… and ${hidden} more`] : [])];
}

/** Every fault of a configuration at once. */
export class ConfigError extends KeelsonError {
  readonly faults: readonly Fault[];

  constructor(all: readonly Fault[]) {
    const faults = [...new Map(all.map((fault) => [formatFault(fault), fault])).values()];
    const count = faults.length === 1 ? "a fault" : `${faults.length} faults`;
    super([`The configuration has ${count}:`, ...formatFaults(faults)].join("\n  "));
    this.faults = faults;
  }
}

/** Throws one fault. Without a place, it lies with whoever named the file. */
export function refuse(message: string, place?: Place): never {
  throw new ConfigError([{ path: [], message, place }]);
}

/** Runs `read`. If it throws faults, they are added to `faults` and the result is undefined. */
export function collecting<T>(faults: Fault[], read: () => T, adjust = (fault: Fault): Fault => fault): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    for (const fault of error.faults) faults.push(adjust(fault));
    return undefined;
  }
}

const CREDENTIAL_KEY = /(password|passphrase|privatekey|token|secret)$/i;

/** A value as a message may show it. */
export function valueText(value: unknown, path: Path = []): string {
  if (value instanceof SecretText) return "a secret";
  if (isDeferred(value)) return "an Output or a promise";
  if (Array.isArray(value)) return value.length === 0 ? "an empty list" : "a list";
  if (value === null || value === "") return "an empty value";
  if (typeof value === "object") return "a map";
  if (CREDENTIAL_KEY.test(String(path.at(-1)))) return `a ${typeof value}`;
  if (typeof value !== "string") return String(value);
  const text = value.replace(/\/\/[^\s/]*@/, "//…@");
  return text.includes("PRIVATE KEY") ? "a key" : JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
