import { isPodReady, judgeRollout } from "../kube/rollout.ts";
import { failed, ready, type Verdict, waiting } from "../kube/verdict.ts";
import { type LiveControllers, nodesOf, ownerOf, type Pod } from "./controllers.ts";
import { counted, listed } from "./wording.ts";

/** A DaemonSet adopts what it selects within moments of its creation. */
const ADOPTION_GRACE_MS = 30_000;

/** Ready when the pods themselves say so: one on a node, owned, made from the current template, and ready. */
export function judgeControllers({ daemonSets, pods }: LiveControllers, outdated: Pod[]): Verdict {
  const ownerless = pods.filter((pod) => ownerOf(pod) === undefined && !pod.metadata.deletionTimestamp);
  if (ownerless.length > 0) {
    const message =
      `No DaemonSet owns the controller pods on ${listed(nodesOf(ownerless))}. ` +
      "Run `pulumi up` again to hand them over, or delete them.";
    return failed(message, ADOPTION_GRACE_MS);
  }
  if (outdated.length > 0) {
    return waiting(`${counted(outdated.length, "old controller")} still to replace, on ${listed(nodesOf(outdated))}`);
  }
  const behind = daemonSets.map(judgeRollout).find(({ state }) => state !== "ready");
  if (behind) return behind;
  const doubled = [...Map.groupBy(pods, ({ spec }) => spec.nodeName).values()].filter((each) => each.length > 1).flat();
  if (nodesOf(doubled).length > 0) return waiting(`Two controllers run on ${listed(nodesOf(doubled))}`);
  const unready = pods.filter((pod) => !isPodReady(pod));
  return unready.length > 0 ? waiting(`Controller pods are not ready: ${listed(unready)}`) : ready();
}
