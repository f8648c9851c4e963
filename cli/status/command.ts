import { KeelsonError } from "../../components/base/errors.ts";
import { connect } from "../../components/kube/client.ts";
import { identify, wrongCluster } from "../../components/kube/identity.ts";
import { Snapshot } from "../../components/kube/snapshot.ts";
import { kindOf } from "../../components/stack/kinds.ts";
import type { Addon } from "../../components/stack/schema.ts";
import { CLUSTER_OPTIONS, chooseCluster } from "../cluster.ts";
import { defineCommand, EXIT, JSON_OPTION, oneLine, print, printJson, table } from "../command.ts";
import { survey } from "../running.ts";
import { readStackFile } from "../stack-file.ts";
import { clusterRows, type Row, stackRows } from "./rows.ts";

const HEADER = ["ADD-ON", "SECTION", "NAMESPACE", "HEALTH", "VERSION", "WAITING UPGRADE", "DETAIL"];

function cellsOf({ name, section, namespace, state, version, waitingUpgrade, message, inStack }: Row): string[] {
  const detail = [inStack === false && "not in this stack", state !== "ready" && message].filter(Boolean).join("; ");
  return [
    ...[name, section, namespace, state, version, waitingUpgrade].map((cell) => oneLine(cell || "-")),
    oneLine(detail),
  ];
}

export const command = defineCommand({
  operands: "[STACK]",
  description: `Shows each add-on's health, version and waiting upgrade. It only reads.
With a stack it also shows what the stack asks for and the cluster lacks. The exit code is 1 unless all are ready.`,
  options: { ...CLUSTER_OPTIONS, ...JSON_OPTION },
  async run(flags, operands) {
    const { connection, stackFile } = chooseCluster(flags, operands);
    const stack = stackFile === undefined ? undefined : readStackFile(stackFile, flags.project).stack;
    const cluster = await identify(connection);
    const problem = wrongCluster(cluster, undefined, stack?.clusterId);
    if (problem) throw new KeelsonError(problem);
    const read = new Snapshot(await connect(connection));
    const healthOf = async (addon: Addon) => [addon.name, await kindOf(addon).health?.(addon.spec, read)] as const;
    const [surveyed, healths] = await Promise.all([survey(read), Promise.all((stack?.addons ?? []).map(healthOf))]);
    const rows = stack ? stackRows(stack.addons, surveyed, new Map(healths)) : clusterRows(surveyed);
    const ok = rows.every(({ state, inStack }) => state === "ready" || inStack === false);
    if (flags.json) printJson({ ok, clusterId: cluster.id, addons: rows });
    else
      print(rows.length > 0 ? table([HEADER, ...rows.map(cellsOf)]).join("\n") : `No add-ons run on ${cluster.title}.`);
    return ok ? EXIT.ok : EXIT.failure;
  },
});
