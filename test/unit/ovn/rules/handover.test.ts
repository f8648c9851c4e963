import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { controllerOf } from "../../../../components/ovn/controllers.ts";
import { neededHandover, nextStep } from "../../../../components/ovn/rules/handover.ts";
import { judgeControllers, outdatedPods } from "../../../../components/ovn/rules/readiness.ts";
import { controllerSet, generation, liveGeneration, onNodes, running, together } from "../../../support/ovn-objects.ts";

const wanted = (sets) => sets.map((set) => controllerOf(set));
const step = (sets, live, migration = "rolling") => nextStep(neededHandover(wanted(sets), live), migration);
const names = (objects) => objects.map(({ metadata }) => metadata.name);

test("a DaemonSet goes when the chart changes its selector or its name, and only then", () => {
  const outgoing = (from, to) => neededHandover(wanted(generation(to)), liveGeneration(from))?.outgoing;
  assert.deepEqual(names(outgoing(1, 2)), ["ovn-controller", "ovn-controller-gw"]);
  assert.deepEqual(names(outgoing(1, 3)), ["ovn-controller", "ovn-controller-gw"]);
  assert.deepEqual(names(outgoing(2, 3)), ["ovn-controller"]);
  for (const same of [1, 2, 3]) assert.equal(outgoing(same, same), undefined);
  assert.equal(neededHandover([], liveGeneration(1)), undefined);
});

test("pods that the new selector would not adopt need migration: recreate", () => {
  const sets = generation(3, { labels: { team: "net" } });
  assert.equal(step(sets, liveGeneration(1)).step, "refuse");
  assert.match(step(sets, liveGeneration(1)).message, /lack team=net.*migration: recreate.*5 nodes at once/);
  assert.equal(step(sets, liveGeneration(1), "recreate").step, "delete");
  assert.match(step(generation(1), liveGeneration(3)).message, /lack type=hv/);
});

test("a migration that stuck on its first node is reverted by stopping only that node's pod", () => {
  const live = liveGeneration(3);
  for (const pod of live.pods.slice(1)) pod.metadata.labels.type = "hv";
  assert.equal(step(generation(1), live).step, "refuse");
  live.pods[0].status.conditions = [];
  assert.equal(step(generation(1), live).step, "orphan");
  for (const pod of live.pods) pod.metadata.ownerReferences = [];
  live.daemonSets[0].metadata.deletionTimestamp = "now";
  assert.equal(step(generation(1), live).step, "wait");
  const next = step(generation(1), { ...live, daemonSets: [] });
  assert.deepEqual([next.step, next.pods], ["stop", live.pods.slice(0, 1)]);
  live.pods[1].status.conditions = [];
  delete live.pods[1].metadata.labels.type;
  assert.equal(step(generation(1), live).step, "refuse");
});

test("several new DaemonSets with one selector cannot share out the pods", () => {
  const sets = [...generation(3), controllerSet("ovn-controller-0123", { pod: onNodes("dpdk", "Exists") })];
  assert.match(step(sets, liveGeneration(2)).message, /share one selector.*without overrides/);
});

test("an old DaemonSet beside a running new one is deleted only where no node depends on it", () => {
  const [current] = generation(3);
  assert.equal(step([current], together(liveGeneration(2), liveGeneration(3))).step, "delete");
  const partly = step([current], together(liveGeneration(2), running(current, ["node-1", "node-2", "node-3"])));
  assert.equal(partly.step, "refuse");
  assert.match(partly.message, /node-4, node-5/);
});

/** Carries out a step for some of its objects, as a run that is killed half way does. */
function perform(live, next, count) {
  for (const object of (next.daemonSets ?? next.pods).slice(0, count)) {
    if (next.step === "unlabel") delete object.metadata.labels["pod-template-generation"];
    else if (next.step === "stop") live.pods = live.pods.filter((pod) => pod !== object);
    else Object.assign(object.metadata, { deletionTimestamp: "now", finalizers: [next.step] });
  }
}

/** One step of the garbage collector. */
function collect(live) {
  const set = live.daemonSets.find(({ metadata }) => metadata.deletionTimestamp);
  const pod = live.pods.find(({ metadata }) => metadata.ownerReferences[0]?.uid === set.metadata.uid);
  if (!pod) live.daemonSets = live.daemonSets.filter((each) => each !== set);
  else if (set.metadata.finalizers[0] === "orphan") pod.metadata.ownerReferences = [];
  else live.pods = live.pods.filter((each) => each !== pod);
}

/** Gives what is left once the handover is done. Each cut says how far a run gets, and in which mode. */
function handOver(from, to, cuts) {
  const live = liveGeneration(from);
  for (const { count, migration } of cuts) {
    const next = step(generation(to), live, migration);
    if (next.step === "done") return live;
    if (next.step === "wait") collect(live);
    else perform(live, next, count);
  }
  assert.fail("The handover did not end.");
}

for (const [modes, survivors] of [[["rolling"], 5], [["recreate"], 0], [["rolling", "recreate"]]]) {
  test(`wherever runs are cut short, the handover ends with the way clear: ${modes.join(" and ")}`, () => {
    const cut = fc.record({ count: fc.integer({ min: 1, max: 5 }), migration: fc.constantFrom(...modes) });
    const cuts = fc.array(cut, { minLength: 50, maxLength: 50 });
    fc.assert(
      fc.property(fc.constantFrom([1, 2], [1, 3], [2, 3]), cuts, ([from, to], drawn) => {
        const { daemonSets, pods } = handOver(from, to, drawn);
        assert.deepEqual(daemonSets, []);
        assert.deepEqual(
          pods.filter(({ metadata }) => metadata.ownerReferences[0] || metadata.labels["pod-template-generation"]),
          [],
        );
        return survivors === undefined || pods.length === survivors;
      }),
      { seed: 5 },
    );
  });
}

test("pods that someone else's delete is still stopping are waited for", () => {
  const next = step(generation(3), { daemonSets: [], pods: liveGeneration(1).pods });
  assert.deepEqual(next, {
    step: "wait",
    message: "Old controllers are still stopping on node-1, node-2, node-3, node-4, node-5",
  });
});

test("an adopted pod with another hash is outdated; a DaemonSet's own pod never is", () => {
  const live = liveGeneration(2);
  const [set] = live.daemonSets;
  const ownerReferences = live.pods[0].metadata.ownerReferences;
  const revision = (number, hash) => ({
    revision: number,
    metadata: { ownerReferences, labels: { "controller-revision-hash": hash } },
  });
  const revisions = [revision(1, set.metadata.uid), revision(2, "new")];
  assert.deepEqual(outdatedPods(set, live.pods, revisions), []);
  live.pods[0].metadata.creationTimestamp = "2025-01-01T00:00:00Z";
  live.pods[1].metadata.generateName = "ovn-controller-gw-";
  assert.deepEqual(outdatedPods(set, live.pods, revisions), live.pods.slice(0, 2));
  assert.deepEqual(outdatedPods(set, live.pods, revisions.slice(0, 1)), []);
});

test("counters that say all is well do not make the controllers ready", () => {
  const live = liveGeneration(3);
  assert.equal(judgeControllers(live, []).state, "ready");
  assert.match(
    judgeControllers(live, live.pods.slice(0, 2)).message,
    /2 old controllers still to replace, on node-1, node-2/,
  );
  const doubled = together(live, running(generation(2)[0], ["node-4"]));
  assert.match(judgeControllers(doubled, []).message, /Two controllers run on node-4/);
  live.pods[1].status.conditions = [];
  assert.match(judgeControllers(live, []).message, /not ready: ovn-controller-default-node-2/);
  live.pods[2].metadata.ownerReferences = [];
  assert.match(judgeControllers(live, []).message, /on node-3 are being adopted/);
  live.pods[2].metadata.labels.release_group = "other";
  assert.match(judgeControllers(live, []).message, /No DaemonSet owns the controller pods on node-3/);
});
