import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { encodeRecord } from "../../../components/helm/records.ts";
import { connect } from "../../../components/kube/client.ts";
import { controllerOf } from "../../../components/ovn/controllers.ts";
import { inspectOvn, readUpgradeReason } from "../../../components/ovn/preflight/cluster.ts";
import { ControllerWait, Handover, PrePull } from "../../../components/ovn/providers.ts";
import { ovnSchema } from "../../../components/ovn/schema.ts";
import { controllerPods, controllersOn, watchControllers } from "../../support/ovn.ts";
import { generation, NEW_IMAGE, OLD_IMAGE } from "../../support/ovn-objects.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

const NODES = 4;
let sandbox;
before(async () => {
  sandbox = await startSandbox({ nodes: NODES, olm: false });
});
after(() => sandbox.stop());

const uids = (pods) => pods.map(({ metadata }) => metadata.uid).sort();
const names = (objects) => objects.map(({ metadata }) => metadata.name);

/** A namespace in which one generation runs, and the inputs that take it to another. */
async function migration(namespace, from, to, options = {}) {
  await sandbox.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  await eventually(async () => Boolean(await sandbox.get("serviceaccount", "default", namespace)));
  await sandbox.apply(generation(from, { namespace, image: OLD_IMAGE }));
  const old = await controllersOn(sandbox, NODES, OLD_IMAGE, namespace);
  // Creation times have whole seconds, and no real migration starts within a second of an install.
  const newest = Math.max(...old.map(({ metadata }) => Date.parse(metadata.creationTimestamp)));
  await eventually(() => Date.now() > newest + 1000);
  const sets = generation(to, { namespace, ...options });
  const controllers = sets.map((set) => controllerOf(set));
  const common = { ...taskInputs(sandbox), namespace };
  const wait = { ...common, names: names(sets), revision: 1 };
  return {
    old,
    sets,
    wait,
    pull: { ...common, controllers, patienceMs: 500 },
    handover: { ...common, controllers, release: "ovn", migration: "rolling" },
    daemonSets: async () => names(await sandbox.get("daemonset", undefined, namespace)),
    /** What Helm and the last wait do. It ends only when no old pod is left. */
    async finish() {
      await sandbox.apply(sets);
      await ControllerWait.create(wait);
      const images = (await controllerPods(sandbox, namespace)).map(({ spec }) => spec.containers[0].image);
      assert.deepEqual(images, Array(NODES).fill(NEW_IMAGE));
    },
  };
}

async function orphan(name, namespace) {
  await sandbox.api.remove(await sandbox.path("daemonset", name, namespace), { propagationPolicy: "Orphan" });
  await eventually(async () => !(await sandbox.get("daemonset", name, namespace)));
}

const changes = async (task, inputs) => (await task.diff("task", inputs, inputs)).changes;

function helmRecord(namespace, version, status, objects = []) {
  const manifest = objects.map((object) => JSON.stringify(object)).join("\n---\n");
  const labels = { owner: "helm", name: "ovn", status, version: String(version) };
  const data = encodeRecord({ name: "ovn", namespace, version, info: { status }, manifest });
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: `sh.helm.release.v1.ovn.v${version}`, namespace, labels },
    data,
  };
}

describe("OVN's providers", { concurrency: true }, () => {
  for (const [from, to] of [
    [1, 2],
    [1, 3],
    [2, 3],
  ]) {
    test(`generation ${from} becomes ${to} one node at a time`, async () => {
      const namespace = `roll-${from}-${to}`;
      const { old, handover, wait, daemonSets, finish } = await migration(namespace, from, to);
      const watch = await watchControllers(sandbox, namespace);
      assert.equal(await changes(Handover, handover), true);
      assert.equal((await daemonSets()).length, from === 1 ? 2 : 1, "a diff deletes nothing");
      await Handover.create(handover);
      assert.deepEqual(await daemonSets(), []);
      assert.deepEqual(uids(await controllerPods(sandbox, namespace)), uids(old));
      await finish();
      assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });
      assert.deepEqual([await changes(Handover, handover), await changes(ControllerWait, wait)], [false, false]);
    });
  }

  test("a handover that was killed between two DaemonSets is completed", async () => {
    const { handover, finish } = await migration("killed", 1, 3);
    const watch = await watchControllers(sandbox, "killed");
    await orphan("ovn-controller", "killed");
    await Handover.create(handover);
    await Handover.create(handover);
    await finish();
    assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });
  });

  test("old pods that the DaemonSet counts as up to date are found, announced and replaced", async () => {
    const { old, sets, wait, finish } = await migration("trap", 1, 2);
    const watch = await watchControllers(sandbox, "trap");
    for (const name of ["ovn-controller", "ovn-controller-gw"]) await orphan(name, "trap");
    await sandbox.apply(sets);
    await eventually(
      async () => (await sandbox.get("daemonset", "ovn-controller", "trap")).status.updatedNumberScheduled === NODES,
    );
    assert.deepEqual(uids(await controllerPods(sandbox, "trap")), uids(old));
    const findings = await inspectOvn(await connect(wait.connection), ovnSchema.parse({ namespace: "trap" }), sets);
    assert.match(
      findings.find(({ topic }) => topic === "repair").message,
      /counts 4 old pods as up to date.*one node at a time/,
    );
    assert.equal(await changes(ControllerWait, wait), true);
    await finish();
    assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });
  });

  test("reverting a migration that stuck on its first node restarts no other", async () => {
    const containers = [{ name: "controller", image: "registry.example.com/unpullable:1" }];
    const { old, sets, handover, wait } = await migration("revert", 1, 3, { pod: { containers } });
    const watch = await watchControllers(sandbox, "revert");
    await Handover.create(handover);
    await sandbox.apply(sets);
    await eventually(async () =>
      (await controllerPods(sandbox, "revert")).some(({ metadata, spec }) => !metadata.labels.type && spec.nodeName),
    );
    const legacy = generation(1, { namespace: "revert", image: OLD_IMAGE });
    await Handover.create({ ...handover, controllers: legacy.map((set) => controllerOf(set)) });
    await sandbox.apply(legacy);
    await ControllerWait.create({ ...wait, names: names(legacy) });
    const kept = uids(await controllersOn(sandbox, NODES, OLD_IMAGE, "revert")).filter((uid) =>
      uids(old).includes(uid),
    );
    assert.equal(kept.length, NODES - 1);
    assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });
  });

  test("a selector that adopts nothing is refused; recreate then leaves no old pod beside a new one", async () => {
    const { handover, daemonSets, finish } = await migration("recreate", 1, 3, { labels: { team: "net" } });
    await assert.rejects(Handover.create(handover), /lack team=net.*migration: recreate/);
    assert.equal((await daemonSets()).length, 2);
    const watch = await watchControllers(sandbox, "recreate");
    await orphan("ovn-controller-gw", "recreate");
    await Handover.create({ ...handover, migration: "recreate", wait: false });
    assert.deepEqual(await controllerPods(sandbox, "recreate"), []);
    await finish();
    assert.deepEqual(await watch.stop(), { nodesWithout: NODES, onOneNode: 1 });
  });

  test("nothing is deleted while Helm cannot upgrade the release, and the cure is no rollback", async () => {
    const { handover, daemonSets, finish } = await migration("pending", 2, 3);
    const spec = ovnSchema.parse({ namespace: "pending" });
    const reason = async () => readUpgradeReason(await connect(handover.connection), spec);
    await sandbox.apply([
      helmRecord("pending", 1, "deployed", generation(2)),
      helmRecord("pending", 2, "pending-upgrade"),
    ]);
    await assert.rejects(
      Handover.create(handover),
      /pending-upgrade.*kubectl delete secret.*Do not roll it back.*left as they are/s,
    );
    assert.deepEqual([await daemonSets(), await reason()], [["ovn-controller"], undefined]);
    await Handover.create({ ...handover, allow: ["pending-release"] });
    assert.match(await reason(), /ovn-controller must be created again/);
    await finish();
  });

  test("a pull reaches every node and leaves nothing; an unchanged image pulls nothing", async () => {
    const { pull, daemonSets, handover, finish } = await migration("pull", 2, 3);
    const pulledOn = new Set();
    const pods = sandbox.api.mirror("/api/v1/namespaces/pull/pods", ({ metadata, spec, status }) => {
      if (metadata.name.startsWith("ovn-pre-pull") && status.containerStatuses?.[0].imageID)
        pulledOn.add(spec.nodeName);
    });
    await pods.synced;
    await PrePull.create(pull);
    await eventually(() => pulledOn.size === NODES);
    assert.deepEqual(await daemonSets(), ["ovn-controller"]);
    await Handover.create(handover);
    await finish();
    assert.equal(await changes(PrePull, pull), false);
  });

  test("a failed pull names the nodes, and leaves the controllers and nothing else", async () => {
    const { old, pull, daemonSets } = await migration("unpullable", 2, 3, {
      image: "registry.example.com/unpullable:1",
    });
    await assert.rejects(
      PrePull.create(pull),
      /Cannot pull registry.example.com\/unpullable:1 on node-1, node-2, node-3, node-4 \(ImagePullBackOff/,
    );
    assert.deepEqual(await daemonSets(), ["ovn-controller"]);
    assert.deepEqual(uids(await controllerPods(sandbox, "unpullable")), uids(old));
  });

  test("the puller of a run that was cut short is deleted by the next, even with the pull turned off", async () => {
    const { pull, daemonSets } = await migration("leftover", 2, 3, { image: "registry.example.com/unpullable:1" });
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default", namespace: "leftover" } };
    await sandbox.apply({ ...account, imagePullSecrets: [{ name: "mirror" }] });
    await eventually(async () => {
      await assert.rejects(
        PrePull.create({ ...pull, patienceMs: 600_000, timeoutMs: 2000 }),
        /0 of 4 nodes, not yet on node-1/,
      );
    });
    const [, puller] = await sandbox.get("daemonset", undefined, "leftover");
    assert.deepEqual(puller.spec.template.spec.imagePullSecrets, [{ name: "mirror" }]);
    await PrePull.create({ ...pull, controllers: [] });
    assert.deepEqual(await daemonSets(), ["ovn-controller"]);
  });
});
