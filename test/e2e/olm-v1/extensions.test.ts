import assert from "node:assert/strict";
import { test } from "node:test";
import { publish } from "../../support/catalog.ts";
import { crdOf, plantData } from "../../support/olm-v1.ts";
import { invented, REGISTRY } from "../../support/olm-v1-catalog.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

test("an extension is installed from a new catalog, upgraded and removed, and its data stays", async (t) => {
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: "v1" });
  t.after(() => sandbox.stop());
  const image = `${REGISTRY}/grove:1`;
  const only = { "1.0.0": { crds: ["Spruce", "Cone"] } };
  await publish(sandbox, [invented("spruce", { versions: ["1.0.0", "1.1.0", "1.2.0"], crds: ["Spruce"], only })], {
    image,
  });
  const catalogs = { "keelson:clusterCatalogs": { grove: { image } } };
  const config = (keys) => ({
    ...catalogs,
    "keelson:extensions": { spruce: { namespace: "spruce", catalog: "grove", ...keys } },
  });

  const stack = await createStack(sandbox, config({ version: "1.0.0" }));
  succeeds(await stack.up());
  assert.deepEqual((await stack.outputs()).extensions, {
    spruce: { bundle: "spruce.v1.0.0", version: "1.0.0", namespace: "spruce" },
  });
  const conesAreIntact = await plantData(sandbox, "cone", "spruce");

  stack.configure(config({}));
  const upgrade = succeeds(await stack.up()).output;
  assert.match(upgrade, /\[operator\] keelson:extensions.spruce: spruce is upgraded: 1.0.0 -> 1.1.0 -> 1.2.0/);
  assert.match(
    upgrade,
    /\[keep\].*\n.*CustomResourceDefinition cones.grove.example.com \(spruce 1.2.0 no longer has it\)/,
  );
  await conesAreIntact();
  isEmpty(await stack.preview());

  stack.configure(catalogs);
  fails(await stack.up(), /custom resources remain: Cone spruce\/mine/, /changed nothing/);
  await sandbox.remove("Cone", "mine", "spruce");
  succeeds(await stack.destroy());
  assert.deepEqual(await sandbox.get("ClusterExtension"), []);
  for (const name of ["cone", "spruce"])
    assert.equal((await sandbox.get("crd", crdOf(name))).metadata.ownerReferences, undefined);
});
