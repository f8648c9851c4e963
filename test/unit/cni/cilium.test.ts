import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { test } from "node:test";
import { rootCertificates } from "node:tls";
import { chainingChanges, chainingOf, chainsTo } from "../../../components/cni/cilium/chaining.ts";
import {
  apiServerDefaults,
  chainedDefaults,
  hubbleDefaults,
  operatorInValues,
  operatorReplicaDefaults,
  restartDefaults,
} from "../../../components/cni/cilium/defaults.ts";
import { chartMakesSecret, expiryFindings, repairReason } from "../../../components/cni/cilium/hubble.ts";
import { sameSettings } from "../../../components/cni/cilium/rules.ts";

const TAINT = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };
const master = { metadata: { name: "m", labels: { role: "master" } }, spec: { taints: [TAINT] } };
const worker = { metadata: { name: "w" } };
const ONE = { operator: { replicas: 1 } };

const replicasFor = (values, live, nodes, more = {}) => {
  const tolerations = [{ key: TAINT.key, operator: "Exists" }];
  const wanted = operatorInValues({ operator: { tolerations, ...values.operator } });
  return operatorReplicaDefaults(values, live, { wanted, hosts: new Set(), restarts: true, ...more }, nodes);
};

test("the operator gets one replica while only one node can hold it", () => {
  assert.deepEqual(replicasFor({}, undefined, [master]).defaults, ONE);
  assert.deepEqual(replicasFor({}, ONE, [master]).defaults, ONE);
  assert.deepEqual(replicasFor({}, ONE, [master, worker]), { defaults: {}, findings: [] });
  const pinned = { operator: { nodeSelector: { role: "master" } } };
  assert.deepEqual(replicasFor(pinned, undefined, [master, worker]).defaults, ONE);
});

test("a node counts for the operator only if it is reachable, uncordoned, and its taints are tolerated", () => {
  const tainted = (key) => ({ ...worker, spec: { taints: [{ key, effect: "NoSchedule" }] } });
  const closed = [
    tainted("gpu"),
    tainted("node.kubernetes.io/unreachable"),
    { ...worker, spec: { unschedulable: true } },
  ];
  for (const node of closed) assert.deepEqual(replicasFor({}, undefined, [master, node]).defaults, ONE);
  const tolerant = { operator: { tolerations: [{ operator: "Exists" }] } };
  assert.deepEqual(replicasFor(tolerant, undefined, [master, tainted("gpu")]).defaults, {});

  assert.equal(replicasFor({}, {}, [master, tainted("gpu")]).findings[0].guard, "operator-replicas");
  const atRest = { hosts: new Set(["m", "w"]), restarts: false };
  assert.deepEqual(replicasFor({}, {}, [master, tainted("gpu")], atRest).findings, []);
  assert.deepEqual(replicasFor({}, {}, [master, closed[1]]).findings, []);
});

test("more operator replicas than nodes are refused, whether stated or live", () => {
  for (const [values, live] of [[{ operator: { replicas: 2 } }], [{}, {}]]) {
    const { defaults, findings } = replicasFor(values, live, [master]);
    assert.deepEqual([defaults, findings[0].guard], [{}, "operator-replicas"]);
    assert.match(findings[0].message, /Set values\.operator\.replicas to 1/);
  }
  assert.deepEqual(replicasFor({ operator: { replicas: 2, affinity: null } }, undefined, [master]).findings, []);
});

test("chained Cilium accepts the network that its mode names, and portmap is no chaining", () => {
  const accepts = (cni, other) => chainsTo(chainingOf(undefined, { cni }), other);
  assert.equal(accepts({ chainingMode: "aws-cni" }, "Amazon VPC CNI"), true);
  assert.equal(accepts({ chainingMode: "aws-cni" }, "flannel"), false);
  assert.equal(accepts({ chainingMode: "flannel" }, "k3s's built-in flannel"), true);
  assert.equal(accepts({ chainingTarget: "k8s-pod-network" }, "calico"), true);
  assert.equal(accepts({ chainingMode: "generic-veth" }, "cilium"), false);
  for (const chainingMode of ["portmap", "none", null]) assert.equal(accepts({ chainingMode }, "flannel"), false);
  assert.equal(chainingOf({ "cni-chaining-mode": "none" }, { cni: { chainingMode: "aws-cni" } }), undefined);
  assert.match(chainingChanges("aws-cni", undefined)[0].message, /set values\.cni\.chainingMode to aws-cni/);
});

test("chained Cilium does not wait for a podCIDR that the nodes lack, and keeps the mode that runs", () => {
  const modeFor = (live, nodes) =>
    chainedDefaults({ cni: { chainingMode: "aws-cni" } }, live, nodes).defaults.ipam?.mode;
  const withRange = { ...worker, spec: { podCIDR: "10.244.0.0/24" } };
  assert.deepEqual(
    [modeFor(undefined, [worker]), modeFor("cluster-pool", [withRange])],
    ["cluster-pool", "cluster-pool"],
  );
  assert.deepEqual([modeFor(undefined, [withRange]), modeFor("kubernetes", [worker])], [undefined, undefined]);
  assert.deepEqual(chainedDefaults({}, undefined, [worker]).defaults, {});
});

test("Hubble's relay may run on the control plane of a cluster that began without workers", () => {
  const values = { hubble: { relay: { enabled: true } } };
  const { defaults } = hubbleDefaults(values, undefined, [master]);
  assert.deepEqual(defaults, { hubble: { relay: { tolerations: [{ ...TAINT, operator: "Exists" }] } } });
  assert.deepEqual(hubbleDefaults(values, defaults, [master, worker]).defaults, defaults);
  assert.deepEqual(hubbleDefaults(values, undefined, [master, worker]).defaults, {});
});

test("the API server's address comes from cluster-info", () => {
  const from = (server) => apiServerDefaults({}, `clusters:\n- cluster: { server: "${server}" }`).defaults;
  assert.deepEqual(from("https://api.example.com"), { k8sServiceHost: "api.example.com", k8sServicePort: 443 });
  assert.deepEqual(from("https://[2001:db8::1]:6443"), { k8sServiceHost: "2001:db8::1", k8sServicePort: 6443 });
  assert.match(apiServerDefaults({}, undefined).findings[0].message, /Set values\.k8sServiceHost/);
  assert.deepEqual(apiServerDefaults({ k8sServiceHost: "a" }, undefined), { defaults: {}, findings: [] });
});

test("pods are tied to their config on a first install, or by the run that changes it", () => {
  const only = (name) => (configMap) => configMap === name;
  const fresh = restartDefaults({}, undefined, only(""));
  assert.deepEqual([fresh.defaults.rollOutCiliumPods, fresh.defaults.envoy.rollOutPods], [true, true]);
  assert.deepEqual(restartDefaults({}, fresh.defaults, only("")), fresh);
  assert.deepEqual(restartDefaults({}, {}, only("")), { defaults: {}, findings: [] });
  assert.deepEqual(restartDefaults({}, {}, only("cilium-envoy-config")), {
    defaults: { envoy: { rollOutPods: true } },
    findings: [],
  });
  const refusing = restartDefaults({ rollOutCiliumPods: false }, {}, only("cilium-config"));
  assert.match(refusing.findings.map(({ message }) => message).join("\n"), /^[^\n]*keep the old settings[^\n]*$/);
});

test("the repair matches the manager's name exactly", () => {
  const secret = (manager, annotations = {}) => ({ metadata: { uid: "u", annotations, managedFields: [{ manager }] } });
  assert.match(repairReason(secret("argocd-controller"), "auto"), /argocd-controller/);
  assert.equal(repairReason(secret("argocd-controller"), "off"), undefined);
  assert.equal(repairReason(secret("argocd-controller-2", { note: "argocd-controller" }), "auto"), undefined);
  assert.match(repairReason(secret("helm"), "always"), /always/);
  assert.equal(repairReason(secret("helm", { "keelson/repaired": "u" }), "always"), undefined);
  assert.match(repairReason(secret("helm", { "keelson/repaired": "the original's" }), "always"), /always/);
  assert.match(repairReason(secret("argocd-controller", { "keelson/repaired": "u" }), "always"), /argocd/);
});

test("only the helm method makes the Secret", () => {
  assert.equal(chartMakesSecret({}), true);
  const hubbles = [
    { enabled: false },
    { tls: { auto: { method: "certmanager" } } },
    { tls: { auto: { enabled: false } } },
  ];
  for (const hubble of hubbles) assert.equal(chartMakesSecret({ hubble }), false);
});

test("the certificate is warned about in its last 30 days", () => {
  const [pem] = rootCertificates;
  const expiry = Date.parse(new X509Certificate(pem).validTo);
  const warned = (text, daysLeft) =>
    expiryFindings(
      { metadata: { name: "hubble-server-certs", namespace: "kube-system" }, data: { "tls.crt": btoa(text) } },
      expiry - daysLeft * 86_400_000,
    )[0]?.message;
  assert.equal(warned(pem, 31), undefined);
  assert.match(warned(pem, 10), /expires on \d{4}-\d\d-\d\d, in 10 days.*delete secret hubble-server-certs/);
  assert.match(warned(pem, -1), /expired on/);
  assert.match(warned("junk", 100), /cannot be read/);
});

test("an empty setting is no change of config", () => {
  assert.equal(sameSettings({ debug: "false", "nodeport-addresses": "", mode: null }, { debug: "false" }), true);
  assert.equal(sameSettings({ debug: "false" }, { debug: "" }), false);
});
