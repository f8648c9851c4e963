import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { nextToReplace } from "../../../components/wait/stalled.ts";

/** Each node is `down`, or has an `old` or `new` pod that is ready, an `unready` one, or `none`. */
function nextOn(states: string[], updateStrategy = {}) {
  const ready = (status) => ({ conditions: [{ type: "Ready", status }] });
  const nodes = states.map((state, index) => ({
    metadata: { name: String(index) },
    status: ready(state === "down" ? "Unknown" : "True"),
  }));
  const all = states.flatMap((state, index) => {
    const status = ready(["old", "new"].includes(state) ? "True" : "False");
    return state === "none" ? [] : { state, metadata: {}, spec: { nodeName: String(index) }, status };
  });
  const spec = { updateStrategy, template: { spec: {} } };
  const daemonSet = { kind: "DaemonSet", metadata: {}, spec, status: { desiredNumberScheduled: states.length } };
  return nextToReplace(daemonSet, { all, current: all.filter(({ state }) => state === "new") }, nodes);
}

test("an old pod goes exactly when dead nodes use up maxUnavailable and all other nodes are served", () => {
  const states = fc.array(fc.constantFrom("down", "down", "old", "old", "new", "unready", "none"), { maxLength: 5 });
  const property = fc.property(states, fc.integer({ min: 1, max: 2 }), (each, maxUnavailable) => {
    const isStalled = each.filter((state) => state === "down").length >= maxUnavailable;
    const isDue = isStalled && each.includes("old") && !each.includes("unready") && !each.includes("none");
    assert.equal(nextOn(each, { rollingUpdate: { maxUnavailable } })?.state, isDue ? "old" : undefined);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a percentage rounds up, and OnDelete and a surge are left alone", () => {
  const goes = (strategy) => nextOn(["down", "old", "old"], strategy) !== undefined;
  const rolling = (rollingUpdate) => goes({ rollingUpdate });
  assert.deepEqual(
    [goes({}), rolling({ maxUnavailable: "30%" }), rolling({ maxUnavailable: "40%" })],
    [true, true, false],
  );
  assert.deepEqual([goes({ type: "OnDelete" }), rolling({ maxUnavailable: 0, maxSurge: 1 })], [false, false]);
});
