// The resources that stand between a stack and its deletions.
import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import { DynamicResource } from "../common/dynamic.ts";
import { refusal } from "../common/findings.ts";
import type { Cluster, Look } from "../kube/cluster.ts";
import type { HolderRecord } from "../plan/holders.ts";
import { nameOf, tasksOf, type UnguardedObject, unguardedObjectsIn } from "../plan/state.ts";
import { declareUnguarded, findRetained } from "./format-one.ts";
import type { ClusterIdentity } from "./identity.ts";
import type { Stack } from "./load.ts";
import { declareRemoval, GUARD_TIMEOUT_MS, judgeRemovals } from "./removals.ts";

/** A file that was cut short looks just like one that asks for nothing. */
function checkEmptied(look: Look, leaving: HolderRecord[], unguarded: UnguardedObject[]): void {
  const config = Object.keys(pulumi.runtime.allConfig()).filter((key) => !key.startsWith("pulumi:"));
  if (config.length > 0 || leaving.length + unguarded.length === 0) return;
  const cure =
    "Restore the stack file. To remove everything on purpose, run `pulumi destroy`, or state it with `keelson:releases: {}` under config.";
  look.report(refusal(`The stack has no config at all, so this run would remove every add-on. ${cure}`));
}

async function inspectRemovals(look: Look, cluster: Cluster, stack: Stack) {
  const { owner, state } = cluster;
  const former = [...(await cluster.formerHolders)];
  const leaving = former
    .filter(([id]) => !cluster.holders.has(id))
    .map(([, record]) =>
      stack.keptWhileDisabled.includes(record.addon) && !record.keep
        ? { ...record, keep: true, keptLate: true }
        : record,
    );
  const unguarded = unguardedObjectsIn(await state);
  checkEmptied(look, leaving, unguarded);
  const waits = [...tasksOf(await state, "manifests:Ready"), ...tasksOf(await state, "olm:CatalogWait")];
  const keepsUnguarded = waits.some(({ outputs }) => stack.keptWhileDisabled.includes(String(outputs.label)));
  const plan = await look.plan([
    ...(await Promise.all(leaving.map((record) => declareRemoval(look, owner, record)))),
    declareUnguarded(owner, unguarded, keepsUnguarded),
  ]);
  const packages = stack.addons.flatMap(({ section, name, spec }) =>
    section === "operators" ? (spec.package ?? name) : [],
  );
  const { findings, orders } = await judgeRemovals(look, leaving, { owner, plan, packages });
  for (const { key, finding } of findings) look.reportFor(key, finding);
  return { orders, retained: await findRetained(look.client, plan, unguarded) };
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
  stack: Stack;
  identity: ClusterIdentity;
  components: pulumi.Resource[];
}

/** `pulumi destroy` runs no program and deletes in reverse order, so its check must depend on everything. */
export function guardRemovals(cluster: Cluster, { stack, identity, components }: Guarded): void {
  const found = cluster.inspect({ key: "keelson", allow: [] }, (look) => inspectRemovals(look, cluster, stack));
  const common = { connection: cluster.connection, clusterId: identity.id, owner: cluster.owner };
  const inputs = {
    ...common,
    label: "keelson",
    timeoutMs: GUARD_TIMEOUT_MS,
    wait: true,
    allow: [],
    retained: found.then((seen) => seen?.retained.map(({ urn }) => urn) ?? []),
    orders: found.then((seen) =>
      seen && seen.orders.keep.length + seen.orders.unguarded.length > 0 ? seen.orders : undefined,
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
