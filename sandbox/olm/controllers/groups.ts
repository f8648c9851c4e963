// The status of a namespace's OperatorGroups, and the APIs that each says its members provide.
import type { KubeObject } from "../../api.ts";
import { ownedApis, PROVIDED_APIS, providedApis, targetsOf } from "../rules/group.ts";
import { same, timestamp } from "../rules/objects.ts";
import { withConditions } from "../rules/subscription.ts";
import type { Sync, World } from "../runtime/world.ts";

const MULTIPLE = {
  type: "MultipleOperatorGroup",
  reason: "MultipleOperatorGroupsFound",
  message: "Multiple OperatorGroup found in the same namespace",
};

export const provide = (world: World, group: KubeObject, apis: string[]): Promise<KubeObject> =>
  world.groups.setMetadata(group, { annotations: { [PROVIDED_APIS]: [...new Set(apis)].sort().join(",") } });

export const syncGroups: Sync = async (world, namespace) => {
  const groups = world.groups.in(namespace);
  for (let group of groups) {
    const targets = targetsOf(group, () => world.namespaces.all());
    const namespaces = targets.length > 0 ? targets : undefined;
    const status = withConditions({ ...group.status, namespaces }, groups.length > 1 ? [MULTIPLE] : [], [
      MULTIPLE.type,
    ]);
    if (!same(status, group.status))
      group = await world.groups.setStatus(group, { ...status, lastUpdated: timestamp() });
    const owned = new Set(world.originalsIn(namespace).flatMap(ownedApis));
    const kept = providedApis(group).filter((api) => owned.has(api));
    if (kept.length < providedApis(group).length) await provide(world, group, kept);
  }
};
