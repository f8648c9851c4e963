import assert from "node:assert/strict";
import { test } from "node:test";
import { MINIMAL_CRDS } from "../../../sandbox/olm/install.ts";
import { DEFAULT_CATALOG, olmV1Manifests } from "../../../sandbox/olm-v1/install.ts";
import { byHand } from "../../support/olm.ts";
import { asYaml, olmFiles, olmObjects } from "../../support/olm-release.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const files = ["crds.yaml", "olm.yaml"];

async function bareSandbox(t) {
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: "none" });
  t.after(() => sandbox.stop());
  return sandbox;
}

test("OLM is adopted, kept by default, and removed only when nothing runs under it", async (t) => {
  const sandbox = await bareSandbox(t);
  const operators = { "keelson:operators": { lighthouse: { namespace: "operators" } } };
  const stack = await createStack(sandbox, operators, { files: olmFiles() });
  fails(await stack.preview(), /no Operator Lifecycle Manager.*\n\s*keelson:olm:\n\s*install: \{ version/);

  await sandbox.apply(MINIMAL_CRDS);
  await eventually(() => sandbox.apply(olmObjects()));
  const controller = () => sandbox.get("Deployment", "olm-operator", "olm");
  const { uid } = (await controller()).metadata;
  const withOlm = (keys = {}) => ({ ...operators, "keelson:olm": { install: { files, ...keys } } });
  stack.configure(withOlm());
  assert.match(succeeds(await stack.up()).output, /\[adopt\] keelson:olm\.install: Deployment olm\/olm-operator/);
  assert.equal((await controller()).metadata.uid, uid);

  stack.configure(operators);
  succeeds(await stack.up());
  assert.equal((await controller()).metadata.uid, uid);

  stack.configure(withOlm({ onRemove: "delete" }));
  succeeds(await stack.up());
  stack.configure(operators);
  fails(await stack.up(), /OLM is not removed, since it still manages Subscription operators\/lighthouse/);

  const other = byHand(sandbox, "other");
  await other.install("ballast", "ballast.v0.9.0", { source: "operatorhubio-catalog", sourceNamespace: "olm" });
  await sandbox.remove("Subscription", "ballast", "other");
  fails(await stack.destroy(), /still manages ClusterServiceVersion other\/ballast\.v0\.9\.0\. Remove/);
  assert.ok(await sandbox.get("Subscription", "lighthouse", "operators"));

  await sandbox.remove("ClusterServiceVersion", "ballast.v0.9.0", "other");
  await eventually(async () => (await other.installed()).length === 0);
  succeeds(await stack.destroy());
  assert.equal(await controller(), undefined);
  assert.equal(await sandbox.get("APIService", "v1.packages.operators.coreos.com"), undefined);
  assert.ok(await sandbox.get("CustomResourceDefinition", "subscriptions.operators.coreos.com"));
});

test("OLM v1 is installed with its catalog, and not removed from under an extension", async (t) => {
  const sandbox = await bareSandbox(t);
  const config = { "keelson:olmV1": { install: { files: ["v1.yaml"], onRemove: "delete" } } };
  const stack = await createStack(sandbox, config, {
    files: { "v1.yaml": asYaml([...olmV1Manifests(), DEFAULT_CATALOG]) },
  });
  succeeds(await stack.pulumi("up", "--yes"));
  const { conditions } = (await sandbox.get("ClusterCatalog", "main")).status;
  assert.equal(conditions.find(({ type }) => type === "Serving").status, "True");
  isEmpty(await stack.preview());

  const source = { sourceType: "Catalog", catalog: { packageName: "lighthouse" } };
  const extension = { apiVersion: DEFAULT_CATALOG.apiVersion, kind: "ClusterExtension", metadata: { name: "light" } };
  await sandbox.apply({ ...extension, spec: { namespace: "default", source } });
  fails(await stack.destroy(), /OLM v1 is not removed, since it still manages ClusterExtension light/);
  await sandbox.remove("ClusterExtension", "light");
  await eventually(async () => (await sandbox.get("ClusterExtension")).length === 0);
  succeeds(await stack.destroy());
  assert.deepEqual(await sandbox.get("Deployment", undefined, "olmv1-system"), []);
});
