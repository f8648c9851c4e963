import type { ReportWording } from "../../components/addon/kind.ts";
import { valueAt } from "../../components/base/values.ts";
import { KINDS } from "../../components/stack/kinds.ts";
import { PREFIX, pathOf } from "../../components/stack/schema.ts";
import { parseUrn, type State, type Step } from "./preview.ts";

/** A step that changes a resource which stands for something. */
export interface Change extends Step {
  type: string;
  name: string;
  addon: string | undefined;
  /** That of its add-on's kind. */
  wording: ReportWording | undefined;
  /** The new state, or the old one of a resource that goes. */
  state: State;
  /** The state before this preview's refresh. Undefined without one, and for a new resource. */
  remembered: State | undefined;
}

const NO_CHANGE = /^(same|read|refresh|discard|remove-pending-replace)$|-(replacement|replaced)$/;

export const RELEASE = "kubernetes:helm.sh/v3:Release";

/** The add-on that a resource with this parent belongs to. */
export function addonOf(parent: string): Pick<Change, "addon" | "wording"> {
  const { types, name } = parseUrn(parent);
  const kind = KINDS.find(({ component }) => types.includes(`keelson:index:${component}`));
  return { addon: kind && PREFIX + pathOf({ section: kind.section, name }).join("."), wording: kind?.report };
}

export const isNew = ({ op }: Step): boolean => op === "create" || op === "import";

export function changesOf(steps: Step[]): Change[] {
  const refreshed = new Map(steps.filter(({ op }) => op === "refresh").map(({ urn, oldState }) => [urn, oldState]));
  return steps.flatMap((step) => {
    const state = step.newState ?? step.oldState;
    if (NO_CHANGE.test(step.op) || !state?.custom) return [];
    const { type, name } = parseUrn(step.urn);
    return [{ ...step, type, name, ...addonOf(state.parent), state, remembered: refreshed.get(step.urn) ?? undefined }];
  });
}

/** The name of one of Keelson's waits, guards and repairs. */
export function taskOf({ type, addon }: Change): string | undefined {
  const isTask = type.startsWith("pulumi-nodejs:dynamic/keelson/") || (addon && !type.startsWith("kubernetes:"));
  return isTask ? type.split(":").at(-1) : undefined;
}

export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, path);
  return typeof value === "string" ? value : undefined;
}

/** As Keelson's findings name an object. */
function objectTitle(object: unknown): string {
  const ref = ["namespace", "name"].flatMap((key) => textAt(object, "metadata", key) ?? []).join("/");
  return ref && `${textAt(object, "kind")} ${ref}`;
}

export function titleOf({ type, name, state }: Pick<Change, "type" | "name" | "state">): string {
  if (type === RELEASE) return `Helm release ${textAt(state.inputs, "namespace")}/${textAt(state.inputs, "name")}`;
  return (type.startsWith("kubernetes:") && objectTitle(state.inputs)) || `${type.split(":").at(-1)} ${name}`;
}
