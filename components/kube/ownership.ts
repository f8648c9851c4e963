import { type Finding, OTHER_STACK, refusal } from "../common/findings.ts";

/** Holds `project/stack` on every object that a stack manages. */
export const OWNER_ANNOTATION = "keelson/stack";

/** Two stacks that manage one thing would undo each other's changes, and either could delete it. */
export function checkOwner(title: string, found: string | undefined, owner: string): Finding[] {
  if (found === undefined || found === owner) return [];
  const cure =
    "Remove it from that stack with onRemove: keep before this one takes it over, or leave it out of this one.";
  return [refusal(`${title} belongs to the Keelson stack ${found}. ${cure}`, OTHER_STACK)];
}
