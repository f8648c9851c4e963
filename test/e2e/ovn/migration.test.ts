// The migration from the oldest chart on 20 nodes, by Keelson and as the playbook does it, under the same watch.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { mergeValues } from "../../../components/base/values.ts";
import { OVN_VALUES } from "../../../components/ovn/schema.ts";
import { chartPath } from "../../support/charts.ts";
import {
  controllerPods,
  controllersOn,
  fingerprint,
  helmInstallOvn,
  installLegacyOvn,
  ovnImages,
  settled,
  watchControllers,
} from "../../support/ovn.ts";
import { NEW_IMAGE } from "../../support/ovn-objects.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const NODES = 20;
const CENTRAL_PODS = 9;
let sandbox;
before(async () => {
  sandbox = await startSandbox({ nodes: NODES, olm: false, network: true });
});
after(() => sandbox.stop());

// The old release never set some of Keelson's defaults, and this migration is meant to bring them.
const config = (image) => ({
  "keelson:ovn": {
    chart: { path: chartPath("ovn") },
    values: ovnImages(image),
    allow: ["adopt-changes"],
    prePull: { retries: 0 },
  },
});

test("Keelson replaces the legacy DaemonSets of a release that helm installed", async (t) => {
  const old = await installLegacyOvn(sandbox);
  await settled(sandbox, NODES + CENTRAL_PODS);
  const untouched = await fingerprint(sandbox);
  const stack = await createStack(sandbox, config("registry.example.com/unpullable:v24.03.7"));

  await t.test("a failed pull names the node and changes nothing", async () => {
    fails(await stack.up(), /Cannot pull registry.example.com\/unpullable:v24.03.7 on node-\d+/, /OVN was not changed/);
    await eventually(async () => assert.deepEqual(await fingerprint(sandbox), untouched));
    assert.equal(JSON.parse(await sandbox.helm("history", "ovn", "-n", "openstack", "-o", "json")).length, 1);
  });

  stack.configure(config(NEW_IMAGE));
  await t.test("the preview says what goes and how the nodes restart", async () => {
    const { output } = succeeds(await stack.preview());
    assert.match(output, /First pulls registry.example.com\/ovn:v24.03.7.* on 20 nodes/);
    assert.match(
      output,
      /\[delete\] keelson:ovn: DaemonSets ovn-controller, ovn-controller-gw will be deleted without the pods/,
    );
    assert.match(output, /\[restart\] keelson:ovn: .* on 20 nodes, one node at a time/);
    assert.deepEqual(await fingerprint(sandbox), untouched);
  });

  await t.test("at most one node is without a controller, none has two, and only new pods remain", async () => {
    const watch = await watchControllers(sandbox);
    succeeds(await stack.up());
    const pods = await controllerPods(sandbox);
    const worst = await watch.stop();
    t.diagnostic(`Keelson: ${JSON.stringify(worst)}`);
    assert.deepEqual(worst, { nodesWithout: 1, onOneNode: 1 });
    assert.deepEqual(
      pods.map(({ spec }) => spec.containers[0].image),
      Array(NODES).fill(NEW_IMAGE),
    );
    assert.ok(pods.every((pod) => old.every(({ metadata }) => metadata.uid !== pod.metadata.uid)));
    const daemonSets = await sandbox.get("daemonset", undefined, "openstack");
    assert.deepEqual(
      daemonSets.map(({ metadata }) => metadata.name),
      ["ovn-controller-default"],
    );
    assert.deepEqual((await stack.outputs()).ovn, {
      release: "ovn",
      namespace: "openstack",
      version: "1.1.0",
      image: NEW_IMAGE,
    });
    assert.doesNotMatch(isEmpty(await stack.preview()).output, /keelson:ovn/);
  });
});

test("the playbook's delete stops the controller on all hypervisors at once", async (t) => {
  await sandbox.helm("uninstall", "ovn", "-n", "openstack", "--ignore-not-found");
  await eventually(async () => (await fingerprint(sandbox)).length === 0);
  await installLegacyOvn(sandbox);
  const watch = await watchControllers(sandbox);
  await sandbox.remove("daemonset", "ovn-controller", "openstack");
  // The playbook pulls the image here, which takes longer than the pods need to be told to stop.
  await eventually(async () => (await controllerPods(sandbox)).every(({ metadata }) => metadata.labels.type === "gw"));
  await helmInstallOvn(sandbox, chartPath("ovn"), mergeValues(OVN_VALUES, ovnImages(NEW_IMAGE)));
  await controllersOn(sandbox, NODES, NEW_IMAGE);
  const worst = await watch.stop();
  t.diagnostic(`The playbook's delete: ${JSON.stringify(worst)}`);
  assert.ok(worst.nodesWithout >= NODES - 3, JSON.stringify(worst));
});
