// Carries out approved InstallPlans. What is installed is `status.plan`, whatever the spec lists.
import { ApiError, type KubeObject } from "../../api.ts";
import { hash, holds, MANAGED, ownerLabels, ownerReferenceTo, same, timestamp } from "../rules/objects.ts";
import { asInstalled, withRbac } from "../rules/plan.ts";
import { GENERATED_BY } from "../rules/subscription.ts";
import { apply } from "../runtime/collection.ts";
import type { Sync, World } from "../runtime/world.ts";

/** How long a step that the API server refuses is tried again before the plan fails. */
const PATIENCE_MS = { paced: 60_000, unpaced: 2_000 };
const APPLIED_HASH = "sandbox.keelson.dev/manifest-hash";

async function manifestOf(world: World, namespace: string, { kind, name, manifest }: KubeObject): Promise<KubeObject> {
  const given = JSON.parse(manifest);
  if (!given.catalogSourceName) return given;
  const unpacked = await world.api.get(`/api/v1/namespaces/${given.namespace}/configmaps/${given.name}`);
  const objects = withRbac(JSON.parse(unpacked?.data.manifests ?? "[]"), namespace);
  const object = objects.find((each) => each.kind === kind && each.metadata.name === name);
  if (!object) throw new ApiError(404, `error finding unpacked bundle configmap for ref ${given.name}`);
  return kind === "ClusterServiceVersion" ? asInstalled(object, given) : object;
}

async function ensureCrd(world: World, crd: KubeObject): Promise<string> {
  const current = world.crds.get("", crd.metadata.name);
  const annotations = { ...crd.metadata.annotations, [APPLIED_HASH]: hash(crd) };
  const metadata = { ...crd.metadata, annotations, resourceVersion: current?.metadata.resourceVersion };
  if (!current) await world.crds.create({ ...crd, metadata });
  else if (current.metadata.annotations?.[APPLIED_HASH] !== hash(crd)) await world.crds.replace({ ...crd, metadata });
  return holds(current, "Established") ? "Present" : "WaitingForApi";
}

const BUILT_IN: Record<string, KubeObject> = {
  ServiceAccount: { name: "serviceaccounts", namespaced: true },
  Role: { name: "roles", namespaced: true },
  RoleBinding: { name: "rolebindings", namespaced: true },
};

async function ensureOther(world: World, object: KubeObject, csv?: KubeObject): Promise<void> {
  const { apiVersion, kind } = object;
  const resource =
    BUILT_IN[kind] ??
    (await world.api.get(apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`))?.resources.find(
      (each: KubeObject) => each.kind === kind && !each.name.includes("/"),
    );
  if (!resource) throw new ApiError(404, `api-server resource not found installing ${kind} ${object.metadata.name}`);
  const metadata = {
    ...object.metadata,
    namespace: resource.namespaced ? object.metadata.namespace : undefined,
    labels: { ...object.metadata.labels, ...(csv && ownerLabels(csv)) },
    ownerReferences: csv && resource.namespaced ? [ownerReferenceTo(csv)] : undefined,
  };
  await world.limit(() => apply(world.api, resource.name, { ...object, metadata }));
}

/** Gives the step's new status. */
async function execute(world: World, plan: KubeObject, { resolving, resource }: KubeObject): Promise<string> {
  const { namespace, name: planName } = plan.metadata;
  const { status: _, ...manifest } = await manifestOf(world, namespace, resource);
  const metadata = { ...manifest.metadata, labels: { ...manifest.metadata.labels, ...MANAGED } };
  if (resource.kind === "CustomResourceDefinition") return ensureCrd(world, { ...manifest, metadata });
  const object = { ...manifest, metadata: { ...metadata, namespace } };
  if (resource.kind === "Subscription") object.metadata.annotations = { [GENERATED_BY]: planName };
  const collection = { ClusterServiceVersion: world.csvs, Subscription: world.subscriptions }[resource.kind as string];
  if (collection?.get(namespace, resource.name)) return "Present";
  await (collection ? collection.create(object) : ensureOther(world, object, world.csvs.get(namespace, resolving)));
  return "Created";
}

const isDone = ({ status }: KubeObject) => status === "Created" || status === "Present";

/** Updates `steps` as it goes. Gives the API server's refusal, if there is one. */
async function executeAll(world: World, plan: KubeObject, steps: KubeObject[]): Promise<ApiError | undefined> {
  try {
    for (const step of steps) if (!isDone(step)) step.status = await execute(world, plan, step);
  } catch (error) {
    if (error instanceof ApiError && error.status < 500 && error.status !== 409) return error;
    throw error;
  }
}

function installed(status: string, reason?: string, message?: string): KubeObject[] {
  const now = timestamp();
  return [{ type: "Installed", status, reason, message, lastTransitionTime: now, lastUpdateTime: now }];
}

function outcome(world: World, startTime: string, steps: KubeObject[], refusal?: ApiError): KubeObject {
  if (!refusal)
    return steps.every(isDone) ? { phase: "Complete", message: undefined, conditions: installed("True") } : {};
  const message = refusal.message.replace(/^\w+ \S+: \d+ /, "");
  // A step that is forbidden is tried for ever.
  if (refusal.status === 403 || Date.now() - Date.parse(startTime) < PATIENCE_MS[world.paced ? "paced" : "unpaced"])
    return { message: `retrying execution due to error: ${message}` };
  return { phase: "Failed", message, conditions: installed("False", "InstallComponentFailed", message) };
}

export const syncPlan: Sync = async (world, namespace, name) => {
  const plan = world.plans.get(namespace, name);
  if (!plan?.status?.plan?.length) return;
  const { status } = plan;
  if (status.phase === "RequiresApproval" && plan.spec.approved) {
    await world.plans.setStatus(plan, { ...status, phase: "Installing" });
    return;
  }
  if (status.phase !== "Installing") return;
  const steps = structuredClone(status.plan);
  const startTime = status.startTime ?? timestamp();
  const refusal = await executeAll(world, plan, steps);
  const next = { ...status, startTime, plan: steps, ...outcome(world, startTime, steps, refusal) };
  if (!same(next, status)) await world.plans.setStatus(plan, next);
  // It waits for a CRD, or tries a refused step again, and does so less often the longer that goes on.
  if (next.phase === "Installing") return Math.max(50, (Date.now() - Date.parse(startTime)) / 10);
};

/** The cluster's garbage collector would do this too, but only once it has noticed OLM's kinds. */
export const collectPlans: Sync = async (world, namespace) => {
  const lives = ({ name, uid }: KubeObject) => world.subscriptions.get(namespace, name)?.metadata.uid === uid;
  for (const plan of world.plans.in(namespace)) {
    const owners: KubeObject[] = plan.metadata.ownerReferences ?? [];
    if (owners.length > 0 && !owners.some(lives)) await world.plans.remove(plan);
  }
};
