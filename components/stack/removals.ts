// Judges the holders that leave the stack, for a run that removes some and for `destroy` alike.
import { applyAllow, formatFinding, notice } from "../common/findings.ts";
import { declareRelease, releaseHolder } from "../helm/ownership.ts";
import { RECORD, readRelease, recordName } from "../helm/records.ts";
import { keepInRecord, whyLeftInstalled } from "../helm/uninstall.ts";
import type { Client } from "../kube/client.ts";
import { annotate, readObject } from "../kube/lookup.ts";
import { KEEP_ANNOTATION } from "../kube/ownership.ts";
import { Snapshot } from "../kube/snapshot.ts";
import type { ObjectRef } from "../kube/types.ts";
import { acting, firstUnready, ready, type Verdict } from "../kube/verdict.ts";
import type { View } from "../kube/view.ts";
import { declareObjects } from "../manifests/prune.ts";
import { declareOperator, inspectDeparture } from "../olm/departures.ts";
import { planObjects } from "../plan/fates.ts";
import { type AddonFinding, describePlan } from "../plan/findings.ts";
import { type HolderRecord, holderId, type ReleaseRecord } from "../plan/holders.ts";
import { type Declaration, ObjectPlan, readHolding } from "../plan/plan.ts";

/** What must be done after a run's last change, and before its first deletion. */
export interface RemovalOrders {
  keep: { ref: ObjectRef; reason: string }[];
  unguarded: ReleaseRecord[];
}

export interface Removals {
  findings: AddonFinding[];
  orders: RemovalOrders;
}

export const GUARD_TIMEOUT_MS = 120_000;
const KEPT_LATE = "it has enabled: false and onRemove: keep";

export async function declareRemoval(read: View, owner: string, record: HolderRecord): Promise<Declaration> {
  if (record.type === "objects") return declareObjects(owner, record, []);
  if (record.type === "operator") return declareOperator(read, owner, record);
  const keep = record.keep || (await whyLeftInstalled(read, record.release, owner)) !== undefined;
  const live = await readRelease(read, record.release);
  return declareRelease(owner, releaseHolder({ ...record, keep }, "uninstall"), live, []);
}

interface Leaving {
  owner: string;
  plan: ObjectPlan;
  /** The packages of the operators that stay. */
  packages: string[];
}

async function keptWhole(read: View, record: HolderRecord, { owner, plan }: Leaving) {
  if (record.type !== "release") {
    const rows = record.keptLate ? plan.droppedBy(holderId(record)).filter(({ fate }) => fate === "kept") : [];
    return { reason: record.keptLate ? KEPT_LATE : undefined, refs: rows.map(({ ref }) => ref) };
  }
  const live = await readRelease(read, record.release);
  if (!live || !record.keptLate)
    return { reason: record.keep ? undefined : await whyLeftInstalled(read, record.release, owner), refs: [] };
  const name = recordName(live.name, live.revision);
  return { reason: KEPT_LATE, refs: [{ apiVersion: "v1", kind: RECORD.kind, namespace: live.namespace, name }] };
}

export async function judgeRemovals(read: View, records: HolderRecord[], leaving: Leaving): Promise<Removals> {
  const { owner, plan, packages } = leaving;
  const judged = await Promise.all(
    records.map(async (record) => {
      const { reason, refs } = await keptWhole(read, record, leaving);
      const findings = [
        ...(reason ? [notice("keep", `All of ${holderId(record)} stays in the cluster: ${reason}.`)] : []),
        ...(record.type === "operator"
          ? await inspectDeparture(read, owner, { record, plan, moves: packages.includes(record.package) })
          : []),
      ];
      return {
        findings: findings.map((finding) => ({ key: record.addon, finding })),
        keep: refs.map((ref) => ({ ref, reason: KEPT_LATE })),
      };
    }),
  );
  // An upgrade comes before these orders, and has its own.
  const needed = plan.rows.filter((row) => row.needed && row.before?.route !== "upgrade");
  const keep = [...needed.map(({ ref, reason = "" }) => ({ ref, reason })), ...judged.flatMap((each) => each.keep)];
  const unguarded = records.filter((record) => record.type === "release").filter((record) => record.unguarded);
  return { findings: judged.flatMap((each) => each.findings), orders: { keep, unguarded } };
}

export function carryOut(client: Client, owner: string, { keep, unguarded }: RemovalOrders): Promise<Verdict> {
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
  const guards = unguarded.map((record) => async () => {
    const live = await readRelease(read, record.release);
    const { holder } = await declareRemoval(read, owner, record);
    return live ? keepInRecord(client, owner, holder, live) : ready();
  });
  return firstUnready(annotateKept, ...guards);
}

/** The refusals as they print, and the orders, for the removal of everything. */
export async function judgeDestroy(
  client: Client,
  owner: string,
  records: HolderRecord[],
): Promise<{ refusals: string[]; orders: RemovalOrders }> {
  const read = new Snapshot(client);
  const holdings = records.map(async (record) => readHolding(read, await declareRemoval(read, owner, record)));
  const plan = new ObjectPlan(planObjects(await Promise.all(holdings), []));
  const { findings, orders } = await judgeRemovals(read, records, { owner, plan, packages: [] });
  const refusals = [...describePlan(plan.rows), ...findings]
    .filter(({ finding }) => finding.level === "refuse")
    .map(({ key, finding }) => formatFinding(key, applyAllow(finding, [])));
  return { refusals, orders };
}
