import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { DEPLOYMENT_PARTS, NODE_PART, placementOf } from "../../../../components/cni/calico/placement.ts";
import { cilium } from "../../../../components/cni/cilium/plugin.ts";
import { strandedFindings } from "../../../../components/cni/rules/changes.ts";
import { agentFindings, homelessFindings } from "../../../../components/cni/rules/placement.ts";
import { onNodes } from "../../../support/ovn-objects.ts";

const node = (name, labels = {}, taints = []) => ({
  metadata: { name, labels: { "kubernetes.io/os": "linux", ...labels } },
  spec: { taints },
  status: { allocatable: { memory: "4Gi" } },
});
const NODES = [node("a", { zone: "1" }), node("b", {}, [{ key: "gpu", effect: "NoSchedule" }])];
const ANYWHERE = { tolerations: [{ operator: "Exists" }] };
const placed = (wanted, more = {}) => ({
  title: "DaemonSet net/agent",
  wanted,
  live: ANYWHERE,
  hosts: new Set(["a", "b"]),
  restarts: true,
  keyOf: (field) => `values.${field}`,
  ...more,
});
const FRESH = { live: undefined, hosts: new Set() };
const said = (findings) => findings.map(({ level, guard, message }) => `${guard ?? level}: ${message}`).join("\n");
const judged = (wanted, more = {}, nodes = NODES) => said(agentFindings(placed(wanted, more), nodes, "Turn it on."));

test("whatever keeps an agent off a node is refused, with the node and the key", () => {
  const greedy = [{ name: "agent", resources: { limits: { memory: "5Gi" } } }];
  const cases = [
    [{ nodeSelector: { "kubernetes.io/os": "Linux" } }, /2 nodes .*On a, b, .*os=Linux\. Correct values\.nodeSelector/],
    [onNodes("zone", "Exists"), /1 node .*On b, its node affinity.*values\.affinity/],
    [{ tolerations: null }, /On b, .*taint gpu:NoSchedule.*values\.tolerations/],
    [{ containers: greedy }, /more memory.*values\.resources/],
  ];
  for (const [fields, pattern] of cases) {
    for (const state of [{}, FRESH]) {
      const text = judged({ ...ANYWHERE, ...fields }, state);
      assert.match(text, /^placement: /);
      assert.match(text, pattern);
    }
  }
  assert.match(judged(undefined), /^placement: The chart renders no DaemonSet net\/agent.*Turn it on/);
  assert.equal(judged({ ...ANYWHERE, nodeSelector: { zone: null }, affinity: null }), "");
});

test("an agent must tolerate the taints that only it can lift", () => {
  const waiting = [node("a", {}, [{ key: "node.kubernetes.io/not-ready", effect: "NoSchedule" }])];
  assert.match(judged({}, FRESH, waiting), /^placement: .*not-ready:NoSchedule/);
  assert.match(judged({}, FRESH, [node("a")]), /^warn: .*a node that joins/);
  const dead = [node("a", {}, [{ key: "node.kubernetes.io/unreachable", effect: "NoSchedule" }])];
  assert.doesNotMatch(judged({}, {}, dead), /placement/);
});

test("Windows and virtual nodes need no agent", () => {
  const others = [node("w", { "kubernetes.io/os": "windows" }), node("v", { type: "virtual-kubelet" })];
  assert.equal(judged({ ...ANYWHERE, nodeSelector: { zone: "1" } }, FRESH, [NODES[0], ...others]), "");
});

test("a taint that came later is refused only by a run that restarts the agents", () => {
  const pod = { tolerations: [{ key: "node.kubernetes.io/not-ready" }] };
  assert.equal(judged(pod, { live: pod, restarts: false }), "");
  assert.match(judged(pod, { live: pod }), /^placement: .*On b/);
});

test("a new selector is refused exactly when a node that has an agent would lose it", () => {
  const labels = fc.dictionary(fc.constantFrom("x", "y"), fc.constantFrom("1", "2"), { noNullPrototype: true });
  const property = fc.property(fc.array(labels), labels, labels, (all, before, after) => {
    const matches = (selector, own) => Object.keys(selector).every((key) => own[key] === selector[key]);
    const nodes = all.map((own, index) => node(`n${index}`, own));
    const state = { live: { ...ANYWHERE, nodeSelector: before }, hosts: new Set() };
    const text = judged({ ...ANYWHERE, nodeSelector: after }, state, nodes);
    assert.equal(
      /^placement/m.test(text),
      all.some((own) => matches(before, own) && !matches(after, own)),
    );
    assert.equal(
      text === "",
      all.every((own) => matches(after, own)),
    );
  });
  fc.assert(property, { seed: 1 });
});

test("Calico's Installation places its pods", () => {
  const overriding = (spec) => placementOf({ calicoNodeDaemonSet: { spec: { template: { spec } } } }, NODE_PART);
  assert.equal(judged(placementOf({ controlPlaneNodeSelector: { no: "node" } }, NODE_PART)), "");
  assert.match(judged(overriding({ tolerations: [] })), /^placement: .*On b/);
  assert.match(judged(overriding({ nodeSelector: { zone: "1" } })), /^placement: .*On b/);

  const waiting = [node("a", {}, [{ key: "node.kubernetes.io/not-ready", effect: "NoSchedule" }])];
  const homeless = (spec) =>
    DEPLOYMENT_PARTS.map((part) => homelessFindings(placed(placementOf(spec, part), FRESH), waiting).length);
  const intolerant = { spec: { template: { spec: { tolerations: [] } } } };
  assert.deepEqual(homeless({ controlPlaneNodeSelector: { no: "node" } }), [0, 1]);
  assert.deepEqual(homeless({ typhaDeployment: intolerant, calicoKubeControllersDeployment: intolerant }), [1, 0]);
});

test("an unreachable node may miss one minor version of Cilium, and not two", () => {
  const on = (version, wanted) => said(strandedFindings(cilium, { live: "1.18.2", wanted }, new Map([["b", version]])));
  assert.deepEqual([on("v1.18.1", "1.19.0"), on("v1.17.4", "1.18.3")], ["", ""]);
  assert.match(on("v1.17.4", "1.19.0"), /^skip-minor: .*b \(v1\.17\.4\)/);
});
