import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { clusterCrd, deployment, objectOf } from "../../support/objects.ts";
import { reportOn, texts } from "../../support/report.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, isEmpty, succeeds } from "../../support/stack.ts";

const map = (name, data = { a: "1", b: "2" }) => objectOf("ConfigMap", name, { data });
const filler = Array.from({ length: 60 }, (_, index) => map(`filler-${index}`));
const widget = { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "one" }, spec: { size: "s" } };
const secret = objectOf("Secret", "token", { stringData: { token: "hunter2" } });
const config = (...objects) => ({ "keelson:manifests": { all: { objects } } });

let sandbox;
let stack;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
  stack = await createStack(sandbox, config(map("first")), { env: { KEELSON_SETTLE_SECONDS: "0" } });
});
after(() => sandbox.stop());

const live = (name) => sandbox.get("ConfigMap", name, "default");
const staying = [map("first"), secret, clusterCrd("Widget", "size"), widget, ...filler];

test("a manifest that grows large keeps its resources, and applies the rest in bulk", async () => {
  succeeds(await stack.up());
  const { uid } = (await live("first")).metadata;
  await sandbox.kubectl("create", "configmap", "adopted", "--from-literal=a=1", "--from-literal=b=2");
  stack.configure(config(...staying, map("adopted"), map("dropped"), deployment("web")));
  const { output } = succeeds(await stack.up());
  assert.match(output, /These are created:[\s\S]*ConfigMap default\/filler-59/);
  assert.match(output, /ConfigMap default\/adopted exists and is adopted/);

  const { resources } = (await stack.exportState()).deployment;
  const objects = resources.filter(({ type }) => type.startsWith("kubernetes:")).map(({ id }) => id);
  assert.deepEqual(objects.sort(), ["default/first", "default/token"]);
  assert.equal((await live("first")).metadata.uid, uid);
  assert.equal((await sandbox.api.get("/apis/example.com/v1/widgets/one")).spec.size, "s");
  isEmpty(await stack.preview());
});

test("the report names each object that changes, drifts or goes, and up does just that", async () => {
  await sandbox.kubectl("delete", "configmap", "filler-1");
  await sandbox.kubectl("patch", "configmap", "filler-2", "--patch", '{"data":{"a":"edited"}}');
  await sandbox.kubectl("patch", "configmap", "filler-3", "--patch", '{"data":{"a":null}}');
  const before = (await live("filler-4")).metadata.resourceVersion;
  stack.configure(config(...staying, map("adopted", { a: "1" }), deployment("web", { app: "other" })));

  const report = await reportOn(stack);
  assert.deepEqual(texts(report.deletions), ["ConfigMap default/dropped is deleted."]);
  assert.deepEqual(report.objects.flatMap(({ text, details }) => [text, ...details]).sort(), [
    "ConfigMap default/adopted changes: data.b.",
    "ConfigMap default/filler-1",
    "Deployment default/web is replaced, since spec.selector cannot change in place. Its pods are deleted, and new ones start.",
    "These are created:",
  ]);
  assert.deepEqual(
    texts(report.drift),
    [2, 3].map((n) => `ConfigMap default/filler-${n} was edited outside Keelson. The config's values return: data.a.`),
  );

  succeeds(await stack.up());
  assert.deepEqual((await live("adopted")).data, { a: "1" });
  for (const n of [1, 2, 3]) assert.deepEqual((await live(`filler-${n}`)).data, { a: "1", b: "2" });
  assert.equal((await live("filler-4")).metadata.resourceVersion, before);
  assert.equal(await live("dropped"), undefined);
  assert.equal((await sandbox.get("Deployment", "web", "default")).spec.selector.matchLabels.app, "other");
  isEmpty(await stack.preview());
});

test("a manifest that shrinks keeps its objects and its CRD, and can still remove a field", async () => {
  const { uid } = (await live("filler-0")).metadata;
  stack.configure(config(map("first"), map("filler-0", { a: "1" })));
  assert.match(succeeds(await stack.up()).output, /no longer managed:\s+CustomResourceDefinition widgets/);
  const kept = await live("filler-0");
  assert.deepEqual([kept.metadata.uid, kept.data], [uid, { a: "1" }]);
  assert.equal(await live("filler-1"), undefined);
  assert.ok(await sandbox.api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com"));
  isEmpty(await stack.preview());
});
