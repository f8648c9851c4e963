import type { Preflight } from "../../addon/cluster.ts";
import type { ObjectManifest } from "../../addon/object.ts";
import { findReplacement, lossesByScaling, type Replacement } from "../../addon/plan/data.ts";
import type { Loss } from "../../addon/plan/fates.ts";
import type { ObjectPlan } from "../../addon/plan/plan.ts";
import type { Scope } from "../../addon/scope.ts";
import { type Finding, OTHER_STACK, refusal } from "../../base/findings.ts";
import { releaseHolding, releaseId } from "../../helm/ownership.ts";
import { readOwner } from "../../helm/records.ts";
import { readObject, resolveRefs } from "../../kube/lookup.ts";
import { type ObjectRef, titleOf } from "../../kube/types.ts";
import { declareObjects, OBJECTS_HOLDER, objectsRecord } from "./removal.ts";

export function refOfManifest({ apiVersion, kind, metadata: { name, namespace } }: ObjectManifest): ObjectRef {
  return { apiVersion, kind, name, namespace };
}

export interface Listed {
  objects: ObjectManifest[];
  patches?: ObjectManifest[];
  /** For objects whose namespace only the cluster knows. */
  locate?: (preflight: Preflight) => Promise<Pick<ObjectRef, "namespace">>;
}

interface Inspected {
  refs: ObjectRef[];
  replacements: (Replacement | undefined)[];
  replace: { ref: ObjectRef; uid: string }[];
}

/** The plan has judged the releases of this stack. */
async function checkRelease(preflight: Preflight, scope: Scope, plan: ObjectPlan, ref: ObjectRef): Promise<Finding[]> {
  const live = await readObject(preflight, ref);
  const release = live && (await releaseHolding(preflight, live, ref));
  const id = release && releaseId(release);
  if (!release || plan.takesFrom(ref, scope.key, id) || plan.of(ref).some(({ after }) => after?.id === id)) return [];
  const stack = await readOwner(preflight, release);
  const message =
    `${titleOf(ref)} belongs to ${id}, and an object has one holder. ` +
    "Set it through that release's values, or list the fields under patches.";
  return [refusal(message, stack && stack !== scope.owner ? OTHER_STACK : undefined)];
}

export async function inspectListed(
  preflight: Preflight,
  scope: Scope,
  { objects, locate }: Listed,
): Promise<Inspected> {
  const located = await locate?.(preflight);
  const refs = objects.map((object) => ({ ...refOfManifest(object), ...located }));
  const resolved = await resolveRefs(preflight.client, refs);
  const pairs = resolved.map((ref, index) => [ref, objects[index] as ObjectManifest] as const);
  const replacements = await Promise.all(pairs.map((pair) => findReplacement(preflight, ...pair)));
  const replaced = resolved.flatMap((ref, index): Loss[] => {
    const changed = replacements[index]?.changed ?? [];
    return changed.length > 0 ? [{ ref, fate: "replaced", cause: `${changed.join(", ")} cannot change in place` }] : [];
  });
  const scaled = (await Promise.all(pairs.map((pair) => lossesByScaling(preflight, ...pair)))).flat();

  const former = await scope.cluster.formerHolder(OBJECTS_HOLDER, scope.key);
  const { key: addon, deletesData } = scope;
  const keep = scope.keep || (former?.keep ?? false);
  const record = objectsRecord(addon, { keep, deletesData, objects: former?.objects ?? [] });
  const plan = await preflight.plan([
    { ...declareObjects(scope.owner, record, refs), losses: [...replaced, ...scaled] },
  ]);
  preflight.report(...(await Promise.all(resolved.map((ref) => checkRelease(preflight, scope, plan, ref)))).flat());
  const replace = replaced.map(async ({ ref }) => ({
    ref,
    uid: (await readObject(preflight, ref))?.metadata.uid ?? "",
  }));
  return { refs, replacements, replace: await Promise.all(replace) };
}
