import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CREDENTIALS, startMirror, trusting } from "../../support/chart-mirror.ts";
import { chartPath } from "../../support/charts.ts";
import { applyFlannelManifest, chartVersion, podUids } from "../../support/cni.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const NAMESPACE = "kube-flannel";
const flannel = (keys = {}) => ({
  "keelson:cni": { plugin: "flannel", chart: { path: chartPath("flannel") }, ...keys },
});
const netConf = async (sandbox) =>
  JSON.parse((await sandbox.get("configmap", "kube-flannel-cfg", NAMESPACE)).data["net-conf.json"]);
const agents = (sandbox) => sandbox.get("daemonset", "kube-flannel-ds", NAMESPACE);

describe("flannel", () => {
  test("comes from a private registry, runs dual stack, and restarts for a change of its config", async (t) => {
    const podCidr = ["10.20.0.0/16", "fd00:20::/56"];
    const sandbox = await startSandbox({ olm: false, podCidr });
    t.after(() => sandbox.stop());
    const env = trusting(sandbox);
    const stack = await createStack(sandbox, flannel(), { env });
    fails(await stack.up(), /10\.244\.0\.0\/16 does not hold the podCIDR of node-\d \(10\.20\./, /"node-cidrs"/);
    assert.equal(await sandbox.get("namespace", NAMESPACE), undefined);

    const host = await startMirror(t, sandbox, chartPath("flannel"));
    const login = Object.entries(CREDENTIALS).map(([flag, value]) => `--${flag}=${value}`);
    await sandbox.helm("registry", "login", host, ...login, "--ca-file", env.SSL_CERT_FILE);
    const chart = { name: `oci://${host}/flannel`, version: chartVersion("flannel") };
    stack.configure(flannel({ chart, podCidr }));
    succeeds(await stack.up());
    const { Network, IPv6Network, Backend } = await netConf(sandbox);
    assert.deepEqual([Network, IPv6Network, Backend.Type], [...podCidr, "host-gw"]);
    const { labels } = (await sandbox.get("namespace", NAMESPACE)).metadata;
    assert.equal(labels["pod-security.kubernetes.io/enforce"], "privileged");
    assert.equal((await agents(sandbox)).metadata.generation, 1);

    const earlier = await podUids(sandbox, NAMESPACE);
    stack.configure(flannel({ chart, podCidr, values: { flannel: { enableNFTables: true } } }));
    assert.match(succeeds(await stack.up()).output, /\[restart\].*flannel pods restart/);
    assert.equal((await podUids(sandbox, NAMESPACE)).filter((uid) => !earlier.includes(uid)).length, 3);
  });

  test("from a manifest is adopted in place, one node at a time, with its own flags", async (t) => {
    const sandbox = await startSandbox({ olm: false });
    t.after(() => sandbox.stop());
    await applyFlannelManifest(sandbox, "--iface=eth1");
    const { uid } = (await agents(sandbox)).metadata;
    const stack = await createStack(sandbox, flannel({ backend: "vxlan" }));
    fails(await stack.up(), /"adopt-objects"/, /- --iface=eth1/, /backend is host-gw.*set backend to host-gw/);

    const readyCounts = [];
    const path = await sandbox.path("daemonset", undefined, NAMESPACE);
    await sandbox.api.mirror(path, ({ status }) => readyCounts.push(status.numberReady)).synced;
    const args = ["--ip-masq", "--kube-subnet-mgr", "--iface=eth1"];
    stack.configure(flannel({ allow: ["adopt-objects"], values: { flannel: { args } } }));
    assert.match(succeeds(await stack.up()).output, /\[restart\].*rolling update/);
    const { metadata, spec } = await agents(sandbox);
    const [container] = spec.template.spec.containers;
    assert.deepEqual([metadata.uid, container.command.slice(1, 4), container.args], [uid, args, undefined]);
    assert.equal(Math.min(...readyCounts), 2);
    isEmpty(await stack.preview());
  });
});
