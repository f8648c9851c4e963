// Copies of a CSV, in every other namespace that its group targets.
import type { KubeObject } from "../../api.ts";
import { GROUP_FAILURES } from "../rules/csv.ts";
import { TARGETS } from "../rules/group.ts";
import { COPIED_FROM, isCopy, MANAGED, same } from "../rules/objects.ts";
import type { Sync, World } from "../runtime/world.ts";

/** Whether an original CSV watches any namespace but its own. */
export const reachesOut = ({ metadata }: KubeObject): boolean =>
  (metadata.annotations?.[TARGETS] ?? metadata.namespace) !== metadata.namespace;

function isWantedIn(world: World, original: KubeObject, namespace: string): boolean {
  if (!reachesOut(original) || original.status?.reason in GROUP_FAILURES) return false;
  const targets = original.metadata.annotations[TARGETS];
  if (targets === "") return !world.configs.get("", "cluster")?.spec?.features?.disableCopiedCSVs;
  return targets.split(",").includes(namespace);
}

async function ensureCopy(world: World, original: KubeObject, namespace: string, present?: KubeObject): Promise<void> {
  const { name, namespace: home, annotations: all } = original.metadata;
  const { phase } = original.status ?? {};
  // Copies are many, so they are spared the phases of a first install.
  if (!present && phase !== "Succeeded" && phase !== "Failed") return;
  const { [TARGETS]: _, ...annotations } = all;
  const metadata = { name, namespace, annotations, labels: { ...MANAGED, [COPIED_FROM]: home } };
  const copy = present ?? (await world.csvs.create({ metadata, spec: original.spec }));
  const status = {
    phase,
    reason: "Copied",
    message: `The operator is running in ${home} but is managing this namespace`,
  };
  if (!same(status, copy.status)) await world.csvs.setStatus(copy, status);
}

export const syncCopies: Sync = async (world, home, name) => {
  for (const { metadata } of world.namespaces.all()) {
    const found = world.csvs.get(home, name);
    const original = found && !isCopy(found) ? found : undefined;
    const present = world.csvs.get(metadata.name, name);
    const taken = present && present.metadata.labels?.[COPIED_FROM] !== home;
    if (metadata.name === home || metadata.deletionTimestamp || taken) continue;
    if (original && isWantedIn(world, original, metadata.name))
      await ensureCopy(world, original, metadata.name, present);
    else if (present) await world.csvs.remove(present);
  }
};
