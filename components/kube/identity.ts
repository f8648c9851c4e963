import { KeelsonError } from "../base/errors.ts";
import { Client, connect } from "./client.ts";
import { NAMESPACE } from "./kinds.ts";
import type { Connection } from "./types.ts";

export interface Identified {
  /** The UID of kube-system, which lasts as long as the cluster, whatever its address or credentials. */
  id: string;
  title: string;
}

export async function identify(cluster: Client | Connection): Promise<Identified> {
  const client = cluster instanceof Client ? cluster : await connect(cluster);
  const id = (await client.get(NAMESPACE, { name: "kube-system" }))?.metadata?.uid;
  if (!id)
    throw new KeelsonError(`${client.title} has no namespace kube-system. Check the kubeconfig's server address.`);
  return { id, title: client.title };
}

/** Why the stack must not touch this cluster; undefined when it may. */
export function wrongCluster(
  found: Identified,
  remembered: string | undefined,
  accepted: string | undefined,
): string | undefined {
  const expected = accepted ?? remembered ?? found.id;
  if (found.id === expected) return undefined;
  const source = accepted === undefined ? "this stack belongs to" : "keelson:clusterId names";
  return (
    `Wrong cluster: ${found.title} is ${found.id}, but ${source} ${expected}. Nothing was changed. ` +
    "Correct kubernetes:kubeconfig or kubernetes:context. If the cluster was rebuilt and the stack should move to it, " +
    `set keelson:clusterId to ${found.id} and run \`pulumi up\`.`
  );
}

/** For deletes, which run without the program and so know only what the state remembers. */
export async function assertCluster(connection: Connection, remembered: string): Promise<void> {
  const problem = wrongCluster(await identify(connection), remembered, undefined);
  if (problem) throw new KeelsonError(problem);
}
