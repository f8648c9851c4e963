import { closeSync, openSync, readdirSync, readSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { messageOf } from "../base/errors.ts";
import { isMap, type Values } from "../base/values.ts";
import { below, ConfigError, type Place, refuse, type Sourced, valueText } from "./faults.ts";
import { decrypted } from "./sops.ts";
import { closest } from "./suggest.ts";
import { readDocuments } from "./yaml/documents.ts";
import { helmDialect } from "./yaml/scalars.ts";
import { LIMITS } from "./yaml/syntax.ts";

/** Reads one chunk past the limit at most, so that pipes and devices are bounded too. */
function readBounded(path: string): Buffer {
  const descriptor = openSync(path, "r");
  try {
    const chunks: Buffer[] = [];
    for (let total = 0, count = 1; count > 0 && total <= LIMITS.fileBytes; total += count) {
      const chunk = Buffer.allocUnsafe(1 << 16);
      count = readSync(descriptor, chunk);
      chunks.push(chunk.subarray(0, count));
    }
    return Buffer.concat(chunks);
  } finally {
    closeSync(descriptor);
  }
}

function neighboursOf(path: string): string[] {
  try {
    return readdirSync(dirname(path));
  } catch {
    return [];
  }
}

/** Says that a path which the configuration names is not there, and what may have been meant. */
export function missingPath(file: string, directory: string): string {
  if (/^https?:\/\//.test(file))
    return `${valueText(file)} is an address, whose content could change; download it into the project`;
  const path = resolve(directory, file);
  const meant = closest(basename(path), neighboursOf(path));
  return `${file} does not exist. ${meant ? `Did you mean "${meant}"?` : `Paths start at ${resolve(directory)}.`}`;
}

function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  return (first === 0xfe && second === 0xff) || (first === 0 && second !== 0) ? "utf-16be" : "utf-8";
}

export function decode(bytes: Buffer, file: string): string {
  const encoding = encodingOf(bytes);
  const placeOf = (text: string, mark: string): Place => {
    const lines = text.slice(0, text.indexOf(mark)).split("\n");
    return { file, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  };
  const cure = "is not UTF-8 or UTF-16 text; save the file as UTF-8";
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return refuse(cure, placeOf(new TextDecoder(encoding).decode(bytes), "\uFFFD"));
  }
  return text.includes("\0") ? refuse(cure, placeOf(text, "\0")) : text;
}

/** A file's text. Throws a ConfigError. */
export function readText(file: string, directory: string): string {
  let bytes: Buffer;
  try {
    bytes = readBounded(resolve(directory, file));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") refuse(missingPath(file, directory));
    if (code === "EISDIR") refuse(`${file} is a directory; name the files in it`);
    refuse(`${file} cannot be read: ${messageOf(error)}`);
  }
  if (bytes.length > LIMITS.fileBytes) {
    refuse(`is larger than ${LIMITS.fileBytes / 2 ** 20} MiB, which is the limit; split it`, { file });
  }
  return decode(bytes, file);
}

/** Refuses documents that are not maps. It does not show them: a stray file may be a credential. */
export function onlyMaps(documents: Sourced[], expected: string): Sourced<Values>[] {
  const faults = documents
    .filter(({ value }) => !isMap(value))
    .map(({ value, locate }) => ({
      path: [],
      message: `must hold ${expected}, not ${Array.isArray(value) ? "a list" : "a single value"}`,
      place: locate([])?.place,
    }));
  if (faults.length > 0) throw new ConfigError(faults);
  return documents as Sourced<Values>[];
}

/** The documents of a values file or a manifest, decrypted where SOPS has encrypted them. */
export function readYamlFile(file: string, directory: string): Sourced[] {
  return decrypted(readDocuments(readText(file, directory), file, { dialect: helmDialect }), file, directory);
}

/** A values file as layers, one for each of its documents. */
export function readValuesFile(file: string, directory: string): Sourced<Values>[] {
  return onlyMaps(readYamlFile(file, directory), "a map of Helm values");
}

export function unwrapLists(document: Sourced): Sourced[] {
  const { value } = document;
  if (Array.isArray(value)) return value.flatMap((item, index) => unwrapLists(below(document, [index], item)));
  if (!isMap(value) || typeof value.kind !== "string" || !value.kind.endsWith("List")) return [document];
  if (value.kind !== "List" && !Array.isArray(value.items)) return [document];
  // The API server leaves the type off the items of a typed list.
  const type = value.kind === "List" ? {} : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -"List".length) };
  const typed = (item: unknown): unknown => (isMap(item) ? { ...type, ...item } : item);
  const items = value.items ?? [];
  return unwrapLists(below(document, ["items"], Array.isArray(items) ? items.map(typed) : items));
}
