// Naming a chart's objects, and finding them in the cluster.
import { groupOf, type KubeObject } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import type { ChartObject } from "./records.ts";

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string | undefined;
}

/** `namespace` is the release's. Reads of a kind that has no namespaces ignore it. */
export function refOf({ apiVersion, kind, metadata }: ChartObject, namespace: string): ObjectRef {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace || namespace };
}

/** Names a chart's object whatever its API version, and whether or not it spells out the release's namespace. */
export function objectKey({ apiVersion, kind, metadata }: ChartObject, namespace: string): string {
  return `${groupOf(apiVersion)} ${kind} ${metadata.namespace || namespace} ${metadata.name}`;
}

/** Undefined when the object does not exist, or its kind is not served. */
export async function readObject(
  read: View,
  ref: ObjectRef,
  { metadataOnly = true } = {},
): Promise<KubeObject | undefined> {
  const kind = await read.client.resolveKind(ref);
  return kind && read.get({ ...kind, metadataOnly }, ref);
}

/** Deleting it deletes all that users have stored there. */
export function holdsData({ kind }: ChartObject): boolean {
  return kind === "CustomResourceDefinition" || kind === "Namespace";
}

export function isKeptByHelm({ metadata }: KubeObject): boolean {
  return metadata.annotations?.["helm.sh/resource-policy"] === "keep";
}
