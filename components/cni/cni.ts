import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import { Scope } from "../addon/scope.ts";
import { parseArgs } from "../config/parse.ts";
import type { AddonArgs, GuardOf } from "../config/schema.ts";
import type { ChartValuesArgs } from "../helm/schema.ts";
import { installCalico } from "./calico/calico.ts";
import type { CalicoSpec } from "./calico/plugin.ts";
import { installCilium } from "./cilium/cilium.ts";
import type { CiliumSpec } from "./cilium/plugin.ts";
import { installFlannel } from "./flannel/flannel.ts";
import type { FlannelSpec } from "./flannel/plugin.ts";
import { agentsRef, type PluginName, pluginNamed, releaseRef } from "./plugin.ts";
import { type CniSpec, cniSchema } from "./schema.ts";
import { verifySettings } from "./tasks/verify.ts";

/** The keys of `keelson:cni`. */
export interface CniArgs extends AddonArgs<GuardOf<CniSpec>>, ChartValuesArgs {
  plugin: PluginName;
  /** The pods' address range, or a list for dual stack. Cilium with `ipam: "kubernetes"` only checks it against the nodes. */
  podCidr?: string | string[] | undefined;
  /** The Helm release's name. Default: the plugin's. */
  release?: string | undefined;
  /** Default: `kube-system`, `tigera-operator` or `kube-flannel`. */
  namespace?: string | undefined;
  /** The test with real packets. `mode` is `auto` (the default), `require` or `off`; `image` is a BusyBox. */
  verify?: Partial<CniSpec["verify"]> | undefined;
  /** Cilium: the values that Talos, k3s, or kubeadm without kube-proxy needs. */
  preset?: CiliumSpec["preset"];
  /** Cilium: use each node's own range (the default), or let Cilium divide `podCidr`. */
  ipam?: CiliumSpec["ipam"];
  /** Cilium: when to recreate `hubble-server-certs`. Default: `auto`, when Argo CD manages it. */
  hubbleSecretRepair?: CiliumSpec["hubbleSecretRepair"];
  /** Calico: how pod traffic crosses between nodes. Default: `VXLANCrossSubnet`. */
  encapsulation?: CalicoSpec["encapsulation"];
  /** Calico: the prefix length of a node's address blocks, or a list for dual stack. */
  blockSize?: CalicoSpec["blockSize"];
  /** Calico 3.32 and later: the chart with the CRDs. Default: the one beside `chart`. */
  crdChart?: CalicoSpec["crdChart"];
  /** flannel. Default: `host-gw`, which needs all nodes on one layer 2 network. */
  backend?: FlannelSpec["backend"];
}

const KEY = "keelson:cni";
/** Each plugin's type token and resources. They are apart from `PLUGINS`, which loads no Pulumi. */
const COMPONENTS = {
  cilium: ["keelson:index:Cilium", installCilium],
  calico: ["keelson:index:Calico", installCalico],
  flannel: ["keelson:index:Flannel", installFlannel],
} as const satisfies Record<PluginName, unknown>;

class PluginComponent extends pulumi.ComponentResource {
  finish = (): void => this.registerOutputs({});
}

/** The pod network. It is ready once its agents run on every node, the cluster's DNS is up, and packets flow. */
export class Cni extends pulumi.ComponentResource {
  readonly plugin: pulumi.Output<PluginName>;
  /** The chart's version. */
  readonly version: pulumi.Output<string>;

  constructor(name: string, args: CniArgs, opts?: pulumi.ComponentResourceOptions) {
    const spec = parseArgs(cniSchema, args, KEY);
    super("keelson:index:Cni", name, {}, opts);
    const scope = new Scope(this, { name, key: KEY, spec, opts, keepByDefault: true });
    const plugin = pluginNamed(spec.plugin);
    const { namespace } = releaseRef(plugin, spec);
    const [type, install] = COMPONENTS[spec.plugin];
    const child = new PluginComponent(type, scope.childName(spec.plugin), {}, { parent: this });
    const { version, revision, last } = install(scope.within(child), spec);
    child.finish();
    const inputs = { agents: agentsRef(plugin, namespace), revision, verify: verifySettings(plugin, namespace, spec) };
    const wait = new KeelsonResource(scope, "cni", "NetworkWait", "network", inputs, { dependsOn: last });
    scope.readyWhen(wait);

    // Through the wait, so that whatever uses an output also waits.
    this.plugin = wait.urn.apply(() => spec.plugin);
    this.version = pulumi.all([version, wait.urn]).apply(([installed]) => installed);
    this.registerOutputs();
  }
}
