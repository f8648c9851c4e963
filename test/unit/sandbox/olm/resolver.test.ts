import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { toPackages } from "../../../../sandbox/olm/catalog/model.ts";
import { asInstalled, planFor, surplusPlans } from "../../../../sandbox/olm/rules/plan.ts";
import { resolve } from "../../../../sandbox/olm/rules/resolver.ts";
import { solve } from "../../../../sandbox/olm/rules/solver.ts";
import { operator } from "../../../support/catalog.ts";

const catalogOf = (packages, name = "main", priority = 0) => ({
  name,
  namespace: "olm",
  priority,
  packages: toPackages(packages.flat()),
});

const subscription = (name, spec = {}, installedCSV?) => ({
  metadata: { name },
  spec: { name, source: "main", sourceNamespace: "olm", ...spec },
  status: { installedCSV },
});

function installed(packageName, version) {
  const [{ bundle }] = toPackages(operator(packageName, { versions: [version] })).get(packageName).channels[0].chain;
  const csv = asInstalled(bundle.csv, { properties: JSON.stringify({ properties: bundle.properties }) });
  return { ...csv, metadata: { ...csv.metadata, namespace: "ns" } };
}

function outcome(catalogs, subscriptions, csvs = []) {
  const result = resolve({ catalogs, subscriptions, csvs });
  return typeof result === "string" ? result : result.map(({ catalog, bundle }) => `${catalog.name}/${bundle.name}`);
}

const versions = ["1.0.0", "1.1.0", "1.2.0"];
const plain = [catalogOf([operator("oar", { versions })])];

test("a new Subscription gets the head, or its starting CSV", () => {
  assert.deepEqual(outcome(plain, [subscription("oar")]), ["main/oar.v1.2.0"]);
  assert.deepEqual(outcome(plain, [subscription("oar", { startingCSV: "oar.v1.1.0" })]), ["main/oar.v1.1.0"]);
});

test("an upgrade takes the edge nearest the head, and ignores the starting CSV", () => {
  const from = (catalogs) =>
    outcome(catalogs, [subscription("oar", { startingCSV: "oar.v1.0.0" }, "oar.v1.0.0")], [installed("oar", "1.0.0")]);
  const withHead = (edges) => [
    catalogOf([operator("oar", { versions: [...versions, { version: "2.0.0", ...edges }] })]),
  ];
  assert.deepEqual(from(plain), ["main/oar.v1.1.0"]);
  assert.deepEqual(from(withHead({ skipRange: ">=1.0.0 <2.0.0" })), ["main/oar.v2.0.0"]);
  assert.deepEqual(from(withHead({ skips: ["1.0.0"] })), ["main/oar.v2.0.0"]);
  assert.deepEqual(from([catalogOf([operator("oar", { versions: ["3.0.0"] })])]), []);
});

test("a dependency comes from what is installed, else the same catalog, else the one with priority", () => {
  const [boat, oar] = [operator("boat", { requires: { oar: "<1.2.0" } }), operator("oar", { versions })];
  const others = [catalogOf([oar], "low", -1), catalogOf([oar], "high", 1)];
  const wanted = [subscription("boat")];
  assert.deepEqual(outcome([...others, catalogOf([boat, oar])], wanted), ["main/boat.v1.0.0", "main/oar.v1.1.0"]);
  assert.deepEqual(outcome([...others, catalogOf([boat])], wanted), ["main/boat.v1.0.0", "high/oar.v1.1.0"]);
  assert.deepEqual(outcome([catalogOf([boat, oar])], wanted, [installed("oar", "1.0.0")]), ["main/boat.v1.0.0"]);
});

test("a head whose needs cannot be met gives way to an older version", () => {
  const boat = operator("boat", { versions: ["1.0.0", { version: "2.0.0", needs: ["Sail"] }] });
  assert.deepEqual(outcome([catalogOf([boat])], [subscription("boat")]), ["main/boat.v1.0.0"]);
  const withSail = [catalogOf([boat, operator("mast", { owns: ["Sail"] })])];
  assert.deepEqual(outcome(withSail, [subscription("boat")]), ["main/boat.v2.0.0", "main/mast.v1.0.0"]);
});

test("two providers of one API clash", () => {
  const catalogs = [catalogOf([operator("a", { owns: ["Sail"] }), operator("b", { owns: ["Sail"] })])];
  const message = outcome(catalogs, [subscription("a"), subscription("b")]);
  assert.match(message, /a\.v1\.0\.0 and \S+b\.v1\.0\.0 provide Sail \(example\.com\/v1\)/);
});

test("one hopeless Subscription among many is found without trying their combinations, and blamed alone", () => {
  const names = Array.from({ length: 60 }, (_, index) => `op${index}`);
  const catalogs = [
    catalogOf([...names.map((name) => operator(name, { versions })), operator("z", { requires: { absent: "*" } })]),
  ];
  const message = outcome(
    catalogs,
    [...names, "z"].map((name) => subscription(name)),
  );
  assert.match(message, /bundle z.v1.0.0 requires an operator with package: absent/);
  assert.doesNotMatch(message, /op\d/);
});

test("the solver finds a solution exactly when trying everything does", () => {
  const pool = Array.from({ length: 9 }, (_, index) => ({
    id: `${index}`,
    package: `p${index % 5}`,
    provides: index % 4 === 0 ? ["Api"] : [],
  }));
  const goals = (maxLength) =>
    fc.array(
      fc.subarray(pool, { maxLength: 3 }).map((candidates) => ({ candidates, clauses: [] })),
      { maxLength },
    );
  const subsets = Array.from({ length: 2 ** pool.length }, (_, bits) => pool.filter((_, index) => bits & (1 << index)));
  fc.assert(
    fc.property(goals(4), fc.array(goals(1), { minLength: 9, maxLength: 9 }), (wanted, needs) => {
      const isValid = (chosen) =>
        new Set(chosen.map((each) => each.package)).size === chosen.length &&
        chosen.filter(({ provides }) => provides.length > 0).length < 2 &&
        [...wanted, ...chosen.flatMap(({ id }) => needs[id])].every(({ candidates }) =>
          candidates.some((each) => chosen.includes(each)),
        );
      const solution = solve(wanted, ({ id }) => needs[id]);
      assert.ok(typeof solution === "string" ? !subsets.some(isValid) : isValid(solution));
    }),
    { seed: 1, numRuns: 400 },
  );
});

test("a plan lists CSVs first, adds a Subscription for each dependency, and is Manual if any neighbour is", () => {
  const catalogs = [catalogOf([operator("boat", { requires: { oar: "*" } }), operator("oar", { owns: ["Oar"] })])];
  const installs = resolve({ catalogs, subscriptions: [subscription("boat")], csvs: [] });
  const beside = (installPlanApproval) =>
    planFor("ns", installs, [subscription("boat"), subscription("x", { installPlanApproval })], 1);
  assert.deepEqual(
    beside("Manual").status.plan.map(({ resource }) => resource.name),
    ["boat.v1.0.0", "oar.v1.0.0", "oars.example.com", "oar-stable-main-olm"],
  );
  assert.deepEqual([beside("Manual").spec.approved, beside("manual").spec.approved], [false, true]);
});

test("a namespace keeps its five newest plans", () => {
  const plans = [3, 1, 7, 2, 6, 5, 4].map((generation) => ({ spec: { generation } }));
  assert.deepEqual(
    surplusPlans(plans).map(({ spec }) => spec.generation),
    [2, 1],
  );
});
