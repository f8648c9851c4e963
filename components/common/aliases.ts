import * as pulumi from "@pulumi/pulumi";
import type { Scope } from "./scope.ts";

/**
 * The URNs that a resource had if its entry stood in another section of the stack file. A URN holds its parents'
 * types, so without these a move would create the resource anew and then delete the live thing under its old name.
 * A home is a chain of component kinds, such as `["Cni", "Cilium"]`.
 */
export function formerHomes(scope: Scope, homes: string[][], type: string, name: string): string[] {
  return homes
    .map((home) => home.map((kind) => `keelson:index:${kind}`))
    .filter((parents) => parents.at(-1) !== pulumi.resourceType(scope.parent))
    .map(
      (parents) => `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::${[...parents, type].join("$")}::${name}`,
    );
}
