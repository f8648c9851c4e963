// What the stack's state says that it holds. The config no longer tells of an add-on that was removed.
import type { Values } from "../base/values.ts";

export interface StoredResource {
  urn: string;
  type: string;
  outputs: Values;
}

const TASK = "pulumi-nodejs:dynamic/keelson/";

export const nameOf = (urn: string): string => urn.split("::").slice(3).join("::");

export function tasksOf(resources: StoredResource[], kind: string): StoredResource[] {
  return resources.filter(({ type }) => type === TASK + kind);
}
