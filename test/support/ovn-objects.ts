// Small objects with the selectors of the three generations of the OVN chart.
export const OLD_IMAGE = "registry.example.com/ovn:v23.09.0";
export const NEW_IMAGE = "registry.example.com/ovn:v24.03.7";
const CONTROLLER = { release_group: "ovn", application: "ovn", component: "ovn-controller" };
export const GATEWAY = "openstack-control-plane";

export const onNodes = (key: string, operator: string, values?: string[]) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: [{ key, operator, values }] }],
      },
    },
  },
});

export function controllerSet(name, { namespace = "openstack", labels = {}, image = NEW_IMAGE, pod = {} } = {}) {
  const matchLabels = { ...CONTROLLER, ...labels };
  const spec = { nodeSelector: { openvswitch: "enabled" }, containers: [{ name: "controller", image }], ...pod };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace },
    spec: { selector: { matchLabels }, template: { metadata: { labels: matchLabels }, spec } },
  };
}

/** The controller DaemonSets of a generation: 1 has `type` in its selectors, 2 drops that, 3 changes the name. */
export function generation(number: 1 | 2 | 3, options = {}) {
  if (number > 1) return [controllerSet(number === 2 ? "ovn-controller" : "ovn-controller-default", options)];
  return [
    controllerSet("ovn-controller", { ...options, labels: { type: "hv" }, pod: onNodes(GATEWAY, "DoesNotExist") }),
    controllerSet("ovn-controller-gw", { ...options, labels: { type: "gw" }, pod: onNodes(GATEWAY, "Exists") }),
  ];
}

export const node = (number: number, { labels = {}, ready = true, taints = [] } = {}) => ({
  metadata: {
    name: `node-${number}`,
    labels: { openvswitch: "enabled", ...(number <= 3 && { [GATEWAY]: "enabled" }), ...labels },
  },
  spec: { taints },
  status: { conditions: [{ type: "Ready", status: ready ? "True" : "Unknown" }] },
});

/** A DaemonSet as the API gives it, rolled out on `nodes`, with its pods. */
export function running(set, nodes: string[]) {
  const { name, namespace } = set.metadata;
  const uid = `uid-${name}-${set.spec.selector.matchLabels.type ?? ""}`;
  const count = nodes.length;
  const creationTimestamp = "2026-01-01T00:00:00Z";
  const status = {
    observedGeneration: 1,
    desiredNumberScheduled: count,
    updatedNumberScheduled: count,
    numberAvailable: count,
  };
  const pods = nodes.map((nodeName) => ({
    metadata: {
      name: `${name}-${nodeName}`,
      namespace,
      generateName: `${name}-`,
      creationTimestamp,
      labels: { ...set.spec.template.metadata.labels, "pod-template-generation": "1", "controller-revision-hash": uid },
      ownerReferences: [{ kind: "DaemonSet", name, uid, controller: true }],
    },
    spec: { ...set.spec.template.spec, nodeName },
    status: { conditions: [{ type: "Ready", status: "True" }] },
  }));
  const metadata = { ...set.metadata, uid, generation: 1, creationTimestamp };
  return { daemonSets: [{ ...set, metadata, status }], pods };
}

export const together = (...parts) => ({
  daemonSets: parts.flatMap(({ daemonSets }) => daemonSets),
  pods: parts.flatMap(({ pods }) => pods),
});

/** A generation on five nodes, the first three of them gateways. */
export function liveGeneration(number: 1 | 2 | 3, options = { image: OLD_IMAGE }) {
  const [first, gateways] = generation(number, options);
  const names = [1, 2, 3, 4, 5].map((each) => `node-${each}`);
  return gateways
    ? together(running(first, names.slice(3)), running(gateways, names.slice(0, 3)))
    : running(first, names);
}
