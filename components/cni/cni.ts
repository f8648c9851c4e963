import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import { Scope } from "../addon/scope.ts";
import { parseArgs } from "../config/parse.ts";
import type { CniArgs } from "./args.ts";
import { Calico } from "./calico/calico.ts";
import { Cilium } from "./cilium/cilium.ts";
import { Flannel } from "./flannel/flannel.ts";
import { cniSchema, type Plugin } from "./schema.ts";

const KEY = "keelson:cni";
const CHILDREN = { cilium: Cilium, calico: Calico, flannel: Flannel };

/** The pod network. It is ready once its agents run on every node and the cluster's DNS is up. */
export class Cni extends pulumi.ComponentResource {
  readonly plugin: pulumi.Output<Plugin>;
  /** The chart's version. */
  readonly version: pulumi.Output<string>;

  constructor(name: string, args: CniArgs, opts?: pulumi.ComponentResourceOptions) {
    const spec = parseArgs(cniSchema, args, KEY);
    super("keelson:index:Cni", name, {}, opts);
    const scope = new Scope(this, { name, key: KEY, spec, opts, keepByDefault: true });
    const { version, revision, agents, last } = new CHILDREN[spec.plugin](scope, spec).parts;
    const wait = new KeelsonResource(scope, "cni", "NetworkWait", "network", { agents, revision }, { dependsOn: last });
    scope.readyWhen(wait);

    // Through the wait, so that whatever uses an output also waits.
    this.plugin = wait.urn.apply(() => spec.plugin);
    this.version = pulumi.all([version, wait.urn]).apply(([installed]) => installed);
    this.registerOutputs();
  }
}
