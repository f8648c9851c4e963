import { collecting, type Fault, type Sourced } from "../../../components/config/faults.ts";
import { readText } from "../../../components/config/files.ts";
import { readDocuments } from "../../../components/config/yaml/documents.ts";
import { helmDialect } from "../../../components/config/yaml/scalars.ts";
import type { Reading } from "../../../components/config/yaml/values.ts";
import type { Note } from "../output.ts";

/** A scalar without quotes, as it was written: what 4.10 or yes means depends on where it goes. */
export class Plain extends String {}

/** Text under `!unsafe`, in which Ansible sees no template. */
export class Verbatim extends String {}

/** A value that only Ansible can read. */
export class Sealed {
  readonly what: string;

  constructor(what: string) {
    this.what = what;
  }
}

export const VAULT = new Sealed("is encrypted with ansible-vault");

const READING: Reading = {
  dialect: (plain) => (helmDialect(plain) === null ? null : new Plain(plain)),
  template: () => new Sealed("is a Jinja expression without quotes"),
  tagged(tag, value) {
    if (tag.startsWith("!vault")) return VAULT;
    if (tag !== "!unsafe") return new Sealed(`has the tag ${tag}`);
    return typeof value === "string" ? new Verbatim(value) : value;
  },
};

/** Ansible lets the last of two equal keys win, with a warning. */
function readYaml(text: string, file: string, notes: Note[]): Sourced[] {
  const faults: Fault[] = [];
  const documents = collecting(faults, () => readDocuments(text, file, READING));
  if (documents) return documents;
  const lenient = readDocuments(text, file, { ...READING, lenient: true });
  for (const { message, place } of faults) {
    notes.push({ subject: "", message: message.replace(/;.*/, "; the later one is used, as in Ansible"), place });
  }
  return lenient;
}

/** INI values are Python literals. Those that are lists or maps read as YAML too. */
function iniValue(written: string, file: string): unknown {
  const [, , text = written] = /^(["'])(.*)\1$/.exec(written) ?? [];
  if (!/^(\[|\{(?![{%]))/.test(text)) return text === written ? new Plain(text) : text;
  const documents = collecting([], () => readDocuments(text, file, READING));
  return documents?.[0]?.value ?? new Sealed("is not a list or a map that can be read");
}

/** One document for each line that sets variables. */
function readIni(text: string, file: string): Sourced[] {
  let groupVariables = false;
  return text.split(/\r\n?|\n/).flatMap((written, index) => {
    const line = written.trim();
    if (/^\[.*\]/.test(line)) groupVariables = /:vars\]/.test(line);
    if (/^([#;[]|$)/.test(line)) return [];
    const pairs = groupVariables
      ? line.matchAll(/^(\w+)\s*=\s*("[^"]*"|'[^']*'|.*?)(?:\s+#.*)?$/g)
      : line.replace(/\s#.*/, "").matchAll(/\s(\w+)=("[^"]*"|'[^']*'|\S*)/g);
    const value = Object.fromEntries([...pairs].map(([, key, item = ""]) => [key, iniValue(item, file)]));
    return [{ value, locate: () => ({ place: { file, line: index + 1 }, depth: 0 }) }];
  });
}

function isIni(text: string, file: string): boolean {
  return !/\.(ya?ml|json)$/.test(file) && (/\.ini$/.test(file) || /^\[[\w-]+(:vars|:children)?\]\s*$/m.test(text));
}

/** The documents of an inventory, a vars file or a playbook. Throws a ConfigError. */
export function readAnsibleFile(file: string, notes: Note[]): Sourced[] {
  const text = readText(file, ".");
  if (!text.startsWith("$ANSIBLE_VAULT;")) return isIni(text, file) ? readIni(text, file) : readYaml(text, file, notes);
  notes.push({ subject: "", message: `${VAULT.what}, so none of it is carried over`, place: { file } });
  return [];
}
