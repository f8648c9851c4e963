import { kindOf } from "../../components/stack/kinds.ts";
import type { Addon } from "../../components/stack/schema.ts";
import { CLUSTER_OPTIONS, chooseCluster, openCluster } from "../cluster.ts";
import { defineCommand, EXIT, JSON_OPTION, oneLine, print, printJson, table } from "../command.ts";
import { survey } from "../running.ts";
import { readStackFile } from "../stack-file.ts";
import { clusterRows, type Row, stackRows } from "./rows.ts";

const HEADER = ["ADD-ON", "SECTION", "NAMESPACE", "HEALTH", "VERSION", "WAITING UPGRADE", "DETAIL"];

function cellsOf(row: Row): string[] {
  const { name, section, namespace, state, version, upgradeChecked, message, inStack } = row;
  // A dash is for what has no version, and so no upgrade.
  const waitingUpgrade = row.waitingUpgrade ?? (version && (upgradeChecked ? "none" : "not checked"));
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
    const { read, ...cluster } = await openCluster(connection, stack?.clusterId);
    const healthOf = async (addon: Addon) =>
      [addon.name, await kindOf(addon).health?.(addon.spec, read, addon.name)] as const;
    const [surveyed, healths] = await Promise.all([survey(read), Promise.all((stack?.addons ?? []).map(healthOf))]);
    const rows = stack ? stackRows(stack.addons, surveyed, new Map(healths)) : clusterRows(surveyed);
    const ok = rows.every(({ state, inStack }) => state === "ready" || inStack === false);
    if (flags.json) printJson({ ok, clusterId: cluster.id, addons: rows });
    else
      print(rows.length > 0 ? table([HEADER, ...rows.map(cellsOf)]).join("\n") : `No add-ons run on ${cluster.title}.`);
    if (!flags.json && rows.some(({ version, upgradeChecked }) => version && !upgradeChecked))
      console.error("`keelson outdated` asks the charts' repositories for newer versions.");
    return ok ? EXIT.ok : EXIT.failure;
  },
});
