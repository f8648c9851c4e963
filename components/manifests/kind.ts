import { type Claim, objectClaim, packageClaim } from "../addon/claims.ts";
import { defineKind } from "../addon/kind.ts";
import { valueAt } from "../base/values.ts";
import { groupKindOf } from "../kube/types.ts";
import { type Manifest, manifestsSchema } from "./schema.ts";

function claimsOf({ apiVersion, kind, metadata: { name, namespace }, spec }: Manifest, index: number): Claim[] {
  const [ref, at] = [{ apiVersion, kind, name, namespace }, ["objects", index]];
  const subscribed = groupKindOf(ref) === "Subscription.operators.coreos.com" ? valueAt(spec, ["name"]) : undefined;
  return [
    objectClaim(ref, at, "Keep one, or make the other a patch"),
    ...(typeof subscribed === "string" && namespace ? [packageClaim(subscribed, namespace, at)] : []),
  ];
}

export const manifests = defineKind({
  section: "manifests",
  description: "Kubernetes objects and patches, by add-on name.",
  schema: manifestsSchema,
  component: "Manifests",
  load: async () => (await import("./manifests.ts")).Manifests,
  holder: async () => (await import("./preflight/removal.ts")).OBJECTS_HOLDER,
  freeFormKeys: [],
  objectKeys: ["objects", "patches"],
  chartKeys: [],
  claims: (_name, { objects }) => objects.flatMap(claimsOf),
  // Nothing on a cluster tells which objects would make one add-on.
  survey: async () => [],
  health: async (spec, read) => (await import("./survey.ts")).manifestsHealth(spec, read),
});
