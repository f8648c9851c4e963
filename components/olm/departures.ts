// What can be said beforehand of an operator that has left the stack.
import { type Finding, warning } from "../common/findings.ts";
import { hasStatus } from "../kube/client.ts";
import { annotatedHolder } from "../kube/ownership.ts";
import type { KubeObject, ObjectRef, Reader } from "../kube/types.ts";
import { holderId, type OperatorRecord } from "../plan/holders.ts";
import type { Declaration, ObjectPlan } from "../plan/plan.ts";
import { customResourcesOf } from "./custom-resources.ts";
import { GUARD } from "./guards.ts";
import { readScene, SUBSCRIPTION } from "./kinds.ts";
import { marksOf } from "./rules/marks.ts";
import { foreseeRemoval } from "./rules/removal.ts";
import { installedCsv, isOperatorsOwn, subscriptionsTo } from "./rules/standing.ts";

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
  const keep = record.keep || marksOf(live).kept === true;
  return {
    holder: { id: holderId(record), addon, route: "prune", keep, deletesData },
    before: live && (!wanted || isOperatorsOwn(owner, live)) ? [ref] : [],
    after: wanted ? [ref] : [],
    readMarks: async (_read, found) =>
      isOperatorsOwn(owner, found) ? {} : { takenBy: annotatedHolder(found, owner) ?? "whoever subscribed to it" },
  };
}

/** `moves`: the stack installs the package elsewhere, where it may yet come to serve the custom resources. */
export async function inspectDeparture(
  read: Reader,
  owner: string,
  { record, plan, moves }: { record: OperatorRecord; plan: ObjectPlan; moves: boolean },
): Promise<Finding[]> {
  if (!plan.droppedBy(holderId(record)).some(({ fate }) => fate === "deleted")) return [];
  const scene = await readScene(read, record.namespace);
  const [subscription] = subscriptionsTo(scene, record.package, owner);
  const csv = subscription && installedCsv(scene, subscription);
  if (!csv) return [];
  try {
    const guarded = record.allow.includes(GUARD.customResources) ? [] : await customResourcesOf(read, csv);
    const remaining = guarded.filter((each) => !plan.of(refOf(each)).some(({ fate }) => fate === "deleted"));
    return foreseeRemoval(record.package, scene, csv, remaining, moves);
  } catch (error) {
    // A preview's credentials need not reach every operator's kinds.
    if (!hasStatus(error, 403)) throw error;
    return [
      ...foreseeRemoval(record.package, scene, csv, [], moves),
      warning(`May not look for custom resources of ${csv.metadata.name}.`),
    ];
  }
}
