import { z } from "zod";
import { isMap, mergeValues, type Path, type Values } from "../base/values.ts";
import { below, collecting, type Fault, layered, type Sourced } from "./faults.ts";
import { readValuesFile } from "./files.ts";
import { manifestSources, readKustomized, readManifests } from "./manifest-sources.ts";

const valuesFiles = z.array(z.string().min(1));

export interface Inlining {
  schema: z.ZodType;
  /** Where the add-on stands in the configuration. */
  key: Path;
  /** What relative paths start at. */
  directory: string;
  /** Takes what is wrong with the files. */
  faults: Fault[];
  /** Changes each document as it is read. */
  prepare?: (document: Sourced<Values>, key: Path) => Sourced<Values>;
}

/** The documents of the source at `at`. What is wrong with it goes to the faults. */
function readSource(
  args: Sourced<Values>,
  at: Path,
  read: (directory: string) => Sourced<Values>[],
  { key, directory, faults, prepare = (document) => document }: Inlining,
): Sourced<Values>[] {
  const path = [...key, ...at];
  const named = (fault: Fault): Fault => ({ ...fault, path, place: fault.place ?? args.locate(at)?.place });
  return (collecting(faults, () => read(directory), named) ?? []).map((document) => prepare(document, path));
}

/** `args` with `part` under `key`, and without the keys that it was read from. */
function withPart(args: Sourced<Values>, read: string[], key: string, part: Sourced): Sourced<Values> {
  const others = Object.entries(args.value).filter(([other]) => !read.includes(other));
  return {
    value: { ...Object.fromEntries(others), [key]: part.value },
    locate(path, which) {
      const found = path[0] === key && path.length > 1 ? part.locate(path.slice(1), which) : undefined;
      return found ? { place: found.place, depth: found.depth + 1 } : args.locate(path, which);
    },
  };
}

function inlineValues(args: Sourced<Values>, inlining: Inlining): Sourced<Values> {
  const files = valuesFiles.safeParse(args.value.valuesFiles).data;
  const values = args.value.values ?? {};
  if (!files || !isMap(values)) return args;
  const read = files.flatMap((file, index) =>
    readSource(args, ["valuesFiles", index], (directory) => readValuesFile(file, directory), inlining),
  );
  const layers = [...read, below(args, ["values"], values)];
  return withPart(args, ["valuesFiles"], "values", layered(layers, mergeValues(...layers.map(({ value }) => value))));
}

function inlineObjects(args: Sourced<Values>, inlining: Inlining): Sourced<Values> {
  const files = manifestSources.safeParse(args.value.files).data;
  const kustomize = (typeof args.value.kustomize === "string" && args.value.kustomize) || undefined;
  const objects = args.value.objects ?? [];
  if (!(files || kustomize) || !Array.isArray(objects)) return args;
  const seen = new Set<string>();
  const all = [
    ...(files ?? []).flatMap((source, index) =>
      readSource(args, ["files", index], (directory) => readManifests(source, directory, seen), {
        ...inlining,
        // Nobody can escape a ${vars.…} in someone else's file, and it must not be handed the stack's secrets.
        ...(typeof source !== "string" && { prepare: undefined }),
      }),
    ),
    ...(kustomize
      ? readSource(args, ["kustomize"], (directory) => readKustomized(kustomize, directory), inlining)
      : []),
    ...objects.map((object: unknown, index) => below(args, ["objects", index], object)),
  ];
  return withPart(args, [...(files ? ["files"] : []), ...(kustomize ? ["kustomize"] : [])], "objects", {
    value: all.map(({ value }) => value),
    locate: ([index, ...rest], part) => all[Number(index)]?.locate(rest, part),
  });
}

/**
 * Reads `valuesFiles` into `values`, and `files` and `kustomize` into `objects`. Doing it twice changes nothing.
 * A key of the wrong shape, or that the schema lacks, stays for the schema to refuse.
 */
export function inlineFiles(args: Sourced, inlining: Inlining): Sourced {
  const { shape = {} } = inlining.schema as Partial<z.ZodObject>;
  if (!isMap(args.value)) return args;
  if ("valuesFiles" in shape) return inlineValues(args as Sourced<Values>, inlining);
  return "kustomize" in shape ? inlineObjects(args as Sourced<Values>, inlining) : args;
}
