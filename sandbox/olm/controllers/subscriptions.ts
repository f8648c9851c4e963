// What a Subscription reports about its catalogs and its plan.
import type { KubeObject } from "../../api.ts";
import { operatorLabel, same, timestamp } from "../rules/objects.ts";
import { withCatalogHealth, withDeprecations, withPlanState } from "../rules/subscription.ts";
import type { Sync, World } from "../runtime/world.ts";

/** Gives whether that was a change. */
export async function saveStatus(world: World, subscription: KubeObject, status: KubeObject): Promise<boolean> {
  if (same(status, subscription.status ?? {})) return false;
  await world.subscriptions.setStatus(subscription, { ...status, lastUpdated: timestamp() });
  return true;
}

export const syncSubscription: Sync = async (world, namespace, name) => {
  let subscription = world.subscriptions.get(namespace, name);
  if (!subscription?.spec) return;
  const label = operatorLabel(subscription);
  if (subscription.metadata.labels?.[label] === undefined)
    subscription = await world.subscriptions.setMetadata(subscription, { labels: { [label]: "" } });
  const { spec, status = {} } = subscription;
  const source = world.sources.get(spec.sourceNamespace, spec.source);
  const known = source && world.contentOf(source)?.packages.get(spec.name);
  const informed = withDeprecations(withCatalogHealth(status, spec, world.sourcesFor(namespace)), spec.channel, known);
  await saveStatus(
    world,
    subscription,
    withPlanState(informed, world.plans.get(namespace, status.installPlanRef?.name)),
  );
};
