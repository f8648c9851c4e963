import { isMap, type Values } from "../../components/base/values.ts";
import { collecting, type Fault, formatFault, type Place } from "../../components/config/faults.ts";
import { yamlText } from "../../components/config/yaml/print.ts";
import { isSingle } from "../../components/stack/kinds.ts";
import { loadStack } from "../../components/stack/load.ts";
import { PREFIX } from "../../components/stack/schema.ts";
import { oneLine, print, printJson } from "../command.ts";

/** Something that the user must know of, since the stack file does not say it or lacks it. */
export interface Note {
  /** The variable or the add-on. */
  subject: string;
  message: string;
  place?: Place | undefined;
}

export interface Imported {
  /** Keelson's keys without their prefix, and others with theirs. */
  settings: Values;
  notes: Note[];
}

/** Settings under the keys that a stack file gives them. Those that have a namespace keep it. */
export function asConfig(settings: Values): Values {
  const entries = Object.entries(settings).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries.map(([key, value]) => [key.includes(":") ? key : PREFIX + key, value]));
}

export const stackText = (config: Values): string => yamlText({ config });

/** The first of `candidates` that is free as an add-on's name, or else the last with a number. */
export function uniqueName(candidates: string[], taken: (name: string) => boolean): string {
  const names = candidates.map(
    (candidate) =>
      candidate
        .replace(/\$\{vars\.|\}/g, "")
        .replace(/[^\w.-]+/g, "-")
        .replace(/^[^A-Za-z0-9]+/, "")
        .slice(0, 90) || "addon",
  );
  const free = (name: string): boolean => !isSingle(name) && !taken(name);
  let name = names.find(free);
  for (let count = 2; name === undefined || !free(name); count++) name = `${names.at(-1)}-${count}`;
  return name;
}

/** Foreign text as a stack file must spell it, so that nothing in it is taken for a variable. */
export function literal(text: string): string {
  return text.replace(/(?<!\$)\$+(?=\{\s*(vars|secrets)\.[^{}\s]*\s*\})/g, (dollars) => dollars + dollars);
}

/** `literal` for every text and key of a value. */
export function literally(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(literally);
  if (!isMap(value)) return typeof value === "string" ? literal(value) : value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [literal(key), literally(item)]));
}

/** What `keelson check` would say to the result, but for the gaps that the notes already tell of. */
function remainingFaults({ settings }: Imported): Note[] {
  const faults: Fault[] = [];
  const own = Object.fromEntries(Object.entries(settings).filter(([key]) => !key.includes(":")));
  collecting(faults, () => loadStack(own, { directory: "." }));
  return faults
    .filter(({ message }) => !/^\$\{\S+\} is not defined/.test(message))
    .map((fault) => ({ subject: "to be put right", message: formatFault(fault) }));
}

export function noteText({ subject, message, place }: Note): string {
  return oneLine(formatFault({ path: [subject], message: oneLine(message), place }));
}

/** Prints the stack file with its notes on top. Where it goes to a file, the terminal gets the notes too. */
export function printImported(imported: Imported, json: boolean | undefined): void {
  const config = asConfig(imported.settings);
  const notes = [...new Map([...imported.notes, ...remainingFaults(imported)].map((note) => [noteText(note), note]))];
  if (json) {
    printJson({ config, notes: notes.map(([, { place, ...note }]) => ({ ...place, ...note })) });
    return;
  }
  const lines = notes.length > 0 ? ["Read before the first pulumi up:", ...notes.map(([text]) => `- ${text}`)] : [];
  print(lines.map((line) => `# ${line}\n`).join("") + stackText(config));
  if (lines.length > 0 && !process.stdout.isTTY) console.error(lines.join("\n"));
}
