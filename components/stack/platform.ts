import * as pulumi from "@pulumi/pulumi";
import { Cluster } from "../addon/cluster.ts";
import { configuredConnection } from "../addon/connection.ts";
import { secretConfigKeys } from "../addon/pulumi-internals.ts";
import { KeelsonError } from "../base/errors.ts";
import { fromSettings, type Values } from "../base/values.ts";
import { holdsCredentials } from "../kube/kubeconfig.ts";
import { guardRemovals } from "./guards.ts";
import { rememberCluster } from "./identity.ts";
import { KINDS, kindOf } from "./kinds.ts";
import { loadStack, rawFromPulumi, type Stack } from "./load.ts";
import { ownProvider } from "./provider.ts";
import { pathOf } from "./schema.ts";
import { refuseStrayKeys } from "./stray-keys.ts";

const KUBECONFIG = "kubernetes:kubeconfig";

function readStack(): Stack {
  refuseStrayKeys(process.cwd(), pulumi.getStack());
  const config = pulumi.runtime.allConfig();
  const secretKeys = secretConfigKeys();
  if (holdsCredentials(config[KUBECONFIG] ?? "") && !secretKeys.includes(KUBECONFIG)) {
    throw new KeelsonError(
      `${KUBECONFIG} holds credentials but is not a Pulumi secret, so Pulumi would copy them into the state in clear. ` +
        `Give a file's path, or set it with: pulumi config set --secret ${KUBECONFIG} < FILE`,
    );
  }
  return loadStack(rawFromPulumi(config), { directory: process.cwd(), secretKeys });
}

/** Builds everything that the stack's config describes, on the cluster that it names. Gives the stack's outputs. */
export async function buildPlatform(): Promise<Values> {
  const stack = readStack();
  // Loaded first: the components must be constructed in one turn, so that their preflights join.
  const loaded = await Promise.all(
    stack.addons.map(async (addon) => ({ ...addon, Component: await kindOf(addon).load() })),
  );
  const connection = configuredConnection();
  const identity = rememberCluster(connection, stack.clusterId);
  const provider = ownProvider(connection, identity.confirmed);
  const cluster = Cluster.of(provider);
  cluster.id = identity.id;
  const built = loaded.map((addon) => ({
    ...addon,
    component: new addon.Component(addon.name, addon.spec, { providers: [provider] }),
  }));
  guardRemovals(cluster, { ...stack, identity, components: built.map(({ component }) => component) });

  const empty = KINDS.filter((kind) => kind.outputs && !kind.single).map(({ section }) => ({
    path: [section],
    value: {},
  }));
  const outputs = built.map((addon) => ({ path: pathOf(addon), value: kindOf(addon).outputs?.(addon.component) }));
  return {
    clusterId: pulumi.output(identity.id),
    ...fromSettings([...empty, ...outputs.filter(({ value }) => value)]),
  };
}
