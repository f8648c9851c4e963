import { KeelsonError } from "../../components/base/errors.ts";
import { counted } from "../../components/base/words.ts";
import { collecting, type Fault, formatFault, formatFaults, keyText } from "../../components/config/faults.ts";
import { defineCommand, EXIT, JSON_OPTION, print, printJson } from "../command.ts";
import { findProject, PROJECT_OPTION, stackFileOf, stackFilesOf } from "../project.ts";
import { readStackFile, type StackFile } from "../stack-file.ts";
import { warningsAbout } from "./warnings.ts";

interface Outcome {
  file: string;
  faults: Fault[];
  warnings: Fault[];
  read: StackFile | undefined;
}

function check(file: string, project: string | undefined): Outcome {
  const faults: Fault[] = [];
  const read = collecting(faults, () => readStackFile(file, project));
  return { file, faults, read, warnings: read ? warningsAbout(file, read) : [] };
}

function linesOf({ file, faults, warnings, read }: Outcome): string[] {
  const verdict = read ? `ok, ${counted(read.stack.addons.length, "add-on")}` : counted(faults.length, "fault");
  return [
    ...formatFaults(faults),
    ...warnings.map((warning) => formatFault({ ...warning, message: `warning: ${warning.message}` })),
    `${file}: ${verdict}${warnings.length > 0 ? `, ${counted(warnings.length, "warning")}` : ""}`,
  ];
}

function jsonOf({ file, faults, warnings, read }: Outcome): object {
  const flat = ({ path, message, place }: Fault): object => ({ ...place, key: keyText(path), message });
  const addons = read?.stack.addons.map(({ section, name, spec }) => ({ section, name, dependsOn: spec.dependsOn }));
  return { file, ok: read !== undefined, faults: faults.map(flat), warnings: warnings.map(flat), addons };
}

function filesToCheck(stacks: string[], stated: string | undefined): string[] {
  // `keelson check Pulumi*.yaml` takes in the project's own file.
  const named = stacks.filter((stack) => !/(^|[\\/])Pulumi\.ya?ml$/.test(stack));
  if (named.length > 0) return named.map((stack) => stackFileOf(stack, stated));
  const project = findProject(stated, ".");
  const files = stackFilesOf(project);
  if (files.length > 0) return files;
  throw new KeelsonError(`There is no Pulumi.<stack>.yaml in ${project.directory}. Name the files to check.`);
}

export const command = defineCommand({
  operands: "[STACK_FILE…]",
  description: `Validates stack files, and the shared, values and manifest files that they name, without a cluster or Pulumi.
A stack's name stands for its file. With neither, every stack of the project is checked.`,
  options: {
    print: { type: "boolean", help: "Print the settings after extends, with variables filled in." },
    ...PROJECT_OPTION,
    ...JSON_OPTION,
  },
  async run(flags, stacks) {
    const outcomes = filesToCheck(stacks, flags.project).map((file) => check(file, flags.project));
    const ok = outcomes.every(({ read }) => read);
    const text = flags.print ? await import("../import/output.ts") : undefined;
    const configOf = ({ read }: Outcome) => read && text?.asConfig(read.settings);
    if (flags.json) {
      const stacks = outcomes.map((outcome) => ({ ...jsonOf(outcome), config: configOf(outcome) }));
      printJson({ ok, stacks });
    } else {
      for (const outcome of outcomes) {
        const config = configOf(outcome);
        if (text && config) print(`${outcomes.length > 1 ? `--- # ${outcome.file}\n` : ""}${text.stackText(config)}`);
        (text || !outcome.read ? console.error : print)(linesOf(outcome).join("\n"));
      }
    }
    return ok ? EXIT.ok : EXIT.failure;
  },
});
