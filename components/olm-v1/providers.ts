import { defineTask } from "../wait/task.ts";
import { CLUSTER_CATALOG } from "./kinds.ts";
import { judgeCatalog } from "./rules/status.ts";

export { ExtensionInstall } from "./tasks/install.ts";
export { ExtensionOwner } from "./tasks/removal.ts";

export const ClusterCatalogWait = defineTask<{ name: string }>({
  judge: async ({ name }, read) => judgeCatalog(name, await read.get(CLUSTER_CATALOG, { name })),
});
