import { OWNER_ANNOTATION } from "../../addon/annotations.ts";
import type { CsvDescription, NamespaceState, OperatorGroup } from "../kinds.ts";
import { act, type Decision, fail, READY } from "./decisions.ts";
import { abandonedIn, isGenerated, isOperatorsOwn, isOwnedBy } from "./status.ts";

const GROUP_GRACE_MS = 10_000;

/** What the stack wants of a namespace. No `targets` means all namespaces. */
export interface GroupGoal {
  owner: string;
  namespace: string;
  name: string;
  targets: string[];
  /** The platform provides the group, and would add its own beside ours. */
  provided: boolean;
  packages: string[];
  /** The names of their Subscriptions. An abandoned one of such a name is edited by its successor, not deleted. */
  subscriptions: string[];
}

export function asSet(names: readonly string[] = []): string[] {
  return [...new Set(names)].filter((name) => name !== "").sort();
}

export function isSameSet(a: readonly string[] | undefined, b: readonly string[] | undefined): boolean {
  return asSet(a).join() === asSet(b).join();
}

/** None means all namespaces. Undefined: a group that serves no namespace at all. */
export function targetsOf({ spec, status }: OperatorGroup): string[] | undefined {
  if (spec?.targetNamespaces?.includes("")) return undefined;
  if (spec?.targetNamespaces?.length) return asSet(spec.targetNamespaces);
  const { matchLabels = {}, matchExpressions = [] } = spec?.selector ?? {};
  if (Object.keys(matchLabels).length + matchExpressions.length === 0) return [];
  return status?.namespaces?.length ? asSet(status.namespaces) : undefined;
}

export function targetsText(targets: readonly string[] | undefined): string {
  if (targets === undefined) return "no namespace";
  return targets.length === 0 ? "all namespaces" : targets.join(", ");
}

export function overlap(a: readonly string[], b: readonly string[]): boolean {
  return a.length === 0 || b.length === 0 || a.some((name) => b.includes(name));
}

/** With no group or several, OLM ignores a namespace's Subscriptions without a word. */
export function groupCountFault({ namespace, groups }: NamespaceState): Decision | undefined {
  if (groups.length === 1) return undefined;
  const names = groups.map(({ metadata }) => metadata.name).join(", ");
  const message =
    groups.length === 0
      ? `Namespace ${namespace} has no OperatorGroup, so OLM ignores it. Run pulumi up again; in openshift-operators, restore global-operators.`
      : `Namespace ${namespace} has ${groups.length} OperatorGroups (${names}), and OLM needs exactly one. Delete the others: kubectl -n ${namespace} delete operatorgroup <name>`;
  return fail(message, GROUP_GRACE_MS);
}

function newGroup({ owner, namespace, name, targets }: GroupGoal): OperatorGroup {
  return {
    metadata: { name, namespace, annotations: { [OWNER_ANNOTATION]: owner } },
    spec: targets.length > 0 ? { targetNamespaces: targets } : {},
  };
}

/** Makes the group, reuses one with the same targets, and changes only one that serves nobody but this stack. */
export function judgeGroup(goal: GroupGoal, ns: NamespaceState): Decision {
  const { owner, namespace, targets } = goal;
  const [group] = ns.groups;
  if (!group && !goal.provided) {
    return act(`creating OperatorGroup ${namespace}/${goal.name}`, { do: "createGroup", group: newGroup(goal) });
  }
  const miscount = groupCountFault(ns);
  if (miscount || !group) return miscount ?? READY;
  const live = targetsOf(group);
  if (live && isSameSet(live, targets)) return READY;

  const title = `OperatorGroup ${namespace}/${group.metadata.name}`;
  const foreign = ns.subscriptions.filter((each) => !isOwnedBy(owner, each) && !isGenerated(each));
  if (isOperatorsOwn(owner, group) && foreign.length === 0) {
    return act(`pointing ${title} at ${targetsText(targets)}`, { do: "retarget", group, targets });
  }
  const why = isOperatorsOwn(owner, group)
    ? `It also serves ${foreign.map(({ spec }) => spec.name).join(", ")}`
    : "No operator of this stack made it";
  const cure = live ? `Set targetNamespaces: [${live.join(", ")}]` : "Correct the group";
  return fail(
    `${title} targets ${targetsText(live)}, but the stack asks for ${targetsText(targets)}. ${why}, so it is left alone. ${cure}, or use another namespace.`,
  );
}

/** The group, and then the way cleared for the stack's Subscriptions. */
export function judgeNamespace(goal: GroupGoal, ns: NamespaceState): Decision {
  const abandoned = abandonedIn(ns, goal.owner, goal.packages);
  const subscription = abandoned.find(({ metadata }) => !goal.subscriptions.includes(metadata.name));
  if (!subscription) return judgeGroup(goal, ns);
  const message = `deleting Subscription ${subscription.metadata.name}, which has left the stack and would block ${goal.namespace}`;
  return act(message, { do: "unsubscribe", subscription });
}

export function judgeGroupRemoval({ owner, namespace }: GroupGoal, ns: NamespaceState): Decision {
  const group = ns.groups.find((each) => isOperatorsOwn(owner, each));
  if (!group || ns.subscriptions.length + ns.csvs.length > 0) return READY;
  return act(`deleting OperatorGroup ${namespace}/${group.metadata.name}`, { do: "deleteGroup", group });
}

const MODE_CURES: Record<string, (namespace: string) => string> = {
  AllNamespaces: () => "[]",
  OwnNamespace: (namespace) => `[${namespace}]`,
  SingleNamespace: () => "[<one other namespace>]",
  MultiNamespace: () => "[<several namespaces>]",
};

function modesNeeded(namespace: string, targets: readonly string[]): string[] {
  if (targets.length === 0) return ["AllNamespaces"];
  const own = targets.includes(namespace);
  if (targets.length === 1) return [own ? "OwnNamespace" : "SingleNamespace"];
  return own ? ["MultiNamespace", "OwnNamespace"] : ["MultiNamespace"];
}

/** Why an operator cannot serve these targets, with those that it can. */
export function modeFault(
  description: CsvDescription | undefined,
  namespace: string,
  targets: readonly string[],
): string | undefined {
  if (!description?.installModes?.length) return undefined;
  const supported = description.installModes.filter((mode) => mode.supported).map((mode) => mode.type);
  const missing = modesNeeded(namespace, targets).find((mode) => !supported.includes(mode));
  if (!missing) return undefined;
  const choices = supported.map((mode) => `${MODE_CURES[mode]?.(namespace) ?? "…"} (${mode})`);
  return `does not support install mode ${missing}, which serving ${targetsText(targets)} needs. Set targetNamespaces to ${choices.join(" or ")}.`;
}
