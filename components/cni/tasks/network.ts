import { DAEMON_SET, DEPLOYMENT, type Workload } from "../../kube/kinds.ts";
import { type Reader, type Ref, refText } from "../../kube/types.ts";
import { explainUnready } from "../../wait/explain.ts";
import { judgeRollout } from "../../wait/rollout.ts";
import { defineTask } from "../../wait/task.ts";
import { ready, type Verdict, waiting } from "../../wait/verdict.ts";

/** Distributions name their DNS workload as they like, but label it in one of these ways. */
const DNS = [
  { ...DEPLOYMENT, selector: "k8s-app in (kube-dns,coredns)" },
  { ...DAEMON_SET, selector: "k8s-app in (kube-dns,coredns)" },
  { ...DAEMON_SET, selector: "dns.operator.openshift.io/owning-dns=default" },
];

export async function readDns(read: Reader): Promise<Workload[]> {
  return (await Promise.all(DNS.map((kind) => read.list(kind)))).flat();
}

/** A DaemonSet that matches no node has finished its rollout, and is no network. */
export function judgeAgents(agents: Workload | undefined, ref: Ref): Verdict {
  if (agents === undefined) return waiting(`DaemonSet ${refText(ref)} does not exist`);
  const rollout = judgeRollout(agents);
  return rollout.state === "ready" && !agents.status?.desiredNumberScheduled
    ? waiting(`DaemonSet ${refText(ref)} has no node to run on; check its node selector and tolerations`)
    : rollout;
}

/** The agents run on every node, and the cluster's DNS, the first thing to need them, is ready. */
export async function judgeNetwork(read: Reader, agents: Ref): Promise<Verdict> {
  const [daemonSet, dns] = await Promise.all([read.get(DAEMON_SET, agents), readDns(read)]);
  const rollout = judgeAgents(daemonSet, agents);
  if (rollout.state !== "ready") return rollout;
  // DNS passes its progress deadline on any cluster that waits long for a network, so that is no failure here.
  const behind = dns.map(judgeRollout).find((verdict) => verdict.state !== "ready");
  return behind ? waiting(`cluster DNS: ${behind.message}`) : ready();
}

export const NetworkWait = defineTask<{ agents: Ref; revision: number }>({
  judge: ({ agents }, read) => judgeNetwork(read, agents),
  async explain({ agents }, read) {
    const daemonSet = await read.get(DAEMON_SET, agents);
    const lines = await explainUnready(read, [...(daemonSet ? [daemonSet] : []), ...(await readDns(read))]);
    const wayOut =
      "Every add-on waits for DNS. If one of them is to repair it, set keelson:cni.wait to false for one run.";
    return judgeAgents(daemonSet, agents).state === "ready" ? [...lines, wayOut] : lines;
  },
});
