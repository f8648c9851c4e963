import * as pulumi from "@pulumi/pulumi";
import { Cni } from "../cni/cni.ts";
import { KeelsonError } from "../common/errors.ts";
import { Release } from "../helm/release.ts";
import { Cluster } from "../kube/cluster.ts";
import { configuredConnection } from "../kube/connection.ts";
import { holdsCredentials } from "../kube/kubeconfig.ts";
import { Manifests } from "../manifests/manifests.ts";
import { Catalog } from "../olm/catalog.ts";
import { Operator } from "../olm/operator.ts";
import { Ovn } from "../ovn/ovn.ts";
import { guardRemovals } from "./guards.ts";
import { rememberCluster } from "./identity.ts";
import { type Addon, loadStack, rawFromPulumi, type Stack } from "./load.ts";
import { ownProvider } from "./provider.ts";
import { secretConfigKeys } from "./secret-keys.ts";
import { refuseStrayKeys } from "./stray-keys.ts";

export interface StackOutputs {
  clusterId: pulumi.Output<string>;
  cni?: Pick<Cni, "plugin" | "version">;
  ovn?: Pick<Ovn, "release" | "namespace" | "version" | "image">;
  operators: Record<string, Pick<Operator, "csv" | "version" | "namespace">>;
}

const KUBECONFIG = "kubernetes:kubeconfig";

function readStack(): Stack {
  refuseStrayKeys(process.cwd(), pulumi.getStack());
  const config = pulumi.runtime.allConfig();
  const secretKeys = secretConfigKeys();
  if (holdsCredentials(config[KUBECONFIG] ?? "") && !secretKeys.includes(KUBECONFIG)) {
    throw new KeelsonError(
      `${KUBECONFIG} holds credentials but is no secret, so Pulumi would copy them into the state in clear. ` +
        `Give a file's path, or set it with: pulumi config set --secret ${KUBECONFIG} < FILE`,
    );
  }
  return loadStack(rawFromPulumi(config), { directory: process.cwd(), secretKeys });
}

function construct({ section, name, spec }: Addon, opts: pulumi.ComponentResourceOptions): pulumi.ComponentResource {
  switch (section) {
    case "cni":
      return new Cni(name, spec, opts);
    case "ovn":
      return new Ovn(name, spec, opts);
    case "catalogs":
      return new Catalog(name, spec, opts);
    case "operators":
      return new Operator(name, spec, opts);
    case "releases":
      return new Release(name, spec, opts);
    case "manifests":
      return new Manifests(name, spec, opts);
  }
}

/** Builds everything that the stack's config describes, on the cluster that it names. */
export function buildPlatform(): StackOutputs {
  const stack = readStack();
  const connection = configuredConnection();
  const identity = rememberCluster(connection, stack.clusterId);
  const provider = ownProvider(connection, identity.confirmed);
  const cluster = Cluster.of(provider);
  cluster.id = identity.id;
  const outputs: StackOutputs = { clusterId: pulumi.output(identity.id), operators: {} };
  const components = stack.addons.map((addon) => {
    const made = construct(addon, { providers: [provider] });
    if (made instanceof Cni) outputs.cni = { plugin: made.plugin, version: made.version };
    if (made instanceof Ovn)
      outputs.ovn = { release: made.release, namespace: made.namespace, version: made.version, image: made.image };
    if (made instanceof Operator)
      outputs.operators[addon.name] = { csv: made.csv, version: made.version, namespace: made.namespace };
    return made;
  });
  guardRemovals(cluster, { stack, identity, components });
  return outputs;
}
