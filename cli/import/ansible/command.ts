import { KeelsonError } from "../../../components/base/errors.ts";
import { defineCommand, EXIT, JSON_OPTION, UsageError } from "../../command.ts";
import { noteText, printImported } from "../output.ts";
import { importAnsible } from "./convert.ts";

const SOUGHT =
  "added_operators, operators with name, namespace and channel, k8s.network, noble_cilium_* and ovn_helm_*";

export const command = defineCommand({
  operands: "FILE…",
  description: `Prints a stack file for the playbooks' variables in inventories, vars files and plays. Later files win.
What cannot be carried over is listed at its top.`,
  options: JSON_OPTION,
  run(flags, files) {
    if (files.length === 0) throw new UsageError("Name the inventory or vars files to read.");
    const imported = importAnsible(files);
    if (Object.keys(imported.settings).length === 0) {
      const notes = imported.notes.map((note) => `- ${noteText(note)}`);
      throw new KeelsonError(
        [`There is nothing to carry over. The variables looked for are ${SOUGHT}.`, ...notes].join("\n"),
      );
    }
    printImported(imported, flags.json);
    return EXIT.ok;
  },
});
