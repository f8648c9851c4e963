// Every report here is made by the account of deploy/, and then compared with what `pulumi up` does.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { parse } from "yaml";
import { toMarkdown } from "../../../../cli/report/markdown.ts";
import { mergeValues } from "../../../../components/base/values.ts";
import { chartFiles, crdFor } from "../../../support/chart.ts";
import {
  forecastOf,
  happened,
  PREVIEW_USER,
  previewAccount,
  releaseState,
  reportOn,
  texts,
} from "../../../support/report.ts";
import { ROOT, startSandbox } from "../../../support/sandbox.ts";
import { createStack, succeeds } from "../../../support/stack.ts";

const TEMPLATES = {
  "crd.yaml": `{{ if .Values.crd }}${JSON.stringify(crdFor("Page"), undefined, 1)}{{ end }}`,
  "found.yaml": `apiVersion: v1
kind: ConfigMap
metadata: { name: found }
data:
  cluster: {{ dig "metadata" "uid" "unknown" (lookup "v1" "Namespace" "" "kube-system") }}
`,
  "login.yaml": `apiVersion: v1
kind: ConfigMap
metadata: { name: login }
data:
  encoded: {{ .Values.login | b32enc | quote }}
`,
};
const configMap = (name, data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "web" }, data });

let sandbox;
let stack;
let kubeconfig;
let config = {
  ...parse(readFileSync(join(ROOT, "Pulumi.dev.yaml"), "utf8")).config,
  "keelson:releases": {
    web: { namespace: "web", chart: { path: "charts/web" }, values: { crd: true, login: "${secrets.old}" } },
  },
  "keelson:manifests": {
    notes: { dependsOn: ["web"], objects: [configMap("edited", { a: "1" }), configMap("deleted", { a: "1" })] },
  },
};

before(async () => {
  sandbox = await startSandbox({ audit: true });
  kubeconfig = await previewAccount(sandbox);
  stack = await createStack(sandbox, config, { files: chartFiles("charts/web", { templates: TEMPLATES }) });
  await stack.setSecret("keelson:secrets.old", "marker-old-51c9");
  await stack.setSecret("keelson:secrets.new", "marker-new-77e2");
});
after(() => sandbox.stop());

function change(settings) {
  config = mergeValues(config, settings);
  stack.configure(config);
}
const report = (flags = [], code = 0) => reportOn(stack, { flags, code, env: { KUBECONFIG: kubeconfig } });
const cilium = () => releaseState(sandbox, "cilium", "kube-system");
const requests = () => sandbox.auditEvents().filter(({ user }) => user.username === PREVIEW_USER);
const isRead = ({ verb }) => ["get", "list", "watch"].includes(verb);

test("a first install lists what arrives, and no risk", async () => {
  const first = await report();
  assert.deepEqual([first.errors, first.deletions, first.adoptions, first.restarts], [[], [], [], []]);
  succeeds(await stack.up());
  const { operators } = await stack.outputs();
  assert.deepEqual(
    Object.fromEntries(first.operators.map(({ operator }) => [operator.package, [operator.from, operator.to]])),
    Object.fromEntries(Object.entries(operators).map(([name, { version }]) => [name, [null, version]])),
  );
  const installed = `Helm release kube-system/cilium: not installed -> cilium 1.19.4, with ${(await cilium()).size} objects.`;
  assert.ok(texts(first.releases).includes(installed), String(texts(first.releases)));
});

test("an unchanged stack passes the drift check", async () => {
  const { verdict, summary } = await report(["--refresh", "--expect-no-changes"]);
  assert.deepEqual({ verdict, summary }, { verdict: "unchanged", summary: "No changes." });
});

test("an operator upgrade, and a Cilium change that restarts the agents", async (t) => {
  change({
    "keelson:operators": { sextant: { version: "1.3.0" } },
    "keelson:cni": { values: { debug: { enabled: true } } },
  });
  const before = await cilium();
  const said = await report();
  t.diagnostic(toMarkdown(said));
  assert.deepEqual(
    said.operators.map(({ operator }) => operator),
    [{ package: "sextant", namespace: "sextant", from: "1.1.0", to: "1.3.0" }],
  );
  assert.deepEqual(forecastOf(said, "keelson:cni").restarts["DaemonSet cilium"], [3, 3]);
  assert.equal(said.restarts.length, 2, "the agents and the operator, once each");
  assert.deepEqual([said.deletions, said.drift], [[], []]);

  succeeds(await stack.up());
  assert.deepEqual(happened(before, await cilium()), forecastOf(said, "keelson:cni"));
  assert.equal((await sandbox.get("Subscription", "sextant", "sextant")).status.installedCSV, "sextant.v1.3.0");
});

test("with the read-only role, the server carried out nothing but reads", () => {
  const [reads, others] = [requests().filter(isRead), requests().filter((event) => !isRead(event))];
  const denied = ({ responseStatus }) => responseStatus?.code === 403;
  assert.ok(reads.length > 100 && others.length > 0);
  assert.deepEqual([...new Set(reads.filter(denied).map(({ requestURI }) => requestURI))], []);
  assert.deepEqual(
    others.filter((event) => !denied(event)),
    [],
  );
});

test("a Cilium change that restarts no agent, a new secret, and hand changes", async () => {
  await sandbox.kubectl("apply", "-f", "deploy/preview-dry-runs.yaml");
  await sandbox.patch("ConfigMap", "edited", "web", { data: { a: "2" } });
  await sandbox.remove("ConfigMap", "deleted", "web");
  change({
    "keelson:cni": { values: { hubble: { relay: { enabled: true } } } },
    "keelson:releases": { web: { values: { login: "${secrets.new}" } } },
  });
  const web = () => releaseState(sandbox, "web", "web");
  const before = { cilium: await cilium(), web: await web() };
  const said = await report(["--refresh", "--expect-no-changes"], 3);
  assert.deepEqual([said.restarts, said.deletions], [[], []]);
  assert.deepEqual(texts(said.repairs), ["ConfigMap web/deleted was removed outside Keelson, and is created again."]);
  assert.match(String(texts(said.drift)), /ConfigMap web\/edited was edited outside Keelson.*data\.a/);
  const { details } = said.releases.find(({ addon }) => addon === "keelson:releases.web");
  assert.deepEqual(details, [
    "~ ConfigMap login: data.encoded",
    "? the chart generates or looks up fields of: ConfigMap found",
  ]);

  succeeds(await stack.up("--refresh"));
  assert.deepEqual(happened(before.cilium, await cilium()), forecastOf(said, "keelson:cni"));
  assert.deepEqual(happened(before.web, await web()), forecastOf(said, "keelson:releases.web"));
  for (const name of ["edited", "deleted"])
    assert.deepEqual((await sandbox.get("ConfigMap", name, "web")).data, { a: "1" });
});

test("an upgrade that drops a CRD is refused, and the report says so", async () => {
  change({ "keelson:releases": { web: { values: { crd: false } } } });
  const { verdict, refusals, errors } = await report([], 1);
  assert.deepEqual([verdict, refusals.length, errors], ["refused", 1, []]);
  assert.match(refusals[0].text, /would delete CustomResourceDefinition pages\.example\.com/);
  assert.match(String(refusals[0].details), /add "delete-data" to allow/);
});

test("every request of every preview was a read or a dry run", () => {
  const others = requests().filter((event) => !isRead(event));
  assert.deepEqual(
    others.filter(({ requestURI }) => !/[?&]dryRun=All(&|$)/.test(requestURI)),
    [],
  );
  assert.ok(
    others.some(({ responseStatus }) => responseStatus.code < 300),
    "the second role lets dry runs through",
  );
});

test("the policy confines the account to dry runs", async () => {
  const kubectl = (...args) => sandbox.kubectl("--kubeconfig", kubeconfig, "-n", "web", ...args);
  const writes = [
    ["create", "configmap", "made"],
    ["patch", "configmap", "edited", "-p", '{"data":{"a":"3"}}'],
    ["patch", "deployment", "web", "-p", '{"spec":{"replicas":2}}'],
  ];
  for (const write of writes) {
    await kubectl(...write, "--dry-run=server");
    await assert.rejects(kubectl(...write), /The preview account may only send dry runs/);
  }
  await assert.rejects(kubectl("delete", "configmap", "edited"), /Forbidden/);
  await assert.rejects(kubectl("delete", "validatingadmissionpolicybinding", "keelson-preview-dry-runs"), /Forbidden/);
});
