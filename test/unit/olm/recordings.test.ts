// Plays what real OLM did through the rules, as a wait would have seen it.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import semver from "semver";
import { readNamespace } from "../../../components/olm/kinds.ts";
import { ClusterActivity, HistoryTracker } from "../../../components/olm/rules/history.ts";
import { judgeInstall } from "../../../components/olm/rules/install.ts";
import {
  goalFor,
  historyAfter,
  manifestOf,
  observed,
  ownedWith,
  stepsOf,
  unpackJob,
} from "../../support/olm-objects.ts";
import { loadScenarios, momentsOf, recordedCatalogDir } from "../../support/recordings.ts";

const TICK_MS = 500;
/** The recorder called a step settled after this long a silence. */
const SETTLED_MS = 5000;

const blobs = readdirSync(recordedCatalogDir).flatMap((file) =>
  readFileSync(join(recordedCatalogDir, file), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line)),
);
const bundles = blobs
  .filter(({ schema }) => schema === "olm.bundle")
  .map(({ name, package: packageName, properties }) => ({
    name,
    package: packageName,
    version: properties.find(({ type }) => type === "olm.package").value.version,
    properties: properties.filter(({ type }) => type !== "olm.bundle.object"),
  }));
const bundleNamed = (name) => bundles.find((each) => each.name === name);
const releaseNamed = (csv) => ({ csv, version: bundleNamed(csv)?.version });
const headOf = ({ name, channel }) =>
  blobs.find((each) => each.schema === "olm.channel" && each.package === name && each.name === channel)?.entries.at(-1)
    .name;
const isGenerated = ({ metadata }) => metadata.annotations?.["olm.generated-by"];

/** Most recordings hold no plan steps, and none holds annotations of ours. This adds what OLM and the stack would have written. */
function completed(object, scenario, step, pins) {
  const applied = scenario.steps.flatMap(({ action }) => action.objects ?? []).map(({ spec }) => spec?.name);
  if (object.kind === "InstallPlan" && object.status && !object.status.plan) {
    const dropped = scenario.steps
      .slice(0, step + 1)
      .map(({ action }) => action)
      .filter(({ type, csv }) => type === "dropPlanSteps" && object.spec.clusterServiceVersionNames.includes(csv));
    const listed = object.spec.clusterServiceVersionNames
      .filter((name) => !dropped.some(({ resolving }) => resolving === name))
      .map(bundleNamed);
    const plan = listed.flatMap((each) => stepsOf(each, !applied.includes(each.package) && each.package === "fir"));
    return { ...object, status: { ...object.status, plan } };
  }
  if (object.kind !== "Subscription" || isGenerated(object)) return object;
  const { name, startingCSV, installPlanApproval } = object.spec;
  const pin = pins[name] ?? startingCSV;
  const annotation =
    installPlanApproval === "Manual"
      ? { pin: pin && releaseNamed(pin) }
      : { change: startingCSV && { id: 1, head: releaseNamed(headOf(object.spec)) } };
  return { ...object, metadata: { ...object.metadata, annotations: ownedWith(annotation) } };
}

function namespaceAt(scenario, { step, objects }, pins = {}, namespace = scenario.namespace) {
  const all = objects.map((object) => completed(object, scenario, step, pins));
  const list = async ({ kind }) => all.filter((each) => each.kind === kind && each.metadata.namespace === namespace);
  return readNamespace({ list }, namespace);
}

function goalOf({ spec }, more = {}) {
  const manual = spec.installPlanApproval === "Manual";
  const pin = manual && spec.startingCSV ? { csv: spec.startingCSV } : undefined;
  return goalFor(spec.name, { approval: manual ? "Manual" : "Automatic", pin, ...more });
}

/** Recording that an edit has taken effect is the last thing a wait does before it ends. */
const isReady = (step) => step.state === "ready" || step.message === "the edit has taken effect";

const isHealthy = ({ objects }, namespace, name) =>
  objects.some(
    ({ kind, metadata, status }) =>
      kind === "ClusterServiceVersion" &&
      metadata.namespace === namespace &&
      metadata.name === name &&
      status?.phase === "Succeeded",
  );

/** The recordings hold no CatalogSources, but the actions tell when the dead one is there. */
function catalogsIn({ name }, { step }) {
  const source = { metadata: { name: "dead", namespace: "openshift-marketplace" } };
  return name === "dead-catalog" && step === 2 ? [{ source, starting: false }] : [];
}

/** Every verdict of a wait for `name` that starts with a step: after each event, and on each tick between them. */
async function verdictsOf(scenario, moments, name, restMs, { pins = {}, more = (_moment, _ns) => ({}) } = {}) {
  const tracker = new HistoryTracker(new ClusterActivity());
  const verdicts = [];
  let failingSince;
  for (const [index, moment] of moments.entries()) {
    const ns = await namespaceAt(scenario, moment, pins);
    const seen = observed(ns, undefined, { catalogs: catalogsIn(scenario, moment), ...more(moment, ns) });
    const subscription = ns.subscriptions.find(({ metadata }) => metadata.name === name);
    const until = moments[index + 1]?.ms ?? moment.ms + restMs;
    for (let now = moment.ms; subscription && (now === moment.ms || now < until); now += TICK_MS) {
      const goal = goalOf(subscription, pins[name] && { pin: { csv: pins[name] } });
      const step = judgeInstall(goal, { ...seen, history: tracker.see(seen, now) });
      for (const action of step.actions ?? []) tracker.did(action, now);
      failingSince = step.state === "failed" ? (failingSince ?? now) : undefined;
      const final = step.state === "failed" && now - failingSince >= step.graceMs;
      verdicts.push({ ...step, final, now, moment, subscription });
    }
  }
  return verdicts;
}

function stepsIn(scenario) {
  return [...Map.groupBy(momentsOf(scenario), ({ step }) => step).values()];
}

function subscriptionsIn(scenario, { objects }) {
  return objects.filter(
    (each) => each.kind === "Subscription" && each.metadata.namespace === scenario.namespace && !isGenerated(each),
  );
}

function assertTrulyReady({ namespace }, { moment, subscription: { spec, status } }, settled, isFirstInstall) {
  const manual = spec.installPlanApproval === "Manual";
  assert.ok(isHealthy(moment, namespace, status.installedCSV), `${status.installedCSV} is not healthy`);
  if (manual && spec.startingCSV) assert.equal(status.installedCSV, spec.startingCSV);
  if (spec.name === "elm") assert.ok(isHealthy(moment, namespace, "fir.v1.0.0"), "its dependency is not healthy");
  if (isFirstInstall)
    assert.ok(isHealthy(settled, namespace, status.installedCSV), `${status.installedCSV} did not last`);
}

/** What each operator's wait would approve, with and without trim, and with the pinned one in or outside its stack. */
function approvalsIn(ns, pin) {
  const variants = ({ spec }) =>
    spec.name === pin.package ? [{ pin: { csv: pin.name } }] : [{ held: [pin.package] }, {}];
  const goals = ns.subscriptions.flatMap((each) =>
    variants(each).flatMap((variant) => [false, true].map((trim) => goalOf(each, { ...variant, trim }))),
  );
  return goals.flatMap((goal) => {
    const { actions = [] } = judgeInstall(goal, observed(ns, historyAfter(60_000)));
    return actions.filter((action) => action.do === "approve").map((action) => ({ ...action, goal }));
  });
}

function assertHoldsPin(scenario, moment, held, pin, { plan, without, goal }) {
  assert.equal(plan.status.phase, "RequiresApproval");
  const installs = plan.status.plan.map(({ resolving }) => resolving).filter((name) => !without.includes(name));
  const hop = installs.map(bundleNamed).find((each) => each.package === pin.package);
  if (!hop) return;
  const onTheWay =
    semver.lt(hop.version, pin.version) && isHealthy(moment, scenario.namespace, held.status?.installedCSV);
  const mayMove = goal.package === pin.package || !goal.held;
  assert.ok(mayMove && (hop === pin || onTheWay), `${scenario.name}: ${hop.name} against the pin ${pin.name}`);
}

describe("the recordings of real OLM", () => {
  const scenarios = [...loadScenarios(), ...loadScenarios("images")];

  it("never give a false ready or a false final failure, on any prefix", async () => {
    const seen = { ready: 0, final: 0 };
    for (const scenario of scenarios) {
      for (const moments of stepsIn(scenario)) {
        const settled = moments.at(-1);
        for (const { metadata } of subscriptionsIn(scenario, settled)) {
          const verdicts = await verdictsOf(scenario, moments, metadata.name, SETTLED_MS);
          const isFirstInstall = !verdicts[0].subscription.status?.installedCSV;
          const where = `${scenario.name}, step ${settled.step}, ${metadata.name}`;
          for (const verdict of verdicts.filter(isReady)) {
            assert.doesNotThrow(() => assertTrulyReady(scenario, verdict, settled, isFirstInstall), where);
            seen.ready++;
          }
          if (!verdicts.some(({ final }) => final)) continue;
          assert.equal(verdicts.at(-1).state, "failed", `${where}: OLM recovered by itself`);
          seen.final++;
        }
      }
    }
    assert.ok(seen.ready > 500 && seen.final > 5, JSON.stringify(seen));
  });

  it("never give an approval that breaks a pin, whatever the pins and whoever asks", async () => {
    let approvals = 0;
    for (const scenario of scenarios) {
      for (const moment of momentsOf(scenario)) {
        const held = subscriptionsIn(scenario, moment).find(({ spec }) => spec.installPlanApproval === "Manual");
        for (const pin of bundles.filter((each) => each.package === held?.spec.name)) {
          const ns = await namespaceAt(scenario, moment, { [pin.package]: pin.name });
          const found = approvalsIn(ns, pin);
          for (const approval of found) assertHoldsPin(scenario, moment, held, pin, approval);
          approvals += found.length;
        }
      }
    }
    assert.ok(approvals > 200, `only ${approvals} approvals`);
  });

  // A scenario, a step (from the end when negative), a Subscription, and what a wait makes of it within 30 s.
  for (const [name, index, subscription, outcome] of [
    ["automatic-old-start", -1, "birch", /^ready/],
    ["dependency-manual", 1, "elm", /^acting: approving .* for elm\.v1\.0\.0, fir\.v1\.0\.0/],
    ["manual-pinned", 2, "birch", /^ready/],
    ["manual-pinned", 3, "birch", /^failed: .*cannot downgrade/],
    ["skip-range", 4, "cedar", /^failed: .*straight to 1\.2\.0 .* over the pin 1\.1\.0/],
    ["manual-to-automatic", 3, "birch", /^acting: deleting InstallPlan/],
    ["neighbour-added", 3, "acorn", /^failed: .*birch is held at 1\.1\.0/],
    ["neighbour-via-plan-steps", 4, "acorn", /^acting: approving InstallPlan install-3 for acorn\.v1\.0\.0$/],
    ["typo-beside-neighbour", 2, "acorn", /^ready/],
    ["typo-beside-neighbour", 3, "bench-01", /^failed: .*The fault is in Subscription birch/s],
    ["wrong-package", -1, "acron", /^failed: .*Correct package/s],
    ["wrong-channel", 1, "birch", /^failed: .*Set channel/s],
    ["wrong-starting-csv", -1, "birch", /^failed: .*Set csv/s],
    ["missing-catalog", -1, "acorn", /^failed: .*no-such-catalog.*Set catalog/s],
    ["dead-catalog", 2, "acorn", /^failed: .*openshift-marketplace\/dead/],
    ["dependency-missing", -1, "ivy", /^failed: .*package: absent.*Add a catalog/s],
    ["no-group", 1, "acorn", /^failed: .*has no OperatorGroup/],
    ["two-groups", 1, "acorn", /^failed: .*2 OperatorGroups/],
    ["unsupported-mode", 1, "ginkgo", /^failed: .*UnsupportedOperatorGroup/],
    ["never-ready", -1, "hazel", /^waiting: .*exceeded its progress deadline/],
    ["orphan-csv", 3, "acorn", /^acting: adopting acorn\.v1\.0\.0/],
    ["delete-csv-no-crd", 2, "birch", /^acting: making OLM plan again/],
    ["delete-csv-only", -1, "acorn", /^acting: making OLM plan again/],
    ["delete-completed-plan", -1, "acorn", /^ready/],
    ["plan-pruning", -1, "bench-01", /^ready/],
  ]) {
    it(`end as they should: ${name}, step ${index}, ${subscription}`, async () => {
      const scenario = scenarios.find((each) => each.name === name);
      const verdicts = await verdictsOf(scenario, stepsIn(scenario).at(index), subscription, 25_000);
      const last = verdicts.at(-1);
      assert.match(isReady(last) ? "ready" : `${last.state}: ${last.message}`, outcome);
      assert.equal(last.final, last.state === "failed");
    });
  }

  describe("with image bundles and a slow catalog", () => {
    const birch = manifestOf("birch", ["1.0.0", "1.1.0", "1.2.0", "1.3.0"]);
    /** A step's Jobs are recorded as it ends. Those that had not ended before it are taken to run until then. */
    async function play(name, index, subscription, pins?) {
      const scenario = scenarios.find((each) => each.name === name);
      const [before = {}, after = {}] = [index - 1, index].map((step) => scenario.steps[step].others.unpackJobs);
      const more = ({ settled }) => ({
        jobs: Object.entries(after).map(([image, state]) =>
          unpackJob(image, settled ? state : (before[image] ?? "Running")),
        ),
        manifests: [birch],
      });
      return verdictsOf(scenario, stepsIn(scenario)[index], subscription, 200_000, { pins, more });
    }
    const assertNeverEnds = (verdicts) =>
      assert.deepEqual(
        verdicts.filter((each) => each.final || isReady(each)),
        [],
      );

    it("wait out a listing that times out, and a walk whose catalog is silent", async () => {
      assertNeverEnds(await play("slow-catalog-deadline", 2, "acorn"));
      const recovered = await play("slow-catalog-deadline", 3, "acorn");
      assert.ok(!recovered.some(({ final }) => final) && isReady(recovered.at(-1)));
      assertNeverEnds(await play("unpack-slow-hop", 4, "birch", { birch: "birch.v1.2.0" }));
    });

    it("are not green on the old version after a channel edit", async () => {
      const scenario = scenarios.find(({ name }) => name === "slow-catalog");
      const edited = (_, ns) => {
        ns.subscriptions[0].metadata.annotations = ownedWith({ change: { id: 1, head: {} } });
        return { manifests: [birch] };
      };
      const verdicts = await verdictsOf(scenario, stepsIn(scenario)[3], "birch", 20_000, { more: edited });
      const green = verdicts.filter(isReady).map(({ subscription }) => subscription.status.installedCSV);
      assert.deepEqual([...new Set(green)], ["birch.v1.3.0"]);
      assert.ok(!verdicts.some(({ final }) => final));
    });

    it("go on with a walk whose next bundle pulls slowly, under the error of the hop before", async () => {
      const verdicts = await play("unpack-slow-hop", 5, "birch", { birch: "birch.v1.2.0" });
      assertNeverEnds(verdicts);
      assert.match(
        verdicts.find(({ now }) => now > 20_000).message,
        /^OLM is unpacking bundles\.invalid\/birch:1\.2\.0/,
      );
      assert.match(verdicts.at(-1).message, /^approving .* for birch\.v1\.2\.0/);
    });

    it("name a failed unpack's image and Job, and wait for the retry once the Job is deleted", async () => {
      const failed = (await play("unpack-failed-retried", 2, "acorn")).at(-1);
      assert.match(
        failed.message,
        /acorn from the image bundles\.invalid\/acorn:1\.0\.0: Job olm\/\w+ failed \(DeadlineExceeded/,
      );
      assert.ok(failed.final);
      const deleted = await play("unpack-failed-retried", 4, "acorn");
      assertNeverEnds(deleted);
      assert.ok(deleted.some(({ actions }) => actions?.[0].do === "nudge"));
      const retried = await play("unpack-failed-retried", 5, "acorn");
      assert.ok(!retried.some(({ state }) => state === "failed") && isReady(retried.at(-1)));
    });

    it("blame the neighbour whose bundle blocks a newcomer, and leave that one green at its pin", async () => {
      const { message } = (await play("unpack-neighbour-failed", 4, "acorn")).at(-1);
      assert.match(message, /bundle birch\.v1\.2\.0 from the image .*\nIt belongs to the neighbour birch/);
      assert.ok((await play("unpack-neighbour-failed", 4, "birch")).every(isReady));
    });
  });

  it("have a stale failure nudged before it is believed", async () => {
    const scenario = scenarios.find(({ name }) => name === "dead-catalog");
    const verdicts = await verdictsOf(scenario, stepsIn(scenario)[3], "acorn", SETTLED_MS);
    assert.equal(verdicts.find(({ state }) => state !== "waiting").actions[0].do, "nudge");
  });

  it("never have a copied CSV taken for the operator", async () => {
    const scenario = scenarios.find(({ name }) => name === "copied-csvs");
    const [bystander] = scenario.alsoWatched;
    const moments = momentsOf(scenario).filter(({ objects }) =>
      objects.some(({ metadata }) => metadata.namespace === bystander),
    );
    assert.ok(moments.length > 0);
    for (const moment of moments) assert.deepEqual((await namespaceAt(scenario, moment, {}, bystander)).csvs, []);
  });
});
