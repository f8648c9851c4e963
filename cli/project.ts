import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isMap, type Values } from "../components/base/values.ts";
import { type Sourced, unsourced } from "../components/config/faults.ts";
import { readText } from "../components/config/files.ts";
import { pulumiDocument } from "../components/stack/stray-keys.ts";
import { UsageError } from "./command.ts";

export const PROJECT_OPTION = {
  project: {
    type: "string",
    short: "C",
    placeholder: "DIR",
    help: "Where the stack's paths start. Default: the nearest directory with a Pulumi.yaml.",
  },
} as const;

export interface Project {
  directory: string;
  /** The content of Pulumi.yaml. Empty when there is none. */
  file: Sourced<Values>;
}

/** Reads one of Pulumi's own files. Its places are absolute. */
export function readPulumiFile(file: string): Sourced<Values> {
  return pulumiDocument(readText(file, "."), resolve(file));
}

const projectFileIn = (directory: string): string | undefined =>
  ["Pulumi.yaml", "Pulumi.yml"].map((name) => join(directory, name)).find((file) => existsSync(file));

function nearest(directory: string): string | undefined {
  if (projectFileIn(directory)) return directory;
  return dirname(directory) === directory ? undefined : nearest(dirname(directory));
}

/** The project that `stated` names, or else the one that `start` lies in. */
export function findProject(stated: string | undefined, start: string): Project {
  const directory = resolve(stated ?? nearest(resolve(start)) ?? start);
  const file = projectFileIn(directory);
  return { directory, file: file ? readPulumiFile(file) : unsourced({}) };
}

function stackDirectory({ directory, file }: Project): string {
  const { stackConfigDir } = file.value;
  return resolve(directory, typeof stackConfigDir === "string" ? stackConfigDir : "");
}

/** A path as short as it can be given from here. */
export function shown(path: string): string {
  const near = relative(".", path) || ".";
  return near.startsWith("../../") ? resolve(path) : near;
}

export function stackFilesOf(project: Project): string[] {
  const directory = stackDirectory(project);
  const names = statSync(directory, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(directory) : [];
  return names.filter((name) => /^Pulumi\..+\.(ya?ml|json)$/.test(name)).map((name) => shown(join(directory, name)));
}

/** The file that a stack's name, or a path, stands for. */
export function stackFileOf(stack: string, statedProject: string | undefined): string {
  if (statSync(stack, { throwIfNoEntry: false })?.isFile() || /\.(ya?ml|json)$/.test(stack)) return stack;
  const prefix = `Pulumi.${stack.split("/").at(-1)}`;
  const project = findProject(statedProject, ".");
  const found = stackFilesOf(project).find((file) => file.replace(/\.\w+$/, "").endsWith(prefix));
  return found ?? (existsSync(stack) ? stack : shown(join(stackDirectory(project), `${prefix}.yaml`)));
}

/** The file of the stack that was named, or else of the project's only one. */
export function soleStackFile(stack: string | undefined, statedProject: string | undefined): string {
  if (stack !== undefined) return stackFileOf(stack, statedProject);
  const project = findProject(statedProject, ".");
  const [file, ...others] = stackFilesOf(project);
  if (file === undefined)
    throw new UsageError(`There is no Pulumi.<stack>.yaml in ${project.directory}. Name a stack file.`);
  if (others.length > 0) throw new UsageError(`Name a stack. This project has ${[file, ...others].join(", ")}.`);
  return file;
}

/** The values that Pulumi.yaml gives to keys which a stack leaves out. */
export function projectDefaults({ file }: Project): Sourced<Values> {
  const config = isMap(file.value.config) ? file.value.config : {};
  const stepTo = (key: string): string[] => {
    const entry = config[key];
    return isMap(entry) ? [Object.hasOwn(entry, "value") ? "value" : "default"] : [];
  };
  const values = Object.entries(config).flatMap(([key, entry]) => {
    const value = isMap(entry) ? entry[stepTo(key).join()] : entry;
    return value === undefined ? [] : [[key, value]];
  });
  return {
    value: Object.fromEntries(values),
    locate([key = "", ...rest], part) {
      const steps = stepTo(String(key));
      const found = file.locate(["config", key, ...steps, ...rest], part);
      return found && { ...found, depth: found.depth - steps.length - 1 };
    },
  };
}
