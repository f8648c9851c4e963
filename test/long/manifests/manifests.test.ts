import assert from "node:assert/strict";
import { test } from "node:test";
import { crdFor } from "../../support/chart.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";
import { standIn } from "../../support/stand-in.ts";

const WIDGET = "/apis/example.com/v1/namespaces/shop/widgets/main";

test("objects are applied, patched, waited for, healed and removed", async (t) => {
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
  t.after(() => sandbox.stop());
  standIn(
    t,
    sandbox,
    "/apis/example.com/v1/widgets",
    ({ spec }) => spec.size !== "huge" && { conditions: [{ type: "Ready", status: "True" }] },
  );
  const theirs = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "theirs", namespace: "default" } };
  const config = ({ key = "shop", apiVersion = "example.com/v1", size = "small", timeout = "5m" } = {}) => ({
    "keelson:manifests": {
      base: {
        objects: [
          crdFor("Widget", { versions: ["v1", "v2"] }),
          { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } },
        ],
      },
      [key]: {
        dependsOn: ["base"],
        timeout,
        objects: [
          {
            apiVersion,
            kind: "Widget",
            metadata: { name: "main", namespace: "shop" },
            spec: { size, token: "${secrets.token}" },
          },
          {
            apiVersion: "v1",
            kind: "Secret",
            metadata: { name: "login", namespace: "shop" },
            stringData: { token: "${secrets.token}" },
          },
        ],
        patches: [{ ...theirs, data: { ours: "set" } }],
        ready: [{ kind: "Widget", name: "main", namespace: "shop", condition: "Ready" }],
      },
    },
  });
  const stack = await createStack(sandbox, config());
  await stack.setSecret("keelson:secrets.token", "marker-41d0");
  const uids = async () => [
    (await sandbox.api.get(WIDGET)).metadata.uid,
    (await sandbox.get("Secret", "login", "shop")).metadata.uid,
  ];

  const first = stack.spawn("up", "--yes", "--diff");
  await first.printed(/default\/theirs, which is to be patched, does not exist/);
  await sandbox.apply({ ...theirs, data: { theirs: "kept" } });
  const { output } = succeeds(await first.done);
  assert.match(output, /size\s*: "small"/);
  const managers = (await sandbox.get("ConfigMap", "theirs", "default")).metadata.managedFields.map((it) => it.manager);
  assert.match(managers.join(" "), /keelson\/[\w-]+\/[0-9a-f]{8}\/0/, "another stack's patch has another manager");
  assert.doesNotMatch(output + JSON.stringify(await stack.exportState()), /marker-41d0/);
  assert.deepEqual((await sandbox.get("ConfigMap", "theirs", "default")).data, { ours: "set", theirs: "kept" });
  isEmpty(await stack.preview("--refresh"));

  const before = await uids();
  await stack.setSecret("keelson:secrets.token", "marker-rotated");
  stack.configure(config({ key: "store", apiVersion: "example.com/v2" }));
  succeeds(await stack.up());
  assert.deepEqual(await uids(), before, "a new key, API version and secret replace nothing");
  assert.equal(atob((await sandbox.get("Secret", "login", "shop")).data.token), "marker-rotated");

  await sandbox.remove("Secret", "login", "shop");
  await sandbox.patch("ConfigMap", "theirs", "default", { data: { ours: "edited" } });
  await sandbox.api.patch(WIDGET, { spec: { size: "edited" } });
  const drift = succeeds(await stack.preview());
  assert.match(drift.output, /replace .*:Secret shop\/login/);
  assert.match(drift.output, /update .*:Patches/);
  succeeds(await stack.up("--refresh"));
  assert.ok(await sandbox.get("Secret", "login", "shop"));
  assert.equal((await sandbox.get("ConfigMap", "theirs", "default")).data.ours, "set");
  assert.equal((await sandbox.api.get(WIDGET)).spec.size, "small");

  // The condition is still True, but from the generation before.
  stack.configure(config({ size: "huge", timeout: "8s" }));
  fails(await stack.up(), /Widget shop\/main: condition Ready is from before generation/);

  succeeds(await stack.destroy());
  await eventually(async () => !(await sandbox.api.get(WIDGET)));
  assert.ok(await sandbox.get("CustomResourceDefinition", "widgets.example.com"));
  assert.ok(await sandbox.get("ConfigMap", "theirs", "default"));
});
