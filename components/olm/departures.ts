import { type Finding, warning } from "../common/findings.ts";
import { hasStatus } from "../kube/client.ts";
import type { Reader } from "../kube/types.ts";
import { customResourcesOf } from "./custom-resources.ts";
import { readScene, SUBSCRIPTION, type Subscription } from "./kinds.ts";
import { marksOf } from "./rules/marks.ts";
import { foreseeRemoval } from "./rules/removal.ts";
import { installedCsv, isOwnedBy } from "./rules/standing.ts";

async function inspectDeparture(read: Reader, owner: string, subscription: Subscription): Promise<Finding[]> {
  const scene = await readScene(read, subscription.metadata.namespace ?? "");
  const csv = installedCsv(scene, subscription);
  if (!csv) return [];
  try {
    return foreseeRemoval(owner, scene, csv, await customResourcesOf(read, csv));
  } catch (error) {
    // A preview's credentials need not reach every operator's kinds.
    if (!hasStatus(error, 403)) throw error;
    return [
      ...foreseeRemoval(owner, scene, csv, []),
      warning(`May not look for custom resources of ${csv.metadata.name}.`),
    ];
  }
}

/** What can be said beforehand of the operators that have left the stack. `wanted` gives a namespace's packages. */
export async function inspectDepartures(
  read: Reader,
  owner: string,
  wanted: (namespace: string) => string[],
): Promise<Finding[]> {
  const leaving = (await read.list(SUBSCRIPTION)).filter(
    (each) =>
      isOwnedBy(owner, each) && !marksOf(each).kept && !wanted(each.metadata.namespace ?? "").includes(each.spec.name),
  );
  return (await Promise.all(leaving.map((each) => inspectDeparture(read, owner, each)))).flat();
}
