// Image bundles, which a Job must unpack into a ConfigMap before a plan can name their objects.
import type { KubeObject } from "../../api.ts";
import { PULLS } from "../knobs.ts";
import { conditionOf, holds, MANAGED, timestamp } from "../rules/objects.ts";
import { unpackedName } from "../rules/plan.ts";
import type { Install } from "../rules/resolver.ts";
import type { Condition } from "../rules/subscription.ts";
import { apply } from "../runtime/collection.ts";
import { UNPACK_LABEL, type World } from "../runtime/world.ts";

const UNPACKING = { type: "BundleUnpacking", reason: "UnpackingInProgress" };
const FAILURES: Record<string, { reason: string; message: string }> = {
  fail: { reason: "DeadlineExceeded", message: "Job was active longer than specified deadline" },
  crash: { reason: "BackoffLimitExceeded", message: "Job has reached the specified backoff limit" },
};
const ADVICE =
  "Auto-retry in ~5 min after job cleanup (TTL). Common causes: Missing ICSP (ppc64le/s390x/arm64), auth failure, invalid image. Manual retry: in the CatalogSource namespace, run `kubectl get jobs -l operatorframework.io/bundle-unpack-ref` and delete the specific failing job.";

async function startJob(world: World, install: Install): Promise<void> {
  const [name, namespace] = [unpackedName(install), install.catalog.namespace];
  const data = { manifests: JSON.stringify(install.bundle.manifests) };
  const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace, labels: MANAGED }, data };
  await world.limit(() => apply(world.api, "configmaps", configMap));
  const env = [{ name: "CONTAINER_IMAGE", value: install.bundle.image }];
  const pod = { restartPolicy: "Never", containers: [{ name: "extract", image: "images.invalid/opm", env }] };
  const job = await world.jobs.create({
    metadata: { name, namespace, labels: { ...MANAGED, [UNPACK_LABEL]: name } },
    // Kubernetes' own Job controller leaves it alone, so it has no pod, and the simulator writes its status.
    spec: { managedBy: "sandbox.keelson.dev/olm", template: { spec: pod } },
  });
  world.unpacking.set(job.metadata.uid, Date.now());
}

function endJob(world: World, job: KubeObject, failure?: { reason: string; message: string }) {
  const now = timestamp();
  const types = failure ? ["FailureTarget", "Failed"] : ["SuccessCriteriaMet", "Complete"];
  const conditions = types.map((type) => ({ type, status: "True", lastTransitionTime: now, ...failure }));
  return world.jobs.setStatus(job, { startTime: now, completionTime: failure ? undefined : now, conditions });
}

/** Gives the time that the Job still needs, or the Job once it has ended. */
async function runJob(world: World, install: Install): Promise<KubeObject | number> {
  const { bundle, catalog } = install;
  const job = world.jobs.get(catalog.namespace, unpackedName(install));
  if (!job) return startJob(world, install).then(() => 0);
  if (holds(job, "Complete") || holds(job, "Failed")) return job;
  const pulls = JSON.parse(world.sources.get(catalog.namespace, catalog.name)?.metadata.annotations?.[PULLS] ?? "{}");
  const takes = pulls[bundle.image] ?? bundle.unpack;
  if (takes === "never") return Number.POSITIVE_INFINITY;
  const leftMs = (world.unpacking.get(job.metadata.uid) ?? 0) + Number(takes) * 1000 - Date.now();
  return leftMs > 0 ? leftMs : endJob(world, job, FAILURES[takes]);
}

/** Gives what the Subscriptions should say meanwhile, or nothing once every bundle is unpacked. */
export async function unpack(
  world: World,
  installs: Install[],
): Promise<{ condition: Condition; againInMs?: number } | undefined> {
  const states = [];
  for (const install of installs.filter(({ bundle }) => bundle.image)) states.push(await runJob(world, install));
  const failure = states.map((each) => typeof each !== "number" && conditionOf(each, "Failed")).find(Boolean);
  const running = states.filter((each) => typeof each === "number");
  const soonest = Math.min(...running);
  const againInMs = Number.isFinite(soonest) ? soonest : undefined;
  if (!failure) return running.length > 0 ? { condition: UNPACKING, againInMs } : undefined;
  const message = `Bundle unpacking failed - ${failure.reason}: ${failure.message}. ${ADVICE}`;
  return { condition: { type: "BundleUnpackFailed", reason: "BundleUnpackFailed", message }, againInMs };
}
