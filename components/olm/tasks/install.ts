import { sharedWatchView, type View } from "../../kube/view.ts";
import { explainWorkload } from "../../wait/explain.ts";
import { defineTask, type Memory, type TaskInputs } from "../../wait/task.ts";
import { ready, type Verdict } from "../../wait/verdict.ts";
import { type NamespaceState, OPERATOR_DEPLOYMENT, readNamespace, SUBSCRIPTION } from "../kinds.ts";
import { csvsOfPackage, dependenciesOf } from "../rules/bundles.ts";
import type { Goal } from "../rules/decisions.ts";
import { deploymentsOf } from "../rules/deployments.ts";
import { unmetRequirements } from "../rules/health.ts";
import { ClusterActivity, HistoryTracker } from "../rules/history.ts";
import { isApproved, judgeInstall } from "../rules/install.ts";
import { observe } from "./observe.ts";
import { toVerdict } from "./perform.ts";

export type InstallInputs = Omit<Goal, "owner" | "held"> & { planned?: Pick<Goal, "held"> };

const activities = new WeakMap<object, ClusterActivity>();

async function trackerOf({ client }: View, memory: Memory): Promise<HistoryTracker> {
  const activity = activities.get(client) ?? new ClusterActivity();
  activities.set(client, activity);
  // From the shared watch, even when the verdict is being confirmed: it only tells how long to wait.
  if (activity.isDue(Date.now())) activity.sample(await sharedWatchView(client).list(SUBSCRIPTION), Date.now());
  if (!memory.has("tracker")) memory.set("tracker", new HistoryTracker(activity));
  return memory.get("tracker") as HistoryTracker;
}

async function judge(
  inputs: InstallInputs & TaskInputs,
  read: View,
  memory: Memory,
  ns: NamespaceState,
): Promise<Verdict> {
  const goal: Goal = { ...inputs, ...inputs.planned };
  const seen = await observe(goal, read, memory, ns);
  const tracker = await trackerOf(read, memory);
  const step = judgeInstall(goal, { ...seen, history: tracker.see(seen, Date.now()) });
  return toVerdict(step, (action) => tracker.did(action, Date.now()));
}

async function explain({ namespace, package: name }: InstallInputs & TaskInputs, read: View): Promise<string[]> {
  // An explanation has a deadline of its own, so the shared watches answer what they can.
  const cached = sharedWatchView(read.client);
  const ns = await readNamespace(cached, namespace);
  const all = await cached.list(OPERATOR_DEPLOYMENT, { namespace });
  const csvs = csvsOfPackage(ns, name).flatMap((csv) => [csv, ...dependenciesOf(ns, csv)]);
  const deployments = [...new Set(csvs.flatMap((csv) => deploymentsOf(csv, all)))];
  const pods = await Promise.all(deployments.map((deployment) => explainWorkload(read, deployment)));
  return [...csvs.flatMap(unmetRequirements), ...pods.flat()];
}

/**
 * Ends with the last approval that a Manual operator needs. Pulumi runs only a few waits at a time,
 * and so an operator that is slow to start does not keep the others from being approved.
 */
export const InstallPlan = defineTask<InstallInputs>({
  async judge(goal, read, memory) {
    const ns = await readNamespace(read, goal.namespace);
    return isApproved(goal, ns) ? ready() : judge(goal, read, memory, ns);
  },
  explain,
  mustFinish: true,
});

/** Ends when the operator and its dependencies are healthy at the wanted version. */
export const CsvWait = defineTask<InstallInputs, true>({
  async judge(goal, read, memory) {
    const verdict = await judge(goal, read, memory, await readNamespace(read, goal.namespace));
    // The result names no CSV: an operator that upgrades itself would show as drift.
    return verdict.state === "ready" ? ready(true) : verdict;
  },
  explain,
});
