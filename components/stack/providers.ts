import type { HolderRecord } from "../addon/plan/holders.ts";
import { KeelsonError } from "../base/errors.ts";
import { formatFinding, refusal } from "../base/findings.ts";
import { type Client, connect } from "../kube/client.ts";
import { assertCluster, type Identified, wrongCluster } from "../kube/identity.ts";
import type { Connection } from "../kube/types.ts";
import { waitFor } from "../wait/loop.ts";
import { defineTask } from "../wait/task.ts";
import { ready } from "../wait/verdict.ts";
import { checkFormatOneDestroy } from "./format-one.ts";
import { type BeforeDeletion, carryOut, GUARD_TIMEOUT_MS, judgeDestroy } from "./removals.ts";

interface IdentityInputs {
  found: Identified;
  accepted?: string;
}

export const Identity = {
  /** Only the identity goes into the state: a new address for the same cluster is no change. */
  async check(before: { clusterId?: string }, { found, accepted, ...rest }: IdentityInputs) {
    const problem = wrongCluster(found, before.clusterId, accepted);
    if (problem) throw new KeelsonError(formatFinding("keelson:clusterId", refusal(problem)));
    return { inputs: { ...rest, clusterId: found.id } };
  },
  create: async ({ clusterId }: { clusterId: string }) => ({ id: "cluster", outs: { clusterId, result: clusterId } }),
  update: async (_id: string, _state: unknown, { clusterId }: { clusterId: string }) => ({
    outs: { clusterId, result: clusterId },
  }),
};

/** Comes after every add-on, and so just before Pulumi's deletions. `retained` is read by the next run. */
export const RemovalGuard = defineTask<{ retained: string[]; planned?: BeforeDeletion }>({
  judge: async ({ owner, planned }, { client }) => (planned ? carryOut(client, owner, planned) : ready()),
});

interface GuardInputs {
  connection: Connection;
  clusterId: string;
  /** These two are unset in state format 1. */
  owner?: string;
  holders?: HolderRecord[];
}

async function checkDestroy(client: Client, owner: string, holders: HolderRecord[]): Promise<void> {
  const { refusals, planned } = await judgeDestroy(client, owner, holders);
  if (refusals.length > 0) throw new KeelsonError([...refusals, "Keelson deleted nothing."].join("\n"));
  const judge = () => carryOut(client, owner, planned);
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
