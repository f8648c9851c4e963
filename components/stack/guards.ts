// The resources that stand between a stack and its deletions.
import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import type { Cluster, Preflight } from "../addon/cluster.ts";
import { DynamicResource } from "../addon/dynamic.ts";
import { type HolderRecord, nameOf, tasksOf } from "../addon/plan/holders.ts";
import { refusal } from "../base/findings.ts";
import { declareUnguarded, findRetained, type UnguardedObject, unguardedObjectsIn } from "./format-one.ts";
import type { ClusterIdentity } from "./identity.ts";
import { declareRemoval, GUARD_TIMEOUT_MS, holderTypes, judgeRemovals } from "./removals.ts";

/** A file that was cut short looks just like one that asks for nothing. */
function checkEmptied(preflight: Preflight, leaving: HolderRecord[], unguarded: UnguardedObject[]): void {
  const config = Object.keys(pulumi.runtime.allConfig()).filter((key) => !key.startsWith("pulumi:"));
  if (config.length > 0 || leaving.length + unguarded.length === 0) return;
  const cure =
    "Restore the stack file. To remove everything on purpose, run `pulumi destroy`, or state it with `keelson:releases: {}` under config.";
  preflight.report(refusal(`The stack has no config at all, so this run would remove every add-on. ${cure}`));
}

async function inspectRemovals(preflight: Preflight, cluster: Cluster, keptWhileDisabled: string[]) {
  const { owner, state } = cluster;
  const former = (await holderTypes()).map(async (type) => type.storedIn(await state));
  const isKeptNow = ({ addon, keep }: HolderRecord): boolean => !keep && keptWhileDisabled.includes(addon);
  const leaving = (await Promise.all(former))
    .flat()
    .filter(({ id }) => !cluster.holders.has(id))
    .map((record) => (isKeptNow(record) ? { ...record, keep: true, keptWhileDisabled: true } : record));
  const unguarded = unguardedObjectsIn(await state);
  checkEmptied(preflight, leaving, unguarded);
  const waits = [...tasksOf(await state, "manifests:Ready"), ...tasksOf(await state, "olm:CatalogWait")];
  const keepsUnguarded = waits.some(({ outputs }) => keptWhileDisabled.includes(String(outputs.label)));
  const plan = await preflight.plan([
    ...(await Promise.all(leaving.map((record) => declareRemoval(preflight, owner, record)))),
    declareUnguarded(owner, unguarded, keepsUnguarded),
  ]);
  const staying = [...cluster.holders.keys()];
  const { findings, planned } = await judgeRemovals(preflight, leaving, { owner, plan, staying });
  for (const { key, finding } of findings) preflight.reportFor(key, finding);
  return { planned, retained: await findRetained(preflight.client, plan, unguarded) };
}

class RetainedObject extends pulumi.CustomResource {}

/** Pulumi deletes by the options in the state, so these are declared for one more run, unchanged but retained. */
function retain(cluster: Cluster, objects: UnguardedObject[]): pulumi.Resource[] {
  const parents = new Map<string, pulumi.Resource>();
  return objects.map(({ urn, ref: { apiVersion, kind, name, namespace } }) => {
    const [component = "", type = ""] = urn.split("::")[2]?.split("$") ?? [];
    const parent = parents.get(component) ?? new pulumi.ComponentResource(component, "(retained)");
    parents.set(component, parent);
    const options = {
      parent,
      provider: cluster.provider,
      version: getVersion(),
      retainOnDelete: true,
      ignoreChanges: ["*"],
    };
    return new RetainedObject(type, nameOf(urn), { apiVersion, kind, metadata: { name, namespace } }, options);
  });
}

interface Guarded {
  keptWhileDisabled: string[];
  identity: ClusterIdentity;
  components: pulumi.Resource[];
}

/** `pulumi destroy` runs no program and deletes in reverse order, so its check must depend on everything. */
export function guardRemovals(cluster: Cluster, { keptWhileDisabled, identity, components }: Guarded): void {
  const found = cluster.inspect({ key: "keelson", allow: [] }, (preflight) =>
    inspectRemovals(preflight, cluster, keptWhileDisabled),
  );
  const common = { connection: cluster.connection, clusterId: identity.id, owner: cluster.owner };
  const inputs = {
    ...common,
    label: "keelson",
    timeoutMs: GUARD_TIMEOUT_MS,
    wait: true,
    allow: [],
    retained: found.then((seen) => seen?.retained.map(({ urn }) => urn) ?? []),
    planned: found.then((seen) =>
      seen && seen.planned.keep.length + seen.planned.unguarded.length > 0 ? seen.planned : undefined,
    ),
  };
  const everything = Promise.all([identity.confirmed, found]).then(([first, seen]) => [
    ...first,
    ...components,
    ...retain(cluster, seen?.retained ?? []),
  ]);
  const guard = new DynamicResource("stack", "RemovalGuard", "cluster", inputs, { dependsOn: everything });
  const holders = Promise.all(cluster.holders.values());
  new DynamicResource("stack", "DestroyGuard", "cluster", { ...common, holders }, { dependsOn: [guard] });
}
