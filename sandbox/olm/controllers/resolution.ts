// Resolves a namespace: all its Subscriptions at once, into one plan or one failure that they all carry.
import { ApiError, type KubeObject, keyOf } from "../../api.ts";
import { LISTING } from "../knobs.ts";
import { timestamp } from "../rules/objects.ts";
import { nextGeneration, planFor, surplusPlans } from "../rules/plan.ts";
import { type Catalog, type Install, resolve } from "../rules/resolver.ts";
import {
  awaiting,
  type Condition,
  GENERATED_BY,
  waitsForPlan,
  withConditions,
  withCsvState,
} from "../rules/subscription.ts";
import type { Sync, World } from "../runtime/world.ts";
import { addressOf } from "./catalogs.ts";
import { saveStatus } from "./subscriptions.ts";
import { unpack } from "./unpacking.ts";

const UNPACK_CONDITIONS = ["BundleUnpacking", "BundleUnpackFailed"];
const FAILURES = ["ResolutionFailed", ...UNPACK_CONDITIONS];

const subscriptionsIn = (world: World, namespace: string) =>
  world.subscriptions.in(namespace).filter(({ spec }) => spec);

async function tellAll(
  world: World,
  namespace: string,
  conditions: Condition[],
  cleared?: string[],
): Promise<undefined> {
  for (const subscription of subscriptionsIn(world, namespace))
    await saveStatus(world, subscription, withConditions(subscription.status ?? {}, conditions, cleared));
}

function observed(world: World, { metadata, spec, status = {} }: KubeObject): KubeObject {
  const origin = !status.installPlanRef && world.plans.get(metadata.namespace, metadata.annotations?.[GENERATED_BY]);
  const current = origin ? awaiting(status, spec.startingCSV, origin) : status;
  return withCsvState(current, !!world.csvs.get(metadata.namespace, current.currentCSV));
}

/** One catalog that cannot be reached stops all resolution, whether or not anything uses it. */
function catalogsFor(world: World, namespace: string): Catalog[] | string {
  const catalogs = [];
  for (const source of world.sourcesFor(namespace)) {
    const packages = world.contentOf(source)?.packages;
    if (!packages) {
      const dial = `transport: Error while dialing: dial tcp ${addressOf(source)}: connect: connection refused`;
      const rpc = `rpc error: code = Unavailable desc = connection error: desc = "${dial}"`;
      return `error using catalogsource ${keyOf(source)}: failed to list bundles: ${rpc}`;
    }
    catalogs.push({
      name: source.metadata.name,
      namespace: source.metadata.namespace,
      priority: source.spec.priority,
      packages,
    });
  }
  return catalogs;
}

/** How long OLM still lists a catalog, without a word meanwhile; or its error, once it has tried for a minute twice. */
function listingOf(world: World, source: KubeObject): number | string {
  const seconds = Number(source.metadata.annotations?.[LISTING] ?? 0);
  if (!seconds) return 0;
  const key = `${source.metadata.uid} ${seconds}`;
  const began = world.listings.get(key) ?? Date.now();
  world.listings.set(key, began);
  const leftMs = Math.max(0, began + (seconds < 60 ? seconds : 120) * 1000 - Date.now());
  if (leftMs > 0 || seconds < 60) return leftMs;
  const rpc = "rpc error: code = DeadlineExceeded desc = context deadline exceeded";
  return `error using catalogsource ${keyOf(source)}: error encountered while listing bundles: ${rpc}`;
}

/** The plan and its status are two writes. An approval between them wastes the plan, as it does in OLM. */
async function createPlan(world: World, namespace: string, installs: Install[], subscriptions: KubeObject[]) {
  const generation = nextGeneration(subscriptions, world.plans.in(namespace));
  const { status, ...plan } = planFor(namespace, installs, subscriptions, generation);
  try {
    return await world.plans.setStatus(await world.plans.create(plan), status);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const message = `error ensuring InstallPlan: ${error.message}`;
    await tellAll(world, namespace, [{ type: "BundleUnpackFailed", reason: "EnsureInstallPlanFailed", message }]);
    throw error;
  }
}

/** Only a change of some `currentCSV` makes a plan. Only those Subscriptions refer to it, and keep their unpack conditions. */
async function planIfNew(world: World, namespace: string, installs: Install[], subscriptions: KubeObject[]) {
  const moves = installs.flatMap(({ subscription, bundle }) =>
    subscription && subscription.status?.currentCSV !== bundle.name ? [{ subscription, csv: bundle.name }] : [],
  );
  if (moves.length === 0) return [];
  const plan = await createPlan(world, namespace, installs, subscriptions);
  for (const { subscription, csv } of moves) {
    const status = withConditions(awaiting(subscription.status ?? {}, csv, plan), [], ["ResolutionFailed"]);
    const installPlanGeneration = plan.spec.generation;
    await world.subscriptions.forceStatus(subscription, { ...status, installPlanGeneration, lastUpdated: timestamp() });
  }
  return moves.map(({ subscription }) => subscription.metadata.name);
}

export const resolveNamespace: Sync = async (world, namespace) => {
  for (const plan of surplusPlans(world.plans.in(namespace))) await world.plans.remove(plan);
  const subscriptions = subscriptionsIn(world, namespace);
  // With no group, or several, OLM says nothing at all.
  if (world.groups.in(namespace).length !== 1) return;
  let changed = false;
  for (const each of subscriptions) changed = (await saveStatus(world, each, observed(world, each))) || changed;
  if (changed || subscriptions.every(waitsForPlan)) return;

  const fail = (reason: string, message: string) =>
    tellAll(world, namespace, [{ type: "ResolutionFailed", reason, message }]);
  const catalogs = catalogsFor(world, namespace);
  if (typeof catalogs === "string") return fail("ErrorPreventedResolution", catalogs);
  const slow = world
    .sourcesFor(namespace)
    .map((source) => listingOf(world, source))
    .find(Boolean);
  if (slow) return typeof slow === "string" ? fail("ErrorPreventedResolution", slow) : slow;
  const installs = resolve({ subscriptions, csvs: world.csvs.in(namespace), catalogs });
  if (typeof installs === "string") return fail("ConstraintsNotSatisfiable", installs);

  const delay = await unpack(world, installs);
  if (delay) {
    await tellAll(
      world,
      namespace,
      [delay.condition],
      delay.condition.type === "BundleUnpackFailed" ? UNPACK_CONDITIONS : [],
    );
    return delay.againInMs;
  }
  const moved = await planIfNew(world, namespace, installs, subscriptions);
  for (const each of subscriptionsIn(world, namespace).filter(({ metadata }) => !moved.includes(metadata.name)))
    await saveStatus(world, each, withConditions(each.status ?? {}, [], FAILURES));
  return undefined;
};
