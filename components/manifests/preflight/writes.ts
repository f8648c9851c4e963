// Asks the API server about each object that an add-on creates or changes, and decides how the change is made.
import { isDeepStrictEqual } from "node:util";
import { ADDON_ANNOTATION, BULK_MANAGER, OWNER_ANNOTATION, wasAppliedInBulk } from "../../addon/annotations.ts";
import type { StatedObject } from "../../addon/dry-run/changes.ts";
import { type Answer, dryRun, type Write } from "../../addon/dry-run/request.ts";
import type { Handling, ObjectManifest } from "../../addon/object.ts";
import { dataIn, findReplacement, lossesByScaling } from "../../addon/plan/data.ts";
import type { Loss } from "../../addon/plan/fates.ts";
import { tasksOf } from "../../addon/plan/holders.ts";
import type { Scope } from "../../addon/scope.ts";
import { isDeferred } from "../../base/secrets.ts";
import { contains, revealed, someLeaf, type Values, valueAt, withoutNulls } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { NAMESPACE } from "../../kube/kinds.ts";
import { type ResolvedRef, readObject, resolveRefs } from "../../kube/lookup.ts";
import { type KubeObject, objectId } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { isAsMarked, markedForBulk } from "../rules/bulk.ts";
import { replacingFields, specAsBefore, withBlanksAsStored, withRestartOf } from "../rules/provider.ts";
import { isReplaceable, keysOfOthers, strategyPatch } from "../rules/replacement.ts";
import { type Applied, appliedTo, isAsApplied, isResource, withBookkeepingOf } from "./applied.ts";

/** What a run does with one listed object. */
export interface Decision {
  ref: ResolvedRef;
  handling: Handling;
  /** Unset for an object that stays as it was applied. */
  answer?: Answer | undefined;
  /** The live object is deleted first, because of these fields. */
  replace?: { uid: string; fields: string[] };
  /** A merge patch that goes first. */
  patch?: Values | undefined;
  losses: Loss[];
  /** What is to be applied in bulk. Unset for a resource, and for an object that stays as it is. */
  due?: StatedObject | undefined;
}

interface Pending {
  ref: ResolvedRef;
  object: ObjectManifest;
  live?: KubeObject | undefined;
  applied?: Applied | undefined;
  /** For an object that holds data. */
  replacement?: Awaited<ReturnType<typeof findReplacement>>;
  /** Unset where there is nothing to ask. */
  write?: Write;
  inBulk?: boolean;
}

/** At its next update the provider takes over what kubectl set, and removes it unless the inputs have it. */
function setByKubectl(live: KubeObject | undefined): unknown[] {
  const entries = live?.metadata.managedFields ?? [];
  return entries.filter((it) => it.manager?.startsWith("kubectl") && !it.subresource).map((it) => it.fieldsV1);
}

async function prepare(read: View, scope: Scope, ref: ResolvedRef, object: ObjectManifest): Promise<Pending> {
  const [found, replacement] = await Promise.all([readObject(read, ref), findReplacement(read, ref, object)]);
  const applied = found && (await appliedTo(scope.cluster, found));
  const isHeld = found?.metadata.annotations?.[ADDON_ANNOTATION] === scope.key;
  if (isHeld && applied && isAsApplied(withRestartOf(object, applied.object), applied)) {
    return { ref, object, live: found, applied, replacement };
  }
  const live = found && (await readObject(read, ref, { metadataOnly: false }));
  // The provider is told to leave these keys as the cluster has them.
  const settled = replacement?.settled.map((path) => path.replace("spec.", "")) ?? [];
  const kept = Object.fromEntries(settled.map((key) => [key, valueAt(live, ["spec", key])]));
  const stated = { ...object, ...(replacement && { spec: { ...(object.spec as Values), ...kept } }) };
  const metadata = { ...stated.metadata, namespace: ref.namespace };
  const write: Write = {
    object: withoutNulls(withBookkeepingOf(withRestartOf({ ...stated, metadata }, live), live)),
    previous: applied?.object,
    fieldManager: wasAppliedInBulk(live) ? BULK_MANAGER : applied?.fieldManager,
    // A dry run of an apply would show neither that takeover nor the patch that goes first.
    method: strategyPatch(object, live) || (applied && setByKubectl(live).length > 0) ? "merge" : "apply",
  };
  return { ref, object, live, applied, replacement, write };
}

async function prepareInBulk(read: View, scope: Scope, ref: ResolvedRef, object: ObjectManifest): Promise<Pending> {
  const live = await readObject(read, ref, { metadataOnly: false });
  const marked = markedForBulk({ ...object, metadata: { ...object.metadata, namespace: ref.namespace } }, scope);
  if (isAsMarked(marked, live)) return { ref, object, live, inBulk: true };
  const method = strategyPatch(object, live) ? "merge" : "apply";
  return { ref, object, live, inBulk: true, write: { object: marked, fieldManager: BULK_MANAGER, method } };
}

/** The fields for which the object has to be replaced, if it may be. */
function fieldsToReplaceFor({ ref, object, applied, replacement }: Pending, answer: Answer | undefined): string[] {
  if (replacement) return replacement.changed;
  if (!answer?.live || !isReplaceable(ref)) return [];
  if (answer.rejection) return answer.rejection.reason === "immutable" ? answer.rejection.fields : [];
  return applied ? replacingFields(object, answer.changes) : [];
}

/** Nothing is deleted unless the server would take its successor. What the old one still uses up does not count. */
async function askToCreate(read: View, { ref, object }: Pending): Promise<Answer> {
  const stated = withoutNulls({ ...object, metadata: { ...object.metadata, namespace: ref.namespace } });
  const answer = (await dryRun(read, [{ object: stated, method: "create" }], { method: "apply" }))[0] as Answer;
  const isInTheWay = answer.rejection?.reason === "quota" || /already allocated/.test(answer.rejection?.message ?? "");
  return isInTheWay ? { ...answer, outcome: "created", rejection: undefined } : answer;
}

async function replace(read: View, pending: Pending, live: KubeObject, fields: string[]): Promise<Decision> {
  const { ref, object, applied, inBulk, write } = pending;
  const foreign = keysOfOthers(live, revealed(object), applied?.object);
  const losesData = foreign.length > 0 || (await dataIn(read, ref, live));
  const keys = foreign.length > 0 ? `, and the manifest does not hold its keys ${some(foreign)}` : "";
  const cause = `${fields.join(", ")} cannot change in place${keys}`;
  return {
    ref,
    handling: { replaced: true, skipsPreview: true },
    answer: await askToCreate(read, pending),
    replace: { uid: live.metadata.uid ?? "", fields },
    losses: losesData ? [{ ref, fate: "replaced", cause }] : [],
    due: inBulk ? write?.object : undefined,
  };
}

/** Replicas that nobody states any more fall back to one. */
function scaled({ object, live, applied }: Pending): ObjectManifest {
  const wasSet =
    valueAt(applied?.object, ["spec", "replicas"]) ??
    setByKubectl(live).find((fields) => valueAt(fields, ["f:spec", "f:replicas"]));
  return wasSet ? { ...object, spec: { replicas: 1, ...withoutNulls(object.spec as Values) } } : object;
}

async function decide(read: View, scope: Scope, pending: Pending, answer: Answer | undefined): Promise<Decision> {
  const { ref, object, live, applied, replacement, write } = pending;
  const fields = fieldsToReplaceFor(pending, answer);
  if (live && fields.length > 0) {
    if (live.metadata.annotations?.[OWNER_ANNOTATION] === scope.owner) return replace(read, pending, live, fields);
    const message = `${fields.join(", ")} cannot change, and an object is never replaced while it is being adopted`;
    const rejection = { reason: "immutable", fields, message } as const;
    return { ref, handling: {}, answer: answer && { ...answer, outcome: "rejected", rejection }, losses: [] };
  }
  const patch = write && strategyPatch(object, live);
  if (pending.inBulk) {
    const due = answer?.outcome === "unchanged" ? undefined : write?.object;
    return { ref, handling: {}, answer, patch, losses: [], due };
  }
  const isUpdated = answer?.outcome === "changed" || live?.metadata.annotations?.[ADDON_ANNOTATION] !== scope.key;
  const isSettled = applied && answer?.result && !answer.rejection && !replacement;
  const spelled = isSettled ? { ...object, spec: specAsBefore(object, applied.object) } : object;
  // The provider's own dry run knows nothing of what goes first, but for a CRD or a namespace that is new.
  const isPremature = answer?.rejection && !/^(unserved|no-namespace)$/.test(answer.rejection.reason);
  const unchanged = answer ? answer.outcome === "unchanged" && answer.result : applied?.seen;
  const handling: Handling = {
    fields: withBlanksAsStored(withoutNulls(withRestartOf(spelled, isUpdated ? live : applied?.object)), unchanged),
    ignoreChanges: replacement?.settled,
    skipsPreview: Boolean(
      isPremature ||
        answer?.unknownFields.length ||
        (write?.method === "merge" && (patch || answer?.outcome === "changed")),
    ),
  };
  return { ref, handling, answer, patch, losses: await lossesByScaling(read, ref, scaled(pending)) };
}

/** One decision for each object, in their order. */
export async function decideWrites(
  read: View,
  scope: Scope,
  objects: (readonly [ResolvedRef, ObjectManifest])[],
  bulk: ReadonlySet<ObjectManifest> | undefined,
): Promise<Decision[]> {
  const pendings = await Promise.all(
    objects.map(async ([ref, object]) => {
      const inBulk = bulk?.has(object) && !(await isResource(scope.cluster, ref));
      return (inBulk ? prepareInBulk : prepare)(read, scope, ref, object);
    }),
  );
  const writes = pendings.flatMap(({ write }) => write ?? []);
  const answers = await dryRun(read, writes, { method: "apply" });
  const answerTo = new Map(writes.map((write, index) => [write as Write | undefined, answers[index]]));
  return Promise.all(pendings.map((pending) => decide(read, scope, pending, answerTo.get(pending.write))));
}

/** Answers for the namespaces that are missing, or that lack a label or an annotation. */
export async function askAboutNamespaces(read: View, namespaces: ObjectManifest[]): Promise<Answer[]> {
  const writes = namespaces.map(async ({ apiVersion, kind, metadata: { name, labels, annotations } }) => {
    const object = withoutNulls({ apiVersion, kind, metadata: { name, labels, annotations } });
    return contains(await read.get(NAMESPACE, { name }), revealed(object)) ? [] : [{ object }];
  });
  return dryRun(read, (await Promise.all(writes)).flat(), { method: "merge" });
}

/** Answers for the patches that are new or edited. One whose object does not exist yet is waited for. */
export async function askAboutPatches(
  read: View,
  scope: Scope,
  patches: ObjectManifest[],
  manager: string | undefined,
): Promise<Answer[]> {
  if (patches.length === 0) return [];
  const stored = tasksOf(await scope.cluster.state, "manifests:Patches").find(
    ({ outputs }) => outputs.label === scope.key,
  );
  const known = (stored?.outputs.patches ?? []) as unknown[];
  const refs = await resolveRefs(
    read.client,
    patches.map((patch) => ({ ...patch, ...patch.metadata })),
  );
  const writes = refs.map(async (ref, index): Promise<Write[]> => {
    const object = patches[index] as ObjectManifest;
    const stated = withoutNulls(revealed(object));
    if (someLeaf(object, isDeferred) || known.some((it) => isDeepStrictEqual(withoutNulls(it), stated))) return [];
    if (ref.crd && !(await readObject(read, ref))) return [];
    const earlier = refs.slice(0, index).filter((other) => objectId(other) === objectId(ref));
    return [{ object, fieldManager: `${manager}/${earlier.length}` }];
  });
  return dryRun(read, (await Promise.all(writes)).flat(), { method: "apply" });
}
