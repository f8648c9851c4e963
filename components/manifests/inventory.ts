import { hash } from "node:crypto";
import type * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import { inspectObject, managedObject, type ObjectManifest, type ObjectOptions } from "../addon/object.ts";
import { holdsData } from "../addon/plan/data.ts";
import { CRD_KIND } from "../addon/plan/fates.ts";
import type { Scope } from "../addon/scope.ts";
import { pack } from "../base/packed.ts";
import { groupKindOf, objectId } from "../kube/types.ts";
import { isResource } from "./preflight/applied.ts";
import { inspectListed, type Listed, refOfManifest } from "./preflight/objects.ts";
import { objectsRecord } from "./preflight/removal.ts";

export interface Inventory {
  /** For an object that is a resource of its own. */
  optionsOf(object: ObjectManifest, after: pulumi.Resource[]): ObjectOptions;
  /** Declares objects that are applied side by side. Gives the resources that are done when all of them are. */
  declare(stage: string, members: ObjectManifest[], after: pulumi.Resource[]): pulumi.Resource[];
}

/** Enters an add-on's objects into the plan, and takes over their deletion. */
export function inventoryOf(scope: Scope, listed: Listed): Inventory {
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
  const decisionFor = (object: ObjectManifest) => found.then((seen) => seen?.decisions[indexes.get(object) ?? -1]);
  const optionsOf: Inventory["optionsOf"] = (object, after) => ({
    deletedWith: prune,
    dependsOn: [prune, ...after],
    retain: groupKindOf(object) === CRD_KIND || (holdsData(object) && !deletesData),
    handling: decisionFor(object).then((decision) => decision?.handling),
  });

  /** An object that the state has as a resource stays one. Only the inspections can tell, so it is declared after them. */
  async function declareIfResource(object: ObjectManifest, after: pulumi.Resource[]): Promise<pulumi.Resource[]> {
    const staying = isResource(scope.cluster, refOfManifest(object));
    const inspected = scope.inspect(async (preflight) =>
      inspectObject(preflight, scope, object, { inBulk: !(await staying) }),
    );
    const [stays] = await Promise.all([staying, inspected]);
    return stays ? [managedObject(scope, object, { ...optionsOf(object, after), inspected }).resource] : [];
  }

  function applyInBulk(stage: string, members: ObjectManifest[], after: pulumi.Resource[]): pulumi.Resource {
    const resources = Promise.all(members.map((object) => declareIfResource(object, after)));
    const packed = Promise.all(members.map(decisionFor)).then((decisions) => {
      const due = decisions.flatMap((decision) => decision?.due ?? []);
      return due.length > 0 ? pack(due) : undefined;
    });
    const dependsOn = resources.then((others) => [prune, ...after, ...others.flat()]);
    const taskOptions = { dependsOn, hideDiffs: ["planned"] };
    return new KeelsonResource(scope, "manifests", "Apply", `${name}/${stage}`, { planned: packed }, taskOptions);
  }

  function declare(stage: string, members: ObjectManifest[], after: pulumi.Resource[]): pulumi.Resource[] {
    const { bulk = [], single = [] } = Object.groupBy(members, (it) => (listed.bulk?.has(it) ? "bulk" : "single"));
    const resources = single.map((object) => managedObject(scope, object, optionsOf(object, after)).resource);
    return bulk.length > 0 ? [...resources, applyInBulk(stage, bulk, after)] : resources;
  }
  return { optionsOf, declare };
}
