// Which change wakes which controller. What is missing here is on purpose: it is why OLM's conditions go stale.
//
// Like OLM, the simulator has these quirks:
// - While all Subscriptions in a namespace are UpgradePending, edits to them do nothing.
// - Deleting a CSV or a catalog starts no resolution, so ResolutionFailed and AtLatestKnown outlive their cause until the
//   next edit, or the resync 15 minutes later.
// - A CSV can succeed before its Subscription names it, and an upgrade passes through "exists and is not referenced by a
//   subscription".
// - BundleUnpacking stays true while a plan waits, and BundleUnpackFailed while a deleted Job is retried.
// - Approving a plan before its status is written yields a second plan.
// - spec.config reaches a Deployment only once installedCSV names the CSV, and only while the Deployment is healthy.
// - Finished CSVs are copied into every target namespace, unless OLMConfig disables that.
import type { KubeObject, OnChange } from "../api.ts";
import { loadLayer, syncCatalog } from "./controllers/catalogs.ts";
import { reachesOut, syncCopies } from "./controllers/copies.ts";
import { syncCsv } from "./controllers/csvs.ts";
import { syncGroups } from "./controllers/groups.ts";
import { collectPlans, syncPlan } from "./controllers/plans.ts";
import { resolveNamespace } from "./controllers/resolution.ts";
import { syncSubscription } from "./controllers/subscriptions.ts";
import { DEFAULT_IMAGE, STALE_UPGRADES } from "./knobs.ts";
import { crdsOf } from "./rules/csv.ts";
import { providedApis, selectsByLabel } from "./rules/group.ts";
import { COPIED_FROM, holds, isCopy, same } from "./rules/objects.ts";
import type { Lanes } from "./runtime/lanes.ts";
import { CATALOG_LABEL, type Sync, type World } from "./runtime/world.ts";

/** OLM's two processes look at everything again after this long, which ends what is stale. */
const RESYNC_MS = { resolution: 15 * 60_000, csvs: 5 * 60_000 };

/** Like OLM's two processes, the two lanes of a namespace race each other. */
export const lanesOf = (namespace: string) => ({
  planning: `planning/${namespace}`,
  running: `running/${namespace}`,
  catalogs: "catalogs",
  copies: "copies",
});

type Wake = ReturnType<typeof wakers>;

function wakers(world: World, lanes: Lanes) {
  const waker =
    (lane: keyof ReturnType<typeof lanesOf>, sync: Sync) =>
    (namespace: string, name = "", delayMs = 0) =>
      lanes.add(
        lanesOf(namespace)[lane],
        `${sync.name} ${namespace}/${name}`,
        () => sync(world, namespace, name),
        delayMs,
      );
  const wake = {
    catalog: waker("catalogs", syncCatalog),
    layer: waker("catalogs", async function syncLayer(_, namespace, name) {
      const image = world.layers.get(namespace, name)?.data?.image;
      await loadLayer(world, namespace, name).finally(() => contentChanged(world, wake, image));
    }),
    resolution: waker("planning", resolveNamespace),
    plan: waker("planning", syncPlan),
    ownerlessPlans: waker("planning", collectPlans),
    subscription: waker("planning", async function syncAndResolve(_, namespace, name): Promise<undefined> {
      await syncSubscription(world, namespace, name);
      wake.resolution(namespace);
    }),
    groups: waker("running", syncGroups),
    csv: waker("running", syncCsv),
    copies: waker("copies", syncCopies),
    members(namespace: string, delayMs = 0): void {
      wake.groups(namespace, "", delayMs);
      for (const { metadata } of world.originalsIn(namespace)) wake.csv(namespace, metadata.name, delayMs);
    },
  };
  return wake;
}

const each = (objects: KubeObject[], wake: (namespace: string, name: string) => void) => {
  for (const { metadata } of objects) wake(metadata.namespace, metadata.name);
};

const originals = (world: World) => world.groups.all().flatMap(({ metadata }) => world.originalsIn(metadata.namespace));

/** The Subscriptions that see the catalogs of a namespace. */
const audienceOf = (world: World, namespace: string) =>
  namespace === world.layout.catalogNamespace ? world.subscriptions.all() : world.subscriptions.in(namespace);

/** Without an image, any catalog may have changed. */
function contentChanged(world: World, wake: Pick<Wake, "catalog" | "subscription">, image?: string): void {
  for (const { metadata, spec } of world.sources.all()) {
    if (image && spec.image !== image) continue;
    wake.catalog(metadata.namespace, metadata.name);
    each(audienceOf(world, metadata.namespace), wake.subscription);
  }
}

function planningTriggers(world: World, wake: Wake): void {
  world.layers.onChange = ({ metadata, data }, type, previous) => {
    if (type !== "MODIFIED" || !same(data, previous?.data)) wake.layer(metadata.namespace, metadata.name);
  };
  world.registryPods.onChange = ({ metadata }) => wake.catalog(metadata.namespace, metadata.labels[CATALOG_LABEL]);
  world.sources.onChange = ({ metadata: { namespace, name, uid } }, type) => {
    wake.catalog(namespace, name);
    if (type === "DELETED") world.connections.delete(uid);
    each(audienceOf(world, namespace), (...key) =>
      wake.subscription(...key, type === "DELETED" ? RESYNC_MS.resolution : 0),
    );
  };
  world.subscriptions.onChange = (subscription, type, previous) => {
    const { namespace, name } = subscription.metadata;
    if (type === "DELETED") wake.ownerlessPlans(namespace);
    wake.subscription(namespace, name);
    const bearing = (it?: KubeObject) => [it?.spec, it?.metadata.annotations, it?.status?.installedCSV];
    const installed = subscription.status?.installedCSV;
    if (installed && (type === "DELETED" || !same(bearing(subscription), bearing(previous))))
      wake.csv(namespace, installed);
  };
  world.plans.onChange = ({ metadata: { namespace, name, ownerReferences = [] } }, type) => {
    wake.plan(namespace, name);
    if (type === "ADDED") wake.ownerlessPlans(namespace);
    const concerned = ({ metadata, status }: KubeObject) =>
      ownerReferences.some(({ uid }: KubeObject) => uid === metadata.uid) ||
      (type !== "DELETED" && status?.installPlanRef?.name === name);
    each(world.subscriptions.in(namespace).filter(concerned), wake.subscription);
  };
}

function onCsvChange(world: World, wake: Wake): OnChange {
  return (csv, type, previous) => {
    const { namespace, name, labels } = csv.metadata;
    if (isCopy(csv)) {
      if (type === "DELETED") wake.copies(labels[COPIED_FROM], name);
      return;
    }
    if (reachesOut(csv) || (previous && reachesOut(previous))) wake.copies(namespace, name);
    if (type === "DELETED") {
      wake.members(namespace);
      // Real OLM usually gets past the end of an upgrade on the echoes of its own writes.
      const staysStale = world.namespaces.get("", namespace)?.metadata.annotations?.[STALE_UPGRADES] === "true";
      wake.resolution(namespace, "", csv.status?.phase === "Deleting" && !staysStale ? 0 : RESYNC_MS.resolution);
      return;
    }
    wake.groups(namespace);
    wake.csv(namespace, name);
    const inChain = ({ metadata, spec, status }: KubeObject) =>
      metadata.name === csv.spec.replaces || (spec.replaces === name && status?.phase === "Pending");
    each(world.originalsIn(namespace).filter(inChain), wake.csv);
  };
}

function runningTriggers(world: World, wake: Wake): void {
  world.csvs.onChange = onCsvChange(world, wake);
  world.deployments.onChange = ({ metadata }) => wake.csv(metadata.namespace, metadata.labels["olm.owner"]);
  world.groups.onChange = (group, type, previous = group) => {
    wake.resolution(group.metadata.namespace);
    wake.members(group.metadata.namespace, type === "DELETED" ? RESYNC_MS.csvs : 0);
    const apis = providedApis(previous);
    if (apis.length === 0 || (type !== "DELETED" && same([apis, previous.status], [providedApis(group), group.status])))
      return;
    each(
      originals(world).filter(({ status }) => status?.reason === "InterOperatorGroupOwnerConflict"),
      wake.csv,
    );
  };
  world.crds.onChange = (crd, type, previous) => {
    const bearing = (it?: KubeObject) => holds(it, "Established") && it?.metadata.generation;
    if (type !== "DELETED" && bearing(crd) === bearing(previous)) return;
    each(
      originals(world).filter((csv) => crdsOf(csv).some(({ name }) => name === crd.metadata.name)),
      wake.csv,
    );
  };
  const allCopies = () => each(originals(world).filter(reachesOut), wake.copies);
  world.configs.onChange = allCopies;
  world.namespaces.onChange = (_, type) => {
    for (const { metadata } of world.groups.all().filter(selectsByLabel)) wake.groups(metadata.namespace);
    if (type === "ADDED") allCopies();
  };
}

/** Starts the controllers on what exists. Gives the function to call when the catalog directories have changed. */
export function startControllers(world: World, lanes: Lanes): () => void {
  const wake = wakers(world, lanes);
  planningTriggers(world, wake);
  runningTriggers(world, wake);
  for (const collection of world.collections)
    for (const object of collection.all()) collection.onChange(object, "ADDED");
  return () => contentChanged(world, wake, DEFAULT_IMAGE);
}
