// What test/e2e/olm-v1 leaves out, through the Pulumi CLI.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { writeCatalog } from "../../support/catalog.ts";
import { crdOf, customResource, kindOf, plantData, runsUnder } from "../../support/olm-v1.ts";
import { invented } from "../../support/olm-v1-catalog.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const only = { "1.0.0": { crds: ["Spruce", "Cone", "Twig"] } };
const PACKAGES = [
  ...["maple", "rowan"].map((name) =>
    invented(name, { versions: ["1.0.0", "1.1.0"], crds: [kindOf(name)], extras: true }),
  ),
  invented("spruce", { versions: ["1.0.0", "1.1.0"], crds: ["Spruce"], only }),
];

let sandbox;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, olm: "both", catalogs: [writeCatalog(PACKAGES)] });
});
after(() => sandbox?.stop());

test("an entry moves to extensions and back, behind a guard and with its data", async () => {
  const entry = (section, keys = {}) => ({
    [`keelson:${section}`]: { maple: { namespace: "maple", version: "1.0.0", ...keys } },
  });
  const stack = await createStack(sandbox, entry("operators"), { name: "migration" });
  succeeds(await stack.up());
  const isIntact = await plantData(sandbox, "maple");

  stack.configure(entry("extensions"));
  fails(
    await stack.preview(),
    /maple 1.0.0 is migrated from OLM v0 to OLM v1/,
    /add "migrate" to allow/,
    /refused one thing/,
  );
  stack.configure(entry("extensions", { allow: ["migrate"], onRemove: "delete" }));
  succeeds(await stack.up());
  assert.deepEqual(await runsUnder(sandbox, "maple"), ["v1 1.0.0"]);
  await isIntact();

  stack.configure(entry("operators", { version: undefined, allow: ["migrate"] }));
  fails(await stack.preview(), /where it ran 1.0.0. Set version: "1.0.0"/);
  stack.configure(entry("operators", { allow: ["migrate"] }));
  assert.doesNotMatch(succeeds(await stack.up()).output, /deleted with their data/);
  assert.deepEqual(await runsUnder(sandbox, "maple"), ["v0 1.0.0"]);
  await isIntact({ freed: true });
  isEmpty(await stack.preview());
});

test("onRemove: delete deletes the CRDs that the preview names, but none whose resources the stack lists", async () => {
  const config = (version) => ({
    "keelson:extensions": { spruce: { namespace: "spruce", version, onRemove: "delete" } },
    "keelson:manifests": { cones: { dependsOn: ["spruce"], objects: [customResource("cone", "spruce")] } },
  });
  const stack = await createStack(sandbox, config("1.0.0"), { name: "deletion" });
  succeeds(await stack.up());
  stack.configure(config("1.1.0"));
  const { output } = succeeds(await stack.up());
  assert.match(output, /deleted with their data.*\n.*CustomResourceDefinition twigs/);
  assert.match(output, /cones.grove.example.com \(objects of keelson:manifests.cones would go with it\)/);
  await eventually(async () => !(await sandbox.get("crd", crdOf("twig"))));
  assert.ok(await sandbox.get("Cone", "mine", "spruce"));

  await sandbox.apply(customResource("spruce"));
  succeeds(await stack.destroy());
  for (const name of ["cone", "spruce"]) assert.equal(await sandbox.get("crd", crdOf(name)), undefined);
});

test("a disabled extension with onRemove: keep goes on running, and no operator is installed over it", async () => {
  const config = (keys) => ({ "keelson:extensions": { rowan: { namespace: "rowan", version: "1.0.0", ...keys } } });
  const stack = await createStack(sandbox, config({}), { name: "keeping" });
  succeeds(await stack.up());
  stack.configure(config({ enabled: false, onRemove: "keep" }));
  assert.match(succeeds(await stack.up()).output, /All of extension rowan stays/);
  assert.deepEqual(await runsUnder(sandbox, "rowan"), ["v1 1.0.0"]);

  stack.configure({ "keelson:operators": { rowan: { namespace: "rowan" } } });
  fails(await stack.preview(), /OLM v1 runs rowan too, as ClusterExtension rowan/);
});
