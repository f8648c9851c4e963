import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { chartPath } from "../../support/charts.ts";
import { argoApplies, chartAt, chartVersion, markPending, podUids, rolledOut } from "../../support/cni.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const SYSTEM = "kube-system";
const AGENTS = /^cilium-\w{5}$/;
const chart = { path: chartPath("cilium") };
const cilium = (keys = {}) => ({ "keelson:cni": { plugin: "cilium", chart, ...keys } });

describe("Cilium on a lone, tainted control-plane node", () => {
  let sandbox;
  let stack;
  const uid = async (secret) => (await sandbox.get("secret", secret, SYSTEM))?.metadata.uid;
  const settings = { preset: "talos", podCidr: "10.244.0.0/16", values: { hubble: { relay: { enabled: true } } } };

  before(async () => {
    sandbox = await startSandbox({ nodes: 1, taintedControlPlane: true, olm: false });
    stack = await createStack(sandbox, cilium(settings));
  });
  after(() => sandbox?.stop());

  test("comes up with DNS, over a Secret that Argo CD left behind", async () => {
    const leftover = await argoApplies(sandbox);
    const { output } = succeeds(await stack.up());
    assert.match(output, /\[repair\] keelson:cni: Secret kube-system\/hubble-server-certs will be deleted/);
    assert.ok(!output.includes(btoa("marker-key")));
    assert.notEqual(await uid("hubble-server-certs"), leftover);
    for (const [name, replicas] of Object.entries({ coredns: 2, "cilium-operator": 1, "hubble-relay": 1 }))
      assert.equal((await sandbox.get("deployment", name, SYSTEM)).status.availableReplicas, replicas, name);
    const { data } = await sandbox.get("configmap", "cilium-config", SYSTEM);
    assert.deepEqual([data.ipam, data["cgroup-root"]], ["kubernetes", "/sys/fs/cgroup"]);
    assert.deepEqual((await stack.outputs()).cni, { plugin: "cilium", version: chartVersion("cilium") });
    isEmpty(await stack.preview());
  });

  test("a returned Argo conflict shows in a plain preview, and a run killed after the delete is completed", async () => {
    const [authority, agents] = [await uid("cilium-ca"), await podUids(sandbox, SYSTEM, AGENTS)];
    const conflicted = await argoApplies(sandbox);
    const preview = succeeds(await stack.preview());
    assert.match(preview.output, /\[repair\].*argocd-controller is one of its field managers/);
    assert.match(preview.output, /update \S+:HubbleRepair.*update kubernetes:helm\S+Release/s);
    assert.equal(await uid("hubble-server-certs"), conflicted);

    // The finalizer holds the run between the delete and the upgrade.
    const finalizers = (list) =>
      sandbox.patch("secret", "hubble-server-certs", SYSTEM, { metadata: { finalizers: list } });
    await finalizers(["example.com/hold"]);
    const run = stack.spawn("up", "--yes", "--skip-preview");
    await run.printed(/hubble-server-certs is being deleted/);
    await run.kill();
    await finalizers(null);
    assert.equal(await uid("hubble-server-certs"), undefined);

    succeeds(await stack.pulumi("cancel", "--yes"));
    assert.match(succeeds(await stack.up()).output, /hubble-server-certs is missing/);
    assert.ok(await uid("hubble-server-certs"));
    assert.equal(await uid("cilium-ca"), authority);
    assert.deepEqual(await podUids(sandbox, SYSTEM, AGENTS), agents);
  });

  test("always recreates the Secret once", async () => {
    const earlier = await uid("hubble-server-certs");
    stack.configure(cilium({ ...settings, hubbleSecretRepair: "always" }));
    succeeds(await stack.up());
    assert.notEqual((await uid("hubble-server-certs")) ?? earlier, earlier);
    assert.doesNotMatch(isEmpty(await stack.preview()).output, /\[repair\]/);
  });

  test("a pending release stops the repair, and another plugin is refused", async () => {
    const conflicted = await argoApplies(sandbox);
    await markPending(sandbox, "cilium", SYSTEM);
    fails(await stack.up(), /helm rollback cilium \d+ --namespace kube-system/);
    assert.equal(await uid("hubble-server-certs"), conflicted);

    stack.configure({ "keelson:cni": { plugin: "flannel", chart: { path: chartPath("flannel") } } });
    fails(await stack.up(), /This stack installed cilium.*Set plugin back to cilium/, /add "plugin-change" to allow/);
    assert.equal(await sandbox.get("namespace", "kube-flannel"), undefined);
  });
});

describe("a Cilium that Helm installed", () => {
  let sandbox;
  let stack;
  const generations = async () =>
    [
      ...(await sandbox.get("daemonset", undefined, SYSTEM)),
      ...(await sandbox.get("deployment", undefined, SYSTEM)),
    ].map(({ metadata }) => `${metadata.name} ${metadata.uid} ${metadata.generation}`);
  const minorsOn = (steps) =>
    chartVersion("cilium").replace(/\.(\d+)\.\d+/, (_, minor) => `.${Number(minor) + steps}.0`);
  const debug = { debug: { enabled: true } };

  before(async () => {
    sandbox = await startSandbox({ olm: false });
    await sandbox.helm("install", "cilium", chart.path, "--namespace", SYSTEM, "--set", "ipam.mode=kubernetes");
    await rolledOut(sandbox, "cilium", SYSTEM);
    stack = await createStack(sandbox, cilium());
  });
  after(() => sandbox?.stop());

  test("is taken over without a restart", async () => {
    const [workloads, agents] = [await generations(), await podUids(sandbox, SYSTEM, AGENTS)];
    assert.match(succeeds(await stack.up()).output, /\[adopt\]/);
    assert.deepEqual([await generations(), await podUids(sandbox, SYSTEM, AGENTS)], [workloads, agents]);
    isEmpty(await stack.preview());
  });

  test("restarts its agents for a change of their config, and not its proxies", async () => {
    const [agents, proxies] = [await podUids(sandbox, SYSTEM, AGENTS), await podUids(sandbox, SYSTEM, /envoy/)];
    stack.configure(cilium({ values: debug }));
    assert.match(succeeds(await stack.up()).output, /\[restart\].*DaemonSet kube-system\/cilium restarts/);
    const restarted = await podUids(sandbox, SYSTEM, AGENTS);
    assert.equal(restarted.filter((each) => !agents.includes(each)).length, 3);
    assert.deepEqual(await podUids(sandbox, SYSTEM, /envoy/), proxies);
  });

  test("refuses every harmful change at once", async () => {
    const path = chartAt(sandbox, chart.path, minorsOn(2));
    stack.configure(cilium({ chart: { path }, ipam: "cluster-pool", podCidr: "10.96.0.0/23" }));
    const guards = ["skip-minor", "fixed-setting", "cidr-overlap", "cidr-too-small"];
    fails(await stack.up(), ...guards.map((guard) => new RegExp(`add "${guard}" to allow`)), /changed nothing/);
  });

  test("turns red on a bad upgrade, naming the nodes, and recovers when it is reverted", async () => {
    const values = { ...debug, image: { repository: "unpullable.example.com/cilium" } };
    stack.configure(cilium({ chart: { path: chartAt(sandbox, chart.path, minorsOn(1)) }, values, timeout: "15s" }));
    fails(await stack.up(), /pod cilium-\w+ on node node-\d: .*ImagePullBackOff/, /old pods still run on node-\d/);
    stack.configure(cilium({ values: debug }));
    assert.match(succeeds(await stack.up()).output, /never became ready, and this run goes back/);
    assert.equal((await sandbox.get("daemonset", "cilium", SYSTEM)).status.numberAvailable, 3);
  });
});
