import assert from "node:assert/strict";
import { test } from "node:test";
import { DEFAULT_IMAGE } from "../../../../sandbox/olm/knobs.ts";
import { chartPath } from "../../../support/charts.ts";
import { previewAccount, reportOn } from "../../../support/report.ts";
import { startSandbox } from "../../../support/sandbox.ts";
import { createStack, succeeds } from "../../../support/stack.ts";

test("the preview account can also check Calico and a catalog for drift", async (t) => {
  const sandbox = await startSandbox({ nodes: 1 });
  t.after(() => sandbox.stop());
  const stack = await createStack(sandbox, {
    "keelson:cni": { plugin: "calico", podCidr: "10.244.0.0/16", chart: { path: chartPath("tigera-operator") } },
    "keelson:catalogs": { mirror: { image: DEFAULT_IMAGE } },
  });
  succeeds(await stack.up());
  const env = { KUBECONFIG: await previewAccount(sandbox) };
  assert.equal((await reportOn(stack, { env, flags: ["--refresh", "--expect-no-changes"] })).summary, "No changes.");
});
