// The waits of the network and of OVN against the real controllers, with one node of three dead.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { CalicoWait, NetworkWait } from "../../../components/cni/providers.ts";
import { Rollout } from "../../../components/helm/providers.ts";
import { connect } from "../../../components/kube/client.ts";
import { controllerOf } from "../../../components/ovn/controllers.ts";
import { inspectOvn } from "../../../components/ovn/preflight/cluster.ts";
import { ControllerWait, Handover, PrePull } from "../../../components/ovn/providers.ts";
import { ovnSchema } from "../../../components/ovn/schema.ts";
import { chartPath } from "../../support/charts.ts";
import {
  applyCalicoManifests,
  applyFlannelManifest,
  calicoChartAt,
  loseNode,
  restoreNode,
  rolledOut,
} from "../../support/cni.ts";
import { controllerPods, controllersOn, helmInstallOvn, ovnImages, watchControllers } from "../../support/ovn.ts";
import { generation, NEW_IMAGE, OLD_IMAGE } from "../../support/ovn-objects.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

let sandbox;
const DEAD = "node-3";
const OVN = { pod: { replicas: { ovn_ovsdb_nb: 0, ovn_ovsdb_sb: 0, ovn_northd: 0 } } };

before(async () => {
  sandbox = await startSandbox({ olm: false });
  await applyFlannelManifest(sandbox);
  await applyCalicoManifests(sandbox, calicoChartAt(sandbox, "v3.29.3"), "10.20.0.0/16");
  await helmInstallOvn(sandbox, chartPath("ovn"), { ...OVN, ...ovnImages(OLD_IMAGE) });
  for (const namespace of ["rolling", "recreate"]) {
    await sandbox.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    await eventually(() => sandbox.get("serviceaccount", "default", namespace));
    await sandbox.apply(generation(2, { namespace, image: OLD_IMAGE }));
  }
  for (const namespace of ["openstack", "rolling", "recreate"]) await controllersOn(sandbox, 3, OLD_IMAGE, namespace);
  await loseNode(sandbox, DEAD);
  // Kubernetes evicts these after five minutes.
  for (const { metadata, spec } of await sandbox.get("pod"))
    if (spec.nodeName === DEAD && metadata.ownerReferences[0].kind === "ReplicaSet")
      await sandbox.remove("pod", metadata.name, metadata.namespace);
});
after(() => sandbox?.stop());

/** Runs a task, and gives what it printed. */
async function run(t, task, inputs) {
  const log = t.mock.method(console, "log", () => {});
  const { outs } = await task.create(taskInputs(sandbox, { timeoutMs: 60_000, ...inputs }));
  const printed = log.mock.calls.map((call) => call.arguments[0]).join("\n");
  // A pull stays due until the controllers run its images.
  assert.equal((await task.diff("task", outs, outs)).changes, task === PrePull);
  log.mock.restore();
  return printed;
}

const imagesIn = async (namespace, names) =>
  (await sandbox.get("pod", undefined, namespace))
    .filter(({ metadata, spec }) => names.test(metadata.name) && spec.nodeName !== DEAD)
    .map(({ spec }) => spec.containers[0].image);

test("flannel is ready, rolls out and is reverted without the dead node", async (t) => {
  const agents = { namespace: "kube-flannel", name: "kube-flannel-ds" };
  const setImage = (image) =>
    sandbox.kubectl("-n", agents.namespace, "set", "image", `ds/${agents.name}`, `*=${image}`);
  const verify = { mode: "auto", image: "busybox", namespace: "default", agents, families: [] };
  const printed = await run(t, NetworkWait, { agents, verify });
  assert.match(printed, /kube-flannel-ds is ready except on the unreachable node node-3/);
  assert.match(printed, /Not tested, since unreachable: node-3/);

  const [first] = await imagesIn(agents.namespace, /flannel/);
  await setImage("flannel:next");
  await eventually(
    async () => (await sandbox.get("daemonset", agents.name, agents.namespace)).status.observedGeneration === 2,
  );
  await setImage(first);
  assert.doesNotMatch(await run(t, NetworkWait, { agents }), /replacing/);

  await setImage("flannel:next");
  assert.match(await run(t, NetworkWait, { agents }), /replacing the pod of .* on node-1/);
  assert.deepEqual(await imagesIn(agents.namespace, /flannel/), ["flannel:next", "flannel:next"]);
});

test("Calico is ready and upgraded, although its operator never says so", async (t) => {
  assert.match(await run(t, CalicoWait, { stated: {}, version: "v3.29.3" }), /calico-node is ready except on .*node-3/);
  const upgraded = { stated: {}, version: "v3.30.3" };
  await assert.rejects(CalicoWait.create(taskInputs(sandbox, { ...upgraded, timeoutMs: 2_000 })), /not v3\.30\.3/);
  await sandbox.kubectl("-n", "tigera-operator", "set", "image", "deploy/tigera-operator", "*=operator:v1.38.6");
  await run(t, CalicoWait, upgraded);
  assert.deepEqual(await imagesIn("calico-system", /calico-node/), Array(2).fill("quay.io/calico/node:v3.30.3"));
});

test("OVN pulls and upgrades on the other nodes, one at a time", async (t) => {
  const namespace = "openstack";
  const controllers = generation(3).map((set) => controllerOf(set));
  assert.match(await run(t, PrePull, { namespace, controllers, patienceMs: 500 }), /nodes that are down: node-3/);
  const watch = await watchControllers(sandbox);
  await helmInstallOvn(sandbox, chartPath("ovn"), { ...OVN, ...ovnImages(NEW_IMAGE) });
  await run(t, Rollout, { release: { namespace, name: "ovn" }, pastUnreachable: true });
  assert.match(
    await run(t, ControllerWait, { namespace, names: ["ovn-controller-default"] }),
    /unreachable nodes: node-3/,
  );
  assert.deepEqual(await imagesIn(namespace, /ovn-controller/), [NEW_IMAGE, NEW_IMAGE]);
  assert.deepEqual(await watch.stop(), { nodesWithout: 2, onOneNode: 1 });
});

for (const migration of ["rolling", "recreate"]) {
  test(`OVN's ${migration} migration is refused, and once allowed does not wait for the dead node`, async (t) => {
    const namespace = migration;
    const sets = generation(3, { namespace });
    const client = await connect(taskInputs(sandbox).connection);
    const isRefused = async () =>
      (await inspectOvn(client, ovnSchema.parse({ namespace, migration }), sets)).some(
        ({ guard }) => guard === "node-not-ready",
      );
    assert.equal(await isRefused(), true);
    const controllers = sets.map((set) => controllerOf(set));
    await run(t, Handover, { namespace, release: "ovn", migration, controllers });
    const workloads = (await sandbox.apply(sets)).map(({ apiVersion, kind, metadata: { name } }) => ({
      apiVersion,
      kind,
      name,
      namespace,
    }));
    await run(t, Rollout, { release: { namespace, name: "ovn" }, handedOver: { workloads }, pastUnreachable: true });
    await run(t, ControllerWait, { namespace, names: ["ovn-controller-default"] });
    assert.deepEqual(await imagesIn(namespace, /ovn-controller/), [NEW_IMAGE, NEW_IMAGE]);
    assert.equal((await controllerPods(sandbox, namespace)).length, 3);
    assert.equal(await isRefused(), false);
  });
}

test("a node that missed the verification is tested once it is back", async (t) => {
  const log = t.mock.method(console, "log", () => {});
  const agents = { namespace: "kube-flannel", name: "kube-flannel-ds" };
  const verify = { mode: "auto", image: "busybox", namespace: "default", agents, families: [] };
  const inputs = taskInputs(sandbox, { agents, verify, timeoutMs: 60_000 });
  const { outs } = await NetworkWait.create(inputs);
  await restoreNode(sandbox, DEAD);
  await rolledOut(sandbox, agents.name, agents.namespace);
  assert.equal((await NetworkWait.diff("task", outs, inputs)).changes, true);
  const updated = await NetworkWait.update("task", outs, inputs);
  assert.match(
    log.mock.calls.map((call) => call.arguments[0]).join("\n"),
    /back and not yet verified: node-3.*network on 3 nodes/s,
  );
  assert.equal((await NetworkWait.diff("task", updated.outs, inputs)).changes, false);
});
