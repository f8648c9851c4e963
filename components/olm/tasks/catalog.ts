import { POD, type Pod } from "../../kube/kinds.ts";
import type { Kind, Reader, Ref } from "../../kube/types.ts";
import { explainPods } from "../../wait/explain.ts";
import { defineTask } from "../../wait/task.ts";
import { CATALOG_SOURCE } from "../kinds.ts";
import { judgeCatalog } from "../rules/catalog-health.ts";
import { toVerdict } from "./perform.ts";

const CATALOG_LABEL = "olm.catalogSource";
const REGISTRY_POD: Kind<Pod> = { ...POD, watch: "cluster", selector: CATALOG_LABEL };

export function registryPods(read: Reader, { name, namespace }: Ref): Promise<Pod[]> {
  return read.list(REGISTRY_POD, { namespace, labels: { [CATALOG_LABEL]: name } });
}

export const CatalogWait = defineTask<{ name: string; namespace: string }>({
  async judge({ name, namespace }, read) {
    const ref = { name, namespace };
    return toVerdict(judgeCatalog(ref, await read.get(CATALOG_SOURCE, ref), await registryPods(read, ref)));
  },
  explain: async (ref, read) => explainPods(read, await registryPods(read, ref)),
});
