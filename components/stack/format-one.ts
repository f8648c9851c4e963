// In state format 1 Pulumi's provider deletes a manifest's objects, whatever they hold and whoever holds them.
// One green `pulumi up` ends that. These guards cover the runs before it.

import { ADDON_ANNOTATION, OWNER_ANNOTATION } from "../addon/annotations.ts";
import { listDataHolders } from "../addon/plan/data.ts";
import { type StoredResource, tasksOf } from "../addon/plan/holders.ts";
import type { Declaration, ObjectPlan } from "../addon/plan/plan.ts";
import { KeelsonError } from "../base/errors.ts";
import { valueAt } from "../base/values.ts";
import { some } from "../base/words.ts";
import type { Client } from "../kube/client.ts";
import { resolveRefs } from "../kube/lookup.ts";
import { Snapshot } from "../kube/snapshot.ts";
import { type KubeObject, type ObjectRef, objectId, refText } from "../kube/types.ts";
import { listedOwnership } from "../manifests/tasks/inventory.ts";

/** An object of state format 1, which Pulumi's provider would delete without a look. */
export interface UnguardedObject {
  urn: string;
  ref: ObjectRef;
}

/** Those that the last run retained are left out: they can leave the state unharmed. */
export function unguardedObjectsIn(resources: StoredResource[]): UnguardedObject[] {
  const retained = new Set(tasksOf(resources, "stack:RemovalGuard").flatMap(({ outputs }) => outputs.retained));
  return resources.flatMap(({ urn, outputs }) => {
    if (!/::keelson:index:(Manifests|Catalog)\$kubernetes:/.test(urn) || retained.has(urn)) return [];
    if (valueAt(outputs, ["__inputs", "metadata", "annotations", ADDON_ANNOTATION])) return [];
    const { apiVersion, kind, metadata } = outputs as Pick<ObjectRef, "apiVersion" | "kind"> & { metadata: ObjectRef };
    return [{ urn, ref: { apiVersion, kind, name: metadata.name, namespace: metadata.namespace } }];
  });
}

const HOLDER = "the stack's manifests";

/** The state does not tell which add-on listed which object, so they count as one holder's. */
export function declareUnguarded(owner: string, objects: UnguardedObject[], keep: boolean): Declaration {
  return {
    holder: { id: HOLDER, addon: "keelson:manifests", route: "prune", keep, deletesData: false, nameless: true },
    before: objects.map(({ ref }) => ref),
    after: [],
    readOwnership: listedOwnership(owner, undefined),
  };
}

/** The resources whose objects must stay, and which the config no longer declares. */
export async function findRetained(
  client: Client,
  plan: ObjectPlan,
  objects: UnguardedObject[],
): Promise<UnguardedObject[]> {
  const staying = plan.droppedBy(HOLDER).filter(({ fate, after }) => fate !== "deleted" && after?.route !== "prune");
  const ids = new Set(staying.map(({ ref }) => objectId(ref)));
  const refs = await resolveRefs(
    client,
    objects.map(({ ref }) => ref),
  );
  return objects.filter((_, index) => refs[index] && ids.has(objectId(refs[index])));
}

function isUnguarded({ metadata: { annotations } }: KubeObject): boolean {
  return annotations?.[OWNER_ANNOTATION] !== undefined && annotations[ADDON_ANNOTATION] === undefined;
}

/** That DestroyGuard does not even know its stack's name, so any stack's data counts. */
export async function checkFormatOneDestroy(client: Client): Promise<void> {
  const found = (await listDataHolders(new Snapshot(client))).filter(isUnguarded);
  if (found.length === 0) return;
  const titles = found.map(({ kind, metadata }) => `${kind} ${refText(metadata)}`);
  throw new KeelsonError(
    `An earlier Keelson wrote this state, and destroying it could delete ${some(titles)} with their data. ` +
      "Keelson deleted nothing. Run `pulumi up` once: `pulumi destroy` then keeps what holds data.",
  );
}
