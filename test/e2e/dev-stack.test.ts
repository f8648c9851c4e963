import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { ROOT, startSandbox } from "../support/sandbox.ts";
import { createStack, isEmpty, succeeds } from "../support/stack.ts";

const FIXTURES = join(ROOT, "test/fixtures");
const CLUSTER_ID = "the-cluster-id";

/** KEELSON_RECORD=<n> saves today's state as format n. A saved one is never rewritten: releases wrote the like of it. */
async function recordState(stack, clusterId) {
  const file = join(FIXTURES, `dev-state-${process.env.KEELSON_RECORD}.json`);
  if (!process.env.KEELSON_RECORD || existsSync(file)) return;
  const withoutPaths = (key, value) => (["sourcePosition", "stackTrace"].includes(key) ? undefined : value);
  writeFileSync(
    file,
    `${JSON.stringify(await stack.exportState(), withoutPaths, 1).replaceAll(clusterId, CLUSTER_ID)}\n`,
  );
}

/** The stack goes on from each saved state, which leaves the last of them in place. */
async function openSavedStates(stack, clusterId) {
  const saved = readdirSync(FIXTURES).filter((file) => file.startsWith("dev-state-"));
  assert.notEqual(saved.length, 0);
  for (const file of saved) {
    stack.writeFiles({ "saved.json": readFileSync(join(FIXTURES, file), "utf8").replaceAll(CLUSTER_ID, clusterId) });
    succeeds(await stack.pulumi("stack", "import", "--file", "saved.json"));
    // Updates are expected, since the objects of this cluster have other UIDs.
    const { changes } = succeeds(await stack.preview());
    assert.deepEqual(
      changes.filter(({ op }) => /replace|delete|import/.test(op)).map(({ urn }) => urn),
      [],
      file,
    );
  }
}

test("stack dev previews, comes up, stays unchanged, opens saved states, survives new keys, and is destroyed", async (t) => {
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

  await recordState(stack, outputs.clusterId);
  await openSavedStates(stack, outputs.clusterId);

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
