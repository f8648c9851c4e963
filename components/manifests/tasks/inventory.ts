// Keelson deletes listed objects itself, since Pulumi's provider would not look whose they are by then.

import {
  ADDON_ANNOTATION,
  annotatedHolder,
  KEEP_ANNOTATION,
  OWNER_ANNOTATION,
  PRUNE_ANNOTATION,
  UNOWNED,
} from "../../addon/annotations.ts";
import { CRD_KIND, droppedBy, fateOf, type Holder } from "../../addon/plan/fates.ts";
import { type Declaration, observe } from "../../addon/plan/plan.ts";
import { contains } from "../../base/values.ts";
import { counted } from "../../base/words.ts";
import { releaseHolding, releaseId } from "../../helm/ownership.ts";
import type { Client } from "../../kube/client.ts";
import { annotate, type ResolvedRef, readObject, resolveRefs, servedKind } from "../../kube/lookup.ts";
import { Snapshot } from "../../kube/snapshot.ts";
import { groupKindOf, type KubeObject, type ObjectRef, objectId, titleOf } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { heldByFinalizers } from "../../wait/explain.ts";
import { defineTask, type Memory, type TaskInputs, writeOnce } from "../../wait/task.ts";
import { acting, firstUnready, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { STAGES, stageOf } from "../rules/checks.ts";

export interface InventoryInputs {
  objects: ObjectRef[];
  /** The add-on's patches, whose objects it never deletes. */
  patched: ObjectRef[];
  keep: boolean;
  deletesData: boolean;
  planned?:
    | {
        /** Objects to delete now, so that the run creates them again. */
        replace: { ref: ObjectRef; uid: string }[];
        /** Merge patches without which an object's apply would be rejected. As JSON, since Pulumi drops a null. */
        patch?: { ref: ObjectRef; patch: string }[];
      }
    | undefined;
}

const WITH_DATA = "with-data";

/** Without `addon`, any add-on of the stack counts. */
export function listedOwnership(owner: string, addon: string | undefined): Declaration["readOwnership"] {
  return async (read, live, ref) => {
    const release = await releaseHolding(read, live, ref);
    const holder = annotatedHolder(live, owner);
    if (release || (holder && holder !== addon)) return { takenBy: release ? releaseId(release) : holder };
    if (groupKindOf(ref) === CRD_KIND) return { keptBecause: "a CRD is never deleted" };
    const isOwn = holder === addon && live.metadata.annotations?.[OWNER_ANNOTATION] === owner;
    return isOwn ? {} : { keptBecause: "it is not annotated as this add-on's" };
  };
}

function isAnnotatedAs({ owner, label }: TaskInputs, { metadata }: KubeObject): boolean {
  return metadata.annotations?.[OWNER_ANNOTATION] === owner && metadata.annotations[ADDON_ANNOTATION] === label;
}

async function remove(client: Client, ref: ObjectRef, { uid, resourceVersion }: KubeObject["metadata"]): Promise<void> {
  const kind = await servedKind(client, ref);
  if (kind) await client.remove(kind, ref, { uid, resourceVersion });
}

/** Whether data may go with the object; undefined when this removal is not about it. */
type Permission = (live: KubeObject) => boolean | undefined;

/** The object, and the write that ends this add-on's hold on it. One that is terminating needs none. */
async function stepFor(read: View, inputs: TaskInputs, ref: ResolvedRef, permission: Permission) {
  const live = await readObject(read, ref);
  const deletesData = live && isAnnotatedAs(inputs, live) ? permission(live) : undefined;
  if (!live || deletesData === undefined) return undefined;
  if (live.metadata.deletionTimestamp) return { live };
  const observed = await observe(read, ref, listedOwnership(inputs.owner, inputs.label));
  const holder: Holder = { id: inputs.label, addon: inputs.label, route: "prune", keep: false, deletesData };
  const deletes = observed !== undefined && fateOf(holder, ref, observed).fate === "deleted";
  const write = () => (deletes ? remove(read.client, ref, live.metadata) : annotate(read.client, live, UNOWNED));
  return { live, deletes, write };
}

/** Stage by stage, so that a custom resource is finalized while what serves it still runs. */
async function judgeRemoval(
  inputs: TaskInputs & Pick<InventoryInputs, "objects">,
  { client }: View,
  memory: Memory,
  permission: Permission,
): Promise<Verdict> {
  const read = new Snapshot(client);
  if (!memory.has("left")) memory.set("left", new Set(await resolveRefs(client, inputs.objects)));
  const left = memory.get("left") as Set<ResolvedRef>;
  for (const stage of STAGES.toReversed()) {
    const refs = [...left].filter((ref) => stageOf(ref) === stage);
    const found = await Promise.all(refs.map((ref) => stepFor(read, inputs, ref, permission)));
    for (const [index, ref] of refs.entries()) if (!found[index]) left.delete(ref);
    const steps = found.filter((step) => step !== undefined);
    const writes = steps.flatMap(({ write }) => write ?? []);
    const deleted = steps.filter(({ deletes }) => deletes).length;
    const kept = writes.length - deleted;
    const message = [
      deleted > 0 && `deleting ${counted(deleted, "object")}`,
      kept > 0 && `keeping ${counted(kept, "object")}`,
    ];
    if (writes.length > 0)
      return acting(message.filter(Boolean).join(", "), () => Promise.all(writes.map((write) => write())));
    if (steps.length > 0 && inputs.wait) return waiting(heldByFinalizers(steps.map(({ live }) => live)));
  }
  return ready();
}

/** Annotates what has left the list for Prune, and clears that from what has come back. */
async function findAnnotations(client: Client, inputs: InventoryInputs & TaskInputs, stored?: InventoryInputs) {
  const read = new Snapshot(client);
  const [before = [], listed = [], patched = []] = await Promise.all(
    [stored?.objects ?? [], inputs.objects, inputs.patched].map((refs) => resolveRefs(client, refs)),
  );
  const dropped = stored?.keep || inputs.keep ? [] : droppedBy({ before, after: listed });
  const stillPatched = new Set(patched.map(objectId));
  const found = [
    ...listed.map(async (ref) => {
      const live = await readObject(read, ref);
      const stale = [PRUNE_ANNOTATION, KEEP_ANNOTATION].some((key) => live?.metadata.annotations?.[key]);
      return live && stale ? [{ live, annotations: { [PRUNE_ANNOTATION]: null, [KEEP_ANNOTATION]: null } }] : [];
    }),
    ...dropped.map(async (ref) => {
      const live = await readObject(read, ref);
      const annotations = {
        [PRUNE_ANNOTATION]: inputs.deletesData ? WITH_DATA : "without-data",
        ...(stillPatched.has(objectId(ref)) && { [KEEP_ANNOTATION]: `${inputs.label} patches it` }),
      };
      return live && isAnnotatedAs(inputs, live) ? [{ live, annotations }] : [];
    }),
  ];
  return (await Promise.all(found)).flat() as { live: KubeObject; annotations: Record<string, string | null> }[];
}

async function deleteReplaced({ planned }: InventoryInputs, { client }: View): Promise<Verdict> {
  const read = new Snapshot(client);
  for (const { ref, uid } of planned?.replace ?? []) {
    const live = await readObject(read, ref);
    if (live?.metadata.uid !== uid) continue;
    if (live.metadata.deletionTimestamp) return waiting(heldByFinalizers([live]));
    return acting(`deleting ${titleOf(ref)}, to create it again`, () => remove(client, ref, live.metadata));
  }
  return ready();
}

/** The provider takes over the fields of this manager, so a later edit of the manifest can still remove them. */
const PROVIDER_MANAGER = "pulumi-kubernetes";

async function patchFirst({ planned }: InventoryInputs, { client }: View): Promise<Verdict> {
  for (const { ref, patch } of planned?.patch ?? []) {
    const kind = await servedKind(client, ref);
    const live = kind && (await client.get(kind, ref));
    const body: unknown = JSON.parse(patch);
    if (!live || contains(live, body)) continue;
    return acting(`changing the strategy of ${titleOf(ref)}`, () =>
      client.patch(kind, ref, body, { fieldManager: PROVIDER_MANAGER }),
    );
  }
  return ready();
}

function prepare(inputs: InventoryInputs & TaskInputs, read: View, memory: Memory, stored?: InventoryInputs) {
  return firstUnready(
    () =>
      writeOnce(memory, {
        find: () => findAnnotations(read.client, inputs, stored),
        message: (found) => `noting ${counted(found.length, "object")} that left or rejoined the add-on`,
        write: ({ live, annotations }) => annotate(read.client, live, annotations),
      }),
    () => patchFirst(inputs, read),
    () => deleteReplaced(inputs, read),
  );
}

/** Comes before an add-on's objects and goes after them, so that an install that failed half way can be removed too. */
export const Inventory = defineTask<InventoryInputs>({
  mustFinish: true,
  checkDrift: async () => ready(),
  judge: prepare,
  judgeUpdate: prepare,
  remove: (inputs, read, memory) => judgeRemoval(inputs, read, memory, () => inputs.deletesData),
});

/** Is named after its list, so that it is deleted at the end of a run that changed the list. */
export const Prune = defineTask<Pick<InventoryInputs, "objects">>({
  judge: async () => ready(),
  remove: (inputs, read, memory) =>
    judgeRemoval(inputs, read, memory, ({ metadata }) => {
      const asked = metadata.annotations?.[PRUNE_ANNOTATION];
      return asked === undefined ? undefined : asked === WITH_DATA;
    }),
});
