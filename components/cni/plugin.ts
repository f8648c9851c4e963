// A pod network, as the schema, the guards and the commands know it. It loads no Pulumi.
import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Values } from "../base/values.ts";
import type { LiveRelease, ReleaseRef } from "../helm/records.ts";
import type { DefaultChart } from "../helm/schema.ts";
import type { Reader, Ref } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import type { Verdict } from "../wait/verdict.ts";
import { calico } from "./calico/plugin.ts";
import { cilium } from "./cilium/plugin.ts";
import { flannel } from "./flannel/plugin.ts";
import type { NetworkAdvice } from "./rules/diagnosis.ts";
import type { KeyFault } from "./rules/validation.ts";
import type { CniSpec } from "./schema.ts";

export interface CniPlugin<Name extends string = string> {
  name: Name;
  /** The default namespace and chart of its release, which bears its name. */
  namespace: string;
  chart: DefaultChart;
  /** Its own keys. They stay unset in a parsed spec, so that a takeover can tell a default from a stated value. */
  keys: z.ZodRawShape;
  /** What is wrong between its keys, as far as can be told without a cluster. */
  faults(spec: CniSpec): KeyFault[];
  /** The DaemonSet that must run on every node. Its namespace is the release's, unless an operator makes it. */
  agents: Ref;
  /** Recognises its agents however they were installed, by name or by their `k8s-app` or `app` label. */
  agentPattern: RegExp;
  /** The labels of the Deployment that makes the agents. */
  operatorLabels?: Record<string, string>;
  oneMinorAtATime?: boolean;
  /** Whether its agents in `namespace` run on top of that other network. */
  isChainedTo?(read: Reader, namespace: string, cni: string): Promise<boolean>;
  /** Its own kinds of network policy, which may stop the probes. */
  policyKinds?: { group: string; kind: string }[];
  /** What to try when packets are lost, for the way in which its agents in `namespace` run now. */
  advice(read: Reader, namespace: string): Promise<NetworkAdvice>;
  survey(read: View, namespace: string, release: LiveRelease | undefined): Promise<PluginSurvey>;
}

export interface PluginSurvey {
  /** The keys that describe it as it runs. */
  keys: Values;
  version: string | undefined;
  verdict?: Verdict;
  notes?: string[];
}

/** What `Cni` needs from the child that installs its plugin. */
export interface PluginParts {
  version: pulumi.Output<string>;
  revision: pulumi.Output<number>;
  /** The child's last resources. */
  last: pulumi.Resource[];
}

export const PLUGINS = [cilium, calico, flannel];
export type PluginName = (typeof PLUGINS)[number]["name"];

export const findPlugin = (name: string): CniPlugin | undefined => PLUGINS.find((plugin) => plugin.name === name);
export const pluginNamed = (name: PluginName): CniPlugin => findPlugin(name) as CniPlugin;

export function releaseRef(plugin: CniPlugin, spec: CniSpec): ReleaseRef {
  return { name: spec.release ?? plugin.name, namespace: spec.namespace ?? plugin.namespace };
}

export const agentsRef = (plugin: CniPlugin, namespace: string): Ref => ({ namespace, ...plugin.agents });
