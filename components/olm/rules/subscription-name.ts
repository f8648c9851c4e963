// On its own, so that `keelson check` can ask without loading the other rules.
import type { OperatorSpec } from "../schema.ts";

/** A package's name may hold capitals and underscores, and an object's may not. */
export function subscriptionName({ spec, package: name }: { spec: OperatorSpec; package: string }): string {
  return spec.subscription ?? name.toLowerCase().replaceAll("_", "-");
}
