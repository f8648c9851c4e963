// What the state says was applied. An object that is still stated so needs no dry run: the provider leaves it alone.
import type { Cluster } from "../../addon/cluster.ts";
import { changesBetween, type StatedObject } from "../../addon/dry-run/changes.ts";
import { mergedInto } from "../../addon/dry-run/merge.ts";
import { isMap, revealed, type Values, valueAt, withoutNulls } from "../../base/values.ts";
import { type KubeObject, type ObjectRef, objectId } from "../../kube/types.ts";

export interface Applied {
  /** The provider's inputs, with secrets in clear and without Keelson's annotations. */
  object: StatedObject;
  /** The object as the provider last saw it. */
  seen: KubeObject;
  fieldManager: string | undefined;
}

const BOOKKEEPING = /^(keelson\/|pulumi\.com\/(skipAwait|patchForce|patchFieldManager)$)/;

function annotationsOf(object: unknown, bookkeeping: boolean): Values {
  const all = Object.entries(valueAt(object, ["metadata", "annotations"]) ?? {});
  return Object.fromEntries(all.filter(([key]) => BOOKKEEPING.test(key) === bookkeeping));
}

/** The object with Keelson's annotations as `source` has them. */
export function withBookkeepingOf<T extends StatedObject>(object: T, source: KubeObject | undefined): T {
  const annotations = { ...annotationsOf(object, false), ...annotationsOf(source, true) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

/** The state spells `x-kubernetes-` keys with underscores. */
function withDashes(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withDashes);
  if (!isMap(value)) return value;
  const respelled = (key: string): string => (key.startsWith("x_kubernetes_") ? key.replaceAll("_", "-") : key);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [respelled(key), withDashes(item)]));
}

export async function appliedTo(cluster: Cluster, live: KubeObject): Promise<Applied | undefined> {
  const byUid = async () =>
    new Map((await cluster.state).map(({ outputs }) => [valueAt(outputs, ["metadata", "uid"]), outputs]));
  const outputs = (await cluster.shared("objects by UID", byUid)).get(live.metadata.uid);
  if (!isMap(outputs?.__inputs)) return undefined;
  const { __inputs, __fieldManager, ...seen } = withDashes(outputs) as Values;
  const object = withBookkeepingOf(__inputs as StatedObject, undefined);
  return { object, seen: seen as object as KubeObject, fieldManager: __fieldManager as string | undefined };
}

/** Whether the state has a resource for the object. A manifest may give a namespace to an object that has none. */
export async function isResource(cluster: Cluster, ref: ObjectRef): Promise<boolean> {
  const idsIn = async () =>
    new Set(
      (await cluster.state).flatMap(({ outputs: { apiVersion, kind, metadata } }) =>
        apiVersion && isMap(metadata) ? objectId({ ...metadata, apiVersion, kind } as ObjectRef) : [],
      ),
    );
  const ids = await cluster.shared(isResource, idsIn);
  return ids.has(objectId(ref)) || ids.has(objectId({ ...ref, namespace: undefined }));
}

/** After an update that failed, the inputs are the new ones and the object is not. */
export function isAsApplied(object: StatedObject, { object: previous, seen }: Applied): boolean {
  const stated = withoutNulls(withBookkeepingOf(revealed(object), undefined));
  if (stated.apiVersion !== previous.apiVersion || changesBetween(previous, stated).length > 0) return false;
  return changesBetween(seen, mergedInto({ previous, object: stated, live: seen }, true)).length === 0;
}
