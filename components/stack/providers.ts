import { KeelsonError } from "../common/errors.ts";
import { type Client, connect } from "../kube/client.ts";
import { assertCluster, type Identified, wrongCluster } from "../kube/identity.ts";
import { defineTask } from "../kube/task.ts";
import type { Connection } from "../kube/types.ts";
import { ready } from "../kube/verdict.ts";
import { waitFor } from "../kube/wait.ts";
import type { HolderRecord } from "../plan/holders.ts";
import { checkFormatOneDestroy } from "./format-one.ts";
import { carryOut, GUARD_TIMEOUT_MS, judgeDestroy, type RemovalOrders } from "./removals.ts";

interface IdentityInputs {
  found: Identified;
  accepted?: string;
}

export const Identity = {
  /** Only the identity goes into the state: a new address for the same cluster is no change. */
  async check(before: { clusterId?: string }, { found, accepted, ...rest }: IdentityInputs) {
    const problem = wrongCluster(found, before.clusterId, accepted);
    if (problem) throw new KeelsonError(problem);
    return { inputs: { ...rest, clusterId: found.id } };
  },
  create: async ({ clusterId }: { clusterId: string }) => ({ id: "cluster", outs: { clusterId, result: clusterId } }),
  update: async (_id: string, _state: unknown, { clusterId }: { clusterId: string }) => ({
    outs: { clusterId, result: clusterId },
  }),
};

/** Comes after every add-on, and so just before Pulumi's deletions. `retained` is read by the next run. */
export const RemovalGuard = defineTask<{ retained: string[]; orders?: RemovalOrders }>({
  judge: async ({ owner, orders }, { client }) => (orders ? carryOut(client, owner, orders) : ready()),
});

interface GuardInputs {
  connection: Connection;
  clusterId: string;
  /** These two are unset in state format 1. */
  owner?: string;
  holders?: HolderRecord[];
}

async function checkDestroy(client: Client, owner: string, holders: HolderRecord[]): Promise<void> {
  const { refusals, orders } = await judgeDestroy(client, owner, holders);
  if (refusals.length > 0) throw new KeelsonError([...refusals, "Keelson deleted nothing."].join("\n"));
  const judge = () => carryOut(client, owner, orders);
  await waitFor({ client, label: "destroy", timeoutMs: GUARD_TIMEOUT_MS, report: console.log, judge });
}

export const DestroyGuard = {
  create: async (inputs: GuardInputs) => ({ id: "cluster", outs: inputs }),
  update: async (_id: string, _state: unknown, inputs: GuardInputs) => ({ outs: inputs }),
  async delete(_id: string, { connection, clusterId, owner, holders }: GuardInputs) {
    await assertCluster(connection, clusterId);
    const client = await connect(connection);
    await (owner && holders ? checkDestroy(client, owner, holders) : checkFormatOneDestroy(client));
  },
};
