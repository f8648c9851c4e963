import { KeelsonError } from "../common/errors.ts";
import { assertCluster, type Identified, wrongCluster } from "../kube/identity.ts";
import type { Connection } from "../kube/types.ts";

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

interface GuardInputs {
  connection: Connection;
  clusterId: string;
}

export const DestroyGuard = {
  create: async (inputs: GuardInputs) => ({ id: "cluster", outs: inputs }),
  update: async (_id: string, _state: unknown, inputs: GuardInputs) => ({ outs: inputs }),
  delete: (_id: string, { connection, clusterId }: GuardInputs) => assertCluster(connection, clusterId),
};
