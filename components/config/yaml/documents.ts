import { parseAllDocuments } from "yaml";
import { KeelsonError } from "../../base/errors.ts";
import { ConfigError, collecting, type Fault, formatFaults, type Sourced } from "../faults.ts";
import { helmDialect } from "./scalars.ts";
import { treesOf } from "./syntax.ts";
import { type Reading, type Tally, YamlDocument } from "./values.ts";

/** The documents of a YAML or JSON text, without the empty ones. Throws a ConfigError. */
export function readDocuments(text: string, file: string, reading: Reading): Sourced[] {
  const tally: Tally = { faults: [], aliasedValues: 0, aliasedCharacters: 0 };
  const documents = Array.from(treesOf(text, file), (tree) => new YamlDocument(tree, reading, tally));
  if (tally.faults.length > 0) throw new ConfigError(tally.faults);
  return documents.filter(({ value }) => value !== null || reading.keepEmpty);
}

/** The documents of a Helm manifest or a Chart.yaml, read as Helm reads them. Empty ones are left out. */
export function parseDocuments(text: string, sourceName: string): unknown[] {
  const faults: Fault[] = [];
  const documents = collecting(faults, () => readDocuments(text, sourceName, { dialect: helmDialect, lenient: true }));
  if (!documents) throw new KeelsonError(formatFaults(faults).join("\n"));
  return documents.map(({ value }) => value);
}

/** As kubectl reads a kubeconfig. Undefined when the text is no YAML. */
export function parseFirstDocument(text: string): unknown {
  const options = { uniqueKeys: false, merge: true, logLevel: "error" } as const;
  const [first] = parseAllDocuments(text.replace(/\r\n?/g, "\n"), options);
  return first?.errors.length ? undefined : (first?.toJS() ?? {});
}
