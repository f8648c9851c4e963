// OLM unpacks each bundle's image with a Job. Its conditions name no bundle and outlive the Job, so the Jobs are asked.
import { refText } from "../../kube/types.ts";
import type { NamespaceState, PackageManifest, Subscription, UnpackJob } from "../kinds.ts";
import { bundlesIn } from "./bundles.ts";
import type { Obstacle } from "./decisions.ts";
import { channelOf, releasesOf } from "./package-manifests.ts";
import { installedCsv, trueCondition } from "./status.ts";

export interface Unpacking {
  ns: NamespaceState;
  jobs: UnpackJob[];
  manifests: PackageManifest[];
}

export function imageOf({ spec }: UnpackJob): string | undefined {
  return spec.template.spec.containers.flatMap(({ env = [] }) => env).find(({ name }) => name === "CONTAINER_IMAGE")
    ?.value;
}

export function outcomeOf({ status }: UnpackJob) {
  return status?.conditions?.find(({ type, status }) => status === "True" && ["Complete", "Failed"].includes(type));
}

const repositoryOf = (image: string): string => image.replace(/@.*/, "").replace(/:[^/]*$/, "");

/** All namespaces share a catalog's Jobs, and a Job names only its image. */
function subscriberTo(image: string, { ns, manifests }: Unpacking): Subscription | undefined {
  const repository = repositoryOf(image);
  const earlier = ns.plans.flatMap((plan) => {
    const lookup = plan.status?.bundleLookups?.find(({ path = "" }) => repositoryOf(path) === repository);
    return bundlesIn(plan).find(({ csv }) => csv === lookup?.identifier)?.package ?? [];
  });
  const listed = manifests.filter(({ status }) =>
    status.channels?.some(({ currentCSVDesc }) =>
      currentCSVDesc?.relatedImages?.some((other) => repositoryOf(other) === repository),
    ),
  );
  const byName = repository.replace(/.*\//, "").replace(/(-operator)?(-bundle|-metadata)?$/, "");
  const packages = [...earlier, ...listed.map(({ status }) => status.packageName), byName, `${byName}-operator`];
  return packages.map((name) => ns.subscriptions.find(({ spec }) => spec.name === name)).find(Boolean);
}

function bundleText(image: string, subscription: Subscription, { ns, manifests }: Unpacking): string {
  const { name, channel, startingCSV } = subscription.spec;
  const manifest = manifests.find(({ status }) => status.packageName === name);
  const releases = releasesOf(channelOf(manifest, channel));
  const tagged = releases.find(({ version }) => image.endsWith(`:${version}`) || image.endsWith(`:v${version}`));
  const installed = installedCsv(ns, subscription)?.metadata.name;
  const csv = tagged?.csv ?? (installed ? undefined : (startingCSV ?? releases[0]?.csv));
  if (csv) return `bundle ${csv}`;
  return installed ? `the bundle that follows ${installed}` : `the bundle of ${name}`;
}

function failureText(job: UnpackJob, own: Subscription, seen: Unpacking): string {
  const { name, namespace, labels } = job.metadata;
  const image = imageOf(job) ?? "";
  const subscriber = subscriberTo(image, seen);
  const bundle = subscriber ? bundleText(image, subscriber, seen) : "a bundle";
  const { reason, message } = outcomeOf(job) ?? {};
  const configMap = labels?.["operatorframework.io/bundle-unpack-ref"] ?? name;
  return [
    `OLM could not unpack ${bundle} from the image ${image}: Job ${refText(job.metadata)} failed (${reason}: ${message}).`,
    subscriber &&
      subscriber !== own &&
      `It belongs to the neighbour ${subscriber.spec.name}, but OLM plans nothing in ${seen.ns.namespace} without it.`,
    `Make the image pullable, then delete the failed Job and run pulumi up again: kubectl -n ${namespace} delete job/${name} configmap/${configMap}`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** This namespace's own, where any can be told. A dependency's bundle has no Subscription yet to be told by. */
function likeliest(jobs: UnpackJob[], seen: Unpacking): UnpackJob[] {
  const own = jobs.filter((job) => subscriberTo(imageOf(job) ?? "", seen));
  return own.length > 0 ? own : jobs;
}

export function unpackObstacle(own: Subscription, seen: Unpacking): Obstacle | undefined {
  const [failure, unpacking] = [trueCondition(own, "BundleUnpackFailed"), trueCondition(own, "BundleUnpacking")];
  if (failure?.reason === "EnsureInstallPlanFailed") return { nature: "transient", message: failure.message ?? "" };
  if (failure?.reason === "ErrorPreventedUnpacking") {
    const message = `OLM could not unpack a bundle: ${failure.message}\nThe bundle is broken: choose another version.`;
    return { nature: "lasting", message };
  }
  const running = seen.jobs.filter((job) => !outcomeOf(job));
  if (unpacking && running.length > 0) {
    const jobs = likeliest(running, seen).map((job) => `${imageOf(job)} (Job ${refText(job.metadata)})`);
    return { nature: "transient", message: `OLM is unpacking ${jobs.join(", ")}. ${unpacking.message ?? ""}`.trim() };
  }
  if (!failure) return undefined;
  // With a retry interval, OLM keeps the failed Jobs of an image beside its next attempt.
  const failed = [...Map.groupBy(seen.jobs, imageOf).values()]
    .filter((attempts) => attempts.every((job) => outcomeOf(job)?.type === "Failed"))
    .flatMap((attempts) => attempts.slice(-1));
  if (failed.length === 0)
    return { nature: "stale", message: `no unpack Job has failed, but OLM still says: ${failure.message}` };
  const texts = likeliest(failed, seen).map((job) => failureText(job, own, seen));
  return { nature: "lasting", message: texts.join("\n") };
}
