// The API server judges each dry run alone, so it passes objects that exceed a quota only together.
import { type Values, valueAt } from "../../base/values.ts";
import { hasStatus } from "../../kube/client.ts";
import { groupOf, type Kind, type KubeObject, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { parseQuantity } from "./changes.ts";
import type { Rejection } from "./rejection.ts";

const QUOTA: Kind = { apiVersion: "v1", kind: "ResourceQuota", plural: "resourcequotas", namespaced: true };

export interface Creation {
  kind: Kind;
  object: KubeObject;
}

function usageOf({ kind, object }: Creation): Record<string, number> {
  const group = groupOf(kind.apiVersion);
  if (group) return { [`count/${kind.plural}.${group}`]: 1 };
  const spec = (...path: string[]): unknown => valueAt(object, ["spec", ...path]);
  const storage = parseQuantity(spec("resources", "requests", "storage"));
  const ofClass = `${spec("storageClassName")}.storageclass.storage.k8s.io`;
  return {
    [kind.plural]: 1,
    [`count/${kind.plural}`]: 1,
    ...(spec("type") === "LoadBalancer" && { "services.loadbalancers": 1 }),
    ...(storage && {
      "requests.storage": storage,
      [`${ofClass}/requests.storage`]: storage,
      [`${ofClass}/persistentvolumeclaims`]: 1,
    }),
  };
}

function exceeding(quota: KubeObject, creations: Creation[]): [Creation, Rejection][] {
  const { hard = {}, used = {} } = (valueAt(quota, ["status"]) ?? {}) as Record<string, Values>;
  return Object.entries(hard).flatMap(([resource, limit]): [Creation, Rejection][] => {
    let left = Number(parseQuantity(limit)) - Number(parseQuantity(used[resource] ?? 0));
    const first = creations.find((creation) => {
      const usage = usageOf(creation)[resource] ?? 0;
      left -= usage;
      return usage > 0 && left < 0;
    });
    const message =
      `with the add-on's other new objects it exceeds ${resource} of ResourceQuota ${refText(quota.metadata)} ` +
      `(${used[resource] ?? 0} of ${limit} are used)`;
    return first ? [[first, { reason: "quota", fields: [], message }]] : [];
  });
}

/** For each quota that the creations exceed, the first that no longer fits. */
export async function exceedTogether(read: View, creations: Creation[]): Promise<Map<Creation, Rejection>> {
  const groups = [...Map.groupBy(creations, ({ object }) => object.metadata.namespace)];
  const found = groups.map(async ([namespace, group]) => {
    if (!namespace || group.length < 2) return [];
    const quotas = await read
      .list(QUOTA, { namespace })
      .catch((error) => (hasStatus(error, 403) ? [] : Promise.reject(error)));
    const isScoped = (quota: KubeObject) =>
      valueAt(quota, ["spec", "scopes"]) ?? valueAt(quota, ["spec", "scopeSelector"]);
    return quotas.filter((quota) => !isScoped(quota)).flatMap((quota) => exceeding(quota, group));
  });
  return new Map((await Promise.all(found)).flat());
}
