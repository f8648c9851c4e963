// The life of a ClusterServiceVersion, one step at a time.
import type { KubeObject } from "../../api.ts";
import type { Trouble } from "./deployment.ts";
import { contested, memberAnnotations, ownedApis, providedApis, unsupportedMode } from "./group.ts";
import { holds, same, timestamp } from "./objects.ts";

const INSTALL_TIMEOUT_MS = 5 * 60_000;
const HISTORY = 20;

/** The failures that come from a CSV's group, and what OLM says once they are over. */
export const GROUP_FAILURES: Record<string, string> = {
  NoOperatorGroup: "InstallModes now support target namespaces",
  TooManyOperatorGroups: "InstallModes now support target namespaces",
  NoTargetNamespaces: "InstallModes now support target namespaces",
  UnsupportedOperatorGroup: "InstallModes now support target namespaces",
  InterOperatorGroupOwnerConflict: "OperatorGroup no longer intersecting with conflicting owner",
};

export interface Surroundings {
  /** The groups and the other original CSVs of its namespace. */
  groups: KubeObject[];
  neighbours: KubeObject[];
  allGroups(): KubeObject[];
  crd(name: string): KubeObject | undefined;
  /** What is wrong with its Deployments. */
  trouble(): Trouble | undefined;
  now: number;
}

export interface Phase {
  phase: string;
  reason: string;
  message: string;
  requirementStatus?: KubeObject[];
}

export interface Step {
  /** Annotations that the CSV needs first. */
  annotate?: Record<string, string>;
  /** What its group must list as provided first. */
  provide?: string[];
  act?: "deploy" | "undeploy" | "delete";
  to?: Phase;
  /** When to look again, if nothing else happens. */
  againInMs?: number;
}

export const to = (phase: string, reason: string, message: string, requirementStatus?: KubeObject[]): Step => ({
  to: { phase, reason, message, ...(requirementStatus && { requirementStatus }) },
});

export function crdsOf({ spec }: KubeObject): KubeObject[] {
  const { owned = [], required = [] } = spec.customresourcedefinitions ?? {};
  return [...owned, ...required];
}

function requirementsOf(csv: KubeObject, world: Surroundings) {
  const judge = (crd: KubeObject | undefined, version: string) => {
    if (!crd) return { status: "NotPresent", message: "CRD is not present" };
    if (!crd.spec.versions.some((each: KubeObject) => each.name === version && each.served))
      return { status: "NotPresent", message: "CRD version not served" };
    if (!holds(crd, "Established"))
      return { status: "PresentNotSatisfied", message: "CRD is present but the Established condition is False" };
    return { status: "Present", message: "CRD is present and Established condition is true" };
  };
  const type = { group: "apiextensions.k8s.io", version: "v1", kind: "CustomResourceDefinition" };
  const statuses = crdsOf(csv).map(({ name, version }) => ({ ...type, name, ...judge(world.crd(name), version) }));
  return { met: statuses.every(({ status }) => status === "Present"), statuses };
}

function membership(csv: KubeObject, world: Surroundings): Step | undefined {
  const group = world.groups.at(-1);
  if (!group) return to("Failed", "NoOperatorGroup", "csv in namespace with no operatorgroups");
  if (!group.status) return {};
  const annotate = memberAnnotations(group);
  if (Object.entries(annotate).some(([key, value]) => csv.metadata.annotations?.[key] !== value)) return { annotate };
  if (world.groups.length > 1) {
    const message = "csv created in namespace with multiple operatorgroups, can't pick one automatically";
    return to("Failed", "TooManyOperatorGroups", message);
  }
  if (!group.status.namespaces?.length)
    return to("Failed", "NoTargetNamespaces", "no targetNamespaces are matched operatorgroups namespace selection");
  const refusal = unsupportedMode(csv, group.status.namespaces);
  if (refusal) return to("Failed", "UnsupportedOperatorGroup", refusal);
  return claimApis(ownedApis(csv), group, world);
}

function claimApis(apis: string[], group: KubeObject, world: Surroundings): Step | undefined {
  if (apis.length === 0) return undefined;
  const provided = providedApis(group);
  const claimed = apis.every((api) => provided.includes(api));
  if (!contested(apis, group, world.allGroups())) return claimed ? undefined : { provide: [...provided, ...apis] };
  if (claimed) return { provide: provided.filter((api) => !apis.includes(api)) };
  const conflict = to("Failed", "InterOperatorGroupOwnerConflict", "intersecting operatorgroups provide the same apis");
  return { ...conflict, act: "undeploy" };
}

const predecessorOf = (csv: KubeObject, { neighbours }: Surroundings) =>
  neighbours.find(({ metadata }) => metadata.name === csv.spec.replaces);
const successorOf = (csv: KubeObject, { neighbours }: Surroundings) =>
  neighbours.find(({ spec }) => spec.replaces === csv.metadata.name);

function health(world: Surroundings, phase: string, reason: string): Step {
  const trouble = world.trouble();
  if (!trouble) return to("Succeeded", "InstallSucceeded", "install strategy completed with no errors");
  if (trouble.kind === "timedOut") return to("Failed", "InstallCheckFailed", `install failed: ${trouble.message}`);
  return to(trouble.kind === "outdated" ? "InstallReady" : phase, reason, `installing: ${trouble.message}`);
}

const PHASES: Record<string, (csv: KubeObject, world: Surroundings) => Step> = {
  "": () => to("Pending", "RequirementsUnknown", "requirements not yet checked"),

  Pending(csv, world) {
    const { met, statuses } = requirementsOf(csv, world);
    if (!met) return to("Pending", "RequirementsNotMet", "one or more requirements couldn't be found", statuses);
    const predecessor = predecessorOf(csv, world);
    if (predecessor && predecessor.status?.phase !== "Replacing") return {};
    return to("InstallReady", "AllRequirementsMet", "all requirements found, attempting install", statuses);
  },

  InstallReady: () => ({
    act: "deploy",
    ...to("Installing", "InstallSucceeded", "waiting for install components to report healthy"),
  }),

  Installing(csv, world) {
    const step = health(world, "Installing", "InstallWaiting");
    if (step.to?.phase !== "Installing") return step;
    const againInMs = Date.parse(csv.status.lastTransitionTime) + INSTALL_TIMEOUT_MS - world.now;
    return againInMs > 0 ? { ...step, againInMs } : to("Failed", "InstallCheckFailed", "install timeout");
  },

  Succeeded(csv, world) {
    const successor = successorOf(csv, world);
    if (successor) return to("Replacing", "BeingReplaced", `being replaced by csv: ${successor.metadata.name}`);
    const { met, statuses } = requirementsOf(csv, world);
    if (!met) return to("Failed", "RequirementsNotMet", "requirements no longer met", statuses);
    return health(world, "Failed", "ComponentUnhealthy");
  },

  Failed(csv, world) {
    const recovery = GROUP_FAILURES[csv.status.reason];
    if (recovery) return to("Pending", "RequirementsUnknown", recovery);
    const { met, statuses } = requirementsOf(csv, world);
    if (!met) return to("Pending", "RequirementsNotMet", "requirements not met", statuses);
    return health(world, "Pending", "NeedsReinstall");
  },

  Replacing(csv, world) {
    if (predecessorOf(csv, world) || successorOf(csv, world)?.status?.phase !== "Succeeded") return {};
    const message = "has been replaced by a newer ClusterServiceVersion that has successfully installed.";
    return to("Deleting", "Replaced", message);
  },

  Deleting: () => ({ act: "delete" }),
};

export function nextStep(csv: KubeObject, world: Surroundings): Step {
  if (csv.status?.reason === "InstallComponentFailedNoRetry") return {};
  return membership(csv, world) ?? PHASES[csv.status?.phase ?? ""]?.(csv, world) ?? {};
}

/** The status after a move to `next`, which also goes into the history in `conditions`. */
export function moved(status: KubeObject, next: Phase, now: number): KubeObject {
  if (same(status, { ...status, ...next })) return status;
  const { phase, reason, message } = next;
  const lastUpdateTime = timestamp(now);
  const times = {
    lastUpdateTime,
    lastTransitionTime: phase === status.phase ? status.lastTransitionTime : lastUpdateTime,
  };
  const history = status.conditions ?? [];
  const repeated = phase === status.phase && reason === status.reason;
  const conditions = repeated ? history : [...history, { phase, reason, message, ...times }].slice(-HISTORY);
  return { ...status, ...next, ...times, conditions };
}
