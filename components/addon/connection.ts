import * as pulumi from "@pulumi/pulumi";
import { isInline } from "../kube/kubeconfig.ts";
import type { Connection } from "../kube/types.ts";

/** Where a Kubernetes provider points, so that waits and inspections go to the same place. */
export interface ProviderConnection {
  input: pulumi.Output<Connection>;
  /** Undefined in the preview of a cluster that does not exist yet. */
  known: Promise<Connection | undefined>;
}

const KEYS = ["kubeconfig", "context", "cluster"] as const;

/** An Output's value even in a preview. Pulumi has no public way to tell "unset" from "not known yet". */
export async function peek(output: pulumi.Output<unknown> | undefined): Promise<unknown> {
  return (output as unknown as { promise(withUnknowns: boolean): Promise<unknown> } | undefined)?.promise(true);
}

function fromValues(values: unknown[]): Connection {
  return Object.fromEntries(KEYS.flatMap((key, index) => (values[index] ? [[key, values[index]]] : [])));
}

/** An inline kubeconfig holds credentials, whether or not it was marked secret. */
export function connectionInput(connection: Connection): pulumi.Output<Connection> {
  return isInline(connection.kubeconfig ?? "") ? pulumi.secret(connection) : pulumi.output(connection);
}

/** The connection that the stack's `kubernetes:` settings describe. */
export function configuredConnection(): Connection {
  const config = pulumi.runtime.allConfig();
  return fromValues(KEYS.map((key) => config[`kubernetes:${key}`]));
}

async function providerSettings(provider: pulumi.ProviderResource): Promise<Connection | undefined> {
  // A provider's settings are its outputs, though its class does not declare them.
  const outputs = provider as unknown as Partial<Record<string, pulumi.Output<unknown>>>;
  const values = await Promise.all(KEYS.map((key) => peek(outputs[key])));
  return values.some((value) => value !== undefined && typeof value !== "string") ? undefined : fromValues(values);
}

export function connectionOf(provider: pulumi.ProviderResource | undefined): ProviderConnection {
  const known = provider ? providerSettings(provider) : Promise.resolve(configuredConnection());
  // Going through the URN makes the waits depend on the provider, and so on whatever makes the cluster.
  const input = pulumi
    .all([known, provider?.urn])
    .apply(([connection]) => (connection ? connectionInput(connection) : (pulumi.unknown as Connection)));
  return { known, input: input as pulumi.Output<Connection> };
}
