// Situations from public bug reports against other tools. Each folder of the fixtures has a stack file for each step.
// They do not touch each other, so they share one stack and its runs.
import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { mergeValues } from "../../components/base/values.ts";
import { eventually, ROOT, startSandbox } from "../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../support/stack.ts";

const CASES = join(ROOT, "test/fixtures/cases");

const configOf = (steps) =>
  Object.entries(steps)
    .map(([name, step]) => parse(readFileSync(join(CASES, name, `Pulumi.${step}.yaml`), "utf8")).config)
    .reduce((all, one) => mergeValues(all, one));

const FIRST = {
  "adopted-large-integer-changes": "step1",
  "chart-crds-not-upgraded": "step1",
  "crd-and-resource-change": "step1",
  "false-drift-after-restart": "step1",
  "false-restart-on-adoption": "step1",
  "immutable-field-half-upgrade": "step1",
  "manifest-job-replace-races": "step1",
  "manifest-replace-blocked": "step1",
  "manifest-to-chart-deletes": "step1",
  "post-install-hook-too-early": "step1",
  "strategy-change-rejected": "step1",
  "unserved-kind-not-foreseen": "step1",
  "upgrade-deletes-claim": "step1",
};
const SECOND = {
  ...FIRST,
  "chart-crds-not-upgraded": "step2",
  "crd-and-resource-change": "step2",
  "manifest-job-replace-races": "step2",
  "manifest-replace-blocked": "step2",
  "manifest-to-chart-deletes": "step2",
  "strategy-change-rejected": "step2",
};

let sandbox;
let stack;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
  stack = await createStack(sandbox);
  cpSync(CASES, stack.dir, { recursive: true });
});
after(() => sandbox.stop());

const uidOf = async (...object) => (await sandbox.get(...object)).metadata.uid;
const templateOf = async (name, namespace) => (await sandbox.get("Deployment", name, namespace)).spec.template;

test("a kind that is not served is refused with its cure", async () => {
  stack.configure(configOf({ "unserved-kind-not-foreseen": "step1" }));
  fails(await stack.preview(), /would reject Monitor probe\/probe: .*CRD first.*dependsOn/);
});

test("a takeover changes and restarts nothing, and a post-install hook waits for the pods", async () => {
  const queue = join(CASES, "adopted-large-integer-changes/chart");
  await sandbox.helm("install", "queue", queue, "-n", "queue", "--create-namespace", "--set", "maxBytes=20000000");
  const same = await sandbox.helm("template", "same", join(CASES, "false-restart-on-adoption/chart"));
  stack.writeFiles({ "same.yaml": same });
  for (const file of ["same.yaml", "post-install-hook-too-early/policy.yaml", "unserved-kind-not-foreseen/crd.yaml"])
    await sandbox.kubectl("apply", "-f", join(stack.dir, file));
  const adopted = () => Promise.all([templateOf("queue", "queue"), templateOf("same", "default")]);
  const untouched = await adopted();

  stack.configure(configOf(FIRST));
  assert.doesNotMatch(succeeds(await stack.up()).output, /\[restart\]|removed outside Keelson/);
  assert.deepEqual(await adopted(), untouched);
  assert.ok(await sandbox.get("ConfigMap", "needs-gate", "gate"));
});

test("a rollout restart is no drift", async () => {
  // Kubernetes dates an edit to the second.
  await sleep(1_100);
  await sandbox.kubectl("rollout", "restart", "deployment", "-n", "pair");
  await sandbox.kubectl("rollout", "status", "deployment", "-n", "pair");
  isEmpty(await stack.preview());
});

test("changes that cannot be applied in place preview green, and complete in one run", async () => {
  const moved = () => Promise.all([uidOf("pvc", "wiki", "wiki"), uidOf("Deployment", "wiki", "wiki")]);
  const [uids, solo] = [await moved(), await uidOf("Deployment", "solo", "solo")];
  stack.configure(configOf(SECOND));
  const { output } = succeeds(await stack.pulumi("up", "--yes"));

  assert.match(output, /Job default\/seed is replaced.*It runs again/);
  assert.equal((await sandbox.get("Job", "seed", "default")).spec.template.spec.containers[0].image.at(-1), "2");
  assert.match(output, /StorageClass tiered is replaced/);
  assert.deepEqual((await sandbox.get("StorageClass", "tiered")).parameters, { tier: "fast" });
  assert.deepEqual((await sandbox.get("Deployment", "solo", "solo")).spec.strategy, { type: "Recreate" });
  assert.equal(await uidOf("Deployment", "solo", "solo"), solo);
  assert.deepEqual((await sandbox.get("Widget", "w")).spec, { a: "x", c: "z" });
  assert.match(output, /leaves 1 CRD of the chart's crds\/ folder outdated/);
  assert.deepEqual(await moved(), uids);
  isEmpty(await stack.preview());
});

test("what would fail half way, or delete a claim, is refused before anything changes", async () => {
  await sandbox.kubectl("delete", "-f", join(CASES, "unserved-kind-not-foreseen/crd.yaml"));
  await eventually(async () => !(await sandbox.api.get("/apis/watch.example.test/v1")));
  const front = await templateOf("front", "store");
  stack.configure(
    mergeValues(
      configOf({ ...SECOND, "unserved-kind-not-foreseen": "step2", "upgrade-deletes-claim": "step2" }),
      mergeValues(...["step2-job", "step2-size"].map((step) => configOf({ "immutable-field-half-upgrade": step }))),
    ),
  );
  fails(
    await stack.up(),
    /would reject Job store\/setup: spec.template cannot change/,
    /would reject StatefulSet store\/db: spec.volumeClaimTemplates cannot change/,
    /Revision 1 of Helm release probe\/probe lists watch.example.test\/v1 Monitor probe.*unserved-kinds/s,
    /PersistentVolumeClaim notes\/notes.*delete-data/s,
    /changed nothing/,
  );
  assert.deepEqual(await templateOf("front", "store"), front);
});

test("a release whose Job has failed is red, on the next run too", async () => {
  const other = await createStack(sandbox, configOf({ "failed-chart-job-is-green": "step1" }), { name: "other" });
  cpSync(CASES, other.dir, { recursive: true });
  for (const _ of [1, 2]) fails(await other.up(), /Job migrate\/\S+.*failed/);
});
