// An extension's preflight and tasks against the API server and the simulators, without Pulumi.
import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { connect } from "../../../components/kube/client.ts";
import { Snapshot } from "../../../components/kube/snapshot.ts";
import { decideSteps } from "../../../components/olm-v1/preflight/steps.ts";
import { ClusterCatalogWait, ExtensionInstall, ExtensionOwner } from "../../../components/olm-v1/providers.ts";
import { surveyCatalogs, surveyExtensions, versionsOf } from "../../../components/olm-v1/survey.ts";
import { LAG } from "../../../sandbox/olm/knobs.ts";
import { publish } from "../../support/catalog.ts";
import { startProxy, status } from "../../support/fault-proxy.ts";
import { crdOf, customResource, kindOf, plantData, runsUnder } from "../../support/olm-v1.ts";
import { invented, REGISTRY } from "../../support/olm-v1-catalog.ts";
import { clusterCatalog, replay, SCENARIOS, startRecordedSandbox } from "../../support/olm-v1-replay.ts";
import { previewAccount } from "../../support/report.ts";
import { eventually } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

const SEED = process.env.KEELSON_SEED ?? "1";
const VERSIONS = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"];

let sandbox;
before(async () => {
  sandbox = await startRecordedSandbox();
});
after(() => sandbox?.stop());

const snapshot = async (kubeconfig = sandbox.kubeconfig) => new Snapshot(await connect({ kubeconfig }));
const live = (name: string) => sandbox.get("ClusterExtension", name);

/** Publishes a package with one CRD, and gives what a run would do with it. */
async function scene(name: string, description = {}) {
  await publish(sandbox, [invented(name, { versions: VERSIONS, crds: [kindOf(name)], ...description })]);
  await sandbox.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  const inputs = (keys) =>
    taskInputs(sandbox, {
      name,
      package: name,
      namespace: name,
      catalog: "main",
      label: `keelson:extensions.${name}`,
      ...keys,
    });
  const decide = async (keys = {}) =>
    decideSteps(await snapshot(keys.connection?.kubeconfig), inputs(keys), { coming: [] });
  await eventually(async () => !(await decide()).findings.some(({ message }) => /has no package/.test(message)));
  return {
    inputs,
    decide,
    said: async (keys = {}) =>
      (await decide(keys)).findings.map(({ level, guard, message }) => `${guard ?? level}: ${message}`).join("\n"),
    up: async (keys = {}) => (await ExtensionInstall.create(inputs(keys))).outs,
    remove: (keys = {}) => ExtensionOwner.delete("task", inputs({ keep: false, deletesData: false, ...keys })),
    edit: (catalog) => sandbox.patch("ClusterExtension", name, undefined, { spec: { source: { catalog } } }),
  };
}

function byHand(name: string, catalog = {}) {
  const source = { sourceType: "Catalog", catalog: { packageName: name, ...catalog } };
  return sandbox.apply({
    apiVersion: "olm.operatorframework.io/v1",
    kind: "ClusterExtension",
    metadata: { name },
    spec: { namespace: name, source },
  });
}

async function subscribe(name: string, annotations = { "keelson/stack": "keelson/test" }) {
  const spec = { name, channel: "stable", source: "redhat-operators", sourceNamespace: "openshift-marketplace" };
  await sandbox.apply([
    { apiVersion: "operators.coreos.com/v1", kind: "OperatorGroup", metadata: { name, namespace: name }, spec: {} },
    {
      apiVersion: "operators.coreos.com/v1alpha1",
      kind: "Subscription",
      metadata: { name, namespace: name, annotations },
      spec,
    },
  ]);
  await eventually(async () =>
    (await sandbox.get("csv", undefined, name)).some(
      (csv) => csv.metadata.name.startsWith(name) && csv.status?.phase === "Succeeded",
    ),
  );
}

/** Runs `work` again and again, each time until one more write has been carried out. Gives how many there were. */
async function writeByWrite(t, work, between, isSpared = (_seen) => false) {
  const proxy = await startProxy(sandbox);
  t.after(() => proxy.stop());
  const cut = async (exchange, seen) => {
    await buffer(await exchange.forward());
    status(400)(exchange, seen);
  };
  proxy.inject((seen) => seen.writes && !isSpared(seen), cut);
  for (let writes = 0; writes < 30; writes++) {
    const isDone = await work({ connection: { kubeconfig: proxy.kubeconfig } }).then(
      () => true,
      (error) => assert.match(error.message, /injected 400/),
    );
    await between();
    if (isDone) return writes;
  }
  assert.fail("It does not converge");
}

describe("extensions", { concurrency: 4 }, () => {
  test("a pin is walked to one healthy version at a time, and stops at a broken one", async () => {
    const { up, said } = await scene("alder", { only: { "1.2.0": { neverReady: true } } });
    assert.deepEqual((await up({ version: "1.0.0" })).result, { name: "alder.v1.0.0", version: "1.0.0" });
    assert.deepEqual((await live("alder")).spec.source.catalog.selector, {
      matchLabels: { "olm.operatorframework.io/metadata.name": "main" },
    });
    assert.match(await said({ version: "1.3.0" }), /alder is upgraded: 1.0.0 -> 1.1.0 -> 1.2.0 -> 1.3.0/);
    await assert.rejects(
      up({ version: "1.3.0" }),
      /Deployment alder\/alder.*does not upgrade past 1.2.0.*unhealthy-upgrade/s,
    );
    assert.equal((await live("alder")).spec.source.catalog.version, "1.2.0");
    assert.match(await said({ version: "1.3.0" }), /^unhealthy-upgrade: .*from 1.2.0/m);
    assert.equal((await up({ version: "1.3.0", allow: ["unhealthy-upgrade"] })).result.version, "1.3.0");

    await assert.rejects(up({ version: "1.1.0" }), /1.1.0 is older.*skip-upgrade-graph/s);
    assert.equal((await up({ version: "1.1.0", allow: ["skip-upgrade-graph"] })).result.version, "1.1.0");
    assert.equal((await live("alder")).spec.source.catalog.upgradeConstraintPolicy, "CatalogProvided");
  });

  test("an upgrade that drops a CRD keeps it, unless the plan deletes it", async () => {
    const only = { "1.0.0": { crds: ["Aspen", "Catkin", "Twig"] } };
    const { up, decide } = await scene("aspen", { versions: ["1.0.0", "1.1.0"], only });
    await up({ version: "1.0.0" });
    const isIntact = await plantData(sandbox, "catkin", "aspen");
    await sandbox.patch("crd", crdOf("catkin"), undefined, {
      metadata: { annotations: { "helm.sh/resource-policy": null } },
    });
    const { steps, dropped } = await decide({ version: "1.1.0" });
    assert.deepEqual(
      dropped.map(({ metadata }) => metadata.name),
      [crdOf("catkin"), crdOf("twig")],
    );
    await up({ version: "1.1.0", planned: { steps: { ...steps, deletes: [crdOf("twig")] } } });
    await eventually(async () => !(await sandbox.get("crd", crdOf("twig"))));
    await isIntact();
  });

  test("a removal that is cut after every write, with a reconcile in flight, keeps the data for a new install", async (t) => {
    const { up, remove, edit, said } = await scene("pecan");
    await up({ version: "1.0.0" });
    const isIntact = await plantData(sandbox, "pecan");
    await sandbox.patch("Namespace", "pecan", undefined, { metadata: { annotations: { [LAG]: "2" } } });
    await edit({ version: "1.1.0" });
    assert.ok((await writeByWrite(t, (keys) => remove({ ...keys, allow: ["custom-resources"] }), isIntact)) >= 4);
    assert.deepEqual([await live("pecan"), await sandbox.get("deployment", "pecan", "pecan")], [undefined, undefined]);
    await isIntact({ freed: true });

    assert.match(await said({ name: "renamed" }), /These CRDs exist and are adopted.*\n {2}pecans/);
    await up({ name: "renamed" });
    await isIntact();
  });

  test("custom resources hold a removal back, and go with it only when that is spelled out", async () => {
    const { up, remove } = await scene("sumac");
    await up();
    await eventually(() => sandbox.apply(customResource("sumac", "sumac", { finalizers: ["example.com/cleanup"] })));
    await assert.rejects(remove(), /custom resources remain: Sumac sumac\/mine/);
    await remove({ owner: "another/stack", deletesData: true });
    assert.equal((await live("sumac")).metadata.deletionTimestamp, undefined);

    const removal = remove({ deletesData: true });
    await eventually(async () => (await sandbox.get("Sumac", "mine", "sumac")).metadata.deletionTimestamp.length > 0);
    assert.ok(await sandbox.get("deployment", "sumac", "sumac"), "the operator is there to finalize it");
    await sandbox.patch("Sumac", "mine", "sumac", { metadata: { finalizers: null } });
    await removal;
    assert.deepEqual(
      [await live("sumac"), await sandbox.get("crd", "sumacs.grove.example.com")],
      [undefined, undefined],
    );
  });

  test("an entry that comes back during its removal is installed again at its version", async () => {
    const { up } = await scene("medlar");
    await up({ version: "1.0.0" });
    const isIntact = await plantData(sandbox, "medlar");
    const { finalizers, uid } = (await live("medlar")).metadata;
    await sandbox.patch("ClusterExtension", "medlar", undefined, {
      metadata: { finalizers: [...finalizers, "keelson/keep-crds"] },
    });
    await sandbox.remove("ClusterExtension", "medlar");
    assert.equal((await up({ version: "1.1.0" })).result.version, "1.1.0");
    assert.notEqual((await live("medlar")).metadata.uid, uid);
    await isIntact();
  });

  test("a migration that is cut after every write ends at the running version, with the data", async (t) => {
    const { up, said } = await scene("elder", { versions: ["1.0.0"], extras: true });
    await subscribe("elder");
    const isIntact = await plantData(sandbox, "elder");
    await publish(sandbox, [
      invented("elder", {
        versions: ["1.0.0", "1.1.0"],
        channels: { stable: ["1.0.0"], next: ["1.0.0", "1.1.0"] },
        crds: ["Elder"],
        extras: true,
      }),
    ]);
    assert.match(await said(), /^migrate: elder 1.0.0 is migrated/);
    await assert.rejects(up(), /add "migrate" to allow/);
    async function check() {
      const { metadata, spec } = await live("elder");
      if (metadata.annotations["keelson/migrating"]) assert.equal(spec.source.catalog.version, "1.0.0");
      await isIntact();
    }
    // Every run begins by asking OLM to try again, so those writes go through.
    const isRetry = ({ path, headers }) =>
      path.includes("/clusterextensions/") && headers["content-type"].includes("merge");
    assert.ok(
      (await writeByWrite(t, (keys) => up({ ...keys, channel: "next", allow: ["migrate"] }), check, isRetry)) >= 5,
    );
    assert.match((await runsUnder(sandbox, "elder")).join(), /^v1 1\.\d\.0$/);
    assert.deepEqual(await sandbox.get("subscription", undefined, "elder"), []);
  });

  test("an operator whose bundle OLM v1 cannot pull goes on running under OLM v0", async () => {
    const { up } = await scene("holly", { versions: ["1.0.0"] });
    await subscribe("holly");
    await publish(sandbox, [invented("holly", { versions: ["1.0.0"], crds: ["Holly"], unpullable: true })], {
      image: `${REGISTRY}/partial:1`,
    });
    await sandbox.apply(clusterCatalog("partial", `${REGISTRY}/partial:1`));
    await assert.rejects(up({ catalog: "partial", allow: ["migrate"] }), /manifest unknown.*still runs under OLM v0/s);
    assert.deepEqual(await runsUnder(sandbox, "holly"), ["v0 1.0.0", "v1 undefined"]);
    assert.ok(await sandbox.get("subscription", "holly", "holly"));
  });

  test("what is known beforehand is refused", async () => {
    const { said, up } = await scene("laurel");
    assert.match(await said({ package: "luarel" }), /^refuse: .* no package "luarel". Did you mean "laurel"/);
    assert.match(await said({ catalog: "mian" }), /^refuse: There is no ClusterCatalog "mian". Did you mean "main"/);
    await up({ version: "1.0.0" });
    assert.match(await said({ name: "other" }), /^refuse: .*set name: laurel/);
    assert.match(await said({ namespace: "default" }), /^refuse: .* has namespace: laurel, which cannot be changed/);
    assert.match(await said({ owner: "another/stack" }), /^other-stack: /);
    assert.match(
      await (await scene("myrtle", { crds: ["Laurel"] })).said(),
      /^refuse: .* belongs to ClusterExtension laurel/,
    );

    const { said: saidOfLinden } = await scene("linden", { versions: ["1.0.0"] });
    await subscribe("linden", {});
    assert.match(
      await saidOfLinden({ allow: ["migrate"] }),
      /^refuse: OLM v0 runs linden too, as Subscription linden\/linden/,
    );
  });

  test("where the catalog cannot be read, a typo still fails quickly, and its correction installs", async (t) => {
    const { said, up } = await scene("olive");
    const proxy = await startProxy(sandbox);
    t.after(() => proxy.stop());
    proxy.inject(({ path }) => path.includes("/proxy/"), status(403));
    const connection = { kubeconfig: proxy.kubeconfig };
    assert.match(await said({ connection }), /^refuse: .*services\/proxy.*Set version to an exact one/s);
    assert.match(await said({ connection, version: "1.0.0" }), /^warn: .*not checked beforehand/);
    await assert.rejects(
      up({ connection, version: "1.0.0", package: "oilve" }),
      /no bundles found.*Check the spelling/s,
    );
    assert.equal((await up({ connection, version: "1.0.0" })).result.version, "1.0.0");
  });

  test("an extension that was made by hand is surveyed, taken over without a restart, and watched for drift", async () => {
    const { said, up, inputs, edit } = await scene("poplar");
    await byHand("poplar", {
      version: "1.1.x",
      channels: ["stable"],
      selector: { matchLabels: { "olm.operatorframework.io/metadata.name": "main" } },
    });
    const found = await eventually(async () => {
      const surveyed = (await surveyExtensions(await snapshot())).find(({ name }) => name === "poplar");
      return surveyed.health.ready && surveyed;
    });
    assert.deepEqual(found.config, { namespace: "poplar", catalog: "main", channel: "stable", version: "1.1.0" });
    assert.equal(found.waitingUpgrade, "poplar.v1.3.0");
    assert.match(await said(), /a default would change it.*channel: stable.*version: "?1.1.x/s);
    const deployment = async () => (await sandbox.get("deployment", "poplar", "poplar")).metadata;
    const { uid, generation } = await deployment();
    const state = await up(found.config);
    assert.deepEqual([(await deployment()).uid, (await deployment()).generation], [uid, generation]);
    assert.deepEqual(await versionsOf(await snapshot(), inputs(found.config)), [
      { source: "poplar", current: "1.1.0", safe: "1.3.0", newest: "1.3.0", note: undefined },
    ]);

    const drifts = async () => (await ExtensionInstall.diff("task", state, inputs(found.config))).changes;
    await eventually(async () => !(await drifts()));
    await edit({ version: "9.0.0" });
    await eventually(drifts);
    await ExtensionInstall.update("task", state, inputs(found.config));
    assert.equal((await live("poplar")).spec.source.catalog.version, "1.1.0");
  });

  test("the preview account can read all that a preview needs", async () => {
    const { said, up, inputs } = await scene("mimosa");
    const connection = { kubeconfig: await previewAccount(sandbox) };
    await eventually(async () =>
      assert.equal(await said({ connection, version: "1.0.0" }), "notice: mimosa 1.0.0 is installed in mimosa."),
    );
    const state = await up({ version: "1.0.0" });
    assert.equal(await said({ connection, version: "1.1.0" }), "notice: mimosa is upgraded: 1.0.0 -> 1.1.0.");
    const same = inputs({ connection, version: "1.0.0" });
    await eventually(async () => !(await ExtensionInstall.diff("task", { ...state, connection }, same)).changes);
  });

  test("a catalog whose new image cannot be pulled is not ready, although it still serves", async () => {
    const wait = () => ClusterCatalogWait.create(taskInputs(sandbox, { name: "mirror" }));
    await sandbox.apply(clusterCatalog("mirror", `${REGISTRY}/mirror:1`));
    await wait();
    const found = (await surveyCatalogs(await snapshot())).find(({ name }) => name === "mirror");
    assert.deepEqual([found.config, found.health.ready], [{ image: `${REGISTRY}/mirror:1` }, true]);
    await sandbox.apply(clusterCatalog("mirror", `${REGISTRY}/mirror:typo`));
    await assert.rejects(wait(), /manifest unknown.*still serves its earlier content/s);
  });
});

test("an OLM that requires a ServiceAccount gets the one that is named, and none is made up", async () => {
  const { said, up } = await scene("willow");
  const path = await sandbox.path("crd", "clusterextensions.olm.operatorframework.io");
  const require = (value) =>
    sandbox.api.patch(
      path,
      [{ op: "add", path: "/spec/versions/0/schema/openAPIV3Schema/properties/spec/required", value }],
      "json",
    );
  await require(["namespace", "source", "serviceAccount"]);
  try {
    assert.match(await said(), /^refuse: .*set serviceAccount. Keelson grants none/);
    await up({ serviceAccount: "installer" });
    assert.deepEqual((await live("willow")).spec.serviceAccount, { name: "installer" });
  } finally {
    await require(["namespace", "source"]);
  }
});

// Last, since a replay clears the cluster. test/long has them all.
const lot = ({ name }) => hash("sha256", `${SEED} ${name}`);
const quick = SCENARIOS.filter(({ steps }) => steps.length <= 6 && steps.every(({ action }) => action.type !== "wait"));
for (const scenario of quick.sort((a, b) => lot(a).localeCompare(lot(b))).slice(0, 4))
  test(`the simulator replays ${scenario.name}`, () => replay(sandbox, scenario));
