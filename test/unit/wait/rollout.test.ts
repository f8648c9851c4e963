// judgeRollout reads only counts. Here they are counted from pods, as the controllers do, and it must agree with the pods.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { judgeRollout } from "../../../components/wait/rollout.ts";

const RUNS = { seed: 1, numRuns: 2_000 };
const mostly = fc.integer({ min: 0, max: 4 }).map((roll) => roll > 0);
const scenes = fc.record({
  kind: fc.constantFrom("Deployment", "StatefulSet", "DaemonSet"),
  pods: fc.array(fc.record({ current: mostly, available: mostly }), { maxLength: 4 }),
  /** Pods wanted, less pods there. */
  missing: fc.constantFrom(0, 0, 0, 1, -1),
  observed: mostly,
  alive: mostly,
});

function workloadOf({ kind, pods, missing, observed, alive }, spec = {}, conditions = []) {
  const wanted = Math.max(0, pods.length + (kind === "DaemonSet" ? Math.max(0, missing) : missing));
  // The API leaves out counts of zero.
  const count = (has) => pods.filter(has).length || undefined;
  const [updated, available] = [count(({ current }) => current), count((pod) => pod.available)];
  const counts =
    kind === "DaemonSet"
      ? { desiredNumberScheduled: wanted, updatedNumberScheduled: updated, numberAvailable: available }
      : { replicas: count(() => true), updatedReplicas: updated, availableReplicas: available };
  const metadata = { name: "web", namespace: "shop", generation: 2, deletionTimestamp: alive ? undefined : "now" };
  const status = { ...counts, observedGeneration: observed ? 2 : 1, conditions };
  return { wanted, workload: { kind, metadata, spec: { replicas: wanted, ...spec }, status } };
}

const isSettled = ({ pods, observed, alive }, wanted) =>
  observed && alive && pods.length === wanted && pods.every(({ available }) => available);

test("a workload is ready exactly when all the wanted pods, and no others, are current and available", () => {
  const property = fc.property(scenes, (scene) => {
    const { workload, wanted } = workloadOf(scene);
    const verdict = judgeRollout(workload);
    const done = isSettled(scene, wanted) && scene.pods.every(({ current }) => current);
    assert.equal(verdict.state, done ? "ready" : "waiting");
    if (!done)
      assert.ok(verdict.message.startsWith(`${scene.kind} shop/web`) && !/undefined|NaN/.test(verdict.message));
  });
  fc.assert(property, RUNS);
});

test("pods that OnDelete or a partition holds back may be old, but must be available", () => {
  const held = scenes.filter(({ kind }) => kind !== "Deployment");
  const property = fc.property(held, fc.nat(5), (scene, roll) => {
    const onDelete = scene.kind === "DaemonSet" || roll === 5;
    const updateStrategy = onDelete ? { type: "OnDelete" } : { rollingUpdate: { partition: roll } };
    const { workload, wanted } = workloadOf(scene, { updateStrategy });
    const old = scene.pods.filter(({ current }) => !current).length;
    assert.equal(judgeRollout(workload).state === "ready", isSettled(scene, wanted) && (onDelete || old <= roll));
  });
  fc.assert(property, RUNS);
});

test("a passed progress deadline fails only the current generation's unfinished rollout, and not at once", () => {
  const property = fc.property(scenes, (scene) => {
    const plain = judgeRollout(workloadOf(scene).workload);
    const stalled = judgeRollout(workloadOf(scene, {}, [{ reason: "ProgressDeadlineExceeded" }]).workload);
    const fails = plain.state === "waiting" && scene.observed && scene.alive;
    assert.equal(stalled.state, fails ? "failed" : plain.state);
    if (fails) assert.ok(stalled.graceMs > 0);
  });
  fc.assert(property, RUNS);
});

test("a workload that no controller has seen is not ready", () => {
  for (const kind of ["Deployment", "StatefulSet", "DaemonSet"])
    assert.equal(judgeRollout({ kind, metadata: { name: "web", generation: 1 }, spec: {} }).state, "waiting");
});
