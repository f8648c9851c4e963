import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { PASSES_NULLS } from "../../../components/helm/preflight/nulls.ts";
import { DEFAULT_IMAGE } from "../../../sandbox/olm/knobs.ts";
import { chartFiles, crdFor } from "../../support/chart.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

let sandbox;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
});
after(() => sandbox.stop());

const settingsOf = async (name, namespace) =>
  JSON.parse((await sandbox.get("ConfigMap", name, namespace)).data.settings);
const identityOf = async (kind, name, namespace) => {
  const { uid, generation } = (await sandbox.get(kind, name, namespace)).metadata;
  return { uid, generation };
};
const local = { path: "charts/web" };

test("a release is installed, follows its chart, heals from hand changes, and guards its CRDs", async () => {
  const files = {
    ...chartFiles("charts/web", {
      values: { settings: { list: ["default"], kept: 1 } },
      templates: { "crd.yaml": stringify(crdFor("Page")) },
    }),
    "values/web.yaml": "settings:\r\n  host: ${vars.host}\r\n  enabled: yes\r\nunset:\r\n",
  };
  const web = {
    namespace: "web",
    chart: local,
    valuesFiles: ["values/web.yaml"],
    values: { settings: { list: [], pw: "x-${secrets.pw}" } },
  };
  const config = (releases) => ({ "keelson:vars": { host: "example.com" }, "keelson:releases": releases });
  const stack = await createStack(sandbox, config({ web }), { files });
  await stack.setSecret("keelson:secrets.pw", "marker-8c1f");

  const first = succeeds(await stack.pulumi("up", "--yes", "--diff"));
  assert.match(first.output, /host\s*: "example.com"/, "one secret leaves the other values readable");
  assert.deepEqual(await settingsOf("web", "web"), {
    list: [],
    kept: 1,
    host: "example.com",
    enabled: true,
    pw: "x-marker-8c1f",
  });
  assert.doesNotMatch(first.output + JSON.stringify(await stack.exportState()), /marker-8c1f/);
  isEmpty(await stack.preview("--refresh"));

  await sandbox.helm(
    "upgrade",
    "web",
    join(stack.dir, "charts/web"),
    "-n",
    "web",
    "--set",
    "replicas=2",
    "--server-side=false",
  );
  assert.match(succeeds(await stack.up()).output, /was changed outside Keelson/);
  assert.equal((await sandbox.get("Deployment", "web", "web")).spec.replicas, 1);

  await sandbox.remove("ConfigMap", "web", "web");
  // Kubernetes dates an edit to the second, and this one must come after the upgrade.
  await sleep(1_100);
  await sandbox.kubectl("set", "image", "deployment/web", "main=images.invalid/by-hand", "-n", "web");
  assert.match(
    succeeds(await stack.up()).output,
    /ConfigMap web\/web is missing; Deployment web\/web was edited by hand/,
  );
  assert.equal(
    (await sandbox.get("Deployment", "web", "web")).spec.template.spec.containers[0].image,
    "images.invalid/web:1",
  );
  assert.equal((await settingsOf("web", "web")).host, "example.com");

  await sandbox.helm("uninstall", "web", "-n", "web");
  assert.ok(succeeds(await stack.preview()).changes.some(({ type }) => type.endsWith(":Release")));
  succeeds(await stack.up());
  const deployment = await identityOf("Deployment", "web", "web");

  // A template edit without a new chart version, and a new key for the same release.
  stack.writeFiles({
    "charts/web/templates/extra.yaml": stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "extra" } }),
  });
  stack.configure(config({ site: { ...web, release: "web" } }));
  succeeds(await stack.up());
  assert.ok(await sandbox.get("ConfigMap", "extra", "web"));
  assert.deepEqual(await identityOf("Deployment", "web", "web"), deployment);

  fails(await stack.destroy(), /would delete CustomResourceDefinition pages.example.com/, /onRemove/);
  assert.ok(await sandbox.get("Deployment", "web", "web"));
  const history = await sandbox.helm("history", "web", "-n", "web");
  stack.configure(config({ web: { ...web, onRemove: "delete", timeout: "7m" } }));
  succeeds(await stack.up());
  assert.equal(await sandbox.helm("history", "web", "-n", "web"), history, "a new timeout is no upgrade");
  succeeds(await stack.destroy());
  await eventually(async () => !(await sandbox.get("Deployment", "web", "web")));
  assert.ok(await sandbox.get("Namespace", "web"));
});

test("what can be known beforehand is refused at once, and a takeover restarts nothing", async () => {
  const stack = await createStack(
    sandbox,
    {},
    { files: chartFiles("charts/web", { values: { settings: { drop: 1 } } }) },
  );
  const install = (name, ...flags) =>
    sandbox.helm("install", name, join(stack.dir, "charts/web"), "-n", "old", "--create-namespace", ...flags);
  await install("byhelm", "--set", "replicas=2,settings.password=marker-77aa");
  await install("argo");
  await sandbox.remove("Secret", "sh.helm.release.v1.argo.v1", "old");
  await sandbox.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "loose", namespace: "old" } });
  const kept = () =>
    Promise.all([
      identityOf("Deployment", "byhelm", "old"),
      identityOf("Deployment", "argo", "old"),
      identityOf("ConfigMap", "loose", "old"),
    ]);
  const before = await kept();

  const base = { namespace: "old", chart: local };
  const fresh = { namespace: "fresh", chart: local };
  stack.configure({
    "keelson:releases": { byhelm: base, loose: base, fresh, nulls: { ...fresh, values: { settings: { drop: null } } } },
  });
  const refused = fails(
    await stack.up(),
    /add:\s+values:\s+replicas: 2\s+settings:\s+password: \$\{secrets/,
    /look like credentials: settings.password/,
    /without Helm's ownership marks: ConfigMap old\/loose/,
    ...(PASSES_NULLS ? [] : [/null in values \(settings.drop\)/]),
  );
  assert.doesNotMatch(refused.output, /marker-77aa|\n\s+at /);
  assert.equal(await sandbox.get("Namespace", "fresh"), undefined, "an add-on with no fault waits for the others");

  await stack.setSecret("keelson:secrets.pw", "marker-77aa");
  const releases = {
    byhelm: { ...base, allow: ["adopt-credentials"], values: { replicas: 2, settings: { password: "${secrets.pw}" } } },
    loose: { ...base, allow: ["adopt-objects"] },
    argo: { ...base, manage: "bootstrap", values: { replicas: 3 } },
    seeded: { ...base, manage: "bootstrap" },
  };
  stack.configure({ "keelson:releases": releases });
  const adopted = succeeds(await stack.pulumi("up", "--yes", "--diff"));
  assert.match(adopted.output, /Helm release old\/byhelm \(web 1.0.0\) exists and is adopted/);
  assert.doesNotMatch(adopted.output + JSON.stringify(await stack.exportState()), /marker-77aa/);
  assert.deepEqual(await kept(), before);
  assert.ok(await sandbox.get("Deployment", "seeded", "old"));

  stack.configure({ "keelson:releases": { ...releases, seeded: { ...releases.seeded, values: { replicas: 2 } } } });
  isEmpty(await stack.preview());

  const rival = await createStack(
    sandbox,
    { "keelson:releases": { loose: base } },
    { name: "rival", files: chartFiles("charts/web") },
  );
  fails(await rival.preview(), /belongs to the Keelson stack keelson\/test/);
});

test("a chart from a private repository goes red with its pods' trouble, and green once reverted", async (t) => {
  const stack = await createStack(sandbox, {}, { files: chartFiles("charts/web") });
  const repository = createServer((request, response) => {
    if (request.headers.authorization !== `Basic ${btoa("reader:marker-90b2")}`) response.writeHead(401).end();
    else response.end(readFileSync(join(stack.dir, "repo", request.url.slice(1))));
  });
  await new Promise((resolve) => repository.listen(0, "127.0.0.1", resolve));
  t.after(() => repository.close());
  await sandbox.helm("package", join(stack.dir, "charts/web"), "-d", join(stack.dir, "repo"));
  await sandbox.helm("repo", "index", join(stack.dir, "repo"));
  await stack.setSecret("keelson:secrets.pw", "marker-90b2");
  const chart = {
    repo: `http://127.0.0.1:${repository.address().port}`,
    name: "web",
    version: "1.0.0",
    username: "reader",
    password: "${secrets.pw}",
  };

  stack.configure({
    "keelson:releases": {
      remote: { namespace: "remote", chart, timeout: "10s", values: { image: "images.invalid/unpullable:1" } },
    },
  });
  fails(
    await stack.up(),
    /keelson:releases.remote: not ready after 10s/,
    /on node node-1: container main: ImagePullBackOff/,
  );
  stack.configure({ "keelson:releases": { remote: { namespace: "remote", chart } } });
  succeeds(await stack.up());
  assert.equal((await sandbox.get("Deployment", "remote", "remote")).status.availableReplicas, 1);
  assert.doesNotMatch(JSON.stringify(await stack.exportState()), /marker-90b2/);
});

test("entries move between sections, and to bootstrap, without an uninstall", async (t) => {
  const cluster = await startSandbox({ nodes: 1 });
  t.after(() => cluster.stop());
  const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: "site" } };
  const files = chartFiles("charts/web", { templates: { "namespace.yaml": stringify(home) } });
  const chart = { path: "sandbox/charts/flannel" };
  const site = { namespace: "site", chart: local };
  const seeded = {
    namespace: "seeded",
    chart: { path: "charts/plain" },
    manage: "bootstrap",
    values: { settings: { pw: "${secrets.pw}" } },
  };
  const catalog = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "CatalogSource",
    metadata: { name: "own", namespace: "openshift-marketplace" },
    spec: { sourceType: "grpc", image: DEFAULT_IMAGE },
  };
  const flannel = {
    namespace: "kube-flannel",
    chart,
    values: { podCidr: "10.244.0.0/16", flannel: { backend: "host-gw" } },
  };
  const first = { "keelson:releases": { flannel, site, seeded }, "keelson:manifests": { own: { objects: [catalog] } } };
  const stack = await createStack(cluster, first, { files: { ...files, ...chartFiles("charts/plain") } });
  await stack.setSecret("keelson:secrets.pw", "marker-5e1d");
  succeeds(await stack.up());
  const kept = [
    ["DaemonSet", "kube-flannel-ds", "kube-flannel"],
    ["Deployment", "site", "site"],
    ["Deployment", "seeded", "seeded"],
    ["CatalogSource", "own", "openshift-marketplace"],
  ];
  const uids = () => Promise.all(kept.map(async (ref) => (await cluster.get(...ref)).metadata.uid));
  const before = await uids();

  stack.configure({
    "keelson:cni": { plugin: "flannel", chart },
    "keelson:releases": { site: { ...site, manage: "bootstrap" }, seeded },
    "keelson:catalogs": { own: { image: DEFAULT_IMAGE } },
  });
  succeeds(await stack.up());
  assert.deepEqual(await uids(), before);
  const { resources } = (await stack.exportState()).deployment;
  const releases = resources.filter(({ type }) => type === "kubernetes:helm.sh/v3:Release").map(({ id }) => id);
  assert.deepEqual(releases.sort(), ["kube-flannel/flannel", "site/site"], "a bootstrapped secret is never imported");
  isEmpty(await stack.preview());
});
