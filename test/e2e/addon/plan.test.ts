import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { operator, writeCatalog } from "../../support/catalog.ts";
import { crdFor } from "../../support/chart.ts";
import { ANY_CHART, claim, configMap, releaseOf, statefulSet, watchObjects } from "../../support/data.ts";
import { useCheckout, useRelease } from "../../support/released.ts";
import { reportOn, texts } from "../../support/report.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

let sandbox;
before(async () => {
  const catalogs = [writeCatalog([operator("owning", { owns: ["Widget"] }), operator("plain"), operator("moving")])];
  sandbox = await startSandbox({ nodes: 1, network: true, catalogs });
});
after(() => sandbox.stop());

const stackOf = (name, config) => createStack(sandbox, config, { name, files: ANY_CHART });
const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
const find = ({ kind, metadata }) => sandbox.get(kind, metadata.name, metadata.namespace);
const gone = (...objects) => eventually(async () => (await Promise.all(objects.map(find))).every((live) => !live));
const installed = async (ns) => (await sandbox.helm("list", "-q", "-n", ns)).trim().split("\n").filter(Boolean);
const ownedClaim = (name, ns) =>
  eventually(async () => (await find(claim(name, ns))).metadata.ownerReferences.length > 0);

test("no edit of a release deletes a claim", async () => {
  const ns = "edits";
  const [renamed, moved, dropped, hidden, disabled] = ["renamed", "moved", "dropped", "hidden", "disabled"].map(
    (name) => claim(name, ns),
  );
  const unnamespaced = { ...moved, metadata: { name: "moved" } };
  const [db, settings] = [statefulSet("db", ns, { whenDeleted: "Delete" }), configMap("settings", ns)];
  const scaling = (replicas) => releaseOf(ns, [statefulSet("shards", ns, { whenScaled: "Delete" }, replicas)]);
  const first = {
    old: releaseOf(ns, [renamed]),
    moving: releaseOf(ns, [unnamespaced]),
    notes: releaseOf(ns, [dropped]),
    lookup: releaseOf(ns, [], { values: { once: [hidden] } }),
    off: releaseOf(ns, [disabled, configMap("off", ns)]),
    leaving: releaseOf(ns, [db, settings]),
    scaling: scaling(2),
  };
  const stack = await stackOf("edits", { "keelson:releases": first });
  succeeds(await stack.up());
  await ownedClaim("data-db-0", ns);
  const data = [renamed, moved, dropped, hidden, disabled, db, claim("data-db-0", ns), claim("data-shards-1", ns)];
  const unchanged = await watchObjects(sandbox, data);

  stack.configure({
    "keelson:releases": { ...first, notes: releaseOf(ns, [configMap("notes", ns)]), scaling: scaling(1) },
  });
  fails(
    await stack.up(),
    /would delete PersistentVolumeClaim edits\/dropped/,
    /PersistentVolumeClaim edits\/data-shards-1 would be deleted .* scaled down to 1/,
    /add "delete-data" to allow/,
  );

  const second = {
    new: first.old,
    moving: releaseOf("elsewhere", [unnamespaced]),
    notes: first.notes,
    lookup: releaseOf(ns, [], { values: { once: [hidden], objects: [configMap("lookup", ns)] } }),
    off: { ...first.off, enabled: false, onRemove: "keep" },
    scaling: first.scaling,
  };
  stack.configure({ "keelson:releases": second });
  const report = await reportOn(stack);
  const kept = report.kept.flatMap(({ text, details }) => [text, ...details]).join("\n");
  assert.match(kept, /handed over to keelson:releases.new:\nPersistentVolumeClaim edits\/renamed/);
  assert.match(kept, /PersistentVolumeClaim edits\/moved \(it holds a volume's data\)/);
  assert.match(kept, /StatefulSet edits\/db \(it owns the claim edits\/data-db-0\)/);
  assert.match(kept, /All of Helm release edits\/off stays/);
  assert.deepEqual(
    report.deletions.flatMap(({ details }) => details),
    ["- ConfigMap edits/settings"],
  );
  succeeds(await stack.up());
  await unchanged();
  await gone(settings);
  assert.deepEqual(await installed(ns), ["lookup", "new", "notes", "off", "scaling"]);
  assert.equal((await find(hidden)).metadata.annotations["helm.sh/resource-policy"], undefined);
  isEmpty(await stack.preview());

  stack.configure({
    "keelson:releases": { ...second, notes: releaseOf(ns, [configMap("notes", ns)], { allow: ["delete-data"] }) },
  });
  assert.match(succeeds(await stack.up()).output, /deleted with their data.*\n\s+PersistentVolumeClaim edits\/dropped/);
  await gone(dropped);
  const afterwards = await watchObjects(sandbox, [renamed, claim("moved", "elsewhere"), disabled]);
  succeeds(await stack.destroy());
  await afterwards();
  assert.deepEqual(await installed(ns), ["off"]);
});

test("an object that changes hands keeps its UID, and one that is dropped goes unless it holds data", async () => {
  const ns = "hands";
  const names = ["to-chart", "to-manifest", "between", "by-upgrade", "patched", "patched-by-other", "dropped", "off"];
  const [toChart, toManifest, between, byUpgrade, patched, patchedByOther, dropped, off] = names.map((name) =>
    configMap(name, ns),
  );
  const [moved, left, stated] = ["moved", "left", "stated"].map((name) => claim(name, ns));
  const subscription = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "Subscription",
    metadata: { name: "moving", namespace: "openshift-operators" },
    spec: { name: "moving", source: "redhat-operators", sourceNamespace: "openshift-marketplace" },
  };
  const stack = await stackOf("hands", {
    "keelson:manifests": {
      a: { objects: [toChart, moved, between, patchedByOther] },
      b: { objects: [namespace(ns), patched, dropped, left, stated] },
      off: { objects: [off] },
    },
    "keelson:releases": {
      gone: releaseOf(ns, [toManifest]),
      stays: releaseOf(ns, [byUpgrade, configMap("stays", ns)]),
    },
    "keelson:operators": { moving: { namespace: "openshift-operators" }, plain: { namespace: "openshift-operators" } },
  });
  await sandbox.apply([namespace(ns), patched]);
  succeeds(await stack.up());
  const plain = { kind: "Subscription", metadata: { name: "plain", namespace: "openshift-operators" } };
  const survivors = [toChart, toManifest, between, byUpgrade, patched, patchedByOther, off, moved, left, stated];
  const unchanged = await watchObjects(sandbox, [...survivors, subscription, plain]);

  const config = (last, more = {}) => ({
    "keelson:manifests": {
      b: {
        objects: [namespace(ns), between, toManifest, byUpgrade, subscription, last],
        patches: [patched, patchedByOther],
        ...more,
      },
      off: { objects: [off], enabled: false, onRemove: "keep" },
    },
    "keelson:releases": { a: releaseOf(ns, [toChart, moved]), stays: releaseOf(ns, [configMap("stays", ns)]) },
    "keelson:operators": { plain: { namespace: "openshift-operators", enabled: false, onRemove: "keep" } },
  });
  stack.configure(config(claim("stated", ns, { storageClassName: "general" })));
  const { output } = succeeds(await stack.pulumi("up", "--yes"));
  assert.match(output, /PersistentVolumeClaim hands\/left \(it holds a volume's data\)/);
  await unchanged();
  await gone(dropped);
  assert.equal((await sandbox.get("ClusterServiceVersion", undefined, "openshift-operators")).length, 2);
  assert.equal((await find(left)).metadata.annotations["keelson/stack"], undefined, "any stack may adopt it");
  isEmpty(await stack.preview());

  stack.configure(config(configMap("stays", ns)));
  fails(await stack.preview(), /ConfigMap hands\/stays also belongs to Helm release hands\/stays.*values.*patches/);
  const wider = claim("stated", ns, { accessModes: ["ReadWriteMany"] });
  stack.configure(config(wider));
  fails(await stack.up(), /PersistentVolumeClaim hands\/stated would be replaced .* spec.accessModes cannot change/);
  await unchanged();
  stack.configure(config(wider, { allow: ["delete-data"] }));
  succeeds(await stack.up());
  assert.deepEqual((await find(wider)).spec.accessModes, ["ReadWriteMany"]);

  const afterwards = await watchObjects(sandbox, [moved, left, patched, patchedByOther, off]);
  succeeds(await stack.destroy());
  await afterwards();
  await gone(wider, between, toManifest, toChart);
});

test("what another stack has taken over outlives the first stack", async () => {
  const ns = "stacks";
  const objects = [configMap("listed", ns), configMap("charted", ns), configMap("own", ns)];
  const [listed, charted, own] = objects;
  const config = (listing, more) => ({
    "keelson:manifests": { things: { objects: [namespace(ns), ...listing], ...more } },
    "keelson:releases": { app: releaseOf(ns, [charted], more) },
  });
  const first = await stackOf("first", config([listed, own], {}));
  succeeds(await first.up());
  const unchanged = await watchObjects(sandbox, [listed, charted]);
  const second = await stackOf("second", { "keelson:manifests": { things: { objects: [charted] } } });
  fails(await second.preview(), /ConfigMap stacks\/charted belongs to Helm release stacks\/app.*values.*patches/);
  second.configure(config([listed], { allow: ["other-stack"] }));
  succeeds(await second.up());
  const history = await sandbox.helm("history", "app", "-n", ns);

  succeeds(await first.destroy());
  await unchanged();
  await gone(own);
  assert.equal(await sandbox.helm("history", "app", "-n", ns), history);
  isEmpty(await second.preview());
});

test("a removal is judged before the first change, and names the finalizer that holds it", async () => {
  const ns = "judged";
  const [canary, held] = [configMap("canary", ns), configMap("held", ns)];
  const manifests = (value) => ({
    canary: { timeout: "6s", objects: [namespace(ns), { ...canary, data: { value } }, held] },
  });
  const all = {
    "keelson:manifests": manifests("1"),
    "keelson:releases": { crds: releaseOf(ns, [crdFor("Page")]) },
    "keelson:operators": { owning: { namespace: ns, targetNamespaces: [ns] } },
  };
  const stack = await stackOf("judged", all);
  succeeds(await stack.up());
  const widget = { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "mine", namespace: ns } };
  await sandbox.apply(widget);
  const reasons = [
    /would delete CustomResourceDefinition pages.example.com/,
    /custom resources remain: Widget judged\/mine/,
  ];

  stack.configure({ "keelson:manifests": manifests("2") });
  const { refusals } = await reportOn(stack, { code: 1 });
  for (const reason of reasons) assert.match(texts(refusals).join("\n"), reason);
  fails(await stack.up(), ...reasons);
  fails(await stack.destroy(), ...reasons, /deleted nothing/);
  assert.equal((await find(canary)).data.value, "1");

  const file = join(stack.dir, "Pulumi.judged.yaml");
  writeFileSync(file, /^encryptionsalt.*\n/m.exec(readFileSync(file, "utf8"))[0]);
  fails(await stack.up(), /has no config at all.*pulumi destroy/);

  await sandbox.remove("Widget", "mine", ns);
  await sandbox.patch("ConfigMap", "held", ns, { metadata: { finalizers: ["example.com/hold"] } });
  stack.configure({ ...all, "keelson:releases": { crds: { ...all["keelson:releases"].crds, onRemove: "delete" } } });
  succeeds(await stack.up());
  fails(await stack.destroy(), /ConfigMap judged\/held is held by the finalizer example.com\/hold/);
  await sandbox.patch("ConfigMap", "held", ns, { metadata: { finalizers: null } });
  succeeds(await stack.destroy());
  await gone(crdFor("Page"), canary);
});

test("the first run on a released state keeps data too", async () => {
  const ns = "released";
  const [removed, moved, charted, stays] = ["removed", "moved", "charted", "stays"].map((name) => claim(name, ns));
  const [toChart, patched, dropped] = ["to-chart", "patched", "dropped"].map((name) => configMap(name, ns));
  const stack = await stackOf("released", {
    "keelson:manifests": { a: { objects: [namespace(ns), removed, moved, toChart, patched, dropped, stays] } },
    "keelson:releases": { old: releaseOf(ns, [charted]) },
  });
  await useRelease(stack);
  succeeds(await stack.up());
  const unchanged = await watchObjects(sandbox, [removed, moved, charted, stays, toChart, patched]);

  useCheckout(stack);
  fails(await stack.destroy(), /could delete PersistentVolumeClaim released\/moved/, /Run `pulumi up` once/);
  stack.configure({
    "keelson:manifests": { b: { objects: [namespace(ns), stays], patches: [patched] } },
    "keelson:releases": { new: releaseOf(ns, [moved, toChart]) },
  });
  succeeds(await stack.up());
  await unchanged();
  await gone(dropped);
  succeeds(await stack.up());
  isEmpty(await stack.preview());
  await unchanged();
  const afterwards = await watchObjects(sandbox, [removed, moved, charted, stays, patched]);
  succeeds(await stack.destroy());
  await afterwards();
});

test("a destroy after a failed first install keeps the claim", async () => {
  const ns = "unfinished";
  const [data, settings] = [claim("data", ns), configMap("settings", ns)];
  const hook = {
    ...configMap("INVALID", ns),
    metadata: { name: "INVALID", annotations: { "helm.sh/hook": "post-install" } },
  };
  const web = { ...releaseOf(ns, [data, settings, hook]), postHooks: "immediately" };
  const stack = await stackOf(ns, { "keelson:releases": { web } });
  fails(await stack.up(), /failed at revision 1: failed post-install/);
  const unchanged = await watchObjects(sandbox, [data]);
  succeeds(await stack.destroy());
  await gone(settings);
  await unchanged();
});
