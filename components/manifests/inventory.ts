import { hash } from "node:crypto";
import type * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import type { ObjectManifest, ObjectOptions } from "../addon/object.ts";
import { holdsData } from "../addon/plan/data.ts";
import { CRD_KIND } from "../addon/plan/fates.ts";
import type { Scope } from "../addon/scope.ts";
import { groupKindOf, objectId } from "../kube/types.ts";
import { inspectListed, type Listed, refOfManifest } from "./preflight/objects.ts";
import { objectsRecord } from "./preflight/removal.ts";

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
  const planned = found.then((seen) => seen?.planned);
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
    handling: found.then((seen) => seen?.handlings[indexes.get(object) ?? -1]),
  });
}
