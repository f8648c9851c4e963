import { KEEP_ANNOTATION, UNOWNED } from "../addon/annotations.ts";
import { annotate } from "../kube/lookup.ts";
import { judgeMigrationBack } from "../olm-v1/tasks/removal.ts";
import { explainPods } from "../wait/explain.ts";
import { defineTask } from "../wait/task.ts";
import { acting, ready } from "../wait/verdict.ts";
import { customResourcesOf } from "./custom-resources.ts";
import { CATALOG_SOURCE, readNamespace, registryPods } from "./kinds.ts";
import { judgeCatalog } from "./rules/catalog-health.ts";
import { GUARD } from "./rules/decisions.ts";
import { type GroupGoal, judgeGroupRemoval, judgeNamespace } from "./rules/groups.ts";
import { csvsToRemove, judgeCustomResources, judgeRemoval } from "./rules/removal.ts";
import { isOperatorsOwn, subscriptionsTo } from "./rules/status.ts";
import { toVerdict } from "./tasks/perform.ts";

export { Uninstall } from "./install/removal.ts";
export { CsvWait, InstallPlan } from "./tasks/install.ts";

export const CatalogWait = defineTask<{ name: string; namespace: string }>({
  async judge({ name, namespace }, read) {
    const ref = { name, namespace };
    return toVerdict(judgeCatalog(ref, await read.get(CATALOG_SOURCE, ref), await registryPods(read, ref)));
  },
  explain: async (ref, read) => explainPods(read, await registryPods(read, ref)),
});

export const OperatorGroup = defineTask<Omit<GroupGoal, "owner">>({
  judge: async (goal, read) => toVerdict(judgeNamespace(goal, await readNamespace(read, goal.namespace))),
  remove: async (goal, read) => toVerdict(judgeGroupRemoval(goal, await readNamespace(read, goal.namespace))),
  mustFinish: true,
});

/** Comes first and goes last, so that an install that failed half way can be removed like any other. */
export const Owner = defineTask<{ namespace: string; package: string; planned?: { extension: string } }>({
  // An operator that comes back from OLM v1 is subscribed to only once its extension is gone.
  judge: async ({ owner, planned }, read) => (planned ? judgeMigrationBack(read, owner, planned.extension) : ready()),
  mustFinish: true,
  async remove(inputs, read) {
    const ns = await readNamespace(read, inputs.namespace);
    const [subscription] = subscriptionsTo(ns, inputs.package, inputs.owner);
    if (subscription?.metadata.annotations?.[KEEP_ANNOTATION] && isOperatorsOwn(inputs.owner, subscription))
      return acting(`${inputs.package} stays installed`, (client) => annotate(client, subscription, UNOWNED));
    const running = csvsToRemove(inputs, ns).filter(({ metadata }) => !metadata.deletionTimestamp);
    const guarded = inputs.allow.includes(GUARD.customResources) ? [] : running;
    const remaining = (await Promise.all(guarded.map((csv) => customResourcesOf(read, csv)))).flat();
    const distinct = [...new Map(remaining.map((each) => [each.metadata.uid, each])).values()];
    return toVerdict(judgeCustomResources(inputs.package, distinct) ?? judgeRemoval(inputs, ns));
  },
});
