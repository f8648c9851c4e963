import type * as pulumi from "@pulumi/pulumi";
import { clientFor } from "../addon/connection.ts";
import { DynamicResource } from "../addon/dynamic.ts";
import { peek } from "../addon/pulumi-internals.ts";
import { KeelsonError } from "../base/errors.ts";
import { formatFinding, refusal } from "../base/findings.ts";
import { type Identified, identify, wrongCluster } from "../kube/identity.ts";
import type { Connection } from "../kube/types.ts";

export interface ClusterIdentity {
  id: Promise<string>;
  /** Resolves once the cluster is known to be the stack's. Until then not even the provider may be updated. */
  confirmed: Promise<pulumi.Resource[]>;
}

/** Remembers which cluster the stack belongs to, and stops any run that is pointed at another. */
export function rememberCluster(connection: Connection, accepted: string | undefined): ClusterIdentity {
  const found = identify(clientFor(connection));
  const resource = new DynamicResource<string>("stack", "Identity", "cluster", { found, accepted }, {});
  // A refresh that runs the program does not call the provider's check, so the program compares too.
  const confirmed = Promise.all([found, peek(resource.result)]).then(([cluster, remembered]: [Identified, unknown]) => {
    const problem = wrongCluster(cluster, typeof remembered === "string" ? remembered : undefined, accepted);
    if (problem) throw new KeelsonError(formatFinding("keelson:clusterId", refusal(problem)));
    return [resource];
  });
  return { id: found.then(({ id }) => id), confirmed };
}
