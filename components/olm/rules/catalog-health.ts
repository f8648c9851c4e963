import type { Pod } from "../../kube/kinds.ts";
import { type Ref, refText } from "../../kube/types.ts";
import { isPodReady, podTrouble } from "../../wait/rollout.ts";
import type { CatalogSource } from "../kinds.ts";
import { type Decision, fail, LISTING_MS, READY, wait } from "./decisions.ts";
import { type CatalogState, connectionOf, isServing } from "./resolution.ts";

/** A large index takes minutes to pull and load. */
const STARTUP_MS = 10 * 60_000;
/** A registry that hiccups is asked again within this time. */
const PULL_GRACE_MS = 20_000;
const STUCK = /ImagePull|ErrImage|InvalidImageName|CrashLoopBackOff|CreateContainer/;

function stuckPod(pods: Pod[]): string | undefined {
  const pod = pods.find((each) => STUCK.test(podTrouble(each) ?? ""));
  return pod && `pod ${pod.metadata.name}: ${podTrouble(pod)}`;
}

/** Whether OLM and the package server may still be reading a catalog that they have connected to. */
export function isFresh({ status }: CatalogSource, now: number): boolean {
  return now - Date.parse(status?.connectionState?.lastConnect ?? "") < LISTING_MS;
}

export function catalogState(source: CatalogSource, pods: Pod[], now: number): CatalogState {
  const trouble = stuckPod(pods);
  const young = pods.some(({ metadata }) => now - Date.parse(metadata.creationTimestamp ?? "") < STARTUP_MS);
  return {
    source,
    trouble,
    fresh: isServing(source) && isFresh(source, now),
    starting: !isServing(source) && young && trouble === undefined,
  };
}

function runs(image: string | undefined, { spec }: Pod): boolean {
  return [...spec.containers, ...(spec.initContainers ?? [])].some((container) => container.image === image);
}

/** After a change of image, READY is about the old pod until OLM has connected to the new one. */
export function judgeCatalog(ref: Ref, source: CatalogSource | undefined, pods: Pod[]): Decision {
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
