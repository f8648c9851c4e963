// Naming a chart's objects.
import { type ObjectRef, objectId } from "../kube/types.ts";
import type { ChartObject } from "./records.ts";

/** `namespace` is the release's. Reads of a kind that has no namespaces ignore it. */
export function refOf({ apiVersion, kind, metadata }: ChartObject, namespace: string): ObjectRef {
  return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace || namespace };
}

/** Names a chart's object whatever its API version, and whether or not it spells out the release's namespace. */
export function objectKey(object: ChartObject, namespace: string): string {
  return objectId(refOf(object, namespace));
}
