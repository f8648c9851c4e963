import { type Finding, OTHER_STACK, refusal } from "../common/findings.ts";
import { INSTANCE_ANNOTATION } from "./instance.ts";
import type { KubeObject } from "./types.ts";

/** Holds `project/stack` on every object that a stack manages. */
export const OWNER_ANNOTATION = "keelson/stack";
/** Holds the config key of the add-on that manages the object. State format 1 did not write it. */
export const ADDON_ANNOTATION = "keelson/addon";
/** Holds the API version and name of the object's resource, so that a change of either is an alias, not a deletion. */
export const RESOURCE_ANNOTATION = "keelson/resource";
/** Tells the deletion that follows to leave the object in the cluster. The value says why. */
export const KEEP_ANNOTATION = "keelson/keep";
/** The add-on no longer lists the object. The value says whether data may go with it. */
export const PRUNE_ANNOTATION = "keelson/prune";

/** As a merge patch, this makes an object no stack's. */
export const UNOWNED: Record<string, null> = Object.fromEntries(
  [OWNER_ANNOTATION, ADDON_ANNOTATION, RESOURCE_ANNOTATION, INSTANCE_ANNOTATION, KEEP_ANNOTATION, PRUNE_ANNOTATION].map(
    (annotation) => [annotation, null],
  ),
);

/** The stack or add-on that the object's annotations name, as `owner` would call it. */
export function annotatedHolder({ metadata }: KubeObject, owner: string): string | undefined {
  const { [OWNER_ANNOTATION]: stack, [ADDON_ANNOTATION]: addon } = metadata.annotations ?? {};
  return stack === undefined || stack === owner ? stack && addon : `the Keelson stack ${stack}`;
}

/** Two stacks that manage one thing would undo each other's changes. */
export function checkOwner(title: string, found: string | undefined, owner: string): Finding[] {
  if (found === undefined || found === owner) return [];
  const cure =
    "Remove it from that stack with onRemove: keep before this one takes it over, or leave it out of this one.";
  return [refusal(`${title} belongs to the Keelson stack ${found}. ${cure}`, OTHER_STACK)];
}
