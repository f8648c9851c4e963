import { isMap, mergeValues, type Path, type Values } from "../base/values.ts";
import { below, collecting, type Fault, layered, type Sourced } from "./faults.ts";
import { readManifestFile, readValuesFile } from "./files.ts";

export interface Inlining {
  /** Where the add-on stands in the configuration. */
  key: Path;
  /** What relative paths start at. */
  directory: string;
  /** Takes what is wrong with the files. */
  faults: Fault[];
  /** Changes each document as it is read. */
  prepare?: (document: Sourced<Values>, key: Path) => Sourced<Values>;
}

/** The documents of the files that `listKey` names, or undefined when the list is the schema's to refuse. */
function readListed(
  args: Sourced<Values>,
  listKey: string,
  read: typeof readValuesFile,
  { key, directory, faults, prepare = (document) => document }: Inlining,
): Sourced<Values>[] | undefined {
  const files = args.value[listKey];
  if (!Array.isArray(files) || !files.every((file) => typeof file === "string" && file !== "")) return undefined;
  return files.flatMap((file: string, index) => {
    const path = [...key, listKey, index];
    const named = (fault: Fault): Fault => ({
      ...fault,
      path,
      place: fault.place ?? args.locate([listKey, index])?.place,
    });
    return (collecting(faults, () => read(file, directory), named) ?? []).map((document) => prepare(document, path));
  });
}

/** `args` with its list of files emptied and `part` under `key`. */
function withPart(args: Sourced<Values>, listKey: string, key: string, part: Sourced): Sourced<Values> {
  return {
    value: { ...args.value, [listKey]: [], [key]: part.value },
    locate(path, which) {
      const found = path[0] === key && path.length > 1 ? part.locate(path.slice(1), which) : undefined;
      return found ? { place: found.place, depth: found.depth + 1 } : args.locate(path, which);
    },
  };
}

function inlineValues(args: Sourced<Values>, inlining: Inlining): Sourced<Values> {
  const files = readListed(args, "valuesFiles", readValuesFile, inlining);
  const values = args.value.values ?? {};
  if (!files || !isMap(values)) return args;
  const layers = [...files, below(args, ["values"], values)];
  return withPart(args, "valuesFiles", "values", layered(layers, mergeValues(...layers.map(({ value }) => value))));
}

function inlineObjects(args: Sourced<Values>, inlining: Inlining): Sourced<Values> {
  const files = readListed(args, "files", readManifestFile, inlining);
  const objects = args.value.objects ?? [];
  if (!files || !Array.isArray(objects)) return args;
  const all = [...files, ...objects.map((object: unknown, index) => below(args, ["objects", index], object))];
  return withPart(args, "files", "objects", {
    value: all.map(({ value }) => value),
    locate: ([index, ...rest], part) => all[Number(index)]?.locate(rest, part),
  });
}

/** Reads `valuesFiles` into `values` and `files` into `objects`. Doing it twice changes nothing. */
export function inlineFiles(args: Sourced, inlining: Inlining): Sourced {
  return isMap(args.value) ? inlineObjects(inlineValues(args as Sourced<Values>, inlining), inlining) : args;
}
