// Moves each original CSV through its phases, runs its Deployments, and cleans up after it.
import { ApiError, type KubeObject } from "../../api.ts";
import { moved, nextStep, type Step, to } from "../rules/csv.ts";
import { deploymentsOf, troubleWith } from "../rules/deployment.ts";
import { isCopy, operatorLabel } from "../rules/objects.ts";
import { clusterRbacOf } from "../rules/plan.ts";
import { pathOf } from "../runtime/collection.ts";
import type { Sync, World } from "../runtime/world.ts";
import { provide } from "./groups.ts";

const FINALIZER = "operators.coreos.com/csv-cleanup";
const REDEPLOY_MS = 5_000;

async function undeploy(world: World, { metadata: { namespace, uid } }: KubeObject): Promise<void> {
  for (const deployment of world.deployments.in(namespace))
    if (deployment.metadata.ownerReferences?.some((owner: KubeObject) => owner.uid === uid))
      await world.deployments.remove(deployment);
}

async function cleanUp(world: World, csv: KubeObject): Promise<undefined> {
  const finalizers: string[] = csv.metadata.finalizers ?? [];
  if (!finalizers.includes(FINALIZER)) return;
  if (!finalizers.includes("orphan")) await undeploy(world, csv);
  for (const { apiVersion, kind, metadata } of clusterRbacOf(csv))
    await world.api.remove(pathOf({ apiVersion, plural: `${kind.toLowerCase()}s` }, undefined, metadata.name));
  await world.csvs.setMetadata(csv, { finalizers: finalizers.filter((each) => each !== FINALIZER) });
}

/** Gives the failure to report if the API server refuses a Deployment. */
async function deploy(world: World, deployments: KubeObject[]): Promise<Step | undefined> {
  const failsWith = (error: unknown, status: number): error is ApiError =>
    error instanceof ApiError && error.status === status;
  try {
    for (const deployment of deployments) {
      const { namespace, name } = deployment.metadata;
      if (world.deployments.get(namespace, name)) await world.deployments.replace(deployment);
      else
        await world.deployments
          .create(deployment)
          .catch((error) => (failsWith(error, 409) ? world.deployments.replace(deployment) : Promise.reject(error)));
    }
  } catch (error) {
    if (!failsWith(error, 422)) throw error;
    return to("Failed", "InstallComponentFailed", `install strategy failed: ${error.message}`);
  }
}

function missingMetadata({ metadata }: KubeObject, step: Step, subscription?: KubeObject): KubeObject | undefined {
  const { finalizers = [], labels = {} } = metadata;
  const label = subscription && operatorLabel(subscription);
  const changes = {
    annotations: step.annotate,
    finalizers: finalizers.includes(FINALIZER) ? undefined : [...finalizers, FINALIZER],
    labels: label && !(label in labels) ? { [label]: "" } : undefined,
  };
  return Object.values(changes).some(Boolean) ? changes : undefined;
}

/** Takes one step. The write that it makes brings the next. */
export const syncCsv: Sync = async (world, namespace, name) => {
  const csv = world.csvs.get(namespace, name);
  if (!csv || isCopy(csv)) return;
  if (csv.metadata.deletionTimestamp) return cleanUp(world, csv);
  const subscription = world.subscriptions.in(namespace).find(({ status }) => status?.installedCSV === name);
  const wanted = () => deploymentsOf(csv, subscription?.spec.config);
  const groups = world.groups.in(namespace);
  const step = nextStep(csv, {
    groups,
    neighbours: world.originalsIn(namespace).filter((other) => other !== csv),
    allGroups: () => world.groups.all(),
    crd: (crdName) => world.crds.get("", crdName),
    trouble: () =>
      wanted()
        .map((each) => troubleWith(each, world.deployments.get(namespace, each.metadata.name)))
        .find(Boolean),
    now: Date.now(),
  });
  const metadata = missingMetadata(csv, step, subscription);
  if (metadata) await world.csvs.setMetadata(csv, metadata);
  else if (step.provide && groups[0]) await provide(world, groups[0], step.provide);
  else return take(world, csv, step, wanted);
};

async function take(
  world: World,
  csv: KubeObject,
  step: Step,
  wanted: () => KubeObject[],
): Promise<number | undefined> {
  const { status = {} } = csv;
  // OLM would go round Failed, Pending and InstallReady as fast as it can; a pause keeps that from taking a core.
  const pauseMs = Date.parse(status.lastUpdateTime) + REDEPLOY_MS - Date.now();
  if (status.reason === "InstallComponentFailed" && pauseMs > 0) return pauseMs;
  if (step.act === "delete") await world.csvs.remove(csv);
  if (step.act === "undeploy") await undeploy(world, csv);
  const next = ((step.act === "deploy" && (await deploy(world, wanted()))) || step).to;
  const after = next ? moved(status, next, Date.now()) : status;
  if (after !== status) await world.csvs.setStatus(csv, after);
  return step.againInMs;
}
