import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { ROOT, startSandbox } from "../../support/sandbox.ts";
import { createStack, isEmpty, succeeds } from "../../support/stack.ts";

test("stack dev previews, comes up, stays unchanged, survives new keys, and is destroyed", async (t) => {
  const sandbox = await startSandbox();
  t.after(() => sandbox.stop());
  const { config } = parse(readFileSync(join(ROOT, "Pulumi.dev.yaml"), "utf8"));
  const stack = await createStack(sandbox, config, { name: "dev" });

  const { changes } = succeeds(await stack.preview());
  assert.deepEqual([...new Set(changes.map(({ op }) => op))], ["create"]);
  assert.equal(await sandbox.get("Namespace", "sextant"), undefined);

  succeeds(await stack.up());
  const outputs = await stack.outputs();
  assert.deepEqual(outputs.cni, { plugin: "cilium", version: "1.19.4" });
  assert.deepEqual(outputs.operators.sextant, { csv: "sextant.v1.1.0", version: "1.1.0", namespace: "sextant" });
  assert.equal((await sandbox.get("Deployment", "coredns", "kube-system")).status.unavailableReplicas, undefined);
  assert.equal((await sandbox.get("DaemonSet", "ovn-controller-default", "openstack")).status.numberReady, 3);
  assert.equal((await sandbox.get("OperatorGroup", undefined, "openshift-operators")).length, 1);
  const traced = (await stack.exportState()).deployment.resources.filter(({ sourcePosition }) => sourcePosition);
  assert.deepEqual(
    traced.map(({ type }) => type).filter((type) => type !== "pulumi:pulumi:Stack"),
    [],
    "the state holds no paths of this machine",
  );
  isEmpty(await stack.preview());
  isEmpty(await stack.preview("--refresh"));

  const uids = async () => (await sandbox.get("Deployment")).map(({ metadata }) => metadata.uid).sort();
  const before = await uids();
  const renamed = Object.entries(config["keelson:operators"]).map(([name, spec]) => [
    `my-${name}`,
    { ...spec, package: name },
  ]);
  stack.configure({ ...config, "keelson:operators": Object.fromEntries(renamed) });
  succeeds(await stack.up());
  assert.deepEqual(await uids(), before);
  assert.equal((await sandbox.get("Subscription")).length, 3);

  succeeds(await stack.destroy());
  assert.deepEqual(await sandbox.get("Subscription"), []);
  assert.equal(await sandbox.get("ClusterServiceVersion", "sextant.v1.1.0", "sextant"), undefined);
  assert.ok(await sandbox.get("DaemonSet", "cilium", "kube-system"), "the network is kept");
  assert.ok(await sandbox.get("DaemonSet", "ovn-controller-default", "openstack"));
  assert.ok(await sandbox.get("Namespace", "sextant"));
});
