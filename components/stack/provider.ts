import type * as k8s from "@pulumi/kubernetes";
import { Provider } from "@pulumi/kubernetes/provider.js";
import * as pulumi from "@pulumi/pulumi";
import { OWN_PROVIDER } from "../addon/cluster.ts";
import { KeelsonError } from "../base/errors.ts";
import { isInline, kubeconfigForProvider } from "../kube/kubeconfig.ts";
import type { Connection } from "../kube/types.ts";

/** Settings of the Kubernetes provider that would break a promise of Keelson's. */
const REFUSED = {
  deleteUnreachable: "a short outage would empty the state",
  skipUpdateUnreachable: "a run would be green without having done anything",
  renderYamlToDirectory: "charts and waits would still act on the cluster",
};

/** The stack's one Kubernetes provider. An explicit provider reads no `kubernetes:` settings by itself. */
export function ownProvider(connection: Connection, dependsOn: Promise<pulumi.Resource[]>): k8s.Provider {
  const config = new pulumi.Config("kubernetes");
  for (const [key, harm] of Object.entries(REFUSED)) {
    const value = config.get(key);
    if (value && value !== "false")
      throw new KeelsonError(`kubernetes:${key} is "${value}", with which ${harm}. Remove it.`);
  }
  // Never undefined: the SDK would then store this machine's KUBECONFIG.
  const kubeconfig = kubeconfigForProvider(connection.kubeconfig ?? "");
  const settings: k8s.ProviderArgs = {
    ...connection,
    kubeconfig: isInline(kubeconfig) ? pulumi.secret(kubeconfig) : kubeconfig,
    // Without it a new address or proxy would replace the provider, and everything under it.
    clusterIdentifier: "keelson",
    deleteUnreachable: false,
    skipUpdateUnreachable: false,
    enableServerSideApply: true,
    enableConfigMapMutable: true,
    enableSecretMutable: true,
    kubeClientSettings: config.getObject("kubeClientSettings"),
    helmReleaseSettings: {
      ...config.getObject<k8s.types.input.HelmReleaseSettings>("helmReleaseSettings"),
      driver: "secret",
    },
  };
  // From 4.29 on, creating an object that exists needs this. Earlier providers always do so, and their class has no such argument.
  const upsert: pulumi.ResourceTransformation = ({ props, opts }) => ({
    props: { ...props, upsertExistingObjects: "true" },
    opts,
  });
  return new Provider(OWN_PROVIDER, settings, { dependsOn, transformations: [upsert] });
}
