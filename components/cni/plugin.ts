import type * as pulumi from "@pulumi/pulumi";
import type { Ref } from "../kube/types.ts";

/** What `Cni` needs from the child that installs its plugin. */
export interface PluginParts {
  version: pulumi.Output<string>;
  revision: pulumi.Output<number>;
  /** The DaemonSet that must run on every node. */
  agents: Ref;
  /** The child's last resources. */
  last: pulumi.Resource[];
}
