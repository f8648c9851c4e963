import * as pulumi from "@pulumi/pulumi";
import { SecretText } from "../base/secrets.ts";
import { mapLeaves } from "../base/values.ts";

/** A copy for a resource's inputs: each secret becomes a Pulumi secret of its own, so the rest stays readable. */
export function toInputs<T>(value: T): T {
  return mapLeaves(value, (leaf) => {
    if (leaf instanceof Promise) return leaf.then(toInputs);
    return leaf instanceof SecretText ? pulumi.secret(leaf.revealTyped()) : leaf;
  }) as T;
}

/**
 * `extra` over `base`, depending on what either does. Pulumi's `mergeOptions` would turn a promised `dependsOn` into
 * Outputs, each of which searches its resources, and all that they refer to, for unknown values.
 */
export function joinOptions(
  base: pulumi.CustomResourceOptions,
  extra: pulumi.CustomResourceOptions,
): pulumi.CustomResourceOptions {
  const dependsOn = Promise.all([base.dependsOn ?? [], extra.dependsOn ?? []]).then(
    (both) => both.flat() as pulumi.Input<pulumi.Resource>[],
  );
  return { ...base, ...extra, dependsOn };
}
