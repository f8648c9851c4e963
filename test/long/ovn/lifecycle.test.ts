import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { OVN_VALUES } from "../../../components/ovn/schema.ts";
import { chartPath } from "../../support/charts.ts";
import {
  controllerPods,
  fingerprint,
  helmInstallOvn,
  middleChart,
  ovnImages,
  settled,
  watchControllers,
} from "../../support/ovn.ts";
import { NEW_IMAGE } from "../../support/ovn-objects.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const NODES = 4;
const CENTRAL_PODS = 9;
const chart = { path: chartPath("ovn") };
let sandbox;
let stack;
before(async () => {
  sandbox = await startSandbox({ nodes: NODES, olm: false, network: true });
  stack = await createStack(sandbox, { "keelson:ovn": { chart } });
});
after(() => sandbox.stop());

test("taking over a current release pulls nothing and restarts nothing", async () => {
  await helmInstallOvn(sandbox, chart.path, OVN_VALUES);
  await settled(sandbox, NODES + CENTRAL_PODS);
  const untouched = await fingerprint(sandbox);
  const seen = new Set();
  const daemonSets = sandbox.api.mirror("/apis/apps/v1/daemonsets", ({ metadata }) => seen.add(metadata.name));
  await daemonSets.synced;
  const { output } = succeeds(await stack.up());
  daemonSets.stop();
  assert.match(output, /\[adopt\] keelson:ovn: Helm release openstack\/ovn/);
  assert.doesNotMatch(output, /\[(restart|delete|repair)\]|First pulls/);
  assert.deepEqual([...seen], ["ovn-controller-default"]);
  assert.deepEqual(await fingerprint(sandbox), untouched);
  isEmpty(await stack.preview());
});

test("a selector that would not adopt the pods needs migration: recreate", async () => {
  const ovn = { chart, values: { pod: { labels: { "ovn-controller": { team: "net" } } } }, onRemove: "delete" };
  stack.configure({ "keelson:ovn": ovn });
  fails(await stack.preview(), /would not adopt the running pods, which lack team=net/, /migration: recreate/);

  stack.configure({ "keelson:ovn": { ...ovn, migration: "recreate" } });
  const watch = await watchControllers(sandbox);
  assert.match(succeeds(await stack.up()).output, /\[restart\] .* on 4 nodes, all at once/);
  assert.deepEqual(
    (await controllerPods(sandbox)).map(({ metadata }) => metadata.labels.team),
    Array(NODES).fill("net"),
  );
  assert.deepEqual(await watch.stop(), { nodesWithout: NODES, onOneNode: 1 });

  succeeds(await stack.destroy());
  await eventually(async () => (await fingerprint(sandbox)).length === 0);
});

test("a first install needs nothing of Neutron's, and a run killed in the rename is completed by the next", async () => {
  stack.configure({ "keelson:ovn": { chart: { path: middleChart(sandbox) } } });
  assert.doesNotMatch(succeeds(await stack.up()).output, /\[warning\]/);
  const volumes = (await controllerPods(sandbox)).flatMap(({ spec }) => spec.volumes.map(({ name }) => name));
  assert.ok(volumes.includes("ovn-etc") && !volumes.includes("neutron-etc"));

  // The kill may come too late to keep Helm from starting.
  stack.configure({ "keelson:ovn": { chart, values: ovnImages(NEW_IMAGE), allow: ["pending-release"] } });
  const watch = await watchControllers(sandbox);
  const run = stack.spawn("up", "--yes", "--skip-preview");
  await run.printed(/Deleting DaemonSet ovn-controller; the pods keep running/);
  await run.kill();
  succeeds(await stack.pulumi("cancel", "--yes"));
  succeeds(await stack.up());
  assert.deepEqual(
    (await controllerPods(sandbox)).map(({ metadata, spec }) => [
      metadata.ownerReferences[0].name,
      spec.containers[0].image,
    ]),
    Array(NODES).fill(["ovn-controller-default", NEW_IMAGE]),
  );
  assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });
});
