import { counted } from "../../base/words.ts";
import { CONTROLLER_REVISION } from "../../kube/kinds.ts";
import { selects } from "../../kube/placement.ts";
import type { KubeObject, Reader } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { judgeHealth } from "../../wait/health.ts";
import { nodeOf, unreachableNodes } from "../../wait/nodes.ts";
import { isPodReady, judgeRollout } from "../../wait/rollout.ts";
import { allOf, failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { isLeaving, type LiveControllers, listed, nodesOf, ownerOf, type Pod, type Workload } from "../controllers.ts";

const HASH_LABEL = "controller-revision-hash";

export interface Revision extends KubeObject {
  revision: number;
}

/** The pods of a DaemonSet that it did not make itself. */
export function adoptedPods({ metadata }: Workload, pods: Pod[]): Pod[] {
  return pods.filter(
    (pod) =>
      ownerOf(pod)?.uid === metadata.uid &&
      (pod.metadata.generateName !== `${metadata.name}-` ||
        (pod.metadata.creationTimestamp ?? "") < (metadata.creationTimestamp ?? "")),
  );
}

/**
 * The adopted pods that differ from the DaemonSet's template. Its counters may call them up to date.
 * Its own pods are not held to the hash, which a Kubernetes upgrade can change without any edit.
 */
export function outdatedPods(daemonSet: Workload, pods: Pod[], revisions: Revision[]): Pod[] {
  const [current] = revisions
    .filter((revision) => ownerOf(revision)?.uid === daemonSet.metadata.uid)
    .sort((a, b) => b.revision - a.revision);
  const hash = current?.metadata.labels?.[HASH_LABEL];
  return adoptedPods(daemonSet, pods).filter(({ metadata }) => metadata.labels?.[HASH_LABEL] !== hash);
}

/** Ready when the pods themselves say so: one on a node, owned, made from the current template, and ready. */
export function judgeControllers({ daemonSets, pods }: LiveControllers, outdated: Pod[], rollouts?: Verdict): Verdict {
  const ownerless = pods.filter((pod) => ownerOf(pod) === undefined && !isLeaving(pod));
  const stray = ownerless.filter(
    ({ metadata }) => !daemonSets.some(({ spec }) => selects(spec.selector, metadata.labels)),
  );
  if (stray.length > 0) {
    return failed(
      `No DaemonSet owns the controller pods on ${listed(nodesOf(stray))}. Run \`pulumi up\` to hand them over, or delete them.`,
    );
  }
  if (ownerless.length > 0) return waiting(`The controller pods on ${listed(nodesOf(ownerless))} are being adopted`);
  if (outdated.length > 0) {
    return waiting(`${counted(outdated.length, "old controller")} still to replace, on ${listed(nodesOf(outdated))}`);
  }
  const behind = (rollouts ? [rollouts] : daemonSets.map(judgeRollout)).find(({ state }) => state !== "ready");
  if (behind) return behind;
  const doubled = [...Map.groupBy(pods, ({ spec }) => spec.nodeName).values()].filter((each) => each.length > 1).flat();
  if (nodesOf(doubled).length > 0) return waiting(`Two controllers run on ${listed(nodesOf(doubled))}`);
  const unready = pods.filter((pod) => !isPodReady(pod));
  return unready.length > 0 ? waiting(`Controller pods are not ready: ${listed(unready)}`) : ready();
}

/** The same for the reachable nodes, with a warning that names the others. */
export async function judgeReachableControllers(read: View, live: LiveControllers, outdated: Pod[]): Promise<Verdict> {
  const strict = judgeControllers(live, outdated);
  const down = strict.state === "ready" ? new Set() : await unreachableNodes(read);
  if (down.size === 0) return strict;
  const isReachable = (pod: Pod): boolean => !down.has(nodeOf(pod));
  const rollouts = allOf(await Promise.all(live.daemonSets.map((set) => judgeHealth(read, set))));
  const reachable = { ...live, pods: live.pods.filter(isReachable) };
  const verdict = judgeControllers(reachable, outdated.filter(isReachable), rollouts);
  const leftOut = listed([
    ...new Set(live.pods.filter((pod) => !isReachable(pod)).flatMap((pod) => nodeOf(pod) ?? [])),
  ]);
  if (verdict.state !== "ready" || leftOut === "") return verdict;
  return { ...verdict, warnings: [`The controller is ready except on unreachable nodes: ${leftOut}.`] };
}

/** The pods that a DaemonSet has adopted and not yet replaced. Where it has adopted none, this costs no request. */
export async function readOutdatedPods(read: Reader, { daemonSets, pods }: LiveControllers): Promise<Pod[]> {
  const adopters = daemonSets.filter((set) => adoptedPods(set, pods).length > 0);
  if (adopters.length === 0) return [];
  const query = { namespace: adopters[0]?.metadata.namespace, labels: { application: "ovn" } };
  const revisions = await read.list(CONTROLLER_REVISION, query);
  return adopters.flatMap((set) => outdatedPods(set, pods, revisions));
}
