// Which pod networks a cluster has, and whether one more may join them.

import { type Finding, refusal } from "../../base/findings.ts";
import { asKeys } from "../../config/yaml/print.ts";
import type { Node, Workload } from "../../kube/kinds.ts";
import { hasLabels, type KubeObject, type Ref, refText } from "../../kube/types.ts";
import { findPlugin, PLUGINS } from "../plugin.ts";
import { refusalUnlessLive } from "./addresses.ts";

export interface Installed {
  cni: string;
  /** What gives it away. */
  evidence: string;
  /** Set where it is installed in a way that Keelson can take over. */
  home?: { namespace: string; release?: string | undefined } | undefined;
}

/** By the DaemonSet's name, or its `k8s-app` or `app` label. Multus is no network of its own, and is left out. */
const AGENTS: Record<string, RegExp> = {
  ...Object.fromEntries(PLUGINS.map(({ name, agentPattern }) => [name, agentPattern])),
  Canal: /^(rke2-)?canal$/,
  "Weave Net": /^weave-net$/,
  Antrea: /^antrea-agent$/,
  "kube-router": /^kube-router$/,
  "Kube-OVN": /^kube-ovn-cni$/,
  "OVN-Kubernetes": /^ovnkube-node$/,
  "OpenShift SDN": /^sdn$/,
  kindnet: /^kindnet$/,
  "Amazon VPC CNI": /^aws-node$/,
  "Azure CNI": /^azure-cns$/,
};

function homeOf({ metadata }: KubeObject): Installed["home"] {
  return { namespace: metadata.namespace ?? "", release: metadata.annotations?.["meta.helm.sh/release-name"] };
}

function fromAgent(agent: Workload, operators: Installed[]): Installed[] {
  const { name, namespace, labels = {} } = agent.metadata;
  // The name goes first: Canal's DaemonSet carries flannel's label in some distributions.
  const [cni] = [name, labels["k8s-app"], labels.app].flatMap((word) =>
    Object.keys(AGENTS).filter((each) => AGENTS[each]?.test(word ?? "")),
  );
  if (cni === undefined) return [];
  const evidence = `DaemonSet ${refText(agent.metadata)}`;
  const plugin = findPlugin(cni);
  // Only an operator puts agents there. If it was deleted, installing it again is the cure.
  if (plugin?.operatorLabels && namespace === plugin.agents.namespace)
    return operators.some((each) => each.cni === cni) ? [] : [{ cni, evidence, home: { namespace: plugin.namespace } }];
  const home = name === plugin?.agents.name && !plugin.operatorLabels ? homeOf(agent) : undefined;
  // A cloud's own agent is commonly switched off by a node selector that matches no node.
  const parked = agent.status?.observedGeneration !== undefined && agent.status.desiredNumberScheduled === 0;
  return parked && home === undefined ? [] : [{ cni, evidence, home }];
}

/** k3s runs flannel inside its own process, so only the nodes tell. Their annotations outlive it. */
function fromK3s(nodes: Node[]): Installed[] {
  const annotation = (node: Node, key: string) => node.metadata.annotations?.[key] ?? "";
  const k3s = nodes.filter((node) => annotation(node, "k3s.io/node-args") !== "");
  const switchedOff = k3s.some((node) => /--flannel-backend(=|",\s*")none/.test(annotation(node, "k3s.io/node-args")));
  const running = k3s.find((node) => annotation(node, "flannel.alpha.coreos.com/backend-type") !== "");
  if (switchedOff || running === undefined) return [];
  return [{ cni: "k3s's built-in flannel", evidence: `node ${running.metadata.name}; see --flannel-backend=none` }];
}

export function findInstalled(daemonSets: Workload[], deployments: KubeObject[], nodes: Node[]): Installed[] {
  const operators = PLUGINS.flatMap(({ name, operatorLabels }) =>
    deployments
      .filter((each) => operatorLabels && hasLabels(each, operatorLabels))
      .map((each) => ({ cni: name, evidence: `Deployment ${refText(each.metadata)}`, home: homeOf(each) })),
  );
  return [...operators, ...daemonSets.flatMap((agent) => fromAgent(agent, operators)), ...fromK3s(nodes)];
}

/** Whether this is the installation that the stack describes, or one that it can adopt in place. */
function isOurs({ cni, home }: Installed, plugin: string, release: Ref): boolean {
  return cni === plugin && home?.namespace === release.namespace && (home?.release ?? release.name) === release.name;
}

/** `previous` is the one among them that this stack installed. */
export function rivalFindings(installed: Installed[], plugin: string, release: Ref, previous?: Installed): Finding[] {
  const live = installed.some((each) => isOurs(each, plugin, release));
  return installed
    .filter((each) => !isOurs(each, plugin, release))
    .map((rival) => {
      const found = `${rival.cni} (${rival.evidence})`;
      if (rival.cni === plugin && rival.home && !live) {
        const message = `The cluster already runs ${found}, and this run would install a second one as ${refText(release)}.`;
        return refusal(`${message} To manage the running one, add:${asKeys(rival.home)}`, "second-cni");
      }
      const harm = "Two pod networks fight over the nodes' CNI configuration and cut pods off.";
      if (rival === previous) {
        const message =
          `This stack installed ${found}, and plugin is now ${plugin}. ${harm} ` +
          `Set plugin back to ${rival.cni}, or migrate node by node by ${plugin}'s own guide.`;
        return refusalUnlessLive({ guard: "plugin-change", message, live });
      }
      const orKeep = rival.home && !live ? `, or set plugin to ${rival.cni} to take it over` : "";
      const message = `The cluster runs ${found} as well as this stack's ${plugin}. ${harm} Remove it${orKeep}.`;
      const before = `The cluster already runs ${found}. ${harm} Remove it before installing ${plugin}${orKeep}.`;
      return refusalUnlessLive({ guard: "second-cni", message: live ? message : before, live });
    });
}
