import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { pack } from "../../../components/base/packed.ts";
import { markCrds } from "../../../components/cni/calico/crds.ts";
import { readAddresses } from "../../../components/cni/preflight/cluster.ts";
import {
  CalicoCrds,
  CalicoTeardown,
  CalicoWait,
  FlannelBaseline,
  FlannelRestart,
  HubbleRepair,
  HubbleSecretWait,
  NetworkWait,
} from "../../../components/cni/providers.ts";
import { cniSchema } from "../../../components/cni/schema.ts";
import { surveyCni } from "../../../components/cni/survey.ts";
import { connect } from "../../../components/kube/client.ts";
import { chartPath } from "../../support/charts.ts";
import {
  applyCalicoManifests,
  applyFlannelManifest,
  argoApplies,
  calicoChartAt,
  chartVersion,
  markPending,
  objectsIn,
} from "../../support/cni.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

let sandbox;
let client;
before(async () => {
  sandbox = await startSandbox({ olm: false });
  client = await connect(taskInputs(sandbox).connection);
});
after(() => sandbox?.stop());

const run = async (task, inputs) => (await task.create(taskInputs(sandbox, inputs))).outs;
const drifted = async (task, state) => (await task.diff("task", state, state)).changes;
const IMPATIENT = { timeoutMs: 1_000 };

/** What the survey finds when the cluster's DaemonSets and Deployments are only those of one namespace. */
async function surveyed(namespace) {
  const list = async (kind, query) =>
    (await client.list(kind, query)).filter(
      ({ metadata }) => !kind.apiVersion.startsWith("apps") || metadata.namespace === namespace,
    );
  const [found] = await surveyCni({ client, get: client.get.bind(client), list });
  cniSchema.parse(found.config);
  return found;
}

function daemonSet(name, image, more = {}) {
  const labels = { agent: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image }], ...more } };
  const metadata = { name, namespace: "default" };
  return { apiVersion: "apps/v1", kind: "DaemonSet", metadata, spec: { selector: { matchLabels: labels }, template } };
}

describe("without a pod network", { concurrency: true }, () => {
  const timesOut = (name, pattern) =>
    eventually(() =>
      assert.rejects(run(NetworkWait, { agents: { name, namespace: "default" }, ...IMPATIENT }), pattern),
    );

  test("the wait names the agents that are behind, and their nodes", async () => {
    await sandbox.apply(daemonSet("broken", "unpullable"));
    await timesOut("broken", /0 of 3 pods ready.*pod broken-\w+ on node node-\d: .*ImagePullBackOff/s);
  });

  test("agents with no node to run on are not ready", async () => {
    await sandbox.apply(daemonSet("nowhere", "agent", { nodeSelector: { no: "node" } }));
    await timesOut("nowhere", /has no node to run on/);
  });

  test("ready agents are not enough while DNS is down", async () => {
    await sandbox.apply(daemonSet("idle", "agent"));
    await timesOut("idle", /cluster DNS: Deployment kube-system\/coredns: 0 of 2 pods ready.*pod coredns-/s);
  });

  test("the service range is read from the cluster, or else told by its Services", async () => {
    const ranges = async (read) => (await readAddresses(read)).taken.map(({ range }) => range.text);
    assert.deepEqual(await ranges(client), ["10.96.0.0/16"]);
    const list = async (kind, query) => (kind.kind === "ServiceCIDR" ? [] : client.list(kind, query));
    assert.deepEqual(await ranges({ get: client.get.bind(client), list }), ["10.96.0.1/32"]);
  });
});

describe("with one", { concurrency: true }, () => {
  test("Cilium: the Hubble Secret is repaired only when it should be", async () => {
    const namespace = "kube-system";
    const release = { name: "cilium", namespace };
    const upgrade = () => sandbox.helm("upgrade", "--install", "cilium", chartPath("cilium"), "--namespace", namespace);
    const uid = async (name = "hubble-server-certs") => (await sandbox.get("secret", name, namespace))?.metadata.uid;
    await upgrade();
    // These nodes call every pod ready and run none, which is no proof.
    const verify = { mode: "require", image: "busybox", namespace, agents: release, families: [] };
    await assert.rejects(run(NetworkWait, { agents: release, verify }), /unverified.*left no result/s);
    const { config } = await surveyed(namespace);
    const version = chartVersion("cilium");
    assert.deepEqual(config, { plugin: "cilium", chart: { version }, ipam: "cluster-pool", podCidr: "10.0.0.0/8" });

    const authority = await uid("cilium-ca");
    const first = await argoApplies(sandbox, namespace, "argocd-controller-lookalike");
    const auto = await run(HubbleRepair, { release, mode: "auto" });
    assert.equal(await drifted(HubbleRepair, auto), false);
    await argoApplies(sandbox);
    assert.equal(await drifted(HubbleRepair, auto), true);
    assert.equal(await uid(), first);
    await run(HubbleRepair, auto);
    assert.equal(await uid(), undefined);
    await assert.rejects(run(HubbleSecretWait, auto), /is missing\. Run `pulumi up` again/);

    await upgrade();
    const always = await run(HubbleSecretWait, { release, mode: "always" });
    assert.equal(await drifted(HubbleRepair, always), false);

    const second = await argoApplies(sandbox);
    await markPending(sandbox, "cilium", namespace);
    await assert.rejects(run(HubbleRepair, auto), /left alone: release kube-system\/cilium is pending-upgrade/);
    assert.deepEqual([await uid(), await uid("cilium-ca")], [second, authority]);
  });

  test("Cilium: a Secret that cannot be read is an error, not an absent one", async () => {
    await sandbox.apply({
      apiVersion: "v1",
      kind: "ServiceAccount",
      metadata: { name: "nobody", namespace: "default" },
    });
    const config = JSON.parse(readFileSync(sandbox.kubeconfig, "utf8"));
    config.users[0].user.token = (await sandbox.kubectl("create", "token", "nobody")).trim();
    const kubeconfig = join(sandbox.dir, "nobody.kubeconfig");
    writeFileSync(kubeconfig, JSON.stringify(config));
    const inputs = { release: { name: "cilium", namespace: "kube-system" }, mode: "auto", connection: { kubeconfig } };
    await assert.rejects(run(HubbleRepair, inputs), /secrets.*kube-system/);
  });

  test("flannel: its pods restart for a changed config, and only for that", async () => {
    const namespace = "kube-flannel";
    const generation = async () => (await sandbox.get("daemonset", "kube-flannel-ds", namespace)).metadata.generation;
    await applyFlannelManifest(sandbox);
    assert.deepEqual((await surveyed(namespace)).config, {
      plugin: "flannel",
      chart: { version: chartVersion("flannel") },
      values: { podCidr: "10.244.0.0/16", flannel: { backend: "host-gw" } },
      allow: ["adopt-objects"],
    });
    await run(FlannelBaseline, { namespace });
    const state = await run(FlannelRestart, { namespace });
    assert.equal(await generation(), 1);

    await sandbox.patch("configmap", "kube-flannel-cfg", namespace, { data: { "cni-conf.json": "{}" } });
    await run(FlannelBaseline, { namespace });
    assert.equal(await drifted(FlannelRestart, state), true);
    await run(FlannelRestart, { namespace });
    assert.deepEqual([await generation(), await drifted(FlannelRestart, state)], [2, false]);
  });

  test("Calico: CRDs, readiness and teardown", async () => {
    const chart = calicoChartAt(sandbox, "v3.29.3");
    const crds = objectsIn(await sandbox.helm("show", "crds", chart));
    const applied = await run(CalicoCrds, { packed: pack(markCrds(crds)) });
    assert.equal(await drifted(CalicoCrds, applied), false);

    const cidr = "10.20.0.0/16";
    await applyCalicoManifests(sandbox, chart, cidr);
    const pools = (pool) => ({ stated: { calicoNetwork: { ipPools: [{ cidr, ...pool }] } } });
    const state = await run(CalicoWait, { ...pools({ encapsulation: "IPIP" }), version: "v3.29.3" });
    assert.equal((await sandbox.get("ippool", "default-ipv4-ippool")).spec.ipipMode, "Always");
    assert.equal(await drifted(CalicoWait, state), false);
    assert.deepEqual((await surveyed("tigera-operator")).config, {
      plugin: "calico",
      chart: { version: "v3.29.3" },
      podCidr: cidr,
      encapsulation: "IPIP",
      blockSize: 26,
      allow: ["adopt-objects"],
    });

    const timesOut = (inputs, pattern) =>
      eventually(() => assert.rejects(run(CalicoWait, { ...inputs, ...IMPATIENT }), pattern));
    await timesOut({ stated: {}, version: "v3.30.3" }, /reports Calico v3\.29\.3, not v3\.30\.3/);
    await timesOut(pools({ blockSize: 24 }), /TigeraStatus ippools is degraded: .*cannot be modified/);
    await timesOut(
      { stated: { registry: "unpullable/", ...pools({ blockSize: 26 }).stated } },
      /pod calico-node-\w+ on node/,
    );

    await CalicoTeardown.delete("task", taskInputs(sandbox));
    assert.deepEqual([await sandbox.get("installation"), await sandbox.get("apiserver")], [[], []]);
    await sandbox.remove("crd", "apiservers.operator.tigera.io");
    await eventually(() => drifted(CalicoCrds, applied));
  });
});
