import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { test } from "node:test";
import { rootCertificates } from "node:tls";
import {
  apiServerDefaults,
  hubbleDefaults,
  operatorReplicaDefaults,
  restartDefaults,
} from "../../../components/cni/cilium/defaults.ts";
import { chartMakesSecret, expiryFindings, repairReason } from "../../../components/cni/cilium/hubble.ts";
import { sameSettings } from "../../../components/cni/cilium/rules.ts";

const TAINT = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };
const master = { metadata: { name: "m", labels: { role: "master" } }, spec: { taints: [TAINT] } };
const worker = { metadata: { name: "w" } };
const ONE = { operator: { replicas: 1 } };

test("the operator gets one replica while only one node can hold it", () => {
  assert.deepEqual(operatorReplicaDefaults({}, undefined, [master]).defaults, ONE);
  assert.deepEqual(operatorReplicaDefaults({}, ONE, [master]).defaults, ONE);
  assert.deepEqual(operatorReplicaDefaults({}, ONE, [master, worker]), { defaults: {}, findings: [] });
  const pinned = { operator: { nodeSelector: { role: "master" } } };
  assert.deepEqual(operatorReplicaDefaults(pinned, undefined, [master, worker]).defaults, ONE);
});

test("more operator replicas than nodes are refused, whether stated or live", () => {
  for (const [values, live] of [[{ operator: { replicas: 2 } }], [{}, {}]]) {
    const { defaults, findings } = operatorReplicaDefaults(values, live, [master]);
    assert.deepEqual([defaults, findings[0].guard], [{}, "operator-replicas"]);
    assert.match(findings[0].message, /Set values\.operator\.replicas to 1/);
  }
  assert.deepEqual(
    operatorReplicaDefaults({ operator: { replicas: 2, affinity: null } }, undefined, [master]).findings,
    [],
  );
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
