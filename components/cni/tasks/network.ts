import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../base/errors.ts";
import { formatFinding, warning } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import { connect } from "../../kube/client.ts";
import { DAEMON_SET, NODE } from "../../kube/kinds.ts";
import { type Ref, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { explainUnready } from "../../wait/explain.ts";
import { judgeHealth } from "../../wait/health.ts";
import { isUnreachable, unreachableNodes } from "../../wait/nodes.ts";
import { advanceStalled } from "../../wait/stalled.ts";
import { defineTask, type Memory, type TaskInputs } from "../../wait/task.ts";
import { acting, allOf, failed, firstUnready, type Verdict, waiting } from "../../wait/verdict.ts";
import { readDns } from "../preflight/cluster.ts";
import { judgeVerification, type Verification, type VerifySettings, verifyNetwork } from "./verify.ts";

const DNS_BEHIND = "cluster DNS: ";

/** A DaemonSet that matches no node has finished its rollout, and is no network. */
export async function judgeAgents(read: View, ref: Ref): Promise<Verdict> {
  const agents = await read.get(DAEMON_SET, ref);
  if (agents === undefined) return waiting(`DaemonSet ${refText(ref)} does not exist`);
  const health = await judgeHealth(read, agents);
  return health.state === "ready" && !agents.status?.desiredNumberScheduled
    ? waiting(`DaemonSet ${refText(ref)} has no node to run on; check its node selector and tolerations`)
    : health;
}

/** DNS crashes, or passes its progress deadline, on any cluster that waits long for a network. That is no failure. */
async function judgeDns(read: View): Promise<Verdict> {
  const verdict = allOf(await Promise.all((await readDns(read)).map((workload) => judgeHealth(read, workload))));
  return verdict.state === "ready" ? verdict : waiting(DNS_BEHIND + verdict.message);
}

/** The agents run on every reachable node, and the cluster's DNS, the first thing to need them, is ready. */
export function judgeNetwork(read: View, agents: Ref): Promise<Verdict> {
  return firstUnready(
    () => judgeAgents(read, agents),
    () => judgeDns(read),
  );
}

interface NetworkInputs {
  agents: Ref;
  revision: number;
  /** Missing in the state of an older Keelson. */
  verify?: VerifySettings;
}

type Inputs = NetworkInputs & TaskInputs;

/** The nodes that were unreachable at the last verification, if any. */
type Missed = string[] | undefined;

/** DNS that stays unready for this long after the agents is probably cut off, which probes can tell. */
const DNS_PATIENCE_MS = 30_000;

/** What a verification depends on. Undefined where there is none. */
function toVerify({ verify, wait, revision }: Inputs) {
  return verify && verify.mode !== "off" && wait ? { ...verify, revision } : undefined;
}

async function verified(inputs: Inputs, settings: VerifySettings, testDns: boolean) {
  const context = { ...settings, client: await connect(inputs.connection), label: inputs.label, report: console.log };
  return verifyNetwork(context, { testDns });
}

/** While only DNS is behind, looks once for a broken network, rather than wait out the timeout. */
function judgeLateDns(inputs: Inputs, behind: Verdict, memory: Memory): Verdict {
  const settings = toVerify(inputs);
  const found = memory.get("verification") as Verification | undefined;
  if (found?.faults.length) return failed(`DNS is not ready. ${judgeVerification(found, "auto").failure}`);
  if (!memory.has("since")) memory.set("since", Date.now());
  if (!settings || found || Date.now() - Number(memory.get("since")) < DNS_PATIENCE_MS) return behind;
  return acting("cluster DNS is not ready, so the network was tested without it", async () =>
    memory.set("verification", await verified(inputs, settings, false)),
  );
}

const readiness = defineTask<NetworkInputs, Missed>({
  async judge(inputs, read, memory) {
    const verdict = await firstUnready(
      async () => advanceStalled(read, [await read.get(DAEMON_SET, inputs.agents)]),
      () => judgeNetwork(read, inputs.agents),
    );
    return verdict.state === "waiting" && verdict.message.startsWith(DNS_BEHIND)
      ? judgeLateDns(inputs, verdict, memory)
      : verdict;
  },
  async explain({ agents }, read) {
    const daemonSet = await read.get(DAEMON_SET, agents);
    const lines = await explainUnready(read, [...(daemonSet ? [daemonSet] : []), ...(await readDns(read))]);
    const wayOut =
      "Every add-on waits for DNS. If one of them is to repair it, set keelson:cni.wait to false for one run.";
    return (await judgeAgents(read, agents)).state === "ready" ? [...lines, wayOut] : lines;
  },
});

/** Those of the missed nodes that can be tested now. */
async function returnedNodes(inputs: Inputs, missed: Missed): Promise<string[]> {
  if (!missed || !toVerify(inputs)) return [];
  const nodes = await (await connect(inputs.connection)).list(NODE);
  return missed.filter((name) => nodes.some((node) => node.metadata.name === name && !isUnreachable(node)));
}

/** A failure keeps the new inputs out of the state, so the next run verifies again. */
async function verifyIfChanged(inputs: Inputs, stored?: Inputs & { result?: Missed }): Promise<{ result?: Missed }> {
  const settings = toVerify(inputs);
  if (!settings) return {};
  const { result } = stored ?? {};
  if (isDeepStrictEqual(settings, stored && toVerify(stored)) && (await returnedNodes(inputs, result)).length === 0)
    return result ? { result } : {};
  const missed = [...(await unreachableNodes(await connect(inputs.connection)))];
  const { failure, success, warnings } = judgeVerification(await verified(inputs, settings, true), settings.mode);
  for (const message of warnings) console.log(formatFinding(inputs.label, warning(message)));
  if (failure) throw new KeelsonError(`${inputs.label}: ${failure}`);
  if (success) console.log(`${inputs.label}: ${success}`);
  return missed.length > 0 ? { result: missed } : {};
}

/** Waits for the agents and DNS, and then verifies. The probes keep their own time, so a slow rollout takes none of it. */
export const NetworkWait: typeof readiness = {
  ...readiness,
  async diff(id, { result, ...state }, inputs) {
    if ((await readiness.diff(id, state, inputs)).changes) return { changes: true };
    const back = await returnedNodes(inputs, result);
    if (back.length > 0) console.log(`[drift] ${inputs.label}: nodes are back and not yet verified: ${some(back)}`);
    return { changes: back.length > 0 };
  },
  async create(inputs) {
    const { id, outs } = await readiness.create(inputs);
    return { id, outs: { ...outs, ...(await verifyIfChanged(outs)) } };
  },
  async update(id, state, inputs) {
    const { outs } = await readiness.update(id, state, inputs);
    return { outs: { ...outs, ...(await verifyIfChanged(outs, state)) } };
  },
};
