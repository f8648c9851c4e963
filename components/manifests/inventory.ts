import { hash } from "node:crypto";
import type * as pulumi from "@pulumi/pulumi";
import type { Preflight } from "../addon/cluster.ts";
import { KeelsonResource } from "../addon/dynamic.ts";
import type { ObjectManifest, ObjectOptions } from "../addon/object.ts";
import { findReplacement, holdsData, lossesByScaling, type Replacement } from "../addon/plan/data.ts";
import { CRD_KIND, type Loss } from "../addon/plan/fates.ts";
import type { ObjectPlan } from "../addon/plan/plan.ts";
import type { Scope } from "../addon/scope.ts";
import { type Finding, OTHER_STACK, refusal } from "../base/findings.ts";
import { releaseHolding, releaseId } from "../helm/ownership.ts";
import { readOwner } from "../helm/records.ts";
import { readObject, resolveRefs } from "../kube/lookup.ts";
import { groupKindOf, type ObjectRef, objectId, titleOf } from "../kube/types.ts";
import { declareObjects, OBJECTS_HOLDER, objectsRecord } from "./preflight/removal.ts";

export function refOfManifest({ apiVersion, kind, metadata: { name, namespace } }: ObjectManifest): ObjectRef {
  return { apiVersion, kind, name, namespace };
}

interface Listed {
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

async function inspectListed(preflight: Preflight, scope: Scope, { objects, locate }: Listed): Promise<Inspected> {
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

/** Enters an add-on's objects into the plan, and takes over their deletion. Gives the options for each of them. */
export function inventoryOf(
  scope: Scope,
  listed: Listed,
): (object: ObjectManifest, after: pulumi.Resource[]) => ObjectOptions {
  const { key: addon, keep, deletesData } = scope;
  const stated = listed.objects.map(refOfManifest);
  const patched = (listed.patches ?? []).map(refOfManifest);
  const found = scope.inspect((preflight) => inspectListed(preflight, scope, listed));
  const objects = found.then((seen) => seen?.refs ?? stated);
  scope.cluster.holders.set(
    addon,
    objects.then((refs) => objectsRecord(addon, { keep, deletesData, objects: refs })),
  );
  scope.cluster.uses.push(...patched.map((ref) => ({ ref, addon })));

  const name = addon.replace(/^keelson:/, "");
  const planned = found.then((seen) => (seen?.replace.length ? { replace: seen.replace } : undefined));
  const inputs = { objects, patched, keep, deletesData, planned };
  const inventory = new KeelsonResource(scope, "manifests", "Inventory", name, inputs);
  // An object that is deleted with another resource is not deleted by its provider, and a preview still shows it go.
  const digest = hash("sha256", stated.map(objectId).sort().join("\n")).slice(0, 8);
  const options: pulumi.CustomResourceOptions = { dependsOn: [inventory], retainOnDelete: false };
  const prune = new KeelsonResource(scope, "manifests", "Prune", `${name}/${digest}`, { objects }, options);

  const indexes = new Map(listed.objects.map((object, index) => [object, index]));
  return (object, after) => ({
    deletedWith: prune,
    dependsOn: [prune, ...after],
    retain: groupKindOf(object) === CRD_KIND || (holdsData(object) && !deletesData),
    replacement: found.then((seen) => seen?.replacements[indexes.get(object) ?? -1]),
  });
}
