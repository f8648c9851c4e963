import type { Scene, Subscription } from "../kinds.ts";
import { waitingPlansFor } from "./approval.ts";
import { changeBefore, GENERATED_BY, REPLANNED, TRIMMED } from "./marks.ts";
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
} from "./standing.ts";
import { type Action, act, type Goal, type Step } from "./steps.ts";

/** Plans made before an edit would still install what the old spec asked for, and keep OLM from making new ones. */
export function replan(goal: Goal, scene: Scene): Step | undefined {
  for (const subscription of scene.subscriptions.filter((each) => isOwnedBy(goal.owner, each))) {
    const change = changeBefore(REPLANNED, subscription);
    if (!change?.replan) continue;
    const stale = waitingPlansFor(scene, subscription).map((plan): Action => ({ do: "discard", plan }));
    const done: Action = { do: "annotate", subscription, annotations: { [REPLANNED]: String(change.id) } };
    return act(`making OLM plan again for the edited Subscription ${subscription.metadata.name}`, ...stale, done);
  }
  return undefined;
}

/** OLM subscribes to a dependency by itself when it gets there before the stack does. */
export function dropDuplicate(goal: Goal, scene: Scene): Step | undefined {
  const subscription = subscriptionsTo(scene, goal.package, goal.owner).slice(1).find(isGenerated);
  if (!subscription) return undefined;
  const message = `deleting Subscription ${subscription.metadata.name}, which OLM generated for the same package`;
  return act(message, { do: "unsubscribe", subscription });
}

/** OLM never adopts a CSV that has lost its Subscription, and resolves nothing in the namespace meanwhile. */
function adopt(scene: Scene, subscription: Subscription): Step | undefined {
  if (installedCsv(scene, subscription) || csvNamed(scene, subscription.status?.currentCSV)) return undefined;
  const orphan = newestCsv(scene, subscription.spec.name, subscription);
  if (!orphan || orphan.metadata.deletionTimestamp) return undefined;
  const csv = orphan.metadata.name;
  if (plansWith(scene, csv).some(isRunning)) return undefined;
  return act(`adopting ${csv}, which had no Subscription`, { do: "point", subscription, csv });
}

/** A Subscription whose CSV is gone, or that waits for a plan that is, stays as it is for ever. */
function restart(scene: Scene, subscription: Subscription): Step | undefined {
  const csv = pendingCsv(scene, subscription);
  if (!csv || plansWith(scene, csv).some((plan) => plan.status?.phase !== "Complete")) return undefined;
  const point: Action = { do: "point", subscription, csv: undefined };
  return act(`making OLM plan again, since no plan will install ${csv}`, point, ...unlink(subscription));
}

/** OLM sends a generated Subscription that has no plan back to the one that made it. */
function unlink(subscription: Subscription): Action[] {
  return isGenerated(subscription) ? [{ do: "annotate", subscription, annotations: { [GENERATED_BY]: null } }] : [];
}

/** If that plan is gone by then, OLM gives up on the whole namespace, and says nothing. */
function unblock(scene: Scene, subscription: Subscription): Step | undefined {
  const origin = subscription.metadata.annotations?.[GENERATED_BY];
  if (!origin || subscription.status?.installPlanRef) return undefined;
  if (scene.plans.some(({ metadata }) => metadata.name === origin)) return undefined;
  return act(`freeing Subscription ${subscription.metadata.name} from a plan that is gone`, ...unlink(subscription));
}

function firstStep(subscriptions: Subscription[], rule: (each: Subscription) => Step | undefined): Step | undefined {
  return subscriptions.map(rule).find((step) => step !== undefined);
}

/** Gets OLM going again where it is stuck on the way to this Subscription's next CSV. */
export function unstick(goal: Goal, scene: Scene, subscription: Subscription): Step | undefined {
  const ours = scene.subscriptions.filter((each) => each === subscription || isOwnedBy(goal.owner, each));
  return (
    firstStep(ours, (each) => adopt(scene, each)) ??
    restart(scene, subscription) ??
    firstStep(scene.subscriptions, (each) => unblock(scene, each))
  );
}

/** A neighbour that was trimmed from the only plan it had gets another, so that it can still be upgraded by hand. */
export function replanTrimmed(scene: Scene): Step | undefined {
  const stranded = scene.subscriptions.filter(({ status }) => {
    const plan = scene.plans.find(({ metadata }) => metadata.name === status?.installPlanRef?.name);
    return plan?.metadata.annotations?.[TRIMMED]?.split(",").includes(status?.currentCSV ?? "");
  });
  return firstStep(stranded, (each) => restart(scene, each));
}
