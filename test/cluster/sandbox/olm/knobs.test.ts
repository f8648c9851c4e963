// What no recording shows: catalogs that come and change, PackageManifests, unpacking, and plans that fail.
// Unlike the replay, this runs on the simulator's own CRDs and in the upstream layout.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { installOlm, runOlm } from "../../../../sandbox/olm/index.ts";
import { LAG, PACKAGE_SERVER, STALE_UPGRADES } from "../../../../sandbox/olm/knobs.ts";
import { operator, publish, writeCatalog } from "../../../support/catalog.ts";
import { eventually, ROOT, startSandbox } from "../../../support/sandbox.ts";

const ALPHA = "operators.coreos.com/v1alpha1";

const editable = writeCatalog([]);
let sandbox;
let simulator;

before(async () => {
  sandbox = await startSandbox({ nodes: 1, olm: false });
  await installOlm(sandbox.api, { layout: "upstream" });
  simulator = await runOlm(sandbox.api, { catalogDirs: [join(ROOT, "sandbox/catalog"), editable] });
});

after(async () => {
  simulator?.stop();
  await sandbox?.stop();
});

/** A namespace with a group that targets it, and short ways to act and look there. */
async function enter(namespace, annotations = {}) {
  await sandbox.apply([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, annotations } },
    {
      apiVersion: "operators.coreos.com/v1",
      kind: "OperatorGroup",
      metadata: { name: "group", namespace },
      spec: { targetNamespaces: [namespace] },
    },
  ]);
  const get = (kind, name?) => sandbox.get(kind, name, namespace);
  const until = (kind, name, check) =>
    eventually(async () => {
      const object = await get(kind, name);
      assert.ok(check(object.status, object), JSON.stringify(object.status));
      return object;
    });
  const condition = (status, type) => status.conditions?.find((each) => each.type === type);
  return {
    get,
    until,
    condition,
    succeeds: (csv) => until("csv", csv, ({ phase }) => phase === "Succeeded"),
    reports: async (name, type) =>
      condition((await until("sub", name, (status) => condition(status, type))).status, type),
    subscribe: (name, spec = {}) =>
      sandbox.apply({
        apiVersion: ALPHA,
        kind: "Subscription",
        metadata: { name, namespace },
        spec: { name, source: "operatorhubio-catalog", sourceNamespace: "olm", ...spec },
      }),
    catalog: (name, image, annotations?) =>
      sandbox.apply({
        apiVersion: ALPHA,
        kind: "CatalogSource",
        metadata: { name, namespace, annotations },
        spec: { sourceType: "grpc", image },
      }),
    connection: (name, state) => until("catsrc", name, (status) => status.connectionState.lastObservedState === state),
    manifests: async (query) =>
      (await sandbox.api.get(`${await sandbox.path("PackageManifest", "", namespace)}?${query}`)).items,
    async history(kind) {
      const seen = [];
      await sandbox.api.mirror(await sandbox.path(kind, "", namespace), (object) => seen.push(object)).synced;
      return seen;
    },
  };
}

const versionsIn = (manifest) => manifest.status.channels[0].entries.map(({ version }) => version);

describe("side by side", { concurrency: true }, () => {
  test("installs the demo catalog's image bundles, with a dependency and its CRD", async () => {
    const ns = await enter("demo");
    await ns.subscribe("bilge-pump");
    await ns.succeeds("bilge-pump.v1.0.0");
    await ns.succeeds("ballast.v0.9.0");
    const [{ status }] = await ns.get("InstallPlan");
    assert.equal(JSON.parse(status.plan[0].resource.manifest).kind, "ConfigMap");
    const versions = status.bundleLookups.map(({ properties }) => JSON.parse(properties).properties[0].value.version);
    assert.deepEqual(versions.sort(), ["0.9.0", "1.0.0"]);
    assert.ok(await sandbox.get("crd", "ballasts.demo.keelson.dev"));
    assert.match(await sandbox.kubectl("get", "packagemanifests", "-n", "demo"), /sextant/);
  });

  test("follows a catalog as a version appears and the installed one leaves", async () => {
    const ns = await enter("moving");
    await publish(sandbox, [operator("tide")]);
    await ns.subscribe("tide");
    await ns.succeeds("tide.v1.0.0");
    await publish(sandbox, [operator("tide", { versions: [{ version: "2.0.0", skipRange: "<2.0.0" }] })]);
    assert.equal((await ns.succeeds("tide.v2.0.0")).spec.replaces, "tide.v1.0.0");
    assert.deepEqual(versionsIn(await ns.get("PackageManifest", "tide")), ["2.0.0"]);
  });

  test("follows edits to a catalog directory", async () => {
    const ns = await enter("edited");
    await ns.subscribe("late");
    assert.match((await ns.reports("late", "ResolutionFailed")).message, /no operators found in package late/);
    writeCatalog([operator("late")], editable);
    await ns.succeeds("late.v1.0.0");
  });

  test("tells a publisher what is wrong with a package", async () => {
    const forked = operator("forked", { versions: ["1.0.0", { version: "2.0.0", replaces: null }] });
    await assert.rejects(publish(sandbox, [forked]), /package forked: channel stable needs exactly one entry/);
  });

  test("serves a package from each catalog that a namespace sees", async () => {
    const [ns, other] = [await enter("two-catalogs"), await enter("one-catalog")];
    const image = "images.invalid/private:1";
    await publish(sandbox, [operator("sextant", { versions: ["9.0.0"], deprecated: "Use a map." })], { image });
    await ns.catalog("private", image);
    await ns.connection("private", "READY");
    const named = "fieldSelector=metadata.name%3Dsextant";
    const catalogsOf = (items) => items.map(({ status }) => status.catalogSource).sort();
    assert.deepEqual(catalogsOf(await ns.manifests(named)), ["operatorhubio-catalog", "private"]);
    assert.deepEqual(catalogsOf(await other.manifests(named)), ["operatorhubio-catalog"]);
    const selected = await ns.manifests("labelSelector=catalog%3Dprivate,catalog-namespace%3Dtwo-catalogs");
    assert.deepEqual(selected.map(versionsIn), [["9.0.0"]]);
    assert.equal(selected[0].status.deprecation.message, "Use a map.");

    await ns.catalog("private", image, { [PACKAGE_SERVER]: "down" });
    await eventually(() => assert.rejects(ns.manifests(named), { status: 503 }));
    assert.equal((await other.manifests(named)).length, 1);
  });

  test("installs what the package server misses or has an old view of", async () => {
    const ns = await enter("stale");
    const packages = [operator("unlisted"), operator("newer", { versions: ["1.0.0", "1.1.0"] })];
    await publish(sandbox, packages, { advertised: [operator("newer")] });
    assert.equal(await ns.get("PackageManifest", "unlisted"), undefined);
    assert.deepEqual(versionsIn(await ns.get("PackageManifest", "newer")), ["1.0.0"]);
    await Promise.all([ns.subscribe("unlisted"), ns.subscribe("newer")]);
    await Promise.all([ns.succeeds("unlisted.v1.0.0"), ns.succeeds("newer.v1.1.0")]);
  });

  test("a catalog is dead until its image exists, and still READY just after an image change", async () => {
    const ns = await enter("own-catalog");
    const [first, second] = ["images.invalid/index:1", "images.invalid/index:2"];
    await ns.catalog("mine", first);
    await ns.connection("mine", "TRANSIENT_FAILURE");
    await ns.subscribe("buoy", { source: "mine", sourceNamespace: "own-catalog" });
    assert.match((await ns.reports("buoy", "ResolutionFailed")).message, /error using catalogsource own-catalog\/mine/);
    await publish(sandbox, [operator("buoy")], { image: first });
    await ns.succeeds("buoy.v1.0.0");

    await publish(sandbox, [operator("buoy", { versions: ["1.0.0", "1.1.0"] })], { image: second });
    const history = await ns.history("CatalogSource");
    await ns.catalog("mine", second);
    await ns.succeeds("buoy.v1.1.0");
    const states = history
      .filter(({ spec }) => spec.image === second)
      .map(({ status }) => status.connectionState.lastObservedState);
    assert.match(states.join(), /^(READY,)+CONNECTING,.*READY$/);
    const pods = (await ns.get("Pod")).filter(
      ({ metadata }) => metadata.labels["olm.catalogSource"] && !metadata.deletionTimestamp,
    );
    assert.deepEqual(
      pods.map(({ spec }) => spec.containers[0].image),
      [second],
    );
  });

  test("makes no plan until a bundle is unpacked, and none if that fails", async () => {
    const ns = await enter("unpacking");
    await publish(sandbox, [operator("crate", { unpack: "never" })]);
    await ns.subscribe("crate");
    await ns.reports("crate", "BundleUnpacking");
    await publish(sandbox, [operator("crate", { unpack: "fail" })]);
    assert.match((await ns.reports("crate", "BundleUnpackFailed")).message, /DeadlineExceeded/);
    assert.deepEqual(await ns.get("InstallPlan"), []);
    await publish(sandbox, [operator("crate", { versions: ["1.0.1"], unpack: 0.3 })]);
    await ns.succeeds("crate.v1.0.1");
    await ns.until("sub", "crate", (status) => status.conditions.length === 1);
  });

  test("fails a plan whose CRD the API server refuses", async () => {
    const ns = await enter("failing");
    await publish(sandbox, [operator("wreck", { planFails: true })]);
    await ns.subscribe("wreck");
    const { reason, message } = await ns.reports("wreck", "InstallPlanFailed");
    assert.equal(reason, "InstallComponentFailed");
    assert.match(message, /^CustomResourceDefinition.* is invalid: spec.scope/);
    await ns.until("csv", "wreck.v1.0.0", (status) => status.requirementStatus[0].status === "NotPresent");
  });

  test("passes a Subscription's config on to the Deployment", async () => {
    const ns = await enter("configured");
    const config = { env: [{ name: "DEPTH", value: "12" }], resources: { limits: { cpu: "1" } } };
    await ns.subscribe("sextant", { config });
    const { spec } = await ns.until(
      "deploy",
      "sextant",
      (_, { spec }) => spec.template.spec.containers[0].env.length === 2,
    );
    assert.deepEqual(spec.template.spec.containers[0].env[0], config.env[0]);
    assert.deepEqual(spec.template.spec.containers[0].resources, config.resources);
  });
});

test("a CSV succeeds before its Subscription names it", async () => {
  const ns = await enter("lagging");
  await ns.subscribe("sextant", { installPlanApproval: "Manual" });
  await ns.reports("sextant", "InstallPlanPending");
  const [{ metadata }] = await ns.get("InstallPlan");
  await sandbox.patch("Namespace", "lagging", undefined, { metadata: { annotations: { [LAG]: "600" } } });
  await eventually(async () => !!(await simulator.atRest("lagging")));
  // An approval would itself be answered late, so the plan is started by hand.
  await sandbox.patch("InstallPlan", `${metadata.name}/status`, "lagging", { status: { phase: "Installing" } });
  await ns.succeeds("sextant.v1.3.0");
  assert.equal((await ns.get("sub", "sextant")).status.installedCSV, undefined);
});

test("the passing failure of an upgrade can stay until the Subscription is touched", async () => {
  const ns = await enter("stuck", { [STALE_UPGRADES]: "true" });
  await publish(sandbox, [operator("anchor", { versions: ["1.0.0", { version: "1.1.0", readyAfter: "never" }] })]);
  await ns.subscribe("anchor", { startingCSV: "anchor.v1.0.0" });
  assert.match((await ns.reports("anchor", "ResolutionFailed")).message, /anchor.v1.0.0 exists and is not referenced/);
  await ns.until("csv", "anchor.v1.1.0", ({ message }) => message.includes("outdated replica"));
  const containers = [{ name: "manager", env: [{ name: "READY_AFTER", value: "0" }] }];
  const deployment = await sandbox.path("Deployment", "anchor", "stuck");
  await sandbox.api.patch(deployment, { spec: { template: { spec: { containers } } } }, "strategic");
  await eventually(async () => !(await ns.get("csv", "anchor.v1.0.0")));
  await eventually(async () => !!(await simulator.atRest("stuck")));
  assert.ok(ns.condition((await ns.get("sub", "anchor")).status, "ResolutionFailed"));
  await sandbox.patch("sub", "anchor", "stuck", { metadata: { annotations: { touched: "once" } } });
  await ns.until("sub", "anchor", (status) => !ns.condition(status, "ResolutionFailed"));
});
