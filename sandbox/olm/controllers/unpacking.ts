// Image bundles, which must be unpacked into a ConfigMap before a plan can name their objects.
import { MANAGED } from "../rules/objects.ts";
import { unpackedName } from "../rules/plan.ts";
import type { Install } from "../rules/resolver.ts";
import type { Condition } from "../rules/subscription.ts";
import { apply } from "../runtime/collection.ts";
import type { World } from "../runtime/world.ts";

const UNPACKING = { type: "BundleUnpacking", reason: "UnpackingInProgress" };
const FAILED = {
  type: "BundleUnpackFailed",
  reason: "BundleUnpackFailed",
  message: "Bundle unpacking failed - DeadlineExceeded: Job was active longer than specified deadline",
};

/** Gives what the Subscriptions should say meanwhile, or nothing once every bundle is unpacked. */
export async function unpack(
  world: World,
  installs: Install[],
): Promise<{ condition: Condition; againInMs?: number } | undefined> {
  const packed = installs.filter(({ bundle }) => bundle.image);
  const keyOf = (install: Install) => `${install.catalog.namespace}/${unpackedName(install)}`;
  const fresh = packed.filter((install) => !world.unpacking.has(keyOf(install)));
  for (const install of fresh) {
    const metadata = { name: unpackedName(install), namespace: install.catalog.namespace, labels: MANAGED };
    const data = { manifests: JSON.stringify(install.bundle.manifests) };
    await world.limit(() => apply(world.api, "configmaps", { apiVersion: "v1", kind: "ConfigMap", metadata, data }));
    world.unpacking.set(keyOf(install), Date.now());
  }
  if (fresh.length > 0) return { condition: UNPACKING, againInMs: 0 };
  if (packed.some(({ bundle }) => bundle.unpack === "fail")) return { condition: FAILED };
  if (packed.some(({ bundle }) => bundle.unpack === "never")) return { condition: UNPACKING };
  const ends = packed.map((each) => (world.unpacking.get(keyOf(each)) ?? 0) + Number(each.bundle.unpack) * 1000);
  const againInMs = Math.max(0, ...ends) - Date.now();
  return againInMs > 0 ? { condition: UNPACKING, againInMs } : undefined;
}
