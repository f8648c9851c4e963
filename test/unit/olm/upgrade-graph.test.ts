// Random upgrade graphs and pins, against a model of OLM that does nothing but offer each operator's next hop.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { judgeInstall } from "../../../components/olm/rules/install.ts";
import {
  bundle,
  csvOf,
  goalFor,
  historyAfter,
  namespaceOf,
  observed,
  ownedWith,
  planOf,
  subscriptionOf,
} from "../../support/olm-objects.ts";

const RUNS = { seed: 20_260_117, numRuns: 300 };
/** In ascending order, which is not the order of their text. */
const VERSIONS = ["0.9.0", "1.2.0-9", "1.2.0-10", "1.2.0", "1.10.0", "2.0.0+7", "2.0.0+12", "10.0.0"];
const release = fc.integer({ min: 0, max: VERSIONS.length - 1 });

const operators = (policies: string[], most: number) =>
  fc
    .array(
      fc.record({
        policy: fc.constantFrom(...policies),
        at: release,
        pin: release,
        /** How far OLM goes from each release: 0 is no edge, 1 `replaces`, more a skip. */
        strides: fc.array(fc.constantFrom(1, 1, 1, 1, 1, 2, 3, 0), {
          minLength: VERSIONS.length,
          maxLength: VERSIONS.length,
        }),
        names: fc.shuffledSubarray([..."abcdefgh"], { minLength: VERSIONS.length }),
        by: fc.constantFrom("csv", "version"),
      }),
      { minLength: 1, maxLength: most },
    )
    .map((all) => all.map((each, index) => ({ ...each, name: `op${index}` })));

// A CSV's name suggests a version that it does not have.
const bundleAt = ({ name, names }, index) =>
  bundle(name, VERSIONS[index], { csv: `${name}.v${names[index].charCodeAt(0)}.0.0` });
const nextFrom = ({ strides }, index) =>
  strides[index] > 0 && index + strides[index] < VERSIONS.length ? index + strides[index] : undefined;
const pinOf = (each) => ({ csv: bundleAt(each, each.pin).name, version: VERSIONS[each.pin] });

/** The releases that OLM passes on the way to the pin, as far as it stays at or below it. */
function pathOf(each) {
  const path = [each.at];
  for (let next = nextFrom(each, each.at); next <= each.pin; next = nextFrom(each, next)) path.push(next);
  return path;
}

function namespaceFor(all, visited, starting) {
  const now = (each) => visited.get(each).at(-1);
  const offered = (each) =>
    nextFrom(each, now(each)) === undefined ? undefined : bundleAt(each, nextFrom(each, now(each)));
  const subscriptions = all.map((each) => {
    const installedCSV = bundleAt(each, now(each)).name;
    const spec = { installPlanApproval: each.policy === "automatic" ? "Automatic" : "Manual" };
    const annotation =
      each.policy === "stranger" ? {} : ownedWith({ pin: each.policy === "pinned" ? pinOf(each) : undefined });
    return subscriptionOf(
      each.name,
      spec,
      { installedCSV, currentCSV: offered(each)?.name ?? installedCSV },
      annotation,
    );
  });
  const pending = all.flatMap((each) => offered(each) ?? []);
  const csvs = all.map((each) =>
    csvOf(bundleAt(each, now(each)), { phase: starting.has(each) ? "Installing" : "Succeeded" }),
  );
  return namespaceOf({ subscriptions, csvs, plans: pending.length > 0 ? [planOf(pending)] : [] });
}

/** Runs the waits of the pinned operators in turn until none has anything left to do. */
function run(all, trim) {
  const visited = new Map(all.map((each) => [each, [each.at]]));
  const starting = new Set();
  const pinned = all.filter(({ policy }) => policy === "pinned");
  for (;;) {
    const ns = namespaceFor(all, visited, starting);
    const steps = pinned.map((each) => {
      const goal = goalFor(each.name, { pin: { [each.by]: pinOf(each)[each.by] }, trim });
      return judgeInstall(goal, observed(ns, historyAfter(60_000)));
    });
    const action = steps.find(({ state }) => state === "acting")?.actions[0];
    if (!action && starting.size === 0)
      return { visited, outcomes: new Map(pinned.map((each, index) => [each, steps[index]])) };
    if (!action) {
      starting.delete([...starting][0]);
      continue;
    }
    assert.equal(action.do, "approve");
    for (const each of all) {
      const next = nextFrom(each, visited.get(each).at(-1));
      if (next === undefined || action.without.includes(bundleAt(each, next).name)) continue;
      assert.ok(!starting.has(each), `${each.name} was moved on before it was healthy`);
      visited.get(each).push(next);
      starting.add(each);
    }
  }
}

function assertReachesPinIfItCan(each, { visited, outcomes }) {
  const path = pathOf(each);
  assert.deepEqual(visited.get(each), path);
  const { state, message } = outcomes.get(each);
  if (path.at(-1) === each.pin) return assert.equal(state, "ready");
  const jumps = nextFrom(each, path.at(-1)) !== undefined;
  assert.equal(state, each.pin < each.at || jumps ? "failed" : "waiting");
  assert.match(message, each.pin < each.at ? /cannot downgrade/ : jumps ? /over the pin/ : /no upgrade/);
  for (const index of [path.at(-1), each.pin]) assert.ok(message.includes(VERSIONS[index]), message);
}

describe("a walk to a pin", () => {
  const mixed = operators(["pinned", "pinned", "held", "stranger", "automatic"], 4);

  it("ends exactly at the pin where a path leads there, and else stops short of it, naming the versions", () => {
    fc.assert(
      fc.property(operators(["pinned"], 1), fc.boolean(), (all, trim) =>
        assertReachesPinIfItCan(all[0], run(all, trim)),
      ),
      RUNS,
    );
  });

  it("takes no operator past its pin and moves no held neighbour", () => {
    const property = fc.property(mixed, fc.boolean(), (all, trim) => {
      const { visited, outcomes } = run(all, trim);
      for (const each of all.filter(({ policy }) => policy !== "automatic")) {
        const allowed = each.policy === "pinned" ? pathOf(each) : [each.at];
        assert.deepEqual(visited.get(each), allowed.slice(0, visited.get(each).length));
      }
      for (const [each, { state }] of outcomes) assert.equal(state === "ready", visited.get(each).at(-1) === each.pin);
    });
    fc.assert(property, RUNS);
  });

  it("with trim, gets as far as it would alone", () => {
    const property = fc.property(mixed, (all) => {
      const result = run(all, true);
      for (const each of result.outcomes.keys()) assertReachesPinIfItCan(each, result);
    });
    fc.assert(property, RUNS);
  });
});
