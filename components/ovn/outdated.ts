import type { Kind, Reader } from "../kube/types.ts";
import type { LiveControllers, Pod } from "./controllers.ts";
import { adoptedPods, outdatedPods, type Revision } from "./ready-rules.ts";

const CONTROLLER_REVISION: Kind<Revision> = {
  apiVersion: "apps/v1",
  kind: "ControllerRevision",
  plural: "controllerrevisions",
  namespaced: true,
};

/** The pods that a DaemonSet has adopted and not yet replaced. Where it has adopted none, this costs no request. */
export async function readOutdatedPods(read: Reader, { daemonSets, pods }: LiveControllers): Promise<Pod[]> {
  const adopters = daemonSets.filter((set) => adoptedPods(set, pods).length > 0);
  if (adopters.length === 0) return [];
  const query = { namespace: adopters[0]?.metadata.namespace, labels: { application: "ovn" } };
  const revisions = await read.list(CONTROLLER_REVISION, query);
  return adopters.flatMap((set) => outdatedPods(set, pods, revisions));
}
