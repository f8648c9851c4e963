import assert from "node:assert/strict";
import { test } from "node:test";
import { toMarkdown } from "../../../../cli/report/markdown.ts";
import { miniaturePath, realCharts } from "../../../support/charts.ts";
import { controllersOn, installLegacyOvn, ovnImages, settled, watchControllers } from "../../../support/ovn.ts";
import { NEW_IMAGE } from "../../../support/ovn-objects.ts";
import { forecastOf, happened, previewAccount, releaseState, reportOn, texts } from "../../../support/report.ts";
import { startSandbox } from "../../../support/sandbox.ts";
import { createStack, succeeds } from "../../../support/stack.ts";

const NODES = 5;
const CENTRAL_PODS = 9;
const skip = realCharts && "it compares only the kinds that the miniature charts hold";

test("the report of the OVN migration says what up then does", { skip }, async (t) => {
  const sandbox = await startSandbox({ nodes: NODES, olm: false, network: true });
  t.after(() => sandbox.stop());
  await installLegacyOvn(sandbox);
  await settled(sandbox, NODES + CENTRAL_PODS);
  const ovn = { chart: { path: miniaturePath("ovn") }, values: ovnImages(NEW_IMAGE), allow: ["adopt-changes"] };
  const stack = await createStack(sandbox, { "keelson:ovn": ovn });
  const state = () => releaseState(sandbox, "ovn", "openstack");

  const before = await state();
  const said = await reportOn(stack, { env: { KUBECONFIG: await previewAccount(sandbox) } });
  t.diagnostic(toMarkdown(said));
  assert.match(String(texts(said.adoptions)), /Helm release openstack\/ovn .* is adopted/);
  assert.equal(said.deletions.length, 1, "Helm's forecast does not also claim to delete them");
  assert.match(said.deletions[0].text, /ovn-controller, ovn-controller-gw will be deleted without the pods/);
  assert.deepEqual(
    texts(said.restarts).filter((text) => text.includes("controller")),
    [`The OVN controller will restart on ${NODES} nodes, one node at a time.`],
  );

  const watch = await watchControllers(sandbox);
  succeeds(await stack.up());
  await controllersOn(sandbox, NODES, NEW_IMAGE);
  assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });
  assert.deepEqual(happened(before, await state()), forecastOf(said, "keelson:ovn"));
});
