// Judges the holders that leave the stack, for a run that removes some and for `destroy` alike.

import { KEEP_ANNOTATION } from "../addon/annotations.ts";
import { planObjects } from "../addon/plan/fates.ts";
import { type AddonFinding, describePlan } from "../addon/plan/findings.ts";
import type { HolderRecord, HolderType, Removal } from "../addon/plan/holders.ts";
import { type Declaration, ObjectPlan, readHolding } from "../addon/plan/plan.ts";
import { KeelsonError } from "../base/errors.ts";
import { applyAllow, formatFinding, notice } from "../base/findings.ts";
import type { Client } from "../kube/client.ts";
import { annotate, readObject } from "../kube/lookup.ts";
import { Snapshot } from "../kube/snapshot.ts";
import type { ObjectRef } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import { acting, firstUnready, ready, type Verdict } from "../wait/verdict.ts";

/** What must be done after a run's last change, and before its first deletion. */
export interface BeforeDeletion {
  keep: { ref: ObjectRef; reason: string }[];
  unguarded: HolderRecord[];
}

export interface Removals {
  findings: AddonFinding[];
  planned: BeforeDeletion;
}

export const GUARD_TIMEOUT_MS = 120_000;
const DISABLED = "it has enabled: false and onRemove: keep";

/** The kinds bring their schemas along, which the providers' process loads only for a removal. */
export async function holderTypes(): Promise<HolderType[]> {
  const { KINDS } = await import("./kinds.ts");
  return [...new Set(await Promise.all(KINDS.map((kind) => kind.holder())))];
}

async function typeOf({ type, id }: HolderRecord): Promise<HolderType> {
  const found = (await holderTypes()).find((each) => each.type === type);
  if (!found)
    throw new KeelsonError(`The state holds ${id}, which only a newer Keelson can remove safely. Upgrade Keelson.`);
  return found;
}

export async function declareRemoval(read: View, owner: string, record: HolderRecord): Promise<Declaration> {
  return (await typeOf(record)).declareRemoval(read, owner, record);
}

async function judgeRemoval(read: View, record: HolderRecord, removal: Removal) {
  const { inspectRemoval, keepers } = await typeOf(record);
  const findings = (await inspectRemoval?.(read, record, removal)) ?? [];
  if (!record.keptWhileDisabled) return { findings, refs: [] };
  const kept = removal.plan.droppedBy(record.id).filter(({ fate }) => fate === "kept");
  return {
    findings: [
      ...findings,
      notice("keep", `All of ${record.id} stays in the cluster: ${DISABLED}.`, { wholeAddon: true }),
    ],
    refs: (await keepers?.(read, record)) ?? kept.map(({ ref }) => ref),
  };
}

export async function judgeRemovals(read: View, records: HolderRecord[], removal: Removal): Promise<Removals> {
  const judged = await Promise.all(
    records.map(async (record) => ({ key: record.addon, ...(await judgeRemoval(read, record, removal)) })),
  );
  // An upgrade comes before these annotations, and makes its own.
  const needed = removal.plan.rows.filter((row) => row.needed && row.before?.route !== "upgrade");
  const keep = [
    ...needed.map(({ ref, reason = "" }) => ({ ref, reason })),
    ...judged.flatMap(({ refs }) => refs.map((ref) => ({ ref, reason: DISABLED }))),
  ];
  return {
    findings: judged.flatMap(({ key, findings }) => findings.map((finding) => ({ key, finding }))),
    planned: { keep, unguarded: records.filter((record) => record.unguarded) },
  };
}

export function carryOut(client: Client, owner: string, { keep, unguarded }: BeforeDeletion): Promise<Verdict> {
  const read = new Snapshot(client);
  async function annotateKept(): Promise<Verdict> {
    const found = await Promise.all(
      keep.map(async ({ ref, reason }) => ({ live: await readObject(read, ref), reason })),
    );
    const due = found.flatMap(({ live, reason }) =>
      live && !live.metadata.annotations?.[KEEP_ANNOTATION] ? [{ live, reason }] : [],
    );
    if (due.length === 0) return ready();
    return acting("annotating what stays in the cluster", () =>
      Promise.all(due.map(({ live, reason }) => annotate(client, live, { [KEEP_ANNOTATION]: reason }))),
    );
  }
  const guards = unguarded.map(
    (record) => async () => (await typeOf(record)).guard?.(client, owner, record) ?? ready(),
  );
  return firstUnready(annotateKept, ...guards);
}

/** The refusals as they print, and what to do first, for the removal of everything. */
export async function judgeDestroy(
  client: Client,
  owner: string,
  records: HolderRecord[],
): Promise<{ refusals: string[]; planned: BeforeDeletion }> {
  const read = new Snapshot(client);
  const holdings = records.map(async (record) => readHolding(read, await declareRemoval(read, owner, record)));
  const plan = new ObjectPlan(planObjects(await Promise.all(holdings), []));
  const { findings, planned } = await judgeRemovals(read, records, { owner, plan, staying: [] });
  const refusals = [...describePlan(plan.rows), ...findings]
    .filter(({ finding }) => finding.level === "refuse")
    .map(({ key, finding }) => formatFinding(key, applyAllow(finding, [])));
  return { refusals, planned };
}
