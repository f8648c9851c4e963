import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Client } from "../../../components/kube/client.ts";
import { Slots, whileWaiting } from "../../../components/wait/slots.ts";
import { acting, failed, ready, waiting } from "../../../components/wait/verdict.ts";

const forever = () => new Promise(() => {});

test("slots are given in order, and again as tasks leave", async () => {
  const slots = new Slots(2);
  const inside = [];
  for (const name of "abcd") void slots.enter(forever).then(() => inside.push(name));
  for (const expected of ["ab", "abc", "abcd"]) {
    await nextTurn();
    assert.equal(inside.join(""), expected);
    slots.leave();
  }
});

test("a task needs no slot once its watcher has ended, in whatever way, but then takes one up", async () => {
  const slots = new Slots(1);
  await slots.enter(forever);
  let started = false;
  void slots.enter(forever).then(() => {
    started = true;
  });
  await Promise.all([slots.enter(async () => {}), slots.enter(() => assert.fail("a broken watcher"))]);
  for (let left = 0; left < 3; left++) {
    await nextTurn();
    assert.equal(started, false);
    slots.leave();
  }
  await nextTurn();
  assert.equal(started, true);
});

test("a watcher is told when its task gets a slot", async () => {
  const slots = new Slots(1);
  await slots.enter(forever);
  const looking = Promise.withResolvers();
  const entered = slots.enter((admitted) => {
    looking.resolve(admitted);
    return forever();
  });
  const admitted = await looking.promise;
  assert.equal(admitted.aborted, false);
  slots.leave();
  await entered;
  assert.equal(admitted.aborted, true);
});

// No judge here reads, so no request is made.
const kubeconfig = JSON.stringify({
  "current-context": "none",
  contexts: [{ name: "none", context: { cluster: "none" } }],
  clusters: [{ name: "none", cluster: { server: "https://cluster.invalid" } }],
});
const inputs = { connection: { kubeconfig }, label: "x", owner: "p/s", timeoutMs: 60_000, wait: true, allow: [] };
const follow = (task, more = {}, signal = new AbortController().signal) =>
  whileWaiting(task, { ...inputs, ...more }, { client: new Client({ kubeconfig }), report() {} }, signal);

test("any verdict but waiting ends the watch, and none is acted on", async () => {
  const last = [ready(), failed("broken", 60_000), acting("write", () => assert.fail("it acted"))];
  await Promise.all(
    last.map(async (verdict) => {
      const verdicts = [waiting("not yet"), verdict];
      await follow({ judge: async () => verdicts.shift() ?? assert.fail("judged once too often") });
      assert.deepEqual(verdicts, []);
    }),
  );
});

test("nothing is held that the engine might have done with at once", async () => {
  const judge = async () => waiting("for ever");
  await follow({ judge }, { wait: false });
  await follow({ judge, checkDrift: async () => ready() });
  await follow({ judge, judgeUpdate: async () => ready() });
  await follow({ judge }, {}, AbortSignal.abort());
  await assert.rejects(follow({ judge }, { timeoutMs: 1 }), /not ready/);
});
