// Kubernetes objects from a file, a directory, a glob, a URL or Kustomize.
import { existsSync, globSync, realpathSync, statSync } from "node:fs";
import { extname, join, resolve } from "node:path";
import { z } from "zod";
import { isMap, revealed, type Values, valueAt } from "../base/values.ts";
import { type Download, download, downloadSchema, isUrl, urlText } from "./download.ts";
import { ConfigError, collecting, type Fault, refuse, type Sourced } from "./faults.ts";
import { decode, onlyMaps, readText, readYamlFile, unwrapLists } from "./files.ts";
import { KUSTOMIZATION, kustomizeBuild } from "./kustomize.ts";
import { ENCRYPTED, unencrypted } from "./sops.ts";
import { readDocuments } from "./yaml/documents.ts";
import { helmDialect } from "./yaml/scalars.ts";

export const manifestSources = z.array(z.union([z.string().min(1), downloadSchema]));
export type ManifestSource = z.output<typeof manifestSources>[number];

const MANIFEST = /\.(ya?ml|json)$/i;

/** Generators write `labels:` with nothing after it, which kubectl takes for unset. */
function withoutEmptyMetadata(object: Values): Values {
  if (!isMap(object.metadata)) return object;
  const stated = Object.entries(object.metadata).filter(([, value]) => value !== null && value !== "");
  return { ...object, metadata: Object.fromEntries(stated) };
}

function revealing(value: unknown, keys: string[]): unknown {
  if (!isMap(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, keys.includes(key) ? revealed(item) : item]),
  );
}

/** SOPS encrypts every value by default, but what names an object is part of its resource's name. */
function withPlainIdentity(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withPlainIdentity);
  if (!isMap(value)) return value;
  return {
    ...(revealing(value, ["apiVersion", "kind"]) as Values),
    ...("metadata" in value && { metadata: revealing(value.metadata, ["name", "namespace"]) }),
    ...(String(revealed(value.kind)).endsWith("List") && value.items ? { items: withPlainIdentity(value.items) } : {}),
  };
}

function objectsIn(documents: Sourced[]): Sourced<Values>[] {
  const unwrapped = documents
    .filter(({ value }) => !isMap(value) || Object.keys(value).length > 0)
    .flatMap(({ value, locate }) => unwrapLists({ value: withPlainIdentity(value), locate }));
  return onlyMaps(unwrapped, "Kubernetes objects").map((each) => ({
    ...each,
    value: withoutEmptyMetadata(each.value),
  }));
}

/** An emptied source would otherwise read as an order to delete what it held. */
function some(objects: Sourced<Values>[], file: string): Sourced<Values>[] {
  return objects.length > 0 ? objects : refuse("holds no objects; fill it, or take it off the list", { file });
}

function objectsInText(text: string, name: string): Sourced<Values>[] {
  return some(objectsIn(unencrypted(readDocuments(text, name, { dialect: helmDialect }))), name);
}

/** The objects of a download. `lineFor` gives what the user must write to accept a checksum. */
export function readDownloaded(source: Download, lineFor?: (checksum: string) => string): Sourced<Values>[] {
  const name = urlText(source.url);
  return objectsInText(decode(download(source, lineFor), name), name);
}

export function readKustomized(path: string, directory: string): Sourced<Values>[] {
  const objects = objectsInText(kustomizeBuild(path, directory), `${path} (as built)`);
  for (const { value, locate } of objects.filter(({ value }) => value.kind === "Secret")) {
    // A secretGenerator encodes an encrypted file like any other.
    const encoded = Object.values(valueAt(value, ["data"]) ?? {}).map(String);
    if (encoded.some((text) => Buffer.from(text, "base64").includes("ENC[AES256_GCM,")))
      refuse(ENCRYPTED, locate(["data"])?.place);
  }
  return objects;
}

const isDirectory = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/** The manifests that a directory holds at any depth, or that a glob matches. Hidden files are left out. */
function filesOf(source: string, directory: string): string[] {
  const under = (path: string): string[] =>
    globSync("**/*", { cwd: resolve(directory, path) })
      .map((file) => join(path, file))
      .filter((file) => MANIFEST.test(file) && !isDirectory(resolve(directory, file)));
  if (existsSync(resolve(directory, source))) return under(source).sort();
  const matches = globSync(source, { cwd: directory }).flatMap((match) => {
    if (isDirectory(resolve(directory, match))) return under(match);
    return MANIFEST.test(match) || source.endsWith(extname(match) || match) ? [match] : [];
  });
  return [...new Set(matches)].sort();
}

function readMany(source: string, directory: string, isNew: (file: string) => boolean): Sourced<Values>[] {
  const files = filesOf(source, directory);
  if (files.length === 0) {
    refuse(
      `${source} matches no .yaml, .yml or .json file; correct it or take it off the list. Paths start at ${resolve(directory)}.`,
    );
  }
  const kustomization = files.find((file) => KUSTOMIZATION.test(file));
  if (kustomization)
    refuse(
      `${source} includes ${kustomization}; build that directory with kustomize: instead, or use a glob that leaves it out`,
    );
  const faults: Fault[] = [];
  const read = (file: string): Sourced<Values>[] => {
    const objects = objectsIn(readYamlFile(file, directory));
    // `helm template --output-dir` leaves files that hold only a comment.
    return objects.length === 0 && readText(file, directory).trim() !== "" ? [] : some(objects, file);
  };
  const fresh = files.filter(isNew);
  const objects = fresh.flatMap((file) => collecting(faults, () => read(file)) ?? []);
  if (faults.length > 0) throw new ConfigError(faults);
  return fresh.length < files.length ? objects : some(objects, source);
}

/** The objects of one entry of `files`. A file whose path is in `seen` is not read again. Throws a ConfigError. */
export function readManifests(source: ManifestSource, directory: string, seen = new Set<string>()): Sourced<Values>[] {
  if (typeof source !== "string") return readDownloaded(source);
  if (isUrl(source)) return readDownloaded({ url: source });
  function isNew(file: string): boolean {
    const stated = resolve(directory, file);
    // A link to a directory leads to its files a second time.
    const real = existsSync(stated) ? realpathSync(stated) : stated;
    return seen.size < seen.add(real).size;
  }
  const path = resolve(directory, source);
  if (isDirectory(path) || (!existsSync(path) && /[*?[{]|\(.*\)/.test(source)))
    return readMany(source, directory, isNew);
  return isNew(source) ? some(objectsIn(readYamlFile(source, directory)), source) : [];
}
