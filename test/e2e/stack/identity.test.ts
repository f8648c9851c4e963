import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { chartFiles } from "../../support/chart.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const CONFIG = {
  "keelson:operators": { sextant: { namespace: "sextant", version: "1.1.0" } },
  "keelson:releases": { web: { namespace: "web", chart: { path: "charts/web" } } },
  "keelson:manifests": {
    notes: { objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "notes", namespace: "default" } }] },
  },
};

const OBJECTS = [
  ["Subscription", "sextant", "sextant"],
  ["Deployment", "sextant", "sextant"],
  ["Deployment", "web", "web"],
  ["ConfigMap", "notes", "default"],
];

const uidsOn = (sandbox) => Promise.all(OBJECTS.map(async (ref) => (await sandbox.get(...ref))?.metadata.uid));

test("a stack touches only its own cluster, until it is told to move", async (t) => {
  const [home, other] = await Promise.all([1, 2].map(() => startSandbox({ nodes: 1, network: true })));
  t.after(() => Promise.all([home.stop(), other.stop()]));
  // One path whose content changes, as when someone switches their current context.
  const kubeconfig = join(home.dir, "current");
  const pointAt = (sandbox) => cpSync(sandbox.kubeconfig, kubeconfig);
  const stack = await createStack(home, CONFIG, { files: chartFiles("charts/web"), env: { KUBECONFIG: kubeconfig } });
  pointAt(home);
  succeeds(await stack.up());
  const installed = await uidsOn(home);

  await other.apply(CONFIG["keelson:manifests"].notes.objects);
  const untouched = await uidsOn(other);
  pointAt(other);
  fails(await stack.preview(), /Wrong cluster/, /set keelson:clusterId to/);
  fails(await stack.up(), /Wrong cluster/);
  fails(await stack.destroy(), /Wrong cluster/);
  fails(await stack.refresh("--run-program"), /Wrong cluster/);
  succeeds(await stack.refresh());
  assert.deepEqual(await uidsOn(other), untouched);

  // That refresh emptied the state. Another path to the right cluster takes everything back.
  stack.configure({ ...CONFIG, "kubernetes:kubeconfig": home.kubeconfig });
  assert.doesNotMatch(succeeds(await stack.up()).output, /\d+ (replaced|deleted)/);
  assert.deepEqual(await uidsOn(home), installed);

  await other.remove("ConfigMap", "notes", "default");
  const clusterId = (await other.get("Namespace", "kube-system")).metadata.uid;
  stack.configure({ ...CONFIG, "keelson:clusterId": clusterId });
  succeeds(await stack.up());
  assert.ok((await uidsOn(other)).every(Boolean), "the whole stack is on the new cluster");
  assert.deepEqual(await uidsOn(home), installed, "and the old one is left alone");
  isEmpty(await stack.preview());

  await other.stopApiServer();
  const { output } = fails(
    await stack.preview(),
    /Cannot reach the cluster at https:\/\/127.0.0.1:\d+ \(context "keelson-sandbox"\)/,
  );
  assert.doesNotMatch(output, /\n\s+at /);
});
