import assert from "node:assert/strict";
import { test } from "node:test";
import { usesV3Crds } from "../../../components/cni/calico/api-group.ts";
import { crdChartFor } from "../../../components/cni/calico/crds.ts";
import { installationPatch, lackingFields } from "../../../components/cni/calico/installation.ts";
import { judgeCalico } from "../../../components/cni/calico/status.ts";
import { excusing } from "../../../components/cni/calico/unreachable.ts";

const holding = (type, more = {}) => ({ type, status: "True", observedGeneration: 2, ...more });
const installation = (...conditions) => ({
  metadata: { name: "default", generation: 2 },
  status: { conditions, calicoVersion: "v3.30.3" },
});
const pools = (...conditions) => [
  { subject: "TigeraStatus ippools", object: { status: { conditions } }, generation: 2 },
];
const READY = installation(holding("Ready"));

test("Calico is ready when every report is, at this generation and version", () => {
  assert.equal(judgeCalico(READY, pools(holding("Available")), "3.30.3").state, "ready");
  for (const [verdict, message] of [
    [judgeCalico(installation(), [], undefined), /has not reported/],
    [judgeCalico(installation(holding("Ready", { observedGeneration: 1 })), [], undefined), /generation 2/],
    [judgeCalico(installation(holding("Ready"), holding("Progressing", { message: "1 of 3" })), []), /1 of 3/],
    [judgeCalico(READY, [], "v3.32.1"), /v3\.30\.3, not v3\.32\.1/],
    [judgeCalico(READY, pools(holding("Available"), holding("Degraded", { message: "no API" }))), /ippools.*no API/],
  ]) {
    assert.equal(verdict.state, "waiting");
    assert.match(verdict.message, message);
  }
});

test("an invalid configuration is final, unless it is an earlier generation's", () => {
  const invalid = (observedGeneration) =>
    pools(holding("Degraded", { reason: "InvalidConfigurationError", observedGeneration }));
  assert.equal(judgeCalico(READY, invalid(2)).state, "failed");
  assert.equal(judgeCalico(READY, invalid(1)).state, "waiting");
});

test("what the operator adds to an Installation is no difference, and survives a patch", () => {
  const pool = { cidr: "10.20.0.0/16", encapsulation: "VXLAN" };
  const live = { registry: "mirror/", variant: "Calico", calicoNetwork: { ipPools: [{ ...pool, name: "kept" }] } };
  assert.deepEqual(
    lackingFields({ registry: "mirror", kubernetesProvider: "", calicoNetwork: { ipPools: [pool] } }, live),
    [],
  );
  const stated = { calicoNetwork: { mtu: 1400, ipPools: [{ ...pool, encapsulation: "IPIP" }] } };
  assert.deepEqual(lackingFields(stated, live), [
    "spec.calicoNetwork.mtu",
    "spec.calicoNetwork.ipPools[0].encapsulation",
  ]);
  assert.deepEqual(installationPatch(stated, live), {
    calicoNetwork: { mtu: 1400, ipPools: [{ cidr: pool.cidr, encapsulation: "IPIP", name: "kept" }] },
  });
});

test("the CRD chart is looked for beside the operator's", () => {
  const name = "crd.projectcalico.org.v1";
  const mirror = { repo: "https://mirror.example.com", version: "v3.32.1", username: "u", password: "p" };
  const beside = (chart, stated?) => crdChartFor(chart, "v3.32.1", stated);
  assert.deepEqual(beside({ ...mirror, name: "tigera-operator" }), { ...mirror, name });
  assert.equal(
    beside({ name: "oci://quay.io/calico/charts/tigera-operator" }).name,
    `oci://quay.io/calico/charts/${name}`,
  );
  assert.deepEqual(beside({ path: "charts/tigera-operator/" }), { path: `charts/${name}` });
  assert.deepEqual(beside({ path: "charts/tigera-operator-v3.32.1.tgz" }), { path: `charts/${name}-v3.32.1.tgz` });
  assert.deepEqual(beside({ path: "operator" }, { repo: mirror.repo }), {
    repo: mirror.repo,
    name,
    version: "v3.32.1",
  });
});

test("with a node down, only complaints about the workloads that are short of it are excused", () => {
  const agents = { kind: "DaemonSet", metadata: { namespace: "calico-system", name: "calico-node" } };
  const stateWith = (type, message) =>
    judgeCalico(excusing(installation(holding(type, { message })), [agents]), []).state;
  const awaiting = 'DaemonSet "calico-system/calico-node" is not available (awaiting 1 nodes)';
  assert.equal(stateWith("Progressing", awaiting), "ready");
  assert.equal(stateWith("Degraded", "Pod calico-system/calico-node-x1 has failed"), "ready");
  assert.equal(
    stateWith("Progressing", `${awaiting}\nDeployment "calico-system/calico-typha" is not available`),
    "waiting",
  );
  assert.equal(stateWith("Degraded", "Error querying installation"), "waiting");
  assert.equal(stateWith("Progressing", ""), "waiting");
});

test("Calico is on v3 CRDs where only those exist, or where its operator is told so", () => {
  const [v1, v3] = ["crd.projectcalico.org", "projectcalico.org"].map((group) => ({
    metadata: { name: `ippools.${group}` },
  }));
  const told = {
    spec: {
      template: { spec: { containers: [{ env: [{ name: "CALICO_API_GROUP", value: "projectcalico.org/v3" }] }] } },
    },
  };
  assert.deepEqual(
    [[], [v1], [v1, v3], [v3]].map((crds) => usesV3Crds(crds)),
    [false, false, false, true],
  );
  assert.equal(usesV3Crds([v1, v3], [told]), true);
});
