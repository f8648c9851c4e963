// Which pod networks a cluster has, and whether one more may join them.
import { type Finding, refusal } from "../base/findings.ts";
import { asKeys } from "../config/yaml/print.ts";
import type { Node, Workload } from "../kube/kinds.ts";
import { type KubeObject, type Ref, refText } from "../kube/types.ts";
import { refusalUnlessLive } from "./address-rules.ts";
import { PLUGIN_DEFAULTS, PLUGINS, type Plugin } from "./schema.ts";

export interface Installed {
  cni: string;
  /** What gives it away. */
  evidence: string;
  /** Set where it is installed in a way that Keelson can take over. */
  home?: { namespace: string; release?: string | undefined } | undefined;
}

/** By the DaemonSet's name, or its `k8s-app` or `app` label. Multus is no network of its own, and is left out. */
const AGENTS: Record<string, RegExp> = {
  cilium: /^cilium$/,
  calico: /^calico-node$/,
  flannel: /^(flannel|kube-flannel(-ds(-\w+)?)?)$/,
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

const CHART_AGENT_NAMES = ["cilium", "kube-flannel-ds"];

export const isPlugin = (cni: string): cni is Plugin => PLUGINS.some((plugin) => plugin === cni);

function homeOf({ metadata }: KubeObject): Installed["home"] {
  return { namespace: metadata.namespace ?? "", release: metadata.annotations?.["meta.helm.sh/release-name"] };
}

function fromAgent(agent: Workload, hasOperator: boolean): Installed[] {
  const { name, namespace, labels = {} } = agent.metadata;
  // The name goes first: Canal's DaemonSet carries flannel's label in some distributions.
  const [cni] = [name, labels["k8s-app"], labels.app].flatMap((word) =>
    Object.keys(AGENTS).filter((each) => AGENTS[each]?.test(word ?? "")),
  );
  if (cni === undefined) return [];
  const evidence = `DaemonSet ${refText(agent.metadata)}`;
  // Only an operator puts agents there. If it was deleted, installing it again is the cure.
  if (cni === "calico" && namespace === "calico-system")
    return hasOperator ? [] : [{ cni, evidence, home: { namespace: PLUGIN_DEFAULTS.calico.namespace } }];
  const home = CHART_AGENT_NAMES.includes(name) ? homeOf(agent) : undefined;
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

export function findInstalled(daemonSets: Workload[], tigeraOperators: KubeObject[], nodes: Node[]): Installed[] {
  return [
    ...tigeraOperators.map((operator) => ({
      cni: "calico",
      evidence: `Deployment ${refText(operator.metadata)}`,
      home: homeOf(operator),
    })),
    ...daemonSets.flatMap((agent) => fromAgent(agent, tigeraOperators.length > 0)),
    ...fromK3s(nodes),
  ];
}

/** Whether this is the installation that the stack describes, or one that it can adopt in place. */
export function isOurs({ cni, home }: Installed, plugin: Plugin, release: Ref): boolean {
  return cni === plugin && home?.namespace === release.namespace && (home?.release ?? release.name) === release.name;
}

/** `previous` is the one among them that this stack installed. */
export function rivalFindings(installed: Installed[], plugin: Plugin, release: Ref, previous?: Installed): Finding[] {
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
