// Whether the pods that a chart renders have nodes to run on.

import { parseQuantity } from "../../addon/dry-run/changes.ts";
import { type Finding, refusal, warning } from "../../base/findings.ts";
import { valueAt } from "../../base/values.ts";
import { counted, some } from "../../base/words.ts";
import type { Node, PodSpec, Taint } from "../../kube/kinds.ts";
import { canRunOn, selectorText, tolerates } from "../../kube/placement.ts";
import { hasLabels } from "../../kube/types.ts";
import { isUnreachable } from "../../wait/nodes.ts";
import { refusalUnlessLive } from "./addresses.ts";

export type PodPlacement = Partial<PodSpec>;

/** A workload as this run leaves it, beside the one that runs. */
export interface Placed {
  /** Such as "DaemonSet kube-system/cilium". */
  title: string;
  /** Undefined when the chart does not render it. */
  wanted: PodPlacement | undefined;
  live: PodPlacement | undefined;
  /** The nodes that have one of its pods. */
  hosts: Set<string>;
  /** A taint spares a pod that runs, and keeps its replacement away. */
  restarts: boolean;
  /** The keys that hold a field of its pods. */
  keyOf(field: Obstacle["field"]): string;
}

interface Obstacle {
  field: "nodeSelector" | "affinity" | "tolerations" | "resources";
  reason: string;
}

const MOST_REASONS = 5;
export const NOT_READY = "node.kubernetes.io/not-ready";

/** Only a running agent lifts these. Every DaemonSet tolerates not-ready with NoExecute, unasked. */
const awaitsAgent = ({ key, effect }: Taint): boolean =>
  (key === NOT_READY && effect === "NoSchedule") ||
  (key === "node.cilium.io/agent-not-ready" && effect !== "PreferNoSchedule");

const taintText = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ""}:${effect}`;

function exceededResource(pod: PodPlacement, node: Node): string | undefined {
  const [containers, initContainers] = [pod.containers ?? [], pod.initContainers ?? []];
  return ["cpu", "memory"].find((resource) => {
    // A limit without a request is the request.
    const asked = (container: unknown): number =>
      parseQuantity(
        valueAt(container, ["resources", "requests", resource]) ??
          valueAt(container, ["resources", "limits", resource]),
      ) ?? 0;
    const total = containers.reduce((sum, container) => sum + asked(container), 0);
    const room = parseQuantity(valueAt(node, ["status", "allocatable", resource])) ?? Number.POSITIVE_INFINITY;
    return Math.max(total, ...initContainers.map(asked)) > room;
  });
}

/** What keeps a new pod off a node. */
export function obstacleOn(pod: PodPlacement, node: Node): Obstacle | undefined {
  // YAML leaves a null where a key is empty, and a number or boolean where a label's value is not quoted.
  const labels = Object.entries(pod.nodeSelector ?? {}).filter(([, value]) => value !== null);
  const matchLabels = Object.fromEntries(labels.map(([key, value]) => [key, String(value)]));
  if (!hasLabels(node, matchLabels))
    return { field: "nodeSelector", reason: `its nodeSelector asks for ${selectorText({ matchLabels })}` };
  if (!canRunOn({ affinity: pod.affinity }, { metadata: node.metadata }))
    return { field: "affinity", reason: "its node affinity does not match" };
  const tolerations = pod.tolerations ?? [];
  const taint = node.spec?.taints?.find((each) =>
    awaitsAgent(each)
      ? !tolerates(pod, each)
      : !canRunOn({ tolerations }, { metadata: node.metadata, spec: { taints: [each] } }),
  );
  if (taint) return { field: "tolerations", reason: `it does not tolerate the taint ${taintText(taint)}` };
  const resource = exceededResource(pod, node);
  return resource ? { field: "resources", reason: `it requests more ${resource} than the node has` } : undefined;
}

/** Windows has agents of its own, and a virtual node has no host to run one on. */
function needsAgent({ metadata: { labels = {} } }: Node): boolean {
  return (
    labels["kubernetes.io/os"] !== "windows" &&
    labels.type !== "virtual-kubelet" &&
    labels["eks.amazonaws.com/compute-type"] !== "fargate"
  );
}

const namesOf = (nodes: Node[]): string => some(nodes.map(({ metadata }) => metadata.name));

/** Each reason once, with its nodes, and then the keys to correct. */
function explained({ wanted = {}, keyOf }: Placed, nodes: Node[]): string {
  const obstacles = nodes.flatMap((node) => obstacleOn(wanted, node) ?? []);
  const reasons = [...Map.groupBy(nodes, (node) => obstacleOn(wanted, node)?.reason)];
  const lines = reasons.map(([reason, each]) => `On ${namesOf(each)}, ${reason}.`);
  const keys = new Set(obstacles.map(({ field }) => keyOf(field)));
  return `${lines.slice(0, MOST_REASONS).join(" ")} Correct ${[...keys].join(" and ")}.`;
}

/** Whether the node has, or can get, a pod after this run. */
function hasRoom({ wanted, hosts, restarts }: Placed, node: Node): boolean {
  if (wanted === undefined) return false;
  const obstacle = obstacleOn(wanted, node);
  return obstacle === undefined || (!restarts && hosts.has(node.metadata.name) && obstacle.field === "tolerations");
}

/** Refuses where a node would be left without an agent. `absentCure` is for a chart that renders none at all. */
export function agentFindings(agents: Placed, nodes: Node[], absentCure: string): Finding[] {
  const { title, wanted, live, hosts } = agents;
  if (wanted === undefined) {
    const message = `The chart renders no ${title}, so no node would have an agent. ${absentCure}`;
    return [refusal(message, "placement")];
  }
  const hasAgent = (node: Node): boolean =>
    hosts.has(node.metadata.name) || (live !== undefined && obstacleOn(live, node) === undefined);
  const bare = nodes.filter((node) => needsAgent(node) && !hasRoom(agents, node));
  const { lost = [], before = [] } = Object.groupBy(bare, (node) => (live && !hasAgent(node) ? "before" : "lost"));
  const fault = (each: Node[], live: boolean): Finding[] => {
    const subject = `${title} ${live ? "leaves" : "would leave"} ${counted(each.length, "node")} without an agent`;
    const message = `${subject}, and so without a pod network. ${explained(agents, each)}`;
    return each.length > 0 ? [refusalUnlessLive({ guard: "placement", message, live })] : [];
  };
  const findings = [...fault(lost, false), ...fault(before, true)];
  if (findings.length > 0 || tolerates(wanted, { key: NOT_READY, effect: "NoSchedule" })) return findings;
  return [
    warning(
      `${title} does not tolerate ${NOT_READY}:NoSchedule, so a node that joins gets no agent and never becomes ready. ` +
        `Add that to ${agents.keyOf("tolerations")}.`,
    ),
  ];
}

/** The nodes that can hold a pod of a Deployment, which unlike a DaemonSet's stays off a cordoned one. */
export function nodesFor(deployment: Placed, nodes: Node[]): Node[] {
  const { wanted = {}, hosts, restarts } = deployment;
  const cordon = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
  const isOpen = ({ metadata, spec }: Node): boolean =>
    !spec?.unschedulable || tolerates(wanted, cordon) || (!restarts && hosts.has(metadata.name));
  return nodes.filter((node) => hasRoom(deployment, node) && isOpen(node));
}

/** Refuses where a Deployment that the network needs has no node at all. */
export function homelessFindings(deployment: Placed, nodes: Node[]): Finding[] {
  const { title, wanted, live } = deployment;
  if (wanted === undefined || nodes.length === 0 || nodes.some((node) => hasRoom(deployment, node))) return [];
  const message = `${title} has no node to run on. ${explained(deployment, nodes)}`;
  const wasSo = live !== undefined && deployment.hosts.size === 0 && nodes.every((node) => obstacleOn(live, node));
  return [refusalUnlessLive({ guard: "placement", message, live: wasSo })];
}

export function unreachableFindings(nodes: Node[]): Finding[] {
  const down = nodes.filter(isUnreachable);
  const message = `Unreachable nodes are left out of this change: ${namesOf(down)}. They get it when they return.`;
  return down.length > 0 ? [warning(message)] : [];
}
