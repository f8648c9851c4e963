// What can be said beforehand of an operator that has left the stack.

import { annotatedHolder } from "../../addon/annotations.ts";
import { type HolderRecord, type HolderType, type Removal, tasksOf } from "../../addon/plan/holders.ts";
import type { Declaration } from "../../addon/plan/plan.ts";
import { type Finding, warning } from "../../base/findings.ts";
import { hasStatus } from "../../kube/client.ts";
import type { KubeObject, ObjectRef, Reader } from "../../kube/types.ts";
import { customResourcesOf } from "../custom-resources.ts";
import { readNamespace, SUBSCRIPTION } from "../kinds.ts";
import { annotationOf } from "../rules/annotations.ts";
import { GUARD } from "../rules/decisions.ts";
import { checkRemoval } from "../rules/removal.ts";
import { installedCsv, isOperatorsOwn, subscriptionsTo } from "../rules/status.ts";

export interface OperatorRecord extends HolderRecord {
  namespace: string;
  package: string;
  allow: string[];
}

export function operatorRecord(rest: Omit<OperatorRecord, "type" | "id" | "deletesData">): OperatorRecord {
  return { type: "operator", id: `operator ${rest.namespace}/${rest.package}`, deletesData: false, ...rest };
}

function refOf({ apiVersion = "", kind = "", metadata: { name, namespace } }: KubeObject): ObjectRef {
  return { apiVersion, kind, name, namespace };
}

/** An operator holds its Subscription. `wanted` is the name of a new one, for an operator that stays in the stack. */
export async function declareOperator(
  read: Reader,
  owner: string,
  record: OperatorRecord,
  wanted?: string,
): Promise<Declaration> {
  const { namespace, addon, deletesData } = record;
  const subscriptions = await read.list(SUBSCRIPTION, { namespace });
  const [live] = subscriptionsTo({ subscriptions }, record.package, owner);
  const ref = refOf({ ...SUBSCRIPTION, metadata: { namespace, name: live?.metadata.name ?? wanted ?? "" } });
  const keep = record.keep || annotationOf(live).kept === true;
  return {
    holder: { id: record.id, addon, route: "prune", keep, deletesData },
    before: live && (!wanted || isOperatorsOwn(owner, live)) ? [ref] : [],
    after: wanted ? [ref] : [],
    readOwnership: async (_read, found) =>
      isOperatorsOwn(owner, found) ? {} : { takenBy: annotatedHolder(found, owner) ?? "whoever subscribed to it" },
  };
}

async function inspectRemoval(
  read: Reader,
  record: OperatorRecord,
  { owner, plan, staying }: Removal,
): Promise<Finding[]> {
  // Installed elsewhere, the package may yet come to serve the custom resources.
  const moves = staying.some((id) => id.startsWith("operator ") && id.endsWith(`/${record.package}`));
  if (!plan.droppedBy(record.id).some(({ fate }) => fate === "deleted")) return [];
  const ns = await readNamespace(read, record.namespace);
  const [subscription] = subscriptionsTo(ns, record.package, owner);
  const csv = subscription && installedCsv(ns, subscription);
  if (!csv) return [];
  try {
    const guarded = record.allow.includes(GUARD.customResources) ? [] : await customResourcesOf(read, csv);
    const remaining = guarded.filter((each) => !plan.of(refOf(each)).some(({ fate }) => fate === "deleted"));
    return checkRemoval(record.package, ns, csv, remaining, moves);
  } catch (error) {
    // A preview's credentials need not reach every operator's kinds.
    if (!hasStatus(error, 403)) throw error;
    return [
      ...checkRemoval(record.package, ns, csv, [], moves),
      warning(`This account may not list the custom resources of ${csv.metadata.name}.`),
    ];
  }
}

export const OPERATOR_HOLDER: HolderType<OperatorRecord> = {
  type: "operator",
  // Whether it is kept stands on its Subscription.
  storedIn: (resources) =>
    tasksOf(resources, "olm:Owner").map(({ outputs }) => {
      const { label, namespace, package: name, allow } = outputs as unknown as OperatorRecord & { label: string };
      return operatorRecord({ addon: label, namespace, package: name, allow, keep: false });
    }),
  declareRemoval: declareOperator,
  inspectRemoval,
};
