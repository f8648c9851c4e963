// The guards that need a rendered chart, and a dead node, through the Pulumi CLI.
import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { chartPath } from "../../support/charts.ts";
import { calicoChartAt, loseNode, objectsIn } from "../../support/cni.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const cni =
  (plugin, path) =>
  (keys = {}) => ({ "keelson:cni": { plugin, chart: { path }, timeout: "3m", ...keys } });

async function sandboxFor(t) {
  const sandbox = await startSandbox({ olm: false });
  t.after(() => sandbox.stop());
  return sandbox;
}

test("Cilium: chained, on tainted nodes, and with a dead one", async (t) => {
  const sandbox = await sandboxFor(t);
  const cilium = cni("cilium", chartPath("cilium"));
  const labels = { "k8s-app": "aws-node" };
  await sandbox.apply({
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name: "aws-node", namespace: "kube-system" },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: "main", image: "example.test/vpc:1" }] } },
    },
  });
  for (const name of ["node-2", "node-3"])
    await sandbox.patch("node", name, undefined, { spec: { taints: [{ key: "gpu", effect: "NoSchedule" }] } });

  const ipam = { operator: { clusterPoolIPv4PodCIDRList: ["172.20.0.0/16"] } };
  const stack = await createStack(sandbox, cilium({ values: { ipam, agent: false } }));
  fails(await stack.up(), /needs ipam: cluster-pool/, /renders no DaemonSet kube-system\/cilium/, /"second-cni"/);

  const chained = {
    cni: { chainingMode: "aws-cni", exclusive: false },
    updateStrategy: { rollingUpdate: { maxUnavailable: 1 } },
  };
  stack.configure(cilium({ values: chained }));
  succeeds(await stack.up());
  assert.equal((await sandbox.get("deployment", "cilium-operator", "kube-system")).spec.replicas, 1);

  stack.configure(cilium({ values: { nodeSelector: { "kubernetes.io/os": "Linux" } } }));
  fails(await stack.up(), /would leave 3 nodes without an agent.*values\.nodeSelector/, /chaining mode is aws-cni/);

  await loseNode(sandbox, "node-3");
  stack.configure(cilium({ values: { ...chained, debug: { enabled: true } } }));
  assert.match(succeeds(await stack.up()).output, /left out of this change: node-3/);
  isEmpty(await stack.preview());
});

test("flannel: a first install that was never verified changes its backend freely", async (t) => {
  const sandbox = await sandboxFor(t);
  const flannel = cni("flannel", chartPath("flannel"));
  const stack = await createStack(sandbox, flannel({ verify: { mode: "require" } }));
  fails(await stack.up(), /unverified/);
  stack.configure(flannel({ backend: "vxlan" }));
  succeeds(await stack.up());
  const values = { flannel: { nodeSelector: { "kubernetes.io/hostname": "node-1" }, podCidr: "10.9.0.0/16" } };
  stack.configure(flannel({ backend: "host-gw", values }));
  fails(
    await stack.up(),
    /backend is vxlan/,
    /On node-2, node-3.*values\.flannel\.nodeSelector/,
    /flannel\.podCidr states/,
  );
});

test("Calico: its Installation's placement is judged, and v3 CRDs stay alone", async (t) => {
  const sandbox = await sandboxFor(t);
  const chart = calicoChartAt(sandbox, "v3.32.1");
  const [v1, v3] = ["crd.projectcalico.org.v1", "projectcalico.org.v3"].map((name) => join(chart, "..", name));
  cpSync(v1, v3, { recursive: true });
  const core = join(v3, "templates/core.yaml");
  const crds = objectsIn(readFileSync(core, "utf8").replaceAll("crd.projectcalico.org", "projectcalico.org"));
  const pools = crds.find(({ spec }) => spec.names.kind === "IPPool");
  pools.spec.versions[0].name = "v3";
  writeFileSync(core, crds.map((crd) => JSON.stringify(crd)).join("\n---\n"));
  await sandbox.apply(pools);

  const calico = cni("calico", chart);
  const stack = await createStack(sandbox, calico({ crdChart: { path: v1 } }));
  fails(await stack.up(), /keeps its data in projectcalico\.org\/v3 CRDs/);

  const spec = { nodeSelector: { no: "node" } };
  stack.configure(calico({ values: { installation: { calicoNodeDaemonSet: { spec: { template: { spec } } } } } }));
  fails(await stack.up(), /calico-node would leave 3 nodes.*calicoNodeDaemonSet\.spec\.template\.spec\.nodeSelector/);

  stack.configure(calico({ wait: false }));
  succeeds(await stack.up());
  const names = (await sandbox.get("crd")).map(({ metadata }) => metadata.name);
  assert.deepEqual(
    names.filter((name) => /^(ippools|installations)/.test(name)),
    ["installations.operator.tigera.io", "ippools.projectcalico.org"],
  );
});
