import assert from "node:assert/strict";
import { test } from "node:test";
import { canRunOn } from "../../../../components/kube/placement.ts";
import { forecast } from "../../../../components/ovn/rules/forecast.ts";
import { foreignSecrets, guard } from "../../../../components/ovn/rules/guards.ts";
import { ovnSchema } from "../../../../components/ovn/schema.ts";
import {
  controllerSet,
  GATEWAY,
  generation,
  liveGeneration,
  NEW_IMAGE,
  node,
  OLD_IMAGE,
  onNodes,
} from "../../../support/ovn-objects.ts";

const NOTHING = { daemonSets: [], pods: [] };
const FIVE = [1, 2, 3, 4, 5].map((number) => node(number));

function findings({
  config = {},
  rendered = generation(3),
  installed = [],
  live = NOTHING,
  others = [],
  nodes = FIVE,
}) {
  const workloads = [...live.daemonSets, ...others];
  const situation = { spec: ovnSchema.parse(config), rendered, installed, controllers: live, workloads, nodes };
  return [...guard(situation), ...forecast(situation, [])];
}

const faults = (situation) => findings(situation).filter(({ level }) => level !== "notice");
const notices = (situation) => findings(situation).map(({ topic, message }) => `${topic}: ${message}`);

function assertOnly(situation, kind, pattern) {
  const found = faults(situation);
  assert.deepEqual(
    found.map(({ level, guard }) => guard ?? level),
    [kind],
  );
  assert.match(found[0].message, pattern);
}

function database({ size = "20Gi", image = NEW_IMAGE, labels = {}, replicas = 3 } = {}) {
  const apart = [{ topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { component: "nb" } } }];
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } };
  const pod = { nodeSelector: { [GATEWAY]: "enabled" }, affinity };
  const set = controllerSet("ovn-ovsdb-nb", { image, labels: { component: "nb", ...labels }, pod });
  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: { resources: { requests: { storage: size } } } }];
  const status = { updatedReplicas: replicas, availableReplicas: replicas };
  return { ...set, kind: "StatefulSet", spec: { ...set.spec, replicas, volumeClaimTemplates }, status };
}

test("the preview says what is pulled, which DaemonSets go, and how the nodes restart", () => {
  assert.deepEqual(notices({ live: liveGeneration(1) }), [
    `release: First pulls ${NEW_IMAGE} on 5 nodes.`,
    "delete: DaemonSets ovn-controller, ovn-controller-gw will be deleted without the pods; DaemonSet ovn-controller-default will adopt 5 running pods.",
    "restart: The OVN controller will restart on 5 nodes, one node at a time.",
  ]);
  assert.deepEqual(notices({ live: liveGeneration(2), config: { migration: "recreate", prePull: { via: "off" } } }), [
    "delete: DaemonSet ovn-controller will be deleted with the pods (migration: recreate).",
    "restart: The OVN controller will restart on 5 nodes, all at once: they have no controller until the new pods are ready.",
  ]);
  assert.deepEqual(findings({ live: liveGeneration(3, { image: NEW_IMAGE }), config: { migration: "recreate" } }), []);
});

test("an upgrade announces a restart when it changes the pods' template", () => {
  const upgrade = { live: liveGeneration(3, { image: NEW_IMAGE }), installed: generation(3) };
  assert.deepEqual(notices(upgrade), []);
  assert.deepEqual(notices({ ...upgrade, rendered: generation(3, { pod: { hostPID: true } }) }), [
    "restart: The OVN controller will restart on 5 nodes, one node at a time.",
  ]);
});

test("a migration that was cut short is announced as a repair", () => {
  const { pods } = liveGeneration(1);
  for (const pod of pods) pod.metadata.ownerReferences = [];
  assert.match(
    notices({ live: { daemonSets: [], pods } })[1],
    /^repair: An earlier migration did not finish.*5 running pods/,
  );
});

test("downgrade: refused where the tags tell", () => {
  const change = (from, to) => ({
    live: liveGeneration(3, { image: `r.example.com:5000/ovn:${from}` }),
    rendered: generation(3, { image: `r.example.com:5000/ovn:${to}` }),
  });
  const older = [
    ["v24.03.7-3@sha256:ab", "v24.03.2"],
    ["24.09.1", "v24.03.7"],
    ["v24.03.10", "v24.03.9"],
    ["v24.03", "v23.09.3"],
  ];
  for (const [from, to] of older) assertOnly(change(from, to), "downgrade", /ovn-controller-default: .* -> /);
  const fine = [
    ["v24.03.9", "v24.03.10"],
    ["2025.1", "v24.03.7"],
    ["v24.03.7", "main"],
    ["v24.03.7", "v24.03"],
    ["v24.03.7-3", "v24.03.7-1"],
  ];
  for (const [from, to] of fine) assert.deepEqual(faults(change(from, to)), [], `${from} -> ${to}`);
  assertOnly(
    { rendered: [database({ image: OLD_IMAGE })], others: [database()] },
    "downgrade",
    /StatefulSet ovn-ovsdb-nb/,
  );
});

test("downgrade: going back from a rollout that is stuck passes", () => {
  const live = liveGeneration(3, { image: NEW_IMAGE });
  live.daemonSets[0].status.updatedNumberScheduled = 1;
  assert.deepEqual(faults({ live, rendered: generation(3, { image: OLD_IMAGE }) }), []);
});

test("second-ovn: another install on the same nodes is refused, and only warned of once both run", () => {
  const others = generation(2, { namespace: "ovn" });
  assertOnly({ others }, "second-ovn", /ovn\/ovn-controller.*namespace: ovn/);
  assertOnly({ others, live: liveGeneration(3) }, "warn", /another OVN controller/);
  assert.deepEqual(faults({ others: generation(2, { namespace: "ovn", pod: onNodes("lab", "Exists") }) }), []);
  const live = liveGeneration(2);
  live.daemonSets[0].metadata.annotations = { "meta.helm.sh/release-name": "sdn" };
  assertOnly({ live }, "second-ovn", /release: sdn/);
});

test("placement: too few nodes", () => {
  const rendered = [...generation(3), database()];
  assert.deepEqual(faults({ rendered }), []);
  const nodes = [
    node(1, { taints: [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }] }),
    ...FIVE.slice(1),
  ];
  assertOnly(
    { rendered, nodes },
    "placement",
    /needs 3 untainted nodes labelled openstack-control-plane=enabled, and finds 2/,
  );
  assertOnly({ rendered, nodes, others: [database()] }, "warn", /Too few nodes/);
  assertOnly({ rendered, nodes, config: { wait: false } }, "warn", /Too few nodes/);
  assertOnly({ nodes: [node(1, { labels: { openvswitch: "no" } })] }, "placement", /ovn-controller-default needs 1/);
});

test("placement: nodes that would lose their controller", () => {
  const nodes = [...FIVE.slice(0, 4), node(5, { labels: { openvswitch: "no" } })];
  assertOnly({ live: liveGeneration(1), nodes }, "placement", /1 node would lose the controller for good: node-5/);
  const tainted = [...FIVE.slice(0, 4), node(5, { taints: [{ key: "maintenance", effect: "NoSchedule" }] })];
  assert.deepEqual(faults({ live: liveGeneration(3), nodes: tainted }), []);
  assertOnly({ live: liveGeneration(1), nodes: tainted }, "placement", /for good: node-5/);
});

test("node-not-ready: a migration does not start while a node is down", () => {
  const nodes = [...FIVE.slice(0, 4), node(5, { ready: false })];
  assertOnly({ live: liveGeneration(1, { image: NEW_IMAGE }), nodes }, "node-not-ready", /node-5/);
  assertOnly({ live: liveGeneration(3), nodes }, "warn", /No image is pulled ahead on nodes that are down: node-5/);
});

test("what Kubernetes would reject after the handover is refused before it", () => {
  const change = (options) => ({ rendered: [database(options)], others: [database()] });
  assert.deepEqual(faults(change({})), []);
  assertOnly(change({ size: "5Gi" }), "refuse", /ovn-ovsdb-nb, volumes: data of 20Gi.* -> data of 5Gi/);
  assertOnly(change({ labels: { team: "net" } }), "refuse", /selector: .* -> .*team=net/);
  assertOnly({ rendered: generation(3, { image: "--help" }) }, "refuse", /"--help" is not an image reference/);
});

test("a timeout that the restart must outlast, and too few SSH hosts, are warned of", () => {
  const containers = [{ name: "controller", image: NEW_IMAGE, readinessProbe: { initialDelaySeconds: 30 } }];
  const slow = { live: liveGeneration(1), rendered: generation(3, { pod: { containers } }) };
  assert.deepEqual(faults(slow), []);
  assertOnly({ ...slow, config: { timeout: "2m" } }, "warn", /at least 3m, but timeout is 2m/);
  assertOnly(
    { config: { prePull: { via: "ssh", hosts: ["node-1"] } } },
    "warn",
    /lists 1 host, but the controller runs on 5/,
  );
});

test("only Secrets that the chart does not bring are foreign", () => {
  const volumes = ["ovn-etc", "neutron-etc"].map((secretName) => ({ secret: { secretName } }));
  const rendered = [...generation(3, { pod: { volumes } }), { kind: "Secret", metadata: { name: "ovn-etc" } }];
  assert.deepEqual(foreignSecrets(rendered), ["neutron-etc"]);
});

test("a pod fits a node by its labels, its affinity and its taints", () => {
  const tainted = node(4, { labels: { cores: "64" }, taints: [{ key: "gpu", value: "a", effect: "NoExecute" }] });
  const tolerant = { tolerations: [{ operator: "Exists" }] };
  const cases = [
    [{}, false],
    [{ tolerations: [{ key: "gpu", value: "a" }] }, true],
    [{ tolerations: [{ key: "gpu", value: "b" }] }, false],
    [{ tolerations: [{ key: "gpu", operator: "Exists", effect: "NoSchedule" }] }, false],
    [{ ...tolerant, nodeSelector: { [GATEWAY]: "enabled" } }, false],
    [{ ...tolerant, ...onNodes("dpdk", "NotIn", ["on"]) }, true],
    [{ ...tolerant, ...onNodes("dpdk", "In", ["on"]) }, false],
    [{ ...tolerant, ...onNodes("cores", "Gt", ["32"]) }, true],
    [{ ...tolerant, ...onNodes("constructor", "Exists") }, false],
  ];
  for (const [pod, fits] of cases) assert.equal(canRunOn(pod, tainted), fits, JSON.stringify(pod));
  assert.ok(canRunOn({}, node(4, { taints: [{ key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" }] })));
});
