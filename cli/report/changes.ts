import { valueAt } from "../../components/base/values.ts";
import { KINDS } from "../../components/stack/kinds.ts";
import { PREFIX, pathOf } from "../../components/stack/schema.ts";
import { parseUrn, type State, type Step } from "./preview.ts";

/** A step that changes a resource which stands for something. */
export interface Change extends Step {
  type: string;
  name: string;
  addon: string | undefined;
  /** The new state, or the old one of a resource that goes. */
  state: State;
  /** The state before this preview's refresh. Undefined without one, and for a new resource. */
  remembered: State | undefined;
}

const NO_CHANGE = /^(same|read|refresh|discard|remove-pending-replace)$|-(replacement|replaced)$/;

export const RELEASE = "kubernetes:helm.sh/v3:Release";

export function addonOf({ parent }: State): string | undefined {
  const { types, name } = parseUrn(parent);
  const kind = KINDS.find(({ component }) => types.includes(`keelson:index:${component}`));
  return kind && PREFIX + pathOf({ section: kind.section, name }).join(".");
}

export function changesOf(steps: Step[]): Change[] {
  const refreshed = new Map(steps.filter(({ op }) => op === "refresh").map(({ urn, oldState }) => [urn, oldState]));
  return steps.flatMap((step) => {
    const state = step.newState ?? step.oldState;
    if (NO_CHANGE.test(step.op) || !state?.custom) return [];
    const { type, name } = parseUrn(step.urn);
    return [{ ...step, type, name, addon: addonOf(state), state, remembered: refreshed.get(step.urn) ?? undefined }];
  });
}

/** The kind of one of Keelson's waits, guards and repairs. */
export function taskOf({ type }: Change): string | undefined {
  // The commands are OVN's image pulls.
  if (type === "command:remote:Command") return "Command";
  return /^pulumi-nodejs:dynamic\/keelson\/\w+:(\w+)$/.exec(type)?.[1];
}

export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, path);
  return typeof value === "string" ? value : undefined;
}

/** As Keelson's findings name an object. */
export function objectTitle(object: unknown): string {
  const ref = ["namespace", "name"].flatMap((key) => textAt(object, "metadata", key) ?? []).join("/");
  return ref && `${textAt(object, "kind")} ${ref}`;
}

export function titleOf({ type, name, state }: Change): string {
  if (type === RELEASE) return `Helm release ${textAt(state.inputs, "namespace")}/${textAt(state.inputs, "name")}`;
  return (type.startsWith("kubernetes:") && objectTitle(state.inputs)) || `${type.split(":").at(-1)} ${name}`;
}
