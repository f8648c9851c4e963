import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { clusterCrd, deployment, objectOf } from "../../support/objects.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const crd = clusterCrd("Widget", "size");
Object.assign(crd.spec.versions[0].schema.openAPIV3Schema, { required: [], nullable: false, description: "" });
crd.spec.preserveUnknownFields = false;
const blanks = {
  container: { env: [{ name: "SCOPE", value: "" }], args: [], resources: { limits: { memory: "1024Mi", cpu: 0.5 } } },
  pod: { hostNetwork: false, nodeSelector: {}, automountServiceAccountToken: false },
  minReadySeconds: 0,
};
const OBJECTS = [
  crd,
  { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "one" }, spec: { size: null } },
  { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "none" }, rules: [] },
  objectOf("Secret", "blank", { stringData: { empty: "" } }),
  objectOf("ConfigMap", "blank", { data: {} }),
];
const config = (...more) => ({ "keelson:manifests": { all: { objects: [...OBJECTS, ...more] } } });

let sandbox;
let stack;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
  stack = await createStack(sandbox, config(deployment("web", blanks)));
});
after(() => sandbox.stop());

const web = () => sandbox.get("Deployment", "web", "default");

test("what the API server normalises away is no change, and a rollout restart is no drift", async () => {
  succeeds(await stack.up());
  isEmpty(await stack.preview());
  await sandbox.kubectl("rollout", "restart", "deployment/web");
  await sandbox.kubectl("rollout", "status", "deployment/web");
  const { template } = (await web()).spec;
  assert.match(succeeds(await stack.up("--refresh")).output, /Resources:\s+\d+ unchanged/);
  assert.deepEqual((await web()).spec.template, template);
  assert.deepEqual((await sandbox.get("Secret", "blank", "default")).data, { empty: "" });
});

test("what would be rejected or lost is refused, and nothing beside it is applied", async () => {
  stack.configure(
    config(
      deployment("web", { ...blanks, replica: 2 }),
      objectOf("Secret", "port", { stringData: { port: 5432 } }),
      objectOf("ConfigMap", "absent/lost"),
      objectOf("ConfigMap", "sound"),
    ),
  );
  fails(
    await stack.up(),
    /Deployment default\/web sets spec\.replica, which/,
    /Secret default\/port: stringData\.port is a number/,
    /ConfigMap absent\/lost: its namespace does not exist/,
  );
  assert.equal(await sandbox.get("ConfigMap", "sound", "default"), undefined);
});

test("a new selector replaces a Deployment in one run", async () => {
  stack.configure(config(deployment("web", { ...blanks, app: "shop" })));
  assert.match(
    succeeds(await stack.pulumi("up", "--yes")).output,
    /web is replaced, since spec\.selector cannot change/,
  );
  assert.deepEqual((await web()).spec.selector.matchLabels, { app: "shop" });
  isEmpty(await stack.preview());
});
