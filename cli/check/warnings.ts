import { resolve } from "node:path";
import { isMap, mapLeaves, type Path, valueAt } from "../../components/base/values.ts";
import type { Fault } from "../../components/config/faults.ts";
import { readText } from "../../components/config/files.ts";
import { readDocuments } from "../../components/config/yaml/documents.ts";
import { helmDialect, stackDialect } from "../../components/config/yaml/scalars.ts";
import { KINDS } from "../../components/stack/kinds.ts";
import { isEncrypted } from "../../components/stack/raw.ts";
import { pathOf, prefixed } from "../../components/stack/schema.ts";
import { emptySections } from "../../components/stack/slips.ts";
import { fromHere, projectName, type StackFile } from "../stack-file.ts";

// The program never sees how a value was written, so these cannot be faults: it would have to pass them.

/** A scalar that is probably not read as it was meant. */
class Doubtful extends String {}

function doubtAbout(plain: string): string | undefined {
  const [read, inHelm] = [stackDialect(plain), helmDialect(plain)];
  if (typeof read === "string" && typeof inHelm === "boolean") {
    return `${plain} is text in a stack file, and a chart treats any text as true; write ${inHelm}, or "${plain}"`;
  }
  const mangled = typeof read === "number" && /^\d+\.\d*0$|^0\d*[89]\d*$|^\d+[eE]\d+$/.test(plain);
  return mangled ? `${plain} is read as the number ${read}; write that, or "${plain}"` : undefined;
}

const FREE_FORM = KINDS.flatMap(({ freeFormKeys, objectKeys = [] }) => [...freeFormKeys, ...objectKeys]);
const isFreeForm = (path: Path): boolean =>
  path.some((step) => ["keelson:vars", "vars", "equals", ...FREE_FORM].includes(String(step)));

function doubtfulScalars(file: string): Fault[] {
  const dialect = (plain: string): unknown => (doubtAbout(plain) ? new Doubtful(plain) : stackDialect(plain));
  const warnings: Fault[] = [];
  for (const { value, locate } of readDocuments(readText(file, "."), file, { dialect })) {
    mapLeaves(value, (leaf, full) => {
      const path = full[0] === "config" ? full.slice(1) : full;
      if (!(leaf instanceof Doubtful && isFreeForm(path))) return;
      warnings.push({ path, message: doubtAbout(String(leaf)) ?? "", place: locate(full)?.place });
    });
  }
  return warnings;
}

function plainSecrets({ config, document }: StackFile): Fault[] {
  const secrets = config.value["keelson:secrets"];
  return Object.entries(isMap(secrets) ? secrets : {})
    .filter(([, value]) => !isEncrypted(value) && !isMap(value))
    .map(([name]) => ({
      path: ["keelson:secrets", name],
      message: `is not encrypted; run pulumi config set --secret --path keelson:secrets.${name}`,
      place: document.locate(["config", "keelson:secrets", name])?.place,
    }));
}

function keptAfterAll({ stack, settings, document }: StackFile): Fault[] {
  return stack.addons
    .filter((addon) => addon.spec.onRemove === "keep" && valueAt(settings, [...pathOf(addon), "onRemove"]) === "delete")
    .map((addon) => prefixed([...pathOf(addon), "onRemove"]))
    .map((path) => ({
      path,
      message: "has no effect: an add-on that is kept depends on this one, so it is kept too",
      place: document.locate(["config", ...path])?.place,
    }));
}

function unseenEnvironments({ document }: StackFile): Fault[] {
  const message = "is not opened here, so settings that come from it were not checked";
  return document.value.environment
    ? [{ path: ["environment"], message, place: document.locate(["environment"])?.place }]
    : [];
}

function emptiness({ stack }: StackFile, file: string): Fault[] {
  const message = "lists no add-ons, so pulumi up would remove any that the stack has";
  return stack.addons.length === 0 ? [{ path: [], message, place: { file: resolve(file) } }] : [];
}

function bareSections({ document, project }: StackFile): Fault[] {
  return emptySections(document, projectName(project)).map(({ key }) => ({
    path: [key],
    message: "has nothing under it; give its add-ons, or write {} if it is meant to have none",
    place: document.locate(["config", key], "key")?.place,
  }));
}

/** Pulumi hands the program its config in one environment variable, and Linux caps the size of those. */
const MOST_CONFIG_BYTES = 128 * 1024;

function excess({ config }: StackFile, file: string): Fault[] {
  const texts = Object.entries(config.value).map(([key, value]) => [key, JSON.stringify(value)]);
  const message =
    "has more than 128 KiB of config, too much for Pulumi to pass on under Linux; move some to keelson:extends or valuesFiles";
  const tooLarge = Buffer.byteLength(JSON.stringify(texts)) > MOST_CONFIG_BYTES;
  return tooLarge ? [{ path: [], message, place: { file: resolve(file) } }] : [];
}

export function warningsAbout(file: string, stackFile: StackFile): Fault[] {
  const { directory } = stackFile.project;
  const files = [resolve(file), ...stackFile.sharedFiles.map((shared) => resolve(directory, shared))];
  return [
    ...files.flatMap(doubtfulScalars),
    ...plainSecrets(stackFile),
    ...emptiness(stackFile, file),
    ...bareSections(stackFile),
    ...excess(stackFile, file),
    ...keptAfterAll(stackFile),
    ...unseenEnvironments(stackFile),
  ].map((warning) => fromHere(warning, directory));
}
