// Finding objects of any kind by discovery.
import type { Client } from "./client.ts";
import { groupOf, type Kind, type KubeObject, type ObjectRef } from "./types.ts";
import type { View } from "./view.ts";

/** In the stated API version, or else in any that the cluster serves. */
export async function servedKind(
  client: Client,
  { apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">,
): Promise<Kind | undefined> {
  return (await client.resolveKind({ apiVersion, kind })) ?? client.resolveKind({ kind, group: groupOf(apiVersion) });
}

/** Undefined when the object does not exist, or its kind is not served. */
export async function readObject(
  read: View,
  ref: ObjectRef,
  { metadataOnly = true } = {},
): Promise<KubeObject | undefined> {
  const kind = await servedKind(read.client, ref);
  return kind && read.get({ ...kind, metadataOnly }, ref);
}

export interface ResolvedRef extends ObjectRef {
  /** The name of the CRD that would define its kind. */
  crd?: string;
}

/** Charts and manifests give namespaces to objects that have none. Without those, equal objects have equal references. */
export function resolveRefs(client: Client, refs: ObjectRef[]): Promise<ResolvedRef[]> {
  const kinds = new Map<string, Promise<Kind | undefined>>();
  return Promise.all(
    refs.map(async ({ apiVersion, kind, name, namespace }) => {
      const type = `${apiVersion} ${kind}`;
      if (!kinds.has(type)) kinds.set(type, servedKind(client, { apiVersion, kind }));
      const served = await kinds.get(type);
      if (!served) return { apiVersion, kind, name, namespace };
      const crd = `${served.plural}.${groupOf(apiVersion)}`;
      return { apiVersion, kind, name, namespace: served.namespaced ? namespace : undefined, crd };
    }),
  );
}

/** A null removes an annotation. It fails if the object has changed since it was read. */
export async function annotate(
  client: Client,
  { apiVersion = "", kind = "", metadata }: KubeObject,
  annotations: Record<string, string | null>,
): Promise<void> {
  const served = await servedKind(client, { apiVersion, kind });
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
  if (served) await client.patch(served, metadata, patch);
}
