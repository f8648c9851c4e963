import { isPodReady, judgeRollout } from "../kube/rollout.ts";
import { failed, ready, type Verdict, waiting } from "../kube/verdict.ts";
import { type LiveControllers, nodesOf, ownerOf, type Pod } from "./controllers.ts";
import { selects } from "./placement.ts";
import { counted, listed } from "./wording.ts";

/** Ready when the pods themselves say so: one on a node, owned, made from the current template, and ready. */
export function judgeControllers({ daemonSets, pods }: LiveControllers, outdated: Pod[]): Verdict {
  const ownerless = pods.filter((pod) => ownerOf(pod) === undefined && !pod.metadata.deletionTimestamp);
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
  const behind = daemonSets.map(judgeRollout).find(({ state }) => state !== "ready");
  if (behind) return behind;
  const doubled = [...Map.groupBy(pods, ({ spec }) => spec.nodeName).values()].filter((each) => each.length > 1).flat();
  if (nodesOf(doubled).length > 0) return waiting(`Two controllers run on ${listed(nodesOf(doubled))}`);
  const unready = pods.filter((pod) => !isPodReady(pod));
  return unready.length > 0 ? waiting(`Controller pods are not ready: ${listed(unready)}`) : ready();
}
