import type { VersionLookup, Versions } from "../components/addon/kind.ts";
import { KeelsonError } from "../components/base/errors.ts";
import type { View } from "../components/kube/view.ts";
import { kindOf } from "../components/stack/kinds.ts";
import type { Addon } from "../components/stack/schema.ts";
import { CLUSTER_OPTIONS, chooseCluster, openCluster } from "./cluster.ts";
import { defineCommand, EXIT, JSON_OPTION, oneLine, oneStack, print, printJson, table } from "./command.ts";
import { soleStackFile } from "./project.ts";
import { readStackFile } from "./stack-file.ts";

const HEADER = ["ADD-ON", "SOURCE", "CURRENT", "SAFE STEP", "NEWEST", "NOTE"];

type Row = Partial<Versions> & { name: string; section: string; error?: string };

async function rowsOf({ name, section, spec }: Addon, lookup: VersionLookup): Promise<Row[]> {
  try {
    return ((await kindOf({ section }).outdated?.(name, spec, lookup)) ?? []).map((row) => ({ name, section, ...row }));
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return [{ name, section, error: error.message }];
  }
}

function cellsOf({ name, source, current, safe, newest, note, error }: Row): string[] {
  const steps = newest === undefined ? ["not checked", "not checked"] : [safe ?? (current ? "none" : "-"), newest];
  return [name, source ?? "?", current ?? (error ? "?" : "-"), ...steps, error ?? note ?? ""].map(oneLine);
}

export const command = defineCommand({
  operands: "[STACK]",
  description: `Shows the current, the newest safe and the newest version of every chart and operator. It only reads.
It asks each chart's repository or registry, and the cluster's catalogs. The exit code is 1 when one of them cannot be asked.`,
  options: { ...CLUSTER_OPTIONS, ...JSON_OPTION },
  async run(flags, operands) {
    const file = soleStackFile(oneStack(flags.stack, operands), flags.project);
    const { stack, project } = readStackFile(file, flags.project);
    const open = async (): Promise<View> =>
      (await openCluster(chooseCluster({ ...flags, stack: file }, []).connection, stack.clusterId)).read;
    let opened: Promise<View> | undefined;
    const lookup = { directory: project.directory, cluster: () => (opened ??= open()) };
    const rows = (await Promise.all(stack.addons.map((addon) => rowsOf(addon, lookup)))).flat();
    const ok = rows.every(({ error }) => error === undefined);
    if (flags.json) printJson({ ok, addons: rows });
    else
      print(
        rows.length > 0 ? table([HEADER, ...rows.map(cellsOf)]).join("\n") : `${file} has no chart and no operator.`,
      );
    return ok ? EXIT.ok : EXIT.failure;
  },
});
