import type { NamespaceState, Subscription } from "../kinds.ts";
import { changeBefore, GENERATED_BY, REPLANNED, TRIMMED } from "./annotations.ts";
import { waitingPlansFor } from "./approval.ts";
import { type Action, act, type Decision, type Goal } from "./decisions.ts";
import {
  csvNamed,
  installedCsv,
  isGenerated,
  isOwnedBy,
  isRunning,
  newestCsv,
  pendingCsv,
  plansWith,
  subscriptionsTo,
} from "./status.ts";

/** Plans made before an edit would still install what the old spec asked for, and keep OLM from making new ones. */
export function replan(goal: Goal, ns: NamespaceState): Decision | undefined {
  for (const subscription of ns.subscriptions.filter((each) => isOwnedBy(goal.owner, each))) {
    const change = changeBefore(REPLANNED, subscription);
    if (!change?.replan) continue;
    const stale = waitingPlansFor(ns, subscription).map((plan): Action => ({ do: "discard", plan }));
    const done: Action = { do: "annotate", subscription, annotations: { [REPLANNED]: String(change.id) } };
    return act(`making OLM plan again for the edited Subscription ${subscription.metadata.name}`, ...stale, done);
  }
  return undefined;
}

/** OLM subscribes to a dependency by itself when it gets there before the stack does. */
export function dropDuplicate(goal: Goal, ns: NamespaceState): Decision | undefined {
  const subscription = subscriptionsTo(ns, goal.package, goal.owner).slice(1).find(isGenerated);
  if (!subscription) return undefined;
  const message = `deleting Subscription ${subscription.metadata.name}, which OLM generated for the same package`;
  return act(message, { do: "unsubscribe", subscription });
}

/** OLM never adopts a CSV that has lost its Subscription, and resolves nothing in the namespace meanwhile. */
function adopt(ns: NamespaceState, subscription: Subscription): Decision | undefined {
  if (installedCsv(ns, subscription) || csvNamed(ns, subscription.status?.currentCSV)) return undefined;
  const orphan = newestCsv(ns, subscription.spec.name, subscription);
  if (!orphan || orphan.metadata.deletionTimestamp) return undefined;
  const csv = orphan.metadata.name;
  if (plansWith(ns, csv).some(isRunning)) return undefined;
  return act(`adopting ${csv}, which had no Subscription`, { do: "point", subscription, csv });
}

/** A Subscription whose CSV is gone, or that waits for a plan that is, stays as it is for ever. */
function restart(ns: NamespaceState, subscription: Subscription): Decision | undefined {
  const csv = pendingCsv(ns, subscription);
  if (!csv || plansWith(ns, csv).some((plan) => plan.status?.phase !== "Complete")) return undefined;
  const point: Action = { do: "point", subscription, csv: undefined };
  return act(`making OLM plan again, since no plan will install ${csv}`, point, ...unlink(subscription));
}

/** OLM sends a generated Subscription that has no plan back to the one that made it. */
function unlink(subscription: Subscription): Action[] {
  return isGenerated(subscription) ? [{ do: "annotate", subscription, annotations: { [GENERATED_BY]: null } }] : [];
}

/** If that plan is gone by then, OLM gives up on the whole namespace, and says nothing. */
function unblock(ns: NamespaceState, subscription: Subscription): Decision | undefined {
  const origin = subscription.metadata.annotations?.[GENERATED_BY];
  if (!origin || subscription.status?.installPlanRef) return undefined;
  if (ns.plans.some(({ metadata }) => metadata.name === origin)) return undefined;
  return act(`freeing Subscription ${subscription.metadata.name} from a plan that is gone`, ...unlink(subscription));
}

/** Gets OLM going again where it is stuck on the way to this Subscription's next CSV. */
export function unstick(goal: Goal, ns: NamespaceState, subscription: Subscription): Decision | undefined {
  const ours = ns.subscriptions.filter((each) => each === subscription || isOwnedBy(goal.owner, each));
  return (
    ours.map((each) => adopt(ns, each)).find(Boolean) ??
    restart(ns, subscription) ??
    ns.subscriptions.map((each) => unblock(ns, each)).find(Boolean)
  );
}

/** A neighbour that was trimmed from the only plan it had gets another, so that it can still be upgraded by hand. */
export function replanTrimmed(ns: NamespaceState): Decision | undefined {
  const stranded = ns.subscriptions.filter(({ status }) => {
    const plan = ns.plans.find(({ metadata }) => metadata.name === status?.installPlanRef?.name);
    return plan?.metadata.annotations?.[TRIMMED]?.split(",").includes(status?.currentCSV ?? "");
  });
  return stranded.map((each) => restart(ns, each)).find(Boolean);
}
