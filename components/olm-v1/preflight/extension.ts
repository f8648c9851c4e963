// An extension that stays in the stack: its findings, its part of the object plan, and the steps for its task.
import type { Cluster, Preflight } from "../../addon/cluster.ts";
import { notice, refusal } from "../../base/findings.ts";
import type { KubeObject } from "../../kube/types.ts";
import { noOlm, olmInStack } from "../../olm/install/in-stack.ts";
import { SUBSCRIPTION } from "../../olm/kinds.ts";
import { hasOwnPolicy } from "../crds.ts";
import {
  CLUSTER_CATALOG,
  CLUSTER_EXTENSION,
  CRD_METADATA,
  crdsOf,
  installedVersion,
  isDependent,
  refTo,
} from "../kinds.ts";
import { type Goal, isAsWanted, isExtensionsOwn, type Steps } from "../rules/extension.ts";
import { isExact } from "../rules/graph.ts";
import { judgeCatalog } from "../rules/status.ts";
import { type ExtensionRecord, extensionRef, holderOf } from "./removal.ts";
import { type Decision, decideSteps } from "./steps.ts";

/** What the task is told. With no steps it decides for itself, once the catalog is served. */
export interface Planned {
  steps?: Steps | undefined;
}

/** The image of each ClusterCatalog of the stack, by name. */
export const catalogsOf = (cluster: Cluster) => cluster.shared("ClusterCatalogs", () => new Map<string, string>());

async function comingCatalogs(preflight: Preflight, cluster: Cluster): Promise<string[]> {
  const live = new Map((await preflight.list(CLUSTER_CATALOG)).map((each) => [each.metadata.name, each]));
  const changes = ([name, image]: [string, string]) =>
    live.get(name)?.spec.source.image?.ref !== image || judgeCatalog(name, live.get(name)).state !== "ready";
  const installed = (olmInStack(cluster, "v1")?.objects ?? []).filter(({ kind }) => kind === CLUSTER_CATALOG.kind);
  return [
    ...[...catalogsOf(cluster)].filter(changes).map(([name]) => name),
    ...installed.map(({ metadata }) => metadata.name).filter((name) => !live.has(name)),
  ];
}

/** Gives the names of the CRDs that the plan lets the upgrade delete. */
async function enterPlan(
  preflight: Preflight,
  goal: Goal,
  record: ExtensionRecord,
  { dropped = [], migration, steps }: Decision,
): Promise<string[]> {
  const live = await preflight.get(CLUSTER_EXTENSION, goal);
  const crds = live ? (await crdsOf(preflight, live)).filter((crd) => isDependent(crd, live)) : [];
  const staying = crds.filter((crd) => !dropped.some(({ metadata }) => metadata.name === crd.metadata.name));
  const adopted = (steps?.adopts ?? []).map((name) => ({ metadata: { name } }));
  const refs = (objects: KubeObject[]) => [extensionRef(goal.name), ...objects.map((crd) => refTo(CRD_METADATA, crd))];
  // Listed here, the Subscription counts as handed over: its operator is not uninstalled, whatever resources remain.
  const subscription = migration?.subscription ? [refTo(SUBSCRIPTION, migration.subscription)] : [];
  const plan = await preflight.plan([
    {
      holder: holderOf(record, "upgrade"),
      before: live && isExtensionsOwn(goal.owner, live) ? refs(crds) : refs(crds).slice(1),
      after: [...refs([...staying, ...adopted]), ...subscription],
      async readOwnership(_read, crd) {
        if (hasOwnPolicy(crd)) return { keptBecause: "it is annotated helm.sh/resource-policy: keep" };
        return record.deletesData ? {} : { keptBecause: `${goal.package} ${steps?.versions.at(-1)} no longer has it` };
      },
    },
  ]);
  return plan.droppedBy(record.id).flatMap(({ fate, ref }) => (fate === "deleted" ? [ref.name] : []));
}

function announceUnchecked(goal: Goal, installed: string | undefined, catalog: string) {
  const to = isExact(goal.version) ? goal.version : `the newest version${goal.version ? ` in ${goal.version}` : ""}`;
  const operator = { package: goal.package, namespace: goal.namespace, from: installed ?? null, to };
  const checked = `It is checked against ${catalog} once that is served.`;
  if (installed === to) return [];
  return [
    notice(
      "operator",
      `${goal.package} is ${installed ? `upgraded from ${installed} to` : "installed at"} ${to}. ${checked}`,
      { operator },
    ),
  ];
}

/** Undefined when there is nothing to do. */
export async function inspectExtension(
  preflight: Preflight,
  cluster: Cluster,
  goal: Goal,
  record: ExtensionRecord,
): Promise<Planned | undefined> {
  const hasOlm = await preflight.client.serves(CLUSTER_EXTENSION);
  if (!hasOlm && !olmInStack(cluster, "v1")) return void preflight.report(refusal(noOlm("v1")));
  if ([...cluster.holders.keys()].some((id) => id.startsWith("operator ") && id.endsWith(`/${goal.package}`)))
    return void preflight.report(
      refusal(`An operator of this stack installs ${goal.package} with OLM v0. Keep one of the two.`),
    );

  const decision = await decideSteps(preflight, goal, { coming: await comingCatalogs(preflight, cluster) });
  const live = await preflight.get(CLUSTER_EXTENSION, goal);
  const { awaits, migration } = decision;
  preflight.report(...decision.findings);
  if (awaits && !migration)
    preflight.report(...announceUnchecked(goal, installedVersion(live), `ClusterCatalog ${awaits}`));
  const deletes = await enterPlan(preflight, goal, record, decision);
  if (!decision.steps) return {};
  const steps = { ...decision.steps, deletes };
  const [version = "", ...hops] = steps.versions;
  const isDone =
    live && hops.length === 0 && isAsWanted(goal, live, steps.catalog, version) && installedVersion(live) === version;
  if (
    !isDone &&
    hops.length === 0 &&
    live?.status?.install &&
    isExtensionsOwn(goal.owner, live) &&
    !live.metadata.deletionTimestamp
  )
    preflight.report(
      notice("object", `ClusterExtension ${goal.name} gets the stack's settings, and stays at ${version}.`),
    );
  // The task's own diff tells of an operator that is down.
  return isDone ? undefined : { steps };
}
