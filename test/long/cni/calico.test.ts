import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { CREDENTIALS, startMirror, trusting } from "../../support/chart-mirror.ts";
import { chartPath } from "../../support/charts.ts";
import { applyCalicoManifests, calicoChartAt, chartVersion, podUids } from "../../support/cni.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const podCidr = "10.20.0.0/16";
const calico = (path, keys = {}) => ({ "keelson:cni": { plugin: "calico", chart: { path }, podCidr, ...keys } });

describe("Calico on an empty cluster", () => {
  const settings = { blockSize: 24, encapsulation: "VXLAN", onRemove: "delete" };
  const chart = chartPath("tigera-operator");
  let sandbox;
  let stack;
  const pool = async () => (await sandbox.get("ippool", "default-ipv4-ippool")).spec;

  before(async () => {
    sandbox = await startSandbox({ nodes: 1, taintedControlPlane: true, olm: false });
    stack = await createStack(sandbox, calico(chart, settings));
  });
  after(() => sandbox?.stop());

  test("gets its CRDs, then the pool, the agents and DNS", async () => {
    succeeds(await stack.pulumi("up", "--yes"));
    const { cidr, blockSize, vxlanMode } = await pool();
    assert.deepEqual([cidr, blockSize, vxlanMode], [podCidr, 24, "Always"]);
    assert.equal((await sandbox.get("installation", "default")).status.calicoVersion, chartVersion("tigera-operator"));
    assert.equal((await sandbox.get("deployment", "coredns", "kube-system")).status.availableReplicas, 2);
    isEmpty(await stack.preview());
  });

  test("refuses another block size, and a downgrade", async () => {
    stack.configure(calico(calicoChartAt(sandbox, "v3.29.3"), { ...settings, blockSize: 26 }));
    fails(await stack.up(), /block size of Calico's pool 10\.20\.0\.0\/16 is 24.*set blockSize to 24/, /"downgrade"/);
  });

  test("is torn down while its operator still runs", async () => {
    succeeds(await stack.destroy());
    assert.equal(await sandbox.get("installation", "default"), undefined);
    assert.equal(await sandbox.get("daemonset", "calico-node", "calico-system"), undefined);
    assert.equal(await sandbox.get("deployment", "tigera-operator", "tigera-operator"), undefined);
    assert.equal((await pool()).cidr, podCidr);
  });
});

describe("Calico 3.29 from manifests", () => {
  let sandbox;
  let stack;
  let chart;
  const identity = async () => [
    (await sandbox.get("installation", "default")).metadata.uid,
    ...(await podUids(sandbox, "calico-system")),
    ...(await podUids(sandbox, "tigera-operator")),
  ];

  before(async () => {
    sandbox = await startSandbox({ olm: false });
    chart = calicoChartAt(sandbox, "v3.29.3");
    await applyCalicoManifests(sandbox, chart, podCidr);
    stack = await createStack(sandbox, calico(chart), { env: trusting(sandbox) });
  });
  after(() => sandbox?.stop());

  test("is adopted when allowed, with no restart, and takes what the config states", async () => {
    const earlier = await identity();
    fails(await stack.up(), /Deployment tigera-operator\/tigera-operator.*Installation default/, /"adopt-objects"/);
    stack.configure(calico(chart, { allow: ["adopt-objects"], encapsulation: "VXLAN" }));
    succeeds(await stack.up());
    assert.deepEqual(await identity(), earlier);
    assert.equal((await sandbox.get("ippool", "default-ipv4-ippool")).spec.vxlanMode, "Always");
    isEmpty(await stack.preview());
  });

  test("upgrades to 3.32, whose CRDs come first and from another chart of a private repository", async (t) => {
    const newer = calicoChartAt(sandbox, "v3.32.1");
    const host = await startMirror(t, sandbox, newer, join(newer, "../crd.projectcalico.org.v1"));
    await stack.setSecret("keelson:secrets.mirror", CREDENTIALS.password);
    const mirrored = { repo: `https://${host}`, username: CREDENTIALS.username, password: "${secrets.mirror}" };
    stack.configure(calico(newer, { chart: mirrored, encapsulation: "VXLAN" }));
    succeeds(await stack.up());
    assert.ok(!JSON.stringify(await stack.exportState()).includes(CREDENTIALS.password));
    assert.equal((await sandbox.get("installation", "default")).status.calicoVersion, "v3.32.1");
    assert.ok(await sandbox.get("tigerastatus", "whisker"));
  });

  test("stays when the stack is destroyed", async () => {
    const earlier = await identity();
    succeeds(await stack.destroy());
    assert.deepEqual(await identity(), earlier);
  });
});
