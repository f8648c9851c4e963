import assert from "node:assert/strict";
import { after, before, describe, it, mock } from "node:test";
import { connect } from "../../../components/kube/client.ts";
import { CatalogWait, CsvWait } from "../../../components/olm/providers.ts";
import { catalogSchema } from "../../../components/olm/schema.ts";
import { surveyOperators } from "../../../components/olm/survey.ts";
import { judgeDestroy } from "../../../components/stack/removals.ts";
import { LAG, LISTING, PACKAGE_SERVER, PULLS, STALE_UPGRADES } from "../../../sandbox/olm/knobs.ts";
import { operator, publish, writeCatalog } from "../../support/catalog.ts";
import { catalogObject, groupObject, namespaceObject, operatorStack, subscriptionObject } from "../../support/olm.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

const LINE = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"];
const PACKAGES = [
  operator("line", { channels: { stable: LINE, short: LINE.slice(0, 2) }, unpack: 0 }),
  operator("twig", { versions: LINE.slice(0, 3) }),
  operator("plain"),
  operator("jumper", { versions: ["1.0.0", "1.1.0", { version: "1.2.0", skipRange: ">=1.0.0 <1.2.0" }] }),
  operator("forked", {
    channels: { stable: ["1.0.0", "1.2.0"], steps: ["1.0.0", "1.1.0", "1.2.0"], apart: ["1.2.0"] },
  }),
  operator("odd", {
    versions: [
      { version: "2.7.0-4", csv: "zeta" },
      { version: "2.8.0", csv: "odd.v9.9.9" },
      { version: "3.0.0", csv: "alpha" },
    ],
  }),
  operator("user", { requires: { base: ">=1.0.0" } }),
  operator("base", { readyAfter: 2 }),
  operator("demanding", { requires: { twig: ">=1.1.0" } }),
  operator("needy", { requires: { absent: ">=1.0.0" } }),
  operator("owning", { owns: ["Widget"] }),
  operator("rival", { owns: ["Gadget"] }),
  operator("narrow", { installModes: ["OwnNamespace"] }),
  operator("unpullable", { image: "images.invalid/unpullable:1" }),
  operator("late", { readyAfter: 4, progressDeadline: 1 }),
  operator("packed", { unpack: "fail" }),
  operator("misfit", { planFails: true }),
  operator("retired", { deprecated: "Use plain." }),
  operator("moving"),
  operator("pruned", { versions: LINE.slice(0, 2) }),
];

let sandbox;
const said: string[] = [];
const stackIn = (namespace: string) => operatorStack(sandbox, namespace);
const uids = (objects) => objects.map(({ metadata }) => `${metadata.name} ${metadata.uid}`).sort();
const anyway = { allow: ["catalog-check"] };

before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, catalogs: [writeCatalog(PACKAGES)] });
  mock.method(console, "log", (line) => said.push(line));
});
after(() => sandbox?.stop());

describe("operators", { concurrency: true }, () => {
  describe("pins", () => {
    it("holds a pin, walks to a higher one hop by hop, and refuses a lower one", async () => {
      const stack = stackIn("walk");
      await sandbox.apply(namespaceObject("walk", { annotations: { [STALE_UPGRADES]: "true" } }));
      const first = { line: { csv: "line.v1.0.0" } };
      assert.match(
        await stack.up(first),
        /\[operator\] line: line in walk: not installed -> 1\.0\.0 \(line\.v1\.0\.0\)/,
      );
      await stack.planFor("line.v1.1.0");
      await stack.up(first);
      await stack.isAtRest(first);
      assert.deepEqual(await stack.installed(), ["line.v1.0.0"]);

      const raised = { line: { version: "1.2.0" } };
      assert.match(await stack.up(raised), /1\.0\.0 \(line\.v1\.0\.0\) -> 1\.2\.0 \(line\.v1\.2\.0\)/);
      assert.deepEqual(await stack.installed(), ["line.v1.2.0"]);
      const approved = (await stack.all("installplan")).filter(({ spec }) => spec.approved);
      assert.deepEqual(approved.flatMap(({ spec }) => spec.clusterServiceVersionNames).sort(), [
        "line.v1.0.0",
        "line.v1.1.0",
        "line.v1.2.0",
      ]);
      await stack.isAtRest(raised);
      assert.match(await stack.preview(first), /\[refused\].* at 1\.2\.0 .* cannot downgrade it to 1\.0\.0/);
    });

    it("takes versions from the catalog, not from names", async () => {
      const stack = stackIn("names");
      await stack.up({ odd: { version: "2.7.0-4" } });
      await stack.up({ odd: { csv: "odd.v9.9.9" } });
      assert.deepEqual(await stack.installed(), ["odd.v9.9.9"]);
      assert.match(await stack.preview({ odd: { csv: "alpha" } }), /\[operator\].*2\.8\.0 .* -> 3\.0\.0/);
    });

    it("refuses a jump over the pin, beforehand and when told to try", async () => {
      const stack = stackIn("jump");
      await stack.up({ jumper: { version: "1.0.0" } });
      await stack.planFor("jumper.v1.2.0");
      const jump = /from 1\.0\.0 .* straight to 1\.2\.0 .* over the pin 1\.1\.0/;
      await eventually(async () => assert.match(await stack.preview({ jumper: { version: "1.1.0" } }), jump));
      await assert.rejects(stack.up({ jumper: { version: "1.1.0", ...anyway } }), jump);
      assert.deepEqual(await stack.installed(), ["jumper.v1.0.0"]);
    });

    it("follows a channel edit while the old channel's plan waits", async () => {
      const stack = stackIn("channel");
      await stack.up({ forked: { version: "1.0.0" } });
      await stack.planFor("forked.v1.2.0");
      await stack.up({ forked: { version: "1.1.0", channel: "steps" } });
      assert.deepEqual(await stack.installed(), ["forked.v1.1.0"]);
    });

    it("ends red on a channel with no path, though the old channel's plan would do", async () => {
      const stack = stackIn("no-path");
      await stack.up({ forked: { version: "1.0.0" } });
      await stack.planFor("forked.v1.2.0");
      await assert.rejects(
        stack.up({ forked: { version: "1.2.0", channel: "apart", timeout: "25s" } }),
        /no upgrade from 1\.0\.0 .* towards 1\.2\.0 .* in channel apart/,
      );
      assert.deepEqual(await stack.installed(), ["forked.v1.0.0"]);
    });

    it("climbs to the head once Manual becomes Automatic", async () => {
      const stack = stackIn("release");
      await stack.up({ line: { version: "1.1.0" } });
      await stack.planFor("line.v1.2.0");
      assert.match(await stack.up({ line: {} }), /1\.1\.0 .* -> 1\.3\.0/);
      assert.deepEqual(await stack.installed(), ["line.v1.3.0"]);
      await stack.isAtRest({ line: {} });
    });

    it("takes csv with Automatic for a starting point, even when OLM's status lags", async () => {
      const stack = stackIn("start");
      await sandbox.apply(namespaceObject("start", { annotations: { [LAG]: "0.3" } }));
      const operators = { twig: { csv: "twig.v1.0.0", approval: "Automatic" } };
      await stack.up(operators);
      assert.deepEqual(await stack.installed(), ["twig.v1.2.0"]);
      await stack.isAtRest(operators);
    });

    it("holds a Manual operator at the head it found, while an Automatic one moves without drift", async () => {
      const [held, free] = [stackIn("holding"), stackIn("following")];
      await Promise.all([held.up({ moving: { approval: "Manual" } }), free.up({ moving: {} })]);
      await publish(sandbox, [operator("moving", { versions: ["1.0.0", "1.1.0"] })]);
      await Promise.all([held.planFor("moving.v1.1.0"), free.succeeded("moving.v1.1.0")]);
      await held.up({ moving: { approval: "Manual" } });
      assert.deepEqual(await held.installed(), ["moving.v1.0.0"]);
      await free.isAtRest({ moving: {} });
    });

    it("only warns of an installed pin that has left the catalog", async () => {
      const stack = stackIn("pruned");
      const operators = { pruned: { version: "1.0.0" } };
      await stack.up(operators);
      await publish(sandbox, [operator("pruned", { versions: ["1.1.0"] })]);
      assert.match(await stack.up(operators), /\[warning\].*does not hold 1\.0\.0/);
      await stack.isAtRest(operators);
    });
  });

  describe("config", () => {
    const env = (value) => ({ plain: { config: { env: [{ name: "READY_AFTER", value }] } } });
    const settings = async (stack) => {
      const pods = (await stack.all("pod")).filter(({ metadata }) => !metadata.deletionTimestamp);
      return pods.map(({ spec, status }) => [
        spec.containers[0].env.find(({ name }) => name === "READY_AFTER")?.value,
        status.conditions.find(({ type }) => type === "Ready").status,
      ]);
    };

    it("waits for the redeployment when a setting is added, changed or removed", async () => {
      const stack = stackIn("config");
      for (const value of ["1", "2"]) {
        await stack.up(env(value));
        assert.deepEqual(await settings(stack), [[value, "True"]]);
      }
      await stack.isAtRest(env("2"));
      await stack.up({ plain: {} });
      assert.deepEqual(await settings(stack), [[undefined, "True"]]);
    });

    it("recovers when a config that never starts is reverted", async () => {
      const stack = stackIn("revert");
      await stack.up({ plain: {} });
      await stack.up({ plain: { ...env("never").plain, wait: false } });
      await eventually(async () => (await settings(stack)).length === 2);
      await assert.rejects(stack.up({ plain: { ...env("never").plain, timeout: "3s" } }), /not ready after 3s/);
      await stack.up({ plain: {} });
      assert.deepEqual(await settings(stack), [[undefined, "True"]]);
    });
  });

  describe("neighbours", () => {
    it("installs pinned and Automatic operators and a dependency in one run, and leaves the dependency", async () => {
      const stack = stackIn("mixed");
      const operators = { line: { version: "1.1.0" }, twig: { csv: "twig.v1.0.0" }, user: {} };
      await stack.up(operators);
      const csvs = await stack.all("clusterserviceversion");
      assert.deepEqual(
        csvs.map(({ metadata, status }) => `${metadata.name} ${status.phase}`),
        ["base.v1.0.0", "line.v1.1.0", "twig.v1.0.0", "user.v1.0.0"].map((name) => `${name} Succeeded`),
      );
      await stack.isAtRest(operators);
      await stack.remove("user", { last: false });
      assert.deepEqual(await stack.installed(), ["base.v1.0.0", "line.v1.1.0", "twig.v1.0.0"]);
      assert.ok(said.includes("user: deleting user.v1.0.0; its dependencies stay installed: base.v1.0.0"));
    });

    it("refuses to move someone else's held operator, and trims it on request", async () => {
      const stack = stackIn("stranger");
      await stack.install("line", "line.v1.0.0", { installPlanApproval: "Manual" });
      await stack.planFor("line.v1.1.0");
      await eventually(async () =>
        assert.match(
          await stack.preview({ plain: {} }),
          /\[refused\].*held neighbour line from 1\.0\.0 .*sharedPlans: trim/,
        ),
      );
      assert.match(await stack.up({ plain: { sharedPlans: "trim" } }), /\[operator\].*Trimmed .* line from 1\.0\.0/);
      assert.deepEqual(await stack.installed(), ["line.v1.0.0", "plain.v1.0.0"]);
      await stack.approve("line.v1.1.0");
      await stack.succeeded("line.v1.1.0");
    });

    it("refuses in the wait what the preview could not see", async () => {
      const stack = stackIn("unforeseen");
      await stack.install("twig", "twig.v1.0.0", { installPlanApproval: "Manual" });
      await sandbox.apply(subscriptionObject("unforeseen", "plain"));
      const goal = { namespace: "unforeseen", package: "plain", approval: "Automatic", trim: false };
      await assert.rejects(
        CsvWait.create(taskInputs(sandbox, goal)),
        /would also install 1\.1\.0 .* twig is held at 1\.0\.0/,
      );
      assert.deepEqual(await stack.installed(), ["twig.v1.0.0"]);
    });

    it("refuses to trim what the newcomer needs", async () => {
      const stack = stackIn("unsafe");
      await stack.up({ twig: { version: "1.0.0" } });
      const operators = { twig: { version: "1.0.0" }, demanding: { sharedPlans: "trim" } };
      await assert.rejects(stack.up(operators), /cannot be trimmed safely: demanding\.v1\.0\.0 needs twig >=1\.1\.0/);
      assert.deepEqual(await stack.installed(), ["twig.v1.0.0"]);
    });

    it("walks two pins of different lengths, and leaves both upgradable", async () => {
      const stack = stackIn("uneven");
      const at = (line, twig) => ({
        line: { version: line, sharedPlans: "trim" },
        twig: { version: twig, sharedPlans: "trim" },
      });
      await stack.up(at("1.0.0", "1.0.0"));
      await stack.up(at("1.3.0", "1.1.0"));
      assert.deepEqual(await stack.installed(), ["line.v1.3.0", "twig.v1.1.0"]);
      await stack.isAtRest(at("1.3.0", "1.1.0"));
      await stack.planFor("twig.v1.2.0");
    });
  });

  describe("diagnosis", () => {
    it("refuses what the catalog cannot give, with the choices", async () => {
      const { preview } = stackIn("typos");
      for (const [operators, message] of [
        [{ lien: {} }, /no package "lien"\. Did you mean "line"\?/],
        [{ line: { channel: "fast" } }, /no channel "fast"\. Its channels are "short", "stable"/],
        [{ line: { csv: "line.v9" } }, /does not hold line\.v9\. The choices for csv there are line\.v1\.3\.0, /],
        [{ line: { channel: "short", version: "1.2.0" } }, /It is in stable: set channel\. .* are 1\.1\.0, 1\.0\.0/],
        [{ narrow: { targetNamespaces: [] } }, /install mode AllNamespaces.*\[typos\] \(OwnNamespace\)/],
        [
          { plain: { catalog: "redhat-operator" } },
          /redhat-operator does not exist\. Did you mean "redhat-operators"\?/,
        ],
      ]) {
        assert.match(await preview(operators), new RegExp(`^\\[refused\\].*${message.source}`));
      }
      assert.match(await preview({ retired: {} }), /\[warning\] retired: package retired is deprecated: Use plain\./);
      const mirror = catalogSchema.parse({ image: "registry.example.com/index:v1" });
      assert.doesNotMatch(await preview({ anything: { catalog: "coming" } }, { coming: mirror }), /refused|warning/);
    });

    for (const [name, args, message] of [
      ["plane", anyway, /no operators found in package plane.*\nCorrect package/],
      ["plain", { catalog: "nowhere", ...anyway }, /from catalog nowhere .*\nSet catalog and catalogNamespace/],
      ["needy", {}, /requires an operator with package: absent.*\nAdd a catalog/],
      [
        "packed",
        {},
        /could not unpack bundle packed\.v1\.0\.0 from the image \S+packed-bundle:1\.0\.0: Job .*\n.*delete job\//,
      ],
      ["misfit", {}, /InstallPlan \S+ for misfit\.v1\.0\.0 failed: .*Nowhere/s],
      ["narrow", { targetNamespaces: ["default"], ...anyway }, /UnsupportedOperatorGroup.*Set targetNamespaces/],
    ]) {
      it(`gives OLM's reason and the cure for ${name}, and then removes it`, async () => {
        const stack = stackIn(`fault-${name}`);
        await assert.rejects(stack.up({ [name]: args }), message);
        await stack.remove(name);
        for (const kind of ["subscription", "clusterserviceversion", "operatorgroup"])
          assert.deepEqual(await stack.all(kind), []);
      });
    }

    it("tells the pods' own trouble at the deadline", async () => {
      const stack = stackIn("unpullable");
      await stack.up({ unpullable: { wait: false } });
      await eventually(() =>
        assert.rejects(stack.up({ unpullable: { timeout: "2s" } }), /not ready after 2s.*pod unpullable-.*ImagePull/s),
      );
      await stack.remove("unpullable");
      assert.deepEqual(await stack.installed(), []);
    });

    it("names an unrelated dead catalog, and nudges OLM once it is gone", async () => {
      const stack = stackIn("dead");
      await sandbox.apply([namespaceObject("dead"), catalogObject("dead", "old", { address: "old.invalid:50051" })]);
      await assert.rejects(stack.up({ plain: {} }), /CatalogSource dead\/old is unreachable .* does not come from it/);
      await sandbox.remove("catalogsource", "old", "dead");
      await stack.up({ plain: {} });
    });

    it("refuses two groups, and one with other targets", async () => {
      const stack = stackIn("groups");
      await sandbox.apply([namespaceObject("groups"), groupObject("groups", "a", ["default", "groups"])]);
      assert.match(await stack.preview({ plain: {} }), /\[refused\].*Set targetNamespaces: \[default, groups\]/);
      assert.doesNotMatch(await stack.preview({ plain: { targetNamespaces: ["groups", "default"] } }), /refused/);
      await sandbox.apply(groupObject("groups", "b"));
      assert.match(await stack.preview({ plain: {} }), /\[refused\].*2 OperatorGroups \(a, b\)/);
    });

    it("names overlapping groups, beforehand and when told to try", async () => {
      await stackIn("first").up({ rival: {} });
      const args = { targetNamespaces: ["first"] };
      const second = stackIn("second");
      await eventually(async () =>
        assert.match(await second.preview({ rival: args }), /\[refused\].*An operator in first provides the same APIs/),
      );
      await assert.rejects(second.up({ rival: { ...args, ...anyway } }), /InterOperatorGroupOwnerConflict.*disjoint/);
    });

    it("waits out a failure that OLM recovers from", async () => {
      const stack = stackIn("recovers");
      await stack.up({ late: {} });
      assert.deepEqual(await stack.installed(), ["late.v1.0.0"]);
    });

    it("lets OLM decide when the package server is down", async () => {
      const stack = stackIn("blind");
      const image = "registry.example.com/blind:v1";
      await publish(sandbox, [operator("hidden", { versions: LINE })], { image });
      const source = catalogObject("blind", "own", { image });
      source.metadata.annotations = { [PACKAGE_SERVER]: "down" };
      await sandbox.apply([namespaceObject("blind"), source]);
      await CatalogWait.create(taskInputs(sandbox, source.metadata));
      assert.match(
        await stack.up({ hidden: { catalog: "own", csv: "hidden.v1.0.0" } }),
        /\[warning\].*not checked beforehand/,
      );
      await stack.up({ hidden: { catalog: "own", version: "1.2.0" } });
      assert.deepEqual(await stack.installed(), ["hidden.v1.2.0"]);
    });
  });

  describe("repair and removal", () => {
    it("adopts an orphaned CSV without reinstalling it", async () => {
      const stack = stackIn("orphan");
      await stack.install("twig", "twig.v1.0.0", { installPlanApproval: "Manual" });
      await sandbox.remove("subscription", "twig", "orphan");
      const before = uids(await stack.all("clusterserviceversion"));
      assert.match(await stack.preview({ twig: {} }), /\[refused\].*\n {2}approval: Manual/);
      assert.match(await stack.up({ twig: { version: "1.0.0" } }), /\[adopt\].*twig\.v1\.0\.0 has no Subscription/);
      assert.deepEqual(uids(await stack.all("clusterserviceversion")), before);
    });

    for (const [kind, args, csv] of [
      ["pinned", { version: "1.1.0" }, "twig.v1.1.0"],
      ["automatic", {}, "twig.v1.2.0"],
    ]) {
      it(`restores the deleted CSV when the operator is ${kind}`, async () => {
        const stack = stackIn(`lost-${kind}`);
        await stack.up({ twig: args });
        await sandbox.remove("clusterserviceversion", csv, stack.namespace);
        await eventually(async () => (await stack.installed()).length === 0);
        assert.match(await stack.up({ twig: args }), /\[repair\].*has been deleted/);
        assert.deepEqual(await stack.installed(), [csv]);
        await stack.isAtRest({ twig: args });
      });
    }

    it("refuses removal while custom resources remain, keeps CRD and namespace, and installs again", async () => {
      const stack = stackIn("removal");
      await stack.up({ owning: {} });
      await sandbox.apply({
        apiVersion: "example.com/v1",
        kind: "Widget",
        metadata: { name: "mine", namespace: "removal" },
      });
      const client = await connect(taskInputs(sandbox).connection);
      const record = {
        type: "operator",
        id: "operator removal/owning",
        addon: "keelson:operators.owning",
        namespace: "removal",
        package: "owning",
      };
      const foresee = async (allow) => (await judgeDestroy(client, "keelson/removal", [{ ...record, allow }])).refusals;
      assert.match(String(await foresee([])), /custom resources remain: Widget removal\/mine/);
      assert.deepEqual(await foresee(["custom-resources"]), []);
      await assert.rejects(
        stack.remove("owning"),
        /custom resources remain: Widget removal\/mine.*allow: \[custom-resources\]/,
      );
      assert.ok(await stack.subscription("owning"));
      await stack.remove("owning", { allow: ["custom-resources"] });
      for (const kind of ["subscription", "clusterserviceversion", "operatorgroup"])
        assert.deepEqual(await stack.all(kind), []);
      assert.equal((await stack.all("widget")).length, 1);
      await stack.up({ owning: {} });
    });

    it("swaps an unresolvable operator for another in one run", async () => {
      const stack = stackIn("swap");
      await stack.up({ needy: { wait: false } });
      await stack.up({ plain: {} });
      await stack.remove("needy", { last: false });
      assert.deepEqual(
        (await stack.all("subscription")).map(({ spec }) => spec.name),
        ["plain"],
      );
    });

    it("refuses a move to another namespace, and points its own group at new targets", async () => {
      const stack = stackIn("home");
      await stack.up({ plain: {} });
      assert.match(
        await stack.preview({ plain: { namespace: "away" } }),
        /\[refused\].*installed in home.*First remove it/,
      );
      assert.match(await stack.up({ plain: { targetNamespaces: ["default"] } }), /\[restart\]/);
      const [{ spec }] = await stack.all("deployment");
      assert.equal(spec.template.metadata.annotations["olm.targetNamespaces"], "default");
    });
  });

  describe("takeover", () => {
    it("prints the keys that a default would change, without the values of variables", async () => {
      const stack = stackIn("defaults");
      const config = { env: [{ name: "TOKEN", value: "hunter2" }] };
      await stack.install("line", "line.v1.0.0", { channel: "short", installPlanApproval: "Manual", config });
      const text = await stack.preview({ line: {} });
      assert.match(text, /\[refused\].*\n {2}channel: short\n {2}approval: Manual\n {2}config:\n.*\n.*name: TOKEN/);
      assert.doesNotMatch(text, /hunter2/);
    });

    it("changes nothing with the surveyed config, and approves no waiting upgrade", async () => {
      const stack = stackIn("surveyed");
      await stack.install("twig", "twig.v1.0.0", { installPlanApproval: "Manual" }, "named-otherwise");
      await stack.planFor("twig.v1.1.0");
      await sandbox.patch("subscription", "named-otherwise", "surveyed", {
        spec: { installPlanApproval: "Automatic" },
      });
      const kinds = ["subscription", "operatorgroup", "clusterserviceversion", "installplan", "deployment"];
      const state = async () =>
        (await Promise.all(kinds.map(stack.all))).flat().map(({ metadata }) => [metadata.uid, metadata.generation]);
      const found = await eventually(async () => {
        const all = await surveyOperators(await connect(taskInputs(sandbox).connection));
        return all.find(({ config, waitingUpgrade }) => config.namespace === "surveyed" && waitingUpgrade) ?? false;
      });
      assert.deepEqual([found.health.ready, found.version, found.waitingUpgrade], [true, "1.0.0", "twig.v1.1.0"]);
      const before = await state();
      assert.match(await stack.up({ twig: found.config }), /\[warning\].*twig\.v1\.1\.0 was waiting/);
      await stack.up({ twig: found.config });
      await stack.isAtRest({ twig: found.config });
      assert.deepEqual(await state(), before);
      await stack.remove("twig");
      assert.equal((await stack.all("operatorgroup")).length, 1);
    });
  });

  describe("catalogs", () => {
    /** A namespace with a catalog of its own, named `own`. */
    async function withCatalog(namespace, packages, options = {}) {
      const image = `registry.example.com/${namespace}:v1`;
      await publish(sandbox, packages, { image, ...options });
      await sandbox.apply([namespaceObject(namespace), catalogObject(namespace, "own", { image })]);
      await CatalogWait.create(taskInputs(sandbox, { name: "own", namespace }));
      const annotate = (annotations) => sandbox.patch("catalogsource", "own", namespace, { metadata: { annotations } });
      return { ...stackIn(namespace), image, annotate };
    }

    it("reaches the new channel's head although OLM is silent while it lists the catalog", async () => {
      const stack = await withCatalog("slow", [
        operator("slow", { channels: { old: ["1.0.0"], stable: LINE.slice(0, 2) } }),
      ]);
      await stack.up({ slow: { catalog: "own" } });
      await stack.annotate({ [LISTING]: "20" });
      await stack.up({ slow: { catalog: "own", channel: "stable" } });
      assert.deepEqual(await stack.installed(), ["slow.v1.1.0"]);
    });

    it("recovers from a failed unpack by the cure that it prints", async () => {
      const stack = await withCatalog("retry", [operator("crate", { unpack: "fail" })]);
      const operators = { crate: { catalog: "own" } };
      const [, job] = /kubectl -n retry delete job\/(\S+)/.exec(await stack.up(operators).catch(String));
      await stack.annotate({ [PULLS]: JSON.stringify({ "images.invalid/crate-bundle:1.0.0": 16 }) });
      await sandbox.remove("job", job, "retry");
      await stack.up(operators);
      assert.deepEqual(await stack.installed(), ["crate.v1.0.0"]);
    });

    it("installs the head that the preview names, not the release of a plan that was left waiting", async () => {
      const stack = await withCatalog("left", [operator("aging")]);
      const spec = { source: "own", sourceNamespace: "left", channel: "stable", installPlanApproval: "Manual" };
      await sandbox.apply([groupObject("left"), subscriptionObject("left", "aging", spec)]);
      await stack.planFor("aging.v1.0.0");
      await publish(sandbox, [operator("aging", { versions: LINE.slice(0, 2) })], { image: stack.image });
      const operators = { aging: { catalog: "own", approval: "Manual" } };
      assert.match(await stack.up(operators), /not installed -> 1\.1\.0/);
      assert.deepEqual(await stack.installed(), ["aging.v1.1.0"]);
      await stack.isAtRest(operators);
    });

    it("waits for the new image's pod, and names an image that cannot be pulled", async () => {
      const [v1, v2] = ["v1", "v2"].map((tag) => `registry.example.com/mirror:${tag}`);
      await publish(sandbox, [operator("mirrored")], { image: v1 });
      await publish(sandbox, [operator("mirrored", { versions: ["2.0.0"] })], { image: v2, readyAfter: 2 });
      await sandbox.apply(namespaceObject("mirror"));
      const serve = async (name, image) => {
        await sandbox.apply(catalogObject("mirror", name, { image }));
        await CatalogWait.create(taskInputs(sandbox, { name, namespace: "mirror" }));
      };
      const broken = assert.rejects(
        serve("broken", "registry.example.com/unpullable:v1"),
        /cannot start: .*Check image and pullSecrets/,
      );
      await serve("own", v1);
      await serve("own", v2);
      assert.match(await stackIn("mirror").preview({ mirrored: { catalog: "own" } }), /-> 2\.0\.0/);
      await broken;
    });
  });
});
