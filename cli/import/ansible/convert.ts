import { mergeValues } from "../../../components/base/values.ts";
import { ConfigError, collecting, type Fault } from "../../../components/config/faults.ts";
import type { Imported, Note } from "../output.ts";
import { readAnsibleFile } from "./files.ts";
import { definitionsIn, Found } from "./found.ts";
import { importNetwork, NETWORK_VARIABLES } from "./network.ts";
import { importOperators, OPERATOR_VARIABLES } from "./operators.ts";
import { importOvn, OVN_VARIABLES } from "./ovn.ts";
import { Variables } from "./variables.ts";

const KNOWN = new Set([...OPERATOR_VARIABLES, ...NETWORK_VARIABLES, ...OVN_VARIABLES]);

/** `k8s` is also the name of a module, so it counts only with a network in it. */
const isKnown = (entry: Found): boolean =>
  KNOWN.has(entry.key) || (entry.key === "k8s" && entry.at("network").value !== undefined);

function noteUnused(variables: Variables): void {
  for (const [file = "", unused] of Map.groupBy(variables.unused(), ({ place }) => place?.file)) {
    const names = [...new Set(unused.map(({ key }) => key))].join(", ");
    variables.notes.push({ subject: "", message: `these variables are not carried over: ${names}`, place: { file } });
  }
}

function noteOtherFiles(documents: Found[], variables: Variables): void {
  for (const play of documents.flatMap((document) => document.children())) {
    for (const file of play.at("vars_files").children())
      variables.note(file, `${file.value} is read only if it is named on the command line`);
  }
}

/** The stack that does what the playbooks would do with the variables in `files`. Throws a ConfigError. */
export function importAnsible(files: string[]): Imported {
  const notes: Note[] = [];
  const faults: Fault[] = [];
  const documents = files
    .flatMap((file) => collecting(faults, () => readAnsibleFile(file, notes)) ?? [])
    .map((each) => new Found(each));
  if (faults.length > 0) throw new ConfigError(faults);
  const variables = new Variables(
    documents.flatMap((document) => definitionsIn(document, isKnown)),
    notes,
  );
  const settings = mergeValues(importNetwork(variables), importOvn(variables), importOperators(documents, variables));
  noteOtherFiles(documents, variables);
  noteUnused(variables);
  return { settings, notes };
}
