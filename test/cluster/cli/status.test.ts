import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { parse } from "yaml";
import { survey } from "../../../cli/running.ts";
import { localChart } from "../../../components/helm/chart.ts";
import { connect } from "../../../components/kube/client.ts";
import { freshView } from "../../../components/kube/view.ts";
import { buildByHand } from "../../support/by-hand.ts";
import { CREDENTIALS, startMirror, trusting } from "../../support/chart-mirror.ts";
import { directoryWith, keelson } from "../../support/cli.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";

let sandbox;
let chartOptions;

before(async () => {
  sandbox = await startSandbox({ audit: true });
  chartOptions = await buildByHand(sandbox);
  const client = await connect({ kubeconfig: sandbox.kubeconfig });
  await eventually(async () =>
    assert.deepEqual(
      (await survey(freshView(client))).filter(({ health }) => !health.ready),
      [],
    ),
  );
});
after(() => sandbox.stop());

const run = (args, files = {}) => keelson(args, { cwd: directoryWith(files), env: sandbox.env });
const configMap = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "web" } });

describe("on a cluster that was built by hand", { concurrency: true }, () => {
  test("status shows health, versions and the waiting upgrade", async () => {
    const { code, stdout, output } = await run(["status", "--context", sandbox.context]);
    assert.equal(code, 0, output);
    const rows = stdout
      .trim()
      .split("\n")
      .map((line) => line.split(/ {2,}/));
    assert.deepEqual(
      rows.map(([name]) => name),
      ["ADD-ON", "cni", "ovn", "sextant", "lighthouse", "site"],
    );
    assert.deepEqual(rows[3].slice(1, 5), ["operators", "navigation", "ready", "1.1.0"]);
    assert.deepEqual([rows[1][5], rows[4][5], rows[5][5]], ["not checked", "none", "not checked"]);
    assert.match(rows[3][5], /^sextant\.v1\.[23]\.0$/);
  });

  test("outdated reads the catalog for operators, and a registry's tags with Helm's login", async (t) => {
    const host = await startMirror(t, sandbox, "sandbox/charts/flannel");
    const { version } = localChart("sandbox/charts/flannel");
    const config = {
      "kubernetes:kubeconfig": sandbox.kubeconfig,
      "keelson:operators": {
        sextant: { namespace: "navigation", version: "1.1.0" },
        nowhere: { namespace: "navigation" },
      },
      "keelson:releases": { net: { namespace: "a", chart: { name: `oci://${host}/flannel`, version: "0.1.0" } } },
    };
    const auths = { [host]: { auth: btoa(`${CREDENTIALS.username}:${CREDENTIALS.password}`) } };
    const cwd = directoryWith({ "Pulumi.prod.yaml": { config }, "login.json": JSON.stringify({ auths }) });
    const env = { ...sandbox.env, ...trusting(sandbox), HELM_REGISTRY_CONFIG: "login.json" };
    const { code, stdout } = await keelson(["outdated", "--json"], { cwd, env });
    const { sextant, nowhere, net } = Object.fromEntries(JSON.parse(stdout).addons.map((row) => [row.name, row]));
    assert.deepEqual([sextant.current, sextant.safe, net.newest, code], ["1.1.0", "1.3.0", version, 1], stdout);
    assert.match(nowhere.error, /has no catalog \S+ that offers nowhere/);
  });

  test("status of a stack shows what is absent, what is not ready and what is not its own", async () => {
    const config = {
      "kubernetes:kubeconfig": sandbox.kubeconfig,
      "keelson:cni": { plugin: "cilium" },
      "keelson:operators": { mine: { package: "sextant", namespace: "navigation" }, ballast: { namespace: "ballast" } },
      "keelson:manifests": {
        good: { objects: [configMap("site")], ready: [{ kind: "Deployment", name: "site", namespace: "web" }] },
        half: { objects: [configMap("other")], patches: [configMap("site")] },
        none: { objects: [{ ...configMap("a"), apiVersion: "example.com/v1", kind: "Unserved" }] },
        slow: { ready: [{ kind: "Namespace", name: "web", jsonPath: ".status.phase", equals: "Gone" }] },
      },
    };
    const { code, stdout } = await run(["status", "prod", "--json"], { "Pulumi.prod.yaml": { config } });
    const { ok, addons } = JSON.parse(stdout);
    const states = (inStack) =>
      addons.filter((row) => row.inStack === inStack).map(({ name, state }) => `${name}: ${state}`);
    assert.deepEqual([code, ok], [1, false]);
    assert.deepEqual(states(true), [
      "cni: ready",
      "ballast: absent",
      "mine: ready",
      "good: ready",
      "half: not ready",
      "none: absent",
      "slow: not ready",
    ]);
    assert.deepEqual(states(false), ["ovn: ready", "lighthouse: ready", "site: ready"]);
    assert.match(addons.find(({ name }) => name === "half").message, /ConfigMap web\/other does not exist/);
  });

  test("a stack that names another context or cluster gets no answer from this one", async () => {
    const status = (config) => run(["status", "--stack", "prod"], { "Pulumi.prod.yaml": { config } });
    const results = await Promise.all([
      status({ "kubernetes:context": "prod" }),
      status({ "keelson:clusterId": "another" }),
    ]);
    assert.deepEqual(
      results.map(({ code, stdout }) => [code, stdout]),
      [
        [1, ""],
        [1, ""],
      ],
    );
    assert.match(results[0].stderr, /^The kubeconfig has no context "prod"\. .*\n$/);
    assert.match(results[1].stderr, /^Wrong cluster/);
  });

  test("import cluster prints what runs, without the password", async () => {
    const { code, stdout, output } = await run(["import", "cluster", ...chartOptions]);
    assert.equal(code, 0, output);
    assert.doesNotMatch(output, /marker-51ab|to be put right/);
    const { config } = parse(stdout, { version: "1.1" });
    const { csv, approval, subscription, targetNamespaces } = config["keelson:operators"].sextant;
    assert.deepEqual(
      [csv, approval, subscription, targetNamespaces],
      ["sextant.v1.1.0", "Manual", "held", ["navigation"]],
    );
    assert.equal(config["kubernetes:context"], sandbox.context);
    assert.deepEqual(Object.keys(config["keelson:releases"]), ["site"]);
    assert.deepEqual(config["keelson:releases"].site.values.settings, {
      password: "${secrets.site_settings_password}",
      flag: "yes",
      version: "4.10",
      day: "2025-01-31",
      text: "$${vars.mine}",
    });
  });
});

test("none of it wrote to the cluster", async () => {
  const ours = (await sandbox.auditEvents()).filter(({ userAgent }) => /^keelson(\/|$)/.test(userAgent ?? ""));
  assert.deepEqual([...new Set(ours.map(({ verb }) => verb))].sort(), ["get", "list"]);
});
