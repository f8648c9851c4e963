// What an add-on that lists its objects held, and lets go of.
import type { Holder } from "../../addon/plan/fates.ts";
import { type HolderRecord, type HolderType, type StoredResource, tasksOf } from "../../addon/plan/holders.ts";
import type { Declaration } from "../../addon/plan/plan.ts";
import { type ObjectRef, objectId } from "../../kube/types.ts";
import { listedOwnership } from "../tasks/inventory.ts";

export interface ObjectsRecord extends HolderRecord {
  objects: ObjectRef[];
}

export function objectsRecord(
  addon: string,
  rest: Pick<ObjectsRecord, "keep" | "deletesData" | "objects">,
): ObjectsRecord {
  return { type: "objects", id: addon, addon, ...rest };
}

export function declareObjects(owner: string, record: ObjectsRecord, after: ObjectRef[] = []): Declaration {
  const { id, addon, keep, deletesData, objects } = record;
  const holder: Holder = { id, addon, route: "prune", keep, deletesData };
  return { holder, before: objects, after, readOwnership: listedOwnership(owner, addon) };
}

/** After a run that failed, an earlier Prune still lists what that run dropped. */
function storedIn(resources: StoredResource[]): ObjectsRecord[] {
  const prunes = Map.groupBy(tasksOf(resources, "manifests:Prune"), ({ outputs }) => outputs.label);
  return tasksOf(resources, "manifests:Inventory").map((inventory) => {
    const { label, keep, deletesData } = inventory.outputs;
    const refs = [inventory, ...(prunes.get(label) ?? [])].flatMap(({ outputs }) => outputs.objects as ObjectRef[]);
    const objects = [...new Map(refs.map((ref) => [objectId(ref), ref])).values()];
    return objectsRecord(String(label), { keep: keep === true, deletesData: deletesData === true, objects });
  });
}

export const OBJECTS_HOLDER: HolderType<ObjectsRecord> = {
  type: "objects",
  storedIn,
  declareRemoval: async (_read, owner, record) => declareObjects(owner, record),
};
