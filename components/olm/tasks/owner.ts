import { KEEP_ANNOTATION, UNOWNED } from "../../addon/annotations.ts";
import { annotate } from "../../kube/lookup.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, ready } from "../../wait/verdict.ts";
import { customResourcesOf } from "../custom-resources.ts";
import { GUARD } from "../guards.ts";
import { readScene } from "../kinds.ts";
import { csvsToRemove, judgeCustomResources, judgeRemoval } from "../rules/removal.ts";
import { isOperatorsOwn, subscriptionsTo } from "../rules/standing.ts";
import { toVerdict } from "./perform.ts";

/** Comes first and goes last, so that an install that failed half way can be removed like any other. */
export const Owner = defineTask<{ namespace: string; package: string }>({
  judge: async () => ready(),
  async remove(inputs, read) {
    const scene = await readScene(read, inputs.namespace);
    const [subscription] = subscriptionsTo(scene, inputs.package, inputs.owner);
    if (subscription?.metadata.annotations?.[KEEP_ANNOTATION] && isOperatorsOwn(inputs.owner, subscription))
      return acting(`${inputs.package} stays installed`, (client) => annotate(client, subscription, UNOWNED));
    const running = csvsToRemove(inputs, scene).filter(({ metadata }) => !metadata.deletionTimestamp);
    const guarded = inputs.allow.includes(GUARD.customResources) ? [] : running;
    const remaining = (await Promise.all(guarded.map((csv) => customResourcesOf(read, csv)))).flat();
    const distinct = [...new Map(remaining.map((each) => [each.metadata.uid, each])).values()];
    return toVerdict(judgeCustomResources(inputs.package, distinct) ?? judgeRemoval(inputs, scene));
  },
});
