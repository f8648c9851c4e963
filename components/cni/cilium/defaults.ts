// The defaults of Cilium that depend on the cluster.

import { type Finding, refusal, warning } from "../../base/findings.ts";
import { isDeferred } from "../../base/secrets.ts";
import { fromSettings, mergeValues, revealed, someLeaf, type Values, valueAt } from "../../base/values.ts";
import { counted } from "../../base/words.ts";
import { parseDocuments } from "../../config/yaml/documents.ts";
import type { Node } from "../../kube/kinds.ts";
import type { Placement } from "../../kube/placement.ts";
import { isUnreachable } from "../../wait/nodes.ts";
import { nodesFor, type Placed, type PodPlacement } from "../rules/placement.ts";
import { chainingOf } from "./chaining.ts";
import { isOff, isOn } from "./values.ts";

export interface ClusterDefaults {
  defaults: Values;
  findings: Finding[];
}

const NOTHING: ClusterDefaults = { defaults: {}, findings: [] };
const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";
const CHART_OPERATOR_REPLICAS = 2;
const ONE_OPERATOR = { operator: { replicas: 1 } };

export function joinDefaults(...parts: ClusterDefaults[]): ClusterDefaults {
  return {
    defaults: mergeValues(...parts.map(({ defaults }) => defaults)),
    findings: parts.flatMap(({ findings }) => findings),
  };
}

/** The labels by whose values a Deployment's pods keep apart. */
function topologyKeys({ wanted }: Placed): string[] {
  const terms = (wanted as Placement | undefined)?.affinity?.podAntiAffinity
    ?.requiredDuringSchedulingIgnoredDuringExecution;
  return (terms ?? []).map(({ topologyKey }) => topologyKey);
}

/**
 * No two operator pods share a node, so one too many stays pending and blocks every later rollout.
 * `live` is the values of the installed release, if there is one.
 */
export function operatorReplicaDefaults(
  values: Values,
  live: Values | undefined,
  operator: Placed,
  nodes: Node[],
): ClusterDefaults {
  const keys = topologyKeys(operator);
  if (keys.length === 0) return NOTHING;
  const places = (among: Node[]): number =>
    Math.min(...keys.map((key) => new Set(among.map(({ metadata }) => metadata.labels?.[key] ?? metadata.name)).size));
  const open = nodesFor(operator, nodes);
  const stated = valueAt(values, ["operator", "replicas"]);
  const mayChoose = stated === undefined && (live === undefined || valueAt(live, ["operator", "replicas"]) === 1);
  if (mayChoose && places(open.filter((node) => !isUnreachable(node))) < CHART_OPERATOR_REPLICAS)
    return { defaults: ONE_OPERATOR, findings: [] };

  const [replicas, room] = [stated ?? CHART_OPERATOR_REPLICAS, places(open)];
  if (typeof replicas !== "number" || room === 0 || replicas <= room) return NOTHING;
  const message =
    `cilium-operator wants ${replicas} replicas, each on a node of its own, and has ${counted(room, "node")} to run on. ` +
    `It would never be ready. Set values.operator.replicas to ${room}, or widen its nodeSelector and tolerations.`;
  return { defaults: {}, findings: [refusal(message, "operator-replicas")] };
}

/** What the operator's replicas are until the rendered chart tells where they can run. */
export function formerReplicas(live: Values | undefined): Values {
  return valueAt(live, ["operator", "replicas"]) === 1 ? ONE_OPERATOR : {};
}

/** The operator's pods as far as the values tell, for where the chart cannot be rendered ahead. */
export function operatorInValues(values: Values): PodPlacement | undefined {
  const operator = revealed(values.operator);
  const field = (name: string) =>
    someLeaf(valueAt(operator, [name]), isDeferred) ? undefined : valueAt(operator, [name]);
  if (isOff(values, "operator", "enabled") || valueAt(operator, ["affinity"]) !== undefined) return undefined;
  const apart = { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "kubernetes.io/hostname" }] };
  const tolerations = field("tolerations") ?? [{ operator: "Exists" }];
  return { nodeSelector: field("nodeSelector"), tolerations, affinity: { podAntiAffinity: apart } } as PodPlacement;
}

/**
 * A chained Cilium gives pods no addresses, and yet in mode `kubernetes` it waits for the node's podCIDR, which a
 * cloud's network does not set. `liveIpam` is the mode that runs.
 */
export function chainedDefaults(values: Values, liveIpam: string | undefined, nodes: Node[]): ClusterDefaults {
  const needsPool = liveIpam ? liveIpam === "cluster-pool" : nodes.some(({ spec }) => !spec?.podCIDR);
  return chainingOf(undefined, values) && needsPool
    ? { defaults: { ipam: { mode: "cluster-pool" } }, findings: [] }
    : NOTHING;
}

/** Hubble's relay and UI tolerate nothing, and so have nowhere to run until a worker joins. */
export function hubbleDefaults(values: Values, live: Values | undefined, nodes: Node[]): ClusterDefaults {
  const tolerations = [{ key: CONTROL_PLANE, operator: "Exists", effect: "NoSchedule" }];
  const noWorkers = nodes.every(({ spec }) =>
    spec?.taints?.some(({ key, effect }) => key === CONTROL_PLANE && effect === "NoSchedule"),
  );
  const settings = ["relay", "ui"]
    .filter((part) => isOn(values, "hubble", part, "enabled"))
    .map((part) => ({ path: ["hubble", part, "tolerations"], value: tolerations }))
    // Once there it stays, since taking it away would restart the pods for nothing.
    .filter(({ path }) => noWorkers || valueAt(live, [...path, 0, "key"]) === CONTROL_PLANE);
  return { defaults: fromSettings(settings), findings: [] };
}

/** Without kube-proxy, agents cannot reach the API server by its Service. `clusterInfo` is kubeadm's kubeconfig. */
export function apiServerDefaults(values: Values, clusterInfo: string | undefined): ClusterDefaults {
  if (valueAt(values, ["k8sServiceHost"]) !== undefined) return NOTHING;
  const server = URL.parse(
    String(valueAt(parseDocuments(clusterInfo ?? "", "cluster-info"), [0, "clusters", 0, "cluster", "server"])),
  );
  if (server === null) {
    const message =
      "Preset kubeadm takes the API server's address from the ConfigMap kube-public/cluster-info, and found none " +
      "there. Set values.k8sServiceHost and values.k8sServicePort to an address that every node reaches.";
    return { defaults: {}, findings: [refusal(message)] };
  }
  const k8sServiceHost = server.hostname.replace(/^\[|\]$/g, "");
  return { defaults: { k8sServiceHost, k8sServicePort: Number(server.port || 443) }, findings: [] };
}

/** Each switch ties a workload's pods to a ConfigMap that they read only when they start. */
const RESTART_SWITCHES = [
  { path: ["rollOutCiliumPods"], configMap: "cilium-config", pods: "agents" },
  { path: ["operator", "rollOutPods"], configMap: "cilium-config", pods: "operator" },
  { path: ["envoy", "rollOutPods"], configMap: "cilium-envoy-config", pods: "Envoy proxies" },
  { path: ["hubble", "relay", "rollOutPods"], configMap: "hubble-relay-config", pods: "Hubble relay" },
  { path: ["hubble", "ui", "rollOutPods"], configMap: "hubble-ui-nginx", pods: "Hubble UI" },
];

/**
 * Turning a switch on restarts its pods. So on a release that lacks one, it is turned on by the first run that
 * changes its ConfigMap, when those pods have to restart anyway.
 */
export function restartDefaults(
  values: Values,
  live: Values | undefined,
  changes: (configMap: string) => boolean,
): ClusterDefaults {
  const due = live === undefined ? [] : RESTART_SWITCHES.filter(({ configMap }) => changes(configMap));
  const on = RESTART_SWITCHES.filter((each) => live === undefined || isOn(live, ...each.path) || due.includes(each));
  const stale = due.filter(({ path }) => isOff(values, ...path));
  const findings = stale.map(({ path, configMap, pods }) =>
    warning(
      `${configMap} changes, but ${path.join(".")} is false: the ${pods} will keep the old settings until restarted.`,
    ),
  );
  return { defaults: fromSettings(on.map(({ path }) => ({ path, value: true }))), findings };
}
