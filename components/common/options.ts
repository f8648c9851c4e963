import type * as pulumi from "@pulumi/pulumi";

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
