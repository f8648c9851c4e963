import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import semver from "semver";
import { Client } from "../kube/client.ts";
import { isInline } from "../kube/kubeconfig.ts";
import type { Connection } from "../kube/types.ts";
import { perRun, pluginVersion, providerSetting } from "./pulumi-internals.ts";

/** Where a Kubernetes provider points, so that waits and inspections go to the same place. */
export interface ProviderConnection {
  input: pulumi.Output<Connection>;
  /** Undefined in the preview of a cluster that does not exist yet. */
  known: Promise<Connection | undefined>;
}

const KEYS = ["kubeconfig", "context", "cluster"] as const;

/** The run's one client for this connection. A later run may find another cluster behind the same kubeconfig. */
export function clientFor(connection: Connection): Client {
  return perRun(JSON.stringify(connection), () => new Client(connection));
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
  const values = await Promise.all(KEYS.map((key) => providerSetting(provider, key)));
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

/** From 4.29 on, creating an object that exists fails, unless the provider is told to upsert. */
export function upsertsByDefault(provider: pulumi.ProviderResource | undefined): boolean {
  return semver.lt((provider && pluginVersion(provider)) || getVersion(), "4.29.0-0");
}

export async function upserts(provider: pulumi.ProviderResource | undefined): Promise<boolean> {
  if (upsertsByDefault(provider)) return true;
  const key = "upsertExistingObjects";
  const stated = provider ? await providerSetting(provider, key) : pulumi.runtime.allConfig()[`kubernetes:${key}`];
  return String(stated ?? process.env.PULUMI_K8S_UPSERT_EXISTING_OBJECTS) === "true";
}
