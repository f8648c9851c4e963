// The defaults of Cilium that depend on the cluster.

import { type Finding, refusal, warning } from "../../base/findings.ts";
import { fromSettings, isMap, mergeValues, type Values, valueAt } from "../../base/values.ts";
import { counted } from "../../base/words.ts";
import { parseDocuments } from "../../config/yaml/documents.ts";
import type { Node } from "../../kube/kinds.ts";
import { hasLabels } from "../../kube/types.ts";
import { isOff, isOn } from "./values.ts";

export interface ClusterDefaults {
  defaults: Values;
  findings: Finding[];
}

const NOTHING: ClusterDefaults = { defaults: {}, findings: [] };
const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";
const CHART_OPERATOR_REPLICAS = 2;

export function joinDefaults(...parts: ClusterDefaults[]): ClusterDefaults {
  return {
    defaults: mergeValues(...parts.map(({ defaults }) => defaults)),
    findings: parts.flatMap(({ findings }) => findings),
  };
}

/**
 * No two operator pods share a node, so one too many stays pending and blocks every later rollout.
 * `live` is the values of the installed release, if there is one.
 */
export function operatorReplicaDefaults(values: Values, live: Values | undefined, nodes: Node[]): ClusterDefaults {
  if (isOff(values, "operator", "enabled") || valueAt(values, ["operator", "affinity"]) !== undefined) return NOTHING;
  const selector = valueAt(values, ["operator", "nodeSelector"]);
  const wanted = Object.entries(isMap(selector) ? selector : {}).filter(([, value]) => typeof value === "string");
  const room = nodes.filter((node) => hasLabels(node, Object.fromEntries(wanted) as Record<string, string>)).length;
  const stated = valueAt(values, ["operator", "replicas"]);
  const mayChoose = stated === undefined && (live === undefined || valueAt(live, ["operator", "replicas"]) === 1);
  if (mayChoose && room < CHART_OPERATOR_REPLICAS) return { defaults: { operator: { replicas: 1 } }, findings: [] };

  const replicas = stated ?? CHART_OPERATOR_REPLICAS;
  if (typeof replicas !== "number" || room === 0 || replicas <= room) return NOTHING;
  const message =
    `cilium-operator wants ${replicas} replicas, each on a node of its own, and has ${counted(room, "node")} to run on. ` +
    `It would never be ready. Set values.operator.replicas to ${room}.`;
  return { defaults: {}, findings: [refusal(message, "operator-replicas")] };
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
