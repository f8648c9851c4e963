import assert from "node:assert/strict";
import { test } from "node:test";
import { inventManifests } from "../../../../sandbox/olm/catalog/invent.ts";
import { moved, nextStep } from "../../../../sandbox/olm/rules/csv.ts";
import { deploymentsOf, troubleWith } from "../../../../sandbox/olm/rules/deployment.ts";
import { memberAnnotations, targetsOf, unsupportedMode } from "../../../../sandbox/olm/rules/group.ts";
import { operatorLabel } from "../../../../sandbox/olm/rules/objects.ts";
import { withPlanState } from "../../../../sandbox/olm/rules/subscription.ts";
import { limiter, pacer } from "../../../../sandbox/olm/runtime/pace.ts";

const groupOf = (namespace, namespaces, provided?) => ({
  metadata: { name: "group", namespace, uid: namespace, annotations: { "olm.providedAPIs": provided } },
  status: { namespaces },
});
const group = groupOf("ns", ["ns"]);

function csvOf(outline = {}, status = {}, replaces?) {
  const [csv] = inventManifests({ package: "oar", name: "oar.v1", version: "1.0.0", ...outline });
  const metadata = { ...csv.metadata, namespace: "ns", annotations: memberAnnotations(group) };
  return { metadata, spec: { ...csv.spec, replaces }, status };
}

/** The phases that a CSV goes through until it rests. */
function lifeOf(csv, changes = {}) {
  const world = {
    groups: [group],
    neighbours: [],
    allGroups: () => [],
    crd: () => {},
    trouble: () => {},
    now: 0,
    ...changes,
  };
  const next = nextStep(csv, world).to;
  const status = next ? moved(csv.status, next, world.now) : csv.status;
  return status === csv.status ? [] : [`${status.phase}/${status.reason}`, ...lifeOf({ ...csv, status }, changes)];
}

const waiting = () => ({ kind: "waiting", message: "not yet" });

test("a CSV waits for its CRDs and its Deployment on the way to Succeeded", () => {
  const start = ["Pending/RequirementsUnknown", "InstallReady/AllRequirementsMet", "Installing/InstallSucceeded"];
  assert.deepEqual(lifeOf(csvOf()), [...start, "Succeeded/InstallSucceeded"]);
  assert.deepEqual(lifeOf(csvOf(), { trouble: waiting }), [...start, "Installing/InstallWaiting"]);
  const needy = csvOf({ needs: [{ group: "example.com", version: "v1", kind: "Sail" }] });
  assert.deepEqual(lifeOf(needy), [start[0], "Pending/RequirementsNotMet"]);
});

test("after five minutes of Installing a CSV fails, and starts again", () => {
  const installing = csvOf({}, { phase: "Installing", lastTransitionTime: "1970-01-01T00:00:00Z" });
  assert.deepEqual(lifeOf(installing, { trouble: waiting, now: 299_000 }), ["Installing/InstallWaiting"]);
  const late = lifeOf(installing, { trouble: waiting, now: 300_000 });
  assert.deepEqual(late.slice(0, 2), ["Failed/InstallCheckFailed", "Pending/NeedsReinstall"]);
});

test("only a CSV that succeeded makes way, and it goes once its successor has", () => {
  const successor = (phase) => csvOf({ name: "oar.v2" }, { phase }, "oar.v1");
  const old = (phase) => csvOf({}, { phase });
  assert.deepEqual(lifeOf(successor("Pending"), { neighbours: [old("Failed")] }), []);
  assert.equal(lifeOf(successor("Pending"), { neighbours: [old("Replacing")] }).at(-1), "Succeeded/InstallSucceeded");
  assert.deepEqual(lifeOf(old("Succeeded"), { neighbours: [successor("Installing")] }), ["Replacing/BeingReplaced"]);
  assert.deepEqual(lifeOf(old("Replacing"), { neighbours: [successor("Succeeded")] }), ["Deleting/Replaced"]);
});

test("a CSV fails for its group, and recovers with it", () => {
  assert.deepEqual(lifeOf(csvOf(), { groups: [] }), ["Failed/NoOperatorGroup"]);
  assert.deepEqual(lifeOf(csvOf(), { groups: [group, group] }), ["Failed/TooManyOperatorGroups"]);
  assert.equal(lifeOf(csvOf({}, { phase: "Failed", reason: "NoOperatorGroup" })).at(-1), "Succeeded/InstallSucceeded");
  const owner = csvOf({ owns: [{ group: "example.com", version: "v1", kind: "Oar" }] });
  const beside = (targets) =>
    lifeOf(owner, { allGroups: () => [group, groupOf("other", targets, "Oar.v1.example.com")] });
  for (const targets of [[""], ["ns"]]) assert.deepEqual(beside(targets), ["Failed/InterOperatorGroupOwnerConflict"]);
  assert.deepEqual(beside(["other"]), []);
});

test("each shape of targets needs its install mode", () => {
  const needs = { AllNamespaces: [""], OwnNamespace: ["ns"], SingleNamespace: ["a"], MultiNamespace: ["a", "b"] };
  for (const supported of Object.keys(needs))
    for (const [needed, targets] of Object.entries(needs))
      assert.equal(unsupportedMode(csvOf({ installModes: [supported] }), targets)?.split(" ")[0] ?? supported, needed);
  assert.match(unsupportedMode(csvOf({ installModes: ["MultiNamespace"] }), ["a", "ns"]), /^OwnNamespace/);
});

test("a list of targets wins over a selector, and neither means all", () => {
  const namespaces = () => [{ metadata: { name: "a", labels: { team: "x" } } }, { metadata: { name: "b" } }];
  const selector = { matchLabels: { team: "x" } };
  assert.deepEqual(targetsOf({ spec: { selector } }, namespaces), ["a"]);
  assert.deepEqual(targetsOf({ spec: { selector, targetNamespaces: ["b"] } }, namespaces), ["b"]);
  assert.deepEqual(targetsOf({ spec: { selector: {}, targetNamespaces: [] } }, namespaces), [""]);
});

test("config overrides a Deployment by name, and counts only once that is healthy", () => {
  const csv = csvOf({
    env: [
      { name: "A", value: "own" },
      { name: "B", value: "own" },
    ],
  });
  const [[plain], [edited]] = [deploymentsOf(csv), deploymentsOf(csv, { env: [{ name: "A", value: "set" }] })];
  const env = edited.spec.template.spec.containers[0].env.map(({ name, value }) => `${name}=${value}`);
  assert.deepEqual(env, ["B=own", "A=set", "OPERATOR_CONDITION_NAME=oar.v1"]);
  const running = (status) => ({
    metadata: { ...plain.metadata, generation: 1 },
    status: { observedGeneration: 1, conditions: [{ type: "Available", status }] },
  });
  assert.equal(troubleWith(plain, running("True")), undefined);
  assert.equal(troubleWith(edited, running("True")).kind, "outdated");
  assert.equal(troubleWith(edited, running("False")).kind, "waiting");
});

test("losing its plan resets a waiting Subscription only if it had reported that plan", () => {
  const status = { state: "UpgradePending", currentCSV: "oar.v1", installPlanRef: { name: "install-1" } };
  assert.equal(withPlanState(status).currentCSV, "oar.v1");
  assert.equal(withPlanState(withPlanState(status, { status: { phase: "RequiresApproval" } })).currentCSV, undefined);
});

test("an operator's label is cut to a valid name", () => {
  const label = operatorLabel({ metadata: { namespace: "ab-cd" }, spec: { name: "x".repeat(59) } });
  assert.equal(label, `operators.coreos.com/${"x".repeat(59)}.ab`);
});

test("pacing lets a burst through, then spaces writes evenly, and recovers with rest", () => {
  const book = pacer();
  const waits = Array.from({ length: 6 }, () => book(0));
  assert.deepEqual(waits, [0, 0, 0, waits[3], 2 * waits[3], 3 * waits[3]]);
  assert.ok(waits[3] > 0);
  assert.equal(book(60_000), 0);
});

test("the limiter keeps its width, also when tasks fail", async () => {
  const limit = limiter(2);
  const widths = [];
  let running = 0;
  const task = async () => {
    widths.push(++running);
    await new Promise(setImmediate);
    running--;
    throw new Error("failed");
  };
  await Promise.allSettled(Array.from({ length: 5 }, () => limit(task)));
  assert.deepEqual([widths.length, Math.max(...widths)], [5, 2]);
});
