import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { parse, stringify } from "yaml";
import { shortPath } from "../../../components/addon/dry-run/changes.ts";
import { checkAnswers } from "../../../components/addon/dry-run/findings.ts";
import { dryRun } from "../../../components/addon/dry-run/request.ts";
import { ObjectPlan } from "../../../components/addon/plan/plan.ts";
import { SecretText } from "../../../components/base/secrets.ts";
import { Client } from "../../../components/kube/client.ts";
import { DEPLOYMENT } from "../../../components/kube/kinds.ts";
import { Snapshot } from "../../../components/kube/snapshot.ts";
import { clusterCrd, deployment, job, objectOf, statefulSet, storageClass } from "../../support/objects.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";

const MARKER = "marker-7c1e";
const METHODS = ["helm", "apply"];

let sandbox;
let admin;
let reader;
before(async () => {
  sandbox = await startSandbox({ apiOnly: true, olm: false });
  admin = new Client({ kubeconfig: sandbox.kubeconfig });
  await sandbox.kubectl("apply", "-f", "deploy/preview.yaml");
  const config = parse(readFileSync(sandbox.kubeconfig, "utf8"));
  const token = (await sandbox.kubectl("-n", "keelson", "create", "token", "preview")).trim();
  for (const user of config.users) user.user = { token };
  const kubeconfig = join(sandbox.dir, "reader.yaml");
  writeFileSync(kubeconfig, stringify(config));
  reader = new Client({ kubeconfig });
});
after(() => sandbox.stop());

async function ask(object, { previous = undefined, method = "helm", client = admin } = {}) {
  const [answer] = await dryRun(new Snapshot(client), [{ object, previous }], { method });
  return answer;
}

/** The messages for an add-on that waits for `first`, which maps add-ons to what they write. */
function messages(answers, first = {}, dependencies = Object.keys(first)) {
  const holdings = Object.entries(first).map(([addon, writes]) => {
    return { holder: { addon }, after: (writes ?? []).map((it) => ({ ...it, ...it.metadata })), writes };
  });
  const options = { plan: new ObjectPlan([], holdings), scope: { key: "own", dependencies }, unknownFields: "refuse" };
  return checkAnswers([answers].flat(), options).map(({ message }) => message);
}

const paths = ({ changes }) => changes.map(({ path }) => path);
const namespace = (name, more = {}) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, ...more } });

test("what the server normalises away is no change, with or without the right to ask", async () => {
  const container = {
    env: [{ name: "A", value: "" }],
    resources: { limits: { cpu: 1, memory: "1024Mi" } },
    tty: false,
  };
  const role = objectOf("rbac.authorization.k8s.io/v1 Role", "blank", { rules: [] });
  const secret = objectOf("Secret", "blank", { stringData: { a: "b" } });
  const objects = [deployment("blank", { container, pod: { hostNetwork: false } }), statefulSet("blank"), role, secret];
  await sandbox.apply(objects);
  await sandbox.kubectl("rollout", "restart", "deploy/blank");
  for (const object of objects) {
    for (const options of [{ previous: object }, {}, { method: "apply" }, { previous: object, client: reader }]) {
      const answer = await ask(object, options);
      assert.deepEqual([answer.outcome, paths(answer), messages(answer)], ["unchanged", [], []], object.kind);
    }
  }
});

test("a change names its fields, and keeps what others added", async () => {
  const env = (...names) => ({ env: names.map((name) => ({ name, value: "1" })) });
  const previous = deployment("edit", { container: env("A", "B") });
  await sandbox.apply(deployment("edit", { container: env("A", "B", "THEIRS") }));
  const object = deployment("edit", { container: { ...env("A"), image: "app:2" }, strategy: { type: "Recreate" } });
  const main = "spec.template.spec.containers[main]";
  const expected = [`${main}.env[B]`, `${main}.image`, "spec.strategy.rollingUpdate", "spec.strategy.type"].sort();
  for (const client of [admin, reader]) {
    const answer = await ask(object, { previous, client });
    assert.deepEqual([answer.outcome, answer.asked, paths(answer).sort()], ["changed", client === admin, expected]);
  }
  const { result } = await ask(object, { previous });
  const live = await admin.get(DEPLOYMENT, object.metadata);
  assert.equal(live.spec.strategy.type, "RollingUpdate", "a dry run writes nothing");
  assert.deepEqual(result.spec.template.spec.containers[0].env, env("A", "THEIRS").env);
});

test("the counter that the server keeps on a DaemonSet is no change of its own", async () => {
  const agent = (image) => ({ ...deployment("agent", { container: { image } }), kind: "DaemonSet" });
  await sandbox.apply(agent("app:1"));
  const { changes } = await ask(agent("app:2"), { previous: agent("app:1") });
  assert.deepEqual(
    changes.map(({ path }) => shortPath(path)),
    ["containers[main].image"],
  );
});

test("immutable fields are named, and neither their old nor their new values", async () => {
  const env = (value) => ({ env: [{ name: "PASSWORD", value }] });
  const pairs = [
    [job("fixed", env(`${MARKER}-old`)), job("fixed", env(new SecretText(MARKER))), "spec.template"],
    [statefulSet("fixed"), statefulSet("fixed", { size: "2Gi" }), "spec.volumeClaimTemplates"],
    [deployment("fixed"), deployment("fixed", { app: "other" }), "spec.selector"],
    [storageClass("fixed", { tier: "slow" }), storageClass("fixed", { tier: "fast" }), "parameters"],
  ];
  for (const [previous, object, field] of pairs) {
    await sandbox.apply(previous);
    for (const options of [{ method: "helm" }, { method: "apply" }, { client: reader }]) {
      const answer = await ask(object, { previous, ...options });
      assert.deepEqual([answer.rejection?.reason, answer.rejection?.fields], ["immutable", [field]]);
      assert.match(messages(answer)[0], /cannot change\. Revert that change/);
    }
  }
  const pod = (value) => objectOf("Pod", "fixed", { spec: job("", env(value)).spec.template.spec });
  await sandbox.apply([objectOf("ServiceAccount", "default"), pod(`${MARKER}-old`)]);
  const answer = await ask(pod(MARKER));
  assert.equal(answer.rejection.reason, "immutable", "also where Keelson has no rule");
  assert.doesNotMatch(messages(answer)[0], /marker/);
});

test("a faulty object is refused by its field, and a secret in it is not printed", async () => {
  const faulty = [
    [objectOf("Secret", "a", { stringData: { port: 73519 } }), /stringData\.port is a number.*quote the value/],
    [objectOf("Secret", "a", { data: { key: `${MARKER}!` } }), /base64/],
    [deployment("a", { replicas: new SecretText(MARKER) }), /replicas/],
    [deployment("a", { container: { name: new SecretText(`${MARKER}_`) } }), /containers\[0\]\.name: Invalid value/],
    [deployment("absent/a", { replicas: -1 }), /spec\.replicas: Invalid value -1: must be greater/],
    [deployment("a", { replica: 2, container: { imagePullPolcy: "Never" } }), /imagePullPolcy, spec\.replica\b/],
    [deployment("absent/a", { replica: 2 }), /sets spec\.replica, which Deployment of apps\/v1 does not have/],
    [deployment("a", { pod: { hostnameOverride: "x" } }), /hostnameOverride, which the API server drops/],
    [objectOf("policy/v1beta1 PodDisruptionBudget", "a"), /serves no kind PodDisruptionBudget in policy\/v1beta1/],
  ];
  for (const [object, expected] of faulty) {
    for (const method of METHODS) {
      const text = messages(await ask(object, { method }), { base: [namespace("absent")], operator: undefined }).join();
      assert.match(text, expected);
      assert.doesNotMatch(text, /marker|73519/);
    }
  }
});

test("a namespace must exist or come first, and not be terminating", async () => {
  const answer = await ask(objectOf("ConfigMap", "later/a"));
  assert.match(messages([answer, answer], { idle: [] }).join("\n"), /^.*does not exist\. List Namespace later.*$/);
  assert.deepEqual(messages(answer, { base: [namespace("later")] }, []), []);
  assert.deepEqual(messages(answer, { operator: undefined }), []);

  await sandbox.apply(namespace("leaving", { finalizers: ["example.com/hold"] }));
  await sandbox.remove("Namespace", "leaving");
  const leaving = await ask(objectOf("ConfigMap", "leaving/a"), { client: reader });
  assert.match(messages(leaving, { base: [namespace("leaving")] })[0], /is being deleted\. Wait until it is gone/);
});

test("a custom resource is judged by the CRD that the run brings", async () => {
  const widget = (spec) => objectOf("example.com/v1 Widget", "w", { spec });
  const unserved = await ask(widget({ a: "x" }));
  assert.match(messages(unserved)[0], /serves no kind Widget.*CRD.*dependsOn/);
  assert.equal(messages(unserved, { settings: [objectOf("ConfigMap", "a")] }).length, 1);
  assert.deepEqual(messages(unserved, { crds: [clusterCrd("Widget", "a")] }), []);
  assert.deepEqual(messages(unserved, { controller: [deployment("a")] }), []);
  assert.match(messages(unserved, { crds: [clusterCrd("Widget", "b")] })[0], /sets spec\.a, which Widget/);

  await sandbox.apply(clusterCrd("Widget", "a"));
  await eventually(() => sandbox.apply(widget({ a: "x" })));
  for (const method of METHODS) {
    const answer = await ask(widget({ a: "x", c: "z" }), { method, previous: widget({ a: "x" }) });
    assert.match(messages(answer)[0], /Widget w sets spec\.c, which/);
    assert.deepEqual(messages(answer, { crds: [clusterCrd("Widget", "a", "c")] }), []);
  }
  const same = widget({ a: "chart" });
  assert.equal((await ask(same, { previous: same })).outcome, "unchanged", "Helm would not undo the edit");
});

test("admission and quota refuse, unless the run changes them first", async () => {
  const type = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: "no-forbidden" } };
  const rules = (resource) => [{ apiGroups: [""], apiVersions: ["v1"], operations: ["*"], resources: [resource] }];
  const validations = [{ expression: "object.metadata.name != 'forbidden'", message: "not that name" }];
  const spec = { matchConstraints: { resourceRules: rules("configmaps") }, validations };
  const policy = { ...type, kind: "ValidatingAdmissionPolicy", spec };
  const webhook = {
    name: "limits.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace: "hooks", name: "not-started" } },
    rules: rules("limitranges"),
  };
  const status = { hard: { secrets: "2" }, used: { secrets: "1" } };
  await sandbox.apply([
    policy,
    {
      ...type,
      kind: "ValidatingAdmissionPolicyBinding",
      spec: { policyName: "no-forbidden", validationActions: ["Deny"] },
    },
    { ...type, kind: "ValidatingWebhookConfiguration", webhooks: [webhook] },
    namespace("tight"),
    objectOf("ResourceQuota", "tight/few", { spec: { hard: status.hard } }),
  ]);
  await sandbox.patch("ResourceQuota", "few/status", "tight", { status });
  const rejected = (object, reason) =>
    eventually(async () => {
      const answer = await ask(object);
      return answer.rejection?.reason === reason && answer;
    });

  const denied = await rejected(objectOf("ConfigMap", "forbidden"), "admission");
  assert.match(messages(denied, { other: [deployment("a")] })[0], /not that name\. Change the object/);
  assert.deepEqual(messages(denied, { policies: [policy] }), []);

  const unanswered = await rejected(objectOf("LimitRange", "a"), "webhook-down");
  assert.match(messages(unanswered)[0], /limits\.example\.com.*Repair that webhook/);
  assert.deepEqual(messages(unanswered, { server: [deployment("hooks/server")] }), []);

  const secrets = ["a", "b"].map((name) => ({ object: objectOf("Secret", `tight/${name}`) }));
  const together = await dryRun(new Snapshot(admin), secrets, { method: "apply" });
  assert.match(messages(together).join(), /^[^,]*Secret tight\/b: .* secrets of ResourceQuota tight\/few \(1 of 2/);
  assert.deepEqual(messages(together, { quotas: [objectOf("ResourceQuota", "tight/few")] }), []);
  await sandbox.patch("ResourceQuota", "few/status", "tight", { status: { used: { secrets: "2" } } });
  assert.match(messages(await rejected(secrets[0].object, "quota"))[0], /exceeded quota: few.*raise the quota/);
});
