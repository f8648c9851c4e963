import { DAEMON_SET, NODE } from "../../kube/kinds.ts";
import type { Kind, KubeObject, Reader } from "../../kube/types.ts";
import { explainWorkload } from "../../wait/explain.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import {
  CONTROLLER_POD,
  CONTROLLER_SET,
  type Controller,
  daemonSetsText,
  isLeaving,
  listed,
  readControllers,
  type Workload,
} from "../controllers.ts";
import {
  failureText,
  PULL_LABELS,
  type Pull,
  progressText,
  pullDaemonSet,
  pullProgress,
  pullsNeeded,
  shortImage,
  skippedNodes,
} from "../rules/pull.ts";
import { removeAll } from "./writes.ts";

interface PrePullInputs {
  namespace: string;
  controllers: Controller[];
  /** How long the kubelet may go on retrying a pull that fails. */
  patienceMs: number;
}

const SERVICE_ACCOUNT: Kind<KubeObject & { imagePullSecrets?: { name: string }[] }> = {
  apiVersion: "v1",
  kind: "ServiceAccount",
  plural: "serviceaccounts",
  namespaced: true,
};

/** In a wait's memory. Once the outcome is known, only the cleaning up is left. */
const OUTCOME = "outcome";

async function pullersFor(pulls: Controller[], namespace: string, read: Reader): Promise<Workload[]> {
  return Promise.all(
    pulls.map(async (pull) => {
      // Registry credentials are often put on the controller's account by hand.
      const account = await read.get(SERVICE_ACCOUNT, { namespace, name: pull.serviceAccount });
      const secrets = new Set([...pull.pullSecrets, ...(account?.imagePullSecrets ?? []).map(({ name }) => name)]);
      return pullDaemonSet({ ...pull, pullSecrets: [...secrets] }, namespace);
    }),
  );
}

function cleanUp(pullers: Workload[]): Verdict<never> {
  return acting(`Deleting ${daemonSetsText(pullers)}`, (client) =>
    removeAll(client, DAEMON_SET, pullers, "Background"),
  );
}

async function readPullers(read: Reader, namespace: string): Promise<Workload[]> {
  const found = await read.list(CONTROLLER_SET, { namespace, labels: PULL_LABELS });
  return found.filter((set) => !isLeaving(set));
}

/** The pulls that have failed for longer than they may. Each has its own clock. */
function givenUp(pulls: Pull[], patienceMs: number, memory: Map<string, unknown>): Pull[] {
  return pulls.filter(({ node, image, state }) => {
    if (state !== "failing") return state === "hopeless";
    const key = `failing ${node} ${image}`;
    if (!memory.has(key)) memory.set(key, Date.now());
    return Date.now() - Number(memory.get(key)) >= patienceMs;
  });
}

/** Puts the controller's new images on its nodes, with DaemonSets that live only as long as that takes. */
export const PrePull = defineTask<PrePullInputs>({
  mustFinish: true,
  async judge({ namespace, controllers, patienceMs }, read, memory) {
    const live = await readPullers(read, namespace);
    const outcome = memory.get(OUTCOME) as Verdict | undefined;
    const needed = outcome ? [] : pullsNeeded(controllers, await readControllers(read, namespace));
    const wanted = await pullersFor(needed, namespace, read);
    const isIn = (sets: Workload[], { metadata }: Workload): boolean =>
      sets.some((set) => set.metadata.name === metadata.name);

    const stale = live.filter((set) => !isIn(wanted, set));
    if (stale.length > 0) return cleanUp(stale);
    if (wanted.length === 0) return outcome ?? ready();
    const absent = wanted.filter((set) => !isIn(live, set));
    if (absent.length > 0) {
      const images = listed([...new Set(needed.flatMap((pull) => pull.images).map(shortImage))]);
      return acting(`Pulling ${images}`, (client) => Promise.all(absent.map((set) => client.create(DAEMON_SET, set))));
    }

    const [pods, nodes] = await Promise.all([
      read.list(CONTROLLER_POD, { namespace, labels: PULL_LABELS }),
      read.list(NODE),
    ]);
    const pulls = pullProgress(live, pods, nodes);
    const conclude = (message: string, verdict: Verdict): Verdict =>
      acting(message, async () => memory.set(OUTCOME, verdict));
    if (pulls.every(({ state }) => state === "done")) {
      const warnings = skippedNodes(
        needed.map(({ placement }) => placement),
        nodes,
      );
      return conclude(`The images are on every ${warnings.length > 0 ? "ready " : ""}node`, { ...ready(), warnings });
    }
    if (givenUp(pulls, patienceMs, memory).length === 0) return waiting(progressText(pulls));
    return conclude("Giving up on the pull", failed(failureText(pulls.filter(({ reason }) => reason !== undefined))));
  },
  async explain({ namespace }, read) {
    const pullers = await readPullers(read, namespace);
    return (await Promise.all(pullers.map((puller) => explainWorkload(read, puller)))).flat();
  },
  async remove({ namespace }, read) {
    const live = await readPullers(read, namespace);
    return live.length > 0 ? cleanUp(live) : ready();
  },
});
