import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { operator, publish, writeCatalog } from "../../support/catalog.ts";
import { byHand } from "../../support/olm.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const LINE = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"];
const PACKAGES = [
  operator("line", { versions: LINE, unpack: 0 }),
  operator("twig", { versions: LINE }),
  operator("plain"),
  operator("moving"),
  operator("user", { requires: { base: ">=1.0.0" } }),
  operator("base"),
  operator("owning", { owns: ["Widget"] }),
  operator("needy", { requires: { absent: ">=1.0.0" } }),
  operator("unpullable", { image: "images.invalid/unpullable:1" }),
];

const own = (namespace, args = {}) => ({ namespace, targetNamespaces: [namespace], ...args });
const operators = (entries, more = {}) => ({ "keelson:operators": entries, ...more });
const matches = ({ output }, ...patterns) => {
  for (const pattern of patterns) assert.match(output, pattern);
};

describe("operators on OpenShift's layout", () => {
  let sandbox;
  before(async () => {
    sandbox = await startSandbox({ nodes: 1, network: true, catalogs: [writeCatalog(PACKAGES)] });
  });
  after(() => sandbox?.stop());

  it("installs, holds, walks, repairs and removes", async () => {
    const [shared, apps, global] = ["shared", "apps", "openshift-operators"].map((name) => byHand(sandbox, name));
    const entries = {
      line: own("shared", { version: "1.0.0", namespaceLabels: { team: "a" } }),
      user: own("shared"),
      renamed: own("apps", { package: "owning" }),
      moving: { namespace: "openshift-operators" },
    };
    const stack = await createStack(sandbox, operators(entries), { name: "life" });
    matches(
      succeeds(await stack.up()),
      /\[operator\] keelson:operators\.line: line in shared: not installed -> 1\.0\.0/,
    );
    assert.deepEqual(await shared.installed(), ["base.v1.0.0", "line.v1.0.0", "user.v1.0.0"]);
    assert.equal((await sandbox.get("namespace", "shared")).metadata.labels.team, "a");
    assert.equal((await global.all("operatorgroup")).length, 1);

    // An operator that upgrades itself is no drift.
    await publish(sandbox, [operator("moving", { versions: ["1.0.0", "1.1.0"] })]);
    await global.succeeded("moving.v1.1.0");
    await eventually(async () => (await global.subscription("moving")).status.installedCSV === "moving.v1.1.0");
    await eventually(async () => (await global.installed()).length === 1);
    assert.doesNotMatch(isEmpty(await stack.preview()).output, /\[(operator|drift)\]/);
    isEmpty(await stack.preview("--refresh"));

    stack.configure(
      operators({ ...entries, plain: own("shared"), typo: own("apps", { package: "twig", channel: "stabel" }) }),
    );
    fails(await stack.up(), /held neighbour line from 1\.0\.0/, /no channel "stabel"/, /changed nothing/);
    assert.equal(await shared.subscription("plain"), undefined);

    // In one run: a pin is raised, a key renamed, and a deleted CSV and a deleted Subscription come back.
    const { renamed, ...rest } = entries;
    const next = { ...rest, line: { ...entries.line, version: "1.2.0" }, widgets: renamed };
    const { uid } = (await apps.all("clusterserviceversion")).find(
      ({ metadata }) => metadata.name === "owning.v1.0.0",
    ).metadata;
    await sandbox.remove("clusterserviceversion", "moving.v1.1.0", "openshift-operators");
    await sandbox.remove("subscription", "owning", "apps");
    await eventually(async () => (await global.installed()).length === 0);
    stack.configure(operators(next));
    matches(
      succeeds(await stack.preview()),
      /1\.0\.0 \(line\.v1\.0\.0\) -> 1\.2\.0/,
      /moving\.v1\.1\.0 has been deleted/,
    );
    succeeds(await stack.up());
    assert.equal((await sandbox.get("clusterserviceversion", "owning.v1.0.0", "apps")).metadata.uid, uid);
    assert.deepEqual((await stack.outputs()).operators, {
      line: { csv: "line.v1.2.0", version: "1.2.0", namespace: "shared" },
      user: { csv: "user.v1.0.0", version: "1.0.0", namespace: "shared" },
      widgets: { csv: "owning.v1.0.0", version: "1.0.0", namespace: "apps" },
      moving: { csv: "moving.v1.1.0", version: "1.1.0", namespace: "openshift-operators" },
    });

    const { user, ...remaining } = next;
    stack.configure(operators({ ...remaining, plain: own("shared") }, { "keelson:olm": { sharedPlans: "trim" } }));
    matches(succeeds(await stack.up()), /Trimmed from the plan/, /its dependencies stay installed: base\.v1\.0\.0/);
    assert.deepEqual(await shared.installed(), ["base.v1.0.0", "line.v1.2.0", "plain.v1.0.0"]);
    isEmpty(await stack.preview());

    await sandbox.apply({
      apiVersion: "example.com/v1",
      kind: "Widget",
      metadata: { name: "mine", namespace: "apps" },
    });
    fails(await stack.destroy(), /custom resources remain: Widget apps\/mine/);
    assert.ok(await apps.subscription("owning"));
    await sandbox.remove("widget", "mine", "apps");
    succeeds(await stack.destroy());
    assert.deepEqual(await Promise.all([shared, apps, global].map((each) => each.installed())), [
      ["base.v1.0.0"],
      [],
      [],
    ]);
    assert.deepEqual(await apps.all("operatorgroup"), []);
    assert.equal((await global.all("operatorgroup")).length, 1);
    assert.ok(await sandbox.get("crd", "widgets.example.com"));
    assert.ok(await sandbox.get("namespace", "apps"));
  });

  it("turns red over operators that never become ready, and converges once they are swapped", async () => {
    const [broken, blocked] = ["broken", "blocked"].map((name) => byHand(sandbox, name));
    const both = (unpullable, needy) =>
      operators({
        unpullable: own("broken", unpullable),
        needy: own("blocked", { subscription: "mine", ...needy }),
        twin: own("stuck", { package: "needy", wait: false }),
      });
    const stack = await createStack(sandbox, both({ wait: false }), { name: "red" });
    fails(await stack.up(), /requires an operator with package: absent/, /Add a catalog/);
    await eventually(async () => /ImagePull/.test(JSON.stringify(await broken.all("pod"))));
    stack.configure(both({ timeout: "5s" }, { wait: false }));
    fails(await stack.up(), /not ready after 5s/, /pod unpullable-.*ImagePull/);

    stack.configure(operators({ plain: own("blocked", { subscription: "mine" }), twig: own("stuck") }));
    succeeds(await stack.up());
    assert.deepEqual([await broken.installed(), await blocked.installed()], [[], ["plain.v1.0.0"]]);
    assert.equal((await blocked.subscription("plain")).metadata.name, "mine");
    assert.deepEqual(
      (await byHand(sandbox, "stuck").all("subscription")).map(({ status }) => status.installedCSV),
      ["twig.v1.3.0"],
    );
    isEmpty(await stack.preview());
  });

  it("takes over what was installed by hand, keeping every UID and generation", async () => {
    const legacy = byHand(sandbox, "legacy");
    const config = (value) => ({ env: [{ name: "TOKEN", value }] });
    await legacy.install(
      "twig",
      "twig.v1.1.0",
      { installPlanApproval: "Manual", config: config("marker-8f3a") },
      "old-name",
    );
    await legacy.planFor("twig.v1.2.0");
    await eventually(async () => JSON.stringify(await legacy.all("deployment")).includes("marker-8f3a"));
    const kinds = ["subscription", "operatorgroup", "installplan", "deployment"];
    const identities = async () =>
      [await sandbox.get("namespace", "legacy"), ...(await Promise.all(kinds.map(legacy.all))).flat()].map(
        ({ metadata }) => [metadata.name, metadata.uid, metadata.generation],
      );
    const before = await identities();

    const stack = await createStack(sandbox, operators({ twig: own("legacy") }), { name: "takeover" });
    const refused = fails(await stack.up(), /approval: Manual/, /name: TOKEN/);
    await stack.setSecret("keelson:secrets.token", "marker-8f3a");
    stack.configure(operators({ twig: own("legacy", { csv: "twig.v1.1.0", config: config("${secrets.token}") }) }));
    const preview = succeeds(await stack.pulumi("preview", "--diff"));
    matches(preview, /\[adopt\].*Subscription legacy\/old-name/, /\[adopt\].*OperatorGroup legacy\/by-hand/);
    const taken = succeeds(await stack.up());
    assert.deepEqual(await identities(), before);
    assert.deepEqual(await legacy.installed(), ["twig.v1.1.0"]);
    isEmpty(await stack.preview());
    assert.doesNotMatch(
      [refused.output, preview.output, taken.output, JSON.stringify(await stack.exportState())].join(),
      /marker-8f3a/,
    );
  });
});

describe("operators on other clusters", () => {
  it("finds upstream's layout, and installs from a catalog of the same run, then from its next image", async (t) => {
    const sandbox = await startSandbox({
      nodes: 1,
      network: true,
      catalogs: [writeCatalog(PACKAGES)],
      simulator: { layout: "upstream" },
    });
    t.after(() => sandbox.stop());
    const [v1, v2] = ["v1", "v2"].map((tag) => `registry.example.com/index:${tag}`);
    await publish(sandbox, [operator("mirrored", { versions: LINE.slice(0, 2) })], { image: v1, readyAfter: 3 });
    await publish(sandbox, [operator("mirrored", { versions: LINE })], { image: v2, readyAfter: 3 });
    const config = (image, args) =>
      operators(
        { plain: { namespace: "operators" }, mirrored: own("apps", { catalog: "mirror", ...args }) },
        { "keelson:catalogs": { mirror: { image, priority: 5, pollInterval: "30m", pullSecrets: ["pull"] } } },
      );
    const apps = byHand(sandbox, "apps");

    const stack = await createStack(sandbox, config(v1, { version: "1.0.5" }));
    succeeds(await stack.preview());
    fails(await stack.up(), /does not hold 1\.0\.5/);
    assert.equal(await apps.subscription("mirrored"), undefined);
    const { spec } = await sandbox.get("catalogsource", "mirror", "olm");
    assert.deepEqual(
      [spec.priority, spec.secrets, spec.updateStrategy],
      [5, ["pull"], { registryPoll: { interval: "30m" } }],
    );

    stack.configure(config(v1, { version: "1.0.0" }));
    succeeds(await stack.up());
    assert.equal((await byHand(sandbox, "operators").subscription("plain")).spec.source, "operatorhubio-catalog");
    stack.configure(config(v2, { version: "1.2.0" }));
    succeeds(await stack.up());
    assert.deepEqual(await apps.installed(), ["mirrored.v1.2.0"]);
    isEmpty(await stack.preview());
  });

  it("names a cluster without OLM", async (t) => {
    const sandbox = await startSandbox({ apiOnly: true, olm: false });
    t.after(() => sandbox.stop());
    const stack = await createStack(sandbox, operators({ plain: own("apps") }));
    fails(await stack.up(), /has no Operator Lifecycle Manager/);
    assert.equal(await sandbox.get("namespace", "apps"), undefined);
  });
});
