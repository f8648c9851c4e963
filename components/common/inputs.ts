import * as pulumi from "@pulumi/pulumi";
import { SecretText } from "./secret.ts";
import { mapLeaves } from "./values.ts";

/** A copy for a resource's inputs: each secret becomes a Pulumi secret of its own, so the rest stays readable. */
export function toInputs<T>(value: T): T {
  return mapLeaves(value, (leaf) => {
    if (leaf instanceof Promise) return leaf.then(toInputs);
    return leaf instanceof SecretText ? pulumi.secret(leaf.reveal()) : leaf;
  }) as T;
}
