import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { SecretText } from "../../../components/base/secrets.ts";
import { masked, mergeValues, settingsOf, valueAt, withoutNulls } from "../../../components/base/values.ts";
import { localChart } from "../../../components/helm/chart.ts";
import { judgeAdoption } from "../../../components/helm/preflight/adoption.ts";
import { isInstalledFrom, sourceOf } from "../../../components/helm/preflight/release.ts";
import { isUnfinished, judgeUnfinished } from "../../../components/helm/preflight/unfinished.ts";
import { credentialPaths } from "../../../components/helm/rules/credentials.ts";
import { judgeTakeover, onlyTimedOut, valuesToKeep } from "../../../components/helm/rules/takeover.ts";
import { chartFiles } from "../../support/chart.ts";
import { writeFiles } from "../../support/project.ts";

const leaf = fc.oneof(fc.integer({ min: 0, max: 2 }), fc.array(fc.boolean(), { maxLength: 1 }));
const flat = fc.record({ x: leaf, y: leaf }, { requiredKeys: [], noNullPrototype: true });
const values = fc.record({ a: flat, b: flat, c: leaf }, { requiredKeys: [], noNullPrototype: true });
const sorted = (map) => settingsOf(map).toSorted((a, b) => String(a.path).localeCompare(String(b.path)));
const live = { name: "web", namespace: "shop", chartName: "web", chartVersion: "1.0.0", values: {}, chartValues: {} };
const refusals = (findings) => findings.filter(({ level }) => level === "refuse").map(({ message }) => message);

test("with the keys that a takeover asks for, only what is stated changes", () => {
  fc.assert(
    fc.property(values, values, values, values, (chartValues, given, defaults, stated) => {
      const toAdd = valuesToKeep({ values: given, chartValues }, defaults, stated);
      const sent = withoutNulls(mergeValues(defaults, toAdd, stated));
      assert.deepEqual(sorted(mergeValues(chartValues, sent)), sorted(mergeValues(chartValues, given, stated)));
      assert.deepEqual(valuesToKeep({ values: given, chartValues }, defaults, mergeValues(toAdd, stated)), {});
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a merge keeps every setting of the last layer, and replaces lists", () => {
  fc.assert(
    fc.property(values, values, (below, above) => {
      for (const { path, value } of settingsOf(above))
        assert.deepEqual(valueAt(mergeValues(below, above), path), value);
    }),
    { seed: 2 },
  );
  assert.equal(mergeValues(JSON.parse('{"__proto__": {"polluted": 1}}')).polluted, undefined);
});

test("a default version never moves an adopted release, but a stated one does", () => {
  const wanted = { chartName: "web", version: "2.0.0", defaults: { added: true }, stated: {} };
  assert.match(refusals(judgeTakeover(live, { ...wanted, versionStated: false })).join(), /chart:\s+version: 1.0.0/);
  assert.deepEqual(refusals(judgeTakeover(live, { ...wanted, versionStated: true })), []);
  assert.match(
    refusals(judgeTakeover(live, { ...wanted, versionStated: true, chartName: "db" })).join(),
    /another chart/,
  );
});

test("a chart of the same version from another address is an upgrade to check", () => {
  const source = (chart) => sourceOf({ chart: { ...chart, version: "1.0.0" } });
  const { digest } = source({ repo: "https://example.com", name: "web" });
  const installed = { ...live, status: "deployed", description: `Keelson keelson/test ${digest} mark` };
  const isInstalled = (chart) => isInstalledFrom(installed, source(chart), {});
  assert.equal(isInstalled({ repo: "https://example.com", name: "db" }), false);
  assert.equal(isInstalled({ repo: "https://example.com", name: "web" }), true);
  assert.equal(isInstalled({ repo: "https://mirror.example.com", name: "web" }), false);
  assert.equal(isInstalled({ name: "oci://example.com/web" }), false);
});

test("a pending release is named with a cure that deletes nothing that runs", () => {
  const cure = (status, revision, serverSide = false) =>
    refusals(
      judgeUnfinished({ ...live, status, revision }, revision > 1 ? { revision: revision - 1, serverSide } : undefined),
    ).join();
  assert.match(cure("pending-upgrade", 4), /helm rollback web 3 --namespace shop$/);
  assert.match(cure("pending-upgrade", 4, true), /helm rollback web 3 --server-side=false --namespace shop$/);
  assert.match(cure("pending-install", 1), /kubectl delete secret sh.helm.release.v1.web.v1 --namespace shop$/);
  assert.equal(isUnfinished({ status: "failed" }), false);
});

test("where a rollback does harm, the cure removes only the pending record", () => {
  const cure = (status) =>
    refusals(judgeUnfinished({ ...live, status, revision: 4 }, { revision: 3 }, "sinks it")).join();
  for (const status of ["pending-upgrade", "pending-rollback"]) {
    assert.match(
      cure(status),
      /: kubectl delete secret \S+web\.v4 --namespace shop\nDo not roll it back: that sinks it\.$/,
    );
    assert.doesNotMatch(cure(status), /helm rollback/);
  }
  assert.doesNotMatch(cure("pending-install"), /roll/);
});

test("a release whose install only stopped waiting is taken over like a deployed one", () => {
  const failedWith = (reason) => onlyTimedOut({ status: "failed", description: `Release "web" failed: ${reason}` });
  assert.equal(failedWith("context deadline exceeded"), true);
  assert.equal(failedWith('Service "web" is invalid'), false);
});

test("credentials are told from references to them", () => {
  const found = credentialPaths({
    auth: { rootPassword: "a", existingSecret: "b", secretName: "c", enabled: true, token: "" },
    tls: { key: "d", crt: "e" },
    url: "postgres://app:f@db/app",
    env: [
      { name: "API_TOKEN", value: "g" },
      { name: "MODE", value: "h" },
    ],
    tolerations: [{ key: "dedicated" }],
    affinity: { topologyKey: "zone" },
    imagePullSecrets: [{ name: "mirror" }],
  });
  assert.deepEqual(
    found.map((path) => path.join(".")),
    ["auth.rootPassword", "tls.key", "url", "env.0.value"],
  );
});

test("unmarked objects: another release's cannot be allowed", () => {
  const daemonSet = (matchLabels, image, annotations = {}) => ({
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name: "agent", namespace: "shop", annotations },
    spec: { selector: { matchLabels }, template: { spec: { containers: [{ image }] } } },
  });
  const judge = (found, more = {}) =>
    judgeAdoption([{ rendered: daemonSet({ app: "a" }, "1"), live: found, ...more }], "keelson/test").map(
      ({ level, guard, topic }) => guard ?? topic ?? level,
    );
  assert.deepEqual(judge(daemonSet({ app: "a", more: "b" }, "1")), ["adopt-objects"]);
  assert.deepEqual(judge(daemonSet({ app: "a" }, "2"), { restarts: true }), ["adopt-objects", "restart"]);
  const same = daemonSet({ app: "a" }, "1");
  const release = { namespace: "shop", name: "db" };
  assert.deepEqual(judge(same, { rival: { release } }), ["refuse"]);
  assert.deepEqual(judge(same, { rival: { release, stack: "keelson/other" } }), ["other-stack"]);
  assert.deepEqual(judge(same, { rival: { release }, handedOver: true }), []);
  assert.deepEqual(judge(daemonSet({ app: "a" }, "1", { "keelson/stack": "keelson/other" })), [
    "adopt-objects",
    "other-stack",
  ]);
});

test("a local chart's digest follows its content, not its line endings, and an archive is read too", (t) => {
  const dir = mkdtempSync(join(tmpdir(), "keelson-chart-"));
  t.after(() => rmSync(dir, { recursive: true }));
  const crlf = Object.entries(chartFiles("crlf")).map(([path, text]) => [path, text.replaceAll("\n", "\r\n")]);
  writeFiles(dir, {
    ...chartFiles("web"),
    ...Object.fromEntries(crlf),
    ...chartFiles("edited", { templates: { "new.yaml": "" } }),
  });
  const digest = (name) => localChart(join(dir, name)).digest;
  assert.equal(digest("crlf"), digest("web"));
  assert.notEqual(digest("edited"), digest("web"));
  execFileSync("tar", ["-czf", "web.tgz", "web"], { cwd: dir });
  const archive = localChart(join(dir, "web.tgz"));
  assert.deepEqual([archive.name, archive.version, archive.values.replicas], ["web", "1.0.0", 1]);
  assert.throws(() => localChart(join(dir, "web/templates")), /holds no Chart.yaml/);
});

test("a secret is masked as it is, quoted and encoded, and before any that it contains", () => {
  const values = { short: new SecretText("pa"), long: new SecretText('pa"ss') };
  assert.equal(masked(`pa"ss pa\\"ss ${btoa('pa"ss')}`, values), "[secret] [secret] [secret]");
});
