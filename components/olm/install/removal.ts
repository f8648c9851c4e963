// OLM is never removed from under what it manages. The preview says so, and the deletion looks again.
import { ADDON_ANNOTATION, KEEP_ANNOTATION, OWNER_ANNOTATION } from "../../addon/annotations.ts";
import { type HolderRecord, type HolderType, tasksOf } from "../../addon/plan/holders.ts";
import { refusal } from "../../base/findings.ts";
import { valueAt } from "../../base/values.ts";
import { DEPLOYMENT } from "../../kube/kinds.ts";
import { servedKind } from "../../kube/lookup.ts";
import type { KubeObject } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { heldByFinalizers } from "../../wait/explain.ts";
import { defineTask, type TaskInputs } from "../../wait/task.ts";
import { acting, failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { CSV, isCopy, SUBSCRIPTION } from "../kinds.ts";
import { csvsOfPackage } from "../rules/bundles.ts";
import type { Major } from "./in-stack.ts";
import { PRODUCTS } from "./products.ts";
import { inUseText, PACKAGE_SERVER, PACKAGES_API } from "./rules.ts";

export interface InstallRecord extends HolderRecord {
  major: Major;
}

export function installRecord(major: Major, keep: boolean): InstallRecord {
  const { title, section } = PRODUCTS[major];
  return { type: "olm", id: title, addon: `keelson:${section}`, major, keep, deletesData: false };
}

/** The operators or extensions that would be left. A CSV is named only where no Subscription stands for it. */
async function usersOf(read: View, major: Major, goes = (_: KubeObject) => false): Promise<KubeObject[]> {
  if (major === "v1") {
    const kind = await servedKind(read.client, { apiVersion: "olm.operatorframework.io/v1", kind: "ClusterExtension" });
    return (kind ? await read.list(kind) : []).filter((each) => !goes(each));
  }
  const [subscriptions, all] = await Promise.all([read.list(SUBSCRIPTION), read.list(CSV)]);
  const csvs = all.filter((csv) => !isCopy(csv) && csv.metadata.name !== PACKAGE_SERVER.name);
  const byNamespace = Map.groupBy(csvs, ({ metadata }) => metadata.namespace);
  const subscribed = new Set(
    subscriptions.flatMap((each) => {
      const { namespace = "" } = each.metadata;
      const ns = { namespace, csvs: byNamespace.get(namespace) ?? [], groups: [], plans: [], subscriptions: [] };
      return csvsOfPackage(ns, each.spec?.name, each);
    }),
  );
  return [...subscriptions.filter((each) => !goes(each)), ...csvs.filter((csv) => !subscribed.has(csv) && !goes(csv))];
}

/** Its objects are a holder of their own, as those of any manifests. This one holds none: it only refuses the removal. */
export const INSTALL_HOLDER: HolderType<InstallRecord> = {
  type: "olm",
  storedIn: (resources) =>
    tasksOf(resources, "olm:Uninstall").map(({ outputs }) =>
      installRecord(outputs.major as Major, outputs.keep === true),
    ),
  declareRemoval: async (_read, _owner, { id, addon, keep }) => ({
    holder: { id, addon, route: "prune", keep, deletesData: false },
    before: [],
    after: [],
    readOwnership: async () => ({}),
  }),
  async inspectRemoval(read, { addon, major }, { plan }) {
    if (!plan.droppedBy(addon).some(({ ref, fate }) => ref.kind === "Deployment" && fate === "deleted")) return [];
    const goes = ({ apiVersion = "", kind = "", metadata: { name, namespace } }: KubeObject) =>
      plan.of({ apiVersion, kind, name, namespace }).some(({ fate }) => fate === "deleted");
    const users = await usersOf(read, major, goes);
    return users.length > 0 ? [refusal(inUseText(PRODUCTS[major], users))] : [];
  },
};

function isToGo({ owner, label }: TaskInputs, object: KubeObject | undefined): object is KubeObject {
  const annotations = object?.metadata.annotations ?? {};
  return (
    annotations[OWNER_ANNOTATION] === owner && annotations[ADDON_ANNOTATION] === label && !annotations[KEEP_ANNOTATION]
  );
}

/** Left behind without its server, the APIService would keep every namespace of the cluster from being deleted. */
async function removePackageServer(inputs: TaskInputs, read: View, namespace: string): Promise<Verdict> {
  const csv = await read.get(CSV, { name: PACKAGE_SERVER.name, namespace });
  if (csv?.metadata.deletionTimestamp) return waiting(heldByFinalizers([csv]));
  if (csv && !isToGo(inputs, csv)) return ready();
  const kind = csv ? CSV : await servedKind(read.client, PACKAGES_API);
  const next = csv ?? (kind && (await read.get(kind, PACKAGES_API)));
  if (!kind || !next || (!csv && valueAt(next, ["spec", "service", "namespace"]) !== namespace)) return ready();
  const { metadata } = next;
  return acting(`deleting ${kind.kind} ${metadata.name}`, (client) =>
    client.remove(kind, metadata, { uid: metadata.uid }),
  );
}

/** Is created before OLM's objects, and deleted before their Inventory deletes them. */
export const Uninstall = defineTask<{ major: Major; namespace: string; keep: boolean }>({
  judge: async () => ready(),
  async remove(inputs, read) {
    const { major, namespace } = inputs;
    const product = PRODUCTS[major];
    if (!isToGo(inputs, await read.get(DEPLOYMENT, { name: product.controllers[0], namespace }))) return ready();
    const users = await usersOf(read, major);
    const staying = users.filter(({ metadata }) => !metadata.deletionTimestamp);
    if (staying.length > 0) return failed(inUseText(product, staying), 2000);
    if (users.length > 0) return waiting(heldByFinalizers(users));
    return major === "v0" ? removePackageServer(inputs, read, namespace) : ready();
  },
});
