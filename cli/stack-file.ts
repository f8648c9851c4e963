import { dirname, resolve } from "node:path";
import { SecretText } from "../components/base/secrets.ts";
import { isMap, type Values } from "../components/base/values.ts";
import { below, ConfigError, collecting, type Fault, type Sourced } from "../components/config/faults.ts";
import { readText } from "../components/config/files.ts";
import { unencrypted } from "../components/config/sops.ts";
import { renamed } from "../components/stack/extends.ts";
import { type Resolved, resolveStack } from "../components/stack/load.ts";
import { fromPulumiText, isEncrypted, mapEncrypted, settingName } from "../components/stack/raw.ts";
import { prefixed } from "../components/stack/schema.ts";
import { slipsIn } from "../components/stack/slips.ts";
import { pulumiDocument } from "../components/stack/stray-keys.ts";
import { findProject, type Project, projectDefaults, shown } from "./project.ts";

export const projectName = ({ file }: Project): string => String(file.value.name ?? "keelson");

function configOf(document: Sourced<Values>, project: Project, faults: Fault[]): Sourced<Values> {
  unencrypted([document]);
  faults.push(...slipsIn(document, projectName(project), { strict: true }));
  const config = document.value.config ?? {};
  const message = "must be a map, with keys such as keelson:cni";
  if (!isMap(config)) faults.push({ path: ["config"], message, place: document.locate(["config"], "key")?.place });
  return below(document, ["config"], isMap(config) ? config : {});
}

/** A key without a namespace has the project's. A stack's key replaces the project's as a whole. */
function withDefaults(config: Sourced<Values>, project: Project, faults: Fault[]): Sourced<Values> {
  const fullName = (key: string): string => (key.includes(":") ? key : `${projectName(project)}:${key}`);
  const own = renamed(config, fullName, faults);
  const defaults = renamed(projectDefaults(project), fullName, faults);
  return {
    value: { ...defaults.value, ...own.value },
    locate: (path, part) => (Object.hasOwn(own.value, String(path[0])) ? own : defaults).locate(path, part),
  };
}

/** The settings as the program would get them, but for secrets, which stay unknown. */
function asPulumiGives(settings: Sourced<Values>, faults: Fault[]): { raw: Values; secretKeys: Set<string> } {
  const secretKeys = new Set<string>();
  const entries = Object.entries(settings.value).flatMap(([key, value]) => {
    if (isEncrypted(value)) {
      const message = "is encrypted as a whole, so it cannot be checked; encrypt each of keelson:secrets.<name> alone";
      faults.push({ path: prefixed([key]), message, place: settings.locate([key])?.place });
      return [];
    }
    const given = typeof value === "object" ? value : fromPulumiText(String(value));
    const hide = (): SecretText => {
      secretKeys.add(key);
      return new SecretText("unknown");
    };
    return [[key, mapEncrypted(given, hide)]];
  });
  return { raw: Object.fromEntries(entries), secretKeys };
}

/** Points a fault's file from here, where it was named from the project. */
export function fromHere(fault: Fault, directory: string): Fault {
  return fault.place
    ? { ...fault, place: { ...fault.place, file: shown(resolve(directory, fault.place.file)) } }
    : fault;
}

interface Opened {
  project: Project;
  document: Sourced<Values>;
  /** Every key of the config by its full name, as written. */
  config: Sourced<Values>;
}

const byPlace = (a: Fault, b: Fault): number =>
  (a.place?.file ?? "").localeCompare(b.place?.file ?? "") || (a.place?.line ?? 0) - (b.place?.line ?? 0);

/** Opens a stack file and hands it to `use`. Throws one ConfigError with the faults of both. */
function withStackFile<T>(
  file: string,
  statedProject: string | undefined,
  use: (opened: Opened, faults: Fault[]) => T,
): T {
  const faults: Fault[] = [];
  let directory = ".";
  const read = (): T => {
    const document = pulumiDocument(readText(file, "."), resolve(file));
    const project = findProject(statedProject, dirname(file));
    directory = project.directory;
    return use(
      { project, document, config: withDefaults(configOf(document, project, faults), project, faults) },
      faults,
    );
  };
  const result = collecting(faults, read, (fault) => ({ ...fault, place: fault.place ?? { file: resolve(file) } }));
  if (result !== undefined && faults.length === 0) return result;
  throw new ConfigError(faults.map((fault) => fromHere(fault, directory)).sort(byPlace));
}

/** A stack file's keys, whether or not Keelson's are sound. */
export function openStackFile(file: string, statedProject?: string): Opened {
  return withStackFile(file, statedProject, (opened) => opened);
}

export type StackFile = Opened & Resolved;

/** Reads a stack file as the Pulumi CLI and the program would between them. */
export function readStackFile(file: string, statedProject?: string): StackFile {
  return withStackFile(file, statedProject, (opened, faults) => {
    const settings = renamed(opened.config, settingName, faults);
    const { raw, secretKeys } = asPulumiGives(settings, faults);
    return {
      ...opened,
      ...resolveStack(raw, { directory: opened.project.directory, secretKeys, locate: settings.locate }),
    };
  });
}
