import type { Client } from "../../kube/client.ts";
import type { KubeObject } from "../../kube/types.ts";
import { acting, type Verdict } from "../../wait/verdict.ts";
import { CSV, INSTALL_PLAN, type InstallPlan, OPERATOR_GROUP, SUBSCRIPTION } from "../kinds.ts";
import { NUDGED, TRIMMED } from "../rules/annotations.ts";
import { csvNamesIn } from "../rules/bundles.ts";
import type { Action, Decision } from "../rules/decisions.ts";

const STATUS = { subresource: "status" };

/** Makes a write fail unless the object is still the one that was judged. */
function unchanged({ metadata: { uid, resourceVersion } }: KubeObject) {
  return { uid, resourceVersion };
}

/** OLM installs a plan's steps, whatever its spec lists. Trimming comes first, so that a run killed in between approves nothing. */
async function approve(client: Client, judged: InstallPlan, without: string[]): Promise<unknown> {
  let plan = judged;
  if (without.length > 0) {
    const status = {
      plan: plan.status?.plan?.filter(({ resolving }) => !without.includes(resolving)),
      bundleLookups: plan.status?.bundleLookups?.filter(({ identifier }) => !without.includes(identifier)),
    };
    plan = await client.patch(INSTALL_PLAN, plan.metadata, { metadata: unchanged(plan), status }, STATUS);
  }
  const names = csvNamesIn(plan);
  const trimmed = (plan.spec.clusterServiceVersionNames ?? []).filter((name) => !names.includes(name));
  const record = trimmed.length > 0 && { annotations: { [TRIMMED]: trimmed.join(",") } };
  return client.patch(INSTALL_PLAN, plan.metadata, {
    metadata: { ...unchanged(plan), ...record },
    spec: { approved: true, ...(record && { clusterServiceVersionNames: names }) },
  });
}

function perform(client: Client, action: Action): Promise<unknown> {
  const now = new Date().toISOString();
  switch (action.do) {
    case "approve":
      return approve(client, action.plan, action.without);
    case "discard":
      return client.remove(INSTALL_PLAN, action.plan.metadata, unchanged(action.plan));
    case "annotate":
    case "nudge": {
      const { metadata } = action.subscription;
      const annotations = action.do === "nudge" ? { [NUDGED]: now } : action.annotations;
      return client.patch(SUBSCRIPTION, metadata, { metadata: { uid: metadata.uid, annotations } });
    }
    case "point": {
      const { subscription, csv = null } = action;
      const status = { currentCSV: csv, state: null, installPlanRef: null, installplan: null, lastUpdated: now };
      return client.patch(SUBSCRIPTION, subscription.metadata, { metadata: unchanged(subscription), status }, STATUS);
    }
    case "unsubscribe":
      return client.remove(SUBSCRIPTION, action.subscription.metadata, unchanged(action.subscription));
    case "redeploy": {
      // The step that OLM itself takes to reinstall. The Deployment rolls, so a pod that still works keeps running.
      const status = { phase: "Pending", reason: "NeedsReinstall", message: "the Subscription's config has changed" };
      return client.patch(CSV, action.csv.metadata, { metadata: unchanged(action.csv), status }, STATUS);
    }
    case "uninstall":
      return client.remove(CSV, action.csv.metadata, { uid: action.csv.metadata.uid });
    case "createGroup":
      return client.create(OPERATOR_GROUP, action.group);
    case "retarget": {
      const spec = { targetNamespaces: action.targets.length > 0 ? action.targets : null, selector: null };
      return client.patch(OPERATOR_GROUP, action.group.metadata, { metadata: unchanged(action.group), spec });
    }
    case "deleteGroup":
      return client.remove(OPERATOR_GROUP, action.group.metadata, { uid: action.group.metadata.uid });
  }
}

/** Gives a rule's step the means to act. `done` hears of each write that went through. */
export function toVerdict(step: Decision, done?: (action: Action) => void): Verdict {
  if (step.state !== "acting") return step;
  return acting(step.message, async (client) => {
    for (const action of step.actions) {
      await perform(client, action);
      done?.(action);
    }
  });
}
