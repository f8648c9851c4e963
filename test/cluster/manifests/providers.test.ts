import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { pack } from "../../../components/base/packed.ts";
import { Admission, Apply, Patches } from "../../../components/manifests/providers.ts";
import { crdFor } from "../../support/chart.ts";
import { objectOf } from "../../support/objects.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

let sandbox;
before(async () => {
  sandbox = await startSandbox({ apiOnly: true, olm: false });
});
after(() => sandbox.stop());

test("a custom resource waits for its CRD, and then for its webhook", async () => {
  const objects = [{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "a", namespace: "default" } }];
  const admit = (timeoutMs) => Admission.create({ ...taskInputs(sandbox, { timeoutMs }), objects });
  await assert.rejects(admit(500), /serves no kind example.com\/v1 Widget/);

  const webhook = {
    name: "widgets.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace: "default", name: "not-started" } },
    rules: [{ apiGroups: ["example.com"], apiVersions: ["*"], operations: ["*"], resources: ["widgets"] }],
  };
  const kind = "ValidatingWebhookConfiguration";
  await sandbox.apply([
    { apiVersion: "admissionregistration.k8s.io/v1", kind, metadata: { name: "widgets" }, webhooks: [webhook] },
    crdFor("Widget"),
  ]);
  await eventually(() => assert.rejects(admit(500), /failed calling webhook "widgets.example.com"/));

  const admitted = admit(120_000);
  await sandbox.api.remove("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/widgets");
  await admitted;
  assert.deepEqual((await sandbox.api.get("/apis/example.com/v1/widgets")).items, [], "a dry run creates nothing");
});

test("a task is not deleted from a cluster other than its stack's", async () => {
  const clusterId = (await sandbox.get("Namespace", "kube-system")).metadata.uid;
  await Admission.delete("task", { ...taskInputs(sandbox, { clusterId }), objects: [] });
  const elsewhere = { ...taskInputs(sandbox, { clusterId: "another" }), objects: [] };
  await assert.rejects(Admission.delete("task", elsewhere), /Wrong cluster/);
});

test("a patch merges lists by key, shows no diff for another spelling, and never creates its object", async () => {
  const target = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "theirs", namespace: "default" } };
  const withContainer = (container) => ({
    ...target,
    spec: { template: { spec: { containers: [{ name: "main", ...container }] } } },
  });
  const patches = [
    withContainer({ resources: { limits: { cpu: "0.5" } } }),
    withContainer({ env: [{ name: "MODE", value: "fast" }] }),
  ];
  const inputs = { ...taskInputs(sandbox), patches, manager: "keelson/test" };
  await assert.rejects(
    Patches.create({ ...inputs, timeoutMs: 500 }),
    /default\/theirs, which is to be patched, does not exist/,
  );

  const template = {
    metadata: { labels: { app: "a" } },
    spec: { containers: [{ name: "main", image: "images.invalid/a" }] },
  };
  await sandbox.apply({ ...target, spec: { selector: { matchLabels: { app: "a" } }, template } });
  const { id, outs } = await Patches.create(inputs);
  const [{ image, resources, env }] = (await sandbox.get("Deployment", "theirs", "default")).spec.template.spec
    .containers;
  assert.deepEqual([image, resources.limits.cpu, env.length], ["images.invalid/a", "500m", 1]);
  assert.deepEqual(await Patches.diff(id, outs, inputs), { changes: false });

  await sandbox.patch("Deployment", "theirs", "default", { spec: { template } });
  assert.deepEqual(await Patches.diff(id, outs, inputs), { changes: true });
});

test("objects in bulk wait for their namespace, and a rejection names the object and spares the rest", async () => {
  const apply = (...objects) => Apply.create({ ...taskInputs(sandbox), planned: pack(objects) });
  const applied = apply(objectOf("ConfigMap", "late/a"), objectOf("ConfigMap", "early"));
  await eventually(async () => assert.ok(await sandbox.get("ConfigMap", "early", "default")));
  await sandbox.kubectl("create", "namespace", "late");
  assert.equal((await applied).outs.planned, undefined);
  assert.ok(await sandbox.get("ConfigMap", "a", "late"));

  const invalid = objectOf("ConfigMap", "invalid", { data: { "no spaces": "1" } });
  await assert.rejects(
    apply(invalid, objectOf("ConfigMap", "sound")),
    /ConfigMap default\/invalid cannot be applied: .*no spaces.*Correct that/s,
  );
  assert.ok(await sandbox.get("ConfigMap", "sound", "default"));
});
