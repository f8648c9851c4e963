import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { stringify } from "yaml";
import { chartFiles, strictCrd } from "../../support/chart.ts";
import { box, EXTRAS, GATED_HOOK, LOAD_BALANCER, READY_GATE } from "../../support/releases.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

test("a patched release runs its hook after its pods, upgrades its CRDs, and is rolled back when it fails", async (t) => {
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
  t.after(() => sandbox.stop());
  await sandbox.apply(READY_GATE);
  const templates = { "hook.yaml": GATED_HOOK, "service.yaml": LOAD_BALANCER, "extras.yaml": EXTRAS };
  const files = {
    ...chartFiles("gate", { templates: { ...templates, "box.yaml": box({ size: "1" }) } }),
    "gate/crds/box.yaml": stringify(strictCrd("Box", ["size"])),
  };
  const patches = [
    { target: { kind: "Deployment" }, patch: [{ op: "add", path: "/spec/minReadySeconds", value: 1 }] },
    { patch: { kind: "ConfigMap", metadata: { name: "gate" }, data: { settings: null, login: "${secrets.pw}" } } },
  ];
  const gate = { namespace: "gate", chart: { path: "gate" }, patches, crds: "upgrade", onFailure: "rollback" };
  const config = (values) => ({ "keelson:releases": { gate: { ...gate, values } } });
  const stack = await createStack(sandbox, config({ readyAfter: 2 }), { files });
  await stack.setSecret("keelson:secrets.pw", "marker-41d0");

  const installed = succeeds(await stack.up());
  assert.match(installed.output, /\[hook\].* The post-install hooks wait for the pods/);
  assert.ok(await sandbox.get("ConfigMap", "after-pods", "gate"));
  assert.deepEqual((await sandbox.get("ConfigMap", "gate", "gate")).data, { login: "marker-41d0" });
  const state = JSON.stringify(await stack.exportState());
  assert.doesNotMatch(installed.output + state, /marker-41d0/);
  assert.ok(!state.includes(stack.dir));
  assert.deepEqual(
    readdirSync(stack.dir).filter((name) => name.includes("post-render")),
    [],
  );
  isEmpty(await stack.preview());

  stack.writeFiles({
    "gate/crds/box.yaml": stringify(strictCrd("Box", ["size", "colour"])),
    "gate/templates/box.yaml": box({ size: "1", colour: "red" }),
  });
  const upgraded = succeeds(await stack.up());
  assert.match(upgraded.output, /~ boxes.example.com: v1.spec.colour added/);
  assert.match(upgraded.output, /1 object changes.\s+~ Box first: spec.colour/);
  assert.equal((await sandbox.get("Box", "first", "gate")).spec.colour, "red");

  stack.configure({
    "keelson:releases": {
      gate: { ...gate, timeout: "20s", values: { image: "images.invalid/unpullable:2", extra: true } },
    },
  });
  fails(await stack.up(), /ImagePullBackOff/, /was rolled back to revision 2 \(web 1.0.0\), which is healthy/);
  const { spec } = await sandbox.get("Deployment", "gate", "gate");
  assert.deepEqual([spec.template.spec.containers[0].image, spec.minReadySeconds], ["images.invalid/web:1", 1]);
  assert.deepEqual((await sandbox.get("ConfigMap", "gate-keys", "gate")).data, { always: "1" });
  assert.equal(await sandbox.get("ConfigMap", "gate-extra", "gate"), undefined);
  const history = JSON.parse(await sandbox.helm("history", "gate", "-n", "gate", "-o", "json"));
  assert.deepEqual(
    history.map(({ status }) => status),
    ["superseded", "superseded", "failed", "deployed"],
  );
  assert.match(succeeds(await stack.preview()).output, /^update kubernetes:helm.sh\/v3:Release/m, "it is tried again");
});
