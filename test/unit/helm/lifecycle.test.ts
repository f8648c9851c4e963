import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { changesBetween } from "../../../components/addon/dry-run/changes.ts";
import { SecretText } from "../../../components/base/secrets.ts";
import { parseArgs } from "../../../components/config/parse.ts";
import { traitsOf } from "../../../components/helm/chart.ts";
import { judgeTargets } from "../../../components/helm/patches.ts";
import { inspectHooks } from "../../../components/helm/preflight/hooks.ts";
import { applyEdits, editsOfNulls, judgeNulls, passesNulls } from "../../../components/helm/preflight/nulls.ts";
import { preserveNumbers, quotedAsIn } from "../../../components/helm/preflight/numbers.ts";
import { sourceOf } from "../../../components/helm/preflight/release.ts";
import { judgeCrds } from "../../../components/helm/rules/crds.ts";
import { hooksFor } from "../../../components/helm/rules/hooks.ts";
import { optionalChart, releaseSchema } from "../../../components/helm/schema.ts";
import { withoutLeftovers } from "../../../components/helm/tasks/leftovers.ts";
import { chartFiles, strictCrd } from "../../support/chart.ts";
import { writeFiles } from "../../support/project.ts";

const release = { namespace: "ns", name: "web" };
const object = (kind, name, rest = {}) => ({ apiVersion: "v1", kind, metadata: { name }, ...rest });
const deployment = (spec = {}) => ({
  ...object("Deployment", "web", { spec: { template: { spec } } }),
  apiVersion: "apps/v1",
});
const said = (findings) => findings.map(({ level, message }) => `${level}: ${message}`).join("\n");

function crdFate(live, wanted, { mode = "upgrade", goesBack = false, ...more } = {}) {
  const crd = { live, wanted, changes: live ? changesBetween(live, wanted) : [], ...more };
  const { findings, ...fates } = judgeCrds([crd], { title: "Helm release ns/web", mode, goesBack });
  return `${Object.keys(fates).find((fate) => fates[fate].length > 0) ?? "left"} ${said(findings)}`.trim();
}
const [small, large] = [strictCrd("Box", ["size"]), strictCrd("Box", ["size", "colour"])];
const bundle = (crd, version) => ({
  ...crd,
  metadata: { ...crd.metadata, annotations: { "example.com/bundle-version": version } },
});

test("a CRD is created, upgraded on request, and never outdated in silence", () => {
  assert.equal(crdFate(small, small), "left");
  assert.match(crdFate(undefined, small, { mode: "create" }), /^created notice: .*\n {2}\+ boxes.example.com$/);
  assert.match(crdFate(small, large), /^upgraded notice: .*\n {2}~ boxes.example.com: v1.spec.colour added$/);
  assert.match(crdFate(small, large, { mode: "create" }), /^outdated warn: .*Set crds: upgrade/);
  assert.match(
    crdFate(small, large, { holder: "keelson:manifests.api" }),
    /^outdated warn: .*belongs to keelson:manifests.api/,
  );
});

test("a CRD loses neither a stored version nor what another add-on has given it", () => {
  const stored = { ...small, status: { storedVersions: ["v1"] } };
  assert.match(crdFate(stored, strictCrd("Box", ["size"], { versions: ["v2"] })), /refuse: .* drops v1/);
  assert.doesNotMatch(crdFate(stored, strictCrd("Box", ["size"], { versions: ["v2", "v1"] })), /refuse/);
  assert.match(crdFate(large, small), /^upgraded notice/, "its own chart may drop a field");
  for (const other of [{ holder: "another" }, { sharedWith: "another" }])
    assert.match(crdFate(large, small, other), /^left refuse: .* of another: the chart's lacks v1.spec.colour/);
  const [newer, older] = [bundle(large, "v1.5.0"), bundle(small, "v1.4.1")];
  assert.match(crdFate(newer, older), /^left refuse: .*the cluster has v1.5.0 and the chart v1.4.1/);
  assert.match(crdFate(newer, older, { goesBack: true }), /^upgraded notice/);
  assert.equal(crdFate(newer, older, { mode: "create" }), "left");
  assert.match(crdFate(bundle(large, "v1.4.1"), bundle(small, "v1.5.0"), { sharedWith: "another" }), /^upgraded/);
});

const hook = (name, events, weight) => ({
  ...object("ConfigMap", name),
  metadata: { name, annotations: { "helm.sh/hook": events, "helm.sh/hook-weight": weight } },
});

test("hooks run by weight, then by name", () => {
  const hooks = [
    hook("b", "post-install"),
    hook("c", "pre-install, post-install", "-5"),
    hook("a", "post-install", "10"),
    hook("0", "test"),
    hook("a", "post-install"),
  ];
  assert.deepEqual(hooksFor(hooks, "post-install"), [hooks[1], hooks[4], hooks[0], hooks[2]]);
});

test("post hooks wait for the pods, unless that wait could never end", async () => {
  const read = { client: { resolveKind: async (kind) => kind }, get: async () => undefined, list: async () => [] };
  const runnerOf = async (objects, { pre = false, whenReady = true } = {}) => {
    const hooks = [hook("after", "post-install"), ...(pre ? [hook("before", "pre-install")] : [])];
    const run = { release, operation: "install", objects, hooks, whenReady, plan: { of: () => [] } };
    return (await inspectHooks(read, { ...run, traits: { mayHook: () => pre } })).runner;
  };
  const balancer = object("Service", "web", { spec: { type: "LoadBalancer" } });
  const claim = object("PersistentVolumeClaim", "data");
  const mounting = (volume) => deployment({ volumes: [volume] });
  assert.equal(await runnerOf([deployment(), balancer]), "keelson");
  assert.equal(await runnerOf([deployment()], { whenReady: false }), "helm at once");
  assert.equal(await runnerOf([mounting({ secret: { secretName: "made-by-the-hook" } })]), "helm at once");
  assert.equal(await runnerOf([mounting({ secret: { secretName: "spare", optional: true } })]), "keelson");
  const pre = true;
  assert.equal(await runnerOf([mounting({ configMap: { name: "before" } })], { pre }), "helm after its wait");
  assert.equal(
    await runnerOf([mounting({ persistentVolumeClaim: { claimName: "data" } }), claim], { pre }),
    "helm after its wait",
  );
  for (const endless of [balancer, claim])
    assert.equal(await runnerOf([deployment(), endless], { pre }), "helm at once");
});

test("a chart's source tells whether it looks things up", (t) => {
  const directory = mkdtempSync(join(tmpdir(), "keelson-test-"));
  t.after(() => rmSync(directory, { recursive: true }));
  const traits = (text, values = {}, file = "templates/x.yaml") => {
    const path = mkdtempSync(join(directory, "chart-"));
    writeFiles(path, { ...chartFiles("."), [file]: text });
    return traitsOf(path, values);
  };
  assert.equal(traits("# a lookup table\n{{ .Values.lookup | quote }}").looksUp, false);
  assert.equal(traits('{{ $old := (lookup "v1" "Secret" "a" "b") }}', {}, "charts/db/templates/x.yaml").looksUp, true);
  assert.equal(traits("", { note: "{{ .Release.Revision }}" }).looksUp, true);
  assert.equal(traits("{{ if .Release.IsUpgrade }}helm.sh/hook: pre-upgrade{{ end }}").mayHook("pre-upgrade"), true);
  assert.equal(traits("", {}, "charts/crds/crds/a.yaml").hasCrdFolder, true);
  assert.equal(traits("", {}, "charts/crds/templates/a.yaml").hasCrdFolder, false);
});

test("a large number reaches a template as it was written, or is refused", async () => {
  const printed = (value) => (typeof value === "number" ? "1.048576e+08" : value);
  const outcome = async (chart, installed) => {
    const values = { size: 104857600, small: 5 };
    const result = await preserveNumbers({
      values,
      objects: chart(values),
      installed,
      render: async (one) => chart(one),
    });
    return [result.values.size, said(result.findings)];
  };
  const asText = ({ size }) => [object("Secret", "a", { data: { size: btoa(`max=${printed(size)}`) } })];
  const asNumber = ({ size }) => [deployment({ runAsUser: size })];
  const asBoth = (values) => [...asText(values), ...asNumber(values)];
  assert.deepEqual(await outcome(asText), ["104857600", ""]);
  assert.deepEqual(await outcome(asNumber), [104857600, ""]);
  assert.match(
    (await outcome(asBoth, asText({ size: "104857600" })))[1],
    /^refuse: values.size becomes 1.048576e\+08 in Secret a/,
  );
  assert.match((await outcome(asBoth))[1], /^warn/);
  assert.equal((await outcome(asBoth, asBoth({ size: 1 })))[1], "", "it has always run so");
  assert.deepEqual(quotedAsIn({ a: 2e7, b: 2e7 }, { a: "20000000", b: 2e7 }), { a: "20000000", b: 2e7 });
});

test("patching in the effect of nulls gives what the nulls would have", async () => {
  const json = fc
    .jsonValue({ maxDepth: 3 })
    .map((value) => JSON.parse(JSON.stringify(value).replaceAll("__proto__", "x")));
  const chart = fc
    .dictionary(fc.constantFrom("a", "b", "c"), json)
    .map((specs) => Object.entries(specs).map(([name, spec]) => object("Box", name, { spec })));
  const sorted = (objects) => objects.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  const property = fc.asyncProperty(chart, chart, async (actual, meant) => {
    const edits = await editsOfNulls({ key: null }, "ns", async (values) => ("key" in values ? meant : actual));
    const objects = applyEdits(actual, edits, "ns");
    assert.deepEqual(sorted(objects), sorted(meant));
    assert.deepEqual(judgeNulls({ key: null }, edits, { objects, namespace: "ns", patchable: true }), []);
  });
  await fc.assert(property, { seed: 3, numRuns: 200 });
  assert.deepEqual(["4.25.0", "4.29.1", "4.30.0", "4.34.0"].map(passesNulls), [false, false, true, true]);
});

test("a lost null is found beside a generated field, with the patch that stands in for it", async () => {
  let serial = 0;
  const render = async (values) => [deployment({ token: serial++, ...(!("user" in values) && { "a/b": 7 }) })];
  const edits = await editsOfNulls({ user: null }, "ns", render);
  const objects = await render({});
  assert.match(
    said(judgeNulls({ user: null }, edits, { objects, namespace: "ns", patchable: true })),
    /op: remove\s+path: \/spec\/template\/spec\/a~1b\nKeelson/,
  );
});

test("a failed revision's fields go, and those of others stay", () => {
  const withEnv = (...names) => deployment({ containers: [{ name: "main", env: names.map((name) => ({ name })) }] });
  const cleaned = withoutLeftovers(
    withEnv("kept", "failed", "injected"),
    withEnv("kept"),
    [withEnv("kept", "failed")],
    release,
  );
  assert.deepEqual(cleaned.spec, withEnv("kept", "injected").spec);
});

test("a patch that matches nothing is refused", () => {
  const judge = (patch) => said(judgeTargets([deployment()], [patch], "ns"));
  assert.equal(judge({ target: { group: "apps", kind: "Deploy.*", namespace: "ns" }, patch: [] }), "");
  assert.equal(judge({ patch: new SecretText("kind: Deployment\nmetadata: { name: web }") }), "");
  assert.match(
    judge({ target: { kind: "Deployment", name: "we" }, patch: [] }),
    /matches no object.*renders Deployment web/,
  );
  const keys = { namespace: "ns", chart: { path: "web" }, patches: [{ patch: [{ op: "remove", path: "/a" }] }] };
  assert.throws(() => parseArgs(releaseSchema, keys, "web"), /patches\[0\].target.* is needed/);
});

test("a digest pins a chart, and patches are part of what is installed", () => {
  const name = `oci://example.com:5000/charts/web@sha256:${"ab".repeat(32)}`;
  const { chart } = parseArgs(releaseSchema, { namespace: "ns", chart: { name } }, "web");
  const source = (patch) => sourceOf({ chart, values: {}, patches: patch ? [{ patch }] : [] });
  assert.deepEqual([source().name, source().version], ["web", "sha256:abababababab"]);
  const digests = [undefined, new SecretText("a"), new SecretText("b")].map((patch) => source(patch).digest);
  assert.equal(new Set(digests).size, 3);
  assert.throws(
    () => parseArgs(releaseSchema, { namespace: "ns", chart: { name: name.slice(0, -1) } }, "web"),
    /64 hex digits/,
  );
  assert.equal(optionalChart.safeParse({ name }).success, false, "the CNI's guards need a version");
});
