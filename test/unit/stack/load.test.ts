import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { loadStack, rawFromPulumi } from "../../../components/stack/load.ts";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";

const EMPTY = directoryWith();
const load = (raw, files) => loadStack(raw, { directory: files ? directoryWith(files) : EMPTY });
const specs = (raw, files) => Object.fromEntries(load(raw, files).addons.map(({ name, spec }) => [name, spec]));
const faults = (raw, files) => faultsOf(() => load(raw, files));
const chart = { repo: "https://example.com", name: "a", version: "1.0.0" };

test("Pulumi's strings become settings, and a misspelt prefix is not passed over", () => {
  const raw = rawFromPulumi({
    "keelson:manifests": '{"a":{}}',
    "keelson:clusterId": "123",
    "keelson:operators": "",
    "kubernetes:context": "prod",
    "other:cni": "{}",
  });
  assert.deepEqual(raw, { manifests: { a: {} }, clusterId: "123", operators: "" });
  assert.equal(load(raw).clusterId, "123");
  exactly(
    faults(rawFromPulumi({ "keelsen:cni": "{}", "keelson:operator": "{}", "keelson:ovn": "" })),
    /^keelsen:cni: .*Did you mean "keelson:cni"/,
    /^keelson:operator: .*Did you mean "keelson:operators"/,
    /^keelson:ovn: is empty/,
  );
});

test("what Pulumi has rewritten on the way is refused", () => {
  exactly(
    faults(rawFromPulumi({ "keelson:vars": '{"day":"2020-01-02 00:00:00 +0000 UTC","id":9007199254740993}' })),
    /^keelson:vars.day: is a date without quotes/,
    /^keelson:vars.id: is an integer beyond/,
  );
});

test("a stack overrides what it extends: maps merge, lists replace, null takes back", () => {
  const files = {
    "base.yaml":
      "config:\n  keelson:operators:\n    a: {namespace: a, channel: stable, csv: a.v1, targetNamespaces: [a]}\n    b: {namespace: b}\n",
    "region.yaml": "extends: [base.yaml]\noperators: {a: {channel: fast}}\n",
    "team.yaml": "keelson:extends: [./base.yaml]\nkeelson:olm: {catalog: mirror}\n",
  };
  const operators = { a: { csv: null, targetNamespaces: ["z"], subscription: "" }, b: { enabled: false } };
  const { a, b } = specs({ extends: ["region.yaml", "team.yaml"], operators }, files);
  assert.deepEqual([a.channel, a.catalog, a.targetNamespaces, b], ["fast", "mirror", ["z"], undefined]);
  assert.ok(!("csv" in a || "subscription" in a || "approval" in a));
});

test("shared files are refused for cycles, and for what only a stack's own file can hold", () => {
  const files = {
    "a.yaml": "extends: [b.yaml]\nkubernetes:context: prod\nsecrets: {a: b}\n",
    "b.yaml": "extends: [a.yaml]\nvars:\n  p: {secure: abc}\n",
  };
  exactly(
    faults({ extends: ["a.yaml"] }, files),
    /^b.yaml:1:11: keelson:extends\[0\]: .*cycle: a.yaml -> b.yaml -> a.yaml/,
    /^a.yaml:2:1: kubernetes:context: cannot be shared/,
    /^a.yaml:3:1: secrets: cannot be shared/,
    /^b.yaml:3:3: keelson:vars.p: is encrypted/,
  );
  exactly(faults({ extends: ["nowhere.yaml"], operators: { a: {} } }), /nowhere.yaml does not exist/);
  exactly(faults({ extends: ["a.yaml"] }, { "a.yaml": "" }), /a.yaml is empty/);
});

test("everything waits for the CNI, but for what the CNI needs; an operator waits for its catalog", () => {
  const all = specs({
    cni: { plugin: "cilium", dependsOn: ["crds"] },
    catalogs: { mine: { name: "mirror", image: "index" }, "redhat-operators": { image: "index" } },
    operators: { a: { namespace: "a", catalog: "mirror" }, b: { namespace: "b" } },
    manifests: { crds: { dependsOn: ["first"] }, first: {} },
  });
  assert.deepEqual(
    Object.entries(all).map(([name, { dependsOn }]) => [name, ...dependsOn].join(" ")),
    ["first", "crds first", "cni crds", "mine cni", "redhat-operators cni", "a mine cni", "b redhat-operators cni"],
  );
});

test("keeping an add-on keeps what it depends on", () => {
  const manifests = {
    kept: { onRemove: "keep", dependsOn: ["a"] },
    a: { dependsOn: ["b"] },
    b: { onRemove: "delete" },
    c: {},
  };
  const all = specs({ cni: { plugin: "cilium", onRemove: "delete" }, manifests });
  assert.deepEqual(
    [all.a, all.b, all.cni, all.c].map(({ onRemove }) => onRemove),
    ["keep", "keep", "keep", undefined],
  );
  assert.equal(specs({ cni: { plugin: "cilium", onRemove: "delete" } }).cni.onRemove, "delete");
});

test("bad dependencies are named, also beside other faults of the add-on", () => {
  exactly(
    faults({
      operators: { metallb: { namespace: "UPPER", dependsOn: ["pool"] }, old: { enabled: false }, empty: null },
      manifests: { pool: { dependsOn: ["metallb", "metalb", "old"] }, self: { dependsOn: ["self"] } },
    }),
    /operators.metallb.namespace: /,
    /operators.empty: is empty/,
    /cycle: metallb -> pool -> metallb/,
    /cycle: self -> self/,
    /pool.dependsOn\[1\]: "metalb" .*Did you mean "metallb"/,
    /pool.dependsOn\[2\]: "old" has enabled: false/,
  );
});

test("two add-ons cannot have the same name, release, package or object", () => {
  const object = (apiVersion) => ({ apiVersion, kind: "Pool", metadata: { name: "p", namespace: "n" } });
  exactly(
    faults({
      cni: { plugin: "cilium" },
      operators: {
        a: { namespace: "n", namespaceLabels: { team: "a" } },
        b: { namespace: "n", package: "a" },
        c: { namespace: "n", targetNamespaces: ["n"], namespaceLabels: { team: "c" } },
        elsewhere: { namespace: "m", package: "a" },
      },
      releases: { cilium: { namespace: "kube-system", chart }, ovn: {}, Big: { namespace: "n", chart } },
      manifests: {
        a: {},
        one: { objects: [object("x.io/v1"), object("y.io/v1")] },
        two: { objects: [object("x.io/v2")] },
      },
    }),
    /manifests.a: the name belongs to keelson:operators/,
    /releases.ovn: the name belongs to keelson:ovn/,
    /releases.cilium: the Helm release kube-system\/cilium is also set by keelson:cni/,
    /releases.Big: .*rename it, or set release/,
    /operators.b: the package a in the namespace n is also set by keelson:operators.a/,
    /operators.c.targetNamespaces: .*one group/,
    /operators.c.namespaceLabels.team: /,
    /manifests.two.objects\[0\]: the Pool.x.io n\/p is also set by keelson:manifests.one/,
  );
});

test("two packages cannot come to the same Subscription name", () => {
  const operators = { a: { namespace: "n", package: "my-op" }, b: { namespace: "n", package: "My_op" } };
  exactly(
    faults({ operators }),
    /operators.b.subscription: the Subscription n\/my-op is also set by keelson:operators.a/,
  );
});

test("a local chart must be there", () => {
  const releases = Object.fromEntries(
    ["good", "goood", "bare"].map((name) => [name, { namespace: "n", chart: { path: name } }]),
  );
  exactly(
    faults({ releases }, { "good/Chart.yaml": "name: good", "bare/values.yaml": "" }),
    /goood.chart.path: .*Did you mean "good"/,
    /bare.chart.path: bare holds no Chart.yaml/,
  );
});

test("any graph is either put in order or refused with a cycle that it really has", () => {
  const name = fc.constantFrom("a", "b", "c", "d", "e");
  fc.assert(
    fc.property(fc.array(fc.tuple(name, name), { maxLength: 6 }), (edges) => {
      const needs = (from) => edges.filter(([each]) => each === from).map(([, to]) => to);
      const manifests = Object.fromEntries([..."abcde"].map((each) => [each, { dependsOn: needs(each) }]));
      let order;
      try {
        order = Object.keys(specs({ manifests }));
      } catch (error) {
        const cycle = /cycle: ([a-e >-]+)\./.exec(error.message)[1].split(" -> ");
        assert.equal(cycle[0], cycle.at(-1));
        return cycle.slice(1).every((to, step) => needs(cycle[step]).includes(to));
      }
      return order.length === 5 && edges.every(([from, to]) => order.indexOf(to) < order.indexOf(from));
    }),
    { seed: 3, numRuns: 200 },
  );
});

test("whatever stands under a key, the answer is a stack or a list of faults", () => {
  const key = fc.constantFrom(
    ..."cni ovn olm operators catalogs releases manifests vars secrets clusterId a plugin namespace chart values objects config dependsOn enabled podCidr prePull".split(
      " ",
    ),
  );
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, "", "a", "cilium", 1, true, "${vars.a}", "${secrets.a}"),
      fc.array(tie("tree"), { maxLength: 2 }),
      fc.dictionary(key, tie("tree"), { maxKeys: 4 }),
    ),
  }));
  fc.assert(
    fc.property(fc.dictionary(key, tree), (raw) => {
      try {
        return Array.isArray(load(raw).addons);
      } catch (error) {
        if (!error.faults) throw error;
        return error.faults.length > 0;
      }
    }),
    { seed: 4, numRuns: 400 },
  );
});
