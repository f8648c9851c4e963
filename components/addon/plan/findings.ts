// What a preview says of the plan.
import { DELETE_DATA, type Finding, notice, refusal, type Topic, warning } from "../../base/findings.ts";
import { objectId, titleOf } from "../../kube/types.ts";
import type { Holder, PlannedObject } from "./fates.ts";

export interface AddonFinding {
  key: string;
  finding: Finding;
}

const titles = (rows: PlannedObject[]): string => rows.map(({ ref }) => titleOf(ref)).join(", ");

function listing(topic: Topic, headline: string, rows: PlannedObject[], withReasons = true): Finding {
  const lines = rows.map(({ ref, reason }) => `${titleOf(ref)}${withReasons && reason ? ` (${reason})` : ""}`);
  return notice(topic, [headline, ...lines].join("\n  "), { about: rows.map(({ ref }) => titleOf(ref)) });
}

export function uninstallRefusal(holder: Holder, rows: Pick<PlannedObject, "ref">[]): string {
  return (
    `Uninstalling ${holder.id} would delete ${rows.map(({ ref }) => titleOf(ref)).join(", ")}, and all that they hold. ` +
    "Keep the entry, set onRemove to delete or to keep, run `pulumi up`, and then remove it."
  );
}

function refusalsOf(holder: Holder, rows: PlannedObject[]): Finding[] {
  const { listed = [], dropped = [] } = Object.groupBy(rows, ({ after }) => (after ? "listed" : "dropped"));
  const findings = listed.map(({ ref, fate, reason }) =>
    refusal(`${titleOf(ref)} would be ${fate} and its data lost, since ${reason}. Revert that change.`, DELETE_DATA),
  );
  if (dropped.length === 0) return findings;
  const upgrade =
    `The upgrade of ${holder.id} would delete ${titles(dropped)}, with all that is stored there. To keep one, first run: ` +
    "kubectl annotate <kind> <name> helm.sh/resource-policy=keep";
  if (holder.route !== "uninstall") return [...findings, refusal(upgrade, DELETE_DATA)];
  const uninstall = uninstallRefusal(holder, dropped);
  return [
    holder.mayKeep
      ? warning(`Unless it has onRemove: keep, \`pulumi up\` stops here. ${uninstall}`)
      : refusal(uninstall),
  ];
}

function noticesOf(holder: Holder, rows: PlannedObject[]): Finding[] {
  const having = (fate: string): PlannedObject[] => rows.filter((row) => row.fate === fate);
  const moved = having("handed over").filter(({ after }) => !holder.nameless || after?.route !== "prune");
  const handed = [...Map.groupBy(moved, ({ reason }) => reason)];
  const lost = [...having("deleted"), ...having("replaced")].filter(({ reason }) => reason);
  const plain = having("deleted").filter(({ reason }) => !reason);
  const pruned = holder.route === "prune" ? plain.filter(({ inBulk }) => inBulk) : [];
  // Pulumi's own steps show all else that is deleted, and all that an add-on with onRemove: keep leaves behind.
  const kept = having("kept").filter(
    ({ needed, inBulk }) => needed || inBulk || !holder.keep || holder.nameless || holder.route === "upgrade",
  );
  return [
    ...pruned.map(({ ref }) => notice("delete", `${titleOf(ref)} is deleted.`)),
    holder.route === "upgrade" &&
      plain.length > 0 &&
      notice("delete", `The upgrade of ${holder.id} deletes ${titles(plain)}.`),
    lost.length > 0 && listing("delete", "These are deleted with their data, as the add-on allows:", lost),
    kept.length > 0 && listing("keep", "These stay in the cluster, no longer managed:", kept),
    ...handed.map(([heir, group]) => listing("keep", `These are handed over to ${heir}:`, group, false)),
  ].filter((finding) => finding !== false);
}

/** Either of two holders would undo the other's changes, and delete the object from under it. */
function conflictsIn(rows: PlannedObject[]): AddonFinding[] {
  const holders = new Map<string, Holder>();
  return rows.flatMap(({ ref, after, fate }) => {
    if (!after || fate === "deleted") return [];
    const first = holders.get(objectId(ref)) ?? after;
    holders.set(objectId(ref), first);
    if (first.id === after.id) return [];
    const [release, other] = first.route === "upgrade" ? [first, after] : [after, first];
    const cure =
      release.route === "upgrade" && other.route === "prune"
        ? `Set it through the values of ${release.addon}, or list the fields under patches.`
        : "Leave it out of one of them.";
    const message = `${titleOf(ref)} also belongs to ${release.id}, and only one add-on may manage an object. ${cure}`;
    return [{ key: other.addon, finding: refusal(message) }];
  });
}

export function describePlan(rows: PlannedObject[]): AddonFinding[] {
  const changes = [...Map.groupBy(rows, ({ before }) => before)].flatMap(([holder, own]) => {
    if (!holder) return [];
    const { refused = [], allowed = [] } = Object.groupBy(own, (row) => (row.refused ? "refused" : "allowed"));
    const findings = [...refusalsOf(holder, refused), ...noticesOf(holder, allowed)];
    return findings.map((finding) => ({ key: holder.addon, finding }));
  });
  return [...conflictsIn(rows), ...changes];
}
