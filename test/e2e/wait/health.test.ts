import assert from "node:assert/strict";
import { test } from "node:test";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const JOB = {
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "migrate" },
  spec: {
    template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example.test/unpullable:1" }] } },
  },
};

test("a chart's failed Job is red until it is excepted, and no progress line stands beside the error", async (t) => {
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
  t.after(() => sandbox.stop());
  const release = { namespace: "migrate", chart: { path: "migrate" } };
  const files = {
    "migrate/Chart.yaml": { apiVersion: "v2", name: "migrate", version: "1.0.0" },
    "migrate/templates/job.yaml": JOB,
  };
  const stack = await createStack(sandbox, { "keelson:releases": { migrate: release } }, { files });
  const run = stack.spawn("up", "--yes", "--skip-preview");
  await run.printed(/keelson:releases.migrate: waiting \(\w+\): Job migrate\/migrate has not completed/);
  await sandbox.patch("Job", "migrate", "migrate", { spec: { activeDeadlineSeconds: 1 } });
  const { output } = fails(await run.done, /Diagnostics:[\s\S]*Job migrate\/migrate failed \(DeadlineExceeded/);
  assert.doesNotMatch(output.slice(output.indexOf("Diagnostics:")), /waiting \(/);

  stack.configure({ "keelson:releases": { migrate: { ...release, waitExcept: ["Job/migrate"] } } });
  succeeds(await stack.up());
  isEmpty(await stack.preview());
});
