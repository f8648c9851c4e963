import { durationMs } from "../../common/schema.ts";
import type { Values } from "../../common/values.ts";
import type { Pod } from "../../kube/kinds.ts";
import { isPodReady, podTrouble } from "../../kube/rollout.ts";
import { type Ref, refText } from "../../kube/types.ts";
import type { CatalogSource } from "../kinds.ts";
import { type CatalogSpec, LAYOUTS } from "../schema.ts";
import { isBlank } from "./deployments.ts";
import { type CatalogState, connectionOf, isServing } from "./resolution.ts";
import { fail, READY, type Step, wait } from "./steps.ts";

/** A large index takes minutes to pull and load. */
const STARTUP_MS = 10 * 60_000;
/** A registry that hiccups is asked again within this time. */
const PULL_GRACE_MS = 20_000;
const STUCK = /ImagePull|ErrImage|InvalidImageName|CrashLoopBackOff|CreateContainer/;

export type Layout = (typeof LAYOUTS)[number];

/** A namespace that holds catalogs is better evidence than one that merely exists. */
export function layoutOf(namespaces: readonly string[], sources: CatalogSource[]): Layout | undefined {
  const present = LAYOUTS.filter(({ catalogNamespace }) => namespaces.includes(catalogNamespace));
  return (
    present.find((each) => sources.some(({ metadata }) => metadata.namespace === each.catalogNamespace)) ?? present[0]
  );
}

function stuckPod(pods: Pod[]): string | undefined {
  const pod = pods.find((each) => STUCK.test(podTrouble(each) ?? ""));
  return pod && `pod ${pod.metadata.name}: ${podTrouble(pod)}`;
}

export function catalogState(source: CatalogSource, pods: Pod[], now: number): CatalogState {
  const trouble = stuckPod(pods);
  const young = pods.some(({ metadata }) => now - Date.parse(metadata.creationTimestamp ?? "") < STARTUP_MS);
  return { source, trouble, starting: !isServing(source) && young && trouble === undefined };
}

function runs(image: string | undefined, { spec }: Pod): boolean {
  return [...spec.containers, ...(spec.initContainers ?? [])].some((container) => container.image === image);
}

/** After a change of image, READY is about the old pod until OLM has connected to the new one. */
export function judgeCatalog(ref: Ref, source: CatalogSource | undefined, pods: Pod[]): Step {
  const title = `CatalogSource ${refText(ref)}`;
  if (!source) return fail(`${title} is gone. Run pulumi up --refresh to restore it.`, 5000);
  const edited = (source.metadata.generation ?? 1) > 1;
  const current = pods.filter((pod) => !pod.metadata.deletionTimestamp && (!edited || runs(source.spec.image, pod)));
  const serving = current.filter(isPodReady);
  const trouble = serving.length === 0 && stuckPod(current);
  if (trouble) return fail(`${title} cannot start: ${trouble}. Check image and pullSecrets.`, PULL_GRACE_MS);
  if (!isServing(source)) return wait(`${title} is ${connectionOf(source)}`);
  if (!edited || pods.length === 0) return READY;
  if (serving.length === 0) return wait(`${title} has no ready pod of ${source.spec.image} yet`);
  const connected = source.status?.connectionState?.lastConnect;
  const reconnected = serving.some(({ metadata }) => !connected || connected >= (metadata.creationTimestamp ?? ""));
  return reconnected ? READY : wait(`OLM has not yet connected to the new pod of ${title}`);
}

type CatalogKeys = Pick<
  CatalogSpec,
  "image" | "pullSecrets" | "pollInterval" | "priority" | "displayName" | "publisher" | "podConfig"
>;

/** The stack file's keys for a live catalog. */
export function catalogKeys({ spec }: CatalogSource): Values {
  const keys = {
    image: spec.image,
    pullSecrets: spec.secrets,
    pollInterval: spec.updateStrategy?.registryPoll?.interval,
    priority: spec.priority,
    displayName: spec.displayName,
    publisher: spec.publisher,
    podConfig: spec.grpcPodConfig,
  };
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => !isBlank(value)));
}

/** What a live catalog has and the stack does not state. Taking it over could drop that. */
export function unstatedCatalogKeys(spec: CatalogKeys, live: CatalogSource): Values {
  const unstated = Object.entries(catalogKeys(live)).filter(([key]) => spec[key as keyof CatalogKeys] === undefined);
  return Object.fromEntries(unstated);
}

export function catalogSourceSpec(spec: CatalogKeys, live: CatalogSource | undefined): Values {
  // OLM writes 10m back as 10m0s, which is no edit.
  const before = live?.spec.updateStrategy?.registryPoll?.interval;
  const same = before && spec.pollInterval && durationMs(before) === durationMs(spec.pollInterval);
  const interval = same ? before : spec.pollInterval;
  return {
    sourceType: "grpc",
    image: spec.image,
    secrets: spec.pullSecrets,
    priority: spec.priority,
    displayName: spec.displayName,
    publisher: spec.publisher,
    grpcPodConfig: spec.podConfig,
    updateStrategy: interval && { registryPoll: { interval } },
  };
}
