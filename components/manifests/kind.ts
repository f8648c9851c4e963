import { type Claim, objectClaim, packageClaim } from "../addon/claims.ts";
import { defineKind, type TaskStep } from "../addon/kind.ts";
import { type Finding, notice } from "../base/findings.ts";
import { valueAt } from "../base/values.ts";
import { some } from "../base/words.ts";
import { groupKindOf, titleOf } from "../kube/types.ts";
import { type Manifest, manifestsSchema } from "./schema.ts";

function claimsOf({ apiVersion, kind, metadata: { name, namespace }, spec }: Manifest, index: number): Claim[] {
  const [ref, at] = [{ apiVersion, kind, name, namespace }, ["objects", index]];
  const subscribed = groupKindOf(ref) === "Subscription.operators.coreos.com" ? valueAt(spec, ["name"]) : undefined;
  return [
    objectClaim(ref, at, "Keep one, or make the other a patch"),
    ...(typeof subscribed === "string" && namespace ? [packageClaim(subscribed, namespace, at)] : []),
  ];
}

function describePatches({ op, inputs: { patches = [] } }: TaskStep): Finding[] {
  if (op === "delete") return [notice("keep", "The fields that its patches set stay as they are.")];
  // A preview shows a secret patch as "[secret]".
  const targets = ([patches].flat() as Partial<Manifest>[]).map(({ kind, metadata }) =>
    kind && metadata ? titleOf({ kind, ...metadata }) : "a Secret",
  );
  return [notice("object", `Fields are set on ${some([...new Set(targets)], 8)}.`)];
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
  report: { tasks: { Patches: describePatches } },
});
