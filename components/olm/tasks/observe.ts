// What a wait reads beside OLM's own objects. An operator at rest needs only its Deployments.
import { hasStatus } from "../../kube/client.ts";
import type { Reader } from "../../kube/types.ts";
import type { Memory } from "../../wait/task.ts";
import {
  CATALOG_SOURCE,
  JOB,
  listPackages,
  type NamespaceState,
  OPERATOR_DEPLOYMENT,
  type PackageManifest,
  registryPods,
  type Subscription,
  type UnpackJob,
} from "../kinds.ts";
import { COMPLETED, changeBefore } from "../rules/annotations.ts";
import { catalogState } from "../rules/catalog-health.ts";
import type { Goal } from "../rules/decisions.ts";
import type { Observed } from "../rules/install.ts";
import { type CatalogState, isServing } from "../rules/resolution.ts";
import { pendingCsv, subscriptionsTo, trueCondition } from "../rules/status.ts";
import { imageOf } from "../rules/unpacking.ts";

/** The package server cannot be watched. */
const ASK_EVERY_MS = 3000;

function catalogNamespaces({ namespace, subscriptions }: NamespaceState): string[] {
  return [...new Set([namespace, ...subscriptions.map(({ spec }) => spec.sourceNamespace)])];
}

/** Those that the namespace installs from, and any other that OLM's message is about. */
async function readCatalogs(read: Reader, ns: NamespaceState, said: string): Promise<CatalogState[]> {
  const near = catalogNamespaces(ns);
  const sources = (await read.list(CATALOG_SOURCE)).filter(
    ({ metadata: { name, namespace = "" } }) =>
      near.includes(namespace) || (said.includes(name) && said.includes(namespace)),
  );
  return Promise.all(
    sources.map(async (source) =>
      catalogState(source, isServing(source) ? [] : await registryPods(read, source.metadata), Date.now()),
    ),
  );
}

/** Not by label: older releases of OLM put none on their Jobs. */
async function readJobs(read: Reader, ns: NamespaceState): Promise<UnpackJob[]> {
  try {
    const lists = await Promise.all(catalogNamespaces(ns).map((namespace) => read.list(JOB, { namespace })));
    return lists.flat().filter(imageOf);
  } catch (error) {
    // A preview's account need not see them: its verdict is "not ready" either way.
    if (hasStatus(error, 403)) return [];
    throw error;
  }
}

async function readManifests(read: Reader, memory: Memory, { spec }: Subscription): Promise<PackageManifest[]> {
  const key = `package ${spec.sourceNamespace}/${spec.source}/${spec.name}`;
  const last = memory.get(key) as { at: number; found: PackageManifest[] } | undefined;
  if (last && Date.now() - last.at < ASK_EVERY_MS) return last.found;
  const listed = await listPackages(read, { name: spec.source, namespace: spec.sourceNamespace }, spec.name);
  const found = Array.isArray(listed) ? listed : [];
  memory.set(key, { at: Date.now(), found });
  return found;
}

export async function observe(
  goal: Goal,
  read: Reader,
  memory: Memory,
  ns: NamespaceState,
): Promise<Omit<Observed, "history">> {
  const [own] = subscriptionsTo(ns, goal.package, goal.owner);
  const [unresolved, failed, unpacking] = ["ResolutionFailed", "BundleUnpackFailed", "BundleUnpacking"].map(
    (type) => own && trueCondition(own, type),
  );
  const climbing = own && changeBefore(COMPLETED, own)?.head ? [own] : [];
  const [deployments, catalogs, jobs, manifests] = await Promise.all([
    read.list(OPERATOR_DEPLOYMENT, { namespace: ns.namespace }),
    unresolved ? readCatalogs(read, ns, unresolved.message ?? "") : [],
    failed || (own && unpacking && !pendingCsv(ns, own)) ? readJobs(read, ns) : [],
    Promise.all((failed ? ns.subscriptions : climbing).map((each) => readManifests(read, memory, each))),
  ]);
  return { ns, deployments, catalogs, jobs, manifests: manifests.flat() };
}
