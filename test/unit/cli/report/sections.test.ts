// The fixtures are real previews of version 0.1, whose findings have no data,
// and without the fields that a report does not read.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { parsePreview } from "../../../../cli/report/preview.ts";
import { buildReport } from "../../../../cli/report/report.ts";
import { formatFinding, notice, refusal, warning } from "../../../../components/base/findings.ts";

const recorded = (name) => readFileSync(new URL(`../../../fixtures/report-${name}.json`, import.meta.url), "utf8");
const reportOf = (text) => buildReport(parsePreview(text, "The file"));
const from = (digest) => reportOf(JSON.stringify({ changeSummary: {}, ...digest }));
const texts = (entries) => entries.map(({ text }) => text);
const starts = (entries) => texts(entries).map((text) => text.split(/[,:.] |\.$/)[0]);
const step = (op, type, name, state) => ({
  op,
  urn: `urn:pulumi:prod::keelson::${type}::${name}`,
  [op === "delete" ? "oldState" : "newState"]: { custom: true, ...state },
});
const task = (kind) => `pulumi-nodejs:dynamic/keelson/${kind}`;

test("of 21 delete steps, only those that take something from the cluster are deletions", () => {
  const { deletions, kept } = reportOf(recorded("changes"));
  assert.deepEqual(starts(deletions), [
    "The upgrade of kube-system/cilium deletes ConfigMap cilium-envoy-config",
    "ConfigMap default/dropped is deleted",
    "ConfigMap default/frozen is deleted and created again",
    "Operator lighthouse in openshift-operators is uninstalled",
    "Helm release web/web is uninstalled",
  ]);
  assert.ok(deletions.at(-1).details.includes("- CustomResourceDefinition pages.example.com"));
  assert.deepEqual(texts(kept), [
    "Namespace ballast-system stays.",
    "Namespace openshift-operators stays.",
    "CustomResourceDefinition things.example.com stays.",
    "Operator ballast in ballast-system keeps running.",
  ]);
});

test("what was removed by hand is a repair, with and without a refresh", () => {
  for (const name of ["changes", "drift"]) {
    assert.deepEqual(starts(reportOf(recorded(name)).repairs), [
      "ConfigMap default/gone was removed outside Keelson",
      "Helm release web/app was removed outside Keelson",
    ]);
  }
});

test("a hand edit is drift, and an edit to the config is not", () => {
  const [drifted, changed] = [reportOf(recorded("drift")), reportOf(recorded("changes"))];
  assert.match(texts(drifted.drift).at(-1), /^ConfigMap default\/edited was edited outside Keelson.*data\.a/);
  assert.deepEqual([drifted.objects, changed.drift], [[], []]);
  assert.ok(texts(changed.objects).includes("ConfigMap default/changed changes: data.a, data.b."));
});

test("the order of Pulumi's steps makes no difference", () => {
  const digest = JSON.parse(recorded("changes"));
  assert.deepEqual(from({ ...digest, steps: digest.steps.toReversed() }), from(digest));
});

test("every kind of finding reaches its section whole", () => {
  const findings = {
    refusals: refusal("no"),
    warnings: warning("hm"),
    deletions: notice("delete", "a: b"),
    repairs: notice("repair", "c"),
    adoptions: notice("adopt", "d"),
    restarts: notice("restart", "e"),
    drift: notice("drift", "f"),
    operators: notice("operator", "g"),
    releases: notice("release", "h"),
    crds: notice("crd", "i"),
    hooks: notice("hook", "j"),
    objects: notice("object", "k"),
  };
  const lines = (finding) =>
    formatFinding("keelson:cni", { ...finding, message: `${finding.message}\n  x:\n    y: 1` });
  const report = from({ diagnostics: Object.values(findings).map((finding) => ({ message: lines(finding) })) });
  for (const [section, { message }] of Object.entries(findings)) {
    assert.deepEqual(report[section], [{ addon: "keelson:cni", text: message, details: ["x:", "  y: 1"] }]);
  }
});

test("an operator's versions and neighbours", () => {
  const move = "a in ns: 1.0.0 (a.v1.0.0) -> 1.2.0-3 (a.v1.2.0-3). The same plan moves its neighbour b from 1 to 2.";
  const [entry] = from({ diagnostics: [{ message: `[operator] keelson:operators.a: ${move}\n` }] }).operators;
  assert.deepEqual(entry.operator, { package: "a", namespace: "ns", from: "1.0.0", to: "1.2.0-3" });
  assert.equal(entry.text, move);
});

test("an operator that the inspection saw leave is one deletion", () => {
  const steps = [step("delete", task("olm:Owner"), "ns/a", { inputs: { namespace: "ns", package: "a" } })];
  const diagnostics = [{ message: "[delete] keelson:operators: ns/a.v1.0.0 has left the stack and is uninstalled." }];
  assert.equal(from({ steps }).deletions.length, 1);
  assert.equal(from({ steps, diagnostics }).deletions.length, 1);
});

test("a finding's data decides what it speaks for, whatever its words", () => {
  const parent = "urn:pulumi:prod::keelson::keelson:index:Manifests::m";
  const inputs = { kind: "ConfigMap", metadata: { namespace: "n", name: "c" } };
  const steps = [step("delete", "kubernetes:core/v1:ConfigMap", "n/c", { parent, inputs })];
  const given = (finding) =>
    from({ steps, diagnostics: [{ message: `${formatFinding("keelson:manifests.m", finding, true)}\n` }] });
  for (const data of [{ about: ["ConfigMap n/c"] }, { wholeAddon: true }]) {
    const { deletions, kept } = given(notice("keep", "Any words.", data));
    assert.deepEqual([deletions, kept], [[], [{ addon: "keelson:manifests.m", text: "Any words.", details: [] }]]);
  }
  assert.deepEqual(texts(given(notice("keep", "All of it:\n  ConfigMap n/c")).deletions), [
    "ConfigMap n/c is deleted.",
  ]);
  const operator = { package: "a", namespace: "ns", from: null, to: "1.0.0" };
  assert.deepEqual(given(notice("operator", "Any words.", { operator })).operators[0].operator, operator);
  assert.equal(formatFinding("k", notice("operator", "Any words.", { operator })), "[operator] k: Any words.");
});

test("a namespace that exists is not said to be created", () => {
  const inputs = { kind: "Namespace", metadata: { name: "n", annotations: { "keelson/instance": "adopted" } } };
  const objects = (replaceOnChanges) =>
    texts(from({ steps: [step("create", "kubernetes:core/v1:Namespace", "n", { inputs, replaceOnChanges })] }).objects);
  assert.deepEqual(objects([]), []);
  assert.deepEqual(objects(['metadata.annotations["keelson/instance"]']), ["Namespace n is created."]);
});

test("the verdict", () => {
  const error = (message) => ({ severity: "error", message: `error: ${message}\n` });
  const cases = [
    ["unchanged", { steps: [step("same", "pulumi:pulumi:Stack", "keelson-prod", { custom: false })] }],
    ["unchanged", { diagnostics: [{ severity: "warning", message: "warning: [warning] keelson:cni: soon" }] }],
    ["changes", { steps: [step("update", task("helm:Rollout"), "a/b", {})] }],
    ["changes", { diagnostics: [{ message: "[drift] keelson:cni: not ready\n\n" }] }],
    ["refused", { diagnostics: [error("[refused] keelson:cni: no"), error("preview failed")] }],
    ["refused", { diagnostics: [error("Wrong cluster: it is another")] }],
    ["failed", { diagnostics: [error("connection refused")] }],
    ["failed", { diagnostics: [error("preview failed")] }],
    ["failed", { steps: [step("same", "pulumi:pulumi:Stack", "keelson-prod", {})], changeSummary: undefined }],
  ];
  for (const [verdict, digest] of cases) assert.equal(from(digest).verdict, verdict, JSON.stringify(digest));
});

test("Pulumi's own errors are a failed preview, and a backend's password stays out", () => {
  const report = reportOf('error: cannot open "postgres://ci:p@ss/w0rd@db:5432/x?password=hunter2&a=b": refused\n');
  assert.equal(report.verdict, "failed");
  assert.deepEqual(texts(report.errors), [
    'cannot open "postgres://ci:[secret]@db:5432/x?password=[secret]&a=b": refused',
  ]);
  assert.equal(reportOf("").verdict, "failed");
  assert.equal(reportOf(`${recorded("drift")}error: the plugin crashed\n`).verdict, "failed");
  assert.deepEqual(reportOf(`warning: A new version is out\n${recorded("drift")}`), reportOf(recorded("drift")));
});

test("anything else is refused, and never read as no changes", () => {
  const cutShort = recorded("drift").slice(0, 900);
  for (const text of ["{}", "[]", '{"version": 3, "deployment": {}}', '{"steps": 1}', "token: abc123", cutShort]) {
    assert.throws(() => reportOf(text), /^The file is not .*pulumi preview --json/);
  }
});
